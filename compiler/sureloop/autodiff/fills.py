"""Moves the store that fills a row into the next loop that uses the row.

That saves a pass where the store was alone in its loop, and often the row's memory too.
"""

from collections.abc import Iterator
from dataclasses import replace

from sureloop.autodiff.values import bare, read_arrays
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block


def sunk_fills(block: Block) -> Block:
    rest: Block = ()
    for statement in reversed(block):
        statement = walk.map_blocks(statement, sunk_fills)
        if isinstance(statement, ir.For):
            for store in list(_fills(statement)):
                if sunk := _sunk(statement, store, rest):
                    others = tuple(s for s in statement.body if s is not store)
                    statement, rest = replace(statement, body=others), sunk
        if not isinstance(statement, ir.For) or statement.body:
            rest = statement, *rest
    return rest


def _fills(loop: ir.For) -> Iterator[ir.Store]:
    """The stores that nothing else in the loop has to do with."""
    if walk.escaping_labels(loop.body):
        return
    mentions = [cell.array for cell in walk.cells(loop.body)]
    written = set(walk.written_arrays(loop.body))
    for store in loop.body:
        if not isinstance(store, ir.Store) or mentions.count(store.target.array) > 1:
            continue
        is_along = [*map(bare, store.target.indices[-1:])] == [loop.index]
        if is_along and written.isdisjoint(read_arrays((store,))):
            yield store


def _sunk(loop: ir.For, store: ir.Store, block: Block) -> Block | None:
    array, sources = store.target.array, read_arrays((store,))
    for number, user in enumerate(block):
        cells = [cell for cell in walk.cells((user,)) if cell.array is array]
        is_declaration = isinstance(user, ir.Local | ir.Let)
        if not (cells and is_declaration) and sources.intersection(walk.written_arrays((user,))):
            return None
        if walk.escaping_labels((user,)):
            return None
        if not cells:
            continue
        if any(c.array is array for c in walk.cells((walk.map_blocks(user, lambda _: ()),))):
            return None
        body: Block | None = None
        if isinstance(user, ir.Local | ir.Let):
            body = _sunk(loop, store, user.body)
        elif isinstance(user, ir.For):
            (moved,) = walk.substitute_block((store,), {loop.index: user.index})
            is_alike = [*map(bare, walk.expressions(user))] == [*map(bare, walk.expressions(loop))]
            if is_alike and {*map(bare, cells)} == {*map(bare, walk.targets(moved))}:
                body = moved, *user.body
        if body is None or not isinstance(user, ir.Local | ir.Let | ir.For):
            return None
        return *block[:number], replace(user, body=body), *block[number + 1 :]
    return None
