"""Proves that two checked functions with one signature fail alike, and otherwise agree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import z3

from sureloop.equiv.arithmetic import Exact, Opaque, Real, SignedNans, Term, Unrounded
from sureloop.equiv.circuits import holds_as_circuit
from sureloop.equiv.effort import Effort, Spent
from sureloop.equiv.flattening import CONTRACT, HORIZON, Step, flattened
from sureloop.equiv.indices import truth
from sureloop.equiv.lumping import lumps_of
from sureloop.equiv.pairing import Pairing, pairings
from sureloop.equiv.questions import Question
from sureloop.equiv.reals.proof import have_one_normal_form
from sureloop.equiv.systems import System
from sureloop.equiv.terms import Instance, Specialisation
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
from sureloop.language.sizes import SIZE_LIMIT
from sureloop.polyhedral import bounds
from sureloop.polyhedral.accesses import span
from sureloop.polyhedral.affine import between, is_affine, points, relation
from sureloop.polyhedral.sets import ALL, OutOfBudget, Points, budget, intersection

_OPERATIONS, _QUICK_STEPS, _THOROUGH_STEPS = 100_000_000, 5_000_000, 12_000_000
_WIDTHS, _FAILURE_PARTNERS = (1, 4), 12

Assumed = Mapping[Step, Sequence[Pairing]]
Claim = Callable[[Question, Instance], tuple[Term, tuple[Term, Term] | None]]


@dataclass
class Proof:
    """`doubts` are the questions that Z3 refuted. Their models may be counterexamples."""

    holds: bool = False
    may_not_end: bool = False
    by: str = "z3"
    doubts: list[Question] = field(default_factory=list)


def prove(
    first: ir.Function,
    second: ir.Function,
    over_reals: bool,
    when: Expr | None = None,
    compares_failures: bool = True,
) -> Iterator[Proof]:
    """A quick attempt, and then a thorough one.

    `when` is a condition on the first function's sizes. It is assumed where it is affine.
    """
    prover = None
    for is_thorough in (False, True):
        proof = Proof()
        with suppress(OutOfBudget, Spent, RecursionError), budget(_OPERATIONS):
            prover = prover or _Prover(first, second, over_reals, when, compares_failures)
            proof.doubts, proof.may_not_end = prover.doubts, prover.may_not_end
            proof.holds = any(prover.attempts(is_thorough))
        yield proof


def prove_values(first: ir.Function, second: ir.Function) -> Iterator[Proof]:
    """Likewise, that they agree over the reals wherever both return and no divisor is zero."""
    holds = False
    with suppress(OutOfBudget, RecursionError), budget(_OPERATIONS):
        prover = _Prover(first, second, True, None, False)
        holds = have_one_normal_form(prover.systems[0], prover.systems[1], prover.known)
    yield from [Proof(True, by="algebra")] if holds else prove(first, second, True, None, False)


class _Prover:
    def __init__(
        self,
        first: ir.Function,
        second: ir.Function,
        over_reals: bool,
        when: Expr | None,
        compares_failures: bool,
    ) -> None:
        self.compares_failures = compares_failures
        self.function, self.over_reals, self.doubts = first, over_reals, list[Question]()
        # Where only one side may reorder an operation, their results can differ.
        self.keeps_looseness = not over_reals and not (first.fast and second.fast)
        programs = flattened(first, first), flattened(second, first)
        self.may_not_end = any(program.may_not_end for program in programs)
        parts = walk.subexpressions(*(step.value for p in programs for step in p.steps))
        self.reads_signs = any(map(_may_read_a_sign, parts))
        self.always = _ranges(first) & (points(when) if when and is_affine(when) else ALL)
        self.known = self.always & programs[0].assumed & programs[1].assumed
        results = [_result(array) for array in first.arrays if array.intent is not Intent.IN]
        lumps = lumps_of(programs)
        self.systems = [System(program, results, lumps, self.always) for program in programs]
        self.levels: Sequence[type[Opaque]] = ()

    def attempts(self, is_thorough: bool) -> Iterator[bool]:
        self.effort = Effort(_THOROUGH_STEPS if is_thorough else _QUICK_STEPS)
        self.context, systems = self.effort.context, self.systems
        if self.over_reals:
            self.levels = (Opaque, Real) if is_thorough else (Real,)
            yield from self._both_ways(*(s if is_thorough else s.with_sums() for s in systems))
            return
        if self.reads_signs:
            self.levels = (SignedNans,)
            yield from self._both_ways(*systems)
            return
        ladder = Opaque, Unrounded, Exact
        for self.levels in (ladder[:2], ladder) if is_thorough else (ladder[:1],):
            yield from self._both_ways(*systems)

    def _both_ways(self, first: System, second: System) -> Iterator[bool]:
        orders = [(a, b) for a, b in ((first, second), (second, first)) if a.cuts]
        for width in _WIDTHS if orders else _WIDTHS[:1]:
            for ours, theirs in orders or [(first, second)]:
                guesses = {step: pairings(step, ours, theirs, width) for step in ours.cuts}
                yield self._agree(ours, theirs, self._inductive(ours, theirs, guesses))

    def _inductive(self, ours: System, theirs: System, guesses: Assumed) -> Assumed:
        """Drops each guess that the rest do not keep true, until none is dropped."""

        def is_kept(pairing: Pairing) -> bool:
            def claim(question: Question, at: Instance) -> tuple[Term, tuple[Term, Term]]:
                terms, other = question.terms, question.partner(at, pairing, theirs)
                sides = terms.definition(at), terms.value(other)
                return z3.And(terms.exists(other), sides[0] == sides[1]), sides

            return self._holds(ours, pairing.step, claim, theirs, guesses, is_inductive=True)

        while (kept := {s: [*filter(is_kept, own)] for s, own in guesses.items()}) != guesses:
            guesses = kept
        return guesses

    def _agree(self, ours: System, theirs: System, assumed: Assumed) -> bool:
        def gives_the_same(step: Step, other: Step) -> bool:
            def claim(question: Question, at: Instance) -> tuple[Term, tuple[Term, Term]]:
                sides = (
                    question.terms.value(at),
                    question.terms.value(Instance(theirs, other, at.indices)),
                )
                return sides[0] == sides[1], sides

            return self._holds(ours, step, claim, theirs, assumed)

        def fails_only_with(step: Step, own: System, other: System) -> bool:
            def claim(question: Question, at: Instance) -> tuple[Term, None]:
                terms, guesses = question.terms, pairings(step, own, other, _FAILURE_PARTNERS)
                partners = [question.partner(at, guess, other) for guess in guesses]
                also = [z3.And(terms.exists(each), terms.value(each)) for each in partners]
                return z3.Or(z3.Not(terms.value(at)), *also), None

            # Preconditions are compared where they fail too, so nothing proved above holds there.
            return self._holds(
                own, step, claim, theirs, {} if step.failure == CONTRACT else assumed
            )

        return all(map(gives_the_same, ours.results, theirs.results)) and all(
            fails_only_with(step, own, other)
            for own, other in ((ours, theirs), (theirs, ours))
            for step in own.steps
            if step.failure and self.compares_failures
        )

    def _holds(
        self,
        system: System,
        step: Step,
        claim: Claim,
        theirs: System,
        assumed: Assumed,
        is_inductive: bool = False,
    ) -> bool:
        """For every instance of the step."""
        known = self.always if step.failure == CONTRACT else self.known
        for level in self.levels:
            fixed = self._parameters(known)
            terms = Specialisation(self.effort, level, self.function, fixed, self.keeps_looseness)
            at = Instance(system, step, tuple(z3.FreshInt(ctx=self.context) for _ in step.loops))
            question = Question(terms, theirs, assumed, at if is_inductive else None)
            test = build.all_of(bounds.conditions(known))
            question.facts += truth(test, fixed, self.context), terms.exists(at)
            goal, sides = claim(question, at)
            is_bits = level in (Unrounded, Exact) and sides and not terms.unknowns
            if (is_bits and holds_as_circuit(goal, self.effort)) or question.follows(goal, sides):
                return True
            if question.model and level not in (Opaque, SignedNans):
                self.doubts.append(question)
        return False

    def _parameters(self, known: Points) -> dict[ir.Var, Term]:
        """One that can have only one value is that number, so that loops over it unroll."""
        found = {}
        for number, var in enumerate((HORIZON, *_integers(self.function))):
            low = known.lowest(var) if var is not HORIZON else None
            is_fixed = low is not None and low == known.highest(var)
            found[var] = (
                z3.IntVal(low, self.context) if is_fixed else z3.Int(f"n{number}", self.context)
            )
        return found


def _may_read_a_sign(expr: Expr) -> bool:
    return isinstance(expr, ir.Op) and expr.name in ("copysign", "float_bits")


def _integers(function: ir.Function) -> list[ir.Var]:
    return [var for var in (*function.sizes, *function.scalars) if not var.type.is_float]


def _ranges(function: ir.Function) -> Points:
    def limits(var: ir.Var) -> Points:
        ends = (0, SIZE_LIMIT) if var in function.sizes else (var.type.lowest, var.type.highest + 1)
        return between(build.integer(ends[0]), var, build.integer(ends[1]))

    return intersection(map(limits, _integers(function))) & relation("ge", HORIZON, 0)


def _result(array: ir.Array) -> Step:
    axes = tuple(ir.Var("cell") for _ in array.shape)
    box = intersection(span(a, build.ZERO, n) for a, n in zip(axes, array.shape, strict=True))
    return Step(axes, (), box, None, ir.Load(array, axes))
