"""What the loops, branches and names around a statement imply, and the bounds that follow."""

from collections.abc import Iterator, Mapping, Sequence

from sureloop.check.refinement.simulation import Hints, Simulation
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import in_range
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.rewrites.proposals import require


def with_facts(
    block: Block, facts: tuple[Expr, ...] = (), bound: tuple[ir.Var, ...] = ()
) -> Iterator[tuple[Stmt, tuple[Expr, ...], tuple[ir.Var, ...]]]:
    """Each statement, what holds there, and the vars that are bound around it."""
    for statement in block:
        yield statement, facts, bound
        own, sides = bound, list[Expr]([build.TRUE])
        match statement:
            case ir.For(index):
                own, sides = (*bound, index), [in_range(statement)]
            case ir.Let(var, value):
                own, sides = (*bound, var), [build.compare("eq", var, value)]
            case ir.If(condition):
                sides = [condition, build.negate(condition)]
        for fact, inner in zip(sides, walk.blocks(statement), strict=False):
            yield from with_facts(inner, (*facts, fact), own)


def validate_bounds(
    outer: Stmt, inner: Stmt, values: Sequence[Expr], bounds: Sequence[Expr]
) -> None:
    """The bounds must be known before `outer`, and hold wherever it reaches `inner`."""
    for statement, facts, bound in with_facts((outer,)):
        if statement is inner:
            is_fixed = not walk.mentions(bound, *bounds) and not walk.reads_memory(*bounds)
            require(is_fixed and len(values) == len(bounds), "a bound is not known in time")
            pairs = zip(values, bounds, strict=True)
            claims = [
                build.compare("le", a, b) for a, b in pairs if b not in (a, build.op("max", a, 0))
            ]
            known = Simulation([f for f in facts if claims and not walk.reads_memory(f)], Hints())
            known.symbols.require(known.old.holds(build.all_of(claims)), "a bound does not hold")


def validate_shapes(outer: Stmt, shapes: Mapping[ir.Array, Sequence[Expr]]) -> None:
    """Each must hold its array, wherever the statement declares that."""
    for local in walk.statements((outer,)):
        for array in (array for array in walk.declared_by(local) if array in shapes):
            validate_bounds(outer, local, array.shape, shapes[array])
