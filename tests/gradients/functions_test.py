"""The rule for each function, and for the constructs that are not plain loops."""

import numpy as np
import pytest

import sureloop as sl
from tests.gradients.differences import assert_matches_differences
from tests.support import cases, kernel_from

UNARY = """negative abs sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh
arcsin arccos arctan arcsinh arctanh floor ceil trunc rint sign square reciprocal"""
BINARY = "copysign mod fmod hypot power arctan2 minimum maximum floor_divide logaddexp divide"
WHOLE = "sum prod mean std var min max cumsum linalg.norm"
VALUES = [
    *(f"np.{name}(x)" for name in UNARY.split()),
    *(f"np.{name}(x, y)" for name in BINARY.split()),
    *(f"np.{name}(x * y)" for name in WHOLE.split()),
    *(
        "np.arccosh(x + 1)",
        "math.erf(x[0])",
        "math.erfc(x[0])",
        "max(x[0], y[1])",
        "min(x[0], y[1])",
    ),
    *("np.where(x > y, x * y, x)", "np.clip(x, 0.3, y)", "np.outer(x, y) @ x", "x[np.argmax(y)]"),
    *("np.linalg.solve(np.outer(x, y) + np.eye(4), x)", "np.sum(x[x > 0.5] ** 2)"),
    *("abs(np.exp(x * 1j) + y)", "(np.sqrt(x + 1j * y) / (y - 1j)).imag"),
]

CONSTRUCTS = """
@sl.kernel(numerics="fast")
def scatter(x: In[f64, 4], y: In[f64, 4], z: Out[f64, 4]):
    z[:] = 0
    for i in sl.parallel(4):
        sl.atomic_add(z, i // 2, x[i] * y[i])

def newton(x: In[f64, 4], y: In[f64, 4]) -> f64:
    root = y[0]
    while abs(root * root - x[0]) > 1e-13:
        root = (root + x[0] / root) / 2
    return root

def nested_whiles(x: In[f64, 4], y: InOut[f64, 4]):
    outer = 0
    while outer < 3 and x[0] > 0:
        outer += 1
        inner = 0
        while inner < outer:
            inner += 1
            y[inner] *= y[inner - 1] + x[outer]

def helper(row, scale):
    row *= np.sin(row) + scale
def calls(x: In[f64, 4], y: InOut[f64, 4]):
    helper(y[1:], x[0])
    helper(y[::-1], y[2])
"""


def inputs():
    return dict(zip("xy", np.random.default_rng(3).uniform(0.1, 0.9, (2, 4)), strict=True))


def interpreted(adjoint):
    return adjoint.reference


@pytest.mark.parametrize("value", VALUES)
def test_a_functions_derivative(value):
    kernel = kernel_from(
        f"def f(x: In[f64, 4], y: In[f64, 4], z: Out[f64, 4]):\n    z[:] = {value}"
    )
    assert_matches_differences(kernel, inputs(), interpreted)


@pytest.mark.parametrize("source", cases(CONSTRUCTS))
def test_a_construct(source):
    assert_matches_differences(kernel_from(source), inputs())


def test_cells_that_tie_share_a_maximums_derivative():
    kernel = kernel_from("def f(x: In[f64, 4]) -> f64:\n    return np.max(x)")
    (dx,) = sl.grad(kernel)(np.array([1.0, 3, 3, 2]))
    assert dx.tolist() == [0, 0.5, 0.5, 0]
