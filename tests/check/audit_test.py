"""The audit catches a prover that is broken on purpose, and its arithmetic is sound."""

import itertools
import random

import numpy as np
import pytest

import sureloop as sl
from sureloop.check.audit.cases import refute
from sureloop.check.audit.formulas import Atoms, constant, plus, some, times
from sureloop.check.facts import Fact
from sureloop.check.safety import smt, verdicts
from sureloop.frontend.translate import translate
from sureloop.ir.interpreter import Fault, interpret
from tests.support import cases, kernel_from, marks
from tests.support.verdicts import open_facts

UNSAFE = """
def past_the_end(x: InOut[f64, n]):
    for i in range(n):
        x[i] = x[i + 1]  # guarded: bounds

def runaway_counter(x: InOut[f64, n]):
    k = 0
    for i in range(n):
        k += 1
        x[k] = 1  # guarded: bounds

def stale_test(at: InOut[i64, 2], k: bool, x: InOut[f64, 6]):
    if 0 <= at[0] < 6:
        at[int(k)] = 9
        x[at[0]] = 1  # guarded: bounds

def guard_of_the_other_branch(k: i8, c: bool, x: InOut[f64, 6]):
    j = int(k) if c else 6 // int(k)  # guarded: division
    x[0] = 1 // int(k) + j  # guarded: division

def wrapped_byte(k: u8, x: InOut[f64, 100]):
    if k < 100:
        x[k - u8(1)] = 1  # guarded: bounds

def wrong_stride(a: In[u8, n, m], flat: InOut[u8, n * m]):
    for i in range(n):
        flat[i * m] = 1  # guarded: bounds

def after_a_break(x: InOut[f64, n]):
    k = n
    for i in range(n):
        if x[i] > 0:
            k = i
            break
    x[k] = 1  # guarded: bounds
"""


@pytest.fixture
def credulous(monkeypatch):
    def decide(obligation, prover):
        guard = obligation.guard
        return Fact(guard.kind, "proved", "isl", guard.claim, guard.position)

    monkeypatch.setattr(verdicts, "decide", decide)


@pytest.mark.parametrize("source", cases(UNSAFE))
def test_a_prover_that_proves_everything(source, credulous):
    found = open_facts(kernel_from(source))
    assert {fact for fact in found if fact[2] != "overflow"} == marks(source)


def test_the_guard_that_the_audit_kept_fires(credulous):
    kernel = kernel_from(cases(UNSAFE)[0].values[0] + "  # with a broken prover")
    with pytest.raises(sl.GuardError):
        kernel(np.zeros(3))


def test_false_invariants_are_not_believed(monkeypatch):
    monkeypatch.setattr(smt.Question, "doubtful", lambda *_: [])
    assert (5, "guarded", "bounds") in open_facts(kernel_from(cases(UNSAFE)[1].values[0]))


def expression(random, depth):
    if not depth:
        return random.choice(["a", "b", "a", "b", "1", "2", "3", "7", "(-2)"])
    left, right = (expression(random, random.randrange(depth)) for _ in "ab")
    forms = ["({} + {})", "({} - {})", "({} * {})", "({} // {})", "({} % {})", "({} & {})"]
    forms += ["({} | {})", "({} ^ {})", "({} >> {})", "({} << {})", "min({}, {})", "max({}, {})"]
    return random.choice([*forms, "abs({} - {})", "({} if a < b else {})"]).format(left, right)


@pytest.mark.parametrize("broken", [False, True])
def test_no_guard_that_can_fail_is_left_out(broken, request, monkeypatch):
    """With the real prover, the audit is switched off: each is tested by itself."""
    if broken:
        request.getfixturevalue("credulous")
    else:
        monkeypatch.setattr(verdicts, "audit", lambda _, claimed, hints: dict.fromkeys(claimed, ()))
    generator, outcomes = random.Random(1), set()
    for _ in range(60):
        low, length = generator.choice([-3, 0, 1]), generator.choice([4, 8, 16])
        kernel = kernel_from(f"""
            def f(a: int, b: int, x: InOut[f64, {length}]):
                if {low} <= a < 5 and {low} <= b < 4:
                    k = {expression(generator, 2)}
                    x[k + (a - a)] = 1
        """)
        if "language" in (kinds := {kind for *_, kind in open_facts(kernel)}):
            continue
        outcomes.add("bounds" in kinds)
        function = translate(kernel._snapshot)
        for a, b in itertools.product(range(-3, 5), repeat=2):
            try:
                interpret(function, {}, {"a": a, "b": b, "x": np.zeros(length)})
            except Fault as fault:
                assert fault.kind in kinds
    assert outcomes == {False, True}


def test_elimination_refutes_only_what_has_no_solution():
    generator, refuted = random.Random(0), 0
    for _ in range(150):
        atoms = Atoms()
        x, y, z = (atoms.new(-2, 3) for _ in range(3))
        parts = x, y, z, times(x, y), times(z, z)

        def polynomial(parts=parts):
            total = constant(generator.randint(-4, 4))
            for part in generator.sample(parts, 2):
                total = plus(total, part, generator.randint(-3, 3))
            return total

        clauses = [[polynomial() for _ in range(generator.randint(1, 2))] for _ in range(6)]
        if refute(atoms, [some(*clause) for clause in clauses], True) is not None:
            refuted += 1
            for point in itertools.product(range(-2, 4), repeat=3):
                assert not all(any(at(p, point) >= 0 for p in clause) for clause in clauses)
    assert refuted > 15


def at(polynomial, point):
    return sum(w * np.prod([point[atom] for atom in m]) for m, w in polynomial.items())
