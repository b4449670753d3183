"""A guard that the solvers leave becomes a Lean theorem, and a user's proof of it removes it."""

import json
import re
from pathlib import Path

import pytest

from tests.cli.conftest import folder, sureloop, write  # noqa: F401
from tests.support.lean import lean_or_skip

KERNEL = """
@sl.kernel{options}
def parity(x: In[f64, 2], k: In[u8, n], y: Out[f64, n]):
    for i in range(n):
        v = int(k[i])
        y[i] = x[v * v % {period}]
"""
PROOF = """have square := Int.mul_emod k_1 k_1 4
  have : k_1 % 4 = 0 ∨ k_1 % 4 = 1 ∨ k_1 % 4 = 2 ∨ k_1 % 4 = 3 := by omega
  rcases this with h | h | h | h <;> rw [h] at square <;> omega"""


@pytest.fixture
def goals(sureloop, write):  # noqa: F811
    found = sureloop("prove", write(KERNEL.format(options="", period=4)), "--goals", "own.lean")
    assert (found.status, found.out) == (0, "wrote 1 goal to own.lean\n")
    return Path("own.lean").read_text("utf-8")


@pytest.fixture
def check(sureloop, write):  # noqa: F811
    def run(proofs, period=4):
        Path("own.lean").write_bytes(proofs.encode())
        text = KERNEL.format(options='(proofs="own.lean")', period=period)
        found = sureloop("check", write(text, f"k{period}.py"), "--json")
        facts = json.loads(found.out)["kernels"][0]["facts"]
        return next(f for f in facts if f["code"] or f["statement"].startswith("x["))

    return run


@pytest.mark.parametrize("as_saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_proof_removes_the_guard(goals, check, as_saved, sureloop):  # noqa: F811
    lean_or_skip()
    fact = check(as_saved(goals.replace("sorry", PROOF)))
    assert (fact["status"], fact["by"], fact["checked_by"]) == ("proved", "lean", ["lean"])
    assert sureloop("emit", "k4.py", "--strict", "--out", "out").status == 0


def test_it_says_nothing_of_an_edited_kernel(goals, check):
    assert check(goals.replace("sorry", PROOF), period=5)["status"] == "guarded"


@pytest.mark.parametrize(
    "cheat",
    [
        pytest.param(lambda goals: goals, id="sorry"),
        pytest.param(
            lambda goals: "axiom no : False\n" + goals.replace("sorry", "cases no"), id="axiom"
        ),
        pytest.param(
            lambda goals: re.search(r"theorem \w+", goals)[0] + " : True := trivial", id="other"
        ),
    ],
)
def test_what_is_no_proof_is_refused(goals, check, cheat):
    lean_or_skip()
    assert check(cheat(goals))["code"] == "proof"


def test_proofs_are_never_overwritten(goals, sureloop):  # noqa: F811
    found = sureloop("prove", "k.py", "--goals", "own.lean")
    assert found.status == 2 and Path("own.lean").read_text("utf-8") == goals


def test_without_lean_it_says_how_to_get_it(goals, sureloop, write, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PATH", "")
    found = sureloop("check", write(KERNEL.format(options='(proofs="own.lean")', period=4), "p.py"))
    assert found.status and "lean4=4.33.0" in found.out
