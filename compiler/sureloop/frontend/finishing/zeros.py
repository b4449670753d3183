"""Finds the outputs that are mostly zeros. Fresh pages are zeros already, until they are touched.

for i, j: grid[i, j] = 0    ->  grid[k, k] = 1    # with grid from np.zeros
grid[k, k] = 1
"""

from collections.abc import Collection, Iterator

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.language.annotations import Intent


def needless_fills(body: Block, outputs: list[ir.Array]) -> dict[ir.Array, Stmt]:
    """The loops that zero them."""
    found = {}
    for array in (a for a in outputs if a.intent is Intent.OUT and len(a.shape) > 1):
        first = next((s for s in _in_sequence(body) if _mentions(s, array)), None)
        if first and _zeroes(first, array) and not any(_is_dense(body, array, first, ())):
            found[array] = first
    return found


def _in_sequence(block: Block) -> Iterator[Stmt]:
    for statement in block:
        is_scope = isinstance(statement, ir.Local | ir.Let | ir.Labelled)
        yield from _in_sequence(walk.blocks(statement)[0]) if is_scope else (statement,)


def _mentions(statement: Stmt, array: ir.Array) -> bool:
    return any(cell.array is array for cell in walk.cells((statement,)))


def _zeroes(nest: Stmt, array: ir.Array) -> bool:
    *loops, store = walk.statements((nest,))
    is_nest = all(isinstance(loop, ir.For) and loop.operation for loop in loops)
    if not is_nest or not isinstance(store, ir.Store) or store.target.array is not array:
        return False
    return isinstance(store.value, ir.Const) and store.value.spelling in ("0", "0.0", "False")


def _is_dense(
    block: Block, array: ir.Array, fill: Stmt, loops: tuple[ir.For, ...]
) -> Iterator[bool]:
    """For each other store, whether loops take it along every axis."""
    for statement in (s for s in block if s is not fill):
        for cell in (cell for cell in walk.targets(statement) if cell.array is array):
            long = {loop.index for loop in loops if build.constant_of(loop.stop) is None}
            moving = [index for index in cell.indices if not walk.reads_memory(index)]
            count = len(long.intersection(walk.variables(*moving)))
            yield not isinstance(statement, ir.Store) or count >= len(array.shape)
        inside = (*loops, statement) if isinstance(statement, ir.For) else loops
        for inner in walk.blocks(statement):
            yield from _is_dense(inner, array, fill, inside)


def without(block: Block, fills: Collection[Stmt]) -> Block:
    kept = (s for s in block if not any(s is fill for fill in fills))
    return tuple(walk.map_blocks(s, lambda inner: without(inner, fills)) for s in kept)
