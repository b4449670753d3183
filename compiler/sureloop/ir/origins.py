"""Follows each statement of the source through the passes, as a hint to validators and Lean."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt


def traced(block: Block, around: tuple[Expr, ...] = ()) -> Block:
    """`around` has the indices of the loops that the block is in."""
    numbers = count()

    def visit(statement: Stmt, loops: tuple[Expr, ...]) -> Stmt:
        if isinstance(statement, ir.Traceable):
            statement = replace(statement, origin=ir.Origin(next(numbers), loops))
        inner = (*loops, statement.index) if isinstance(statement, ir.For) else loops
        return walk.map_blocks(statement, lambda body: tuple(visit(s, inner) for s in body))

    return tuple(visit(statement, around) for statement in block)


def untraced(block: Block) -> Block:
    def strip(statement: Stmt) -> Block:
        return (
            replace(statement, origin=None) if isinstance(statement, ir.Traceable) else statement,
        )

    return walk.rewrite_statements(block, strip)


def origin_of(statement: Stmt) -> ir.Origin | None:
    return statement.origin if isinstance(statement, ir.Traceable) else None


def numbers_in(block: Block) -> set[int]:
    return {origin.number for origin in map(origin_of, walk.statements(block)) if origin}


def variables_in(block: Block) -> list[ir.Var]:
    found = filter(None, map(origin_of, walk.statements(block)))
    return walk.variables(*(index for origin in found for index in (*origin.indices, *origin.cell)))


def placed(
    block: Block, indices: Mapping[ir.Var, Expr], places: Sequence[tuple[ir.Var, Expr]]
) -> Block:
    """Before a schedule replaces the indices. `places` has its own loops' in terms of them."""
    kept: dict[Expr, Expr] = {index: replace(index) for index in indices}

    def note(statement: Stmt) -> Block:
        if not isinstance(statement, ir.Traceable) or not statement.origin:
            return (statement,)
        equations = (*statement.origin.equations, *places, *indices.items())
        origin = replace(statement.origin, equations=equations)
        origin = walk.rewrite_origin(origin, lambda e: kept.get(e, e))
        return (replace(statement, origin=origin),)

    return walk.rewrite_statements(block, note) if numbers_in(block) else block


def changed(before: Block, after: Block) -> set[int]:
    """The numbers in the statements that a pass has replaced."""
    found: set[int] = set()
    for statement in (statement for statement in before if statement not in after):
        alike = (other for other in after if head_of(other) == head_of(statement))
        if rewritten := next(
            (o for o in alike if numbers_in((o,)) == numbers_in((statement,))), None
        ):
            found = found.union(*map(changed, walk.blocks(statement), walk.blocks(rewritten)))
        else:
            found |= numbers_in((statement,))
    return found


def head_of(statement: Stmt) -> Stmt:
    return walk.map_blocks(statement, lambda _: ())
