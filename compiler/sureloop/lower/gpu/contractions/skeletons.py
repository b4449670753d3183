"""Asks the scheduler for a tile's skeleton, and keeps it only if the validator accepts it."""

from functools import lru_cache

from sureloop.check.gpu.tiles.validator import validate_tile
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.axes import quotient, remainder
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.tiles import Task
from sureloop.schedule.gpu.contractions import tiles as proposals


# A skeleton has none of a contraction's own code, so many contractions share one.
@lru_cache(maxsize=128)
def skeleton_of_tile(request: proposals.Request) -> Block:
    """Raises Rejected."""
    validate_tile(request.task, skeleton := proposals.propose_tile(request))
    return walk.rewrite_block(skeleton, _without_division)


@lru_cache(maxsize=128)
def skeleton_of_visit(task: Task, visit: proposals.Visit) -> Block:
    """Raises Rejected."""
    validate_tile(task, skeleton := proposals.propose_visit(task, visit))
    return walk.rewrite_block(skeleton, _without_division)


def _without_division(expr: Expr) -> Expr:
    """The validator has shown that no dividend is negative."""
    match expr:
        case ir.Op("floordiv", (dividend, ir.Const(int(divisor)))):
            return quotient(dividend, divisor)
        case ir.Op("mod", (dividend, ir.Const(int(divisor)))):
            return remainder(dividend, divisor)
    return expr
