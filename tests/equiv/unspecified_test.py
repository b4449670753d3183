"""Nothing is proved bit for bit of two kernels whose results may differ in Python."""

import math

import numpy as np
import pytest

from sureloop.api.equivalence import compare_kernels
from sureloop.equiv import counterexamples
from tests.support import kernel_from

LOOP = "for i in range(n): y[i] = "
IN_ORDER = "total = 0.0\n for i in range(n): total += x[i]\n y[:] = total"


def pair(first, second, type="f64", options=("", "")):
    head = f"def f(x: In[{type}, n], y: Out[{type}, n]):\n "
    return [
        (name, kernel_from(f"@sl.kernel({own})\n{head}{body}"))
        for name, own, body in zip("ab", options, (first, second), strict=True)
    ]


@pytest.fixture
def without_search(monkeypatch):
    """So that the verdict does not rest on a lucky input, or on this machine's NumPy."""
    for method in ("further", "beyond", "confirmed"):
        monkeypatch.setattr(counterexamples.Search, method, lambda *_: None)


FAST = "numerics='fast'"
OPEN = {
    "sum and einsum": ("y[:] = np.sum(x)", "y[:] = np.einsum('i->', x)"),
    "dot and einsum": ("y[:] = x @ x", "y[:] = np.einsum('i,i', x, x)"),
    "sum and a fast loop": ("y[:] = np.sum(x)", IN_ORDER, "f64", ("", FAST)),
    "both fast": ("y[:] = np.sum(x)", IN_ORDER, "f64", (FAST, FAST)),
    "the zero that max keeps": (
        "assert n > 0\n y[:] = np.max(x)",
        "assert n > 0\n top = -np.inf\n for v in x: top = np.maximum(top, v)\n y[:] = top",
    ),
    "two libraries": ("y[:] = np.exp(x)", f"{LOOP}math.exp(x[i])"),
    "a power": (f"{LOOP}x[i] ** 2", f"{LOOP}x[i] * x[i]"),
    "powers of arrays": ("y[:] = x ** x", f"{LOOP}x[i] ** x[i]"),
    "complex products": ("y[:] = x * x", f"{LOOP}x[i] * x[i]", "np.complex128"),
}


@pytest.mark.parametrize("name", OPEN)
def test_what_the_ir_leaves_open_is_proved_only_over_the_reals(name, without_search):
    verdict = compare_kernels(pair(*OPEN[name]))
    assert verdict.status == "undecided" and "their bits depend on" in verdict.notes[-1]
    assert compare_kernels(pair(*OPEN[name]), over_reals=True).status == "proved"


@pytest.mark.parametrize(
    ("first", "second", "value"),
    [
        ("np.copysign(1, -x[i])", "np.copysign(1, x[i] * -1)", math.nan),
        ("np.maximum(x[i], 0.0)", "x[i] if x[i] >= 0 or x[i] != x[i] else 0.0", -0.0),
    ],
    ids=["of a NaN", "of a zero"],
)
def test_an_unspecified_sign_is_not_proved(first, second, value, without_search):
    kernels = pair(LOOP + first, LOOP + second, "f32")
    a, b = (kernel.reference(np.float32([value])) for _, kernel in kernels)
    assert np.signbit(a) != np.signbit(b)
    assert compare_kernels(kernels).status == "undecided"


def test_a_difference_that_only_python_shows_is_found():
    kernels = pair("y[:] = np.sum(x)", IN_ORDER)
    found = compare_kernels(kernels).counterexample
    a, b = (kernel.reference(found.arguments["x"]) for _, kernel in kernels)
    assert found.replayed == "Python" and a[0] != b[0]


@pytest.mark.parametrize(
    "arguments",
    [
        ("y[:] = np.exp(x)", f"{LOOP}np.exp(x[i])"),
        (f"{LOOP}x[i] ** 2 + 1", f"{LOOP}1 + x[i] ** 2"),
        (
            "y[:] = np.copysign(np.maximum(x, 0), x + 1)",
            f"{LOOP}np.copysign(np.maximum(x[i], 0), x[i] + 1)",
        ),
        ("y[:] = np.sum(x)", "y[:] = np.einsum('i->', x)", "u64"),
        ("y[:] = np.sum(x)", "y[:] = np.sum(x)"),
        (IN_ORDER, IN_ORDER.replace("total += x[i]", "total = x[i] + total"), "f64", (FAST, FAST)),
    ],
)
def test_the_same_bits_are_still_proved(arguments, without_search):
    assert compare_kernels(pair(*arguments)).status == "proved"


def test_a_fast_path_says_what_its_proof_leaves_open():
    (_, path), _ = pair("y[:] = np.einsum('i->', x)", "y[:] = 0")
    source = "@sl.kernel(fast_paths={'n == 2': path})\n"
    source += "def g(x: In[f64, n], y: Out[f64, n]): y[:] = np.sum(x)"
    (fact,) = (f for f in kernel_from(source, path=path).check().facts if f.kind == "equivalence")
    assert fact.status == "proved" and "but for the order of" in fact.statement
