"""Runs a chain of nests tile by tile, so that the temporaries between them stay in the cache.

Each tile computes every cell of a temporary that it needs, so tiles repeat a little at their edges.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from sureloop.check.validator.repeats import may_repeat
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.polyhedral.accesses import is_scalar
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.region import Statement
from sureloop.polyhedral.sets import ALL, Points, intersection
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.boxes import side_of
from sureloop.schedule.coordinates import cell_axes, narrowed_along
from sureloop.schedule.costs import Level
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.overlap import needed_instances
from sureloop.schedule.plan import Plan
from sureloop.schedule.search import THREADS, Choice, Place, Search
from sureloop.schedule.shifts import least_shifts

_ROWS, _COLUMNS, _CELLS = 64, 1024, 4096
_REPEATED_LIMIT = 2.5  # the cells that a tile computes, over those that it would need to


class Chain(NamedTuple):
    """`ends` has the nests that fill no temporary, and `space` the cells that they compute."""

    temporaries: list[ir.Array]
    ends: Nest
    space: list[Axis]


def as_chain(analyst: Analyst, nest: Nest) -> Chain | None:
    region = analyst.region
    handed = {edge.dependence.array for edge in nest.edges if edge.source is not edge.sink}
    large = [
        array
        for array, leading in region.temporaries.items()
        if array in handed and not is_scalar(array)
        if any(build.constant_of(length) is None for length in array.shape[len(leading) :])
    ]
    users = {s for s in region.statements for a in s.accesses if a.cell.array in large}
    if not large or not users.issubset(nest.axes):
        return None
    steps = [step for step in nest.steps() if all(may_repeat(s, region) for s in step.axes)]
    feeding = {statement for step in steps for statement in step.axes}
    ends = nest.only(s for s in nest.axes if s not in feeding)
    for edge in nest.edges:
        hands_on = edge.source in feeding and edge.dependence.array in region.temporaries
        if not hands_on and (edge.source in feeding or edge.sink in feeding):
            return None
    if not ends.axes or any(s.writes(array) for s in ends.axes for array in large):
        return None
    if not (space := cell_axes(analyst, ends)) or any(map(ends.carried, space)):
        return None
    # Along a diagonal the tiles of two axes are tied, and isl takes many seconds over their hull.
    moved = ([axis.moves[s] for axis in space if axis.moves.get(s)] for s in ends.axes)
    if any(len(set(indices)) < len(indices) for indices in moved):
        return None
    return Chain(large, ends, space)


def pipeline(search: Search, nest: Nest, place: Place) -> Choice | None:
    if not (chain := as_chain(search.analyst, nest)):
        return None
    large, ends, space = chain
    knob = search.analyst.setting.knob
    sizes = (
        [_CELLS]
        if len(space) == 1
        else [
            *[1] * (len(space) - 2),
            knob("pipeline_rows", _ROWS),
            knob("pipeline_columns", _COLUMNS),
        ]
    )
    tiles = [axis.tiles(size) for axis, size in zip(space, sizes, strict=True)]
    if not (tile := one_tile(nest, ends, tiles, _REPEATED_LIMIT * math.prod(sizes))):
        return None
    for axis, size in zip(space, sizes, strict=True):
        tile = narrowed_along(tile, axis, size)
    inside = replace(place, threaded=True, settled=True)
    plain = Search(search.analyst, (), search.vectors)
    plan = _row_by_row(plain, tile, large, inside) if len(space) > 1 else None
    plan = plan or plain.best(tile, inside).plan
    for axis in reversed(tiles):
        plan = axis.band(plan, None if place.threaded else THREADS)
    return Choice(plain.best(nest, place).cycles / 2, plan)


def _row_by_row(search: Search, nest: Nest, large: list[ir.Array], place: Place) -> Plan | None:
    """Each nest computes a row as soon as it can, so a temporary needs only a window of rows."""
    space = cell_axes(search.analyst, nest)
    if not space or len(space) != 2 or len((rows := space[0]).moves) < len(nest.axes):
        return None
    if any(axes[0].moves[s] is not rows.moves[s] for s, axes in nest.axes.items()):
        return None
    if not (shifts := least_shifts(nest, rows)):
        return None
    rows = replace(rows, values={s: build.add(rows.values[s], shifts[s]) for s in nest.axes})
    fused = replace(nest, axes={s: (rows, *axes[1:]) for s, axes in nest.axes.items()})
    inner = search.best(fused.inside(rows), place.under(Level(rows)))
    return replace(rows.band(inner.plan), windows=frozenset(large))


def one_tile(nest: Nest, ends: Nest, tiles: list[Axis], cell_limit: float) -> Nest | None:
    """The instances that one tile needs, unless they fill too many cells of a temporary."""
    wanted = {
        s: intersection(relation("eq", a.index, a.values[s]) for a in tiles) for s in ends.axes
    }
    feeding = [s for s in nest.axes if s not in ends.axes]
    needed = needed_instances(nest.edges, wanted, feeding)
    if not needed or any(_cells(nest, s, needed[s]) > cell_limit for s in feeding):
        return None
    if any(_repeats_a_long_loop(nest, s, needed[s], tiles) for s in feeding):
        return None
    return nest.within({s: ALL if s in ends.axes else needed[s] for s in nest.axes})


def _repeats_a_long_loop(
    nest: Nest, statement: Statement, needed: Points, tiles: list[Axis]
) -> bool:
    """As when every tile along a row would take the whole row's sum, which is quadratic work."""
    moving = [axis.moves[statement] for axis in nest.axes[statement]]
    is_shared = any(
        not tile.is_constant and not any(needed.couples(tile.index, index) for index in moving)
        for tile in tiles
    )
    return is_shared and any(
        not side_of(needed, index, [i for i in moving if i is not index], ALL)
        for axis, index in zip(nest.axes[statement], moving, strict=True)
        if not axis.is_constant
    )


def _cells(nest: Nest, statement: Statement, instances: Points) -> float:
    """Of the box around what the instances write, outside the axes of constant length."""
    if not (cell := next((access.cell for access in statement.accesses if access.writes), None)):
        return math.inf
    moving = [axis.moves[statement] for axis in nest.axes[statement]]
    named = walk.variables(*cell.indices)
    count = 1.0
    for axis in nest.axes[statement]:
        if (index := axis.moves[statement]) in named and not axis.is_constant:
            side = side_of(instances, index, [i for i in moving if i is not index], ALL)
            count *= side.length if side else math.inf
    return count
