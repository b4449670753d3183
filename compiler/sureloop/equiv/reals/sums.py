"""The normal form of a sum over an affine set.

    sum over t, d of 2 * y * x[32 * t + d]    ->    2 * y * (sum over k of x[k])

A sum is spread over its terms, takes in the sums inside it, counts the indices that it reads, and
splits into independent factors. Each result holds for the values that `known` allows.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from math import prod

from sureloop.equiv.reals import polynomials as algebra
from sureloop.equiv.reals.polynomials import (
    ONE,
    ZERO,
    Atom,
    Call,
    Cell,
    Maximum,
    Monomial,
    Number,
    Polynomial,
    Sum,
    TooHard,
    of_atom,
    of_factors,
)
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.printer import show
from sureloop.polyhedral import bounds
from sureloop.polyhedral.affine import between, equal, points, relation
from sureloop.polyhedral.sets import Points, intersection

_PEELED_LIMIT, _STEP_LIMIT = 8, 50_000

Variables = Sequence[ir.Var]


def canonical(index: Expr, known: Points) -> Expr:
    """A number, if it can have only one value."""

    def resolved(part: Expr) -> Expr:
        if isinstance(part, ir.Op) and part.name in ("min", "max", "select"):
            return next((s for s in part.args[-2:] if known <= relation("eq", part, s)), part)
        return part

    value, index = ir.Var("value"), walk.rewrite(index, resolved)
    own = known & relation("eq", value, index)
    if (lowest := own.lowest(value)) is not None and lowest == own.highest(value):
        return build.integer(lowest)
    return build.from_terms(
        dict(sorted(build.linear_terms(index).items(), key=lambda t: show(t[0])))
    )


def interval(domain: Points, var: ir.Var, known: Points) -> tuple[Expr, Expr] | None:
    """A start and a stop, not in the wrong order, between which are just the domain's values."""

    def extreme(sign: int) -> Expr | None:
        other = ir.Var("other")
        own = (domain & known & relation("eq", other, build.scale(var, sign))).for_some([var])
        return bounds.only_value(own.greatest([other]).given(known), other)

    lowest, highest = extreme(-1), extreme(1)
    if lowest is None or highest is None:
        return None
    start, stop = canonical(build.scale(lowest, -1), known), canonical(build.add(highest, 1), known)
    is_exact = _same(between(start, var, stop), domain, known)
    return (start, stop) if is_exact and known <= relation("le", start, stop) else None


def _same(first: Points, second: Points, known: Points) -> bool:
    return first & known <= second and second & known <= first


@cache
def _bound(height: int, number: int) -> ir.Var:
    """A sum is higher than those inside it, so no variable is captured."""
    return ir.Var(f"k{height}_{number}")


class Sums:
    """Equal domains get one test, which makes equal sums one atom."""

    def __init__(self) -> None:
        self.tests: dict[tuple[ir.Var, ...], list[tuple[Points, Expr]]] = {}
        self.instances: dict[object, list[Cell]] = {}
        self.steps = 0

    def first_spelling(self, instance: Cell, known: Points) -> Cell:
        """isl has many ways to write the last iteration of a block."""
        seen = self.instances.setdefault(instance.source, [])
        seen += [instance] * (instance not in seen)
        return next(own for own in seen if known <= equal(own.indices, instance.indices))

    def spend(self) -> None:
        self.steps += 1
        if self.steps > _STEP_LIMIT:
            raise TooHard

    def substituted(
        self, value: Polynomial, values: Mapping[ir.Var, Expr], known: Points
    ) -> Polynomial:
        return self._rewritten(value, set(values), lambda e: walk.substitute(e, values), known)

    def _rewritten(
        self, value: Polynomial, used: set[ir.Var], change: Callable[[Expr], Expr], known: Points
    ) -> Polynomial:
        """Changes the indices that mention any of `used`."""

        def visit(atom: Atom) -> Polynomial:
            if used.isdisjoint(algebra.variables(atom)):
                return of_atom(atom)
            self.spend()
            match atom:
                case Number(index):
                    return algebra.of_integer(canonical(change(index), known))
                case Cell(source, indices):
                    return of_atom(
                        Cell(source, tuple(canonical(change(i), known) for i in indices))
                    )
                case Call(name, operands):
                    return self.call(name, [own.with_atoms(visit) for own in operands], known)
            fresh = {var: ir.Var(var.name) for var in atom.variables}
            domain = points(change(walk.substitute(atom.test, fresh)))

            def opened(index: Expr) -> Expr:
                return change(walk.substitute(index, fresh))

            term = self._rewritten(atom.term, used | set(fresh), opened, known & domain)
            fold = self.over if isinstance(atom, Sum) else self.maximum
            return fold([*fresh.values()], domain, term, known)

        return value.with_atoms(visit)

    def call(self, name: str, operands: Sequence[Polynomial], known: Points) -> Polynomial:
        return algebra.call(name, *(self.from_zero(operand, known) for operand in operands))

    def over(self, bound: Variables, domain: Points, term: Polynomial, known: Points) -> Polynomial:
        if not domain & known:
            return ZERO
        parts = term.terms.items()
        return algebra.total(self._of(bound, domain, m, known).scaled(own) for m, own in parts)

    def _of(
        self, bound: Variables, domain: Points, monomial: Monomial, known: Points
    ) -> Polynomial:
        self.spend()
        inside = [f for f in monomial if not algebra.variables(f[0]).isdisjoint(bound)]
        outside, term = of_factors(monomial.difference(inside)), of_factors(inside)
        for inner in term.atoms:
            if isinstance(inner, Sum) and dict(inside)[inner] > 0:
                fresh: dict[ir.Var, Expr] = {}
                more = [ir.Var(var.name) for var in inner.variables]
                fresh |= zip(inner.variables, more, strict=True)
                domain &= points(walk.substitute(inner.test, fresh))
                rest = of_factors([*inside, (inner, -1)])
                term = rest * self.substituted(inner.term, fresh, known & domain)
                return outside * self.over([*bound, *more], domain, term, known)
        indices = [i for atom in term.within() if isinstance(atom, Cell) for i in atom.indices]
        hidden = [var for var in bound if var not in indices]
        for var in (*hidden, *bound):
            if (value := bounds.only_value((domain & known).given(known), var)) is not None:
                domain = (domain & known).for_some([var])
                term = self.substituted(term, {var: value}, known & domain)
                return outside * self.over([v for v in bound if v is not var], domain, term, known)
        for index in sorted(indices, key=lambda own: (len(walk.variables(own)), show(own))):
            key = ir.Var("key")
            keyed = domain & known & relation("eq", key, index)
            for var in (var for var in hidden if var in walk.variables(index)):
                if (value := bounds.only_value(keyed, var)) is None:
                    continue

                def change(own: Expr, old: Expr = index, new: Expr = key) -> Expr:
                    return new if own == old else walk.substitute(own, {var: value})  # noqa: B023

                domain, others = keyed.for_some([var]), [v for v in bound if v is not var]
                term = self._rewritten(term, {var}, change, known & domain)
                return outside * self.over([*others, key], domain, term, known)
        return outside * prod(self._factors(bound, domain & known, term, known), start=ONE)

    def _factors(
        self, bound: Variables, domain: Points, term: Polynomial, known: Points
    ) -> Iterator[Polynomial]:
        groups = [{var} for var in bound]
        for used in map(algebra.variables, term.atoms):
            joined = set[ir.Var]().union(*(group for group in groups if group & used))
            groups = [*(group for group in groups if not group & used), joined]
        somewhere = domain.for_some(bound)
        parts = [domain.for_some(v for v in bound if v not in g).given(somewhere) for g in groups]
        if not intersection(parts) & somewhere <= domain:
            groups, parts = [set(bound)], [domain.given(somewhere)]
        if not intersection(parts) & known <= somewhere:
            yield self._atom([], somewhere, ONE, known)
        (monomial,) = term.terms
        for group, part in zip(groups, parts, strict=True):
            own = of_factors(f for f in monomial if algebra.variables(f[0]) & group)
            yield self._atom([var for var in bound if var in group], part, own, known)

    def _atom(
        self, bound: Variables, domain: Points, term: Polynomial, known: Points
    ) -> Polynomial:
        if term == ONE and len(bound) == 1 and (ends := interval(domain, bound[0], known)):
            return algebra.of_integer(build.subtract(ends[1], ends[0]))
        own, test, term = self._named(bound, domain, term, known)
        return algebra.total(
            of_atom(Sum(own, test, of_factors(monomial))).scaled(coefficient)
            for monomial, coefficient in term.terms.items()
        )

    def maximum(
        self, bound: Variables, domain: Points, term: Polynomial, known: Points
    ) -> Polynomial:
        if (only := bounds.only_value((domain & known).given(known), bound[0])) is not None:
            return self.substituted(term, {bound[0]: only}, known)
        return of_atom(Maximum(*self._named(bound, domain, term, known)))

    def _named(
        self, bound: Variables, domain: Points, term: Polynomial, known: Points
    ) -> tuple[tuple[ir.Var, ...], Expr, Polynomial]:
        atoms = list(term.within())

        def uses(var: ir.Var) -> list[tuple[str, int]]:
            cells = (a for a in atoms if isinstance(a, Cell) and isinstance(a.source, ir.Array))
            return sorted(
                (algebra.spelling(Cell(cell.source, ())), axis)
                for cell in cells
                for axis, index in enumerate(cell.indices)
                if index is var
            )

        height = sum(isinstance(atom, Sum | Maximum) for atom in atoms)
        names = {var: _bound(height, n) for n, var in enumerate(sorted(bound, key=uses))}
        domain, own = domain.rename(names), tuple(names.values())
        term = self.substituted(term, dict(names), known & domain)
        seen = self.tests.setdefault(own, [])
        if not (test := next((t for other, t in seen if _same(other, domain, known)), None)):
            simple = domain.given(known)
            seen.append((simple, test := build.all_of(bounds.conditions(simple))))
        return own, test, term

    def _joined(self, value: Polynomial, known: Points) -> Polynomial:
        """Sums of one term over disjoint domains, such as the even and the odd, become one."""
        seen: dict[object, tuple[Sum, Points]] = {}
        for monomial, coefficient in value.terms.items():
            for atom in (a for a, power in monomial if power == 1 and isinstance(a, Sum)):
                rest, domain = monomial - {(atom, 1)}, points(atom.test)
                other, theirs = seen.setdefault(
                    (rest, coefficient, atom.variables, atom.term), (atom, domain)
                )
                if other is not atom and not domain & theirs & known:
                    fresh = {var: ir.Var(var.name) for var in atom.variables}
                    both = (domain | theirs).rename(fresh)
                    term = self.substituted(atom.term, dict(fresh), known & both)
                    gain = (
                        self.over([*fresh.values()], both, term, known)
                        - of_atom(atom)
                        - of_atom(other)
                    )
                    return self._joined(
                        value + (gain * of_factors(rest)).scaled(coefficient), known
                    )
        return value

    def from_zero(self, value: Polynomial, known: Points) -> Polynomial:
        """Sums over intervals become differences of sums from 0, so that neighbours join up."""

        def visit(atom: Atom) -> Polynomial:
            if not isinstance(atom, Sum) or len(atom.variables) != 1 or _divides(atom.term):
                return of_atom(atom)
            var = ir.Var("key")
            domain = points(walk.substitute(atom.test, {atom.variables[0]: var}))
            ends = interval(domain, var, known)
            if not ends or not known <= relation("ge", ends[0], 0):
                return of_atom(atom)
            return self._up_to(atom, ends[1], known) - self._up_to(atom, ends[0], known)

        return self._joined(value, known).with_atoms(visit)

    def _up_to(self, atom: Sum, stop: Expr, known: Points) -> Polynomial:
        def at(index: Expr, where: Points = known) -> Polynomial:
            return self.substituted(atom.term, {atom.variables[0]: index}, where)

        terms = build.linear_terms(stop)
        shift = terms.pop(build.ONE, 0)
        is_plain = all(isinstance(term, ir.Var) for term in terms) and abs(shift) <= _PEELED_LIMIT
        if not is_plain or not known <= relation("ge", build.from_terms(terms), 0):
            shift = 0
        stop, var = build.subtract(stop, shift), ir.Var("key")
        domain = between(build.ZERO, var, stop)
        peeled = algebra.total(at(build.add(stop, i)) for i in range(min(shift, 0), max(shift, 0)))
        whole = self.over([var], domain, at(var, known & domain), known) if known & domain else ZERO
        return whole + peeled if shift > 0 else whole - peeled


def _divides(term: Polynomial) -> bool:
    """A divisor may be zero outside the sum's own domain."""
    negative = (atom for monomial in term.terms for atom, power in monomial if power < 0)
    return any(not algebra.is_call(atom, algebra.EXP) for atom in negative) or any(
        algebra.is_call(atom, algebra.INVERSE) for atom in term.within()
    )
