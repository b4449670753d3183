"""Moves a loop that only fills a row into the next loop that uses the row, which saves a pass."""

from dataclasses import replace

from sureloop.adjoint.values import bare
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Stmt
from sureloop.language.annotations import Intent


def sunk_fills(block: Block) -> Block:
    rest: Block = ()
    for statement in reversed(block):
        statement = walk.map_blocks(statement, sunk_fills)
        rest = (_is_fill(statement) and _sunk(statement, rest)) or (statement, *rest)
    return rest


def _is_fill(loop: Stmt) -> bool:
    """From a constant or an input, which nothing in between can change."""
    match loop:
        case ir.For(index, body=(ir.Store(target, value),)) if target.indices[-1:]:
            parts = walk.subexpressions(value, *target.indices)
            is_steady = all(p.array.intent is Intent.IN for p in parts if isinstance(p, ir.Load))
            return is_steady and not isinstance(value, ir.Op) and bare(target.indices[-1]) is index
    return False


def _sunk(fill: Stmt, block: Block) -> Block | None:
    assert isinstance(fill, ir.For) and isinstance(store := fill.body[0], ir.Store)
    array = store.target.array
    for number, user in enumerate(block):
        cells = [cell for cell in walk.cells((user,)) if cell.array is array]
        if not cells:
            continue
        body: Block | None = None
        is_inside = not any(
            c.array is array for c in walk.cells((walk.map_blocks(user, lambda _: ()),))
        )
        if isinstance(user, ir.Local | ir.Let) and is_inside:
            body = _sunk(fill, user.body)
        elif isinstance(user, ir.For) and is_inside and not walk.escaping_labels(user.body):
            (moved,) = walk.substitute_block((store,), {fill.index: user.index})
            is_alike = [*map(bare, walk.expressions(user))] == [*map(bare, walk.expressions(fill))]
            if is_alike and {*map(bare, cells)} == {*map(bare, walk.targets(moved))}:
                body = moved, *user.body
        if body is None or not isinstance(user, ir.Local | ir.Let | ir.For):
            return None
        return *block[:number], replace(user, body=body), *block[number + 1 :]
    return None
