"""The solvers that one function's proofs share."""

from collections.abc import Iterable

from sureloop.check.safety import terms
from sureloop.check.safety.invariants import Invariants
from sureloop.check.safety.presburger import Presburger
from sureloop.check.safety.smt import Z3
from sureloop.check.safety.symbolic import Conditions
from sureloop.check.safety.terms import Lemma
from sureloop.ir.nodes import Expr


class Prover:
    def __init__(self, conditions: Conditions) -> None:
        self.isl, self.z3 = Presburger(), Z3()
        self.limits = conditions.limits
        self.invariants = Invariants(conditions.cycles, self.z3)

    def z3_proves(self, goal: Expr, hypotheses: Iterable[Expr]) -> bool:
        self.invariants.infer()
        true = self.invariants.proved
        needs = self.z3.ask({0: goal}, hypotheses, self.limits).proof(0, true)
        self.invariants.use(needs or [])
        return needs is not None


def has_lemma(conditions: Iterable[Expr]) -> bool:
    return any(isinstance(s, Lemma) for condition in conditions for s in terms.symbols(condition))
