"""Zero seeds, ties and tails, where differences say too little and the answer is known."""

import mpmath
import numpy as np
import pytest
import scipy.special

import sureloop as sl
from tests.support import kernel_from

NAN, INF = np.nan, np.inf


def of_vector(body, count, type="f64"):
    *steps, value = body.split("\n")
    lines = "".join(f"    {line}\n" for line in [*steps, f"return np.sum({value})"])
    return kernel_from(f"def f(x: In[{type}, {count}]) -> {type}:\n{lines}", scipy=scipy)


def gradient(body, x, type="f64"):
    adjoint = sl.grad(of_vector(body, len(x), type))
    return adjoint.reference(np.array(x, getattr(sl, type)))[0]


def curvature(body, x):
    """The Hessian times a vector of ones."""
    second = sl.vjp(sl.grad(of_vector(body, len(x))))
    return second.reference(np.array(x, float), np.ones(len(x)))[0]


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        ("np.where(x > 0, np.sqrt(x), 0.0)", [4, 0, -1, NAN], [0.25, 0, 0, 0]),
        ("np.where(x > 0, x * np.log(x), 0.0)", [1, 0, -1], [1, 0, 0]),
        ("np.where(x != 0, 1 / x, 0.0)", [2, 0], [-0.25, 0]),
        ("np.where(x < 1, x**1.5 * np.exp(x), x)", [0, 1e3, INF], [0, 1, 1]),
        ("np.nansum(np.sin(x) * x)", [0, NAN], [0, 0]),
        ("np.maximum(np.log(x), 1)", [0, 4], [0, 0.25]),
        ("y = np.sqrt(x)\ny[0] = 0\ny", [0, 4], [0, 0.25]),
        ("np.sqrt(x)[1:]", [0, 4], [0, 0.25]),
        ("np.linalg.norm(x) ** 2", [0, 0], [0, 0]),
        # A seed that is not zero still meets the singularity.
        ("np.sqrt(x)", [0, -1], [INF, NAN]),
    ],
)
def test_a_zero_seed_masks_a_singularity(body, x, expected):
    np.testing.assert_allclose(gradient(body, x), expected, 1e-15)


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        ("(x - 1) ** 2 * x", [1, 0], [2, -4]),
        ("np.sin(x) ** 2", [0], [2]),
        ("(1 / x - 0.5) ** 2", [2], [0.125]),
        ("np.where(x > 0, np.sqrt(x) * np.log(x), 0.0)", [0, -1, 1], [0, 0, 0]),
        ("np.logaddexp(x, 0)", [0, 800], [0.25, 0]),
    ],
)
def test_a_seed_that_is_zero_only_at_the_point_keeps_its_own_slope(body, x, expected):
    np.testing.assert_allclose(curvature(body, x), expected, 1e-15, 1e-15)


def test_pairs_of_points_mask_their_own_distance():
    energy = kernel_from("""
        def energy(points):
            gaps = points[:, None] - points[None, :]
            return np.where(np.eye(len(points)) == 0, 1 / np.sqrt(gaps**2), 0.0).sum()
        """)
    x = np.arange(19.0) ** 1.5
    gaps = x[:, None] - x + np.diag(np.full(19, INF))
    np.testing.assert_allclose(sl.grad(energy)(x)[0], -2 * (np.sign(gaps) / gaps**2).sum(1))


def test_a_product_of_matrices_masks_rows_that_are_not_finite():
    layer = kernel_from(
        "def f(a: In[f64, n, m], w: In[f64, m, 5], c: Out[f64, n, 5]): c[:] = a @ w"
    )
    generator, adjoint = np.random.default_rng(0), sl.vjp(layer, "w")
    a, w, seed = (generator.normal(size=shape) for shape in [(9, 7), (7, 5), (9, 5)])
    seed[2] = 0
    expected = a.T @ seed
    for value in (1, NAN, -INF):
        a[2, 3] = value
        np.testing.assert_allclose(adjoint(a, w, seed)[0], expected)
    seed[2, 1], expected[:, 1] = 1, expected[:, 1] + a[2]
    np.testing.assert_allclose(adjoint(a, w, seed)[0], expected)


def test_a_product_masks_a_slope_that_overflows():
    kernel = kernel_from("""
        def f(a: In[f64, 2, 2], w: In[f64, 2, 2], s: f64, c: Out[f64, 2, 2]):
            c[:] = 0
            for i in range(2):
                for j in range(2):
                    for k in range(2):
                        c[i, j] += s * a[i, k] * w[k, j]
        """)
    a, seed = np.array([[1e200, 1], [1, 2]]), np.array([[0.0, 0], [1, 1]])
    (found,) = sl.vjp(kernel, "w").reference(a, a, 1e200, seed)
    assert found.tolist() == [[1e200, 1e200], [2e200, 2e200]]


@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.parametrize(
    "body",
    [
        "np.max(x)",
        "np.log(np.max(np.exp(x)))",
        "max(x)",
        "max(x[0], x[1], x[2], x[3], x[4])",
        "2 * max(x[0], x[1], x[2], x[3], x[4]) / 2",
        "np.maximum.accumulate(x)[-1]",
        "np.maximum.accumulate(x[:, None])[-1]",
        "np.max(x[:, None] * np.ones(2), 0) / 2",
        "t = x[:1].copy()\nnp.maximum.at(t, np.zeros(4, int), x[1:])\nt",
        "t = x[:1].copy()\nfor i in range(1, 5): t[:] = np.maximum(t, x[i])\nt",
        "t, s = x[0], 0.0\nfor i in range(1, 5): t = max(x[i], t); s += t\nt + 0 * s",
        "t = x[0]\nfor i in range(2): t = max(t, x[2 * i + 1], x[2 * i + 2])\nt",
    ],
)
def test_ties_share_equally(body, name):
    x = np.array([2, 1, 2, 0, 2]) * (1 if name == "max" else -1)
    found = gradient(body.replace("max", name), x)
    np.testing.assert_allclose(found, np.array([1, 0, 1, 0, 1]) / 3, 1e-14)


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        ("np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))", [0], [0.5]),
        ("np.maximum(x, x[::-1]) + np.minimum(x, x[::-1])", [1, 1], [2, 2]),
        ("max(x[0], x[1]) + 2 * min(x[0], x[1])", [1, NAN], [3, 0]),
        ("max(0, 1 - x[0]) * 4 + min(0, x[1]) * 3", [1, 0], [-2, 1.5]),
        ("np.max(x)", [-INF, -INF], [0.5, 0.5]),
        ("np.max(np.log(x))", [1, 1, 0], [0.5, 0.5, 0]),
        ("np.logaddexp(x[0], x[1])", [-INF, -INF], [0.5, 0.5]),
        ("np.logaddexp(x[0], x[1])", [-INF, 3], [0, 1]),
        ("np.interp(x, np.array([0.0, 1, 1, 2]), np.array([0.0, 1, 5, 9]))", [1, 3], [2, 0]),
    ],
)
def test_a_tie_or_an_infinity(body, x, expected):
    np.testing.assert_allclose(gradient(body, x), expected, 1e-15)


def test_a_running_maximum_shares_its_ties_when_compiled():
    kernel = kernel_from("def f(a): return np.exp(a).max(0).sum()")
    a = np.random.default_rng(0).integers(0, 3, (7, 21)).astype(float)
    ties = a == a.max(0)
    np.testing.assert_allclose(sl.grad(kernel)(a)[0], np.exp(a) * ties / ties.sum(0))


@pytest.mark.parametrize("type", ["f32", "f64"])
@pytest.mark.parametrize(
    ("body", "exact", "x"),
    [
        ("np.sinc(x)", mpmath.sincpi, [1e-30, -1e-9, 1e-4, 0.01, 0.31, 0.33, 7.1]),
        ("scipy.special.expit(x)", lambda x: 1 / (1 + mpmath.exp(-x)), [-800, -60, 0, 30, 800]),
        ("np.logaddexp(0, x)", lambda x: mpmath.log1p(mpmath.exp(x)), [-800, -60, 0, 30, 800]),
        ("np.tanh(x)", mpmath.tanh, [-800, 0, 0.5]),
        ("np.hypot(x, 3e-30)", lambda x: mpmath.hypot(x, 3e-30), [0, 4e-30, 1e30]),
    ],
)
def test_a_slope_is_accurate_near_zero_and_in_the_tails(body, exact, x, type):
    x = np.array(x, getattr(sl, type))
    with mpmath.workdps(120):
        expected = [float(mpmath.diff(exact, mpmath.mpf(float(at)))) for at in x]
    limits = np.finfo(x.dtype)
    np.testing.assert_allclose(gradient(body, x, type), expected, 32 * limits.eps, 1e-100)


def test_a_kernel_that_is_called_keeps_its_rules():
    inner = of_vector("np.logaddexp(x, 0)", 1)
    outer = kernel_from(
        "def f(x: In[f64, 1]) -> f64:\n    return inner(x) + slope(x)[0][0]",
        inner=inner,
        slope=sl.grad(inner),
    )
    assert sl.grad(outer).reference(np.zeros(1))[0].tolist() == [0.75]
