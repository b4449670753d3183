"""Symbolic bounds on the integers at one place in a function, in terms of its inputs.

for i in 0..n:
  k = min(max(x[i], 0), 8)
  local t: f64[i + k]         ->  i + k is at most n + 7
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import is_affine

_CASE_LIMIT = 8


@dataclass(frozen=True)
class Ranges:
    """`ends` has the least and the greatest value of variables and scalars, where one is known."""

    inputs: frozenset[ir.Var]
    ends: Mapping[Expr, tuple[Expr | None, Expr | None]] = field(default_factory=dict)

    def between(self, name: Expr, low: Expr, high: Expr) -> "Ranges":
        """Affine ends are kept as they are, so that their variables can cancel."""
        is_kept = is_affine(low, high) and all(
            var in self.inputs or var in self.ends for var in walk.variables(low, high)
        )
        ends = (low, high) if is_kept else (self.least(low), self.most(high))
        return replace(self, ends={**self.without([name]).ends, name: ends})

    def without(self, names: Iterable[Expr]) -> "Ranges":
        gone = set(names)
        return replace(self, ends={k: ends for k, ends in self.ends.items() if k not in gone})

    def least(self, expr: Expr) -> Expr | None:
        bound = self.most(build.scale(expr, -1))
        return bound and build.scale(bound, -1)

    def most(self, expr: Expr) -> Expr | None:
        terms, order = build.linear_terms(expr), list(self.ends)
        unknown = [term for term in terms if not self._is_given(term)]
        if not unknown:
            return build.from_terms(terms)
        # Inner variables go first, so that the outer ones in their bounds can cancel.
        term = max(unknown, key=lambda t: order.index(t) if t in self.ends else len(order))
        factor = terms.pop(term)
        rest, is_upper = build.from_terms(terms), factor > 0

        def given(value: Expr | None) -> Expr | None:
            return value and self.most(build.add(rest, build.scale(value, factor)))

        match term:
            case _ if term in self.ends:
                return given(self.ends[term][is_upper])
            case ir.Op("min" | "max" | "select" as name, args) if len(unknown) <= _CASE_LIMIT:
                found = list(map(given, args[name == "select" :]))
                one_suffices = name == ("min" if is_upper else "max")
                if one_suffices or None not in found:
                    return _extreme("min" if one_suffices else "max", filter(None, found))
            case ir.Op("floordiv", (dividend, ir.Const(divisor))) if divisor > 0:
                end = self.most(dividend) if is_upper else self.least(dividend)
                return given(end and build.op("floordiv", end, int(divisor)))
            case ir.Op("mod", (_, divisor)):  # It lies between zero and its divisor.
                return given(build.op("max" if is_upper else "min", divisor, 0))
            case ir.Op("cast", (whole,)) if whole.type.strong == term.type.strong:
                return given(whole)
        return None

    def _is_given(self, term: Expr) -> bool:
        return not walk.reads_memory(term) and self.inputs.issuperset(walk.variables(term))


def _extreme(name: str, values: Iterable[Expr]) -> Expr | None:
    distinct = list(dict.fromkeys(values))
    constants = [value.value for value in distinct if isinstance(value, ir.Const)]
    parts: list[Expr] = [value for value in distinct if not isinstance(value, ir.Const)]
    parts += [build.integer(int((min if name == "min" else max)(constants)))] if constants else []
    return reduce(partial(build.op, name), parts) if parts else None
