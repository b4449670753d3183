"""Spreads, norms and counts."""

from typing import Any

import numpy as np

from sureloop.frontend.library.prelude.spectra import _matrix_norm
from sureloop.language import routines

_BLOCK, _PARTS, _START = 512, 16, 1 << 14


def _inexact(a: Any) -> Any:
    a = np.asarray(a)
    return a if a.dtype.kind in "fc" else a.astype(np.float64)


def _squares(a: Any) -> Any:
    return a.real * a.real + a.imag * a.imag if a.dtype.kind == "c" else a * a


def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    mean, freedom = a.mean(axis, keepdims=axis is not None), max(np.size(a, axis) - ddof, 0)
    if a.dtype.kind == "c":
        total = np.sum(_squares(a - mean), axis, np.float64, keepdims=keepdims)
    else:
        total = np.sum(np.square(a - mean), axis, np.float64, keepdims=keepdims)
    return (total / freedom).astype(mean.real.dtype)


def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(np.var(a, axis, ddof=ddof, keepdims=keepdims))


def _norm_of_order(x: Any, ord: Any, axis: Any, keepdims: Any) -> Any:
    x = _inexact(x)
    assert axis is not None or x.ndim in (1, 2), "the array is a vector or a matrix"
    if x.ndim == 2 if axis is None else np.size(axis) == 2:
        return _matrix_norm(x, ord, (0, 1) if axis is None else axis, keepdims)
    assert np.size(0 if axis is None else axis) == 1, "there is one axis, or two"
    if ord == np.inf:
        return np.abs(x).max(axis, keepdims=keepdims)
    if ord == -np.inf:
        return np.abs(x).min(axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(x != 0, axis, x.real.dtype, keepdims=keepdims)
    if ord == 1:
        return np.abs(x).sum(axis, keepdims=keepdims)
    return ((np.abs(x) ** ord).sum(axis, keepdims=keepdims) ** (1 / ord)).astype(x.real.dtype)


def ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    a, w = np.asarray(a), np.asarray(weights)
    if a.ndim != w.ndim:
        assert w.ndim == 1 and np.isscalar(axis), "the weights lie along one axis, or along all"
        assert len(w) == a.shape[axis], "there is a weight for each value"
        w = w[(slice(None),) + (None,) * (a.ndim - 1 - axis % a.ndim)][(None,) * (axis % a.ndim)]
    else:
        assert a.shape == w.shape, "there is a weight for each value"
    type = np.result_type(a, w) if a.dtype.kind in "fc" else np.result_type(a, w, np.float64)
    scale = np.sum(w, axis, type, keepdims=keepdims)
    assert np.all(scale != 0), "the weights do not sum to 0"
    return np.sum(a.astype(type) * w, axis, keepdims=keepdims) / scale


def nansum(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.sum(_without_nan(a, 0), axis, keepdims=keepdims)


def nanmean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = _inexact(a)
    count = np.sum(a == a, axis, keepdims=keepdims)
    return (np.nansum(a, axis, keepdims=keepdims) / count).astype(a.dtype)


def nanmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    if a.dtype.kind != "f":
        return np.max(a, axis, keepdims=keepdims)
    most = np.max(np.where(a != a, -np.inf, a), axis, keepdims=keepdims)
    return np.where(np.all(a != a, axis, keepdims=keepdims), np.nan, most)


def nanmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    if a.dtype.kind != "f":
        return np.min(a, axis, keepdims=keepdims)
    return -np.nanmax(-a, axis, keepdims=keepdims)


def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    if a.dtype.kind not in "fc":
        return np.var(a, axis, ddof=ddof, keepdims=keepdims)
    squares = np.where(a != a, 0, _squares(a - nanmean(a, axis, keepdims=axis is not None)))
    freedom = np.sum(a == a, axis, keepdims=keepdims) - ddof
    total = np.sum(squares, axis, np.float64, keepdims=keepdims)
    return np.where(freedom > 0, total / freedom, np.nan).astype(a.real.dtype)[()]


def nanstd(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(np.nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def _without_nan(a: Any, other: Any) -> Any:
    a = np.asarray(a)
    return np.where(a != a, a.dtype.type(other), a) if a.dtype.kind in "fc" else a


def nanprod(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.prod(_without_nan(a, 1), axis, keepdims=keepdims)


def nancumsum(a: Any, axis: Any = None) -> Any:
    return np.cumsum(_without_nan(a, 0), axis)


def nancumprod(a: Any, axis: Any = None) -> Any:
    return np.cumprod(_without_nan(a, 1), axis)


def nanargmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    assert not np.any(np.all(np.isnan(a), axis)), "no slice is all NaN"
    return np.argmax(_without_nan(a, -np.inf), axis, keepdims=keepdims)


def nanargmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    assert not np.any(np.all(np.isnan(a), axis)), "no slice is all NaN"
    return np.argmin(_without_nan(a, np.inf), axis, keepdims=keepdims)


def _bincount(x: Any, weights: Any, minlength: Any) -> Any:
    assert x.ndim == 1 and x.dtype.kind in "biu", "the values are integers along one axis"
    assert minlength >= 0, "minlength is not negative"
    assert np.all(x >= 0), "no value is negative"
    length = max(int(x.max()) + 1, minlength) if len(x) else minlength
    if weights is None:
        counts = np.zeros(length, np.int64)
        for i in range(len(x)):
            counts[int(x[i])] += 1
        return counts
    totals = np.zeros(length)
    for i in range(len(x)):
        totals[int(x[i])] += weights[i]
    return totals


def _edges(values: Any, count: Any, span: Any) -> Any:
    assert count > 0, "there is a bin"
    if span is None:
        low, high = values.dtype.type(0), values.dtype.type(1)
        if len(values):
            low, high = values.min(), values.max()
    else:
        low, high = span
    assert np.isfinite(low) and np.isfinite(high) and low <= high, "the range is finite"
    margin, type = 0.5 if low == high else 0.0, np.result_type(low, high, values, 1.0)
    return np.linspace(low - margin, high + margin, count + 1, dtype=type)


def _bin(value: Any, edges: Any, is_even: Any) -> Any:
    last = len(edges) - 2
    if not is_even:
        return min(int(np.searchsorted(edges, value, "right")) - 1, last)
    k = min(int((value - edges[0]) / (edges[-1] - edges[0]) * (last + 1)), last)
    # Rounding may have put it one bin out.
    k -= int(value < edges[k])
    return k + int(k < last and value >= edges[k + 1])


def _counted(values: Any, edges: Any, weights: Any, is_even: Any) -> Any:
    totals = np.zeros(
        len(edges) - 1, np.int64 if weights is None else np.result_type(weights, np.int64)
    )
    for i in range(len(values)):
        if edges[0] <= values[i] <= edges[-1]:
            totals[_bin(values[i], edges, is_even)] += 1 if weights is None else weights[i]
    return totals if weights is None else totals.astype(weights.dtype)


def _counted_in_parts(values: Any, edges: Any) -> Any:
    """Of even bins. Vectors find each value's bin, and only one that is near an edge reads those.

    Each part has its own counts, with one more for the values that are outside or in doubt.
    """
    count, low, high = len(edges) - 1, np.float64(edges[0]), np.float64(edges[-1])
    scale, parts = count / (high - low), min(len(values) // (16 * (count + _BLOCK)) + 1, _PARTS)
    limits = np.finfo(edges.dtype)
    doubt = 16 * (np.float64(limits.eps) * max(abs(low), abs(high)) + limits.tiny) * scale
    totals, blocks = np.zeros((parts, count + 16), np.uint64), (len(values) + _BLOCK - 1) // _BLOCK
    for part in range(parts):
        for block in range(part * blocks // parts, (part + 1) * blocks // parts):
            own, bins = values[block * _BLOCK : (block + 1) * _BLOCK], np.zeros(_BLOCK, np.int64)
            for i in range(min(len(own), _BLOCK)):
                place = (np.float64(own[i]) - low) * scale
                is_sure = (place > 0) & (place < count) & (abs(place - np.rint(place)) > doubt)
                bins[i] = int(place if is_sure else np.float64(count))
            for i in range(min(len(own), _BLOCK)):
                k = int(bins[i])
                if k == count and edges[0] <= own[i] <= edges[-1]:
                    k = _bin(own[i], edges, True)
                totals[part, k] += np.uint64(1)
    return totals[:, :count].sum(0).astype(np.int64)


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = False, weights: Any = None
) -> Any:
    assert not isinstance(bins, str), "bins is a count or an array"
    assert weights is None or np.shape(weights) == np.shape(a), "there is a weight for each value"
    values = np.ravel(a)
    edges = _edges(values, bins, range) if np.isscalar(bins) else np.asarray(bins)
    assert len(edges) > 1 and np.all(edges[:-1] <= edges[1:]), "the edges do not decrease"
    if weights is None and np.isscalar(bins) and routines.is_for_a_cpu():
        counts = _counted_in_parts(values, edges)
    else:
        counts = _counted(
            values, edges, None if weights is None else np.ravel(weights), np.isscalar(bins)
        )
    if density:
        return counts / np.diff(edges).astype(np.float64) / counts.sum(), edges
    return counts, edges


def _has(a: Any, truth: Any) -> Any:
    """Whether a cell has that truth. The start is searched, and only then is the whole reduced."""
    for k in range(min(len(a), _START)):
        if a[k] if truth else not a[k]:
            return np.True_
    if len(a) <= _START:
        return np.False_
    return np.any(a) if truth else ~np.all(a)


def _any(a: Any) -> Any:
    return _has(a, True)


def _all(a: Any) -> Any:
    return ~_has(a, False)
