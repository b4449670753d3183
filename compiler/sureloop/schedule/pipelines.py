"""Runs a chain of nests tile by tile, so that the temporaries between them stay in the cache.

Each tile computes every cell of a temporary that it needs, so tiles repeat a little at their edges.
"""

import math
from dataclasses import replace
from functools import partial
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
_PLANE_ROWS, _PLANE_COLUMNS = 64, 256
# The cells that a tile computes, over those that it would need to.
_REPEATED_LIMIT, _IN_A_BATCH = 2.5, 1.5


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
    # Fusion may have put the last of them into the loop over the rows of their reader.
    feeding |= {s for s in nest.axes if any(map(s.writes, large)) and may_repeat(s, region)}
    ends = nest.only(s for s in nest.axes if s not in feeding)
    for edge in nest.edges:
        hands_on = edge.source in feeding and edge.dependence.array in region.temporaries
        if not hands_on and (edge.source in feeding or edge.sink in feeding):
            return None
    if not ends.axes or any(s.writes(array) for s in ends.axes for array in large):
        return None
    # The parts of a concatenation lie a whole array apart, so no tile has them side by side.
    stored = ((s, a.cell) for s in nest.axes for a in s.accesses if a.writes)
    if any(_is_displaced(s, index) for s, cell in stored for index in cell.indices):
        return None
    if not (space := cell_axes(analyst, ends)) or any(map(ends.carried, space)):
        return None
    # Along a diagonal the tiles of two axes are tied, and isl takes many seconds over their hull.
    moved = ([axis.moves[s] for axis in space if axis.moves.get(s)] for s in ends.axes)
    if any(len(set(indices)) < len(indices) for indices in moved):
        return None
    return Chain(large, ends, space)


def _is_displaced(statement: Statement, index: ir.Expr) -> bool:
    own = [var in statement.indices for var in walk.variables(index)]
    return any(own) and not all(own)


def pipeline(search: Search, nest: Nest, place: Place) -> Choice | None:
    if not (chain := as_chain(search.analyst, nest)):
        return None
    large, ends, space = chain
    # A product of matrices gains more from its own tiles.
    deep = (step for step in nest.steps() if max(map(len, step.axes.values())) > 2 and step.edges)
    if any(any(strategy(search, step, place)) for step in deep for strategy in search.strategies):
        return None
    # An axis along which no tile needs its neighbour's cells is a batch, and is taken one by one.
    for batches in reversed(range(max(len(space) - 1, 1))):
        sizes = [*[1] * batches, *_sizes(search, len(space) - batches)]
        tiles = [axis.tiles(size) for axis, size in zip(space, sizes, strict=True)]
        cells = math.prod(
            size for axis, size in zip(space, sizes, strict=True) if not _is_constant(ends, axis)
        )
        if tile := one_tile(
            nest, ends, tiles, cells * (_IN_A_BATCH if batches else _REPEATED_LIMIT)
        ):
            break
    else:
        return None
    for axis, size in zip(space, sizes, strict=True):
        tile = narrowed_along(tile, axis, size)
    inside = replace(place, threaded=True, settled=True)
    plain = Search(search.analyst, (), search.vectors)
    plan = _row_by_row(plain, tile, large, inside) if len(space) > 1 and not batches else None
    plan = plan or plain.best(tile, inside).plan
    for axis in reversed(tiles):
        plan = axis.band(plan, None if place.threaded else THREADS)
    return Choice(plain.best(nest, place).cycles / 2, plan)


def _is_constant(nest: Nest, coordinate: Axis) -> bool:
    loops = (
        a for s, index in coordinate.moves.items() for a in nest.axes[s] if a.moves[s] is index
    )
    return all(axis.is_constant for axis in loops)


def _sizes(search: Search, count: int) -> list[int]:
    """Of a tile along so many axes."""
    if count == 1:
        return [_CELLS]
    knob = search.analyst.setting.knob
    columns = knob("pipeline_columns", _COLUMNS if count == 2 else _PLANE_COLUMNS)
    return [knob("pipeline_rows", _ROWS), *[_PLANE_ROWS] * (count - 2), columns]


def _row_by_row(search: Search, nest: Nest, large: list[ir.Array], place: Place) -> Plan | None:
    """Each nest computes a row as soon as it can, so a temporary needs only a window of rows."""
    space = cell_axes(search.analyst, nest)
    if not space or len(space) < 2 or len((rows := space[0]).moves) < len(nest.axes):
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
    needed = needed_instances(nest.edges, wanted, feeding, partial(_box, nest))
    if not needed or any(_cells(nest, s, needed[s]) > cell_limit for s in feeding):
        return None
    if any(_repeats_a_long_loop(nest, s, needed[s], tiles) for s in feeding):
        return None
    return nest.within({s: ALL if s in ends.axes else needed[s] for s in nest.axes})


def _box(nest: Nest, statement: Statement, instances: Points) -> Points:
    """The corners that a stencil does not need cost less than the tests that would skip them."""
    moving = [axis.moves[statement] for axis in nest.axes[statement]]
    sides = (
        instances.for_some(other for other in moving if other is not index) for index in moving
    )
    return intersection(sides) if moving else instances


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
