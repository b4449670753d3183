"""Which axis of each temporary is split, given those of the arguments."""

from collections.abc import Iterable, Iterator, Mapping
from math import inf

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block
from sureloop.polyhedral.affine import if_it_passes

# Along one dimension of the grid of ranks. An array that it leaves out is whole on every rank.
Axes = Mapping[ir.Array, int]


def all_axes(body: Block, given: Iterable[Axes]) -> list[Axes]:
    found: list[Axes] = []
    for axes in given:
        found.append(_spread(body, dict(axes), {pair for done in found for pair in done.items()}))
    return found


def lead(cell: ir.Load, axis: int, loops: Iterable[ir.For]) -> ir.For | None:
    """The loop that walks along an axis, as against those that only visit neighbours."""
    used = set(walk.variables(if_it_passes(cell.indices[axis])))
    sizes = set(walk.variables(cell.array.shape[axis]))

    def extent(loop: ir.For) -> tuple[bool, float]:
        trips = build.constant_of(build.subtract(loop.stop, loop.start))
        is_as_long = not sizes.isdisjoint(walk.variables(loop.start, loop.stop))
        return trips is None and is_as_long, inf if trips is None else trips

    return max((loop for loop in loops if loop.index in used), key=extent, default=None)


def loops_in(block: Block) -> list[ir.For]:
    return [statement for statement in walk.statements(block) if isinstance(statement, ir.For)]


def _spread(body: Block, axes: dict[ir.Array, int], taken: set[tuple[ir.Array, int]]) -> Axes:
    """A temporary is split where a loop walks along both it and a split array."""
    loops = loops_in(body)
    walked = [list(_walked_by(loop, loops)) for loop in loops]
    while True:
        new = [
            (array, axis)
            for pairs in walked
            if any(axes.get(array) == axis for array, axis in pairs)
            for array, axis in pairs
            if array not in axes and not array.intent and (array, axis) not in taken
        ]
        if not new:
            return axes
        axes.update(reversed(new))


def _walked_by(loop: ir.For, loops: list[ir.For]) -> Iterator[tuple[ir.Array, int]]:
    private = set(walk.declared_arrays(loop.body))
    for cell in dict.fromkeys(walk.cells(loop.body)):
        if cell.array not in private and cell.array.contents is None:
            for axis in range(len(cell.indices)):
                if lead(cell, axis, loops) is loop:
                    yield cell.array, axis
