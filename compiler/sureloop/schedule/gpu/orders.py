"""Other orders of a nest, which bring out iterations that can run at the same time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.polyhedral.accesses import is_scalar
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.gpu.shapes import is_short
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.skewing import SKEW_LIMIT

_WAVE_RANK_LIMIT = 3


def separable_parts(analyst: Analyst, nest: Nest) -> list[Nest]:
    """A scalar may become a vector, but statements that hand on more than that stay together."""
    moving = {axis.moves[s] for s, axes in nest.axes.items() for axis in axes}
    ties = [
        [s for s in nest.axes if any(access.cell.array is array for access in s.accesses)]
        for array, leading in analyst.region.temporaries.items()
        if len(moving.intersection(leading)) > is_scalar(array)
    ]
    return nest.components(ties)


def led_by(nest: Nest, coordinates: list[Axis]) -> Nest | None:
    """The coordinates take the place of the loops that move along them, and go outermost."""
    whole = [replace(c, moves={s: c.moves.get(s, c.index) for s in nest.axes}) for c in coordinates]
    axes = {}
    for s, own in nest.axes.items():
        moving = {axis.moves[s] for axis in own}
        for value in (coordinate.values[s] for coordinate in whole):
            named = moving.intersection(walk.variables(value))
            if len(named) > 1 or any(abs(build.linear_terms(value).get(i, 0)) != 1 for i in named):
                return None
        taken = {coordinate.moves[s] for coordinate in whole}
        axes[s] = (*whole, *(axis for axis in own if axis.moves[s] not in taken))
    return replace(nest, axes=axes)


def is_in_order(nest: Nest) -> bool:
    """Whether running the nest as it stands keeps its dependences."""
    steps = nest.steps()
    parts = [[s] for s in nest.axes] if not any(nest.axes.values()) else [t.axes for t in steps]
    place = {statement: number for number, part in enumerate(parts) for statement in part}
    if any(edge.is_ordered and place[edge.source] > place[edge.sink] for edge in nest.edges):
        return False
    if len(steps) > 1:
        return all(map(is_in_order, steps))
    if not any(nest.axes.values()):
        return True
    return nest.runs_forward(nest.first) and is_in_order(nest.exactly_inside(nest.first))


def wavefronts(nest: Nest) -> list[tuple[Axis, Nest]]:
    """Skewed axes that carry all that the first loops do, each with the nest at one step of it."""
    axes = [axis for axis in nest.common if not is_short(axis)][:_WAVE_RANK_LIMIT]
    found = (_wavefront(nest, axes[:rank]) for rank in range(2, len(axes) + 1))
    return list(filter(None, found))


def _wavefront(nest: Nest, axes: list[Axis]) -> tuple[Axis, Nest] | None:
    if not all(any(edge.is_ordered for edge in nest.carried(axis)) for axis in axes):
        return None
    *outer, last = axes
    for factors in _by_length(outer):
        values = dict(last.values)
        for axis, factor in zip(outer, factors, strict=True):
            values = {
                s: build.add(values[s], build.scale(axis.values[s], factor)) for s in nest.axes
            }
        trips = last.trips + sum(f * axis.trips for axis, f in zip(outer, factors, strict=True))
        wave = Axis(ir.Var("wave"), values, last.moves, trips)
        if nest.runs_forward(wave):
            front = nest.swapped(last, wave).exactly_inside(wave)
            if not any(map(front.carried, outer)) and is_in_order(front):
                return wave, _with_share(front, outer[-1], last.trips / trips)
    return None


def _by_length(axes: list[Axis]) -> Iterator[tuple[int, ...]]:
    def length(factors: tuple[int, ...]) -> int:
        return sum(factor * axis.trips for factor, axis in zip(factors, axes, strict=True))

    yield from sorted(product(range(1, SKEW_LIMIT + 1), repeat=len(axes)), key=length)


def _with_share(front: Nest, axis: Axis, share: float) -> Nest:
    """Only part of the axis meets a front, and no two iterations of that are alike in length."""
    return front.swapped(axis, replace(axis, trips=max(round(axis.trips * share), 1), limit=None))
