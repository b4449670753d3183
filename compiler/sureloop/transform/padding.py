"""Array padding: makes each short row of a local array a whole number of vectors.

local x[n, 15]  ->  local x[n, 16]

A row's masked store would otherwise reach into the next row, whose loads must then wait for it.
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.transform.barriers import has_barrier

_VECTOR_LIMIT = 8


def pad_rows(block: Block, vector_bytes: int) -> Block:
    def pad(local: Stmt) -> Block:
        if not isinstance(local, ir.Local):
            return (local,)
        wider = {a: new for a in local.arrays if (new := _padded(a, vector_bytes // a.type.bytes))}
        if not wider or has_barrier(local.body):  # which may hand the cells on
            return (local,)
        arrays = tuple(wider.get(array, array) for array in local.arrays)
        return (ir.Local(arrays, walk.replace_arrays(local.body, wider)),)

    return walk.rewrite_statements(block, pad)


def _padded(array: ir.Array, lanes: int) -> ir.Array | None:
    length = build.constant_of(array.shape[-1]) or 0 if len(array.shape) > 1 else 0
    padded = -(-length // lanes) * lanes
    # Memory grows by a third at most, and the shortest rows stay dense for their shuffles.
    if length == padded or 3 * padded > 4 * length or not 4 < length < _VECTOR_LIMIT * lanes:
        return None
    return replace(array, shape=(*array.shape[:-1], build.integer(padded)))
