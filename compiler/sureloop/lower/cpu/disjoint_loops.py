"""Marks each innermost vector loop that reads none of the cells that it stores.

    for j vector: u[t + 1, j] = u[t, j - 1] + u[t, j + 1]  ->  the same loop, marked disjoint

Lowering may then load early, or repeat an iteration. Once cells have one index, it could not tell.
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt

_KINDS = ir.Store | ir.If | ir.Let | ir.Local | ir.Check | ir.Prefetch


def mark_disjoint_loops(block: Block) -> Block:
    def mark(loop: Stmt) -> Block:
        if isinstance(loop, ir.For) and loop.tag.mode is ir.Mode.VECTOR and _is_disjoint(loop):
            return (replace(loop, is_disjoint=True),)
        return (loop,)

    return walk.rewrite_statements(block, mark)


def _is_disjoint(loop: ir.For) -> bool:
    inside, own = list(walk.statements(loop.body)), walk.declared_arrays(loop.body)
    if not all(isinstance(statement, _KINDS) for statement in inside):
        return False
    work = (e for s in inside if not isinstance(s, ir.Prefetch) for e in walk.expressions(s))
    reads = {e for e in walk.subexpressions(*work) if isinstance(e, ir.Load)}
    steady = set(walk.free_variables(loop.body)) - {loop.index}

    def always_differ(first: Expr, second: Expr) -> bool:
        """By a constant, or by an odd number, as the planes `p` and `1 - p` do."""
        if walk.reads_memory(first, second) or not steady.issuperset(walk.variables(first, second)):
            return False
        terms = build.linear_terms(build.subtract(first, second))
        gap = terms.pop(build.ONE, 0)
        return bool(gap % 2 and not any(n % 2 for n in terms.values()) if terms else gap)

    return all(
        not target.array.field and any(map(always_differ, target.indices, cell.indices))
        for statement in inside
        for target in walk.targets(statement)
        if target.array not in own
        for cell in reads
        if cell.array is target.array
    )
