"""Terms in SMT-LIB, and one Z3 context that is asked about them within a count of steps.

A term is a name or a literal, and equal texts get one name, so most equalities need no solver.
Every value is an integer: a bool is 0 or 1, and a float is a code with no arithmetic of its own.
"""

from functools import cached_property
from typing import Any

from sureloop.polyhedral.sets import OutOfBudget
from sureloop.rewrites.proposals import Rejected

Term = str

_STEPS_PER_QUESTION = 20_000_000


def number(value: int) -> Term:
    return str(value) if value >= 0 else f"(- {-value})"


class Solver:
    def __init__(self) -> None:
        self.unread: list[str] = []
        self.names: dict[str, Term] = {}
        self.sorts: dict[Term, str] = {}
        self.gave_up = False

    def fresh(self, sort: str = "Int") -> Term:
        self.sorts[name := f"t{len(self.sorts)}"] = sort
        self.unread.append(f"(declare-const {name} {sort})")
        return name

    def apply(self, sort: str, function: str, *args: Term) -> Term:
        if (text := f"({function} {' '.join(args)})") not in self.names:
            self.names[text] = name = f"t{len(self.sorts)}"
            self.sorts[name] = sort
            self.unread.append(f"(define-const {name} {sort} {text})")
        return self.names[text]

    def unknown(self, function: str, *args: Term) -> Term:
        """A function of which nothing is known yet."""
        if (name := f"|{function}/{len(args)}|") not in self.names:
            self.names[name] = name
            self.unread.append(f"(declare-fun {name} ({'Int ' * len(args)}) Int)")
        return self.apply("Int", name, *args) if args else name

    def test(self, relation: str, left: Term, right: Term) -> Term:
        if left == right and relation in ("=", "<="):
            return "true"
        return self.apply("Bool", relation, left, right)

    def all(self, *tests: Term) -> Term:
        left = [test for test in dict.fromkeys(tests) if test != "true"]
        return self.apply("Bool", "and", *left) if left[1:] else (*left, "true")[0]

    def any(self, *tests: Term) -> Term:
        return "true" if "true" in tests else self.apply("Bool", "or", "false", *tests)

    def negate(self, test: Term) -> Term:
        return self.apply("Bool", "not", test)

    def implies(self, test: Term, claim: Term) -> Term:
        return claim if "true" in (test, claim) else self.apply("Bool", "=>", test, claim)

    def choose(self, test: Term, then: Term, otherwise: Term) -> Term:
        if test == "true" or then == otherwise:
            return then
        return self.apply(self.sorts.get(then, "Int"), "ite", test, then, otherwise)

    def between(self, start: Term, value: Term, stop: Term) -> Term:
        return self.all(self.test("<=", start, value), self.test("<", value, stop))

    def assume(self, fact: Term) -> None:
        self.unread.append(f"(assert {fact})")

    @cached_property
    def z3(self) -> Any:
        import z3

        solver = z3.SimpleSolver(ctx=z3.Context())
        solver.set("rlimit", _STEPS_PER_QUESTION, "ctrl_c", False)
        return solver

    def proves(self, claim: Term) -> bool:
        if claim == "true":
            return True
        self.z3.from_string("\n".join(self.unread))
        self.unread.clear()
        self.z3.push()
        self.z3.from_string(f"(assert (not {claim}))")
        outcome = str(self.z3.check())
        self.gave_up |= outcome == "unknown"
        self.z3.pop()
        return outcome == "unsat"

    def require(self, claim: Term, problem: str) -> None:
        if not self.proves(claim):
            raise OutOfBudget(problem) if self.gave_up else Rejected(problem)
