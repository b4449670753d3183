"""Goes down a nest loop by loop, tries each way to run the loop, and keeps the cheapest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from sureloop.ir import nodes as ir
from sureloop.polyhedral.accesses import Access
from sureloop.schedule import costs
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.costs import SHORT_TRIPS, Level, Path, level_with
from sureloop.schedule.lane_rows import (
    has_far_cells,
    has_near_cells,
    lane_rows,
    only_moves_far_cells,
    unrolled_gathers,
)
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.plan import Band, Plan, sequence

THREADS = ir.Tag(ir.Mode.THREADS)
_CHOICE_LIMIT = 1500  # past it, the search only tags the loops as they stand
_TASK_CYCLES = 2000
_STRIP_BYTES = 2048
_GATHERED_CODE_LIMIT = 320  # lanes; more take seconds to compile, and gain little
# Of the unrolled body of a sum, and of one that loads nothing.
_SIZE_LIMIT, _ARITHMETIC_SIZE_LIMIT = 120, 4000
_STRIP_TO_DISTRIBUTE = 16
# The model is rough, so a change to the source's order must gain by these factors.
_TO_REORDER, _TO_DISTRIBUTE = 1.15, 1.3
_SEARCH_SHARE, _SEARCH_TRIPS = 0.25, 100  # the share of its time that a long search keeps
_TO_CROSS_ROWS = 1.3  # where memory is the limit either way, one stream beats one for each lane


@dataclass(frozen=True)
class Choice:
    cycles: float
    plan: Plan
    is_tentative: bool = False  # a strategy's plan that must also beat the search's own

    def handicapped(self, factor: float) -> "Choice":
        return Choice(self.cycles * factor, self.plan)


@dataclass(frozen=True)
class Place:
    """The loops around a nest. `sunk` is an axis that waits to be the innermost vector loop."""

    path: Path = ()
    threaded: bool = False
    sunk: Axis | None = None
    settled: bool = False  # the loops have been reordered once already

    def under(self, level: Level) -> "Place":
        threaded = self.threaded or level.tag.mode is not ir.Mode.SERIAL
        return replace(self, path=(*self.path, level), threaded=threaded)

    def has(self, mode: ir.Mode) -> bool:
        return level_with(self.path, mode) is not None


Strategy = Callable[["Search", Nest, Place], Iterator[Choice]]


def in_order(choices: Sequence[Choice]) -> Choice:
    return Choice(sum(c.cycles for c in choices), sequence(c.plan for c in choices))


@dataclass
class Search:
    """A strategy offers plans for a kind of nest that the search would not find by itself.

    The first strategy to offer any has its way. `fusion` is the same for a series of nests.
    """

    analyst: Analyst
    strategies: Sequence[Strategy]
    vectors: bool
    fusion: Callable[["Search", Nest, Place], Choice | None] | None = None
    choices: int = 0

    def best(self, nest: Nest, place: Place) -> Choice:
        is_free = not (place.has(ir.Mode.VECTOR) or place.has(ir.Mode.JAM) or place.sunk)
        if len(steps := nest.steps()) != 1:
            fused = self.fusion(self, nest, place) if self.fusion and is_free else None
            return fused or in_order([self.best(step, place) for step in steps])
        if not nest.axes[nest.statements[0]]:
            cycles = (costs.cycles(self.analyst.profile(s), place.path) for s in nest.axes)
            return Choice(sum(cycles), nest.leaves())
        self.choices += 1
        offers = (list(strategy(self, nest, place)) for strategy in self.strategies if is_free)
        options = next(filter(None, offers), [])
        if all(choice.is_tentative for choice in options):
            options += self.tagged(nest, nest.first, place)
            if is_free and self.choices < _CHOICE_LIMIT:
                options += self.reordered(nest, nest.first, place)
        return min(options, key=lambda choice: choice.cycles).handicapped(1)

    def reordered(self, nest: Nest, first: Axis, place: Place) -> Iterator[Choice]:
        yield from self.distributed(nest, first, place)
        for axis in nest.common if not place.settled else ():
            is_long = axis is not first and axis.trips > SHORT_TRIPS
            if is_long and nest.runs_forward(axis) and not nest.slides(first, axis):
                hoisted = nest.moved(axis, innermost=False)
                for choice in self.tagged(hoisted, axis, replace(place, settled=True)):
                    yield choice.handicapped(_TO_REORDER)

    def distributed(self, nest: Nest, axis: Axis, place: Place) -> Iterator[Choice]:
        """A temporary that one part hands to another needs a cell for each iteration of a strip."""
        if len(parts := nest.components()) == 1:
            return
        ties = [
            [s for s in nest.axes if any(access.cell.array is array for access in s.accesses)]
            for array, leading in self.analyst.region.temporaries.items()
            if any(axis.moves[s] in leading for s in nest.axes)
        ]
        if len(tied := nest.components(ties)) > 1:
            yield in_order([self.best(part, place) for part in tied]).handicapped(_TO_DISTRIBUTE)
        elif not place.settled and axis.trips > _STRIP_TO_DISTRIBUTE:
            innermost = all(len(axes) == 1 for axes in nest.axes.values())
            size = _STRIP_TO_DISTRIBUTE * (16 if innermost else 1)
            tiles, (strip, _) = axis.tiles(size), nest.narrowed(axis, size)
            inside = replace(place.under(Level(tiles)), settled=True, threaded=True)
            found = in_order([self.best(strip.only(part.axes), inside) for part in parts])
            yield Choice(found.cycles * _TO_DISTRIBUTE, tiles.band(found.plan))

    def tagged(self, nest: Nest, axis: Axis, place: Place) -> Iterator[Choice]:
        """The ways to run the axis where it stands."""
        analyst, carried = self.analyst, nest.carried(axis)
        chains = analyst.chains(nest, axis)
        has_inner = any(len(axes) > 1 for axes in nest.axes.values())
        if carried or place.threaded or axis.is_constant or not has_inner:
            is_search = bool(carried) and not has_inner and self.is_search(nest, axis, place)
            serial = self.loop(nest, Level(axis, chains=chains), place)
            yield serial.handicapped(_SEARCH_SHARE if is_search else 1)
        if carried and all(edge.dependence.overwrites for edge in carried) and not has_inner:
            if (
                self.vectors
                and not place.has(ir.Mode.VECTOR)
                and not analyst.obstacle(nest, axis, ())
            ):
                yield self.loop(nest, Level(axis, analyst.vector_tag(nest.axes, axis)), place)
            return
        if (reductions := analyst.reductions(nest, carried)) is None or (reductions and place.sunk):
            return
        hides_loops = any(analyst.profile(s).hides_loops for s in nest.axes)
        size = analyst.size(nest.axes)
        if not place.threaded or (not reductions and _may_merge(nest, place)):
            if has_inner or hides_loops:
                yield self.threads(nest, axis, place, reductions)
            else:
                yield from self.shared(nest, Level(axis, chains=chains), place, reductions)
        if not self.vectors or place.has(ir.Mode.VECTOR):
            return
        jam = level_with(place.path, ir.Mode.JAM)
        if place.sunk in (None, axis) and not analyst.obstacle(nest, axis, reductions):
            yield from self.vector(nest, Level(axis, chains=chains), place, reductions)
        if not has_inner or place.sunk or self.choices > _CHOICE_LIMIT:
            return
        if not reductions and axis.trips > SHORT_TRIPS:
            yield from self.sunk(nest, axis, place)
        if not jam and not hides_loops and size <= 60 and not nest.is_ragged(axis):
            for copies in (4, 8) if size <= 20 else (4,):
                level = Level(axis, ir.Tag(ir.Mode.JAM, copies=min(copies, axis.trips)))
                for choice in self.shared(nest, level, place, reductions):
                    yield choice.handicapped(_TO_REORDER + copies / 100)

    def is_search(self, nest: Nest, axis: Axis, place: Place) -> bool:
        if place.has(ir.Mode.VECTOR) or place.has(ir.Mode.JAM) or axis.trips < _SEARCH_TRIPS:
            return False
        return all(self.analyst.profile(s).is_search(axis.moves[s]) for s in nest.axes)

    def vector(
        self, nest: Nest, level: Level, place: Place, reductions: tuple[Access, ...]
    ) -> Iterator[Choice]:
        """Several vectors at once hide the latency of a sum, unless their loads are too many."""
        analyst, axis, inner = self.analyst, level.axis, nest.inside(level.axis)
        jam = level_with(place.path, ir.Mode.JAM)
        cells = (access.cell for s in nest.axes for access in s.accesses)
        loads = any(c.indices and c.array not in analyst.region.temporaries for c in cells)
        # A constant count needs no versions for the vectors that are left over.
        room = (
            (_SIZE_LIMIT * (1 + 3 * axis.is_constant)) if loads else _ARITHMETIC_SIZE_LIMIT
        ) // (analyst.size(nest.axes) * (jam.tag.copies if jam else 1))
        waits = reductions or any(inner.axes.values())
        if not waits or any(analyst.profile(s).hides_loops for s in nest.axes):
            room = 1
        tag = analyst.vector_tag(nest.axes, axis, min(1 << max(room.bit_length() - 1, 0), 4))
        if (
            axis.is_constant
            and not reductions
            and tag.copies > 1
            and axis.trips <= min(room, 8) * tag.lanes
        ):
            tag = analyst.vector_tag(nest.axes, axis, 8)  # one pass takes the whole row
        level = replace(level, tag=tag, reduces=bool(reductions))
        if not has_far_cells(analyst, inner, axis):
            yield from self.shared(nest, level, place, reductions)
            return
        if not any(inner.axes.values()) and only_moves_far_cells(analyst, inner, axis):
            return
        single = replace(level, tag=replace(tag, copies=1))
        plain = self.loop(nest, single, place, reductions)
        if any(inner.axes.values()) and not has_near_cells(analyst, inner, axis):
            plain = plain.handicapped(_TO_CROSS_ROWS)
        divides = any(analyst.profile(s).sums.lane_by_lane for s in nest.axes)
        if (
            unrolled_gathers(analyst, inner, axis) * tag.lanes * (1 + 4 * divides)
            <= _GATHERED_CODE_LIMIT
        ):
            yield from self.shared(nest, single, place, reductions, plain)
        if reductions and not any(inner.axes.values()):
            # A gather costs the same for each lane, so narrow vectors lose nothing and end sooner.
            narrow = replace(level, tag=ir.Tag(ir.Mode.VECTOR, 2, 2))
            yield from self.shared(nest, narrow, place, reductions)
        if not reductions and (rows := lane_rows(analyst, inner, axis)):
            level = replace(level, held=rows.cells)
            found = self.best(inner, place.under(level))
            plan = rows.around(axis, found.plan, tag, plain.plan)
            yield from self.shared(nest, level, place, (), Choice(found.cycles * _TO_REORDER, plan))

    def loop(
        self, nest: Nest, level: Level, place: Place, reductions: tuple[Access, ...] = ()
    ) -> Choice:
        axis = level.axis
        inner = self.best(nest.inside(axis), place.under(level))
        band = Band(axis.index, axis.values, inner.plan, level.tag, reductions)
        return Choice(inner.cycles, self.analyst.in_registers(nest, band))

    def threads(
        self, nest: Nest, axis: Axis, place: Place, reductions: tuple[Access, ...]
    ) -> Choice:
        found = self.loop(nest, Level(axis, THREADS), place, reductions)
        return self.spread(found, axis, place)

    def spread(self, choice: Choice, tasks: Axis, place: Place) -> Choice:
        """The cost of a plan whose outermost loop is threaded."""
        if not place.threaded:
            return Choice(costs.on_threads(choice.cycles, place.path, tasks), choice.plan)
        # It joins the threaded loop around it, which may have too few iterations by itself.
        each = choice.cycles / costs.count(place.path) / tasks.trips
        return choice.handicapped(0.99 if each > _TASK_CYCLES else 1.05)

    def shared(
        self,
        nest: Nest,
        level: Level,
        place: Place,
        reductions: tuple[Access, ...],
        alone: Choice | None = None,
    ) -> Iterator[Choice]:
        """The loop by itself, and in tiles that threads share."""
        alone, axis = alone or self.loop(nest, level, place, reductions), level.axis
        yield alone
        if place.threaded and (reductions or not _may_merge(nest, place)):
            return
        each = alone.cycles / costs.count(place.path) / axis.trips
        size = level.tag.lanes * level.tag.copies
        while size * each < _TASK_CYCLES:
            size *= 2
        tiles = axis.tiles(size)
        band = Band(tiles.index, tiles.values, alone.plan, THREADS, reductions)
        plan = self.analyst.in_registers(nest, band) if reductions else band
        yield self.spread(Choice(alone.cycles, plan), tiles, place)

    def sunk(self, nest: Nest, axis: Axis, place: Place) -> Iterator[Choice]:
        """Strips of the axis here, and within each a vector loop inside all the others."""
        others = (other for axes in nest.axes.values() for other in axes)
        # Turned inside out, a window would load each vector across its last step's stores.
        if place.has(ir.Mode.JAM) or any(nest.slides(axis, other) for other in others):
            return
        tag = self.analyst.vector_tag(nest.axes, axis)
        size = _STRIP_BYTES * tag.lanes // self.analyst.setting.machine.vector_bytes
        tiles, (strip, points) = axis.tiles(size), nest.narrowed(axis, size)
        threads = not place.threaded
        level = Level(tiles, THREADS if threads else ir.Tag())
        inside = replace(place.under(level), sunk=points, settled=True)
        inner = self.best(strip.moved(points, innermost=True), inside)
        found = Choice(inner.cycles * _TO_REORDER, tiles.band(inner.plan, level.tag))
        yield self.spread(found, tiles, place) if threads else found


def _may_merge(nest: Nest, place: Place) -> bool:
    """Whether a threaded loop here would stand straight inside another, with the same range."""
    if not place.path or place.path[-1].tag != THREADS or place.sunk:
        return False
    outer, first = place.path[-1].axis, nest.statements[0]
    if set(outer.values) != set(nest.axes) or len(nest.axes[first]) < 2:
        return False
    return not nest.domain(first).couples(outer.moves[first], nest.axes[first][0].moves[first])
