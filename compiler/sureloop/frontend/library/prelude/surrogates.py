"""Surrogates for functions of the prelude, in sureloop's own language and under the same names.

Each takes those of the function's arguments that it names, which the function has already checked.
It may also name the function's `value`, and the derivative's `order`.
"""

from typing import Any

import numpy as np


def sinc(x: Any) -> Any:
    """Near 0 the quotient's slope is all rounding error, so the power series takes over."""
    angle = np.multiply(np.pi, x)
    series = np.ones_like(angle)
    for k in (18, 16, 14, 12, 10, 8, 6, 4, 2):
        series = 1 - series * angle * angle / (k * (k + 1))
    return np.where(np.abs(angle) < 1, series, np.sin(angle) / angle)


def _norm_of_order(value: Any, x: Any, ord: Any, axis: Any, keepdims: Any) -> Any:
    """An `ord` that is a float has a slope too, which the shortcut for 1 leaves out."""
    if isinstance(ord, str) or np.result_type(ord).kind != "f":
        return value
    norm = (np.abs(x) ** ord).sum(axis, keepdims=keepdims) ** np.divide(1, ord)
    return np.where(ord == 1, norm, value)


def _piece_slope(xp: Any, fp: Any, j: Any) -> Any:
    """Of the piece that starts at knot j. The function is flat beyond the ends, and may jump."""
    if j < 0 or j >= len(xp) - 1 or xp[j] == xp[j + 1]:
        return np.float64(0)
    return (fp[j + 1] - fp[j]) / (xp[j + 1] - xp[j])


def interp(x: Any, xp: Any, fp: Any, left: Any, right: Any) -> Any:
    """On a knot, the two pieces tie."""
    x, xp, fp = np.asarray(x, np.float64), np.asarray(xp, np.float64), np.asarray(fp, np.float64)
    points = np.ravel(x)
    found, after = np.empty(len(points)), np.searchsorted(xp, points, "right")
    for i in range(len(points)):
        j = min(max(int(after[i]) - 1, 0), len(xp) - 1)
        if points[i] < xp[0]:
            found[i] = fp[0] if left is None else left
        elif points[i] > xp[-1]:
            found[i] = fp[-1] if right is None else right
        else:
            slope = _piece_slope(xp, fp, j)
            if points[i] == xp[j]:
                slope = (slope + _piece_slope(xp, fp, j - 1)) / 2
            found[i] = fp[j] + slope * (points[i] - xp[j])
    return found.reshape(x.shape) if x.ndim else found[0]


def _expanded(a: Any, first: Any) -> Any:
    """The determinant of `a[first:, first:]`, by Bird's method, which never divides."""
    x, product = a.copy(), np.zeros_like(a)
    for _ in range(first + 1, len(a)):
        for i in range(first, len(a)):
            product[i] = np.diagonal(x)[i + 1 :].sum() * a[i] - x[i, i + 1 :] @ a[i + 1 :]
        x[:] = product
    return x[first, first]


def linalg_det(a: Any, order: Any) -> Any:
    a = np.asarray(a)
    if a.ndim == 2:
        return _determinant(a, order)
    made = np.empty(a.shape[:-2], np.result_type(a, np.float64))
    for at in np.ndindex(made.shape):
        made[at] = _determinant(a[at], order)
    return made


def _determinant(a: Any, order: Any) -> Any:
    """Elimination goes on while any cell can be the pivot, and so leaves a block of zeros.

    That block's determinant is a polynomial, whose derivatives below its degree are all 0.
    """
    upper = a.astype(np.result_type(a, np.float64))
    size, rank, product = len(upper), 0, upper.dtype.type(1)
    for k in range(size):
        row, column, largest = k, k, np.float64(0)
        for j in range(k, size):
            if largest == 0:
                for i in range(k, size):
                    if not abs(upper[i, j]) <= largest:
                        row, column, largest = i, j, abs(upper[i, j])
        if largest != 0:
            if row != k:
                product = -product
                for j in range(k, size):
                    upper[k, j], upper[row, j] = upper[row, j], upper[k, j]
            if column != k:
                product = -product
                for i in range(k, size):
                    upper[i, k], upper[i, column] = upper[i, column], upper[i, k]
            for i in range(k + 1, size):
                factor = upper[i, k] / upper[k, k]
                for j in range(k + 1, size):
                    upper[i, j] -= factor * upper[k, j]
            product, rank = product * upper[k, k], k + 1
    if size - rank > order:
        return upper.dtype.type(0)
    if rank < size:
        product *= upper[size - 1, size - 1] if order == 1 else _expanded(upper, rank)
    return product


def _complex_extreme(value: Any, x1: Any, x2: Any) -> Any:
    """Equal numbers share the slope."""
    return np.where(np.equal(x1, x2), np.add(x1, x2) / 2, value)[()]


def _complex_reduction(value: Any, a: Any, axis: Any, keepdims: Any) -> Any:
    ties = np.equal(a, np.reshape(value, np.shape(np.any(a, axis, keepdims=True))))
    return np.where(ties, a, 0).sum(axis, keepdims=keepdims) / ties.sum(axis, keepdims=keepdims)
