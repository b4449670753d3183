"""Turns a factorisation or a triangular solve into products of blocks, and a small remainder.

The cells are finished a block of the diagonal at a time: first those on it, and then those below
and beside it. The part of each sum that reads only earlier blocks is done first, for all at once.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations, product

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.polyhedral.affine import between, relation
from sureloop.polyhedral.region import Statement
from sureloop.polyhedral.sets import ALL, Points, intersection
from sureloop.schedule.coordinates import cell_axes, narrowed_along
from sureloop.schedule.costs import Level
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.plan import Sequence
from sureloop.schedule.search import THREADS, Choice, Place, Search, in_order

# By the number of the cells' axes, and of those that are triangular.
_BLOCK_SIZES = {(1, 1): 16, (2, 1): 48, (2, 2): 32}
_TASK_SIZE = 96
_SHORTEST = 64


def in_blocks(search: Search, nest: Nest, place: Place) -> Iterator[Choice]:
    if nest.first.trips < _SHORTEST or nest.first.limit:
        return
    if not (space := cell_axes(search.analyst, nest)):
        return
    sums = {}
    for s, axes in nest.axes.items():
        spanned = [axis.moves.get(s) for axis in space]
        if len(extra := [axis for axis in axes if axis.moves[s] not in spanned]) == 1:
            written = (index for a in s.accesses if a.writes for index in a.cell.indices)
            if extra[0].moves[s] in walk.variables(*written):
                return
            sums[s] = extra[0].moves[s]
    triangular = [
        axis
        for axis in space
        if any(
            s in axis.moves and nest.domain(s).couples(k, axis.moves[s]) for s, k in sums.items()
        )
    ]
    others = [strategy for strategy in search.strategies if strategy is not in_blocks]
    # The cells may form a triangle along an axis that no sum's bounds mention.
    for chosen in dict.fromkeys([tuple(triangular), tuple(space)]) if triangular else ():
        for sign in (1, -1) if (size := _BLOCK_SIZES.get((len(space), len(chosen)), 0)) else ():
            size = search.analyst.setting.knob("block", size)
            inner = replace(search, strategies=others)
            if choice := _Blocking(inner, nest, space, list(chosen), sums, size, sign).choice(
                place
            ):
                yield choice
                return


class _Blocking:
    """`sums` has the index that each summing statement sums over. `sign` is the direction."""

    def __init__(
        self,
        search: Search,
        nest: Nest,
        space: list[Axis],
        triangular: list[Axis],
        sums: dict[Statement, ir.Var],
        size: int,
        sign: int,
    ) -> None:
        self.search, self.nest, self.space, self.triangular = search, nest, space, triangular
        self.sums, self.size, self.sign = sums, size, sign
        nearest = {
            s: reduce(
                partial(build.op, "min"), (build.scale(a.values[s], sign) for a in triangular)
            )
            for s in nest.axes
        }
        self.diagonal = replace(triangular[0], values=nearest, moves=nest.first.moves)
        self.blocks = replace(self.diagonal.tiles(size), index=ir.Var("block"))
        self.start = build.scale(self.blocks.index, size)
        self.stop = build.add(self.start, size)

    def side(self, value: ir.Expr, side: int) -> Points:
        """Before the block, in it or beyond it."""
        value = build.scale(value, self.sign)
        if side == 0:
            return between(self.start, value, self.stop)
        return relation("lt", value, self.start) if side < 0 else relation("ge", value, self.stop)

    def choice(self, place: Place) -> Choice | None:
        if not self.nest.runs_forward(self.diagonal):
            return None
        zones = [sides for sides in product((0, 1), repeat=len(self.triangular)) if 0 in sides]
        cells = [
            {
                s: intersection(map(self.side, (a.values[s] for a in self.triangular), sides))
                for s in self.nest.axes
            }
            for sides in zones
        ]
        if not all(self.nest.may_precede(*pair) for pair in combinations(cells, 2)):
            return None
        inside, choices = place.under(Level(self.blocks)), []
        for sides, parts in zip(zones, cells, strict=True):
            near = [axis for axis, side in zip(self.triangular, sides, strict=True) if not side]
            if (zone := self.nest.within(parts)).axes:
                if not (found := self.zone(zone, near, inside)):
                    return None
                choices.append(found)
        # Each zone stays a step by itself, where its temporaries can have their storage.
        zones_in_order = Sequence(tuple(choice.plan for choice in choices))
        return Choice(sum(choice.cycles for choice in choices), self.blocks.band(zones_in_order))

    def zone(self, nest: Nest, near: list[Axis], place: Place) -> Choice | None:
        """The cells that are in the block along the `near` axes, and parallel along any other."""
        for axis in near:
            nest = narrowed_along(nest, axis, self.size)
        if not (far := [axis for axis in self.space if axis not in near]):
            return self.steps(nest, replace(place, threaded=True))
        if nest.carried(far[0]):
            return None
        tasks, tag = far[0].tiles(_TASK_SIZE), ir.Tag() if place.threaded else THREADS
        tasks = replace(tasks, moves=self.blocks.moves)
        inside = replace(place.under(Level(tasks)), threaded=True)
        if not (found := self.steps(narrowed_along(nest, far[0], _TASK_SIZE), inside)):
            return None
        choice = Choice(found.cycles, tasks.band(found.plan, tag))
        return choice if place.threaded else self.search.spread(choice, tasks, place)

    def steps(self, nest: Nest, place: Place) -> Choice | None:
        sums = {s: index for s, index in self.sums.items() if s in nest.axes}
        early, middle, late = (
            {s: self.side(k, side) for s, k in sums.items()} for side in (-1, 0, 1)
        )
        others = [s for s in nest.axes if s not in sums]
        for statement in reversed(others):
            if not nest.may_precede(early, {statement: ALL}):
                early[statement] = ALL
        for statement in (s for s in others if s not in early):
            (middle if nest.may_precede({statement: ALL}, late) else late)[statement] = ALL
        if not all(nest.may_precede(*pair) for pair in combinations((early, middle, late), 2)):
            return None
        remainder = nest.within(middle)
        for statement, index in sums.items():
            summed = replace(self.diagonal, moves={statement: index})
            remainder = narrowed_along(remainder, summed, self.size)
        parts = [*nest.within(early).components(), remainder, *nest.within(late).components()]
        return in_order([self.search.best(part, place) for part in parts])
