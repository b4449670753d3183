"""Infers preconditions: what the sizes and integer arguments must satisfy for no guard to fail.

The inputs that are safe need not be a convex set. One call picks the convex part that holds it, and
a call outside that part asks again. Nothing here is trusted: the checker runs afterwards.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from sureloop.capture.reports import has_values
from sureloop.check.safety import terms
from sureloop.check.safety.guards import OPERATIONS_PER_FACT
from sureloop.check.safety.initialisation import doubts_of
from sureloop.check.safety.presburger import Presburger
from sureloop.check.safety.small_cases import value_of, without_lemmas
from sureloop.check.safety.symbolic import Machine, collect_conditions
from sureloop.check.safety.terms import Obligation, Origin, Path
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.extents import extent_of
from sureloop.ir.heap import operations_in
from sureloop.ir.nodes import Expr, Stmt
from sureloop.polyhedral.affine import is_affine, relation
from sureloop.polyhedral.bounds import pieces_of
from sureloop.polyhedral.sets import OutOfBudget, Points, budget, intersection

_KINDS = (
    *("bounds", "range", "assert", "precondition", "shape", "broadcast", "alias"),
    *("division", "conversion"),
)
_CORNER_LIMIT, _ROOM = 6, 3
# isl is slow on a path with many cases. Once those add up to the limit, such guards stay in place.
_FEW_CASES, _CASES_LIMIT = 8, 150

# Sums that must not be negative, each with whether a call that breaks it can fail.
Gaps = dict[Expr, bool]


@dataclass(frozen=True)
class Breach:
    """The call fails the guard, and would not if the gap were not negative."""

    guard: ir.Guard
    gap: Expr | None
    always: bool  # as does every call that gets there


class _Unassuming(Machine):
    """It goes on from a check as if there had been none, but for the preconditions."""

    def __init__(self, function: ir.Function) -> None:
        super().__init__(function)
        self.position = function.position
        self.at_entry: Path | None = None

    def execute(self, statement: Stmt, path: Path) -> Path | None:
        after = super().execute(statement, path)
        if not isinstance(statement, ir.Check):
            return after
        if statement.guard.kind == "precondition" and statement.guard.position == self.position:
            self.at_entry, self.obligations = after, []
            return after
        return path


def preconditions(function: ir.Function, sample: Mapping[str, int]) -> Gaps | Breach:
    conditions = collect_conditions(function, machine := _Unassuming(function))
    finder = _Finder(conditions.inputs.values(), sample)
    sizes = (relation("ge", conditions.inputs[size.name], 0) for size in function.sizes)
    finder.known = (intersection(sizes) & finder.solver.along(machine.at_entry).points).only(
        finder.values
    )
    prints = "print" in operations_in(function.body)
    # What safety needs comes first, so that no speculation takes its place.
    for obligation in sorted(conditions.obligations, key=lambda o: o.guard.kind == ir.SPECULATIVE):
        is_open = not terms.interval(obligation.goal.term)[0]
        if is_open and obligation.guard.kind in (*_KINDS, ir.SPECULATIVE):
            with suppress(OutOfBudget), budget(OPERATIONS_PER_FACT):
                breach = finder.meet(obligation)
                # Only a run can make such a message, or print what comes before the failure.
                if breach:
                    return finder.gaps if has_values(breach.guard.recipe) or prints else breach
    return finder.gaps


def for_initialisation(function: ir.Function, sample: Mapping[str, int]) -> Gaps:
    """For instance, a loop must run at least once if what follows reads its variable."""
    inputs = [var for var in function.sizes + function.scalars if var.name in sample]
    finder = _Finder(inputs, sample)
    for doubt in doubts_of(function):
        with suppress(OutOfBudget), budget(OPERATIONS_PER_FACT):
            finder.exclude(doubt.only(inputs) & finder.known, is_needed=True)
    return finder.gaps


def simplest(gaps: Gaps, sizes: Iterable[ir.Var]) -> tuple[list[Expr], Gaps]:
    """The gaps that are always 0, and those of the others that the rest do not imply."""
    natural = intersection(relation("ge", size, 0) for size in sizes)
    kept = dict(gaps)
    with suppress(OutOfBudget), budget(OPERATIONS_PER_FACT):
        linear = {gap: relation("ge", gap, 0) for gap in gaps if is_affine(gap)}
        known = natural & intersection(linear.values())
        zeros = [gap for gap in linear if not known & relation("gt", gap, 0)]
        for gap in sorted(linear, key=gaps.__getitem__):
            others = (o for o in linear if o in kept and o != gap and gaps[o] >= gaps[gap])
            if natural & intersection(map(linear.__getitem__, others)) <= linear[gap]:
                del kept[gap]
        return zeros, kept
    return [], kept


class _Finder:
    def __init__(self, inputs: Iterable[ir.Var], sample: Mapping[str, int]) -> None:
        self.values = {var: sample[var.name] for var in inputs if var.name in sample}
        self.solver, self.known = Presburger(), intersection([])
        self.gaps: Gaps = {}
        self.cases = 0

    def add(self, gap: Expr, is_needed: bool) -> None:
        if walk.variables(gap) and extent_of(gap) is not None:
            self.gaps[gap] = is_needed or self.gaps.get(gap, False)
            if is_affine(gap):
                self.known &= relation("ge", gap, 0)

    def meet(self, obligation: Obligation) -> Breach | None:
        guard, path, goal = obligation.guard, obligation.path, obligation.goal
        sides = self.solver.along(path), self.solver.where(goal.facts)
        if (cases := math.prod(side.points.raw.n_basic_set() for side in sides)) > _FEW_CASES:
            self.cases += cases
            if self.cases > _CASES_LIMIT:
                return None
        reached = sides[0] & sides[1]
        failing = reached & self.solver.where([build.negate(goal.term)])
        if not failing.points & self.known:
            return None
        inputs = (failing.possible() & self.known).only(self.values)
        is_exact = path.exact and failing.exact and not failing.depend_on_data
        inside = self.exclude(inputs, is_needed=is_exact and guard.kind != ir.SPECULATIVE)
        if inside is None:
            return None
        if not is_exact:
            return self.at_corners(obligation)
        always = (reached.possible() & self.known).only(self.values) <= inputs
        if guard.kind == ir.SPECULATIVE:
            # Calls that would meet it should not have to share this one's slower code.
            for gap in () if always else inside:
                self.add(gap, is_needed=False)
            return None
        cause = max(inside, key=_generality, default=None)
        return Breach(guard, cause and build.subtract(-1, cause), always)

    def exclude(self, inputs: Points, is_needed: bool) -> list[Expr] | None:
        """Rules them out, or else returns the gaps around a piece of them that has the call."""
        simple = pieces_of(inputs.given(self.known)) if inputs else []
        pieces = [[gap for comparison in piece for gap in _gaps(comparison)] for piece in simple]
        broken = [[gap for gap in piece if self.value(gap) < 0] for piece in pieces]
        if [] in broken:
            return [gap for gap in pieces[broken.index([])] if _is_modest(gap)]
        for gaps in broken:
            self.add(build.subtract(-1, max(gaps, key=_generality)), is_needed)
        return None

    def value(self, term: Expr) -> int:
        value = value_of(term, self.values)
        assert value is not None
        return value

    def at_corners(self, obligation: Obligation) -> Breach | None:
        """An index that multiplies variables is most likely at its worst where its loops end."""
        path, goal, guard = obligation.path, obligation.goal, obligation.guard
        hypotheses = without_lemmas(path.hypotheses())
        loops = dict(filter(None, map(_loop_of, hypotheses)))  # the innermost first
        for gap in _gaps(goal.term):
            corners = [walk.substitute(gap, at) for at in _corners(gap, loops)]
            if not corners or not set(walk.variables(*corners)) <= self.values.keys():
                continue
            # At small sizes corners tie, or the loops are empty.
            roomy = {var: v + _ROOM * (v >= 0) for var, v in self.values.items()}
            worst = build.tidy(min(corners, key=lambda corner: value_of(corner, roomy) or 0))
            if self.value(worst) >= 0:
                self.add(worst, guard.kind != ir.SPECULATIVE)
            elif path.exact and guard.kind != ir.SPECULATIVE:
                failing = build.all_of([*hypotheses, build.compare("lt", gap, 0)])
                cases = (walk.substitute(failing, at) for at in _corners(failing, loops))
                if any(value_of(case, self.values) for case in cases):
                    return Breach(guard, worst, always=False)
        return None


def _gaps(condition: Expr) -> list[Expr]:
    """Sums that are not negative wherever the condition holds."""
    match condition:
        case ir.Op("both", parts):
            return [gap for part in parts for gap in _gaps(part)]
        case ir.Op("le" | "lt" | "ge" | "gt" | "eq" as name, (left, right)):
            gap = build.subtract(*((right, left) if name[0] == "l" else (left, right)))
            return [gap, build.scale(gap, -1)] if name == "eq" else [build.add(gap, -("t" in name))]
    return []


def _generality(gap: Expr) -> tuple[int, bool]:
    """It says more that one length is below another than that a loop has an iteration."""
    parts = build.linear_terms(gap)
    parts.pop(build.ONE, 0)
    return len(walk.variables(gap)), min(parts.values(), default=0) < 0


def _is_modest(gap: Expr) -> bool:
    """Otherwise it only comes of the range of a type."""
    return abs(build.linear_terms(gap).get(build.ONE, 0)) < 2**30


def _loop_of(condition: Expr) -> tuple[ir.Var, tuple[Expr, Expr]] | None:
    match condition:
        case ir.Op("both", (ir.Op("le", (start, index)), ir.Op("lt", (same, stop)))):
            if isinstance(index, terms.Symbol) and index is same and index.origin is Origin.INDEX:
                return index, (start, build.subtract(stop, 1))
    return None


def _corners(term: Expr, loops: Mapping[ir.Var, tuple[Expr, Expr]]) -> Iterator[dict[ir.Var, Expr]]:
    used = set(walk.variables(term))
    for index, ends in loops.items():
        used.update(walk.variables(*ends) if index in used else ())
    indices = [index for index in reversed(list(loops)) if index in used]
    for sides in product((0, 1), repeat=len(indices)) if len(indices) <= _CORNER_LIMIT else ():
        at: dict[ir.Var, Expr] = {}
        for index, side in zip(indices, sides, strict=True):
            at[index] = walk.substitute(loops[index][side], at)
        yield at
