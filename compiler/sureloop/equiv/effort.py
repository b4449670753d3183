"""Limits a proof by counts and never by a clock, so that every machine gives the same answer."""

from typing import Any

import z3

from sureloop.equiv.arithmetic import Term

_STEPS_PER_QUESTION = 3_000_000
_STEPS_PER_INSTANCE = 2000  # about as long as Python takes to build its term


class Spent(Exception):
    """The proof has taken all that it may."""


class Effort:
    def __init__(self, steps: int) -> None:
        self.context, self.left, self.counted = z3.Context(), steps, 0

    def build_instance(self) -> None:
        self._spend(_STEPS_PER_INSTANCE)

    def check(self, solver: Any, *assertions: Term, share: int = 1) -> Any:
        solver.set("rlimit", _STEPS_PER_QUESTION * share)
        solver.set("ctrl_c", False)  # or Z3 takes the interrupt for itself, and answers unknown
        solver.set("arith.nl.nra", False)  # which can run for hours past any limit
        solver.add(*assertions)
        answer, before = solver.check(), self.counted
        self.counted = solver.statistics().get_key_value("rlimit count")
        if answer != z3.unsat:
            self._spend(self.counted - before)
        return answer

    def _spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise Spent
