"""Prophecy variables, which make the model's control flow and addresses independent of data.

    k = int(x[i])       ->  check int(x[i]) == foreseen[i]
    y[k] = 1                y[foreseen[i]] = 1

A table foretells each such integer for each iteration of the source, and a guarded store fails if
it is wrong. A certificate holds for all tables, and so for the ones that tell what a run does. Both
programs then pass the same checks, so they take the same paths.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from sureloop.certify.overlaps import where
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT
from sureloop.polyhedral.affine import is_affine, points


@dataclass
class Prophecies:
    tables: dict[Hashable, ir.Array] = field(default_factory=dict)

    def entry(self, key: Hashable, iteration: Sequence[Expr]) -> Expr:
        """A table has two indices. One more table numbers the pairs, to make room for others."""
        *outer, last = iteration or (build.ZERO,)
        if len(outer) > 1:
            outer = [self.entry("pairs", outer)]
        name = "pairs" if key == "pairs" else "foreseen"
        table = self.tables.setdefault(key, ir.Array(name, INT, (build.ZERO,) * 2))
        return ir.Load(table, (*outer, last))

    def are_in(self, *exprs: Expr) -> bool:
        parts = walk.subexpressions(*exprs) if self.tables else ()
        return any(isinstance(e, ir.Load) and e.array in self.tables.values() for e in parts)


def follows(test: Expr, facts: Iterable[Expr]) -> bool:
    """Whatever the tables hold."""
    names: dict[Expr, Expr] = {}

    def named(expr: Expr) -> Expr:
        return expr if is_affine(expr) else names.setdefault(expr, ir.Var("unknown", expr.type))

    goal, *known = (walk.rewrite(each, named) for each in (test, *facts))
    return where(known) <= points(goal)
