"""A cost as a polynomial in the sizes, with sums over ranges and a printed form."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache
from math import comb, lcm, prod

from sureloop.ir.nodes import Var
from sureloop.ir.polynomials import combine, multiply

Monomial = tuple[Var, ...]
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class Formula:
    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[tuple[Monomial, Fraction | int]] = ()) -> None:
        parts = ((1, {tuple(sorted(m, key=id)): Fraction(factor)}) for m, factor in terms)
        self.terms = combine(*parts)

    @staticmethod
    def of(value: "Operand") -> "Formula":
        if isinstance(value, Formula):
            return value
        return Formula([((value,), 1) if isinstance(value, Var) else ((), value)])

    def __add__(self, other: "Operand") -> "Formula":
        return Formula([*self.terms.items(), *Formula.of(other).terms.items()])

    def __sub__(self, other: "Operand") -> "Formula":
        return self + Formula.of(other) * -1

    def __mul__(self, other: "Operand") -> "Formula":
        return Formula(multiply(self.terms, Formula.of(other).terms, id).items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def variables(self) -> list[Var]:
        return list(dict.fromkeys(var for monomial in self.terms for var in monomial))

    @property
    def constant(self) -> Fraction:
        return self.terms.get((), Fraction(0))

    @property
    def denominator(self) -> int:
        return lcm(*(factor.denominator for factor in self.terms.values()))

    def slope(self, var: Var) -> Fraction:
        return self.terms.get((var,), Fraction(0))

    def at(self, values: Mapping[Var, int]) -> Fraction:
        parts = (factor * prod(values[var] for var in m) for m, factor in self.terms.items())
        return sum(parts, Fraction(0))

    def substitute(self, var: Var, value: "Formula") -> "Formula":
        total = Formula()
        for factor in reversed(self._by_power(var)):
            total = total * value + factor
        return total

    def summed(self, var: Var, first: "Formula", last: "Formula") -> "Formula":
        """The sum as the variable runs from `first` to `last`, which is not below `first`."""
        factors = enumerate(self._by_power(var))
        up_to = sum((f * _power_sum(n).substitute(_END, Formula.of(var)) for n, f in factors), ZERO)
        return up_to.substitute(var, last) - up_to.substitute(var, first - 1)

    def _by_power(self, var: Var) -> list["Formula"]:
        degree = max((monomial.count(var) for monomial in self.terms), default=0)
        return [
            Formula(
                (tuple(other for other in monomial if other is not var), factor)
                for monomial, factor in self.terms.items()
                if monomial.count(var) == power
            )
            for power in range(degree + 1)
        ]

    def __str__(self) -> str:
        named = [(sorted(var.name for var in m), factor) for m, factor in self.terms.items()]
        text = ""
        for names, factor in sorted(named, key=lambda term: (-len(term[0]), term[0])):
            parts = [_power(name, names.count(name)) for name in dict.fromkeys(names)]
            number = [str(abs(factor.numerator))] * (abs(factor.numerator) != 1 or not parts)
            term = "·".join(number + parts) + f"/{factor.denominator}" * (factor.denominator > 1)
            text += f" {'-' if factor < 0 else '+'} {term}" if text else "-" * (factor < 0) + term
        return text or "0"


Operand = Formula | Var | Fraction | int
ZERO, ONE = Formula(), Formula.of(1)
_END = Var("end")


def _power(name: str, power: int) -> str:
    return name + str(power).translate(_SUPERSCRIPTS) * (power > 1)


@cache
def _power_sum(power: int) -> Formula:
    """Of the powers of 0 to `_END`, by the telescoping of the next power's differences."""
    total = Formula((((_END,) * n), comb(power + 1, n)) for n in range(power + 2))
    for lower in range(power):
        total -= _power_sum(lower) * comb(power + 1, lower)
    return total * Fraction(1, power + 1)
