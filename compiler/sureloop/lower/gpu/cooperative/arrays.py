"""Gives a region's shared arrays their padding or swizzle, and each thread its own registers."""

from dataclasses import replace

from sureloop.ir import build, cooperative, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.lower.gpu.cooperative.fragments import own_shape
from sureloop.schedule.gpu.launches import picks_among


def place_arrays(body: Block) -> Block:
    """The cells of fragments already have the indices that they have in one thread."""
    homes = {array: _home(array) for array in walk.declared_arrays(body) if array.layout}

    def move(cell: Expr) -> Expr:
        if isinstance(cell, ir.Load) and cell.array in homes:
            return ir.Load(homes[cell.array], _indices(cell), cell.position)
        return cell

    registers = {home for home in homes.values() if not home.shared}

    def declare(statement: Stmt) -> Block:
        if isinstance(statement, ir.Local):
            arrays = (homes.get(array, array) for array in statement.arrays)
            own = tuple(array for array in arrays if not array.shared)
            return (ir.Local(own, statement.body),) if own else statement.body
        if isinstance(statement, ir.For) and picks_among(statement, registers):
            return (replace(statement, tag=ir.Tag(Mode.UNROLLED)),)
        return (statement,)

    # The checker takes each shared array to have its own memory for as long as the block runs.
    shared = tuple(home for home in homes.values() if home.shared)
    return (ir.Local(shared, walk.rewrite_statements(walk.rewrite_block(body, move), declare)),)


def _home(array: ir.Array) -> ir.Array:
    if isinstance(array.layout, ir.Shared):
        return replace(array, shape=cooperative.stored_shape(array), shared=True, layout=None)
    shape = array.shape[1:] if array.layout == ir.Registers() else own_shape(array)
    return replace(array, shape=shape, layout=None)


def _indices(cell: ir.Load) -> tuple[Expr, ...]:
    array, layout = cell.array, cell.array.layout
    if layout == ir.Registers():
        return cell.indices[1:]
    if not isinstance(layout, ir.Shared) or not layout.swizzle:
        return cell.indices
    # Rows that would meet in a bank each flip other bits of a run's number.
    *others, row, column = cell.indices
    runs, per_line = cooperative.swizzled_runs(
        layout, array.type, cooperative.lengths(array.shape)[-1]
    )
    line = build.op("floordiv", row, per_line // runs) if runs < per_line else row
    flipped = build.scale(build.op("and", line, min(runs, per_line) - 1), layout.swizzle)
    return *others, row, build.op("xor", column, flipped)
