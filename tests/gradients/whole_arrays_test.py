"""Adjoints of whole-array NumPy, whose statements are fused before they are reversed."""

import os

import numpy as np
import pytest

import sureloop as sl
from sureloop.frontend.translate import translate
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.dynamic import obstacle_in
from tests.gradients.differences import STEP, assert_matches_differences
from tests.plain.programs import Program, in_numpy
from tests.support import kernel_from, module_from
from tests.support.interpreting import interpreted

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"


def compared(seed):
    """Whether NumPy and the compiler both took the program."""
    program, generator = Program(seed), np.random.default_rng(seed)
    total = " + ".join(f"np.sum(np.sin(0.1 * {name}.real))" for name in program.names)
    source = program.source(result=total).replace("float32", "float64")
    function = module_from(source).program
    *arrays, index, k = program.arguments
    at, direction = ([generator.uniform(0.1, 3, a.shape) for a in arrays] for _ in range(2))
    moved = ([a + step * d for a, d in zip(at, direction, strict=True)] for step in (STEP, -STEP))
    ends = [in_numpy(function, [*floats, index, k]) for floats in moved]
    if any(isinstance(end, Exception) for end in ends):
        return False
    try:
        if not (kernel := sl.kernel(function)).check(*at, index, k).ok:
            return False
    except sl.ContractError:
        return False
    slope = sl.grad(kernel)
    if obstacle_in(translate(kernel._version()._snapshot)):
        with pytest.raises(sl.CompileError, match="changes at run time"):
            slope(*at, index, k)
        return False
    try:
        gradients = (slope if seed % 8 == 0 else slope.reference)(*at, index, k)
    except sl.GuardError:
        # An adjoint may raise only where its kernel does, as for a mask that would broadcast.
        with pytest.raises(sl.GuardError):
            interpreted(kernel)(*at, index, k)
        return False
    found = sum(np.vdot(*pair) for pair in zip(gradients, direction, strict=True))
    assert np.isclose(found, (ends[0][0] - ends[1][0]) / 2 / STEP, 1e-4, 1e-5), (seed, source)
    return True


def test_random_programs_match_finite_differences():
    count = 100 if FULL else 6
    assert sum(map(compared, range(count))) >= count / 2


@pytest.mark.parametrize(
    "body",
    [
        "e = np.exp(x - x.max(1, keepdims=True)); z[:] = e / e.sum(1, keepdims=True)",
        "d = x - x.mean(1, keepdims=True); z[:] = d / np.sqrt((d * d).mean(1, keepdims=True))",
    ],
)
def test_rows_are_reversed_one_at_a_time(body):
    kernel = kernel_from(f"def f(x: In[f64, n, m + 1], z: Out[f64, n, m + 1]):\n    {body}")
    assert_matches_differences(kernel, {"x": np.random.default_rng(0).normal(size=(5, 37))})
    arrays = walk.declared_arrays(translate(sl.vjp(kernel)._snapshot).body)
    assert max(len(array.shape) for array in arrays) == 1
    assert "ties" not in [array.name for array in arrays]


def test_a_mask_keeps_out_nans_and_unwritten_cells():
    kernel = kernel_from("""
def f(x: In[f64, n]) -> f64:
    y, kept = np.empty(n), x > 0
    y[kept] = np.sqrt(x[kept])
    y[~kept] = 0
    return y.sum()
""")
    assert sl.grad(kernel)(np.array([4.0, -1.0]))[0].tolist() == [0.25, 0]


@pytest.mark.parametrize("total", ["sum(x)", "np.cumsum(x)[-1]"])
def test_a_sum_in_order_is_repeated_in_order(total):
    kernel = kernel_from(f"def f(x: In[f64, n + 1], s: f64) -> f64:\n    return s * {total}")
    x, slope = np.random.default_rng(0).normal(size=999), sl.grad(kernel, "s")
    assert slope(x, 1.0) == (kernel.reference(x, 1.0),)
    assert "numerics" not in [fact.kind for fact in slope.check().facts]


@pytest.mark.parametrize("outside", [3, -1])
def test_a_gather_keeps_its_guard_when_it_is_fused(outside):
    kernel = kernel_from("""
def f(x: In[f64, n], at: In[i64, m]) -> f64:
    picked = x[at]
    squares = picked * picked
    return squares.sum()
""")
    slope, x = sl.grad(kernel), np.array([1.0, 2, 3])
    assert slope(x, np.array([2, 2]))[0].tolist() == [0, 0, 12]
    with pytest.raises(sl.GuardError):
        slope(x, np.array([0, outside]))


@pytest.mark.parametrize("divisor", [3.0, -1e-310, 1.7e308, 0.0, np.inf])
def test_a_fixed_divisor_is_inverted_once_only_where_that_loses_nothing(divisor):
    kernel = kernel_from("def f(x: In[f64, n], s: f64, y: Out[f64, n]):\n    y[:] = x / s")
    slope, seed = sl.vjp(kernel, "x"), np.array([0, 1e-20, 3e-5, -1e300 * (divisor > 1)])
    with np.errstate(all="ignore"):
        expected = np.where(seed == 0, 0, seed / divisor)
    np.testing.assert_allclose(
        slope(np.ones(4), divisor, seed)[0], expected, rtol=3e-16, atol=5e-324
    )
    body = translate(slope._snapshot).body
    assert "reciprocal" in [s.var.name for s in walk.statements(body) if isinstance(s, ir.Let)]
