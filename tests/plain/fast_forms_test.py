"""The structure that everyday functions' speed rests on, and their results at its edges."""

import numpy as np
import pytest

import sureloop as sl
from tests.plain.comparing import assert_as_numpy
from tests.plain.structure import loops, scheduled, source_of
from tests.support import kernel_from

RANDOM = np.random.default_rng(0)


SUMS = """
def f(a, b, start):
    total, below = start, 0
    for i in range(len(a)):
        total += a[i] * b[i]
        if a[i] < b[i]:
            below -= a[i]
    return total, below
"""


def exact_sums(a, b, total):
    """None if any step leaves 64 bits."""
    below = 0
    for x, y in zip(a.tolist(), b.tolist(), strict=True):
        total, below = total + x * y, below - x * (x < y)
        if not all(-(2**63) <= value < 2**63 for value in (x * y, total, below)):
            return None
    return total, below


def test_a_guarded_sum_runs_on_vectors_and_raises_as_its_steps_would():
    kernel, raised = kernel_from(SUMS), 0
    a, b = RANDOM.integers(-999, 999, (2, 3000))
    assert "risky_part" in source_of(kernel, a, b, np.int64(0))
    large = 2**52 - 1
    changes = [[], [2**62, 2**62, -(2**62), -(2**62)], [2**62, -(2**62)], [large] * 2049]
    changes += [[-large] * 2047, [-large - 1] * 2100, [-(2**63)], [2**53] * 1024 + [-(2**53)] * 999]
    for change in changes:
        for place, start in ((0, 0), (700, 0), (3000 - len(change), 2**62 - 1), (9, 2**63 - 10**7)):
            for factor in (1, 4):
                x, y = a.copy(), b.copy()
                x[place : place + len(change)], y[place : place + len(change)] = change, factor
                if expected := exact_sums(x, y, start):
                    assert kernel(x, y, np.int64(start)) == expected
                    continue
                raised += 1
                with pytest.raises(OverflowError):
                    kernel(x, y, np.int64(start))
    assert 10 < raised < 55


def test_several_terms_in_one_iteration_share_the_limit():
    steps = "".join(f"        if a[i] > {k}: total += a[i]\n" for k in range(5))
    kernel = kernel_from(
        f"def f(a):\n    total = a[0] * 0\n    for i in range(len(a)):\n{steps}    return total"
    )
    assert "bits_part" in source_of(kernel, np.arange(9))
    assert kernel(np.full(1024, 2**49 - 1)) == 5 * 1024 * (2**49 - 1)
    with pytest.raises(OverflowError):
        kernel(np.full(1024, 2**52 - 1))


@pytest.mark.parametrize("text", ["transpose(1, 0, 2).reshape(a.shape[1], -1)", "T.ravel()"])
def test_merged_axes_are_not_divided_for_each_cell(text):
    kernel = kernel_from(f"def f(a):\n    return a.{text} * 2")
    assert "_row" in source_of(kernel, np.ones((9, 10, 11))).replace("_rows", "")
    for shape in ((9, 10, 11), (40, 7, 300), (3, 5, 1), (1, 700, 3), (2, 3, 0)):
        assert_as_numpy(kernel, RANDOM.random(shape))


def test_an_index_from_data_is_checked_once_by_one_comparison():
    kernel = kernel_from("def f(k, h):\n    for v in k:\n        h[v] += 1.0")
    source = source_of(kernel, np.arange(3), np.zeros(3))
    assert source.count("!sl::is_index(") == source.count("sl::from_either_end(") == 1
    assert_as_numpy(kernel, np.array([-3, -1, 0, 2]), np.zeros(3))
    for index in (3, -4, 2**63 - 1, -(2**63)):
        with pytest.raises(IndexError):
            kernel(np.array([index]), np.zeros(3))


def test_a_sparse_mask_is_searched_by_vectors():
    kernel = sl.kernel(lambda x, limit: (x[x < limit], np.nonzero(x < limit)))
    for shape in ((10_001,), (70, 150)):
        x = RANDOM.random(shape)
        assert "_stretch" in source_of(kernel, x, 0.5)
        for limit in (0.0, 0.001, 0.009, 0.011, 0.5):
            assert_as_numpy(kernel, x, limit)


def test_any_and_all_stop_early():
    kernel = sl.kernel(lambda x: (x.any(), np.all(x)))
    assert "_stretch" in source_of(kernel, np.ones(9))
    for length in (0, 5, 2**14, 2**14 + 1, 50_000):
        for usual, other in ((0.0, np.nan), (2.0, -0.0)):
            for place in (slice(0), slice(1), slice(-1, None)):
                x = np.full(length, usual)
                x[place] = other
                assert_as_numpy(kernel, x)


def test_interp_walks_along_rising_points():
    kernel = sl.kernel(lambda x, xp, fp: np.interp(x, xp, fp))
    xp, fp = np.sort(RANDOM.integers(0, 300, 400)) / 300, RANDOM.random(400)
    x = np.sort(np.r_[RANDOM.uniform(-0.1, 1.1, 5000), xp, -np.inf, np.inf])
    for points in (x, x[::-1].copy(), np.r_[x, np.nan], x[:1024]):
        assert_as_numpy(kernel, points, xp, fp)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_histogram_agrees_at_every_edge(dtype):
    kernel = sl.kernel(lambda x, bins, low, high: np.histogram(x, bins, (low, high))[0])
    for bins, low, high in ((7, 0.1, 0.8), (100, 1000.0, 1001.3), (1, -3.0, 1e30)):
        edges = np.linspace(low, high, bins + 1).astype(dtype)
        near = [edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), [np.nan, np.inf]]
        x = np.concatenate([*near, RANDOM.uniform(low - 1, high + 1, 50_000)], dtype=dtype)
        assert_as_numpy(kernel, x, bins, low, high)


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_walks_along_rising_keys(side):
    table, keys = np.sort(RANDOM.integers(0, 900, (2, 3000)) * 1.0)
    kernel = kernel_from(f"def f(a, keys):\n    return np.searchsorted(a, keys, {side!r})")
    for own in keys, keys[::-1], np.append(keys, np.nan), keys + 999:
        assert_as_numpy(kernel, np.append(table, np.nan), own)
    assert "run" in [loop.index.name for loop in loops(scheduled(kernel, table, keys).body)]
