"""Forward substitution of a scalar that only the next store reads.

local t:             ->  y[i] = x[i] * 2 + 1
  t = x[i] * 2
  y[i] = t + 1
"""

from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Stmt

_NODE_LIMIT = 1000  # so that a long chain of steps does not become one deep expression


def forward_scalars(block: Block) -> Block:
    return walk.rewrite_statements(block, _local)


def _local(local: Stmt) -> Block:
    if not isinstance(local, ir.Local):
        return (local,)
    kept, body = [], local.body
    for array in local.arrays:
        shorter = None if array.shape else _forward(array, body)
        body = body if shorter is None else shorter
        kept += [array] * (shorter is None)
    return (ir.Local(tuple(kept), body),) if kept else body


def _forward(scalar: ir.Array, block: Block) -> Block | None:
    """The block without the scalar, if only the store after its one store reads it, and once."""
    cell = ir.Load(scalar)
    for number, (first, second) in enumerate(zip(block, block[1:], strict=False)):
        if isinstance(first, ir.Store) and isinstance(second, ir.Store) and first.target == cell:
            reads = list(walk.subexpressions(second.value)).count(cell)
            if reads != 1 or walk.has_guard(first.value) or walk.cells(block).count(cell) != 2:
                return None
            value = first.value
            if walk.size(value) + walk.size(second.value) > _NODE_LIMIT:
                return None
            merged = walk.rewrite(second.value, lambda e, value=value: value if e == cell else e)  # type: ignore[misc]
            return *block[:number], replace(second, value=merged, join=False), *block[number + 2 :]
    return None
