"""Removes what only the checker needed: names for affine values, and casts that change nothing.

let k = i + 1:          ->  y[i + 1] = x[i + 1] * 2.0
  y[k] = x[k] * f64(2)

Each loop's bounds become affine, by names for those that are not.
"""

from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import operations, walk
from sureloop.ir.atomics import as_plain
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import I64, INT
from sureloop.polyhedral.affine import is_affine


def simplify(block: Block) -> Block:
    return walk.rewrite_statements(walk.rewrite_block(block, _expression), _statement)


def with_pure_bounds(block: Block) -> Block:
    """Names only the bounds that read memory or may fail."""

    def named(loop: Stmt) -> Block:
        ends = (loop.start, loop.stop) if isinstance(loop, ir.For) else ()
        return _statement(loop) if walk.reads_memory(*ends) or walk.has_guard(*ends) else (loop,)

    return walk.rewrite_statements(block, named)


def _expression(expr: Expr) -> Expr:
    if isinstance(expr, ir.Const):
        return ir.Const(expr.value, INT) if expr.type == I64 else expr
    if not isinstance(expr, ir.Op):
        return expr
    type = INT if expr.type == I64 else expr.type
    match expr:
        case ir.Op("ne", (ir.Op("cast", (flag,)), ir.Const(0))) if flag.type.is_bool:
            return flag
    if expr.name not in operations.CASTS or expr.guard:
        return replace(expr, type=type)
    (operand,) = expr.args
    if isinstance(operand, ir.Const):
        return ir.Const(operations.apply("cast", [operand.value], operand.type, type, False), type)
    return operand if operand.type.strong == type.strong else ir.Op("cast", expr.args, type)


def _statement(statement: Stmt) -> Block:
    match statement:
        case ir.Let(var, value, body) if is_affine(value):
            return walk.substitute_block(body, {var: value})
        case ir.For(start=start, stop=stop) if not is_affine(start, stop):
            return _name_bounds(statement)
        case ir.Atomic(cell=ir.Load(indices=())):
            return as_plain(statement)  # a callee was lent a scalar, which no loop shares
    return (statement,)


def _name_bounds(loop: ir.For) -> Block:
    """A var is affine, whatever its value is."""
    if not is_affine(loop.start):
        start = ir.Var("start")
        return (ir.Let(start, loop.start, _statement(replace(loop, start=start))),)
    stop = ir.Var("stop")
    return (ir.Let(stop, loop.stop, (replace(loop, stop=stop),)),)
