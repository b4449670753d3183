"""Gives a result's temporary only the row that one iteration works on."""

from collections.abc import Callable
from dataclasses import replace

from sureloop.autodiff.values import bare
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt

# From the array that is left, the indices that were dropped, and the block that uses it.
Enclose = Callable[[ir.Array, tuple[Expr, ...], Block], Block]


def by_rows(array: ir.Array, block: Block, enclose: Enclose, first: tuple[Expr, ...] = ()) -> Block:
    user = only_user(array, block)
    if isinstance(user, ir.Local | ir.Let):
        return changed(block, user, by_rows(array, user.body, enclose, first))
    if not isinstance(user, ir.For) or not takes_rows(user, array):
        return enclose(array, first, block)
    row = replace(
        array, shape=array.shape[1:], interleaved=array.interleaved and bool(array.shape[1:])
    )

    def narrow(expr: Expr) -> Expr:
        is_own = isinstance(expr, ir.Load) and expr.array is array
        return ir.Load(row, expr.indices[1:], expr.position) if is_own else expr  # type: ignore[union-attr]

    body = walk.rewrite_block(user.body, narrow)
    return changed(block, user, by_rows(row, body, enclose, (*first, user.index)))


def only_user(array: ir.Array, block: Block) -> Stmt | None:
    """The one statement that mentions the array, if it does so only in its body."""

    def uses(statement: Stmt) -> bool:
        return any(cell.array is array for cell in walk.cells((statement,)))

    users = list(filter(uses, block))
    is_alone = len(users) == 1 and not uses(walk.map_blocks(users[0], lambda _: ()))
    return users[0] if is_alone else None


def takes_rows(loop: ir.For, array: ir.Array) -> bool:
    """Whether there is an iteration for each row, which touches no other."""
    if not array.shape or array.domain or bare(loop.start) != build.ZERO:
        return False
    cells = (cell for cell in walk.cells(loop.body) if cell.array is array)
    covers = build.subtract(bare(loop.stop), array.shape[0]) == build.ZERO
    return covers and all(build.tidy(bare(cell.indices[0])) is loop.index for cell in cells)


def changed(block: Block, user: ir.For | ir.Local | ir.Let, body: Block) -> Block:
    return tuple(replace(user, body=body) if s is user else s for s in block)
