"""Splits an index into the digits that divisions and remainders take from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


@dataclass(frozen=True)
class Digits:
    """The index is below `count`, and is the sum of each digit times its weight."""

    index: ir.Var
    count: int
    weights: dict[ir.Var, int]

    @staticmethod
    def of(index: ir.Var, count: int, exprs: Sequence[Expr]) -> "Digits | None":
        """If the expressions take it apart."""
        parts = (expr for expr in walk.subexpressions(*exprs) if expr is not index)
        spans = list(filter(None, map(Digits(index, count, {}).span, parts)))
        weights = sorted({1, *(end for span in spans for end in span if end < count)})
        digits = {ir.Var(f"{index.name}_{weight}"): weight for weight in weights}
        return Digits(index, count, digits) if spans else None

    @property
    def variables(self) -> list[ir.Var]:
        return list(self.weights)

    def span(self, expr: Expr) -> tuple[int, int] | None:
        """The range of the weights of the digits that it consists of."""
        match expr:
            case ir.Op("floordiv" | "mod" as name, (inner, ir.Const(int(divisor)))) if divisor > 0:
                if span := self.span(inner):
                    cut = min(span[0] * divisor, span[1])
                    return (span[0], cut) if name == "mod" else (cut, span[1])
        return (1, self.count) if expr is self.index else None

    def spelt(self, expr: Expr) -> Expr:
        if not (span := self.span(expr)):
            return walk.with_operands(expr, tuple(map(self.spelt, walk.operands(expr))))
        low, high = span
        return build.from_terms({d: w // low for d, w in self.weights.items() if low <= w < high})
