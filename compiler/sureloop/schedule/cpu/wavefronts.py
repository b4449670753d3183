"""For a sweep in which each cell waits for its neighbours, as in Gauss-Seidel or an alignment.

Skewed, a few rows run together, each a little behind the one above, and so hide each other's
latency. The tiles on one diagonal run on different threads.
"""

from collections.abc import Iterator
from dataclasses import replace

from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.sets import intersection
from sureloop.schedule import costs
from sureloop.schedule.costs import Level
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.plan import Plan, Versions
from sureloop.schedule.search import THREADS, Choice, Place, Search
from sureloop.schedule.skewing import SKEW_LIMIT, diagonals, plus

_ROWS_TOGETHER, _JAMMED_SIZE_LIMIT = 8, 60
_TILE_ROWS, _TILE_COLUMNS, _TILE_SWEEPS = 32, 256, 8


def wavefronts(search: Search, nest: Nest, place: Place) -> Iterator[Choice]:
    analyst, axes = search.analyst, nest.common
    if len(axes) < 2 or any(len(own) > len(axes) for own in nest.axes.values()):
        return
    inner = nest
    for axis in axes:
        if not nest.carried(axis) or not any(e.is_ordered for e in inner.carried(axis)):
            return
        chains, inner = analyst.chains(inner, axis), inner.inside(axis)
    if not chains or min(axis.trips for axis in axes[-2:]) < 2 * _ROWS_TOGETHER:
        return
    if not (skewed := _skewed(nest, axes)):
        return
    *outer, rows, columns = skewed
    # Integers have little latency to hide. A lag beyond the least frees a row of the one above.
    if waits := any(edge.dependence.array.type.is_float for edge in nest.edges):
        columns = plus(columns, [rows], 2)
    plan = (
        _rows_together(search, nest, outer, rows, columns)
        if waits
        else rows.band(columns.band(nest.leaves()))
    )
    for axis in reversed(outer):
        plan = axis.band(plan)
    jam = Level(axes[-2], ir.Tag(ir.Mode.JAM, copies=_ROWS_TOGETHER))
    path = (*place.path, *map(Level, axes[:-2]), jam, Level(axes[-1], chains=chains))
    cycles = sum(costs.cycles(analyst.profile(s), path) for s in nest.axes)
    if place.threaded:
        yield Choice(cycles, plan, is_tentative=True)
        return
    knob = analyst.setting.knob
    tiles = [axis.tiles(knob("wave_sweeps", _TILE_SWEEPS)) for axis in outer]
    tiles.append(rows.tiles(knob("wave_rows", _TILE_ROWS)))
    if columns.trips > _TILE_COLUMNS or not outer:
        tiles.append(columns.tiles(knob("wave_columns", _TILE_COLUMNS * (1 if waits else 2))))
    *rounds, tasks, last = tiles
    plan = diagonals(tasks, last).band(tasks.band(plan, THREADS))
    for axis in reversed(rounds):
        plan = axis.band(plan)
    yield replace(search.spread(Choice(cycles, plan), tasks, place), is_tentative=True)


def _skewed(nest: Nest, axes: list[Axis]) -> list[Axis] | None:
    """Axes along which nothing runs backward."""
    skewed: list[Axis] = []
    for axis in axes:
        tries = (plus(axis, skewed, factor) for factor in range(SKEW_LIMIT + 1))
        if not (found := next(filter(nest.runs_forward, tries), None)):
            return None
        skewed.append(found)
    return skewed


def _rows_together(
    search: Search, nest: Nest, outer: list[Axis], rows: Axis, columns: Axis
) -> Plan:
    group, plan = rows.tiles(_ROWS_TOGETHER), rows.band(nest.leaves())
    if search.analyst.size(nest.axes) <= _JAMMED_SIZE_LIMIT:
        first = nest.statements[0]
        placed = (relation("eq", a.index, a.values[first]) for a in (*outer, rows, columns))
        moving = [axis.moves[first] for axis in nest.axes[first]]
        present = (nest.domain(first) & intersection(placed)).for_some(moving)
        members = relation("eq", group.index, build.op("floordiv", rows.index, _ROWS_TOGETHER))
        jammed = replace(plan, tag=ir.Tag(ir.Mode.JAM, copies=_ROWS_TOGETHER))
        return group.band(
            columns.band(Versions(present.for_all(rows.index, members), jammed, plan))
        )
    return group.band(columns.band(plan))
