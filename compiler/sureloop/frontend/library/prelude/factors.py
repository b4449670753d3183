"""Factorisations, and what is solved with them. Results agree with LAPACK's but for rounding.

One small matrix is worked on in plain loops, which also serve a GPU and a gradient. A large one, or
a stack, goes to a routine.
"""

from typing import Any

import numpy as np

from sureloop.language import routines

_LARGE = 2.0**400


def _kind(a: Any) -> Any:
    return a.dtype if a.dtype.kind in "fc" else np.float64


def _square(a: Any, type: Any) -> Any:
    """A copy to work in. NumPy computes in double precision."""
    return a.astype(np.result_type(type, np.float64))


def linalg_cholesky(a: Any, /, *, upper: Any = False) -> Any:
    a = np.asarray(a)
    if _has_routine(a):
        made, failed = np.empty(a.shape, _kind(a)), np.empty(a.shape[:-2], np.uint8)
        own = a.astype(_kind(a), copy=False)
        routines.cholesky(own if upper else own.mT, made if upper else made.mT, failed)
        assert not failed.any(), "the matrix is positive definite"
        return made
    return _lower_root(a.T).T if upper else _lower_root(a)


def _lower_root(a: Any) -> Any:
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
    assert b.ndim > 0, "the right side has an axis"
    type = np.result_type(_kind(a), _kind(b))
    if _has_routine(a) or b.ndim > 2:
        return _solved(a, b[:, None], type)[..., 0] if b.ndim == 1 else _solved(a, b, type)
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
    _require_square(a)
    return np.linalg.solve(a, np.eye(a.shape[-1], dtype=_kind(a)))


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
    if _has_routine(a):
        pivots, made = _pivots(a), np.empty(a.shape[:-2], _kind(a))
        for at in np.ndindex(made.shape):
            made[at] = _product(pivots[at])
        return made[()]
    upper = _square(a, _kind(a))
    sign = _eliminate(upper, np.zeros((len(upper), 0), upper.dtype))
    return (sign * _product(np.diagonal(upper))).astype(_kind(a))


def _require_square(a: Any) -> None:
    assert a.ndim >= 2, "the matrix has two axes"
    assert a.shape[-2] == a.shape[-1], "the matrix is square"


def _has_routine(a: Any) -> Any:
    _require_square(a)
    return a.ndim > 2 or routines.is_large(len(a))


def _solved(a: Any, b: Any, type: Any) -> Any:
    """The right side is a stack of matrices."""
    assert b.shape[-2] == a.shape[-1], "the sides have the same number of rows"
    leading = (a[..., 0:0, 0:0].sum((-2, -1)) + b[..., 0:0, 0:0].sum((-2, -1))).shape
    left = np.broadcast_to(a.astype(type, copy=False), (*leading, *a.shape[-2:]))
    right = np.broadcast_to(b.astype(type, copy=False), (*leading, *b.shape[-2:]))
    x, failed = np.empty(right.shape, type), np.empty(leading, np.uint8)
    routines.solve(left, right, x, failed)
    assert not failed.any(), "the matrix is not singular"
    return x


def _pivots(a: Any) -> Any:
    """The diagonal of U, with the sign of each exchange of rows."""
    factors, rows = (
        np.empty(a.shape, np.result_type(a, np.float64)),
        np.empty(a.shape[:-1], np.int64),
    )
    routines.lu(a.astype(_kind(a), copy=False), factors, rows)
    diagonal = np.einsum("...ii->...i", factors)
    return np.where(rows == np.arange(a.shape[-1]), diagonal, -diagonal)


def linalg_slogdet(a: Any) -> Any:
    a = np.asarray(a)
    if _has_routine(a):
        pivots, sign = _pivots(a), 1
    else:
        upper = _square(a, _kind(a))
        sign, pivots = _eliminate(upper, np.zeros((len(upper), 0), upper.dtype)), np.diagonal(upper)
    sizes, real = np.abs(pivots), np.zeros(0, _kind(a)).real.dtype
    phase = np.where(np.any(sizes == 0, -1), 0, sign * np.prod(pivots / sizes, -1))
    return phase.astype(_kind(a))[()], np.log(sizes).sum(-1).astype(real)


def linalg_qr(a: Any, mode: Any = "reduced") -> Any:
    assert mode in ("reduced", "complete", "r"), "the mode is reduced, complete or r"
    a = np.asarray(a)
    assert a.ndim >= 2, "the matrix has two axes"
    rows, columns = a.shape[-2:]
    inner = rows if mode == "complete" else min(rows, columns)
    q = np.empty((*a.shape[:-1], 0 if mode == "r" else inner), _kind(a))
    r = np.empty((*a.shape[:-2], inner, columns), _kind(a))
    routines.qr(a.astype(_kind(a), copy=False), q, r)
    if mode == "r":
        return r
    return q, r


def _finite(a: Any, is_checked: Any) -> Any:
    a = np.asarray(a)
    assert not is_checked or np.all(np.isfinite(a)), "the array has no infinity or NaN"
    assert a.itemsize > 2, "the numbers have 32 bits or more"
    return a.astype(_kind(a), copy=False)


def _substituted(a: Any, b: Any, is_lower: Any, has_unit_diagonal: Any) -> Any:
    assert a.ndim == 2 and b.ndim in (1, 2), "there is one matrix"
    assert a.shape[0] == a.shape[1] == len(b), "the sides have the same number of rows"
    type = np.result_type(a, b)
    x = np.empty(b.shape, type)
    left, right = a.astype(type, copy=False), b.astype(type, copy=False)
    if routines.is_large(len(a)):
        if b.ndim == 1:
            routines.solve_triangular(is_lower, has_unit_diagonal, left, right[:, None], x[:, None])
        else:
            routines.solve_triangular(is_lower, has_unit_diagonal, left, right, x)
        return x
    x[...] = right
    for step in range(len(a)):
        k = step if is_lower else len(a) - 1 - step
        if not has_unit_diagonal:
            x[k] /= left[k, k]
        for i in range(k + 1, len(a)) if is_lower else range(k):
            x[i] -= left[i, k] * x[k]
    return x


def scipy_linalg_solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    *,
    check_finite: Any = True,
) -> Any:
    assert trans in (0, 1, 2, "N", "T", "C"), "trans is 0, 1, 2, N, T or C"
    a, b = _finite(a, check_finite), _finite(b, check_finite)
    assert unit_diagonal or b.size == 0 or np.all(np.diagonal(a) != 0), "the matrix is not singular"
    if trans in (0, "N"):
        return _substituted(a, b, bool(lower), bool(unit_diagonal))
    return _substituted(a.T if trans in (1, "T") else a.T.conj(), b, not lower, bool(unit_diagonal))


def scipy_linalg_cho_factor(a: Any, lower: Any = False, *, check_finite: Any = True) -> Any:
    """The other triangle keeps the matrix's own cells."""
    a = _finite(a, check_finite)
    assert a.ndim == 2, "there is one matrix"
    if lower:
        return np.where(np.tri(len(a), dtype=np.bool), np.linalg.cholesky(a), a), lower
    return np.where(np.tri(len(a), dtype=np.bool).T, np.linalg.cholesky(a, upper=True), a), lower


def scipy_linalg_cho_solve(c_and_lower: Any, b: Any, *, check_finite: Any = True) -> Any:
    root, b = _finite(c_and_lower[0], check_finite), _finite(b, check_finite)
    low = root if c_and_lower[1] else root.T.conj()
    return _substituted(low.T.conj(), _substituted(low, b, True, False), False, False)


def scipy_linalg_lu_factor(a: Any, *, check_finite: Any = True) -> Any:
    a = _finite(a, check_finite)
    assert a.ndim == 2 and a.shape[0] == a.shape[1], "there is one square matrix"
    factors, rows = np.empty(a.shape, a.dtype), np.empty(len(a), np.int32)
    routines.lu(a, factors, rows)
    return factors, rows


def scipy_linalg_lu_solve(lu_and_piv: Any, b: Any, *, check_finite: Any = True) -> Any:
    factors, rows, x = _finite(lu_and_piv[0], False), lu_and_piv[1], _finite(b, check_finite).copy()
    assert x.ndim in (1, 2) and len(rows) == len(x), "there is a pivot for each row"
    for k in range(len(rows)):
        _exchange(x[:, None] if x.ndim == 1 else x, k, int(rows[k]))
    return _substituted(factors, _substituted(factors, x, True, True), False, False)


def scipy_linalg_expm(A: Any) -> Any:
    a = _finite(A, False)
    _require_square(a)
    made = np.empty(a.shape, a.dtype)
    routines.expm(a, made)
    return made
