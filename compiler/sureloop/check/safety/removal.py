"""Takes out the guards that are proved, and keeps the order that their proofs rely on."""

from collections.abc import Collection
from dataclasses import replace

from sureloop.check.safety.universals import universals_in, without_steps
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import REQUIREMENTS
from sureloop.ir.updates import reduced_scalars

# No schedule splits or reorders what follows a check in its block.
_BARRIER = ir.Check(build.TRUE, replace(build.WRAPS, kind="assert"))


def remove_guards(proved: Collection[ir.Guard], block: Block) -> Block:
    steps = _reduction_steps(block)

    def unguard(expr: Expr) -> Expr:
        if not isinstance(expr, ir.Op) or expr.guard not in proved:
            return expr
        if expr.name in REQUIREMENTS:
            return expr.args[0]
        return replace(expr, guard=build.WRAPS if expr.guard in steps else None)

    def drop(statement: Stmt) -> Block:
        if isinstance(statement, ir.For) and statement.operation and not statement.body:
            return (statement,) * walk.has_guard(statement.start, statement.stop)
        if not isinstance(statement, ir.Check) or statement.guard not in proved:
            return (statement,)
        condition = statement.condition
        if walk.has_guard(condition):
            return (statement,)
        # Later proofs may use what it read, so it stays as a barrier.
        reads = walk.reads_memory(condition)
        return (ir.Check(build.TRUE, statement.guard),) if reads else ()

    block = walk.rewrite_block(block, unguard)
    held = (each for each in universals_in(block) if each.check.guard in proved)
    unneeded = [each for each in held if not walk.has_guard(*walk.all_expressions(each.steps))]
    return walk.rewrite_statements(without_steps(block, unneeded), drop)


def _reduction_steps(block: Block) -> set[ir.Guard | None]:
    """A sum that fits may have partial sums that do not, once it is reordered. So those wrap."""
    found = set()
    for loop in (s for s in walk.statements(block) if isinstance(s, ir.For)):
        if any(not a.shape and a.type.is_integer for a in walk.written_arrays(loop.body)):
            cells = {ir.Load(array) for array in reduced_scalars(loop)}
            for expr in walk.all_expressions(loop.body):
                if isinstance(expr, ir.Op) and expr.guard and expr.type.is_integer:
                    found |= {expr.guard for e in walk.subexpressions(expr) if e in cells}
    return set(found)


def without_claims(block: Block, loops: Collection[ir.Var]) -> Block:
    def plain(loop: Stmt) -> Block:
        is_meant = isinstance(loop, ir.For) and loop.index in loops
        return (replace(loop, tag=ir.Tag()) if isinstance(loop, ir.For) and is_meant else loop,)

    return walk.rewrite_statements(block, plain) if loops else block


def add_barriers(
    block: Block, loops: Collection[ir.Var], callees: Collection[ir.Function]
) -> Block:
    """Keep whole the iterations of these loops, and keep what follows these calls after them."""

    def protect(statement: Stmt) -> Block:
        if isinstance(statement, ir.For) and statement.index in loops:
            return (replace(statement, body=(_BARRIER, *statement.body)),)
        if isinstance(statement, ir.Call) and statement.callee in callees:
            return _BARRIER, statement
        return (statement,)

    return walk.rewrite_statements(block, protect)
