"""The compiled sort and selection, on the inputs that are hard for them."""

import numpy as np
import pytest

import sureloop as sl


@sl.kernel
def arranged(a, kth):
    return np.sort(a), np.argsort(a), np.partition(a, kth), np.argpartition(a, kth)


def inputs(n, dtype):
    rng = np.random.default_rng(n)
    bits = rng.integers(0, 256, n * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    ramp = np.arange(n) % 100
    yield from (
        bits,
        np.sort(bits),
        np.sort(bits)[::-1],
        ramp,
        np.minimum(ramp, 99 - ramp),
        0 * ramp,
    )
    yield 2.0 ** rng.integers(0, 6 if dtype == np.int8 else 60, n) + (ramp == 1)
    if np.dtype(dtype).kind == "f":
        yield from (
            rng.normal(size=n),
            rng.choice([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1], n),
        )


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8, np.uint64])
@pytest.mark.one_in(2)
def test_every_length_and_pattern(dtype):
    for n in [*range(1, 70), 513, 5000, 70_000]:
        for given in inputs(n, dtype):
            a, kth = given.astype(dtype), np.array([n // 2, -1, 0, n // 7])
            ordered, order, parted, places = arranged(a, kth)
            expected = np.sort(a)
            np.testing.assert_array_equal(ordered, expected, strict=True)
            np.testing.assert_array_equal(order, np.argsort(a, kind="stable"))
            assert (np.sort(places) == np.arange(n)).all()
            for found in (parted, a[places]):
                pieces = np.split(found, np.unique([*kth % n, *kth % n + 1]))
                np.testing.assert_array_equal(np.concatenate([*map(np.sort, pieces)]), expected)


@pytest.mark.parametrize("dtype", [np.float64, np.int8])
def test_many_short_rows(dtype):
    for n in (1, 2, 9, 48, 49):
        a = np.array([*inputs(n, dtype)] * 3, dtype)
        ordered, order, _, _ = arranged(a, np.array([0]))
        np.testing.assert_array_equal(ordered, np.sort(a), strict=True)
        np.testing.assert_array_equal(order, np.argsort(a, kind="stable"))


def test_rows_on_threads():
    @sl.kernel
    def by_columns(a):
        out = np.empty(a.shape[::-1])
        for j in sl.parallel(a.shape[1]):
            out[j] = np.sort(a[:, j])
        return out, np.median(a, 0), np.percentile(a, [1, 50.5], 1)

    a = np.random.default_rng(0).normal(size=(300, 200))
    for found, expected in zip(by_columns(a), by_columns.__wrapped__(a), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_a_place_out_of_bounds_raises():
    with pytest.raises(ValueError, match="kth is in bounds"):
        arranged(np.ones(9), np.array([9]))
