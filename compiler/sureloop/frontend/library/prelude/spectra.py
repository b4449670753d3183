"""Eigenvalues and singular values, and what follows from them."""

from typing import Any

import numpy as np

from sureloop.frontend.library.prelude.derivable_routines import _with_inverses_slope
from sureloop.frontend.library.prelude.factors import _kind, _require_square
from sureloop.language import routines

# Newer NumPy gives complex eigenvalues even if all are real.
_MAY_BE_REAL = np.linalg.eigvals(np.ones((0, 0))).dtype.kind == "f"


def _inexact(a: Any) -> Any:
    a = np.asarray(a)
    assert a.ndim >= 2, "the matrix has two axes"
    return a.astype(_kind(a), copy=False)


def _eigen(given: Any, triangle: Any, has_vectors: Any) -> Any:
    assert triangle in ("L", "U"), "UPLO is L or U"
    a = _inexact(given)
    _require_square(a)
    leading, n = a.shape[:-2], a.shape[-1]
    values, failed = np.empty((*leading, n), a.real.dtype), np.empty(leading, np.uint8)
    vectors = np.empty((*leading, n if has_vectors else 0, n), a.dtype)
    if triangle == "L":
        routines.eigh(False, a, values, vectors, failed)
    else:
        routines.eigh(True, a[..., ::-1, ::-1], values, vectors[..., ::-1, :], failed)
    assert not failed.any(), "the matrix is finite, so that its eigenvalues converge"
    return values, vectors


def linalg_eigh(a: Any, UPLO: Any = "L") -> Any:
    return _eigen(a, UPLO, True)


def linalg_eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    return _eigen(a, UPLO, False)[0]


def _general(given: Any, has_vectors: Any, may_be_real: Any = _MAY_BE_REAL) -> Any:
    a = _inexact(given)
    _require_square(a)
    leading, n, type = a.shape[:-2], a.shape[-1], np.result_type(a, np.complex64)
    values, failed = np.empty((*leading, n), type), np.empty(leading, np.uint8)
    vectors = np.empty((*leading, n if has_vectors else 0, n), type)
    routines.eig(a, values, vectors, failed)
    assert not failed.any(), "the matrix is finite, so that its eigenvalues converge"
    if may_be_real and a.dtype.kind == "f" and np.all(values.imag == 0):
        return values.real.copy(), vectors.real.copy()
    return values, vectors


def linalg_eig(a: Any) -> Any:
    return _general(a, True)


def linalg_eigvals(a: Any) -> Any:
    return _general(a, False)[0]


def linalg_svd(a: Any, full_matrices: Any = True, compute_uv: Any = True) -> Any:
    a = _inexact(a)
    leading, (rows, columns) = a.shape[:-2], a.shape[-2:]
    count = min(rows, columns)
    left, right = ((rows, columns) if full_matrices else (count, count)) if compute_uv else (0, 0)
    u, vh = np.empty((*leading, rows, left), a.dtype), np.empty((*leading, right, columns), a.dtype)
    values, failed = np.empty((*leading, count), a.real.dtype), np.empty(leading, np.uint8)
    routines.svd(a, u, values, vh, failed)
    assert not failed.any(), "the matrix is finite, so that its singular values converge"
    if compute_uv:
        return u, values, vh
    return values


def linalg_svdvals(x: Any, /) -> Any:
    return np.linalg.svd(x, compute_uv=False)


def _largest(values: Any) -> Any:
    """It is the first, if there is one."""
    return values[..., :1].sum(-1, keepdims=True)


def _inverse(a: Any, u: Any, inverses: Any, vh: Any) -> Any:
    made = (vh.mT.conj() * inverses[..., None, :]) @ u.mT.conj()
    return _with_inverses_slope(made, a) if routines.is_differentiated() else made


def linalg_pinv(a: Any, rcond: Any = None) -> Any:
    assert np.size(a) > 0 or np.asarray(a).dtype.kind in "fc", "an empty matrix has floats"
    u, values, vh = np.linalg.svd(a, False)
    is_kept = values > np.float64(1e-15 if rcond is None else rcond) * _largest(values)
    return _inverse(np.asarray(a), u, np.where(is_kept, 1 / values, 0), vh)


def linalg_matrix_rank(A: Any, tol: Any = None) -> Any:
    a = np.asarray(A)
    if a.ndim < 2:
        return int(np.any(a != 0))
    values = np.linalg.svdvals(a)
    if tol is None:
        return np.sum(
            values > _largest(values) * (max(a.shape[-2:]) * np.finfo(values.dtype).eps), -1
        )
    return np.sum(values > np.asarray(tol)[..., None], -1)


def linalg_lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    assert a.ndim == 2 and b.ndim in (1, 2), (
        "the matrix has two axes, and the right side one or two"
    )
    assert len(a) == len(b), "the matrix is as tall as the right side"
    assert a.dtype != np.float16 and b.dtype != np.float16, "the floats have 32 or 64 bits"
    type = np.result_type(_kind(a), _kind(b))
    real, wide = np.zeros(0, type).real.dtype, np.result_type(type, np.float64)
    u, values, vh = np.linalg.svd(a.astype(wide, copy=False), False)
    ratio = np.finfo(np.float64).eps * max(a.shape) if rcond is None else rcond
    is_kept = values > (ratio if 0 < ratio < 1 else 2.0**-53) * _largest(values)
    sides, rank = (b[:, None] if b.ndim == 1 else b).astype(wide), np.sum(is_kept)
    inverses = np.where(is_kept, 1 / values, 0)
    if routines.is_differentiated():
        x = _inverse(a, u, inverses, vh) @ sides
    else:
        x = vh.T.conj() @ (inverses[:, None] * (u.T.conj() @ sides))
    squares = (np.abs(sides - a @ x) ** 2).sum(0).astype(real)
    residuals = squares[: len(squares) if rank == a.shape[1] < len(a) else 0].copy()
    return (
        (x[:, 0] if b.ndim == 1 else x).astype(type),
        residuals,
        np.int32(rank),
        values.astype(real),
    )


def linalg_cond(x: Any) -> Any:
    values = np.linalg.svdvals(x)
    assert values.shape[-1] > 0, "the matrix is not empty"
    return np.where(values[..., 0] == 0, np.inf, values[..., 0] / values[..., -1])[()]


def _matrix_norm(x: Any, ord: Any, axis: Any, keepdims: Any) -> Any:
    a = np.moveaxis(x, axis, (-2, -1))
    if isinstance(ord, str):
        assert ord == "nuc", "the norm is fro or nuc"
        made = np.linalg.svdvals(a).sum(-1)
    elif abs(ord) == 2:
        values = np.linalg.svdvals(a)
        made = _largest(values)[..., 0] if ord > 0 else values.min(-1)
    else:
        assert abs(ord) == 1 or abs(ord) == np.inf, "a matrix has no other norm"
        sums = np.abs(a).sum(-2) if abs(ord) == 1 else np.abs(a).sum(-1)
        made = (
            np.concatenate((sums, np.zeros((*sums.shape[:-1], 1), sums.dtype)), -1).max(-1)
            if ord > 0
            else sums.min(-1)
        )
    return np.expand_dims(made, axis) if keepdims else made[()]


def roots(p: Any) -> Any:
    """The eigenvalues of the companion matrix, and a 0 for each last coefficient that is 0."""
    given = np.atleast_1d(p)
    assert given.ndim == 1, "the coefficients have one axis"
    whole = np.trim_zeros(given.astype(_kind(given)), "f")
    own = np.trim_zeros(whole, "b")
    if len(own) < 2:
        return np.zeros(len(whole) - len(own))
    companion = np.eye(len(own) - 1, k=-1, dtype=own.dtype)
    companion[0] = -own[1:] / own[0]
    found = _general(companion, False, True)[0]
    return np.concatenate((found, np.zeros(len(whole) - len(own), found.dtype)))
