"""Random equations are refused for a cycle, or solved as their reference solves them."""

import os
from random import Random

import numpy as np
import pytest

import sureloop as sl
from sureloop.frontend.translate import translate
from sureloop.ir.interpreter import interpret
from tests.support import kernel_from


def read(random):
    name = random.choice(["u.old", "u.old", "u.new", "v.old", "v.new", "s"])
    row = random.choice(["i - 1", "i - 1", "i - 2", "i", "i + 1"])
    column = random.choice(["j - 1", "j", "j + 1", "j + 2", "m - 1 - j", "0"])
    return f"({name}[{row}, {column}] if 0 <= {row} < n and 0 <= {column} < m else 1.0)"


@pytest.mark.parametrize("seed", range(150 if os.environ.get("SURELOOP_TEST_FULL") else 10))
@pytest.mark.one_in(2)
def test_the_loops_solve_the_equations(seed):
    random = Random(seed)
    u, v, s = (f"{read(random)} - 0.7 * {read(random)}" for _ in range(3))
    kernel = kernel_from(f"""
        @sl.recurrence
        def f(u: InOut[f64, n, m], v: InOut[f64, n, m]):
            s = np.empty((n, m))
            for i in range(n):
                for j in range(m):
                    u.new[i, j] = {u}
                    v.new[i, j] = {v}
                    s[i, j] = {s}
    """)
    if diagnostics := kernel.check().diagnostics():
        (refusal,) = diagnostics
        assert refusal.code == "cycle"
        if refusal.witness:
            with pytest.raises(sl.CompileError, match="never gets a value"):
                kernel.reference(*np.ones((2, refusal.witness["n"], refusal.witness["m"])))
        return
    ours = np.random.default_rng(seed).random((2, 6, 5))
    theirs = ours.copy()
    interpret(translate(kernel._snapshot), {"n": 6, "m": 5}, {"u": ours[0], "v": ours[1]})
    kernel.shuffled(seed)(*theirs)
    assert ours.tobytes() == theirs.tobytes()
