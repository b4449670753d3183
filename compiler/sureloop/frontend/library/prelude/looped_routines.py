"""Routines in plain loops, for a GPU or a gradient. Each takes what its routine does.

Eigenvalues and singular values come from Jacobi's rotations, which need few branches. The signs of
their vectors are not LAPACK's.
"""

from typing import Any

import numpy as np

from sureloop.frontend.library.prelude.factors import _exchange, _lower_root, _square

_SWEEPS, _ROUNDING = 60, 2.0**-52


def _looped_lu(a: Any, factors: Any, pivots: Any) -> None:
    for at in np.ndindex(a.shape[:-2]):
        own = _square(a[at], a.dtype)
        for k in range(len(own)):
            rest = own[k:, k]
            best = k + np.argmax(
                abs(rest.real) + abs(rest.imag) if a.dtype.kind == "c" else abs(rest)
            )
            pivots[(*at, k)] = best
            _exchange(own, k, best)
            if own[k, k] != 0:
                for i in range(k + 1, len(own)):
                    own[i, k] /= own[k, k]
                    for j in range(k + 1, len(own)):
                        own[i, j] -= own[i, k] * own[k, j]
        factors[at] = own


def _looped_solve(a: Any, b: Any, out: Any, failed: Any) -> None:
    for at in np.ndindex(a.shape[:-2]):
        out[at], failed[at] = np.linalg.solve(a[at], b[at]), 0


def _looped_cholesky(a: Any, upper: Any, failed: Any) -> None:
    for at in np.ndindex(a.shape[:-2]):
        upper[at], failed[at] = _lower_root(a[at].T).T, 0


def _looped_expm(a: Any, out: Any) -> None:
    """Taylor's series, at the matrix over a power of two, is squared back."""
    for at in np.ndindex(a.shape[:-2]):
        norm, squarings = np.float64(1), 0
        for row in a[at]:
            norm = max(norm, np.float64(abs(row).sum()))
        if norm < np.inf:
            squarings = int(np.ceil(np.log2(norm)))
        small = _square(a[at], a.dtype) * 0.5**squarings
        total = np.eye(len(small), dtype=small.dtype)
        for k in range(20, 0, -1):
            total[...] = np.eye(len(small)) + small @ total / k
        for _ in range(squarings):
            total[...] = total @ total
        out[at] = total


def _largest_cell(a: Any) -> Any:
    """It is never 0, so that it can divide. It is NaN if a cell is not finite."""
    most = np.float64(2.0**-1000)
    for at in np.ndindex(a.shape):
        most = np.maximum(most, abs(a[at]))
    return most + 0 * most


def _reflect(v: Any, weight: Any, c: Any) -> None:
    """The first cell of v stands for 1."""
    for j in range(c.shape[1]):
        along = c[0, j]
        for i in range(1, len(v)):
            along += np.conj(v[i]) * c[i, j]
        c[0, j] -= weight * along
        for i in range(1, len(v)):
            c[i, j] -= weight * along * v[i]


def _triangulated(r: Any, wanted: Any) -> Any:
    """By Householder's reflections, with LAPACK's signs. It returns that many columns of Q."""
    count = min(r.shape)
    weights, q = np.zeros(count, r.dtype), np.eye(len(r), wanted, dtype=r.dtype)
    for k in range(count):
        top = r[k, k]
        if np.any(r[k + 1 :, k] != 0) or top != top.real:
            scale = _largest_cell(r[k:, k])
            image = -np.copysign(np.sqrt(np.sum(abs(r[k:, k] / scale) ** 2)) * scale, top.real)
            r[k + 1 :, k] /= top - image
            weights[k], r[k, k] = (image - top) / image, image
            _reflect(r[k:, k], np.conj(weights[k]), r[k:, k + 1 :])
    for k in range(count - 1, -1, -1):
        _reflect(r[k:, k], weights[k], q[k:])
        r[k + 1 :, k] = 0
    return q


def _looped_qr(a: Any, q: Any, r: Any) -> None:
    for at in np.ndindex(a.shape[:-2]):
        own = _square(a[at], a.dtype)
        q[at] = _triangulated(own, q.shape[-1])
        r[at] = own[: r.shape[-2]]


def _rotate(a: Any, p: Any, q: Any, c: Any, s: Any) -> None:
    """Of two columns."""
    for i in range(len(a)):
        a[i, p], a[i, q] = c * a[i, p] - s * a[i, q], s * a[i, p] + c * a[i, q]


def _diagonalise(a: Any, u: Any, v: Any, is_symmetric: Any) -> Any:
    """Rotates its rows with the columns of u, and its columns with those of v. False if it fails.

    Its largest cell is near 1. Each pair of cells is first made equal, and then 0.
    """
    sweeps, has_turned = 0, True
    while has_turned and sweeps < _SWEEPS:
        sweeps, has_turned = sweeps + 1, False
        for q in range(len(a)):
            for p in range(q):
                if max(abs(a[p, q]), abs(a[q, p])) > _ROUNDING * (
                    abs(a[p, p]) + abs(a[q, q]) + _ROUNDING
                ):
                    trace, skew = a[p, p] + a[q, q], a[p, q] - a[q, p]
                    if not is_symmetric and abs(skew) > _ROUNDING**3:
                        size = np.sqrt(trace * trace + skew * skew)
                        _rotate(a.T, p, q, trace / size, skew / size)
                        _rotate(u, p, q, trace / size, skew / size)
                    gap, cell = (a[q, q] - a[p, p]) / 2, a[p, q]
                    t = cell / (
                        gap + np.copysign(np.sqrt(gap * gap + cell * cell) + _ROUNDING**4, gap)
                    )
                    c = 1 / np.sqrt(1 + t * t)
                    _rotate(a, p, q, c, c * t)
                    _rotate(a.T, p, q, c, c * t)
                    _rotate(v, p, q, c, c * t)
                    if not is_symmetric:
                        _rotate(u, p, q, c, c * t)
                    a[p, q], a[q, p], has_turned = 0, 0, True
    return not has_turned


def _rank(keys: Any, k: Any) -> Any:
    """The place of one key among them all, with NaN counted as equal to every other."""
    place = 0
    for j in range(len(keys)):
        place += int(keys[j] < keys[k] or (j < k and not keys[j] > keys[k]))
    return place


def _looped_eigh(is_reversed: Any, a: Any, values: Any, vectors: Any, failed: Any) -> None:
    assert a.dtype.kind != "c", "on a GPU the matrix is real"
    n = a.shape[-1]
    for at in np.ndindex(a.shape[:-2]):
        own = _square(np.tril(a[at]) + np.tril(a[at], -1).T, a.dtype)
        scale, v = _largest_cell(own), np.eye(vectors.shape[-2], n)
        own /= scale
        failed[at] = not _diagonalise(own, v, v, True) or scale != scale
        values[at], vectors[at] = 0, 0
        for k in range(n):
            place = _rank(np.diagonal(own), k)
            values[(*at, place)], vectors[at][:, place] = own[k, k] * scale, v[:, k]


def _tall_svd(a: Any, u: Any, values: Any, v: Any) -> Any:
    n, scale = len(values), _largest_cell(a)
    own = _square(a, a.dtype) / scale
    left, right = _triangulated(own, max(u.shape[1], n)), np.eye(v.shape[1], n)
    is_done = _diagonalise(own[:n], left, right, False)
    keys = -abs(np.diagonal(own[:n]))
    u[...], values[...], v[...] = left[:, : u.shape[1]], 0, 0
    for k in range(n):
        place = _rank(keys, k)
        values[place] = -keys[k] * scale
        if u.shape[1]:
            u[:, place], v[:, place] = left[:, k] * np.copysign(1, own[k, k]), right[:, k]
    return is_done and scale == scale


def _looped_svd(a: Any, u: Any, values: Any, vh: Any, failed: Any) -> None:
    assert a.dtype.kind != "c", "on a GPU the matrix is real"
    for at in np.ndindex(a.shape[:-2]):
        if a.shape[-2] >= a.shape[-1]:
            failed[at] = not _tall_svd(a[at], u[at], values[at], vh[at].T)
        else:
            failed[at] = not _tall_svd(a[at].T, vh[at].T, values[at], u[at])
