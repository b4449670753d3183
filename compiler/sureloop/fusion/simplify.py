"""Forward substitution, which removes what only the checker needed and leaves plain loops.

let k = i + 1:    ->  y[i + 1] = x[i + 1] * 2 + 1
  local t:
    t = x[k] * 2
    y[k] = t + 1
"""

from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import operations, walk
from sureloop.ir.atomics import as_plain
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import I64, INT
from sureloop.polyhedral.affine import is_affine

_NODE_LIMIT = 1000  # so that a long chain of steps does not become one deep expression


def simplify(block: Block) -> Block:
    return walk.rewrite_statements(walk.rewrite_block(block, _expression), _statement)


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
        case ir.Local(arrays, body):
            kept = []
            for array in arrays:
                shorter = None if array.shape else _forward(array, body)
                body = body if shorter is None else shorter
                kept += [array] * (shorter is None)
            return (ir.Local(tuple(kept), body),) if kept else body
    return (statement,)


def _name_bounds(loop: ir.For) -> Block:
    """A var is affine, whatever its value is."""
    if not is_affine(loop.start):
        start = ir.Var("start")
        return (ir.Let(start, loop.start, _statement(replace(loop, start=start))),)
    stop = ir.Var("stop")
    return (ir.Let(stop, loop.stop, (replace(loop, stop=stop),)),)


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
            return *block[:number], ir.Store(second.target, merged), *block[number + 2 :]
    return None
