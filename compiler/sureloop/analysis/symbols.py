"""The variables that formulas are written in, and their values."""

from collections.abc import Mapping

from sureloop.analysis.formulas import Formula
from sureloop.ir import build, operations, walk
from sureloop.ir import nodes as ir
from sureloop.ir.evaluation import evaluate
from sureloop.ir.nodes import Expr, Var
from sureloop.ir.printer import show
from sureloop.polyhedral.affine import is_affine_node

_LARGE = 720_720  # a multiple of every likely stride


class Symbols:
    """The sizes, what is not affine in them, and the lengths of loops that nothing fixes."""

    def __init__(self, function: ir.Function, given: Mapping[str, int]) -> None:
        scalars = [var for var in function.scalars if not var.type.is_float]
        self.sizes = [*function.sizes, *scalars]
        self.known = {var: given[var.name] for var in self.sizes if var.name in given}
        # With no value given, an earlier size is taken to be the larger, as rows often are.
        later = enumerate(reversed(self.sizes), 1)
        self.sample = {var: min(_LARGE * n, var.type.highest) for n, var in later} | self.known
        self._derived: dict[Expr, Var] = {}
        self._loops: dict[str, Var] = {}

    def made_affine(self, expr: Expr) -> Expr:
        """With a variable of its own for each part such as `n * m`."""

        def name(part: Expr) -> Expr:
            if is_affine_node(part) or not self._is_fixed(part):
                return part
            if part not in self._derived:
                try:
                    value = self._value(part)
                except operations.Failure:
                    return part
                var = self._derived[part] = Var(f"({show(part)})", part.type)
                self.sample[var] = value
                if all(size in self.known for size in walk.variables(part)):
                    self.known[var] = value
            return self._derived[part]

        return walk.rewrite(expr, name)

    def trips(self, name: str) -> Var:
        return self._loops.setdefault(name, Var(name))

    @property
    def loops(self) -> list[Var]:
        return list(self._loops.values())

    def formula(self, expr: Expr) -> Formula:
        """Of an integer in the sizes alone."""
        total = Formula()
        for term, factor in build.linear_terms(expr).items():
            if isinstance(term, ir.Op) and term.name == "mul":
                part = self.formula(term.args[0]) * self.formula(term.args[1])
            elif isinstance(term, ir.Op):
                var = self._derived.setdefault(term, Var(f"({show(term)})"))
                self.sample[var] = self._value(term)
                if all(size in self.known for size in walk.variables(term)):
                    self.known[var] = self.sample[var]
                part = Formula.of(var)
            else:
                part = Formula.of(term if isinstance(term, Var) else 1)
            total += part * factor
        return total

    def multiplied_out(self, formula: Formula) -> Formula:
        for expr, var in reversed(list(self._derived.items())):
            if isinstance(expr, ir.Op) and expr.name == "mul" and var in formula.variables:
                formula = formula.substitute(var, self.formula(expr))
        return formula

    def number(self, formula: Formula) -> int | None:
        is_known = all(var in self.known for var in formula.variables)
        return int(formula.at(self.known)) if is_known else None

    def _is_fixed(self, expr: Expr) -> bool:
        parts = list(walk.subexpressions(expr))
        is_plain = not any(isinstance(part, ir.Load) or part.type.is_float for part in parts)
        return is_plain and all(var in self.sample for var in walk.variables(expr))

    def _value(self, expr: Expr) -> int:
        return evaluate(expr, self.sample.__getitem__, strict=True)
