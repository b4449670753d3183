"""Counts the points of a set as a formula in its sizes, by summing one index at a time.

A count is polynomial only piece by piece. This finds the piece that some sample sizes lie in, so a
question about the sizes alone is answered from the sample, and noted as a condition.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import gcd, lcm, prod

from sureloop.analysis.formulas import ONE, ZERO, Formula
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr, Var
from sureloop.polyhedral.bounds import pieces_of
from sureloop.polyhedral.sets import OutOfBudget, Points

_CASE_LIMIT = 4000
_RESIDUE_LIMIT = 64


@dataclass(frozen=True)
class Count:
    """It holds where no row is negative, and sizes leave the sample's rests by `periods`."""

    formula: Formula
    rows: frozenset[Formula] = frozenset()
    periods: frozenset[tuple[Var, int]] = frozenset()


def count(points: Points, indices: Sequence[Var], sample: Mapping[Var, int]) -> Count:
    """The sample has a value for each of the set's other variables."""
    pieces = [_rows_of(piece, indices) for piece in pieces_of(points.disjoint())]
    own = _Summation(sample).count(pieces)
    periods = dict(own.periods)
    if not periods or prod(periods.values()) > _RESIDUE_LIMIT:
        return own
    # A stride often cancels out, as when red and black cells add up to the whole grid.
    rows = set(own.rows)
    for shifts in itertools.product(*map(range, periods.values())):
        moved = {var: sample[var] + by for var, by in zip(periods, shifts, strict=True)}
        other = _Summation({**sample, **moved}).count(pieces)
        is_finer = any(periods.get(var, 1) % period for var, period in other.periods)
        if other.formula != own.formula or is_finer:
            return own
        rows |= other.rows
    holds = all(row.at(sample) >= 0 for row in rows)
    return Count(own.formula, frozenset(rows)) if holds else own


def _rows_of(piece: list[Expr], indices: Sequence[Var]) -> tuple[list[Formula], list[Var]]:
    """Sums that are not negative. Each quotient is one more index, which has a single value."""
    rows, quotients = [], dict[Expr, Var]()

    def linear(expr: Expr) -> Formula:
        return sum((term(part) * n for part, n in build.linear_terms(expr).items()), ZERO)

    def term(expr: Expr) -> Formula:
        match expr:
            case ir.Op("floordiv", (dividend, ir.Const(int(divisor)))):
                if expr not in quotients:
                    quotients[expr] = Var("quotient")
                    rest = linear(dividend) - Formula.of(quotients[expr]) * divisor
                    rows.extend([rest, rest * -1 + (divisor - 1)])
                return Formula.of(quotients[expr])
            case ir.Op("cast", (operand,)):
                return term(operand)
        return Formula.of(expr) if isinstance(expr, Var) else ONE

    for comparison in piece:
        assert isinstance(comparison, ir.Op)
        gap = linear(build.op("sub", *comparison.args)) - int(comparison.name == "gt")
        rows += [gap, gap * -1] if comparison.name == "eq" else [gap]
    return rows, [*indices, *quotients.values()]


class _Summation:
    """Every row is a whole number, and so is each of its indices' coefficients."""

    def __init__(self, sample: Mapping[Var, int]) -> None:
        self.sample, self.cases = sample, 0
        self.rows: set[Formula] = set()
        self.periods: dict[Var, int] = {}

    def count(self, pieces: list[tuple[list[Formula], list[Var]]]) -> Count:
        total = sum((self.sum(ONE, rows, indices) for rows, indices in pieces), ZERO)
        return Count(total, frozenset(self.rows), frozenset(self.periods.items()))

    def sum(self, value: Formula, given: Iterable[Formula], indices: list[Var]) -> Formula:
        self.cases += 1
        if self.cases > _CASE_LIMIT:
            raise OutOfBudget("a count has too many cases")
        if (rows := self.simplified(given, indices)) is None:
            return ZERO
        if not indices:
            return value
        index = min(reversed(indices), key=lambda var: _difficulty(var, rows))
        others = [var for var in indices if var is not index]
        if fixing := _fixing(index, rows):
            only = Formula.of(index) - fixing
            moved = [row.substitute(index, only) for row in rows]
            return self.sum(value.substitute(index, only), moved, others)
        for row, other in itertools.product(rows, others):
            if (slope := abs(int(row.slope(index)))) and row.slope(other) % slope:
                period = slope // gcd(slope, int(row.slope(other)))
                return sum(self.by_residue(value, rows, indices, other, period), ZERO)
        return sum(self.by_bounds(value, rows, index, others), ZERO)

    def by_residue(
        self, value: Formula, rows: list[Formula], indices: list[Var], index: Var, period: int
    ) -> Iterator[Formula]:
        for residue in range(period):
            each = Formula.of(index) * period + residue
            moved = [row.substitute(index, each) for row in rows]
            yield self.sum(value.substitute(index, each), moved, indices)

    def by_bounds(
        self, value: Formula, rows: list[Formula], index: Var, others: list[Var]
    ) -> Iterator[Formula]:
        """One sum for each choice of the tightest two bounds. The earlier one wins a tie."""
        lows = [Formula.of(index) - row for row in rows if row.slope(index) > 0]
        highs = [row + index for row in rows if row.slope(index) < 0]
        assert lows and highs
        rest = [row for row in rows if not row.slope(index)]
        for (a, low), (b, high) in itertools.product(enumerate(lows), enumerate(highs)):
            chosen = [low - other - int(n < a) for n, other in enumerate(lows)]
            chosen += [other - high - int(n < b) for n, other in enumerate(highs)]
            yield self.sum(value.summed(index, low, high), [*rest, *chosen, high - low], others)

    def simplified(self, rows: Iterable[Formula], indices: list[Var]) -> list[Formula] | None:
        """The tightest row in each direction, in lowest terms. None if one fails outright."""
        tightest: dict[Formula, Formula] = {}
        noted = []
        for row in rows:
            moving = Formula(((var,), row.slope(var)) for var in indices)
            if moving:
                scale = gcd(*map(int, moving.terms.values()))
                moving, fixed = moving * Fraction(1, scale), self.floor(row - moving, scale)
                if (old := tightest.setdefault(moving, fixed)) != fixed:
                    is_looser = (fixed - old).at(self.sample) >= 0
                    noted.append(fixed - old if is_looser else old - fixed)
                    tightest[moving] = old if is_looser else fixed
            elif row.at(self.sample) < 0:
                self.note([row * -1 - 1])
                return None
            else:
                noted.append(row)
        self.note(noted)
        return [moving + fixed for moving, fixed in tightest.items()]

    def floor(self, value: Formula, divisor: int) -> Formula:
        quotient = (value - value.at(self.sample) % divisor) * Fraction(1, divisor)
        for var in quotient.variables:
            if (period := quotient.slope(var).denominator) > 1:
                self.periods[var] = lcm(self.periods.get(var, 1), period)
        return quotient

    def note(self, rows: list[Formula]) -> None:
        self.rows.update(row * row.denominator for row in rows if row.variables)


def _fixing(index: Var, rows: list[Formula]) -> Formula | None:
    return next((row for row in rows if row.slope(index) == 1 and row * -1 in rows), None)


def _difficulty(index: Var, rows: list[Formula]) -> tuple[bool, int, int]:
    slopes = [int(row.slope(index)) for row in rows if row.slope(index)]
    choices = sum(slope > 0 for slope in slopes) * sum(slope < 0 for slope in slopes)
    return not _fixing(index, rows), prod(map(abs, slopes)), choices
