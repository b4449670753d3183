"""A small case of a kernel's iteration space, seen along two of its loops."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sureloop.analysis.data import Data
from sureloop.analysis.trace import Action, Tracer, Untraceable
from sureloop.ir import nodes as ir
from sureloop.ir import walk

_STEP_LIMIT = 60_000
_SIZES = (10, 8, 6, 5, 4, 3)
_SHOWN = 14  # values of each loop

Iteration = tuple[tuple[str, int], ...]  # loops of one name in different nests are one axis
Point = tuple[int, int]


@dataclass(frozen=True)
class Space:
    """A point is a row and a column. An edge goes from a value's write to its read."""

    sizes: dict[str, int]
    loops: tuple[str, str]
    points: set[Point]
    edges: set[tuple[Point, Point]]


def space_of(function: ir.Function, given: Mapping[str, int]) -> Space | None:
    """None if the kernel has no loop, or if only its data can say what its loops do."""
    data, used = Data(function), walk.free_variables(function.body)
    sizes = [var for var in function.sizes + function.scalars if var in used and not data(var)]
    for most in _SIZES:
        values = {var: min(given.get(var.name, most), most) for var in sizes}
        recorder = _Recorder(data, values, _STEP_LIMIT)
        try:
            recorder.block(function.body, False)()
        except Untraceable:
            continue
        nests = dict.fromkeys(tuple(name for name, _ in point) for point in recorder.points)
        pairs = [pair for nest in nests for pair in itertools.combinations(nest, 2)]
        pairs = pairs or [("", name) for nest in nests for name in nest]
        named = {var.name: value for var, value in values.items()}
        views = [recorder.view(named, pair) for pair in reversed(dict.fromkeys(pairs))]
        return max(views, key=_interest, default=None)
    return None


def _interest(space: Space) -> tuple[int, int]:
    steps = {(b[0] - a[0], b[1] - a[1]) for a, b in space.edges}
    return min(len(steps), 2), len(space.points)


class _Recorder(Tracer):
    def __init__(self, data: Data, sizes: Mapping[ir.Var, int], steps: int) -> None:
        super().__init__(data, sizes, steps)
        self.around: list[ir.Var] = []
        self.writers: dict[object, Iteration] = {}
        self.points: dict[Iteration, None] = {}
        self.edges: set[tuple[Iteration, Iteration]] = set()

    def loop(self, loop: ir.For, is_unsure: bool) -> Action:
        self.around.append(loop.index)
        action = super().loop(loop, is_unsure)
        self.around.pop()
        return action

    def store(self, statement: ir.Store | ir.Atomic, is_unsure: bool) -> Action:
        action, target = super().store(statement, is_unsure), walk.targets(statement)[0]
        place, here = self.place(target), self.iteration()

        def run() -> None:
            action()
            self.points[here()] = None
            if place:
                self.writers[self.memory[target.array], place()] = here()

        return run

    def read(self, cell: ir.Load) -> Callable[[], int]:
        depth, place, here = super().read(cell), self.place(cell), self.iteration()

        def run() -> int:
            if place and (writer := self.writers.get((self.memory[cell.array], place()))):
                self.edges.add((writer, here()))
            return depth()

        return run

    def iteration(self) -> Callable[[], Iteration]:
        indices = tuple(self.around)
        return lambda: tuple((index.name, self.values[index]) for index in indices)

    def view(self, sizes: dict[str, int], loops: tuple[str, str]) -> Space:
        seen: dict[Iteration, Point] = {}
        for iteration in self.points:
            if all(name in (values := {"": 0, **dict(iteration)}) for name in loops):
                seen[iteration] = values[loops[0]], values[loops[1]]
        top, left = map(min, zip(*seen.values(), strict=True))
        seen = {i: p for i, p in seen.items() if p[0] < top + _SHOWN and p[1] < left + _SHOWN}
        edges = {(seen[a], seen[b]) for a, b in self.edges if a in seen and b in seen}
        return Space(sizes, loops, set(seen.values()), {(a, b) for a, b in edges if a != b})
