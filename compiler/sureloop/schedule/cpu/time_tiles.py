"""Takes a stencil through several steps while its cells are in the cache.

Along the first axis the tiles lean both ways. The trapezoids all run at once, and then so do the
wedges between them. Along the other axes the tiles lean one way, and run in order.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.accesses import is_scalar
from sureloop.polyhedral.region import Statement
from sureloop.schedule.coordinates import cell_axes, narrowed_along
from sureloop.schedule.costs import Level
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.plan import Band
from sureloop.schedule.search import THREADS, Choice, Place, Search
from sureloop.schedule.shifts import least_shifts

_SLOPE_LIMIT = 8
_SAVED_TRAFFIC = 0.7
_INNER_KNOBS = "time_rows", "time_columns"


@dataclass(frozen=True)
class _Shape:
    lean: int  # the cells by which a tile's side moves, from its first step to its last
    width: int  # of one thread's tile, along the first axis
    inner: tuple[int, ...]  # the tiles inside it, along the first axes


_SHAPES = {
    1: _Shape(64, 2048, ()),
    2: _Shape(32, 256, (4, 512)),
    3: _Shape(10, 32, (1, 16)),
}


@dataclass(frozen=True)
class _Lean:
    """No dependence runs backward along `value + slope * step + shift`."""

    slope: int
    shifts: dict[Statement, int]

    def offset(self, statement: Statement, step: Expr) -> Expr:
        return build.add(build.scale(step, self.slope), self.shifts[statement])


def time_tiles(search: Search, nest: Nest, place: Place) -> Iterator[Choice]:
    time = nest.first
    if time.trips < 4 or not nest.carried(time) or not nest.runs_forward(time):
        return
    temporaries = search.analyst.region.temporaries
    written = {access.cell.array for s in nest.axes for access in s.accesses if access.writes}
    # A tile would need a whole copy of such an array for each of its steps.
    if any(
        temporaries.get(array, ())[-1:] == (time.moves[nest.statements[0]],)
        and not is_scalar(array)
        for array in written
    ):
        return
    sweep = nest.inside(time)
    space = cell_axes(search.analyst, sweep)
    if not space or not (shape := _SHAPES.get(len(space))) or _is_recurrent(sweep, space):
        return
    forward = [_lean(nest, time, axis, 1) for axis in space]
    backward = _lean(nest, time, space[0], -1)
    if not forward[0] or not backward or not forward[0].slope + backward.slope:
        return
    knob = search.analyst.setting.knob
    steps = max(knob("time_lean", shape.lean) // max(forward[0].slope, backward.slope), 2)
    rounds = time.tiles(steps)
    step = {s: build.subtract(time.values[s], build.scale(rounds.index, steps)) for s in nest.axes}

    def leaning(axis: Axis, lean: _Lean, sign: int) -> Axis:
        offsets = {s: build.scale(lean.offset(s, step[s]), sign) for s in nest.axes}
        return replace(axis, values={s: build.add(axis.values[s], offsets[s]) for s in nest.axes})

    width = max(knob("time_width", shape.width), (forward[0].slope + backward.slope) * steps)
    tasks = leaning(space[0], backward, -1).tiles(width)
    phases = {
        s: build.op("floordiv", build.subtract(value, build.scale(tasks.index, width)), width)
        for s, value in leaning(space[0], forward[0], 1).values.items()
    }
    tile, tiles = nest.narrowed(time, steps)[0], []
    for axis, lean, name, usual in zip(space, forward, _INNER_KNOBS, shape.inner, strict=False):
        if lean and (size := knob(name, usual)):
            tiles.append(leaning(axis, lean, 1).tiles(size))
            tile = narrowed_along(tile, axis, size)
    inside = replace(place.under(Level(rounds)), threaded=True, settled=True)
    plain = Search(search.analyst, (), search.vectors)
    plan = plain.best(tile, inside).plan
    for axis in tiles:
        plan = axis.band(plan)
    plan = tasks.band(plan, None if place.threaded else THREADS)
    cycles = plain.best(nest, replace(place, settled=True)).cycles * _SAVED_TRAFFIC
    yield Choice(cycles, rounds.band(Band(ir.Var("phase"), phases, plan)))


def _is_recurrent(sweep: Nest, space: list[Axis]) -> bool:
    """Whether a cell waits for its neighbour within one sweep."""
    for edge in sweep.edges:
        if edge.source is edge.sink and any(edge.signs(axis) != {0} for axis in space):
            return True
    moving = {axis.moves[s] for s, axes in sweep.axes.items() for axis in axes}
    values = [value for axis in space for value in axis.values.values()]
    return moving.isdisjoint(walk.variables(*values))


def _lean(nest: Nest, time: Axis, axis: Axis, sign: int) -> _Lean | None:
    """The least slope at which shifts can make up for every distance that is negative."""
    for slope in range(_SLOPE_LIMIT + 1):
        if shifts := least_shifts(nest, axis, sign, (time, slope)):
            return _Lean(slope, shifts)
    return None
