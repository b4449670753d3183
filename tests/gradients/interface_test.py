import pickle

import numpy as np
import pytest

import sureloop as sl
from examples.workloads import softmax
from sureloop.cli.main import main
from tests.support import kernel_from, refusal_codes, statuses
from tests.support.sources import PRELUDE

X, W = np.random.default_rng(0).random((2, 5))
ENERGY = """
@sl.kernel
def energy(x: In[f64, n], w: In[f64, n], s: float = 2.0) -> f64:
    total = 0.0
    for i in range(n):
        total += s * w[i] * x[i] ** 3
    return total
"""


@pytest.fixture(scope="module")
def energy():
    return kernel_from(ENERGY)


def test_gradients_come_in_the_order_of_wrt(energy):
    ds, dx = sl.grad(energy, wrt=("s", "x"))(X, w=W)
    assert np.isclose(ds, W @ X**3) and np.ndim(ds) == 0 and np.allclose(dx, 6 * W * X**2)
    assert len(sl.grad(energy).reference(X, W)) == 3


def test_a_gradient_goes_into_an_array_that_is_given(energy):
    into = np.full(5, np.nan)
    (dx,) = sl.grad(energy, "x")(X, W, d_x=into)
    assert dx is into and np.allclose(dx, 6 * W * X**2)


def test_a_second_derivative(energy):
    (product,) = sl.vjp(sl.grad(energy, "x"), "x")(X, W, 2.0, X)
    assert np.allclose(product, 12 * W * X * X)


def test_a_schedule_is_called_as_its_gradient_is(energy):
    (dx,) = sl.Schedule(sl.grad(energy, "x")).split("i", 2)(X, W)
    assert np.allclose(dx, 6 * W * X**2)


def test_a_gradient_and_its_schedule_are_pickled():
    x = X.reshape(1, 5).astype("f4")
    for adjoint in (sl.vjp(softmax), sl.Schedule(sl.vjp(softmax)).automatic()):
        assert np.array_equal(
            pickle.loads(pickle.dumps(adjoint)).reference(x, x), adjoint.reference(x, x)
        )


def test_a_kernel_calls_a_gradient(energy):
    descend = kernel_from(
        """
        def descend(x: InOut[f64, n], w: In[f64, n]):
            (dx,) = slope(x, w, 1.0)
            x -= 0.1 * dx
        """,
        slope=sl.grad(energy, "x"),
    )
    for run in (descend, descend.reference):
        run(x := X.copy(), W)
        assert np.allclose(x, X - 0.3 * W * X**2)


def test_plain_numpy_has_gradients():
    loss = kernel_from("""
        def loss(w, a, y):
            return np.mean(np.log1p(np.exp(-y * (a @ w))))
        """)
    for rows in (4, 7):
        a, y = np.random.default_rng(rows).normal(size=(rows, 5)), np.resize([1.0, -1.0], rows)
        (dw,) = sl.grad(loss, "w")(W, a, y)
        assert np.allclose(dw, a.T @ (-y / (1 + np.exp(y * (a @ W)))) / rows)


def test_plain_numpy_takes_a_seed_for_what_it_returns():
    layer = kernel_from("def layer(x, w):\n    return np.tanh(x * w)")
    dx, dw = sl.vjp(layer)(X, W, X)
    assert np.allclose([dx, dw], X / np.cosh(X * W) ** 2 * [W, X])


def test_plain_numpy_may_overwrite_an_argument():
    kernel = kernel_from("def f(x, out, w):\n    out[:] = x * w\n    return out.sum()")
    x, w, out = np.array([1.0, 2]), np.array([3.0, 4]), np.full(2, np.nan)
    assert np.array_equal(sl.grad(kernel)(x, out, w), [w, [0, 0], x])
    assert np.array_equal(sl.vjp(kernel, wrt="x")(x, out, w, x, 0.0), [x * w])
    assert np.isnan(out).all()


def test_the_ledger_says_how_far_the_adjoint_is_known(energy):
    gradient = sl.grad(energy)
    assert statuses(gradient, "bounds") == {"proved"}
    assert statuses(gradient, "agreement") == {"tested"}


def test_a_kernel_that_is_refused_has_no_gradient():
    wrong = kernel_from("def f(x: In[f64, n]) -> f64:\n    return x[n]")
    assert refusal_codes(sl.grad(wrong)) == ["out-of-bounds"]


@pytest.mark.parametrize("value", ["f64(f16(x[0]))", "math.fsum(x)"])
def test_a_derivative_that_would_be_lost_is_refused_by_line(value):
    kernel = kernel_from(f"def f(x: In[f64, 3]) -> f64:\n    y = x[1]\n    return y * {value}")
    (refusal,) = sl.grad(kernel).check().diagnostics()
    assert refusal.code == "not-differentiable" and ":3:" in str(refusal)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda energy: sl.grad(energy, "y"), "choose among x, w, s"),
        (lambda energy: sl.grad(energy, ["x", "x"]), "different inputs"),
        (lambda energy: sl.grad(softmax), "use sl.vjp"),
    ],
)
def test_a_bad_request_says_why(energy, make, message):
    with pytest.raises(ValueError, match=message):
        make(energy)


def test_the_command_line_checks_and_emits_a_gradient(tmp_path, capsys):
    file = tmp_path / "model.py"
    file.write_text(f"{PRELUDE}{ENERGY}\nslope = sl.grad(energy, 'x')\n")
    assert main(["check", str(file)]) == 0
    for target in ("cpp", "cuda"):
        assert main(["emit", str(file), "--target", target, "--out", str(tmp_path / target)]) == 0
        (header,) = (tmp_path / target).glob("*.h")
        assert "model_slope(" in header.read_text()


@pytest.mark.parametrize(
    "step",
    [
        "total += x[i] + w[at[i]]",
        "total += x[i] + 12 // (at[i] - 5)",
        "w[at[i]] = 0; total += x[i]",
        "total += x[i] + (w[at[i]] if at[i] >= 0 else 0.0)",
    ],
)
def test_an_adjoint_raises_where_its_kernel_does_in_work_that_it_does_not_need(step):
    kernel = kernel_from(f"""
        def f(x: In[f64, 2], w: InOut[f64, 3], at: In[i64, 2]) -> f64:
            total = 0.0
            for i in range(2):
                {step}
            return total
        """)
    slope, x, w = sl.grad(kernel, "x"), np.ones(2), np.ones(3)
    second = sl.vjp(slope, "x")
    for run in [slope.reference] + [slope] * ("if" in step):
        assert run(x, w, np.array([0, -9 if "if" in step else 1]))[0].tolist() == [1, 1]
        with pytest.raises(sl.GuardError):
            run(x, w, np.array([0, 5]))
    with pytest.raises(sl.GuardError):
        second.reference(x, w, np.array([0, 5]), x)
    assert "guarded" in {fact.status for fact in slope.check().facts}


@pytest.mark.parametrize("floor", ["0.1", "1", "np.float64(0.1)"])
def test_plain_numpy_may_return_a_number_whose_type_depends_on_the_data(floor):
    kernel = kernel_from(f"def f(x):\n    return max(x[0] * x[1], {floor})")
    slope, backward = sl.grad(kernel), sl.vjp(kernel)
    for x, expected in (([2, 3], [3, 2]), ([2, -3], [0, 0])):
        x = np.float32(x)
        assert (slope if floor == "0.1" else slope.reference)(x)[0].tolist() == expected
        assert (backward.reference(x, np.float32(2))[0] / 2).tolist() == expected
    assert slope.check(x).ok
