"""Forty short functions of the kinds that users write. Those named loop_* are for Numba alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

_RANDOM, _N = np.random.default_rng(0), 2_000_000
CALLS: dict[str, Callable[[], tuple[Any, ...]]] = {}


def _floats(*shape: int, type: Any = np.float64) -> Any:
    return _RANDOM.random(shape).astype(type)


def _ints(bound: int, *shape: int, type: Any = np.int64) -> Any:
    return _RANDOM.integers(0, bound, shape).astype(type)


def _on(make: Callable[[], tuple[Any, ...]]) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        CALLS[function.__name__] = make
        return function

    return register


@_on(lambda: (_floats(_N, type=np.float32),))
def decibels(x: Any) -> Any:
    return 20 * np.log10(np.abs(x) + 1e-6)


@_on(lambda: (_floats(_N),))
def stretch(x: Any) -> Any:
    return np.arcsinh(x / 0.1) + np.cbrt(x)


@_on(lambda: (_floats(_N),))
def catenary(x: Any) -> Any:
    return 2 * np.cosh(x / 2) - np.sinh(x)


@_on(lambda: (_floats(_N // 3, 3) * 30 - 10,))
def periodic_box(x: Any) -> Any:
    return x % 10.0


@_on(lambda: (_floats(_N) * 100,))
def grid_cells(x: Any) -> Any:
    return (x // 0.3).astype(np.int32)


@_on(
    lambda: (
        _ints(999, _N),
        _ints(999, _N),
    )
)
def squared_error(a: Any, b: Any) -> Any:
    return ((a - b) ** 2).sum()


@_on(lambda: (_ints(999, 4000, 500, type=np.int32),))
def row_totals(k: Any) -> Any:
    return k.sum(axis=1)


@_on(lambda: (_ints(9, _N),))
def offsets(k: Any) -> Any:
    return np.cumsum(k)


@_on(lambda: (_floats(_N) - 0.5,))
def sign_changes(x: Any) -> Any:
    return np.count_nonzero(x[1:] * x[:-1] < 0)


@_on(lambda: (_floats(_N) - 0.01,))
def has_negative(x: Any) -> Any:
    return (x < 0).any()


@_on(lambda: (_floats(_N),))
def all_finite(x: Any) -> Any:
    return np.isfinite(x).all()


@_on(lambda: (_floats(_N),))
def outliers(x: Any) -> Any:
    return x[x > 0.999]


@_on(lambda: (_floats(1400, 1400),))
def foreground(image: Any) -> Any:
    return np.nonzero(image > 0.95)


@_on(lambda: (_floats(_N),))
def first_rise(x: Any) -> Any:
    return np.argmax(x > 0.9999)


@_on(lambda: (_ints(1000, 4000),))
def one_hot(k: Any) -> Any:
    made = np.zeros((len(k), 1000))
    made[np.arange(len(k)), k] = 1
    return made


@_on(
    lambda: (
        _ints(500, _N),
        _floats(_N),
    )
)
def weighted_bins(k: Any, w: Any) -> Any:
    return np.bincount(k, w)


@_on(lambda: (_floats(1400, 1400),))
def brightness(image: Any) -> Any:
    return np.histogram(image, 64, (0.0, 1.0))[0]


@_on(
    lambda: (
        np.linspace(0, 1, _N),
        np.linspace(0, 1, 5000),
        _floats(5000),
    )
)
def upsample(t: Any, knots: Any, y: Any) -> Any:
    return np.interp(t, knots, y)


@_on(
    lambda: (
        np.sort(_floats(_N // 4)),
        np.sort(_floats(_N // 4)),
    )
)
def merge_times(a: Any, b: Any) -> Any:
    return np.searchsorted(a, b)


@_on(
    lambda: (
        _floats(1000, 2000).T,
        _floats(1000, 2000).T,
    )
)
def by_columns(a: Any, b: Any) -> Any:
    return a * b + 1


@_on(
    lambda: (
        _floats(1400, 1400),
        _floats(1400, 1400),
    )
)
def mixed_orders(a: Any, b: Any) -> Any:
    return a + b.T


@_on(lambda: (_floats(1000, 1000, 3, type=np.float32),))
def channels_first(image: Any) -> Any:
    return image.transpose(2, 0, 1).reshape(3, -1) * 2


@_on(lambda: (_floats(1024, 1024),))
def patches(image: Any) -> Any:
    return image.reshape(64, 16, 64, 16).transpose(0, 2, 1, 3).reshape(4096, 256) - 0.5


@_on(lambda: (_floats(_N // 3, 3),))
def unit_rows(p: Any) -> Any:
    return p / np.sqrt((p * p).sum(axis=1))[:, None]


@_on(lambda: (_floats(_N),))
def moving_mean(x: Any) -> Any:
    totals = np.cumsum(x)
    return (totals[50:] - totals[:-50]) / 50


@_on(lambda: (_floats(1400, 1400),))
def laplacian(u: Any) -> Any:
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


@_on(
    lambda: (
        _floats(100_000, 16),
        _floats(16, 16),
    )
)
def quadratic_forms(x: Any, a: Any) -> Any:
    return ((x @ a) * x).sum(axis=1)


@_on(lambda: (_floats(700, 700),))
def bordered(a: Any) -> Any:
    return np.vstack((np.hstack((a, a)), np.hstack((a, -a))))


@_on(lambda: (_ints(256, _N // 4, type=np.uint8),))
def loop_crc(data: Any) -> Any:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= int(byte)
        for _ in range(8):
            if crc & 1:
                crc = (crc >> 1) ^ 0xEDB88320
            else:
                crc >>= 1
    return crc


@_on(
    lambda: (
        _ints(20, _N),
        _ints(20, _N),
    )
)
def loop_confusion(a: Any, b: Any) -> Any:
    table = np.zeros((20, 20), np.int64)
    for i in range(len(a)):
        table[a[i], b[i]] += 1
    return table


@_on(
    lambda: (
        _ints(999, _N),
        _ints(999, _N),
    )
)
def loop_dot(a: Any, b: Any) -> Any:
    total = 0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_on(lambda: (_floats(_N),))
def loop_longest_run(x: Any) -> Any:
    best = run = 0
    for value in x:
        run = run + 1 if value > 0.5 else 0
        best = max(best, run)
    return best


@_on(lambda: (_floats(_N) + 1,))
def loop_drawdown(x: Any) -> Any:
    peak, worst = x[0], 0.0
    for value in x:
        peak = max(peak, value)
        worst = max(worst, 1 - value / peak)
    return worst


@_on(lambda: (_floats(_N),))
def loop_keep(x: Any) -> Any:
    kept, count = np.empty_like(x), 0
    for value in x:
        if value > 0.5:
            kept[count] = value
            count += 1
    return kept[:count]


@_on(
    lambda: (
        np.sort(_ints(_N, _N // 2)),
        np.sort(_ints(_N, _N // 2)),
    )
)
def loop_merge(a: Any, b: Any) -> Any:
    i = j = shared = 0
    while i < len(a) and j < len(b):
        shared += a[i] == b[j]
        if a[i] < b[j]:
            i += 1
        else:
            j += 1
    return shared


@_on(lambda: (_ints(2**30, _N // 8),))
def loop_bits(k: Any) -> Any:
    counts = np.zeros(len(k), np.int64)
    for i in range(len(k)):
        rest = k[i]
        while rest:
            rest &= rest - 1
            counts[i] += 1
    return counts


@_on(
    lambda: (
        np.cumsum(_ints(9, _N // 5)),
        _floats(_N),
    )
)
def loop_segment_max(starts: Any, x: Any) -> Any:
    most = np.zeros(len(starts) - 1)
    for i in range(len(most)):
        for j in range(starts[i], starts[i + 1]):
            most[i] = max(most[i], x[j])
    return most


@_on(
    lambda: (
        _ints(50_000, _N // 2, 2),
        _floats(50_000),
    )
)
def loop_springs(ends: Any, x: Any) -> Any:
    force = np.zeros_like(x)
    for e in range(len(ends)):
        i, j = ends[e, 0], ends[e, 1]
        force[i] += x[j] - x[i]
        force[j] -= x[j] - x[i]
    return force


@_on(lambda: (_ints(256, 1400, 1400),))
def loop_integral_image(image: Any) -> Any:
    sums = np.zeros((image.shape[0] + 1, image.shape[1] + 1), np.int64)
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            sums[i + 1, j + 1] = image[i, j] + sums[i, j + 1] + sums[i + 1, j] - sums[i, j]
    return sums


@_on(lambda: (_floats(_N),))
def loop_biquad(x: Any) -> Any:
    y, first, second = np.empty_like(x), 0.0, 0.0
    for i in range(len(x)):
        y[i] = 0.2 * x[i] + first
        first, second = 0.4 * x[i] + 0.3 * y[i] + second, 0.2 * x[i] - 0.1 * y[i]
    return y
