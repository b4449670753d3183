"""Tries ways to run a nest from the host, on a team and on one thread, and keeps the cheapest."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Mode
from sureloop.polyhedral.region import Statement
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.coordinates import cell_axes, narrowed_along
from sureloop.schedule.gpu import costs, shapes
from sureloop.schedule.gpu.costs import Option, in_order
from sureloop.schedule.gpu.orders import is_in_order, led_by, separable_parts, wavefronts
from sureloop.schedule.gpu.panels import in_panels
from sureloop.schedule.gpu.wave_tiles import in_wave_tiles
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.pipelines import as_chain, one_tile
from sureloop.schedule.pivots import parts_around_pivot
from sureloop.schedule.plan import Band, Plan, leaves

Moves = Mapping[Statement, ir.Var]

_CHOICE_LIMIT = 300  # past it, the search only tags the loops as they stand
_TO_REORDER = 1.05
_GAIN_OF_TILES = 4
_REDUCED_TILE = 8192
_REPEATED_CELLS, _REPEATED_WORK = 25, 400  # what a thread may compute again of a temporary
_UNROLLED_SIZE_LIMIT = 12


def _best(options: Iterator[Option]) -> Option:
    return min(options, key=lambda option: option.cycles)


@dataclass
class GpuSearch:
    """A bold search also fuses, skews and splits loops."""

    analyst: Analyst
    bold: bool
    choices: int = 0

    def on_host(self, nest: Nest) -> Option:
        if len(steps := nest.steps()) != 1:
            apart = in_order([self.on_host(step) for step in steps])
            fused = [*filter(None, [self.chained(nest)]), *self.fused(nest)] if self.bold else []
            return _best(iter([*fused, apart]))
        if not nest.axes[nest.statements[0]]:
            alone = self.on_thread(nest, {}, {})
            return alone.launched(alone.plan, 1)
        self.choices += 1
        return _best(self.from_host(nest))

    def from_host(self, nest: Nest) -> Iterator[Option]:
        free = [a for a in nest.common if not shapes.is_short(a) and not nest.carried(a)]
        if free:
            yield from self.grids(nest, free)
        else:
            yield from self.reductions(nest)
            yield self.in_turn(nest.first, self.on_host(nest.inside(nest.first)))
            # A cell of a short array is a scalar once its index is fixed, and so may be reduced.
            for axis in [a for a in nest.common[1:] if not nest.carried(a)][:1]:
                yield self.in_turn(axis, self.on_host(nest.inside(axis)))
            one_block = self.on_team(nest)
            yield one_block.launched(one_block.plan, 1)
        if not self.is_searching or all(len(axes) <= len(free) for axes in nest.axes.values()):
            return
        if len(parts := separable_parts(self.analyst, nest)) > 1:
            yield in_order([self.on_host(part) for part in parts]).handicapped(_TO_REORDER)
        yield from self.fused(nest)
        if not free:
            yield from self.reordered(nest, self.on_host)
            in_tiles = in_wave_tiles(self.analyst, nest, lambda cell: self.on_thread(cell, {}, {}))
            yield from filter(None, [in_tiles, in_panels(self.analyst, nest, self.on_host)])

    @property
    def is_searching(self) -> bool:
        return self.bold and self.choices < _CHOICE_LIMIT

    def reordered(self, nest: Nest, then: Callable[[Nest], Option]) -> Iterator[Option]:
        """Orders that free some loop of a nest in which none is free."""
        if parts := [part for part in parts_around_pivot(nest) if part.axes]:
            yield in_order([then(part) for part in parts])
        elif waves := wavefronts(nest):
            yield from (self.in_turn(wave, then(front)) for wave, front in waves)
        elif len(nest.axes) > 1:
            for coordinate in cell_axes(self.analyst, nest) or ():
                is_new = coordinate.values != {s: nest.first.values[s] for s in nest.axes}
                if is_new and (led := led_by(nest, [coordinate])) and led.runs_forward(led.first):
                    parts = separable_parts(self.analyst, led.exactly_inside(led.first))
                    if all(map(is_in_order, parts)):
                        yield self.in_turn(led.first, in_order([then(part) for part in parts]))

    def in_turn(self, axis: Axis, inner: Option) -> Option:
        return inner.repeated(axis.band(inner.plan), axis.trips)

    def fused(self, nest: Nest) -> Iterator[Option]:
        """A task for each cell, which runs all the statements that compute it."""
        space = cell_axes(self.analyst, nest) if len(nest.axes) > 1 else None
        if space and not any(map(nest.carried, space)) and (led := led_by(nest, space)):
            free = list(led.axes[led.statements[0]][: len(space)])
            if all(len(c.moves) == len(nest.axes) for c in space) and is_in_order(led):
                yield from (option.handicapped(_TO_REORDER) for option in self.grids(led, free))

    def elementwise(self, nest: Nest) -> Option | None:
        """One launch for several nests that go over the same cells, and do little at each."""
        arrays = [{a.cell.array for s in step.axes for a in s.accesses} for step in nest.steps()]
        depths = {sum(not shapes.is_short(axis) for axis in own) for own in nest.axes.values()}
        is_related = all(own & set().union(*arrays[:n]) for n, own in enumerate(arrays) if n)
        if is_related and depths == {len(cell_axes(self.analyst, nest) or ())}:
            return next(self.fused(nest), None)
        return None

    def chained(self, nest: Nest) -> Option | None:
        """Each thread computes the cells of temporaries that it reads."""
        if not (chain := as_chain(self.analyst, nest)) or not (
            ends := led_by(chain.ends, chain.space)
        ):
            return None
        space = list(ends.axes[ends.statements[0]][: len(chain.space)])
        feeding = [s for s in nest.axes if s not in ends.axes]
        work = self.on_thread(nest.only(feeding), {}, {}).work / math.prod(a.trips for a in space)
        limit = max(min(_REPEATED_CELLS, _REPEATED_WORK // work), 1)
        if not (point := one_tile(nest, ends, space, limit)):
            return None
        axes = {
            s: ends.axes[s][len(space) :] if s in ends.axes else point.axes[s] for s in point.axes
        }
        point = replace(point, axes=axes)
        for s in (s for s in feeding if s in axes):
            for coordinate in cell_axes(self.analyst, point.only([s])) or ():
                point = narrowed_along(point, coordinate, 3)
        # The stages share cells between rows if any one of them does.
        everywhere = cell_axes(self.analyst, nest) or []
        axes_of_all = everywhere if len(everywhere) == len(space) else space
        tags = shapes.grid_tags(self.analyst, nest, axes_of_all, point)
        inner = self.on_thread(point, space[-1].moves, {})
        return inner.launched(_around(space, tags, inner.plan), math.prod(a.trips for a in space))

    def grids(self, nest: Nest, free: list[Axis]) -> Iterator[Option]:
        """A thread for each iteration of the free axes, or a team."""
        axes, inner = shapes.along_memory(self.analyst, nest, free), nest
        for axis in axes:
            inner = inner.inside(axis)
        tasks, x = math.prod(axis.trips for axis in axes), axes[-1]
        if shapes.hides_rows(self.analyst, nest, x):
            found = self.on_thread(inner, {}, {})
            yield found.launched(
                _around(axes, [ir.Tag(Mode.BLOCKS)] * len(axes), found.plan), tasks
            )
            return
        found = self.on_thread(inner, x.moves, {}, unrolls=len(axes) == 1)
        tags = shapes.grid_tags(self.analyst, nest, axes, inner)
        # With a task for each cell of a matrix, contractions have a lowering of their own.
        is_deep = not all(shapes.is_short(axis) for own in inner.axes.values() for axis in own)
        if is_deep and len(axes) > 1 and self.reuses(nest, axes):
            found = replace(found, work=found.work / _GAIN_OF_TILES)
        yield found.launched(_around(axes, tags, found.plan), tasks)
        if any(inner.axes.values()) and (len(axes) == 1 or not self.reuses(nest, axes)):
            columns = shapes.columns_per_team(self.analyst, nest, x) if len(axes) == 1 else 1
            found = self.on_team(inner).handicapped(_TO_REORDER / columns)
            if any(b.tag.mode is Mode.TEAM for _, bands in leaves(found.plan) for b in bands):
                tags = [ir.Tag(Mode.BLOCKS, columns)] * len(axes)
                yield found.launched(_around(axes, tags, found.plan), tasks)

    def reuses(self, nest: Nest, axes: list[Axis]) -> bool:
        """Whether the tasks along each of two axes share an operand of their inner loops."""
        deepest = max(nest.axes, key=lambda statement: len(nest.axes[statement]))
        profile = self.analyst.profile(deepest)
        read = [a.cell for a in deepest.accesses if not a.writes and len(a.cell.indices) > 1]
        shared = [a for a in axes if not all(map(profile.varying(a.moves[deepest]), read))]
        return len(shared) > 1

    def reductions(self, nest: Nest) -> Iterator[Option]:
        """A team for each iteration of the first loop, or for each tile of it."""
        axis = nest.first
        updates = self.analyst.reductions(nest, nest.carried(axis))
        if not updates or shapes.is_short(axis):
            return
        tiles, (tile, _) = axis.tiles(_REDUCED_TILE), nest.narrowed(axis, _REDUCED_TILE)
        choices = [(tiles, tile)]
        if any(len(axes) > 1 for axes in nest.axes.values()):
            choices.append((axis, nest.inside(axis)))
        for tasks, inner in choices:
            found = self.on_team(inner)
            band = Band(tasks.index, tasks.values, found.plan, ir.Tag(Mode.BLOCKS), updates)
            main = found.launched(self.analyst.in_registers(nest, band), tasks.trips)
            yield replace(main, span=main.span + Option(band, 0, 0).launched(band, 1).span)

    def on_team(self, nest: Nest) -> Option:
        if len(steps := nest.steps()) != 1:
            return in_order([self.on_team(step) for step in steps])
        if not nest.axes[nest.statements[0]]:
            alone = self.on_thread(nest, {}, {})
            return replace(alone, work=alone.work * costs.WARP_THREADS)
        self.choices += 1
        return _best(self.from_team(nest))

    def from_team(self, nest: Nest) -> Iterator[Option]:
        first, is_free = nest.first, False
        for axis in (axis for axis in nest.common if not shapes.is_short(axis)):
            updates = self.analyst.reductions(nest, nest.carried(axis))
            if updates is not None:
                inner = self.on_thread(nest.inside(axis), axis.moves, {})
                tag = shapes.team_tag(self.analyst, nest, axis)
                band = Band(axis.index, axis.values, inner.plan, tag, updates)
                plan = self.analyst.in_registers(nest, band) if updates else band
                is_free = True
                yield inner.dealt(plan, axis.trips)
        found = self.in_turn(first, self.on_team(nest.inside(first)))
        yield replace(found, plan=self.analyst.in_registers(nest, found.plan))
        if not is_free and self.is_searching:
            if len(parts := separable_parts(self.analyst, nest)) > 1:
                yield in_order([self.on_team(part) for part in parts]).handicapped(_TO_REORDER)
            yield from self.reordered(nest, self.on_team)

    def on_thread(self, nest: Nest, across: Moves, along: Moves, unrolls: bool = False) -> Option:
        """The loops as they stand. Where threads are few, each `unrolls` to overlap its loads."""
        if len(steps := nest.steps()) != 1:
            return in_order([self.on_thread(step, across, along, unrolls) for step in steps])
        if not nest.axes[nest.statements[0]]:
            profiles = ((self.analyst.profile(s), across.get(s), along.get(s)) for s in nest.axes)
            work, span = map(sum, zip(*(costs.instance(*each) for each in profiles), strict=True))
            return Option(nest.leaves(), work, span)
        axis, inner = nest.first, nest.inside(nest.first)
        found = self.on_thread(
            inner, across, along if shapes.is_short(axis) else axis.moves, unrolls
        )
        is_small = self.analyst.size(nest.axes) <= _UNROLLED_SIZE_LIMIT
        long = unrolls and is_small and not shapes.is_short(axis) and not any(inner.axes.values())
        band = axis.band(found.plan, ir.Tag(copies=16 if long else 1))
        return found.repeated(self.analyst.in_registers(nest, band), axis.trips)


def _around(axes: list[Axis], tags: list[ir.Tag], plan: Plan) -> Plan:
    for axis, tag in reversed(list(zip(axes, tags, strict=True))):
        plan = axis.band(plan, tag)
    return plan
