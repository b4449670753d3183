"""Lean checks the lowering of each statement's guards, and each search that skips ahead."""

from dataclasses import replace

import pytest

from sureloop.api.proofs import claims_about
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.lower import guards
from sureloop.transform import vectorised_search
from tests.lean.certificates import FULL, complaints, traced_schedule
from tests.support import cases, kernel_from

GUARDED = """
def guarded(x: In[f64, n], k: In[i64, m], y: Out[f64, m], z: InOut[i32, m]):
    for i in range(m):
        y[i] = x[k[i]] if k[i] > 3 else x[k[i] // z[i] + 1]
        z[i] = 3 * z[i] + 1 if z[i] % 2 else z[i] // 2
"""
SEARCHES = cases("""
    def largest(x: In[f64, n]) -> int:
        best, at = -np.inf, -1
        for i in range(n):
            size = abs(x[i])
            if size > best:
                best, at = size, i
        return at

    def keep(x: In[f64, n], y: InOut[f64, n]) -> int:
        count = 0
        for i in range(n):
            if x[i] > 0 and x[i] < 1:
                y[count] = x[i]
                count += 1
        return count

    def find(a: In[i32, n, m], at: Out[i64, n]):
        for i in range(n):
            at[i] = -1
            for j in range(1, m):
                if a[i, j] < a[i, j - 1]:
                    at[i] = j
                    break
    """)
LARGEST = SEARCHES[0].values[0]


def theorems_of(kernel):
    return [t for claim in claims_about(traced_schedule(kernel)) for t in claim.part.theorems]


def test_guards_are_lowered_rightly():
    kernel = kernel_from(GUARDED)
    assert len(theorems_of(kernel)) == 2 and complaints(kernel) == ([], [])


def one_too_far(real):
    def guarded(op, guard):
        wider = replace(op, args=(*op.args[:2], build.op("add", op.args[-1], 1)))
        return real(wider if op.name == "within" else op, guard)

    return guarded


def checked_late(real):
    def around(prelude, statement):
        *_, last = prelude.steps or [None]
        if isinstance(statement, ir.Store) and last and statement.value.type.is_float:
            early = ir.Var("early", statement.value.type)
            prelude.steps.insert(-1, lambda rest: (ir.Let(early, statement.value, rest),))
        return real(prelude, statement)

    return around


@pytest.mark.parametrize(
    ("owner", "name", "wrong"),
    [
        pytest.param(guards._Prelude, "needs_branch", lambda _: lambda *_: False, id="hoisted"),
        *[pytest.param(guards, "_guarded", one_too_far, id="too far")] * FULL,
        *[pytest.param(guards._Prelude, "around", checked_late, id="read too soon")] * FULL,
    ],
)
def test_a_wrong_lowering_of_guards_is_rejected(owner, name, wrong, monkeypatch):
    monkeypatch.setattr(owner, name, wrong(getattr(owner, name)))
    monkeypatch.delenv("SURELOOP_PASSES", raising=False)  # so that Lean is the one to find it
    reasons, messages = complaints(kernel_from(GUARDED))
    assert not reasons and messages and all("Lowering" in message for message in messages)


@pytest.mark.parametrize("source", SEARCHES if FULL else SEARCHES[:1])
def test_a_search_is_certified(source):
    kernel = kernel_from(source)
    assert any(t.startswith("theorem search") for t in theorems_of(kernel))
    assert complaints(kernel) == ([], [])


def test_a_test_that_misses_an_effect_is_rejected(monkeypatch):
    def weaker(body, index, real=vectorised_search.triggers):
        return [replace(test, name="lt") for test in real(body, index) or ()]

    monkeypatch.setattr(vectorised_search, "triggers", weaker)
    _, (message,) = complaints(kernel_from(LARGEST))
    assert "Lowering" in message


@pytest.mark.skipif(not FULL, reason="it is slow")
def test_a_stretch_that_is_left_out_is_rejected(monkeypatch):
    def shorter(*given, real=vectorised_search._in_stretches):
        found = real(*given)
        return replace(found, stop=build.subtract(found.stop, 1))

    monkeypatch.setattr(vectorised_search, "_in_stretches", shorter)
    _, (message,) = complaints(kernel_from(LARGEST))
    assert "is left out" in message
