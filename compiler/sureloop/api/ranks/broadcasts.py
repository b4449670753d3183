"""Sends a single cell to every rank, where all of them need it.

if u[0] > 1: ...       ->      local cell:
                                 broadcast cell = u[0]
                                 if cell > 1: ...
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sureloop.api.ranks.axes import Axes, lead
from sureloop.api.ranks.indices import is_computable
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt


@dataclass(frozen=True)
class Broadcast:
    cell: ir.Load
    target: ir.Array


def broadcast_cells(
    body: Block, axes: Sequence[Axes], skipped: Sequence[Stmt]
) -> tuple[Block, dict[Stmt, Broadcast]]:
    """Also each broadcast, by the store that stands for it in the code."""
    found: dict[Stmt, Broadcast] = {}

    def is_split(array: ir.Array) -> bool:
        return any(array in along for along in axes)

    def visit(statement: Stmt) -> Stmt:
        if isinstance(statement, ir.For) and _walks_an_array(statement, axes):
            return statement
        is_shared = not isinstance(statement, ir.Store) or not is_split(statement.target.array)
        if not is_shared or isinstance(statement, ir.Atomic) or statement in skipped:
            return statement
        scalars: dict[Expr, ir.Load] = {
            cell: ir.Load(ir.Array("cell", cell.type), (), cell.position)
            for cell in walk.subexpressions(*walk.expressions(statement))
            if isinstance(cell, ir.Load)
            and is_split(cell.array)
            and all(is_computable(index, ()) for index in cell.indices)
        }
        statement = walk.map_blocks(statement, lambda block: tuple(map(visit, block)))
        if not scalars:
            return statement
        stores = {
            ir.Store(scalar, cell): Broadcast(cell, scalar.array)
            for cell, scalar in scalars.items()
            if isinstance(cell, ir.Load)
        }
        found.update(stores.items())
        new = walk.map_expressions(
            statement, lambda e: walk.rewrite(e, lambda p: scalars.get(p, p))
        )
        return ir.Local(tuple(scalar.array for scalar in scalars.values()), (*stores, new))

    return tuple(map(visit, body)), found


def _walks_an_array(loop: ir.For, axes: Sequence[Axes]) -> bool:
    """Along any axis of a split one. A broadcast for each cell would be far too slow."""
    cells = [cell for cell in walk.cells(loop.body) if any(cell.array in along for along in axes)]
    return any(lead(cell, axis, [loop]) for cell in cells for axis in range(len(cell.indices)))
