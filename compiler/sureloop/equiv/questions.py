"""One question for Z3, which gets the definitions of recurrences as it needs them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product, zip_longest
from typing import Any

import z3

from sureloop.equiv.arithmetic import Term
from sureloop.equiv.dataflow import KEY
from sureloop.equiv.flattening import Step
from sureloop.equiv.indices import number
from sureloop.equiv.pairing import Pairing
from sureloop.equiv.systems import System
from sureloop.equiv.terms import Instance, Specialisation

_UNFOLDINGS_ASKED_AT, _UNFOLDED_LIMIT, _SUM_PAIR_LIMIT = (1, 2, 4, 8), 80, 16


class Question:
    """With `before`, pairings are assumed only of the instances that precede it: an induction."""

    def __init__(
        self,
        terms: Specialisation,
        theirs: System,
        assumed: Mapping[Step, Sequence[Pairing]],
        before: Instance | None,
    ) -> None:
        self.terms, self.theirs, self.assumed, self.before = terms, theirs, assumed, before
        self.facts: list[Term] = []
        self.model: Any = None  # of the last question that Z3 refuted
        self.is_spent = False

    def partner(self, instance: Instance, pairing: Pairing, system: System) -> Instance:
        values = self.terms.values_at(instance)
        return self.terms.instance(system, pairing.partner, pairing.indices, values)

    def follows(self, goal: Term, sides: tuple[Term, Term] | None = None) -> bool:
        """`sides` are two values that the goal says are equal."""
        terms, seen = self.terms, 0
        for unfoldings in range(max(_UNFOLDINGS_ASKED_AT) + 1):
            fresh = terms.unknowns[seen:]
            paired = [instance for instance in fresh if self.assumed.get(instance.step)]
            self.facts += [fact for instance in paired for fact in self._hypotheses(instance)]
            pending = [instance for instance in fresh if not self.assumed.get(instance.step)]
            is_last = not pending or len(terms.done) > _UNFOLDED_LIMIT and unfoldings > 0
            if is_last or unfoldings in _UNFOLDINGS_ASKED_AT:
                self._relate_sums(sides)
                if self._holds(goal):
                    return True
                if is_last or self.is_spent:
                    return False
            seen = len(terms.unknowns)
            for instance in pending:
                same = terms.value(instance) == terms.definition(instance)
                self.facts.append(z3.Implies(terms.exists(instance), same))
        return False

    def _hypotheses(self, instance: Instance) -> Iterator[Term]:
        terms = self.terms
        applies = [terms.exists(instance)]
        applies += [self._precedes(instance, self.before)] if self.before else []
        for pairing in self.assumed[instance.step]:
            other = self.partner(instance, pairing, self.theirs)
            same = z3.And(terms.exists(other), terms.value(instance) == terms.value(other))
            yield z3.Implies(z3.And(applies), same)

    def _precedes(self, first: Instance, second: Instance) -> Term:
        context = self.terms.context
        times = (
            [number(part, self.terms.values_at(instance), context) for part in instance.step.time]
            for instance in (first, second)
        )
        found = z3.BoolVal(False, context)
        for a, b in reversed(list(zip_longest(*times, fillvalue=0))):
            found = z3.Or(a < b, z3.And(a == b, found))
        return found

    def _relate_sums(self, sides: tuple[Term, Term] | None) -> None:
        sums = list(self.terms.sums.values())
        ours = [total for total, at, _ in sums if at.system is not self.theirs]
        others = [total for total, at, _ in sums if at.system is self.theirs]
        pairs = list(product(ours, others))[:_SUM_PAIR_LIMIT]
        for left, right in pairs + ([sides] if sums and sides and z3.is_real(sides[0]) else []):
            if self._cancels(left - right, sums):
                self.facts.append(left == right)

    def _cancels(self, gap: Term, sums: Sequence[Any]) -> bool:
        """A function that is additive in the sums is zero, if it is so for each key's terms."""
        context = self.terms.context

        def given(values: Sequence[Term]) -> Term:
            return z3.substitute(gap, *zip((total for total, *_ in sums), values, strict=True))

        key = [z3.FreshInt(ctx=context) for _ in KEY]
        some, more = ([z3.FreshReal(ctx=context) for _ in sums] for _ in "ab")
        both = [a + b for a, b in zip(some, more, strict=True)]
        each = [self.terms.generic_term(at, source, key) for _, at, source in sums]
        return self._holds(given(each) == 0) and self._holds(
            given(both) == given(some) + given(more)
        )

    def _holds(self, goal: Term) -> bool:
        solver = z3.Solver(ctx=self.terms.context)
        facts = self.facts + self.terms.arithmetic.facts
        answer = self.terms.effort.check(solver, *facts, z3.Not(goal))
        self.is_spent |= answer == z3.unknown
        if answer == z3.sat:
            self.model = self._small_model(solver)
        return bool(answer == z3.unsat)

    def _small_model(self, solver: Any) -> Callable[[], Any]:
        def model() -> Any:
            sizes = [self.terms.fixed[size] for size in self.terms.function.sizes]
            for most in (4, 100, 100_000):
                if solver.check(*(size <= most for size in sizes)) == z3.sat:
                    return solver.model()
            return None

        return model
