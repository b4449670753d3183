"""Routines as a gradient reads them. Each takes what its routine does.

An iteration's own derivative is not its limit's: a diagonal matrix takes no step at all. So the
routine runs as it is, and each result gets its slope from first-order perturbation theory, as a
function that is linear in the matrix. A routine that is called from here gives constants.
"""

from typing import Any

import numpy as np

from sureloop.language import routines


def _derivable_sort(a: Any, out: Any) -> None:
    order = np.empty(a.shape, np.int64)
    routines.argsort(a, order)
    out[...] = np.take_along_axis(a, order, -1)


def _derivable_partition(a: Any, kth: Any, out: Any) -> None:
    _derivable_sort(a, out)


def _derivable_rfft(scale: Any, a: Any, out: Any) -> None:
    whole = np.empty(a.shape, out.dtype)
    routines.fft(False, scale, a.astype(out.dtype), whole)
    out[...] = whole[..., : out.shape[-1]]


def _derivable_irfft(scale: Any, a: Any, out: Any) -> None:
    """Each frequency that has a mirror image counts twice."""
    half, whole = np.zeros(out.shape, a.dtype), np.empty(out.shape, a.dtype)
    for k in range(a.shape[-1]):
        half[..., k] = a[..., k] * (2 if 0 < 2 * k < out.shape[-1] else 1)
    routines.fft(True, scale, half, whole)
    out[...] = whole.real


def _diagonal(a: Any) -> Any:
    return np.einsum("...ii->...i", a)


def _inverse_gaps(values: Any) -> Any:
    """Where two values are equal it is infinite, since their vectors have no slope."""
    gaps = values[..., None, :] - values[..., None]
    return np.where(np.eye(values.shape[-1], dtype=np.bool), 0, 1 / gaps)


def _derivable_eigh(is_reversed: Any, a: Any, values: Any, vectors: Any, failed: Any) -> None:
    w, v = np.empty_like(values), np.empty(a.shape, a.dtype)
    routines.eigh(is_reversed, routines.constant(a), w, v, failed)
    moved = v.mT.conj() @ (np.tril(a) + np.tril(a, -1).mT.conj()) @ v
    values[...] = routines.with_slope_of(w, _diagonal(moved).real)
    if vectors.shape[-2]:
        assert a.dtype.kind != "c", "in a gradient the matrix is real, since a phase has no slope"
        vectors[...] = routines.with_slope_of(v, v @ (moved * _inverse_gaps(w)))


def _turned(own: Any, image: Any, moved: Any, values: Any) -> Any:
    """The slope of the singular vectors on one side. `image` is the matrix times the others."""
    scaled = moved * values[..., None, :]
    slope = own @ (_inverse_gaps(values * values) * (scaled + scaled.mT))
    if own.shape[-2] > own.shape[-1]:
        slope += (image - own @ moved) / values[..., None, :]
    return slope


def _derivable_svd(a: Any, u: Any, values: Any, vh: Any, failed: Any) -> None:
    s, count = np.empty_like(values), values.shape[-1]
    left = np.empty((*a.shape[:-1], count), a.dtype)
    right = np.empty((*s.shape, a.shape[-1]), a.dtype)
    routines.svd(routines.constant(a), left, s, right, failed)
    image = a @ right.mT.conj()
    moved = left.mT.conj() @ image
    values[...] = routines.with_slope_of(s, _diagonal(moved).real)
    if u.shape[-1] + vh.shape[-2]:
        assert a.dtype.kind != "c", "in a gradient the matrix is real, since a phase has no slope"
        assert u.shape[-1] == vh.shape[-2] == count, "in a gradient the factors are not full ones"
        u[...] = routines.with_slope_of(left, _turned(left, image, moved, s))
        vh[...] = routines.with_slope_of(right, _turned(right.mT, a.mT @ left, moved.mT, s).mT)


def _derivable_qr(a: Any, q: Any, r: Any) -> None:
    count = r.shape[-2]
    assert count <= a.shape[-1], "in a gradient the factors are not full ones"
    left, right = np.empty((*a.shape[:-1], count), a.dtype), np.empty_like(r)
    routines.qr(routines.constant(a), left, right)
    over = a[..., :count].copy()
    for j in range(count):
        for k in range(j):
            over[..., j] -= over[..., k] * right[..., k, j, None]
        over[..., j] /= right[..., j, j, None]
    moved = left.mT.conj() @ over
    low = np.tril(moved) - np.eye(count, dtype=a.dtype) * moved / 2
    turn = low - low.mT.conj()
    r[...] = routines.with_slope_of(right, np.triu(left.mT.conj() @ a - turn @ right))
    if q.shape[-1]:
        q[...] = routines.with_slope_of(left, left @ (turn - moved) + over)


def _with_inverses_slope(inverse: Any, a: Any) -> Any:
    """Of a pseudo-inverse at a fixed rank. Unlike its factors' slopes, it bears equal values."""
    p, fixed = routines.constant(inverse), routines.constant(a)
    outside, inside = p @ p.mT.conj() @ a.mT.conj(), (p @ a).mT.conj() @ p
    slope = outside - (outside @ fixed + p @ a) @ p + inside - p @ fixed @ inside
    return routines.with_slope_of(p, slope)
