"""Short functions of whole arrays, of the kinds that users write."""

from typing import Any

import numpy as np

from tools.bench.functions.inputs import N, complexes, definite, floats, ints, on


@on(lambda: (floats(N, type=np.float32),))
def decibels(x: Any) -> Any:
    return 20 * np.log10(np.abs(x) + 1e-06)


@on(lambda: (floats(N),))
def stretch(x: Any) -> Any:
    return np.arcsinh(x / 0.1) + np.cbrt(x)


@on(lambda: (floats(N),))
def catenary(x: Any) -> Any:
    return 2 * np.cosh(x / 2) - np.sinh(x)


@on(lambda: (floats(N // 3, 3) * 30 - 10,))
def periodic_box(x: Any) -> Any:
    return x % 10.0


@on(lambda: (floats(N) * 100,))
def grid_cells(x: Any) -> Any:
    return (x // 0.3).astype(np.int32)


@on(lambda: (ints(999, N), ints(999, N)))
def squared_error(a: Any, b: Any) -> Any:
    return ((a - b) ** 2).sum()


@on(lambda: (ints(999, 4000, 500, type=np.int32),))
def row_totals(k: Any) -> Any:
    return k.sum(axis=1)


@on(lambda: (ints(9, N),))
def offsets(k: Any) -> Any:
    return np.cumsum(k)


@on(lambda: (floats(N) - 0.5,))
def sign_changes(x: Any) -> Any:
    return np.count_nonzero(x[1:] * x[:-1] < 0)


@on(lambda: (floats(N) - 0.01,))
def has_negative(x: Any) -> Any:
    return (x < 0).any()


@on(lambda: (floats(N),))
def all_finite(x: Any) -> Any:
    return np.isfinite(x).all()


@on(lambda: (floats(N),))
def outliers(x: Any) -> Any:
    return x[x > 0.999]


@on(lambda: (floats(1400, 1400),))
def foreground(image: Any) -> Any:
    return np.nonzero(image > 0.95)


@on(lambda: (floats(N),))
def first_rise(x: Any) -> Any:
    return np.argmax(x > 0.9999)


@on(lambda: (ints(1000, 4000),))
def one_hot(k: Any) -> Any:
    made = np.zeros((len(k), 1000))
    made[np.arange(len(k)), k] = 1
    return made


@on(lambda: (ints(500, N), floats(N)))
def weighted_bins(k: Any, w: Any) -> Any:
    return np.bincount(k, w)


@on(lambda: (floats(1400, 1400),))
def brightness(image: Any) -> Any:
    return np.histogram(image, 64, (0.0, 1.0))[0]


@on(lambda: (np.linspace(0, 1, N), np.linspace(0, 1, 5000), floats(5000)))
def upsample(t: Any, knots: Any, y: Any) -> Any:
    return np.interp(t, knots, y)


@on(lambda: (np.sort(floats(N // 4)), np.sort(floats(N // 4))))
def merge_times(a: Any, b: Any) -> Any:
    return np.searchsorted(a, b)


@on(lambda: (floats(1000, 2000).T, floats(1000, 2000).T))
def by_columns(a: Any, b: Any) -> Any:
    return a * b + 1


@on(lambda: (floats(1400, 1400), floats(1400, 1400)))
def mixed_orders(a: Any, b: Any) -> Any:
    return a + b.T


@on(lambda: (floats(1000, 1000, 3, type=np.float32),))
def channels_first(image: Any) -> Any:
    return image.transpose(2, 0, 1).reshape(3, -1) * 2


@on(lambda: (floats(1024, 1024),))
def patches(image: Any) -> Any:
    return image.reshape(64, 16, 64, 16).transpose(0, 2, 1, 3).reshape(4096, 256) - 0.5


@on(lambda: (floats(N // 3, 3),))
def unit_rows(p: Any) -> Any:
    return p / np.sqrt((p * p).sum(axis=1))[:, None]


@on(lambda: (floats(N),))
def moving_mean(x: Any) -> Any:
    totals = np.cumsum(x)
    return (totals[50:] - totals[:-50]) / 50


@on(lambda: (floats(1400, 1400),))
def laplacian(u: Any) -> Any:
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


@on(lambda: (floats(100000, 16), floats(16, 16)))
def quadratic_forms(x: Any, a: Any) -> Any:
    return (x @ a * x).sum(axis=1)


@on(lambda: (floats(700, 700),))
def bordered(a: Any) -> Any:
    return np.vstack((np.hstack((a, a)), np.hstack((a, -a))))


@on(lambda: (floats(2000), floats(2000, 2000)))
def vec_mat(x: Any, a: Any) -> Any:
    return x @ a


@on(lambda: (floats(2000, 2000), floats(2000)))
def mat_vec(a: Any, x: Any) -> Any:
    return a @ x


@on(lambda: (floats(200_000, 32),))
def tall_gram(x: Any) -> Any:
    return x.T @ x


@on(lambda: (floats(8, 2048, type=np.float32), floats(2048, 2048, type=np.float32)))
def skinny(a: Any, b: Any) -> Any:
    return a @ b


@on(lambda: (floats(100_000, 4, 4), floats(100_000, 4, 4)))
def small_batches(a: Any, b: Any) -> Any:
    return a @ b


@on(lambda: (complexes(500, 500), complexes(500, 500)))
def complex_product(a: Any, b: Any) -> Any:
    return a @ b


@on(lambda: (floats(600, 600), floats(600, 600), floats(600)))
def chain(a: Any, b: Any, v: Any) -> Any:
    return np.einsum("ij,jk,k->i", a, b, v, optimize=True)


@on(lambda: (definite(800), floats(800, 50)))
def solve_many(a: Any, b: Any) -> Any:
    return np.linalg.solve(a, b)


@on(lambda: (definite(600),))
def invert(a: Any) -> Any:
    return np.linalg.inv(a)


@on(lambda: (definite(1200),))
def factor(a: Any) -> Any:
    return np.linalg.cholesky(a)


@on(lambda: (floats(2000, 500),))
def covariance(x: Any) -> Any:
    return np.cov(x.T)


@on(lambda: (floats(2 * N, type=np.float32),))
def total(x: Any) -> Any:
    return x.sum()


@on(lambda: (ints(100, 2 * N),))
def int_total(x: Any) -> Any:
    return x.sum()


@on(lambda: (floats(20_000, 200),))
def column_std(x: Any) -> Any:
    return x.std(axis=0)


@on(lambda: (floats(400_000, 10),))
def short_rows_max(x: Any) -> Any:
    return x.max(axis=1)


@on(lambda: (floats(40_000, 100, type=np.float32),))
def row_argmin(x: Any) -> Any:
    return x.argmin(axis=1)


@on(lambda: (floats(2000, 2000),))
def column_argmax(x: Any) -> Any:
    return x.argmax(axis=0)


@on(lambda: (floats(2 * N),))
def running(x: Any) -> Any:
    return np.cumsum(x)


@on(lambda: (floats(2 * N),))
def keep_half(x: Any) -> Any:
    return x[x > 0.5]


@on(lambda: (floats(2 * N),))
def where_true(x: Any) -> Any:
    return np.nonzero(x > 0.9)[0]


@on(lambda: (floats(2 * N), floats(2 * N)))
def masked_mean(x: Any, y: Any) -> Any:
    return x[(y > 0.2) & (y < 0.7)].mean()


@on(lambda: (ints(1000, 2 * N),))
def counts(k: Any) -> Any:
    return np.bincount(k)


@on(lambda: (floats(2 * N),))
def histogram(x: Any) -> Any:
    return np.histogram(x, 100)[0]


@on(lambda: (np.sort(floats(10_000)), floats(500_000)))
def lookup(edges: Any, x: Any) -> Any:
    return np.searchsorted(edges, x)


@on(lambda: (np.sort(floats(N)), np.sort(floats(10_000)), floats(10_000)))
def resample(x: Any, xp: Any, fp: Any) -> Any:
    return np.interp(x, xp, fp)


@on(lambda: (floats(50_000, 64, type=np.float32), ints(50_000, 100_000)))
def gather_rows(a: Any, k: Any) -> Any:
    return a[k]


@on(lambda: (floats(N),))
def gamma(x: Any) -> Any:
    return x**2.2


@on(lambda: (complexes(N),))
def magnitude(z: Any) -> Any:
    return np.abs(z)


@on(lambda: (floats(N // 2),))
def phase_turn(x: Any) -> Any:
    return np.exp(1j * x)


@on(lambda: (floats(N // 2), floats(N // 2)))
def trig(x: Any, y: Any) -> Any:
    return np.arctan2(y, x) + np.arcsin(x) * np.cosh(y)


@on(lambda: (floats(N // 2) * 9,))
def wrap_angle(x: Any) -> Any:
    return x % 0.37


@on(lambda: (ints(10**6, 2 * N),))
def int_hash(k: Any) -> Any:
    return (k * 31 + 7) % 1009


@on(lambda: (ints(256, 1080, 1920, 3, type=np.uint8),))
def grey(img: Any) -> Any:
    return (img[..., 0] * 0.299 + img[..., 1] * 0.587 + img[..., 2] * 0.114).astype(np.uint8)


@on(lambda: (floats(2000, 2000, type=np.float32),))
def pool(img: Any) -> Any:
    h, w = img.shape
    return img.reshape(h // 2, 2, w // 2, 2).mean(axis=(1, 3))


@on(lambda: (floats(8, 12, 512, 64, type=np.float32),))
def merge_heads(x: Any) -> Any:
    b, h, t, d = x.shape
    return x.transpose(0, 2, 1, 3).reshape(b, t, h * d) * 2


@on(lambda: (floats(N // 2), floats(101)))
def smooth(x: Any, w: Any) -> Any:
    return np.convolve(x, w, "same")


@on(lambda: (floats(2 * N),))
def any_nan(x: Any) -> Any:
    return np.isnan(x).any()


@on(lambda: (np.ones(2 * N), np.ones(2 * N)))
def same(a: Any, b: Any) -> Any:
    return np.array_equal(a, b)


@on(lambda: (floats(4000, 1000),))
def nan_mean(x: Any) -> Any:
    return np.nanmean(x, axis=0)


@on(lambda: (floats(N, type=np.float16),))
def half_scale(x: Any) -> Any:
    return x * np.float16(0.5) + x


@on(lambda: (floats(1200, 3),))
def pair_dist(p: Any) -> Any:
    return np.sqrt(((p[:, None] - p[None]) ** 2).sum(-1))


@on(lambda: (floats(3), floats(3)))
def tiny(a: Any, b: Any) -> Any:
    return np.cross(a, b)


@on(lambda: (3 * complexes(300, 300), 60))
def escape(c: Any, steps: Any) -> Any:
    z = np.zeros_like(c)
    n = np.zeros(c.shape, np.int64)
    for s in range(steps):
        alive = np.abs(z) < 2
        n[alive] = s
        z[alive] = z[alive] ** 2 + c[alive]
    return n


@on(lambda: tuple(floats(2, 1000, 2048).transpose(0, 2, 1)))
def product_by_columns(a: Any, b: Any) -> Any:
    return a * b


@on(lambda: (floats(1000, 2048).T,))
def means_by_columns(a: Any) -> Any:
    return a.mean(axis=0)


@on(lambda: (3000,))
def one_spike(n: Any) -> Any:
    grid = np.zeros((n, n))
    grid[n // 2, n // 2] = 1
    return grid


@on(lambda: (np.linspace(0, 1, 300_000), np.sort(floats(2000)), floats(2000)))
def rising_queries(x: Any, knots: Any, y: Any) -> Any:
    return np.interp(x, knots, y)


@on(lambda: (floats(300_000), np.sort(floats(2000)), floats(2000)))
def shuffled_queries(x: Any, knots: Any, y: Any) -> Any:
    return np.interp(x, knots, y)


@on(lambda: (np.arange(5 * N) < 3,))
def any_at_once(flags: Any) -> Any:
    return flags.any()


@on(lambda: (np.full(5 * N, False),))
def any_of_none(flags: Any) -> Any:
    return flags.any()


@on(lambda: (np.full(5 * N, False),))
def count_flags(flags: Any) -> Any:
    return np.count_nonzero(flags)


@on(lambda: (floats(N // 2), floats(N // 2) < 0.5))
def select_half(x: Any, keep: Any) -> Any:
    return x[keep]


@on(lambda: (floats(N // 2), floats(N // 2) < 0.001))
def select_few(x: Any, keep: Any) -> Any:
    return x[keep]


@on(lambda: (floats(8), floats(8)))
def tiny_sum(a: Any, b: Any) -> Any:
    return a + b
