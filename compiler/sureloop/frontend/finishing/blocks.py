"""The last passes over each block of a function that has been read."""

from dataclasses import replace

from sureloop.frontend.finishing.exits import structure_exits
from sureloop.frontend.finishing.scalars import declare_scalars
from sureloop.frontend.finishing.unread import drop_unread_results
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr


def finished(block: Block) -> Block:
    return own_guards(drop_unread_results(declare_scalars(structure_exits(block))))


def own_guards(block: Block) -> Block:
    """Give each copy of an expression a guard of its own, so that each is proved by itself."""

    def renew(expr: Expr) -> Expr:
        if isinstance(expr, ir.Op) and expr.guard:
            return replace(expr, guard=replace(expr.guard))
        return expr

    def renew_check(check: ir.Stmt) -> Block:
        return (
            replace(check, guard=replace(check.guard)) if isinstance(check, ir.Check) else check,
        )

    return walk.rewrite_statements(walk.rewrite_block(block, renew), renew_check)
