"""Drops a condition that only skips a loop with no iterations, so later passes see plain loops.

if n > 0:             ->  for i in 0..n: ...
  for i in 0..n: ...
"""

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Stmt
from sureloop.polyhedral.affine import is_affine, points, relation
from sureloop.polyhedral.sets import budget

_OPERATIONS = 1_000_000


def drop_needless_conditions(block: Block) -> Block:
    return walk.rewrite_statements(block, _without_condition)


def _without_condition(statement: Stmt) -> Block:
    match statement:
        # Bounds with arithmetic might overflow where the condition fails.
        case ir.If(condition, (ir.For(_, ir.Var() | ir.Const(), ir.Var()) as loop,), ()):
            if is_affine(condition, loop.start, loop.stop) and walk.size(condition) <= 3:
                with budget(_OPERATIONS):
                    if not points(condition, False) & relation("lt", loop.start, loop.stop):
                        return (loop,)
    return (statement,)
