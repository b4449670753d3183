"""Brings a kernel to the form that is reversed: stores, branches and counted loops."""

from dataclasses import replace

from sureloop.autodiff.trip_counts import inspector
from sureloop.autodiff.values import is_real, zeroing
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.jumps import without_jumps
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import APPROXIMATE, LAZY
from sureloop.language.types import INT

COSTLY = (*APPROXIMATE, "sqrt", "pow", "erf", "erfc")
_SUBSTITUTED_NODE_LIMIT = 30


def counted(block: Block, copied: set[ir.Array]) -> Block:
    """A `while` loop's trips are counted first, in a variable that is outermost and so taped."""
    counters: list[ir.Array] = []

    def count(loop: ir.Forever, body: Block) -> Block:
        counters.append(ir.Array("trips", INT, is_artificial=True))
        counter, trips = ir.Load(counters[-1]), ir.Var("trips")
        counting = ir.Forever((ir.Store(counter, build.op("add", counter, 1)), *loop.body))
        steps = ir.For(ir.Var("trip"), build.ZERO, trips, body)
        inspection = inspector((counting,), counter.array, copied)
        return ir.Store(counter, build.ZERO), *inspection, ir.Let(trips, counter, (steps,))

    block = without_jumps(block, count)
    return (ir.Local(tuple(counters), block),) if counters else block


def with_zeros(block: Block, arrays: set[ir.Array]) -> Block:
    def fill(local: Stmt) -> Block:
        if not isinstance(local, ir.Local):
            return (local,)
        return (
            replace(local, body=zeroing(*(a for a in local.arrays if a in arrays)) + local.body),
        )

    return walk.rewrite_statements(block, fill)


def in_small_steps(block: Block) -> Block:
    """Then no var is a float, no bound reads memory, and each costly result has a name."""
    return walk.rewrite_statements(block, _statement)


def _statement(statement: Stmt) -> Block:
    match statement:
        case ir.Let(var, value, body) if is_real(var):
            held = ir.Load(ir.Array(var.name, var.type, is_artificial=True))
            stores = _statement(ir.Store(held, value))
            return (ir.Local((held.array,), stores + walk.substitute_block(body, {var: held})),)
        case ir.Let(var, value, body) if _is_fixed(value):
            return walk.substitute_block(body, {var: value})
        case ir.For(start=start) if not _is_fixed(start):
            first = ir.Var("start")
            return (ir.Let(first, start, _statement(replace(statement, start=first))),)
        case ir.For(stop=stop) if not _is_fixed(stop):
            last = ir.Var("stop")
            return (ir.Let(last, stop, (replace(statement, stop=last),)),)
        case ir.Store(target, value):
            named: list[ir.Store] = []
            value = walk.with_operands(value, _named_operands(value, named))
            names = tuple(store.target.array for store in named)
            return (ir.Local(names, (*named, ir.Store(target, value))),) if named else (statement,)
    return (statement,)


def _is_fixed(value: Expr) -> bool:
    parts = list(walk.subexpressions(value))
    is_plain = not any(isinstance(part, ir.Load) or is_real(part) for part in parts)
    return is_plain and len(parts) < _SUBSTITUTED_NODE_LIMIT


def _named_operands(expr: Expr, stores: list[ir.Store]) -> tuple[Expr, ...]:
    def named(operand: Expr) -> Expr:
        if not isinstance(operand, ir.Op):
            return operand
        operand = replace(operand, args=_named_operands(operand, stores))
        if operand.name not in COSTLY or not is_real(operand):
            return operand
        held = ir.Load(ir.Array(operand.name, operand.type, is_artificial=True))
        stores.append(ir.Store(held, operand))
        return held

    is_eager = isinstance(expr, ir.Op) and expr.name not in LAZY
    return tuple(map(named, walk.operands(expr))) if is_eager else walk.operands(expr)
