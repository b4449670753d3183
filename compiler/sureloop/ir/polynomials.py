"""Polynomials over any kind of atom, and the division of integer expressions."""

from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import reduce
from itertools import product
from typing import Any, TypeAlias, TypeVar

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT

_NODE_LIMIT = 60  # multiplying out can square the count of terms

Atom = TypeVar("Atom")
Number = TypeVar("Number", int, Fraction)
Polynomial: TypeAlias = dict[tuple[Atom, ...], Number]  # no coefficient is zero


def combine(*parts: tuple[int, Polynomial[Atom, Number]]) -> Polynomial[Atom, Number]:
    """The sum of these multiples."""
    total: Polynomial[Atom, Number] = {}
    for scale, part in parts:
        for monomial, factor in part.items():
            total[monomial] = (
                total[monomial] + scale * factor if monomial in total else scale * factor
            )
    return {monomial: factor for monomial, factor in total.items() if factor}


def multiply(
    left: Polynomial[Atom, Number], right: Polynomial[Atom, Number], order: Callable[[Atom], Any]
) -> Polynomial[Atom, Number]:
    """`order` is the key by which each monomial is sorted."""
    pairs = product(left.items(), right.items())
    return combine(*((1, {tuple(sorted(a + b, key=order)): x * y}) for (a, x), (b, y) in pairs))


def factors(expr: Expr) -> list[Expr]:
    if isinstance(expr, ir.Op) and expr.name == "mul":
        return [factor for arg in expr.args for factor in factors(arg)]
    return [expr]


def is_polynomial(expr: Expr) -> bool:
    """One whose value is the whole number's: nothing in it wraps or can fail."""
    parts = list(walk.subexpressions(expr))
    return len(parts) <= _NODE_LIMIT and all(
        part.type == INT
        and not isinstance(part, ir.Load)
        and (
            not isinstance(part, ir.Op)
            or (part.name in ("add", "sub", "neg", "mul") and not part.guard)
        )
        for part in parts
    )


def are_equal_polynomials(a: Expr, b: Expr) -> bool:
    """Whatever is no sum and no product counts as a variable."""
    atoms: dict[Expr, int] = {}

    def expanded(expr: Expr) -> Polynomial[int, int]:
        total: Polynomial[int, int] = {}
        for term, factor in build.linear_terms(expr).items():
            own: Polynomial[int, int] = {(): 1}
            if isinstance(term, ir.Op) and term.name == "mul" and not term.guard:
                own = multiply(expanded(term.args[0]), expanded(term.args[1]), int)
            elif term != build.ONE:
                own = {(atoms.setdefault(term, len(atoms)),): 1}
            total = combine((1, total), (factor, own))
        return total

    return expanded(a) == expanded(b)


def divide(dividend: Expr, divisor: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Likely quotients, each with the rest for which `dividend = quotient * divisor + rest`."""
    if not is_polynomial(divisor):
        return
    order = walk.variables(dividend, divisor)
    whole, by = _expanded(dividend, order), _expanded(divisor, order)
    lead = max(by, key=len, default=())
    quotient = {
        tuple((Counter(term) - Counter(lead)).elements()): factor // by[lead]
        for term, factor in whole.items()
        if by and Counter(lead) <= Counter(term) and factor % by[lead] == 0
    }
    # In `i * m + m - 1 - j`, the second m belongs to the rest.
    for lowered in (0, 1):
        guess = combine((1, quotient), (-lowered, {(): 1}))
        rest = combine((1, whole), (-1, multiply(guess, by, order.index)))
        yield _expression(guess), _expression(rest)


def _expanded(expr: Expr, order: list[ir.Var]) -> Polynomial[ir.Var, int]:
    total: Polynomial[ir.Var, int] = {}
    for term, factor in build.linear_terms(expr).items():
        if isinstance(term, ir.Op):
            left, right = (_expanded(arg, order) for arg in term.args)
            total = combine((1, total), (factor, multiply(left, right, order.index)))
        else:
            total = combine((1, total), (factor, {(term,) if isinstance(term, ir.Var) else (): 1}))
    return total


def _expression(polynomial: Polynomial[ir.Var, int]) -> Expr:
    terms = {reduce(build.product, term, build.ONE): n for term, n in polynomial.items()}
    return build.from_terms(terms)
