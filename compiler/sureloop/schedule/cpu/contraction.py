"""Register tiles and packed operands, for any nest that reuses its operands as a product does.

Two parallel axes span the tile: `across` the lanes of some vectors, and `down` a few rows. Each
cell's sum keeps its order, so exact kernels get the same tiles.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.polyhedral.accesses import Access
from sureloop.polyhedral.affine import between, is_affine, relation
from sureloop.polyhedral.bounds import limits
from sureloop.polyhedral.region import Statement
from sureloop.polyhedral.sets import intersection
from sureloop.schedule import costs
from sureloop.schedule.costs import SHORT_TRIPS, Level
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.plan import Plan, Staged, Versions, sequence
from sureloop.schedule.profile import Stride
from sureloop.schedule.search import THREADS, Choice, Place, Search

_ROWS_PER_TASK, _SHARED_TILES = 264, 2
_PACKED_ROW_BYTES = 512
_SMALL_BLOCK = 48
_BODY_SIZE_LIMIT, _UNROLLED_SIZE = 40, 280


def contractions(search: Search, nest: Nest, place: Place) -> Iterator[Choice]:
    deepest = max(nest.axes.values(), key=len)
    core = nest.only(s for s, axes in nest.axes.items() if axes == deepest)
    if len(deepest) < 3 or not search.vectors or search.analyst.size(core.axes) > _BODY_SIZE_LIMIT:
        return
    parallel = [axis for axis in nest.common if not nest.carried(axis)]
    summed = [axis for axis in deepest if axis not in parallel]
    if not summed or math.prod(axis.trips for axis in summed) <= SHORT_TRIPS:
        return
    tilings = [
        _Tiling(
            search,
            nest,
            core,
            down,
            across,
            [a for a in parallel if a not in (down, across)],
            summed,
        )
        for down, across in permutations(parallel[::-1], 2)
        if min(down.trips, across.trips) >= 4
    ]
    best = min(filter(_Tiling.applies, tilings), key=lambda t: t.cycles(place), default=None)
    # The search itself deals with a loop over a batch.
    if best and nest.first not in best.others and (choice := best.choice(place)):
        yield choice


def _most(axis: Axis) -> float:
    return axis.trips if axis.is_constant else axis.limit or math.inf


def _multiple(size: int, step: int) -> int:
    return max(size // step, 1) * step


@dataclass
class _Tiling:
    """`core` has the deepest statements. The nest's others start and finish the sums."""

    search: Search
    nest: Nest
    core: Nest
    down: Axis
    across: Axis
    others: list[Axis]
    summed: list[Axis]

    def stride(self, statement: Statement, access: Access, axis: Axis) -> Stride:
        return self.search.analyst.profile(statement).stride(access.cell, axis.moves[statement])

    def operands(self) -> list[tuple[Statement, Access]]:
        """The cells that change during a sum, but for the temporaries of one step."""
        temporaries = self.search.analyst.region.temporaries
        return [
            (s, access)
            for s in self.core.axes
            for access in s.accesses
            if any(self.stride(s, access, axis) is not Stride.NONE for axis in self.summed)
            and self.summed[-1].moves[s] not in temporaries.get(access.cell.array, ())
        ]

    def sums(self, nest: Nest) -> Nest:
        """One cell's sum."""
        for axis in (*self.others, self.down, self.across):
            nest = nest.inside(axis)
        return nest

    def applies(self) -> bool:
        analyst = self.search.analyst
        shared = all(
            not access.writes
            and Stride.NONE
            in (self.stride(s, access, self.down), self.stride(s, access, self.across))
            for s, access in self.operands()
        )
        if not shared or any(analyst.profile(s).hides_loops for s in self.nest.axes):
            return False
        innermost = self.nest.only(self.core.axes)
        innermost = replace(innermost, axes=dict.fromkeys(innermost.axes, (self.across,)))
        return not analyst.obstacle(innermost, self.across, ()) and self.is_contained()

    def is_contained(self) -> bool:
        """Whether the sums are in memory, or else their temporaries have a tile's lifetime."""
        region = self.search.analyst.region
        arrays = {a.cell.array for s in self.core.axes for a in s.accesses if a.writes}
        held = arrays.intersection(region.temporaries)
        users = {s for s in region.statements for a in s.accesses if a.cell.array in held}
        return users.issubset(self.nest.axes) or bool(self.down.limit and self.across.limit)

    def shape(self) -> tuple[ir.Tag, ir.Tag]:
        """As many sums as leave a register for each vector of an operand, and a few to work in."""
        analyst, operands = self.search.analyst, self.operands()
        registers = analyst.setting.machine.registers
        sums = max(len(analyst.accumulators(self.sums(self.core))), 1)
        loaded = sum(self.stride(s, a, self.across) is not Stride.NONE for s, a in operands)
        vectors = 4 if registers >= 32 and sums == 1 and analyst.size(self.core.axes) < 12 else 2
        if max(self.down.limit or math.inf, self.across.limit or math.inf) <= _SMALL_BLOCK:
            vectors = 2  # it has little of the work, and is not worth the code
        vectors = analyst.setting.knob("register_vectors", vectors)
        across = analyst.vector_tag(self.core.axes, self.across, vectors)
        spare = registers - 2 - loaded * across.copies
        # Sums with no operands feed each other, and so each copy needs registers to work in.
        each = sums + 2 * (sums > 1 and not operands)
        rows = min(
            max(spare // (across.copies * each), 2),
            6 if across.copies > 2 or registers < 32 or not self.across.is_constant else 8,
            self.down.trips,
        )
        rows = min(rows, max(_UNROLLED_SIZE // (analyst.size(self.core.axes) * across.copies), 2))
        # Rows whose short loops differ, as at a padded edge, could share no loads.
        if any(axis.is_constant and self.core.couples(self.down, axis) for axis in self.summed):
            rows = 1
        if self.down.limit and self.down.limit % rows and not self.down.limit % 4:
            rows = min(rows, 4)
        return ir.Tag(ir.Mode.JAM, copies=analyst.setting.knob("register_rows", rows)), across

    def packed(self) -> list[tuple[Statement, Access]]:
        """The operands that the vectors load, if a block of each is a box of constant size."""
        loaded = [
            use for use in self.operands() if self.stride(*use, self.across) is not Stride.NONE
        ]
        for statement, access in loaded:
            moving = {axis.moves[statement] for axis in self.nest.axes[statement]}
            terms = [build.linear_terms(index) for index in access.cell.indices]
            steps = [[abs(n) for term, n in own.items() if term in moving] for own in terms]
            plain = is_affine(*access.cell.indices, *access.cell.array.shape)
            if not plain or any(step not in ([], [1]) for step in steps):
                return []
            if sum(map(len, steps)) > len(
                moving.intersection(walk.variables(*access.cell.indices))
            ):
                return []
        if self.is_deep():
            return loaded
        return [use for use in loaded if self.stride(*use, self.across) is Stride.FAR]

    def is_deep(self) -> bool:
        return any(not axis.is_constant or axis.trips > 64 for axis in self.summed)

    def choice(self, place: Place) -> Choice | None:
        threads = THREADS if place.path[-1:] and place.path[-1].tag == THREADS else None
        threads = threads if place.threaded else THREADS
        tasks = self.blocked(place) if self.packed() and self.is_deep() else self.direct()
        if not tasks:
            return None
        plan, axes, cycles = tasks
        for axis in reversed([*self.others, *axes]):
            plan = axis.band(plan, threads)
        choice = Choice(cycles + self.cycles(place), plan)
        most = replace(self.down, trips=math.prod(axis.trips for axis in (*self.others, *axes)))
        return self.search.spread(choice, most, place) if threads else choice

    def cycles(self, place: Place) -> float:
        analyst, (rows, vectors) = self.search.analyst, self.shape()
        work = sum(max(analyst.profile(s).sums.operations, 1) for s in self.core.axes) / 3
        for use in self.operands() if not self.packed() else ():
            work += vectors.lanes / rows.copies * (self.stride(*use, self.across) is Stride.FAR)
        depth = math.prod(axis.trips for axis in self.summed)
        results = [(s, access) for s in self.nest.axes for access in s.accesses if access.writes]
        if any(self.stride(*result, self.across) is Stride.FAR for result in results):
            work = work * 1.2 + 8 * vectors.lanes / depth
        steps = -(-self.across.trips // vectors.lanes) * self.down.trips * depth
        return (
            work * steps * math.prod(axis.trips for axis in self.others) * costs.count(place.path)
        )

    def serial(self, nest: Nest) -> Plan:
        """The loops that are left, as they stand."""
        plans = []
        for step in nest.steps():
            axes = step.axes[step.statements[0]]
            inner = axes[0].band(self.serial(step.inside(axes[0]))) if axes else None
            plans.append(self.search.analyst.in_registers(step, inner) if inner else step.leaves())
        return sequence(plans)

    def register_tile(self, nest: Nest) -> Plan:
        rows, vectors = self.shape()
        return self.down.band(self.across.band(self.serial(self.sums(nest)), vectors), rows)

    def direct(self) -> tuple[Plan, list[Axis], float] | None:
        """A tile's sums go from start to finish in registers."""
        inner = self.nest
        for axis in self.others:
            inner = inner.inside(axis)
        if inner.is_ragged(self.down) or self.search.analyst.obstacle(inner, self.across, ()):
            return None
        plan, (rows, vectors) = self.register_tile(self.nest), self.shape()
        if not self.packed():
            return plan, [self.down.tiles(4 * rows.copies)], 0
        return self.packing(plan), self.tasks(rows, vectors)[0], 0

    def tasks(self, rows: ir.Tag, vectors: ir.Tag) -> tuple[list[Axis], int, int]:
        """The tiles that share a packed block, with their height and width."""
        machine, knob = self.search.analyst.setting.machine, self.search.analyst.setting.knob
        height = _multiple(knob("packed_rows", _ROWS_PER_TASK), rows.copies)
        width = knob("packed_columns", _PACKED_ROW_BYTES * vectors.lanes // machine.vector_bytes)
        width = _multiple(width, vectors.lanes * vectors.copies)
        sizes = (self.across, width), (self.down, height)
        return [axis.tiles(size) for axis, size in sizes if _most(axis) > size], height, width

    def blocked(self, place: Place) -> tuple[Plan, list[Axis], float] | None:
        """A block of the packed operands stays in the second cache while many rows go past it."""
        analyst, (rows, vectors) = self.search.analyst, self.shape()
        axes, height, width = self.tasks(rows, vectors)
        task = self.nest
        for axis in self.others:
            task = task.inside(axis)
        path = (*place.path, *(Level(axis) for axis in (*self.others, *axes)))
        inside = replace(place, path=path, threaded=True, settled=True)
        steps, cycles = [], 0.0
        for part in task.components():
            if part.axes.keys() == self.core.axes.keys():
                steps.append(self.blocks(place))
            elif part.axes.keys() & self.core.axes.keys():
                return None
            elif self.is_elementwise(part):
                tag = analyst.vector_tag(part.axes, self.across)
                steps.append(self.down.band(self.across.band(part.leaves(), tag)))
            else:
                part = part.narrowed(self.down, height)[0].narrowed(self.across, width)[0]
                found = Search(analyst, (), vectors=True).best(part, inside)
                steps.append(found.plan)
                cycles += found.cycles
        return sequence(steps), axes, cycles

    def is_elementwise(self, nest: Nest) -> bool:
        flat = all(len(axes) == 2 for axes in nest.axes.values())
        return flat and not self.search.analyst.obstacle(nest.inside(self.down), self.across, ())

    def blocks(self, place: Place) -> Plan:
        analyst, packed = self.search.analyst, self.packed()
        machine = analyst.setting.machine
        long = [axis for axis in self.summed if not axis.is_constant or axis.trips > 64][-1]
        outside, after = self.summed[: self.summed.index(long)], self.summed.index(long) + 1
        each = len(packed) * math.prod(axis.trips for axis in self.summed[after:])
        depth = max(machine.level2_bytes // 4 // _PACKED_ROW_BYTES // each, 8)
        depth = analyst.setting.knob("packed_depth", depth)
        core = self.core
        for axis in (*self.others, *outside):
            core = core.inside(axis)
        ragged = core.is_ragged(self.down) or core.is_ragged(self.across)
        plan = self.ragged_tiles(core, long) if ragged else self.register_tile(core)
        if not ragged and not place.threaded and _most(self.down) > _SMALL_BLOCK:
            # Where there is only one task, the threads share its block instead.
            plan = self.down.tiles(_SHARED_TILES * self.shape()[0].copies).band(plan, THREADS)
        plan = self.packing(plan)
        for axis in reversed([*outside, long.tiles(depth)]):
            plan = axis.band(plan)
        return plan

    def packing(self, plan: Plan) -> Plan:
        vectors = self.shape()[1]
        for statement, access in self.packed():
            index, cell = self.across.moves[statement], access.cell
            along = next(
                n for n, value in enumerate(cell.indices) if index in walk.variables(value)
            )
            far = self.stride(statement, access, self.across) is Stride.FAR
            lanes = min(vectors.lanes, 8) if far else vectors.lanes
            copying = ir.Tag(ir.Mode.VECTOR, lanes, masked=vectors.masked and not far)
            plan = Staged(cell.array, frozenset([access]), plan, along, copying)
        return plan

    def ragged_tiles(self, core: Nest, long: Axis) -> Plan:
        """A whole tile takes together the steps that all its cells have. Others go row by row."""
        (rows, vectors), s = self.shape(), core.statements[0]
        sizes = {self.down: rows.copies, self.across: vectors.lanes * vectors.copies}
        tiles = {axis: axis.tiles(size) for axis, size in sizes.items() if core.is_ragged(axis)}
        members = intersection(
            relation("eq", tile.index, tile.values[s]) for tile in tiles.values()
        )
        points, step = [axis.moves[s] for axis in tiles], long.moves[s]
        others = [axis.moves[s] for axis in core.axes[s] if axis not in tiles and axis is not long]
        present = core.domain(s).for_some(others)
        shared = present.for_some(points) - (members - present).for_some(points)
        whole, plan = shared.for_some([step]), self.register_tile(core)
        if any(core.couples(axis, long) for axis in tiles):
            start, stop = limits(shared, step, whole)
            sides = (
                relation("lt", step, start),
                between(start, step, stop),
                relation("ge", step, stop) & relation("ge", step, start),
            )
            before, together, after = (
                core.within(dict.fromkeys(core.axes, side & members & whole)) for side in sides
            )
            plan = sequence([self.steps(before), self.register_tile(together), self.steps(after)])
        if any(core.couples(self.across, axis) for axis in self.summed):
            edge = self.steps(core)
        else:
            edge = self.down.band(self.across.band(self.serial(self.sums(core)), vectors))
        plan = Versions(whole, plan, edge)
        for tile in reversed(tiles.values()):
            plan = tile.band(plan)
        return plan

    def steps(self, nest: Nest) -> Plan:
        """With the sums in memory."""
        if not nest.axes:
            return sequence([])
        plan = self.across.band(nest.leaves(), replace(self.shape()[1], copies=1))
        for axis in reversed(self.sums(nest).common):
            plan = axis.band(plan)
        return self.down.band(plan)
