"""Runs a translation-invariant stencil on a window as if that were the whole grid.

    for i in 1..n - 1: b[i] = a[i - 1]   ->  for i in 1..width - 1: b[i] = a[i - 1]
    b[n - 1] = 0                             b[width - 1] = 0

The scheduler then sees the kernel's own loops, and tiles them as well. What happens at a false
edge stays within `slack` cells of it, so the window is wider by that much. A rank must be able to
take stale cells there.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from sureloop.api.ranks.axes import Axes
from sureloop.api.ranks.phases import Cut
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt


@dataclass(frozen=True)
class OnWindow:
    """Along one dimension. `width` stands for the grid's length in limits and in indices."""

    length: Expr
    width: ir.Var
    slack: int
    axes: Axes
    loops: frozenset[ir.Var]

    def narrowed(self, expr: Expr) -> Expr:
        offset = _offset(expr, self.length)
        return expr if offset is None else build.add(self.width, offset)

    def along(self, array: ir.Array, parts: tuple[Expr, ...]) -> tuple[Expr, ...]:
        axis = self.axes.get(array)
        return tuple(self.narrowed(part) if k == axis else part for k, part in enumerate(parts))


def on_window(body: Block, cut: Cut, given: Collection[ir.Array]) -> OnWindow | None:
    """If all that moves along the grid is at a constant distance from a loop's index or an edge."""
    axes = cut.axes
    if not cut.temporaries >= axes.keys() & set(walk.declared_arrays(body)):
        return None  # each rank computes all of some temporary
    lengths = {array.shape[axes[array]] for array in given if array in axes}
    if len(lengths) != 1 or isinstance(length := lengths.pop(), ir.Const):
        return None
    cells = [cell for cell in walk.cells(body) if cell.array in axes]
    loops = {s.index: s for s in walk.statements(body) if isinstance(s, ir.For)}
    moving, distances = set[ir.Var](), [0]
    for cell in cells:
        index, room = cell.indices[axes[cell.array]], cell.array.shape[axes[cell.array]]
        loop = next((loops[var] for var in walk.variables(index) if var in loops), None)
        if (spare := _offset(room, length)) is None:
            return None
        if loop:
            found = _offset(index, loop.index), build.constant_of(loop.start)
            shift, start, stop = *found, _offset(loop.stop, length)
            if shift is None or start is None or stop is None:
                return None
            if start + shift < 0 or stop + shift > spare:  # a branch keeps it inside
                return None
            moving.add(loop.index)
            distances += abs(start) + abs(shift), abs(stop) + abs(shift) + abs(spare)
        elif (
            (place := build.constant_of(index)) is not None
            or (place := _offset(index, length)) is not None
            and place < spare
        ):
            distances.append(abs(place) + abs(spare) + 1)
        else:
            return None

    def without_place(expr: Expr) -> Expr:
        if not isinstance(expr, ir.Load) or expr.array not in axes:
            return expr
        axis = axes[expr.array]
        return replace(expr, indices=(*expr.indices[:axis], build.ZERO, *expr.indices[axis + 1 :]))

    rest = walk.rewrite_block(body, without_place)
    shapes = [n for array in walk.declared_arrays(body) for n in array.shape]
    if moving.intersection(walk.variables(*walk.all_expressions(rest), *walk.cells(rest), *shapes)):
        return None
    return OnWindow(length, ir.Var("width"), max(distances), axes, frozenset(moving))


def narrowed(body: Block, windows: list[OnWindow], moved: dict[ir.Array, ir.Array]) -> Block:
    """`moved` has the windows on the arrays that the body does not declare."""
    arrays = dict(moved)
    for array in walk.declared_arrays(body):
        shape = array.shape
        for window in windows:
            shape = window.along(array, shape)
        arrays[array] = array if shape == array.shape else replace(array, shape=shape)

    def cell(expr: Expr) -> Expr:
        for window in windows:
            if isinstance(expr, ir.Load):
                expr = replace(expr, indices=window.along(expr.array, expr.indices))
        return expr

    def limit(statement: Stmt) -> Block:
        if isinstance(statement, ir.Local):
            return (ir.Local(tuple(arrays[array] for array in statement.arrays), statement.body),)
        for window in windows:
            if isinstance(statement, ir.For) and statement.index in window.loops:
                statement = replace(statement, stop=window.narrowed(statement.stop))
        return (statement,)

    limited = walk.rewrite_statements(walk.rewrite_block(body, cell), limit)
    return walk.replace_arrays(limited, arrays)


def _offset(expr: Expr, base: Expr) -> int | None:
    return build.constant_of(build.subtract(expr, base))
