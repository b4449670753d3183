"""Short loops, of the kinds that users give to Numba."""

from typing import Any

import numpy as np

from tools.bench.functions.inputs import N, floats, ints, on


def _peaks(x: Any, width: Any, least: Any, highest: Any) -> Any:
    out = np.empty(len(x))
    for i in range(len(x)):
        peak, valid = (x[i], 0)
        for j in range(max(0, i + 1 - width), i + 1):
            if np.isnan(x[j]):
                continue
            if np.isnan(peak) or (x[j] > peak if highest else x[j] < peak):
                peak = x[j]
            valid += 1
        out[i] = peak if valid >= least else np.nan
    return out


@on(lambda: (ints(256, N // 4, type=np.uint8),))
def crc(data: Any) -> Any:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= int(byte)
        for _ in range(8):
            if crc & 1:
                crc = crc >> 1 ^ 0xEDB88320
            else:
                crc >>= 1
    return crc


@on(lambda: (ints(20, N), ints(20, N)))
def confusion(a: Any, b: Any) -> Any:
    table = np.zeros((20, 20), np.int64)
    for i in range(len(a)):
        table[a[i], b[i]] += 1
    return table


@on(lambda: (ints(999, N), ints(999, N)))
def dot(a: Any, b: Any) -> Any:
    total = 0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@on(lambda: (floats(N),))
def longest_run(x: Any) -> Any:
    best = run = 0
    for value in x:
        run = run + 1 if value > 0.5 else 0
        best = max(best, run)
    return best


@on(lambda: (floats(N) + 1,))
def drawdown(x: Any) -> Any:
    peak, worst = (x[0], 0.0)
    for value in x:
        peak = max(peak, value)
        worst = max(worst, 1 - value / peak)
    return worst


@on(lambda: (floats(N),))
def keep(x: Any) -> Any:
    kept, count = (np.empty_like(x), 0)
    for value in x:
        if value > 0.5:
            kept[count] = value
            count += 1
    return kept[:count]


@on(lambda: (np.sort(ints(N, N // 2)), np.sort(ints(N, N // 2))))
def merge(a: Any, b: Any) -> Any:
    i = j = shared = 0
    while i < len(a) and j < len(b):
        shared += a[i] == b[j]
        if a[i] < b[j]:
            i += 1
        else:
            j += 1
    return shared


@on(lambda: (ints(2**30, N // 8),))
def bits(k: Any) -> Any:
    counts = np.zeros(len(k), np.int64)
    for i in range(len(k)):
        rest = k[i]
        while rest:
            rest &= rest - 1
            counts[i] += 1
    return counts


@on(lambda: (np.cumsum(ints(9, N // 5)), floats(N)))
def segment_max(starts: Any, x: Any) -> Any:
    most = np.zeros(len(starts) - 1)
    for i in range(len(most)):
        for j in range(starts[i], starts[i + 1]):
            most[i] = max(most[i], x[j])
    return most


@on(lambda: (ints(50000, N // 2, 2), floats(50000)))
def springs(ends: Any, x: Any) -> Any:
    force = np.zeros_like(x)
    for e in range(len(ends)):
        i, j = (ends[e, 0], ends[e, 1])
        force[i] += x[j] - x[i]
        force[j] -= x[j] - x[i]
    return force


@on(lambda: (ints(256, 1400, 1400),))
def integral_image(image: Any) -> Any:
    sums = np.zeros((image.shape[0] + 1, image.shape[1] + 1), np.int64)
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            sums[i + 1, j + 1] = image[i, j] + sums[i, j + 1] + sums[i + 1, j] - sums[i, j]
    return sums


@on(lambda: (floats(N),))
def biquad(x: Any) -> Any:
    y, first, second = (np.empty_like(x), 0.0, 0.0)
    for i in range(len(x)):
        y[i] = 0.2 * x[i] + first
        first, second = (0.4 * x[i] + 0.3 * y[i] + second, 0.2 * x[i] - 0.1 * y[i])
    return y


@on(lambda: (ints(256, 2 * N), 256))
def hist(k: Any, bins: Any) -> Any:
    h = np.zeros(bins, np.int64)
    for v in k:
        h[v] += 1
    return h


@on(lambda: (ints(1000, 2 * N), floats(2 * N), 1000))
def group_mean(k: Any, x: Any, g: Any) -> Any:
    s = np.zeros(g)
    c = np.zeros(g, np.int64)
    for i in range(len(k)):
        if not np.isnan(x[i]):
            s[k[i]] += x[i]
            c[k[i]] += 1
    return s / c


@on(lambda: (floats(2 * N), 0.1))
def ewma(x: Any, a: Any) -> Any:
    y = np.empty_like(x)
    y[0] = x[0]
    for i in range(1, len(x)):
        y[i] = a * x[i] + (1 - a) * y[i - 1]
    return y


@on(lambda: (ints(100_000, 300_000), ints(100_000, 300_000), 100_000))
def union(a: Any, b: Any, n: Any) -> Any:
    p = np.arange(n)
    for e in range(len(a)):
        u, v = (a[e], b[e])
        while p[u] != u:
            p[u] = p[p[u]]
            u = p[u]
        while p[v] != v:
            p[v] = p[p[v]]
            v = p[v]
        p[u] = v
    return p


@on(lambda: (100_000,))
def collatz(n: Any) -> Any:
    best = 0
    for s in range(1, n):
        k = 0
        v = s
        while v != 1:
            v = v // 2 if v % 2 == 0 else 3 * v + 1
            k += 1
        best = max(best, k)
    return best


@on(lambda: (2 * N,))
def sieve(n: Any) -> Any:
    p = np.ones(n, np.bool_)
    for i in range(2, n):
        if p[i]:
            for j in range(i * i, n, i):
                p[j] = False
    return p


@on(lambda: (ints(100, 300) + 1, ints(1000, 300), 30_000))
def knapsack(w: Any, v: Any, cap: Any) -> Any:
    best = np.zeros(cap + 1, np.int64)
    for i in range(len(w)):
        for c in range(cap, w[i] - 1, -1):
            best[c] = max(best[c], best[c - w[i]] + v[i])
    return best[cap]


@on(lambda: (floats(8000),))
def insertion(x: Any) -> Any:
    y = x.copy()
    for i in range(1, len(y)):
        v = y[i]
        j = i - 1
        while j >= 0 and y[j] > v:
            y[j + 1] = y[j]
            j -= 1
        y[j + 1] = v
    return y


@on(lambda: (200_000, 1e-05))
def lorenz(steps: Any, dt: Any) -> Any:
    s = np.array([1.0, 1.0, 1.0])
    for _ in range(steps):
        d = np.array([10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 2.6 * s[2]])
        s = s + dt * d
    return s


@on(lambda: (floats(N), floats(N), 128))
def deposit(x: Any, y: Any, n: Any) -> Any:
    g = np.zeros((n + 1, n + 1))
    for p in range(len(x)):
        i, j = (int(x[p] * n), int(y[p] * n))
        u, v = (x[p] * n - i, y[p] * n - j)
        g[i, j] += (1 - u) * (1 - v)
        g[i + 1, j] += u * (1 - v)
        g[i, j + 1] += (1 - u) * v
        g[i + 1, j + 1] += u * v
    return g


@on(lambda: (floats(48, 48), floats(3000, 48)))
def viterbi(t: Any, e: Any) -> Any:
    n, k = e.shape
    s = e[0].copy()
    back = np.zeros((n, k), np.int64)
    for i in range(1, n):
        new = np.empty(k)
        for b in range(k):
            best = -np.inf
            arg = 0
            for a in range(k):
                if s[a] + t[a, b] > best:
                    best = s[a] + t[a, b]
                    arg = a
            new[b] = best + e[i, b]
            back[i, b] = arg
        s = new
    return back


@on(lambda: (ints(9, 400, 400, type=np.int32), ints(9, 400, 400, type=np.int32)))
def int_product(a: Any, b: Any) -> Any:
    c = np.zeros((a.shape[0], b.shape[1]), a.dtype)
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


@on(lambda: (floats(2000, 20), floats(20, 20)))
def best_predecessor(scores: Any, moves: Any) -> Any:
    steps, states = scores.shape
    best = np.zeros((steps, states))
    back = np.zeros((steps, states), np.int64)
    for t in range(1, steps):
        through = best[t - 1] + moves.T
        for s in range(states):
            back[t, s] = np.argmax(through[s])
            best[t, s] = scores[t, s] + through[s, back[t, s]]
    return back


@on(lambda: ((floats(5000, 40) - 0.5).cumsum(0), 10))
def window_peak(table: Any, width: Any) -> Any:
    out = np.empty_like(table)
    for c in range(table.shape[1]):
        out[:, c] = _peaks(table[:, c], width, width, True)
    return out


@on(lambda: (floats(20_000), 10))
def coarse_lengths(x: Any, most: Any) -> Any:
    out = np.zeros(most)
    for stride in range(1, most + 1):
        for start in range(stride):
            length = 0.0
            for j in range(1, int((len(x) - start - 1) / stride) + 1):
                length += abs(x[start + j * stride] - x[start + (j - 1) * stride])
            out[stride - 1] += length
    return out


@on(lambda: (floats(8), floats(8), 2.0))
def tiny_update(x: Any, y: Any, scale: Any) -> None:
    for i in range(len(x)):
        y[i] = scale * x[i]
