"""Asks Z3, within a count of steps and never a time. It is loaded at the first question."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from sureloop.check.safety.linearisation import NODE_LIMIT, Script
from sureloop.check.safety.terms import Guess
from sureloop.ir.nodes import Expr

STEPS_PER_QUESTION = 400_000


class Z3:
    """Each kernel has a context of its own, so no answer depends on what was checked before."""

    @cached_property
    def library(self) -> Any:
        import z3

        return z3

    @cached_property
    def context(self) -> Any:
        return self.library.Context()

    def ask(
        self, goals: Mapping[Any, Expr], hypotheses: Iterable[Expr], limits: Sequence[Expr] = ()
    ) -> "Question":
        """The nearest hypotheses come first. `limits` help only if there are products."""
        script = Script()
        names = {key: script.named(goal) for key, goal in goals.items()}
        for hypothesis in hypotheses:
            if script.nodes < NODE_LIMIT // 2:
                script.assume(hypothesis)
        script.unfold()
        for limit in limits if script.products else ():
            script.assume(limit)
        return Question(self, script, names)


class Question:
    """Whether goals follow from hypotheses, when some of the script's flags are true."""

    def __init__(self, z3: Z3, script: Script, goals: Mapping[Any, str]) -> None:
        self.z3, context = z3.library, z3.context
        self.solver = self.z3.SimpleSolver(ctx=context)
        # The older simplex solver counts all of its work towards the limit.
        self.solver.set("rlimit", STEPS_PER_QUESTION, "arith.solver", 2)
        # Z3 would take Ctrl-C for itself, and answer "unknown". The step limit bounds the wait.
        self.solver.set("ctrl_c", False)
        self.solver.from_string(script.text())
        self.goals = {key: self.z3.Bool(name, context) for key, name in goals.items()}
        flags = {flag: name for flag, name in script.flags.items() if isinstance(flag, Guess)}
        self.flags = {flag: self.z3.Bool(name, context) for flag, name in flags.items()}

    def outcome(self, keys: Sequence[Any], true: Collection[Guess]) -> Any:
        z3 = self.z3
        asked = z3.FreshBool(ctx=self.solver.ctx)
        self.solver.add(z3.Not(z3.And([asked, *(self.goals[key] for key in keys)])))
        return self.solver.check(asked, *(v for flag, v in self.flags.items() if flag in true))

    def proof(self, key: Any, true: Collection[Guess]) -> list[Guess] | None:
        """The flags that a proof of the goal uses, or None if there is no proof."""
        if self.outcome([key], true) != self.z3.unsat:
            return None
        core = {flag.get_id() for flag in self.solver.unsat_core()}
        return [flag for flag, value in self.flags.items() if value.get_id() in core]

    def doubtful(self, keys: Sequence[Any], true: Collection[Guess]) -> list[Any]:
        """Some goals that were not proved. If there are none, all were."""
        outcome = self.outcome(keys, true) if keys else self.z3.unsat
        if outcome != self.z3.sat:
            return [] if outcome == self.z3.unsat else list(keys)
        model = self.solver.model()
        return [k for k in keys if not self.z3.is_true(model[self.goals[k]])] or list(keys)
