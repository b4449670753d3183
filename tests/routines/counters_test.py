"""Counter-based random numbers, and quantisation."""

import ml_dtypes
import numpy as np
import pytest
import scipy.stats

import sureloop as sl
from sureloop import Out, f64, u64

n = sl.sizes("n")
NARROW = [np.float16, sl.bf16, sl.f8_e4m3fn, sl.f8_e5m2]


def test_it_is_threefry():
    """The known answers that Salmon, Moraes, Dror and Shaw published with it."""
    ones = np.uint64(2**64 - 1)
    assert sl.random_bits(0, 0) == 0x99BA4EFE_6B200159
    assert sl.random_bits(ones, ones) == 0xBB002BE7_1CB996FC


@sl.kernel
def noise(key: u64, out: Out[f64, n]):
    for i in sl.parallel(n):
        out[i] = sl.random_uniform(key, i)


def test_every_target_gives_the_same_bits():
    expected = sl.random_uniform(7, np.arange(100_000))
    assert scipy.stats.kstest(expected, "uniform").pvalue > 0.01
    np.testing.assert_array_equal(noise(7, n=100_000), expected)
    np.testing.assert_array_equal(noise.compile("cuda", emulate=True)(7, n=999), expected[:999])


@sl.kernel
def quantised(x, dtype):
    nearest, drawn = np.empty(len(x), dtype), np.empty(len(x), dtype)
    for i in range(len(x)):
        nearest[i] = sl.quantise(x[i], dtype)
        drawn[i] = sl.quantise(x[i], dtype, sl.random_uniform(1, i))
    return nearest, drawn


@pytest.mark.parametrize("dtype", NARROW)
def test_it_saturates_and_is_unbiased(dtype):
    limits, count = ml_dtypes.finfo(dtype), 40_000
    least, most = float(limits.smallest_subnormal), float(limits.max)
    x = np.array([0.3, -77.7, 0.3 * least, 2.5 * least, 0.99 * most, 1, 2 * most, -np.inf, np.nan])
    nearest, drawn = (a.astype(float).reshape(-1, count) for a in quantised(x.repeat(count), dtype))
    saturated = np.clip(x, -most, most)
    np.testing.assert_array_equal(nearest[:, 0], saturated.astype(dtype).astype(float))
    for row, wanted in zip(drawn[:-1], saturated, strict=False):
        assert len(set(row)) <= 2
        assert abs(row.mean() - wanted) <= 4 * row.std() / count**0.5
    assert np.isnan(drawn[-1]).all()
