"""Ctrl-C during a question to Z3 stops the check, and is never taken for an answer."""

import os
import signal

import z3

from tests.support import kernel_from

FLAT = """
def flat(x: In[f64, n * m * nnz], y: Out[f64, n, m, nnz]):
    for i in range(n):
        for j in range(m):
            for k in range(nnz):
                y[i, j, k] = x[(i * m + j) * nnz + k]
"""


def test_pythons_handler_gets_the_signal(monkeypatch):
    check, received, answers, hooks = z3.Solver.check, [], [], []

    def interrupted(solver, *assumptions):
        if answers:
            return check(solver, *assumptions)
        # Z3 calls this in the middle of its search, so no timing is involved.
        hooks.append(z3.OnClause(solver, lambda *_: answers or os.kill(os.getpid(), signal.SIGINT)))
        answers.append(check(solver, *assumptions))
        return answers[0]

    monkeypatch.setattr(z3.Solver, "check", interrupted)
    handler = signal.signal(signal.SIGINT, lambda *_: received.append(True))
    try:
        kernel_from(FLAT).check()
    finally:
        signal.signal(signal.SIGINT, handler)
    assert received and answers[0] != z3.unknown
