"""Works out loop indices from equations. A wrong answer only makes a proof fail."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise

from sureloop.certify.digits import Digits
from sureloop.certify.program import Loop
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

Equation = tuple[Expr, Expr]


def placeholders(count: int) -> tuple[ir.Var, ...]:
    return tuple(ir.Var(f"x{number}") for number in range(count))


def renamed(exprs: Iterable[Expr], old: Iterable[ir.Var], new: Iterable[Expr]) -> tuple[Expr, ...]:
    values = dict(zip(old, new, strict=False))
    return tuple(walk.substitute(expr, values) for expr in exprs)


def solve(
    loops: Sequence[Loop],
    given: Mapping[ir.Var, Expr],
    equations: Sequence[Equation],
    others: Iterable[ir.Var] = (),
) -> tuple[Expr, ...]:
    """Each loop's index. `others` are unknown too. A loop that nothing settles is at its start."""
    system = _System([build.op("sub", left, right) for left, right in equations], loops, others)
    for var, value in given.items():
        system.assign(var, value)
    while system.starts.keys() & system.unknown:
        if step := system.isolated():
            system.assign(*step)
        elif not system.in_mixed_radix() and not system.loosened():
            system.assign(
                *next(item for item in system.starts.items() if item[0] in system.unknown)
            )
    return tuple(system.values[loop.index] for loop in loops)


class _System:
    """Each of `zeros` should be zero. A method returns False if it does not apply."""

    def __init__(self, zeros: list[Expr], loops: Sequence[Loop], others: Iterable[ir.Var]) -> None:
        self.zeros, self.values = zeros, dict[ir.Var, Expr]()
        self.starts = {loop.index: loop.start for loop in loops}
        self.counts = {o.index: build.constant_of(o.stop) for o in loops if o.start == build.ZERO}
        self.unknown = {*self.starts, *others}

    def rewrite(self, change: Callable[[Expr], Expr]) -> None:
        self.zeros = list(map(change, self.zeros))
        self.values = {var: change(value) for var, value in self.values.items()}
        self.starts = {var: change(start) for var, start in self.starts.items()}

    def assign(self, var: ir.Var, value: Expr) -> None:
        self.rewrite(lambda expr: walk.substitute(expr, {var: value}))
        self.values[var] = value
        self.unknown.discard(var)

    def is_open(self, *exprs: Expr) -> bool:
        return not self.unknown.isdisjoint(walk.variables(*exprs))

    def linear(self) -> Iterator[tuple[dict[ir.Var, int], Expr]]:
        """Sums of unknowns, the largest factor first and positive, each with what it equals."""
        for zero in self.zeros:
            terms = build.linear_terms(zero)
            own = [term for term in terms if isinstance(term, ir.Var) and term in self.unknown]
            factors = {var: terms.pop(var) for var in sorted(own, key=lambda v: -abs(terms[v]))}
            if factors and not self.is_open(*terms):
                sign = 1 if next(iter(factors.values())) > 0 else -1
                total = build.scale(build.from_terms(terms), -sign)
                yield {var: sign * factor for var, factor in factors.items()}, total

    def isolated(self) -> tuple[ir.Var, Expr] | None:
        alone = [(*f.popitem(), total) for f, total in self.linear() if len(f) == 1]
        if not alone:
            return None
        var, factor, total = min(alone, key=lambda step: step[1])
        return var, _divided(total, factor)

    def in_mixed_radix(self) -> bool:
        """Each digit is a remainder of the last quotient, which Lean follows most easily."""
        for factors, total in self.linear():
            digits = list(factors.items())[::-1]
            if all(0 < low < high and not high % low for (_, low), (_, high) in pairwise(digits)):
                total = _divided(total, digits[0][1])
                for (var, low), (_, high) in pairwise(digits):
                    self.assign(var, _remainder(total, high // low))
                    total = _divided(total, high // low)
                self.assign(digits[-1][0], total)
                return True
        return False

    def loosened(self) -> bool:
        return self.into_rows() or self.into_digits() or self.without_clamps() or self.from_starts()

    def into_rows(self) -> bool:
        """`row * length + column`, where the length is no constant."""
        for zero in self.zeros:
            terms = build.linear_terms(zero)
            match [term for term in terms if self.is_open(term)]:
                case [ir.Op("mul", (ir.Var() as row, length)) as start, ir.Var() as column]:
                    if terms.pop(start) == terms.pop(column) == 1 and not self.is_open(length):
                        total = build.scale(build.from_terms(terms), -1)
                        self.zeros.remove(zero)
                        self.assign(row, build.op("floordiv", total, length))
                        self.assign(column, build.op("mod", total, length))
                        return True
        return False

    def into_digits(self) -> bool:
        for var, count in self.counts.items():
            if count and var in self.unknown and (digits := Digits.of(var, count, self.zeros)):
                self.rewrite(digits.spelt)
                self.values[var] = digits.spelt(var)
                self.starts |= dict.fromkeys(digits.variables, build.ZERO)
                self.unknown = {*self.unknown, *digits.variables} - {var}
                return True
        return False

    def without_clamps(self) -> bool:
        def unclamped(expr: Expr) -> Expr:
            match expr:
                case ir.Op("min", (value, end)) if self.is_open(value) and not self.is_open(end):
                    return value
            return expr

        before, self.zeros = self.zeros, [walk.rewrite(zero, unclamped) for zero in self.zeros]
        return before != self.zeros

    def from_starts(self) -> bool:
        """A short loop's index tells where it started."""
        solved = [v for v, start in self.starts.items() if v in self.values and self.is_open(start)]
        self.zeros += (build.op("sub", self.starts.pop(var), self.values[var]) for var in solved)
        return bool(solved)


def _divided(total: Expr, divisor: int) -> Expr:
    """Whole multiples come out of the division."""
    terms = build.linear_terms(total)
    whole = {term: factor // divisor for term, factor in terms.items() if factor % divisor == 0}
    rest = build.from_terms({term: factor for term, factor in terms.items() if term not in whole})
    part = build.ZERO if rest == build.ZERO else build.op("floordiv", rest, divisor)
    return build.add(build.from_terms(whole), part)


def _remainder(total: Expr, divisor: int) -> Expr:
    rest = {term: factor for term, factor in build.linear_terms(total).items() if factor % divisor}
    return build.op("mod", build.from_terms(rest), divisor) if rest else build.ZERO


def defined(origin: ir.Origin, bound: Iterable[ir.Var]) -> tuple[tuple[Expr, ...], set[ir.Var]]:
    """An origin's indices in terms of the loops around it, and the variables that it adds."""
    loops = set(bound)
    names = {left: right for left, right in origin.equations if isinstance(left, ir.Var)}
    names = {var: value for var, value in names.items() if var not in loops}

    def expanded(index: Expr) -> Expr:
        return reduce(lambda expr, name: walk.substitute(expr, dict([name])), names.items(), index)

    return tuple(map(expanded, origin.indices)), set(names)
