"""Strength reduction of a loop's index over a run-time length, as a reshape leaves it.

    for i in 0..n:                    ->  for q in 0..ceil(n / d):
      y[i] = x[i // d, i % d]               for r in 0..min(d, n - q * d):
                                              y[q * d + r] = x[q, r]

The iterations keep their order.
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt


def reduce_quotients(block: Block) -> Block:
    return tuple(map(_statement, block))


def _statement(loop: Stmt) -> Stmt:
    if not isinstance(loop, ir.For):
        return walk.map_blocks(loop, reduce_quotients)
    if loop.tag.mode in (ir.Mode.VECTOR, ir.Mode.JAM):
        return loop
    loop = replace(loop, body=reduce_quotients(loop.body))
    is_plain = (
        loop.tag == ir.Tag() and loop.step == 1 and (loop.start == build.ZERO or _is_tile(loop))
    )
    return _split(loop, divisor) if is_plain and (divisor := _divisor(loop)) else loop


def _is_tile(loop: ir.For) -> bool:
    """Its length then cannot overflow."""
    if walk.reads_memory(loop.start):
        return False
    ends = loop.stop.args if isinstance(loop.stop, ir.Op) and loop.stop.name == "min" else ()
    return any(build.constant_of(build.subtract(end, loop.start)) for end in ends)


def _divisor(loop: ir.For) -> Expr | None:
    """It is at least 1, and the same in every iteration."""
    for expr in walk.all_expressions(loop.body):
        match expr:
            case ir.Op("mod", (index, ir.Op("max", (ir.Var() as length, build.ONE)) as divisor)):
                is_outer = length is not index and length in walk.free_variables(loop.body)
                if index is loop.index and is_outer:
                    return divisor
    return None


def _split(loop: ir.For, divisor: Expr) -> Stmt:
    stop, quotient, remainder = (ir.Var(f"{loop.index.name}_{n}") for n in ("stop", "row", "at"))

    def reduced(expr: Expr) -> Expr:
        if isinstance(expr, ir.Op) and expr.args == (loop.index, divisor):
            return {"floordiv": quotient, "mod": remainder}.get(expr.name, expr)
        return expr

    def row_of(index: Expr) -> Expr:
        return build.op("floordiv", index, divisor)

    first, start = build.wrapping("mul", quotient, divisor), loop.start
    index = build.wrapping("add", first, remainder)
    body = ir.Let(loop.index, index, walk.rewrite_block(loop.body, reduced))
    low = build.op("max", build.wrapping("sub", start, first), 0)
    high = build.op("min", build.wrapping("sub", stop, first), divisor)
    end = build.add(row_of(build.subtract(stop, 1)), 1)
    rows = ir.For(quotient, row_of(start), end, (ir.For(remainder, low, high, (body,)),))
    return ir.Let(stop, build.op("max", loop.stop, start), (rows,))
