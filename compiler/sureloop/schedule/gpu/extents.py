"""Bounds on an integer expression that hold for all iterations of some loops."""

from collections.abc import Iterable, Iterator
from functools import partial, reduce

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr, Stmt
from sureloop.polyhedral.affine import is_affine

_CASE_LIMIT = 8


class Extents:
    """For the variables that some statements bind. A bound mentions none of them."""

    def __init__(self, statements: Iterable[Stmt]) -> None:
        self.ranges: dict[ir.Var, tuple[Expr, Expr] | None] = {}
        for statement in statements:
            if isinstance(statement, ir.For):
                self.bind(statement.index, statement.start, build.subtract(statement.stop, 1))
            elif isinstance(statement, ir.Let):
                self.bind(statement.var, statement.value, statement.value)

    def bind(self, var: ir.Var, low: Expr, high: Expr) -> None:
        ends = low, high
        is_pure = is_affine(*ends) and var.type == low.type
        self.ranges[var] = ends if is_pure and self.ranges.get(var, ends) == ends else None

    def varies(self, *roots: Expr) -> bool:
        return walk.mentions(self.ranges, *roots)

    def most(self, expr: Expr) -> Expr | None:
        """None if the loops' bounds give none."""
        if not self.varies(expr):
            return expr
        terms = build.linear_terms(expr)
        order = list(self.ranges)
        moving = [term for term in terms if self.varies(term)]
        # Inner variables go first, so that the outer ones in their bounds can cancel.
        term = max(moving, key=lambda t: order.index(t) if t in order else len(order), default=None)
        if term is None:
            return build.from_terms(terms)
        factor = terms.pop(term)
        rest = build.from_terms(terms)

        def with_value(value: Expr) -> Expr | None:
            return self.most(build.add(rest, build.scale(value, factor)))

        match term:
            case ir.Var() if ends := self.ranges[term]:
                return with_value(ends[factor > 0])
            case ir.Op("min" | "max" as name, args) if len(moving) <= _CASE_LIMIT:
                found = [bound for arg in args if (bound := with_value(arg))]
                one_suffices = (name == "min") == (factor > 0)
                if not found or (not one_suffices and len(found) < len(args)):
                    return None
                return reduce(partial(build.op, "min" if one_suffices else "max"), found)
            case ir.Op("floordiv", (dividend, ir.Const(divisor))) if divisor > 0:
                end = self.most(dividend) if factor > 0 else self.least(dividend)
                return end and with_value(build.op("floordiv", end, int(divisor)))
        return None

    def least(self, expr: Expr) -> Expr | None:
        bound = self.most(build.scale(expr, -1))
        return bound and build.scale(bound, -1)


def most_trips(loop: ir.For, around: Iterable[Stmt]) -> Iterator[tuple[Expr]]:
    if bound := Extents(around).most(build.subtract(loop.stop, loop.start)):
        yield (bound,)
