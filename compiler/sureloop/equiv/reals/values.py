"""The value of a step's instance as a normal form, from the instances that it reads."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeVar

from sureloop.equiv.dataflow import KEY, Source
from sureloop.equiv.flattening import Step
from sureloop.equiv.reals import polynomials as algebra
from sureloop.equiv.reals.polynomials import ONE, ZERO, Cell, Polynomial, Sum, TooHard, of_atom
from sureloop.equiv.reals.sums import Sums, canonical
from sureloop.equiv.systems import System
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.operations import APPROXIMATE
from sureloop.polyhedral.affine import is_affine, points
from sureloop.polyhedral.sets import Points

Result = TypeVar("Result")

_OF_ANY_WIDTH = (*APPROXIMATE, "sqrt", "abs", "pow")


class Undecided(Exception):
    """The value depends on whether the variables are in this set."""

    def __init__(self, test: Points) -> None:
        self.test = test


def holds(test: Points, known: Points) -> bool:
    if known & test and not known <= test:
        raise Undecided(test.given(known))
    return known <= test


def by_cases(
    find: Callable[[Points], Result], known: Points, own: Sequence[ir.Var] | None = None
) -> Iterator[tuple[Points, Result]]:
    """Splits what is known until `find` answers. A test of none of `own` is left to the caller."""
    pending = [known] if known else []
    while pending:
        try:
            yield (case := pending.pop()), find(case)
        except Undecided as split:
            if own is not None and not any(map(split.test.mentions, own)):
                raise
            pending += case & split.test, case - split.test


@dataclass(frozen=True)
class Values:
    """`recurrent` gives the value of an instance that cuts a cycle."""

    system: System
    sums: Sums
    known: Points
    recurrent: Callable[["Values", Cell], Polynomial]

    def within(self, known: Points) -> "Values":
        return replace(self, known=known)

    def of(self, step: Step, indices: Sequence[Expr]) -> Polynomial:
        instance = Cell(step, tuple(canonical(index, self.known) for index in indices))
        return (
            self.recurrent(self, instance) if step in self.system.cuts else self.unfolded(instance)
        )

    def unfolded(self, instance: Cell, part: Expr | None = None) -> Polynomial:
        """Its value, or that of a part of its expression."""
        assert isinstance(step := instance.source, Step)
        self.sums.spend()
        reader = _Reader(self, step, dict(zip(step.loops, instance.indices, strict=True)), {})
        return reader.value(part or self.system.terms.get(step, step.value))

    def total(
        self, bound: Sequence[ir.Var], domain: Points, term: Callable[["Values"], Polynomial]
    ) -> Polynomial:
        cases = by_cases(lambda case: term(self.within(case)), self.known & domain, bound)
        return self.decided(
            algebra.total(self.sums.over(bound, *case, self.known) for case in cases)
        )

    def larger(self, a: Polynomial, b: Polynomial) -> Polynomial:
        a, b = (b, a) if a != b and (a - b).leading < 0 else (a, b)
        return algebra.choice(self.sums.call(algebra.NEGATIVE, [a - b], self.known), b, a)

    def decided(self, value: Polynomial) -> Polynomial:
        """With no sum that is only a test."""

        def visit(atom: algebra.Atom) -> Polynomial:
            if isinstance(atom, Sum) and not atom.variables:
                return atom.term if holds(points(atom.test), self.known) else ZERO
            return of_atom(atom)

        return value.with_atoms(visit)


@dataclass(frozen=True)
class _Reader:
    values: Values
    step: Step
    loops: Mapping[ir.Var, Expr]
    seen: dict[Expr, Polynomial]

    def value(self, expr: Expr) -> Polynomial:
        if expr not in self.seen:
            self.seen[expr] = self._value(expr)
        return self.seen[expr]

    def index(self, expr: Expr) -> Expr:
        if not is_affine(expr):
            raise TooHard
        while isinstance(expr, ir.Op) and expr.name == "select":
            expr = expr.args[1 if self.holds(expr.args[0]) else 2]
        return canonical(walk.substitute(expr, self.loops), self.values.known)

    def holds(self, test: Expr) -> bool:
        return holds(points(walk.substitute(test, self.loops)), self.values.known)

    def call(self, name: str, *operands: Polynomial) -> Polynomial:
        return self.values.sums.call(name, operands, self.values.known)

    def _value(self, expr: Expr) -> Polynomial:
        if isinstance(expr, ir.Const):
            if math.isfinite(expr.value):
                return algebra.constant(Fraction(expr.value))
            return algebra.call(expr.spelling)
        if is_affine(expr):
            if expr.type.is_bool:
                return ONE if self.holds(expr) else ZERO
            return algebra.of_integer(self.index(expr))
        if isinstance(expr, ir.Var):
            return of_atom(algebra.Number(expr))
        if isinstance(expr, ir.Load):
            return self._read(expr)
        if expr.name == "select":
            test = self.value(expr.args[0])
            if test in (ZERO, ONE):
                return self.value(expr.args[1 if test else 2])
            return algebra.choice(test, *map(self.value, expr.args[1:]))
        return self._applied(expr, [self.value(operand) for operand in expr.args])

    def _applied(self, op: ir.Op, operands: list[Polynomial]) -> Polynomial:
        a, b, type = operands[0], operands[-1], op.args[0].type
        is_exact = type.is_float or (type.kind == "i" and not op.guard)
        match op.name:
            case "add" | "sub" | "mul" | "neg" if is_exact:
                return {"add": a.__add__, "sub": a.__sub__, "mul": a.__mul__, "neg": ZERO.__sub__}[
                    op.name
                ](b)
            case "cast" if op.type.is_float or (type.is_bool and op.type.is_integer):
                return a
            case "cast" if op.type.strong == type.strong:
                return a
            case "div":
                return a * self.call(algebra.INVERSE, b)
            case "lt" | "gt" | "le" | "ge":
                is_less = self.call(algebra.NEGATIVE, a - b if op.name in ("lt", "ge") else b - a)
                return is_less if op.name in ("lt", "gt") else ONE - is_less
            case "not" if type.is_bool:
                return ONE - a
            case "both" | "either":
                return a * b if op.name == "both" else a + b - a * b
            case "max" | "maximum" | "min" | "minimum":
                larger = self.values.larger(a, b)
                return larger if op.name.startswith("max") else a + b - larger
        is_real = type.is_float and op.type.is_float and op.name in _OF_ANY_WIDTH
        return self.call(
            op.name if is_real else f"{op.name} {type.strong} {op.type.strong}", *operands
        )

    def _read(self, cell: ir.Load) -> Polynomial:
        system = self.values.system
        flow = system.flows[self.step].get(cell)
        source = next((s for s in flow.sources if self.holds(s.test)), None) if flow else None
        if source:
            first = self.values.of(source.step, [*map(self.index, source.indices)])
        elif cell.array in system.program.outer:
            first = ZERO  # no result depends on a temporary's first value
        else:
            first = of_atom(Cell(cell.array, tuple(map(self.index, cell.indices))))
        return algebra.total([first, *map(self._sum, flow.sums if flow else ())])

    def _sum(self, source: Source) -> Polynomial:
        keys = [ir.Var("key") for _ in KEY]
        names = {**self.loops, **dict(zip(KEY, keys, strict=True))}
        indices = [walk.substitute(index, names) for index in source.indices]
        domain = points(walk.substitute(source.test, names))
        unused = [key for key in keys if domain.lowest(key) == 0 == domain.highest(key)]
        indices = [walk.substitute(index, dict.fromkeys(unused, build.ZERO)) for index in indices]
        keys, domain = [key for key in keys if key not in unused], domain.for_some(unused)
        return self.values.total(keys, domain, lambda values: values.of(source.step, indices))
