"""How far beyond a tile of its results a kernel reads its arguments."""

from collections.abc import Iterator
from dataclasses import dataclass

from sureloop.analysis.reads import result_of
from sureloop.analysis.sites import Site
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import is_affine, relation

# The least and greatest distance from a result's index to a read's. None if it has no bound.
Span = tuple[int, int] | None
# By an argument, one of its axes, and the axis of the result that it moves with.
Reach = dict[tuple[ir.Array, int, int], Span]


@dataclass(frozen=True)
class Halo:
    """For each axis, the cells needed before and after a tile. None if no number is enough."""

    array: str
    axes: list[tuple[int, int] | None]

    @property
    def width(self) -> int | None:
        known = [max(sides) for sides in self.axes if sides]
        return max(known, default=0) if len(known) == len(self.axes) else None


def halos_of(sites: list[Site]) -> list[Halo]:
    """A temporary hands on what it needed. Each statement is taken once, as in one time step."""
    of_temporaries: dict[ir.Array, Reach] = {}
    whole: Reach = {}
    for number, site in enumerate(sites):
        if result := result_of(sites, number, same_loops=False):
            reach = whole if result.array.intent else of_temporaries.setdefault(result.array, {})
            for cell in site.reads:
                for key, span in list(_reach(cell, result, site, of_temporaries)):
                    reach[key] = _hull(span, reach.get(key, span))
    spans: dict[ir.Array, list[Span]] = {}
    for (array, axis, _), span in whole.items():
        own = spans.setdefault(array, [(0, 0)] * (len(array.shape) - array.interleaved))
        own[axis] = _hull(own[axis], span)
    return [Halo(a.name, [s and (-s[0], s[1]) for s in own]) for a, own in spans.items()]


def _reach(
    cell: ir.Load, result: ir.Load, site: Site, of_temporaries: dict[ir.Array, Reach]
) -> Iterator[tuple[tuple[ir.Array, int, int], Span]]:
    loops = {loop.index for loop in site.place.loops}
    for axis, index in enumerate(cell.indices[: len(cell.indices) - cell.array.interleaved]):
        moves = loops.intersection(walk.variables(index))
        spans = {
            along: _distance(index, anchor, site)
            for along, anchor in enumerate(result.indices)
            if moves.intersection(walk.variables(anchor))
        }
        if walk.reads_memory(index) and index not in result.indices:
            spans = {0: None}
        bounded = {along: span for along, span in spans.items() if span}
        for along, span in (bounded or spans).items():
            if cell.array.intent:
                yield (cell.array, axis, along), span
            for (source, its_axis, via), before in of_temporaries.get(cell.array, {}).items():
                if via == axis:
                    total = span and before and (span[0] + before[0], span[1] + before[1])
                    yield (source, its_axis, along), total


def _distance(index: Expr, anchor: Expr, site: Site) -> Span:
    gap, distance = build.subtract(index, anchor), ir.Var("distance")
    if not is_affine(gap):
        return None
    points = site.place.domain & relation("eq", distance, gap)
    low, high = points.lowest(distance), points.highest(distance)
    return None if low is None or high is None else (low, high)


def _hull(first: Span, second: Span) -> Span:
    return first and second and (min(first[0], second[0]), max(first[1], second[1]))
