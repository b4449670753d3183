"""A function's meaning as plain statements in order: no threads, atomics or kernel calls."""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import as_plain
from sureloop.ir.cooperative import as_plain_loops
from sureloop.ir.inline import inline_calls
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import LAZY


def sequential(block: Block) -> Block:
    def plain(statement: Stmt) -> Block:
        if isinstance(statement, ir.For):
            return (replace(statement, tag=ir.Tag(), reductions=()),)
        return as_plain(statement) if isinstance(statement, ir.Atomic) else (statement,)

    whole = inline_calls(
        block, lambda callee: None if _is_routine(callee) else sequential(callee.body)
    )
    return walk.rewrite_statements(as_plain_loops(whole), plain)


def _is_routine(callee: ir.Function) -> bool:
    return bool(callee.foreign and callee.foreign.is_routine)


def operand_conditions(expr: Expr) -> list[tuple[Expr, ...]]:
    """What must hold for each operand to be evaluated."""
    if not isinstance(expr, ir.Op) or expr.name not in LAZY:
        return [()] * len(walk.operands(expr))
    test, opposite = expr.args[0], build.negate(expr.args[0])
    return [
        (),
        *{"both": [(test,)], "either": [(opposite,)]}.get(expr.name, [(test,), (opposite,)]),
    ]
