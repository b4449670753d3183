"""Closed forms for what a loop carries.

    top = max(old, x[t])                                   total * exp(top) grows by exp(x[t]), so
    total = total * exp(old - top) + exp(x[t] - top)  ->   total = (sum of exp(x[t])) / exp(top)

It looks for a polynomial in the carried values that each iteration changes by an amount that does
not depend on them. That is a linear system in the polynomial's coefficients. A value with no
closed form, such as an argmax, stays an atom.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import combinations_with_replacement
from math import prod

from sureloop.equiv.flattening import Step
from sureloop.equiv.reals import polynomials as algebra
from sureloop.equiv.reals.polynomials import ONE, ZERO, Atom, Call, Cell, Polynomial, of_atom
from sureloop.equiv.reals.sums import canonical, interval
from sureloop.equiv.reals.values import Undecided, Values, by_cases, holds
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral import bounds
from sureloop.polyhedral.affine import between, is_affine, points, relation
from sureloop.polyhedral.sets import Points

_STATE_LIMIT, _DEGREE_LIMIT = 4, 3
# A block's sum is read an iteration late, so two iterations may have to be unfolded.
_REACHES = (1, 2)
_SIGNS = {"max": 1, "maximum": 1, "min": -1, "minimum": -1}

Row = dict[object, Fraction]


def closed_form(values: Values, instance: Cell, solving: tuple[Step, ...] = ()) -> Polynomial:
    """`solving` has the steps whose closed forms are already being sought."""
    assert isinstance(step := instance.source, Step)
    if len(moving := values.system.cuts[step]) != 1:
        return of_atom(instance)
    inner = replace(values, recurrent=partial(closed_form, solving=(*solving, step)))
    if isinstance(step.value, ir.Load) and step not in solving:
        return inner.unfolded(instance)
    recurrence = _Recurrence(inner, instance, min(moving), ir.Var("t"))
    if not (ends := interval(_exists(recurrence.own), recurrence.t, values.known)):
        return of_atom(instance)
    if step not in solving and (found := recurrence.extreme(ends[0])):
        return found
    if values.known <= relation("lt", recurrence.last, build.add(ends[0], max(_REACHES))):
        return values.unfolded(instance)
    for reach in _REACHES if step not in solving and _adds(step) else ():
        if (found := replace(recurrence, reach=reach).solved(ends[0])) is not None:
            return found
    return of_atom(values.sums.first_spelling(instance, values.known))


def _exists(instance: Cell) -> Points:
    assert isinstance(step := instance.source, Step)
    test = build.all_of(bounds.conditions(step.domain))
    return points(walk.substitute(test, dict(zip(step.loops, instance.indices, strict=True))))


@dataclass(frozen=True)
class _Recurrence:
    """A state is an instance in iteration `t` of loop number `depth`."""

    values: Values
    instance: Cell
    depth: int
    t: ir.Var
    reach: int = 1

    @property
    def own(self) -> Cell:
        return self.at(self.instance, self.t)

    @property
    def last(self) -> Expr:
        return self.instance.indices[self.depth]

    def at(self, state: Cell, iteration: Expr) -> Cell:
        indices = state.indices
        return Cell(state.source, (*indices[: self.depth], iteration, *indices[self.depth + 1 :]))

    def is_carried(self, atom: Atom) -> bool:
        """By the same run of the same loop."""
        if not isinstance(atom, Cell) or not isinstance(step := atom.source, Step):
            return False
        assert isinstance(own := self.instance.source, Step)
        return (
            self.values.system.cuts[step] == {self.depth}
            and step.loops[self.depth] is own.loops[self.depth]
            and atom.indices[: self.depth] == self.instance.indices[: self.depth]
        )

    def extreme(self, start: Expr) -> Polynomial | None:
        """Of a step that only keeps the larger, or the smaller, of its target and a term."""
        assert isinstance(step := self.instance.source, Step)
        values, t, last, op = self.values, self.t, self.last, step.value
        if (
            not isinstance(op, ir.Op)
            or op.name not in _SIGNS
            or not step.target
            or op.args[0] != step.target
        ):
            return None
        sources = {source.step for source in values.system.flows[step][step.target].sources}
        if values.system.cyclic & (sources - {step}):
            return None  # an outer loop carries it too
        own, sign, stop = self.own, _SIGNS[op.name], build.add(last, 1)
        plain = replace(values, recurrent=lambda _, instance: of_atom(instance))
        try:
            term = values.within(values.known & between(start, t, stop)).unfolded(own, op.args[1])
            later = values.known & between(build.add(start, 1), t, stop)
            kept = plain.within(later).unfolded(own, op.args[0]) if later else None
        except Undecided as split:
            if split.test.mentions(t):
                return None
            raise
        if later and kept != of_atom(self.at(own, canonical(build.subtract(t, 1), later))):
            return None
        first, before = values.unfolded(self.at(own, start), op.args[0]), build.subtract(start, 1)
        is_a_term = first == values.sums.substituted(term, {t: before}, values.known)
        domain = between(before if is_a_term else start, t, stop)
        found = values.sums.maximum([t], domain, term.scaled(sign), values.known)
        if not is_a_term and first != algebra.call(repr(-sign * math.inf)):
            found = values.larger(first.scaled(sign), found)
        return found.scaled(sign)

    def solved(self, start: Expr) -> Polynomial | None:
        values, t, own, last = self.values, self.t, self.own, self.last
        base = canonical(build.add(start, self.reach - 1), values.known)
        if not holds(relation("le", base, last), values.known):
            return None
        later = values.known & between(build.add(base, 1), t, build.add(last, 1))
        throughout = values.known & between(base, t, build.add(last, 1))
        if not (candidates := self.candidates(own, later, throughout)):
            return None
        cases = list(by_cases(partial(self.changes, candidates), later, [t]))
        rows = [self.row([changes[n] for _, changes in cases]) for n in range(len(candidates))]
        for weights in _dependencies(rows):
            invariant = _combined(candidates, weights)
            rest = invariant.with_atoms(lambda atom: ZERO if atom == own else of_atom(atom))
            factor = (invariant - rest).with_atoms(lambda a: ONE if a == own else of_atom(a))
            if factor and self.is_never_zero(factor, last):
                growth = (
                    values.sums.over([t], k, _combined(c, weights), values.known) for k, c in cases
                )
                whole = self.evaluated(invariant, base, values)
                whole += values.decided(algebra.total(growth))
                whole -= self.evaluated(rest, last, values)
                return whole * algebra.inverse(self.evaluated(factor, last, values))
        return None

    def generic(self, known: Points) -> Values:
        """Unfolds the last `reach` iterations up to `t`. Before them only a count is solved."""

        def recurrent(values: Values, instance: Cell) -> Polynomial:
            outer = replace(values, recurrent=self.values.recurrent)
            if not self.is_carried(instance):
                is_inner = self.t in algebra.variables(instance)
                return of_atom(instance) if is_inner else outer.recurrent(outer, instance)
            age = build.subtract(self.t, instance.indices[self.depth])
            if holds(relation("lt", age, self.reach), values.known):
                return values.unfolded(instance)
            if not _is_a_count(instance):
                return of_atom(instance)
            return outer.recurrent(outer, instance)

        return replace(self.values, known=known, recurrent=recurrent)

    def evaluated(self, formula: Polynomial, iteration: Expr, values: Values) -> Polynomial:
        def visit(atom: Atom) -> Polynomial:
            if isinstance(atom, Cell) and isinstance(atom.source, Step) and self.is_carried(atom):
                return values.of(atom.source, atom.indices)
            if isinstance(atom, Call):
                operands = [operand.with_atoms(visit) for operand in atom.operands]
                return values.sums.call(atom.name, operands, values.known)
            return of_atom(atom)

        return values.sums.substituted(formula, {self.t: iteration}, values.known).with_atoms(visit)

    def candidates(self, own: Cell, later: Points, throughout: Points) -> list[Polynomial]:
        """Products of the other states, and then the state itself times what may scale it."""
        states, scales = [own], {ONE: None, algebra.of_integer(self.t): None}
        for state in states:
            steps = by_cases(lambda k: self.generic(k).unfolded(state), later, [self.t])  # noqa: B023
            atoms = [atom for _, value in steps for atom in value.within()]
            for atom in filter(self.is_carried, atoms):
                assert isinstance(atom, Cell)
                other = self.at(atom, self.t)
                if other not in states and throughout <= _exists(other):
                    states.append(other)
            if len(states) > _STATE_LIMIT:
                return []
            if state == own:
                scales |= dict.fromkeys(self.exponentials(own, later))
        others = [of_atom(state) for state in states[1:]]
        products = (
            prod(factors, start=scale)
            for degree in range(1, _DEGREE_LIMIT + 1 if len(scales) == 2 else 1)
            for factors in combinations_with_replacement(others, degree)
            for scale in scales
        )
        return [*products, *(of_atom(own) * scale for scale in scales)]

    def exponentials(self, own: Cell, later: Points) -> Iterator[Polynomial]:
        """Those of the carried values by which a step multiplies."""

        def now(atom: Atom) -> Polynomial:
            is_state = isinstance(atom, Cell) and self.is_carried(atom)
            return of_atom(self.at(atom, self.t) if isinstance(atom, Cell) and is_state else atom)

        for _, value in by_cases(lambda k: self.generic(k).unfolded(own), later, [self.t]):
            for atom in value.atoms:
                if not isinstance(atom, Call) or atom.name != algebra.EXP:
                    continue
                if any(map(self.is_carried, atom.operands[0].atoms)):
                    exponent = atom.operands[0].with_atoms(now)
                    powers = {dict(monomial).get(atom, 0) for monomial in value.terms} - {0}
                    for power in sorted(powers | {-power for power in powers}):
                        yield algebra.call(algebra.EXP, exponent.scaled(power))

    def changes(self, candidates: Sequence[Polynomial], known: Points) -> list[Polynomial]:
        values, before = self.generic(known), build.subtract(self.t, 1)
        return [
            self.evaluated(c, self.t, values) - self.evaluated(c, before, values)
            for c in candidates
        ]

    def row(self, changes: Sequence[Polynomial]) -> Row:
        """The terms that must cancel, in each case."""

        def is_state(atom: Atom) -> bool:
            is_step = isinstance(atom, Cell) and isinstance(atom.source, Step)
            return is_step and self.t in algebra.variables(atom)

        return {
            (number, monomial): coefficient
            for number, change in enumerate(changes)
            for monomial, coefficient in change.terms.items()
            if any(map(is_state, algebra.of_factors(monomial).within()))
        }

    def is_never_zero(self, factor: Polynomial, last: Expr) -> bool:
        """It is an exponential, or else linear in the iteration."""
        if all(algebra.is_call(atom, algebra.EXP) for atom in factor.atoms):
            return len(factor.terms) == 1
        if factor.atoms != [algebra.Number(self.t)]:
            return False
        root = (
            -factor.terms.get(frozenset(), Fraction(0))
            / (factor.terms[frozenset([(factor.atoms[0], 1)])])
        )
        return root.denominator > 1 or self.values.known <= relation("ne", last, int(root))


def _adds(step: Step) -> bool:
    """A step that only picks or copies has no polynomial form, and looking for one is slow."""
    parts = walk.subexpressions(step.value)
    return any(
        isinstance(e, ir.Op) and e.name in ("add", "sub", "mul", "div") and not is_affine(e)
        for e in parts
    )


def _is_a_count(instance: Cell) -> bool:
    assert isinstance(step := instance.source, Step)
    return step.loads() == [step.target]


def _combined(parts: Sequence[Polynomial], weights: dict[int, Fraction]) -> Polynomial:
    return algebra.total(parts[number].scaled(weight) for number, weight in weights.items())


def _dependencies(rows: Sequence[Row]) -> Iterator[dict[int, Fraction]]:
    """Weights under which a row and some before it add up to nothing, by Gaussian elimination."""
    basis: list[tuple[object, Row]] = []
    for number, given in enumerate(rows):
        row: Row = {**given, number: Fraction(1)}
        for pivot, other in basis:
            if ratio := row.get(pivot, 0) / other[pivot]:
                changed = (
                    (key, row.get(key, 0) - ratio * other.get(key, 0)) for key in row | other
                )
                row = {key: value for key, value in changed if value}
        if (pivot := next((key for key in row if not isinstance(key, int)), None)) is None:
            yield {key: value for key, value in row.items() if isinstance(key, int)}
        else:
            basis.append((pivot, row))
