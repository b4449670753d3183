"""Polynomials with rational coefficients over atoms, whose powers may be negative.

A test is an atom that is 0 or 1. `exp(2 * x - y)` is `exp(x) ** 2 * exp(y) ** -1`, so that the laws
of exponents are those of a monomial.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import prod
from typing import TypeAlias

from sureloop.equiv.flattening import Step
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.printer import show

EXP, INVERSE, NEGATIVE = "exp", "inverse", "is negative"

_TERM_LIMIT = 3000


class TooHard(Exception):
    """No normal form will be found."""


@dataclass(frozen=True)
class Number:
    """A size, an index, a scalar argument, or a term of an affine expression."""

    value: Expr


@dataclass(frozen=True)
class Cell:
    """An argument's cell as it was passed, or the value of one instance of a step."""

    source: ir.Array | Step
    indices: tuple[Expr, ...]


@dataclass(frozen=True)
class Call:
    name: str
    operands: tuple[Polynomial, ...] = ()


@dataclass(frozen=True)
class Sum:
    """Over the values that pass the test. With no variables it is 1 or 0."""

    variables: tuple[ir.Var, ...]
    test: Expr
    term: Polynomial


@dataclass(frozen=True)
class Maximum:
    """Over the values that pass the test, of which there are some."""

    variables: tuple[ir.Var, ...]
    test: Expr
    term: Polynomial


Atom: TypeAlias = Number | Cell | Call | Sum | Maximum
Monomial: TypeAlias = frozenset[tuple[Atom, Fraction | int]]


class Polynomial:
    def __init__(self, terms: Iterable[tuple[Monomial, Fraction]] = ()) -> None:
        found: dict[Monomial, Fraction] = {}
        for monomial, coefficient in terms:
            found[monomial] = found.get(monomial, 0) + coefficient
        self.terms = {monomial: own for monomial, own in found.items() if own}
        if len(self.terms) > _TERM_LIMIT:
            raise TooHard

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: Polynomial) -> Polynomial:
        return total((self, other))

    def __neg__(self) -> Polynomial:
        return self.scaled(-1)

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        if len(self.terms) * len(other.terms) > 20 * _TERM_LIMIT:
            raise TooHard
        return total(
            of_factors((*a, *b)).scaled(x * y)
            for a, x in self.terms.items()
            for b, y in other.terms.items()
        )

    def __pow__(self, power: Fraction | int) -> Polynomial:
        """Only a product of exponentials has a power that is not whole."""
        if power.denominator > 1 or (len(self.terms) == 1 and power > 0):
            return _raised(self, power)
        return prod([self if power > 0 else inverse(self)] * abs(int(power)), start=ONE)

    def scaled(self, factor: Fraction | int) -> Polynomial:
        return Polynomial((monomial, own * factor) for monomial, own in self.terms.items())

    @cached_property
    def atoms(self) -> list[Atom]:
        """In an order that no hash decides."""
        return sorted({atom for monomial in self.terms for atom, _ in monomial}, key=spelling)

    @cached_property
    def spelling(self) -> str:
        return " + ".join(sorted(f"{own} {_spelt(m)}" for m, own in self.terms.items()))

    @cached_property
    def variables(self) -> frozenset[ir.Var]:
        return frozenset().union(*map(variables, self.atoms))

    @property
    def leading(self) -> Fraction:
        return self.terms[max(self.terms, key=_spelt)]

    def with_atoms(self, change: Callable[[Atom], Polynomial]) -> Polynomial:
        new = {atom: change(atom) for atom in self.atoms}
        if all(value == of_atom(atom) for atom, value in new.items()):
            return self
        return total(
            prod((new[atom] ** power for atom, power in monomial), start=constant(own))
            for monomial, own in self.terms.items()
        )

    def within(self) -> Iterator[Atom]:
        """Its atoms, and theirs."""
        for atom in self.atoms:
            yield atom
            yield from (inner for operand in _operands(atom) for inner in operand.within())


def total(parts: Iterable[Polynomial]) -> Polynomial:
    return Polynomial(term for part in parts for term in part.terms.items())


def constant(value: Fraction | int) -> Polynomial:
    return Polynomial([(frozenset(), Fraction(value))])


ZERO, ONE = constant(0), constant(1)


def of_atom(atom: Atom) -> Polynomial:
    return Polynomial([(frozenset([(atom, 1)]), Fraction(1))])


def of_integer(index: Expr) -> Polynomial:
    terms = build.linear_terms(index).items()
    return total((ONE if e == build.ONE else of_atom(Number(e))).scaled(own) for e, own in terms)


def of_factors(factors: Iterable[tuple[Atom, Fraction | int]]) -> Polynomial:
    """`t / (t + 1)` becomes `1 - 1 / (t + 1)`, so that a running mean's divisor can cancel."""
    powers: dict[Atom, Fraction | int] = {}
    for atom, power in factors:
        powers[atom] = 1 if is_call(atom, NEGATIVE) else powers.get(atom, 0) + power
    for atom, power in powers.items():
        if isinstance(atom, Call) and atom.name == INVERSE and power > 0:
            number, *others = (divisor := atom.operands[0]).atoms
            shift = divisor - of_atom(number)
            if not others and not shift.atoms and powers.get(number, 0) > 0:
                rest = [*powers.items(), (number, -1)]
                return of_factors([*rest, (atom, -1)]) - shift * of_factors(rest)
    return Polynomial([(frozenset(item for item in powers.items() if item[1]), Fraction(1))])


def _raised(single: Polynomial, power: Fraction | int) -> Polynomial:
    (monomial, own), *others = single.terms.items()
    if others or (power.denominator > 1 and own != 1):
        raise TooHard
    return of_factors((a, p * power) for a, p in monomial).scaled(own**power.numerator)


def is_call(atom: Atom, name: str) -> bool:
    return isinstance(atom, Call) and atom.name == name


def _operands(atom: Atom) -> tuple[Polynomial, ...]:
    return (
        atom.operands
        if isinstance(atom, Call)
        else (atom.term,)
        if isinstance(atom, Sum | Maximum)
        else ()
    )


def variables(atom: Atom) -> frozenset[ir.Var]:
    """The free ones."""
    match atom:
        case Number(value):
            return frozenset(walk.variables(value))
        case Cell(_, indices):
            return frozenset(walk.variables(*indices))
        case Sum(bound, test, term) | Maximum(bound, test, term):
            return term.variables.union(walk.variables(test)).difference(bound)
    return frozenset().union(*(operand.variables for operand in atom.operands))


def spelling(atom: Atom) -> str:
    match atom:
        case Number(value):
            return show(value)
        case Cell(source, indices):
            name = source.name if isinstance(source, ir.Array) else f"step {show(source.time[-1])}"
            return f"{name}[{', '.join(map(show, indices))}]"
        case Sum(_, test, term) | Maximum(_, test, term):
            return f"{type(atom).__name__}({term.spelling} if {show(test)})"
    return f"{atom.name}({', '.join(operand.spelling for operand in atom.operands)})"


def _spelt(monomial: Monomial) -> str:
    return " ".join(sorted(f"{spelling(atom)}^{power}" for atom, power in monomial))


def choice(test: Polynomial, chosen: Polynomial, other: Polynomial) -> Polynomial:
    return other + test * (chosen - other)


def call(name: str, *operands: Polynomial) -> Polynomial:
    """A test among the operands is moved outside."""
    for test in (atom for own in operands for atom in own.atoms if is_call(atom, NEGATIVE)):

        def given(outcome: Polynomial, test: Atom = test) -> Polynomial:
            sides = (o.with_atoms(lambda a: outcome if a == test else of_atom(a)) for o in operands)
            return call(name, *sides)

        return choice(of_atom(test), given(ONE), given(ZERO))
    rule = _RULES.get(name)
    return rule(*operands) if rule else of_atom(Call(name, operands))


def inverse(value: Polynomial) -> Polynomial:
    return call(INVERSE, value)


def _common_factor(value: Polynomial, admits: Callable[[Atom], bool]) -> Polynomial:
    powers = [dict(monomial) for monomial in value.terms]
    return of_factors(
        (atom, min(own.get(atom, 0) for own in powers)) for atom in filter(admits, value.atoms)
    )


def _inverse(value: Polynomial) -> Polynomial:
    """One over zero is some unknown number."""
    if not value:
        return of_atom(Call("one over zero"))
    if len(value.terms) == 1:
        ((monomial, own),) = value.terms.items()
        return prod(
            (
                _operands(atom)[0] ** power
                if is_call(atom, INVERSE)
                else of_factors([(atom, -power)])
                for atom, power in monomial
            ),
            start=constant(1 / own),
        )
    outside = _inverse(_common_factor(value, lambda atom: not is_call(atom, INVERSE)))
    rest = value * outside
    divisor = rest.scaled(1 / rest.leading)
    return outside.scaled(1 / rest.leading) * of_atom(Call(INVERSE, (divisor,)))


def _exp(value: Polynomial) -> Polynomial:
    terms = ((Polynomial([(monomial, Fraction(1))]), own) for monomial, own in value.terms.items())
    return of_factors((Call(EXP, (term,)), own) for term, own in terms)


def _log(value: Polynomial) -> Polynomial:
    factor = _common_factor(value, lambda atom: is_call(atom, EXP))
    ((monomial, _),) = factor.terms.items()
    rest, pulled = value * _inverse(factor), total(_operands(a)[0].scaled(p) for a, p in monomial)
    return pulled if rest == ONE else pulled + of_atom(Call("log", (rest,)))


def _is_negative(value: Polynomial) -> Polynomial:
    if not value.atoms:
        return constant(bool(value) and value.leading < 0)
    return of_atom(Call(NEGATIVE, (value.scaled(1 / abs(value.leading)),)))


_RULES: dict[str, Callable[..., Polynomial]] = {
    INVERSE: _inverse,
    EXP: _exp,
    "log": _log,
    NEGATIVE: _is_negative,
}


def numerator(value: Polynomial) -> Polynomial:
    """With its divisors multiplied out. If none is zero, it is zero only if the value is."""
    while divisions := [atom for atom in value.atoms if is_call(atom, INVERSE)]:
        atom = max(divisions, key=lambda own: len(spelling(own)))
        powers = {monomial: dict(monomial).get(atom, 0) for monomial in value.terms}
        most, divisor = max(powers.values()), _operands(atom)[0]
        value = total(
            of_factors([*monomial, (atom, -power)]).scaled(value.terms[monomial])
            * divisor ** (most - power)
            for monomial, power in powers.items()
        )
    return value
