"""`sl.jacobian`, against central differences of the plain function."""

import numpy as np
import pytest

import sureloop as sl
from tests.support import kernel_from

RANDOM = np.random.default_rng(0)


def differences(function, x):
    steps = 1e-6 * np.eye(np.size(x)).reshape(-1, *np.shape(x))
    columns = [(function(x + step) - function(x - step)) / 2e-6 for step in steps]
    return np.moveaxis(columns, 0, -1).reshape(np.shape(columns[0]) + np.shape(x))


@pytest.mark.parametrize("head", ["x, dt", "x: In[f64, n], dt: f64 = 0.5"])
def test_each_result_has_a_block_for_each_input(head):
    returns = " -> tuple[Out[f64, n, 2], Out[f64, n]]" * (":" in head)
    kernel = kernel_from(f"""
def f({head}){returns}:
    return np.stack((np.sin(x * dt), x * x.sum()), axis=1), np.exp(-dt * x)
""")
    x, plain = RANDOM.random(3), kernel.__wrapped__
    expected = [
        block
        for k in range(2)
        for block in (
            differences(lambda v, k=k: plain(v, 0.5)[k], x),
            differences(lambda v, k=k: plain(x, v)[k], np.float64(0.5)),
        )
    ]
    for found, wanted in zip(sl.jacobian(kernel)(x, 0.5), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-8, strict=True)


def test_a_kernel_calls_the_jacobian_of_a_step_in_place():
    step = kernel_from(
        "def f(x: InOut[f64, 2], at: In[Index[2], m]):\n    x[:] = x[::-1] * x[at].sum()"
    )
    spread = kernel_from(
        "def g(x: In[f64, 2], at: In[Index[2], m], p: InOut[f64, 2, 2]):\n"
        "    slopes = jacobian(x, at)\n    p[:] = slopes @ p @ slopes.T",
        jacobian=sl.jacobian(step, "x"),
    )
    spread(np.array([2.0, 3.0]), np.array([0]), p := np.eye(2))
    slopes = np.array([[3, 2], [4, 0]])
    assert p.tolist() == (slopes @ slopes.T).tolist()


def test_the_jacobian_of_a_gradient_is_the_hessian():
    cost = kernel_from("def f(x: In[f64, 2]) -> f64:\n    return x[0] ** 3 * x[1]")
    assert sl.jacobian(sl.grad(cost))(np.array([2.0, 5.0])).tolist() == [[60, 12], [12, 0]]


@pytest.mark.parametrize("head", ["(x)", "(x: In[c128, n]) -> Out[c128, n]"])
def test_complex_numbers_are_refused(head):
    with pytest.raises(ValueError, match="takes real inputs"):
        sl.jacobian(kernel_from(f"def f{head}:\n    return x * x"))(np.ones(2, complex))
