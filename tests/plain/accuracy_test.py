"""Long sums are no less accurate than NumPy's, to a rounding or two."""

import math

import numpy as np
import pytest

import sureloop as sl


@sl.kernel
def totals(x):
    return x.sum(), x.mean() * x.size, x.sum(-1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3_000_000,), (3, 1_000_001), (1000, 3001)])
def test_sums_of_a_number_that_rounds_one_way(shape, dtype):
    x = np.full(shape, 0.1, dtype)
    exact = [math.fsum(cells.ravel().tolist()) for cells in (x, x, np.atleast_2d(x)[0])]
    for found, wanted in zip(totals(x), exact, strict=True):
        assert np.all(abs(found - wanted) <= 2 * np.finfo(dtype).eps * wanted)


@pytest.mark.parametrize("odd", [np.inf, -np.inf, np.nan])
def test_what_is_not_finite_stays(odd):
    x = np.ones(100_000)
    x[777] = odd
    np.testing.assert_equal(totals(x)[0], odd)


def test_a_spread_far_from_zero():
    x = (1e4 + np.random.default_rng(0).random(1_000_000)).astype(np.float32)
    exact = x.astype(float).var()
    assert abs(sl.kernel(variance)(x) - exact) <= max(abs(x.var() - exact), 1e-6 * exact) * 1.01


def variance(x):
    return x.var()
