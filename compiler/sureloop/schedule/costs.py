"""A rough model of the processor: how many cycles a statement takes inside some loops."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.polyhedral.accesses import is_scalar
from sureloop.polyhedral.region import Statement
from sureloop.schedule.nest import Axis
from sureloop.schedule.profile import Profile, Stride

SHORT_TRIPS = 9  # a constant loop as short as this is unrolled
_OPERATIONS_PER_CYCLE = 2.5
_LINE_BYTES = 64
_LOOP_START, _FOLD_CYCLES = 4, 5
_OVERLAPPED_CYCLES = 100  # a chain shorter than this runs beside the next one
_CORES, _LAUNCH_CYCLES, _ASKING_CYCLES = 4, 4000, 20
# For each level of the cache: the cycles for a line that is next to the last one, or is not.
_MISS_CYCLES = ((2, 4), (6, 18))
_CONFLICTS = 4  # lines a whole row apart fall into few of a cache's sets


@dataclass(frozen=True)
class Level:
    """One loop around a statement. `chains` has the latency of each recurrence that it carries."""

    axis: Axis
    tag: ir.Tag = ir.Tag()
    chains: Mapping[Statement, float] = field(default_factory=dict)
    reduces: bool = False
    held: frozenset[ir.Load] = frozenset()  # cells that the lanes keep side by side

    def moves(self, statement: Statement) -> ir.Var:
        return self.axis.moves.get(statement, self.axis.index)


Path = tuple[Level, ...]


def level_with(path: Path, mode: ir.Mode) -> Level | None:
    return next((level for level in path if level.tag.mode is mode), None)


def count(path: Path) -> int:
    return math.prod(level.axis.trips for level in path)


def on_threads(cycles: float, outside: Path, tasks: Axis) -> float:
    """Where the count is unknown the pool decides, so threads are at worst as good as none."""
    shared = cycles / min(_CORES, tasks.trips) + count(outside) * _LAUNCH_CYCLES
    if tasks.is_constant:
        return min(shared, cycles * 1.01)
    return min(shared, cycles * 0.99 + (count(outside) - 1) * _ASKING_CYCLES)


def cycles(profile: Profile, path: Path) -> float:
    """For all the instances, on one thread."""
    busy, waiting = _computing(profile, path), _fetching(profile, path)
    starts = 0.0
    for depth, level in enumerate(path):
        if level.tag.mode is ir.Mode.VECTOR:
            own = math.log2(level.tag.lanes) * _FOLD_CYCLES * level.reduces
            # Only a count that is unknown needs tests for its first and last vectors.
            own += 1 if level.axis.is_constant else _LOOP_START + 2 * math.log2(level.tag.lanes)
        else:
            own = 0 if _is_unrolled(level) else _LOOP_START
        starts += own * count(path[:depth]) / _together(path[:depth])
    return count(path) * (max(busy, waiting) + min(busy, waiting) / 4) + starts


def _is_unrolled(level: Level) -> bool:
    return level.axis.is_constant and level.axis.trips <= SHORT_TRIPS


def _together(path: Path) -> float:
    return math.prod(min(level.tag.lanes * level.tag.copies, level.axis.trips) for level in path)


def _computing(profile: Profile, path: Path) -> float:
    statement, sums = profile.statement, profile.sums
    vector, jam = level_with(path, ir.Mode.VECTOR), level_with(path, ir.Mode.JAM)
    lanes = vector.tag.lanes if vector else 1
    busy_lanes = vector.axis.trips / math.ceil(vector.axis.trips / lanes) if vector else 1
    copies = max(_together(path) / lanes, 1)
    last = next((level for level in reversed(path) if not _is_unrolled(level)), None)

    def stride(cell: ir.Load, level: Level | None) -> Stride | None:
        return profile.stride(cell, level.moves(statement)) if level else None

    def is_shuffled(cell: ir.Load) -> bool:
        is_long = vector and not vector.axis.is_constant
        return bool(
            vector and is_long and profile.setting.is_in_a_run(cell, vector.moves(statement))
        )

    far = [
        c for c in sums.cells if vector and stride(c, vector) is Stride.FAR and c not in vector.held
    ]
    operations = sums.operations + sums.lane_by_lane * (lanes - 1) * 1.2 + 1 / copies
    for cell, weight in sums.cells.items():
        if stride(cell, last) is Stride.NONE and not profile.hides_loops:
            continue
        if is_scalar(cell.array) and last is not vector:
            continue
        if cell in far and all(map(is_shuffled, far)):
            weight *= 2 * (profile.setting.short_row(cell.array) or 1)  # loads, and their shuffles
        elif cell in far:
            turns = last and last.axis.trips >= lanes and stride(cell, last) is Stride.UNIT
            weight *= (
                2 + math.log2(lanes)
                if turns and profile.may_turn(cell)
                else profile.gathering(cell, lanes)
            )
        operations += weight / (jam.tag.copies if jam and stride(cell, jam) is Stride.NONE else 1)
    if vector and profile.hides_loops:
        # Every lane waits for the slowest, and each guard for a test of all the lanes.
        operations *= 8 if profile.has_guards else 2
    return max(operations / _OPERATIONS_PER_CYCLE, _chain(statement, path) / copies) / busy_lanes


def _chain(statement: Statement, path: Path) -> float:
    latency, steps = 0.0, 1
    for level in reversed(path):
        if statement in level.chains:
            latency, steps = max(latency, level.chains[statement]), steps * level.axis.trips
        elif not _is_unrolled(level):
            break
    return latency * min(latency * steps / _OVERLAPPED_CYCLES, 1)


def _fetching(profile: Profile, path: Path) -> float:
    """Each cache holds what some of the inner loops touch, so only the outer ones fetch again."""
    statement, machine = profile.statement, profile.setting.machine
    loops = [(level.moves(statement), level.axis.trips / _together((level,))) for level in path]
    loops += [(level.moves(statement), _together((level,))) for level in path]
    streams = {_stream(cell): cell for cell in profile.sums.cells if not is_scalar(cell.array)}
    runs, rows = dict.fromkeys(streams.values(), 1.0), dict.fromkeys(streams.values(), 1.0)
    capacities, misses = (machine.level1_bytes, machine.level2_bytes), [0.0, 0.0]
    iterations, held, bursts = 1.0, 0.0, dict[ir.Load, float]()
    for index, trips in reversed(loops):
        if trips == 1:
            continue
        iterations *= trips
        fetched, footprint = [0.0, 0.0], 0.0
        for cell in runs:
            # Each iteration around a temporary uses the same storage again.
            is_reused = index in profile.region.temporaries.get(cell.array, ())
            stride = Stride.NONE if is_reused else profile.stride(cell, index)
            runs[cell] *= trips if stride is Stride.UNIT else 1
            rows[cell] *= trips if stride is Stride.FAR else 1
            row_bytes = _row_bytes(cell)
            length = max(runs[cell] * cell.type.bytes, min(row_bytes, _LINE_BYTES))
            lines = rows[cell] * length / _LINE_BYTES
            apart = rows[cell] > 16 and length < 4 * _LINE_BYTES < row_bytes
            footprint += lines * _LINE_BYTES * (_CONFLICTS if apart else 1)
            # The prefetcher takes a few lines to find each run.
            if stride is Stride.FAR and rows[cell] > 16 and 4 * _LINE_BYTES <= length < row_bytes:
                bursts.setdefault(cell, length)
            unforeseen = 1 if apart else 2 * _LINE_BYTES / bursts.get(cell, math.inf)
            for cache, (near, far) in enumerate(_MISS_CYCLES):
                fetched[cache] += lines * (near + (far - near) * unforeseen)
        for cache, capacity in enumerate(capacities):
            if held <= capacity:
                misses[cache] = fetched[cache] / iterations
        held = footprint
    return sum(misses)


def _stream(cell: ir.Load) -> tuple[object, ...]:
    """Cells a constant distance apart share their lines."""
    parts = (build.linear_terms(index).items() for index in cell.indices)
    return cell.array, *(frozenset(term for term in own if term[0] != build.ONE) for own in parts)


def _row_bytes(cell: ir.Load) -> float:
    return (build.constant_of(cell.array.shape[-1]) or math.inf) * cell.type.bytes
