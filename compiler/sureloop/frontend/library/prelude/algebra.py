"""Linear algebra. The algorithms are LAPACK's plain ones, so results agree but for rounding."""

from typing import Any

import numpy as np

_LARGE = 2.0**400


def trace(a: Any, offset: Any = 0) -> Any:
    return np.diagonal(a, offset).sum(-1)


def vdot(a: Any, b: Any, /) -> Any:
    return np.ravel(a).conj() @ np.ravel(b)


def _slid(long: Any, short: Any, mode: Any, leans_late: Any) -> Any:
    """The dot product of the short array with each window of the long one.

    A window that hangs over an end is cut short: padding with zeros would multiply an infinity.
    """
    assert mode in ("full", "same", "valid"), "the mode is full, same or valid"
    assert len(short) > 0, "no array is empty"
    spare, windows = len(short) - 1, np.lib.stride_tricks.sliding_window_view(long, len(short))
    if mode == "valid":
        return windows @ short
    before = spare if mode == "full" else (spare + 1 - leans_late) // 2
    after, inside = spare if mode == "full" else spare - before, len(windows)
    made = np.zeros(before + inside + after, np.result_type(long, short))
    for i in range(before):
        made[i] = long[: len(short) - before + i] @ short[before - i :]
    made[before : before + inside] = windows @ short
    for i in range(after):
        made[before + inside + i] = long[inside + i :] @ short[: spare - i]
    return made


def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = np.atleast_1d(a), np.atleast_1d(v)
    assert a.ndim == v.ndim == 1, "the arrays have one axis"
    if len(v) > len(a):
        return _slid(v, a[::-1], mode, 0)
    return _slid(a, v[::-1], mode, 0)


def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = np.asarray(a), np.asarray(v).conj()
    assert a.ndim == v.ndim == 1, "the arrays have one axis"
    if len(v) > len(a):
        return _slid(v[::-1], a[::-1], mode, 1)
    return _slid(a, v, mode, 0)


def cov(m: Any, *, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Any:
    m = np.asarray(m)
    assert m.ndim <= 2, "the array has at most two axes"
    rows = np.atleast_2d(m if rowvar else m.T).astype(np.result_type(m, np.float64))
    centred = rows - rows.mean(1, keepdims=True)
    freedom = max(rows.shape[1] - ((0 if bias else 1) if ddof is None else ddof), 0)
    return np.squeeze(centred @ centred.T.conj() / freedom)


def corrcoef(x: Any, *, rowvar: Any = True) -> Any:
    assert not np.iscomplexobj(x), "the numbers are real"
    c = np.cov(x, rowvar=rowvar)
    if c.ndim == 0:
        return c / c
    spread = np.sqrt(np.diag(c))
    return np.clip(c / spread[:, None] / spread, -1, 1)


def _kind(a: Any) -> Any:
    return a.dtype if a.dtype.kind in "fc" else np.float64


def _square(a: Any, type: Any) -> Any:
    """A copy to work in. NumPy computes in double precision."""
    assert a.ndim == 2, "the matrix has two axes"
    assert a.shape[0] == a.shape[1], "the matrix is square"
    return a.astype(np.result_type(type, np.float64))


def linalg_cholesky(a: Any, /) -> Any:
    a = np.asarray(a)
    low = np.tril(_square(a, _kind(a)))
    for j in range(len(low)):
        pivot = (low[j, j] - low[j, :j] @ low[j, :j].conj()).real
        assert not pivot <= 0, "the matrix is positive definite"
        low[j, j] = np.sqrt(pivot)
        for i in range(j + 1, len(low)):
            low[i, j] = (low[i, j] - low[i, :j] @ low[j, :j].conj()) / low[j, j]
    return low.astype(_kind(a))


def _exchange(a: Any, i: Any, j: Any) -> None:
    for k in range(a.shape[1]):
        a[i, k], a[j, k] = a[j, k], a[i, k]


def _eliminate(a: Any, b: Any) -> Any:
    """Gauss's method with row pivoting, in place. It returns the sign of the permutation."""
    sign = 1
    for k in range(len(a)):
        best = k + np.argmax(np.abs(a[k:, k]))
        if best != k:
            _exchange(a, k, best)
            _exchange(b, k, best)
            sign = -sign
        if a[k, k] != 0:
            for i in range(k + 1, len(a)):
                factor = a[i, k] / a[k, k]
                a[i, k + 1 :] -= factor * a[k, k + 1 :]
                b[i] -= factor * b[k]
    return sign


def linalg_solve(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    assert b.ndim in (1, 2), "the right side has one axis or two"
    type = np.result_type(_kind(a), _kind(b))
    upper = _square(a, type)
    x = (b[:, None] if b.ndim == 1 else b).astype(upper.dtype)
    assert len(x) == len(upper), "the sides have the same number of rows"
    _eliminate(upper, x)
    for k in range(len(x) - 1, -1, -1):
        assert upper[k, k] != 0, "the matrix is not singular"
        x[k] /= upper[k, k]
        for i in range(k):
            x[i] -= upper[i, k] * x[k]
    return (x[:, 0] if b.ndim == 1 else x).astype(type)


def linalg_inv(a: Any) -> Any:
    a = np.asarray(a)
    return np.linalg.solve(a, np.eye(len(a), dtype=_kind(a)))


def _product(pivots: Any) -> Any:
    """NumPy adds logarithms, so only its result can overflow. This rescales as it goes instead."""
    total, shifts = pivots.dtype.type(1), 0
    for pivot in pivots:
        factor = pivot
        for _ in range(2):
            if abs(factor) > _LARGE:
                factor, shifts = factor / _LARGE, shifts + 1
            elif abs(factor) < 1 / _LARGE:
                factor, shifts = factor * _LARGE, shifts - 1
        total *= factor
        if abs(total) > _LARGE:
            total, shifts = total / _LARGE, shifts + 1
        elif abs(total) < 1 / _LARGE:
            total, shifts = total * _LARGE, shifts - 1
    for _ in range(abs(shifts)):
        total *= _LARGE if shifts > 0 else 1 / _LARGE
    return total


def linalg_det(a: Any) -> Any:
    a = np.asarray(a)
    upper = _square(a, _kind(a))
    sign = _eliminate(upper, np.zeros((len(upper), 0), upper.dtype))
    return (sign * _product(np.diagonal(upper))).astype(_kind(a))
