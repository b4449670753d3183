"""Estimates a threaded loop's work, so that the pool can leave a small one on the caller.

for i in 0..n threads:  ->  for i in 0..n threads, work = n * (3 * m + 1):
  for j in 0..m: ...          for j in 0..m: ...

A loop that is known to be too small becomes a serial one.
"""

from collections.abc import Mapping
from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.costs import operation_cost
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import F64

_UNKNOWN_TRIPS, _CALL_WORK, _HEAP_WORK = 16.0, 1000, 20
_LEAST_PARALLEL_WORK = 32768  # as in the runtime's context.h


def add_work_estimates(block: Block) -> Block:
    def estimate(loop: Stmt) -> Block:
        if isinstance(loop, ir.For) and loop.tag.mode is ir.Mode.THREADS:
            work = _block((loop,), {})
            is_small = isinstance(work, ir.Const) and work.value < _LEAST_PARALLEL_WORK
            is_single = build.subtract(loop.stop, loop.start) == build.ONE
            if (is_small or is_single) and not _needs_its_frame(loop):
                return (replace(loop, tag=ir.Tag()),)
            return (replace(loop, work=work),)
        return (loop,)

    return walk.rewrite_statements(block, estimate)


def _needs_its_frame(loop: ir.For) -> bool:
    inside = walk.statements(loop.body)
    return loop.claim is ir.Claim.TASKS or any(isinstance(s, ir.Call | ir.HeapOp) for s in inside)


def _number(value: float) -> Expr:
    return ir.Const(float(value), F64)


def _op(name: str, left: Expr, right: Expr) -> Expr:
    if isinstance(left, ir.Const) and isinstance(right, ir.Const) and name in ("add", "mul"):
        return _number(left.value + right.value if name == "add" else left.value * right.value)
    return ir.Op(name, (left, right), F64)


def _block(block: Block, typical: Mapping[ir.Var, Expr | None]) -> Expr:
    """`typical` has a value for each var that is bound on the way, or None if there is none."""
    fixed = 0.0
    total: Expr | None = None
    for statement in block:
        fixed += 1 + sum(map(operation_cost, walk.subexpressions(*walk.expressions(statement))))
        fixed += _CALL_WORK * isinstance(statement, ir.Call)
        fixed += _HEAP_WORK * isinstance(statement, ir.HeapOp)
        inner = dict(typical)
        trips = _number(_UNKNOWN_TRIPS if isinstance(statement, ir.Forever) else 1)
        if isinstance(statement, ir.Let):
            inner[statement.var] = _value(statement.value, typical)
        elif isinstance(statement, ir.For):
            start, stop = _value(statement.start, typical), _value(statement.stop, typical)
            trips, inner[statement.index] = _number(_UNKNOWN_TRIPS), None
            if start and stop:
                span = build.wrapping("sub", stop, start)
                trips = ir.Op("cast", (build.op("max", span, 0),), F64)
                middle = build.op("floordiv", build.wrapping("sub", span, build.ONE), 2)
                inner[statement.index] = build.wrapping("add", start, middle)
            if statement.tag.lanes > 1:
                trips = _op("mul", trips, _number(2 / statement.tag.lanes))
        for body in walk.blocks(statement):
            work = _block(body, inner)
            work = work if trips == _number(1) else _op("mul", trips, work)
            if isinstance(work, ir.Const):
                fixed += work.value
            else:
                total = _op("add", total, work) if total else work
    return _op("add", total, _number(fixed)) if total else _number(fixed)


def _value(expr: Expr, typical: Mapping[ir.Var, Expr | None]) -> Expr | None:
    if isinstance(expr, ir.Load) or not expr.type.is_integer:
        return None
    if not isinstance(expr, ir.Op):
        return typical.get(expr, expr) if isinstance(expr, ir.Var) else expr
    args = tuple(value for arg in expr.args if (value := _value(arg, typical)))
    if len(args) < len(expr.args) or sum(map(walk.size, args)) > 200:
        return None
    return (
        args[0]
        if expr.name in ("within", "nonzero")
        else ir.Op(expr.name, args, expr.type, build.WRAPS)
    )
