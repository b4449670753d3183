"""Finds the largest set of guessed invariants that prove one another (the Houdini algorithm)."""

from dataclasses import dataclass

from sureloop.check.safety import terms
from sureloop.check.safety.guesses import guess_invariants
from sureloop.check.safety.smt import Z3, Question
from sureloop.check.safety.terms import Cycle, Guess, Known, Moment, facts_of
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL


@dataclass(frozen=True)
class Invariant:
    """`starts` names the values that scalars had before the loop."""

    cycle: Cycle
    condition: Expr
    starts: dict[ir.Array, ir.Var]

    def at(self, moment: Moment) -> Known | None:
        """None if it mentions a scalar of which nothing is known there."""
        cycle, used = self.cycle, []
        values = {var: cycle.owed[0].scalars[array] for array, var in self.starts.items()}
        if isinstance(cycle.loop, ir.For) and moment.index:
            values[cycle.loop.index] = moment.index

        def look_up(expr: Expr) -> Expr:
            if isinstance(expr, ir.Var):
                used.append(values.get(expr) or cycle.values[expr])
            elif isinstance(expr, ir.Load):
                used.append(
                    (moment if expr.array in self.starts else cycle.owed[0]).scalars[expr.array]
                )
            else:
                return expr
            return used[-1].term

        try:
            return Known(walk.rewrite(self.condition, look_up), facts_of(*used))
        except KeyError:
            return None


class Invariants:
    def __init__(self, cycles: list[Cycle], z3: Z3) -> None:
        self.cycles, self.z3 = cycles, z3
        self.questions: dict[Cycle, list[Question]] = {}
        self.proved: dict[Guess, Invariant] = {}
        self.used: dict[Guess, Invariant] = {}

    def infer(self) -> None:
        """Fill the loops' lemmas, once. Each nest is settled before the next."""
        nests: list[list[Cycle]] = []
        for cycle in self.cycles:
            if cycle.is_outermost:
                nests.append([])
            nests[-1].append(cycle)
        self.cycles = []
        for nest in nests:
            self.settle(nest, self.proved)

    def settle(self, nest: list[Cycle], alive: dict[Guess, Invariant]) -> None:
        own = {cycle: _guesses(cycle) for cycle in nest}
        for cycle, guesses in own.items():
            alive |= guesses
            _fill_lemmas(cycle, guesses)
        for cycle, guesses in own.items():
            self.questions[cycle] = [self.ask(guesses, moment) for moment in cycle.owed]
        before = -1
        while before != (before := len(alive)):
            for cycle, guesses in own.items():
                for question in self.questions[cycle]:
                    while false := question.doubtful([g for g in guesses if g in alive], alive):
                        for guess in false:
                            del alive[guess], guesses[guess]
        for cycle, guesses in own.items():
            _fill_lemmas(cycle, guesses)

    def ask(self, guesses: dict[Guess, Invariant], moment: Moment) -> Question:
        goals = {guess: each.at(moment) or Known(build.FALSE) for guess, each in guesses.items()}
        hypotheses = (*facts_of(*goals.values()), *moment.path.hypotheses())
        return self.z3.ask({guess: goal.term for guess, goal in goals.items()}, hypotheses)

    def use(self, guesses: list[Guess]) -> None:
        """Note that a proof needs these, and so whatever their own proofs need."""
        pending = list(guesses)
        while pending:
            if (guess := pending.pop()) not in self.used:
                self.used[guess] = self.proved[guess]
                for question in self.questions[self.used[guess].cycle]:
                    needs = question.proof(guess, self.used)
                    needs = question.proof(guess, self.proved) if needs is None else needs
                    pending += (
                        [g for g in question.flags if g in self.proved] if needs is None else needs
                    )


def _guesses(cycle: Cycle) -> dict[Guess, Invariant]:
    starts = {array: ir.Var(f"first {array.name}") for array in cycle.changed}
    conditions = guess_invariants(cycle, starts)
    return {Guess("guess", BOOL, range=(0, 1)): Invariant(cycle, c, starts) for c in conditions}


def _fill_lemmas(cycle: Cycle, guesses: dict[Guess, Invariant]) -> None:
    for moment, lemma in cycle.assumed:
        holds = {guess: known for guess, each in guesses.items() if (known := each.at(moment))}
        facts = [fact for fact in facts_of(*holds.values()) if fact is not lemma]
        lemma.parts[:] = [
            terms.implies(guess, known.term) for guess, known in holds.items()
        ] + facts
