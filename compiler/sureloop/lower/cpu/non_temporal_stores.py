"""Non-temporal stores for a large result, which save reading each of its cache lines first.

y[ramp(i, 1)] = v  ->  y[streamed(ramp(i, 1), y is large)] = v
"""

from dataclasses import replace
from functools import reduce

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt

_LARGE_BYTES = 16 << 20  # with its inputs, a smaller result may stay in the last cache
_STREAM_LIMIT = 4  # a processor gathers only a few lines at a time


def store_non_temporally(block: Block, source: ir.Function) -> Block:
    """Runs after vector lowering, on the parameters that the source never reads."""
    read = {e.array for e in walk.all_expressions(source.body) if isinstance(e, ir.Load)}
    results = {array for array in source.arrays if array not in read and not array.domain}
    streamed: set[ir.Array] = set()

    def stream(loop: Stmt) -> Block:
        if not isinstance(loop, ir.For) or loop.step == 1:
            return (loop,)
        inside = list(walk.statements(loop.body))
        if not all(isinstance(s, ir.Store | ir.Let | ir.Local | ir.Prefetch) for s in inside):
            return (loop,)
        cells = [c for s in inside for c in walk.targets(s) if c.array in results]
        cells = [cell for cell in cells if _fills_lines(cell, loop)]
        if not 0 < len(cells) <= _STREAM_LIMIT:
            return (loop,)
        streamed.update(cell.array for cell in cells)

        def mark(store: Stmt) -> Block:
            if isinstance(store, ir.Store) and (cell := store.target) in cells:
                index = ir.Op(
                    "streamed", (*cell.indices, _is_large(cell.array)), cell.indices[0].type
                )
                return (ir.Store(ir.Load(cell.array, (index,)), store.value),)
            return (store,)

        return (replace(loop, body=walk.rewrite_statements(loop.body, mark)),)

    def only_if_small(hint: Stmt) -> Block:
        if isinstance(hint, ir.Prefetch) and hint.cell.array in streamed:
            return (ir.If(build.negate(_is_large(hint.cell.array)), (hint,)),)
        return (hint,)

    return walk.rewrite_statements(walk.rewrite_statements(block, stream), only_if_small)


def has_streams(block: Block) -> bool:
    """Whether it has streamed stores of its own, outside any threaded loop."""
    for statement in block:
        indices = statement.target.indices if isinstance(statement, ir.Store) else ()
        if any(isinstance(index, ir.Op) and index.name == "streamed" for index in indices):
            return True
        is_threaded = isinstance(statement, ir.For) and statement.work
        if not is_threaded and any(map(has_streams, walk.blocks(statement))):
            return True
    return False


def _fills_lines(cell: ir.Load, loop: ir.For) -> bool:
    match cell.indices:
        case (ir.Op("ramp", (base, build.ONE)),):
            in_a_run = build.linear_terms(base).get(loop.index) == 1
            return in_a_run and cell.type.lanes * cell.array.type.bytes >= 16
    return False


def _is_large(array: ir.Array) -> Expr:
    cells = reduce(lambda a, b: build.wrapping("mul", a, b), array.shape)
    return build.compare("ge", cells, _LARGE_BYTES // array.type.bytes)
