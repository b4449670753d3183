"""Lean accepts each bound on rounding, code keeps to it, and it is near the textbook's."""

import json
import re
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from sureloop.api import proofs
from sureloop.build.variants import contiguous_variants
from sureloop.certify import rounding
from sureloop.certify.lean_files import lean_file
from tests.cli.conftest import folder, sureloop, write  # noqa: F401
from tests.lean.certificates import FULL
from tests.support import kernel_from
from tests.support.lean import lean_or_skip

FAST = "@sl.kernel(numerics='fast')\n"
DOT = "def f(x: In[f64, n], y: In[f64, n], o: Out[f64, 1]):\n    o[0] = x @ y"
IN_ORDER = """
def f(x: In[f32, n], o: Out[f32, 1]):
    acc = f32(0)
    for i in range(n):
        acc += x[i]
    o[0] = acc
"""
SPARSE = """
def f(v: In[f64, nnz], x: In[f64, m], starts: In[Offsets[nnz], n + 1],
      at: In[Index[m], nnz], o: Out[f64, n]):
    for r in range(n):
        o[r] = 0
        for j in range(starts[r], starts[r + 1]):
            o[r] += v[j] * x[at[j]]
"""
CONVOLUTION = """
def f(x: In[f32, m, n + 2], w: In[f32, m, 3], o: Out[f32, n]):
    for i in range(n):
        acc = f32(0)
        for c in range(m):
            for d in range(3):
                acc += x[c, i + d] * w[c, d]
        o[i] = max(acc, f32(0))
"""
SCALED = """
def f(a: In[f64, n, m], x: In[f64, m], o: Out[f64, n]):
    for i in range(n):
        o[i] = x[0]
        o[i] *= a[i, 0]
        for j in range(m):
            o[i] -= a[i, j] * x[j]
""".replace("    for i", "    assert m > 0\n    for i", 1)
N, M = 37, 300
STARTS, AT = np.minimum(np.arange(N + 1) ** 2, 3 * M), np.arange(3 * M) * 7 % M


class Exact:
    """A value with no rounding, and the ledger's M."""

    tiny = 0

    def __init__(self, value, magnitude=None):
        self.value = Fraction(value)
        self.magnitude = abs(self.value) if magnitude is None else magnitude

    def __add__(self, other):
        return Exact(self.value + other.value, self.magnitude + other.magnitude)

    def __sub__(self, other):
        return Exact(self.value - other.value, self.magnitude + other.magnitude)

    def __mul__(self, other):
        return Exact(self.value * other.value, self.magnitude * other.magnitude + Exact.tiny)


def total(terms):
    return sum(terms, Exact(0))


def relu(x):
    return Exact(max(x.value, 0), x.magnitude)


# The kernel, its floats' shapes, its other arguments, its formula, and the textbook's roundings.
CASES = {
    "dot": (DOT, [M, M], [], lambda x, y: [x @ y], M),
    "sum": (
        "def f(x: In[f64, n], o: Out[f64, 1]):\n    o[0] = x.sum()",
        *([5000], [], lambda x: [total(x)], 4999),
    ),
    "sum in order": (IN_ORDER, [M], [], lambda x: [total(x)], M - 1),
    "sum in lanes": (FAST + IN_ORDER.lstrip(), [M], [], lambda x: [total(x)], M - 1),
    "masked mean": (
        FAST
        + IN_ORDER.lstrip()
        .replace("acc += ", "if x[i] > 0: acc += ")
        .replace("= acc", "= acc / f32(4)"),
        *([M], [], lambda x: [total(v for v in x if v.value > 0) * Exact(0.25)], M),
    ),
    "narrowed": (
        FAST + IN_ORDER.lstrip().replace("f32(0)", "f64(0)").replace("= acc", "= f32(acc)"),
        *([M], [], lambda x: [total(x) * Exact(1)], M),
    ),
    "product": (
        "def f(a: In[f32, n, m], b: In[f32, m, 5], o: Out[f32, n, 5]):\n    o[:] = a @ b",
        *([(7, M), (M, 5)], [], lambda a, b: a @ b, M),
    ),
    "chain": (
        "def f(a: In[f64, n, m], x: In[f64, m], o: Out[f64, m]):\n    o[:] = a.T @ (a @ x)",
        *([(N, 50), 50], [], lambda a, x: a.T @ (a @ x), N + 50),
    ),
    "scaled": (
        FAST + SCALED.lstrip(),
        *([(5, M), M], [], lambda a, x: [x[0] * row[0] - row @ x for row in a], M + 1),
    ),
    "sparse": (
        FAST + SPARSE.lstrip(),
        *([3 * M, M], [STARTS, AT]),
        lambda v, x: [total((v * x[AT])[a:b]) for a, b in zip(STARTS, STARTS[1:], strict=False)],
        np.diff(STARTS).max(),
    ),
    "convolution": (
        FAST + CONVOLUTION.lstrip(),
        *([(20, N + 2), (20, 3)], []),
        lambda x, w: [relu(total((x[:, i : i + 3] * w).flat)) for i in range(N)],
        60,
    ),
}


def hard_inputs(shapes, dtype):
    """Cancellation, a wide range, products that underflow, and terms that a leading 1 swallows."""
    generator, type = np.random.default_rng(0), np.finfo(dtype)

    def swallowed(shape):
        cells = np.full(shape, type.eps / 2)
        cells[..., 0] = 1
        return cells

    kinds = [
        lambda shape: generator.choice([-1, 1], shape) * (1 + generator.random(shape) * 1e-3),
        lambda shape: generator.normal(size=shape) * 2.0 ** generator.integers(-30, 30, shape),
        lambda shape: generator.random(shape) * 2.0 ** (type.minexp // 2 - type.nmant // 3),
    ]
    for kind in kinds:
        yield [kind(shape).astype(dtype) for shape in shapes]
    yield [swallowed(shapes[0]).astype(dtype), *(np.ones(shape, dtype) for shape in shapes[1:])]


def claim_of(source):
    snapshot = kernel_from(source)._snapshot
    *_, claim = proofs.claims_of(snapshot, contiguous_variants(snapshot)[:1], "avx2", None)
    return claim


def statement_of(source):
    bounds = claim_of(source).bounds
    (output,) = bounds.outputs
    return bounds.statement(output)


@pytest.mark.parametrize("name", CASES)
def test_compiled_code_keeps_to_the_stated_bound_which_is_near_the_textbooks(name):
    source, shapes, others, formula, textbook = CASES[name]
    kernel, statement = kernel_from(source), statement_of(source)
    dtype = np.float32 if "Out[f32" in source else np.float64
    exponent, count = re.search(r"\(\(1 \+ 2\^(-\d+)\)\^\((.*)\) - 1\) M", statement).groups()
    assert 2.0 ** int(exponent) == np.finfo(dtype).eps / 2
    tiny = re.search(r"2\^(-\d+) added", statement)
    Exact.tiny = Fraction(2) ** int(tiny[1]) if tiny else 0
    axes = (array.axes for array in kernel._snapshot.signature.arrays)
    pairs = (zip(a, np.atleast_1d(s), strict=True) for a, s in zip(axes, shapes, strict=False))
    sizes = {str(axis): int(length) for own in pairs for axis, length in own}
    roundings = eval(re.sub(r"terms\d+", str(textbook), count), sizes)
    assert textbook <= roundings <= textbook + 3
    growth, worst = (1 + Fraction(2) ** int(exponent)) ** roundings - 1, 0
    for arrays in hard_inputs(shapes, dtype):
        exact = np.array(formula(*(np.frompyfunc(Exact, 1, 1)(a.astype(float)) for a in arrays)))
        kernel(*arrays, *others, found := np.empty(exact.shape, dtype))
        for cell, wanted in zip(found.flat, exact.flat, strict=True):
            error = abs(Fraction(float(cell)) - wanted.value)
            assert error <= growth * wanted.magnitude
            worst = max(worst, error and error / (growth * wanted.magnitude))
    assert worst > (0.99 if name == "sum in order" else 0)


@pytest.mark.parametrize("name", CASES if FULL else ["scaled", "sparse"])
def test_lean_accepts_the_bound(name):
    text = lean_file(claim_of(CASES[name][0]).text)
    assert "kernel.Rounds" in text and not lean_or_skip().check(text).messages


def one_fewer(self, value, real=rounding._Reader.applied):
    found = real(self, value)
    return found if found.accumulates else replace(found, before=found.before - Counter({(): 1}))


BRANCH = DOT.replace("x @ y", "x.sum() if x @ y > 0 else y.sum()")
FAULTS = {
    "a product that does not round": (DOT, rounding._Reader, "applied", one_fewer),
    "a loop that is not counted": (DOT, rounding.Analysis, "_writes", lambda *_: ()),
    "a test of a rounded value": (BRANCH, rounding.Analysis, "is_fixed", lambda *_: True),
}


@pytest.mark.parametrize("name", FAULTS if FULL else list(FAULTS)[:1])
def test_lean_rejects_too_good_a_bound(name, monkeypatch):
    source, *fault = FAULTS[name]
    monkeypatch.setattr(*fault)
    (message,) = lean_or_skip().check(lean_file(claim_of(source).text)).messages
    assert "Budgets.check" in message or "budgets.check" in message


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (BRANCH, "a test depends on the order"),
        (DOT.replace("x @ y", "np.exp(x @ y)"), "exp depends on the order"),
        (DOT.replace("x @ y", "x.sum() / y.sum()"), "a divisor depends on the order"),
        (FAST + IN_ORDER.lstrip().replace("+=", "*="), "mul depends on the order"),
        (FAST + IN_ORDER.lstrip().replace("+= x[i]", "+= acc * x[i]"), "one step uses acc twice"),
        (
            FAST + "def f(x: InOut[f64, n]):\n    for i in range(1, n):\n        x[i] += x[i - 1]",
            "cells of x are computed from earlier ones",
        ),
    ],
)
def test_it_says_why_there_is_no_bound(source, reason):
    assert re.match(f"no bound is proved .* since {reason}", statement_of(source))


def test_the_ledger_has_the_bound_and_its_hypotheses(sureloop, write):  # noqa: F811
    lean_or_skip()
    file = write("@sl.kernel\n" + DOT)
    (kernel,) = json.loads(sureloop("prove", file, "--json").out)["kernels"]
    (fact,) = (fact for fact in kernel["facts"] if fact["kind"] == "rounding")
    assert (fact["status"], fact["checked_by"], fact["line"]) == ("proved", ["lean"], 7)
    assert "((1 + 2^-53)^(n + 1) - 1) M" in fact["statement"] and "no overflow" in fact["statement"]
    assert fact["statement"] in sureloop("prove", file).out
