"""Products: traces, convolutions and covariances."""

from typing import Any

import numpy as np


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


def linalg_matrix_power(a: Any, n: Any) -> Any:
    a = np.asarray(a)
    assert a.ndim >= 2 and a.shape[-1] == a.shape[-2], "the matrix is square"
    assert np.result_type(n).kind in "biu", "the power is an integer"
    assert n >= 0 or a.dtype.kind in "fc", "a negative power is of floats"
    if n == 1:
        return a
    square = a.copy()
    if a.dtype.kind in "fc":  # noqa: SIM102
        if n < 0:
            square[...] = np.linalg.inv(a)
    made, left = np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape).copy(), abs(int(n))
    is_started = False
    while left:
        if left % 2:
            made[...], is_started = made @ square if is_started else square, True
        left //= 2
        if left:
            square[...] = square @ square
    return made
