"""Least squares by Householder's reflections, and a Kalman filter."""

import math

import numpy as np

import sureloop as sl
from sureloop import In, InOut, Out, f64

m, n, most = sl.sizes("m n most")


@sl.kernel
def householder(a: InOut[f64, m, n], diagonal: Out[f64, n]):
    """Leaves R above `a`'s diagonal. The rest of a column is v, in Q's factor I - vvᵀ."""
    assert m >= n
    for k in range(n):
        norm = math.sqrt(sum(a[i, k] * a[i, k] for i in range(k, m)))
        diagonal[k] = -math.copysign(norm, a[k, k])
        length = math.sqrt(norm * (norm + abs(a[k, k])))
        scale = 1 / length if length > 0 else 0.0
        a[k, k] -= diagonal[k]
        for i in range(k, m):
            a[i, k] *= scale
        for j in range(k + 1, n):
            along = sum(a[i, k] * a[i, j] for i in range(k, m))
            for i in range(k, m):
                a[i, j] -= along * a[i, k]


@sl.kernel
def apply_q_transposed(factored: In[f64, m, n], b: InOut[f64, m]):
    assert m >= n
    for k in range(n):
        along = sum(factored[i, k] * b[i] for i in range(k, m))
        for i in range(k, m):
            b[i] -= along * factored[i, k]


@sl.recurrence
def substitute(r: In[f64, n, n], diagonal: In[f64, n], b: In[f64, n], x: Out[f64, n]):
    for i in range(n):
        x[i] = (b[i] - sum(r[i, k] * x[k] for k in range(i + 1, n))) / diagonal[i]


@sl.kernel
def least_squares(a: In[f64, m, n], b: In[f64, m], x: Out[f64, n]):
    assert m >= n
    factored, rotated, diagonal = a.copy(), b.copy(), np.empty(n)
    householder(factored, diagonal)
    apply_q_transposed(factored, rotated)
    substitute(factored[:n], diagonal, rotated[:n], x)


@sl.recurrence
def kalman(
    fixes: int,
    motion: In[f64, n, n],
    drift: In[f64, n, n],
    rows: In[f64, most, n],
    noise: In[f64, most],
    seen: In[f64, most],
    x: InOut[f64, n],
    p: InOut[f64, n, n],
):
    """Predicts, then takes the first few scalar fixes in turn. Joseph's form keeps `p` positive."""
    assert 0 <= fixes <= most
    mean, spread, moved = np.empty((fixes + 1, n)), np.empty((fixes + 1, n, n)), np.empty((n, n))
    shared, gain = np.empty((fixes, n)), np.empty((fixes, n))
    variance, surprise = np.empty(fixes), np.empty(fixes)
    kept, left = np.empty((fixes, n, n)), np.empty((fixes, n, n))
    for i in range(n):
        mean[0, i] = sum(motion[i, k] * x.old[k] for k in range(n))
        x.new[i] = mean[fixes, i]
        for j in range(n):
            moved[i, j] = sum(motion[i, k] * p.old[k, j] for k in range(n))
            spread[0, i, j] = sum(moved[i, k] * motion[j, k] for k in range(n)) + drift[i, j]
            p.new[i, j] = spread[fixes, i, j]
    for f in range(fixes):
        variance[f] = sum(rows[f, k] * shared[f, k] for k in range(n)) + noise[f]
        surprise[f] = seen[f] - sum(rows[f, k] * mean[f, k] for k in range(n))
        for i in range(n):
            shared[f, i] = sum(spread[f, i, k] * rows[f, k] for k in range(n))
            gain[f, i] = shared[f, i] / variance[f]
            mean[f + 1, i] = mean[f, i] + gain[f, i] * surprise[f]
            for j in range(n):
                kept[f, i, j] = (1.0 if i == j else 0.0) - gain[f, i] * rows[f, j]
                left[f, i, j] = sum(kept[f, i, k] * spread[f, k, j] for k in range(n))
                added = gain[f, i] * noise[f] * gain[f, j]
                spread[f + 1, i, j] = sum(left[f, i, k] * kept[f, j, k] for k in range(n)) + added
