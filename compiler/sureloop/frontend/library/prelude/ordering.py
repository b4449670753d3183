"""Sorting, selection, quantiles and sets. NaN comes last, and equal items keep their order."""

import math
from typing import Any

import numpy as np

from sureloop.frontend.library.prelude.searching import _bisect
from sureloop.language import routines

_KINDS = None, "quicksort", "mergesort", "heapsort", "stable"


def _keys(a: Any) -> Any:
    """In a type that the routines take."""
    if a.dtype.kind == "b":
        return a.astype(np.uint8)
    return a if a.dtype.kind in "iu" or a.itemsize > 2 else a.astype(np.float32)


def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    assert kind in _KINDS and (kind is None or stable is None), "there is one kind of sort"
    a = np.atleast_1d(a)
    if axis is None:
        return argsort(np.ravel(a))
    if a.dtype.kind == "c":
        return lexsort(np.stack((a.imag, a.real, 2 * np.isnan(a.real) + np.isnan(a.imag))), axis)
    made = np.empty(a.shape, np.int64)
    routines.argsort(np.moveaxis(_keys(a), axis, -1), np.moveaxis(made, axis, -1))
    return made


def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    assert kind in _KINDS and (kind is None or stable is None), "there is one kind of sort"
    a = np.asarray(a)
    if axis is None:
        return sort(np.ravel(a))
    if a.dtype.kind == "c":
        lines = np.moveaxis(a, axis, -1)
        return np.moveaxis(_gathered(lines, argsort(lines)), -1, axis)
    made = np.empty(a.shape, (keys := _keys(a)).dtype)
    routines.sort(np.moveaxis(keys, axis, -1), np.moveaxis(made, axis, -1))
    return made.astype(a.dtype, copy=False)


def _sort_in_place(a: Any, /, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = sort(a, axis, kind, stable=stable)


def _places(kth: Any, a: Any, axis: Any) -> Any:
    assert np.ndim(kth) <= 1 and np.asarray(kth).dtype.kind in "iu", "kth is an integer, or several"
    places, length = np.atleast_1d(kth).astype(np.int64), a.shape[axis]
    assert a.size == 0 or np.all((-length <= places) & (places < length)), "kth is in bounds"
    return np.where(places < 0, places + length, places)


def argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    a = np.atleast_1d(a)
    if axis is None:
        return argpartition(np.ravel(a), kth)
    places = _places(kth, a, axis)
    if a.dtype.kind == "c":
        return argsort(a, axis)
    made = np.empty(a.shape, np.int64)
    routines.argpartition(np.moveaxis(_keys(a), axis, -1), places, np.moveaxis(made, axis, -1))
    return made


def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    a = np.asarray(a)
    if axis is None:
        return partition(np.ravel(a), kth)
    return _selected(a, _places(kth, a, axis), axis)


def _selected(a: Any, places: Any, axis: Any) -> Any:
    if a.dtype.kind == "c":
        return sort(a, axis)
    made = np.empty(a.shape, (keys := _keys(a)).dtype)
    routines.partition(np.moveaxis(keys, axis, -1), places, np.moveaxis(made, axis, -1))
    return made.astype(a.dtype, copy=False)


def _partition_in_place(a: Any, kth: Any, /, axis: Any = -1) -> None:
    a[...] = partition(a, kth, axis)


def lexsort(keys: Any, axis: Any = -1) -> Any:
    assert len(keys) > 0, "there is a key"
    assert np.ndim(keys[0]) > 0, "each key has an axis"
    order = np.empty(np.shape(keys[0]), np.int64)
    lines = np.moveaxis(order, axis, -1)
    lines[...] = np.arange(lines.shape[-1])
    for key in keys:
        assert np.shape(key) == order.shape, "the keys have one shape"
        before, own = lines.copy(), np.moveaxis(np.asarray(key), axis, -1)
        lines[...] = _gathered(before, argsort(_gathered(own, before)))
    return order


def _gathered(a: Any, order: Any) -> Any:
    made = np.empty(order.shape, a.dtype)
    for at in np.ndindex(order.shape):
        made[at] = a[(*at[:-1], int(order[at]))]
    return made


def _rows(given: Any, axis: Any, keepdims: Any) -> Any:
    """A matrix with the axes to reduce merged into its rows, and the shape of the result."""
    a = np.asarray(given)
    assert a.dtype.kind != "c", "the numbers are real"
    axes: Any = (
        tuple(range(a.ndim)) if axis is None else (axis,) if np.isscalar(axis) else tuple(axis)
    )
    lines = np.moveaxis(a, axes, tuple(range(-len(axes), 0))) if len(axes) else a
    rest = lines.shape[: a.ndim - len(axes)]
    shape = np.sum(a, axes, keepdims=keepdims).shape
    if len(axes) == 1 and a.ndim <= 2:
        return np.atleast_2d(lines), shape
    return lines.reshape(math.prod(rest), math.prod(lines.shape[len(rest) :])), shape


def _count(row: Any, skips_nan: Any) -> Any:
    """Of the numbers that take part, which come first. It is 0 where the result is NaN."""
    if row.dtype.kind != "f":
        return len(row)
    count = int(np.sum(row == row))
    return count if skips_nan or count == len(row) else 0


def _medians(a: Any, axis: Any, keepdims: Any, skips_nan: Any) -> Any:
    rows, shape = _rows(a, axis, keepdims)
    n, type = rows.shape[1], rows.dtype.type if rows.dtype.kind == "f" else np.float64
    ordered = sort(rows) if skips_nan else _selected(rows, np.array([(n - 1) // 2, n // 2]), -1)
    made, wide = np.empty(len(rows), type), np.result_type(type, np.float32).type
    for i in range(len(rows)):
        count = _count(ordered[i], skips_nan)
        if count:
            low, high = wide(ordered[i, (count - 1) // 2]), wide(ordered[i, count // 2])
            made[i] = low if count % 2 else (low + high) / 2
        else:
            made[i] = np.nan
    return made.reshape(shape) if len(shape) else made[0]


def median(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _medians(a, axis, keepdims, False)


def nanmedian(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _medians(a, axis, keepdims, True)


def _quantile(row: Any, count: Any, q: Any, method: Any, type: Any) -> Any:
    place = (count - 1) * q
    below = min(int(np.floor(place)), count - 1)
    above = min(below + 1, count - 1)
    if method == "lower":
        return row[below]
    if method == "higher":
        return row[min(int(np.ceil(place)), count - 1)]
    if method == "nearest":
        return row[min(int(np.rint(place)), count - 1)]
    part = place - below if method == "linear" else 0.5 * (place != below)
    low, high = row[below], row[above]
    rise = type(high - low) if row.dtype.kind == "f" else type(high) - type(low)
    return type(high) - rise * type(1 - part) if part >= 0.5 else type(low) + rise * type(part)


def _quantiles(
    a: Any, q: Any, axis: Any, method: Any, keepdims: Any, skips_nan: Any, whole: Any
) -> Any:
    assert method in ("linear", "lower", "higher", "midpoint", "nearest"), (
        "the method is a plain one"
    )
    rows, shape = _rows(a, axis, keepdims)
    assert rows.dtype.kind != "b", "the numbers are real"
    assert np.ndim(q) <= 1, "q has at most one axis"
    assert whole == 100 or np.asarray(q).dtype.kind == "f", "q is a float"
    parts, n = np.atleast_1d(q) / whole, rows.shape[1]
    assert np.all((parts >= 0) & (parts <= 1)), "q is in range"
    assert (rows.size if skips_nan else n) > 0, "the array is not empty"
    type = rows.dtype.type
    if method in ("linear", "midpoint"):
        type = np.result_type(rows, q / whole if np.isscalar(q) else parts).type
    places = np.floor((n - 1) * parts).astype(np.int64)
    ordered = sort(rows) if skips_nan else _selected(rows, np.concatenate((places, places + 1)), -1)
    made = np.zeros((len(parts), len(rows)), type)
    for i in range(len(rows)):
        count = _count(ordered[i], skips_nan)
        for k in range(len(parts)):
            if count:
                made[k, i] = _quantile(ordered[i], count, parts[k], method, type)
            elif rows.dtype.kind == "f":
                made[k, i] = np.nan
    return made.reshape((*np.shape(q), *shape)) if np.ndim(q) + len(shape) else made[0, 0]


def quantile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
) -> Any:
    return _quantiles(a, q, axis, method, keepdims, False, 1)


def percentile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
) -> Any:
    return _quantiles(a, q, axis, method, keepdims, False, 100)


def nanquantile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
) -> Any:
    return _quantiles(a, q, axis, method, keepdims, True, 1)


def nanpercentile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
) -> Any:
    return _quantiles(a, q, axis, method, keepdims, True, 100)


def _starts(ordered: Any, merges_nan: Any) -> Any:
    """Where each run of equal items starts, and then their length."""
    found, count = np.zeros(len(ordered) + 1, np.int64), min(len(ordered), 1)
    for i in range(1, len(ordered)):
        found[count], before = i, ordered[i - 1]
        if ordered.ndim == 1:
            count += bool(ordered[i] != before) and not (merges_nan and before != before)
        else:
            count += bool(np.any(ordered[i] != before))
    found[count] = len(ordered)
    return found[: count + 1]


def unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
) -> Any:
    a = np.asarray(ar)
    assert a.dtype.kind != "c", "the numbers are real"
    items = np.ravel(a) if axis is None else np.moveaxis(a, axis, 0)
    if items.ndim > 1:
        order, columns = (
            np.arange(len(items)),
            items.reshape(len(items), math.prod(items.shape[1:])),
        )
        for k in range(columns.shape[1] - 1, -1, -1):
            order[:] = order[argsort(columns[order, k])]
        ordered = items[order]
    elif return_index or return_inverse:
        order = argsort(items)
        ordered = items[order]
    else:
        ordered = sort(items)
    starts = _starts(ordered, equal_nan)
    values = ordered[starts[:-1]]
    results: Any = (values if axis is None else np.moveaxis(values, 0, axis),)
    if return_index:
        results = (*results, order[starts[:-1]])
    if return_inverse:
        inverse = np.zeros(len(items), np.int64)
        for run in range(len(starts) - 1):
            for i in range(starts[run], starts[run + 1]):
                inverse[order[i]] = run
        results = (*results, inverse.reshape(a.shape) if axis is None else inverse)
    if return_counts:
        results = (*results, np.diff(starts))
    return results if len(results) > 1 else results[0]


def isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    wanted, table = np.asarray(element), sort(np.ravel(test_elements))
    assert wanted.dtype.kind != "c" and table.dtype.kind != "c", "the numbers are real"
    keys, found = np.ravel(wanted), np.empty(wanted.size, np.bool)
    for i in range(len(keys)):
        at = _bisect(table, keys[i], "left", 0, len(table))
        found[i] = bool(at < len(table) and table[at] == keys[i]) != bool(invert)
    return found.reshape(wanted.shape)


def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(np.concatenate((np.ravel(ar1), np.ravel(ar2))))


def intersect1d(ar1: Any, ar2: Any) -> Any:
    both = sort(np.concatenate((unique(ar1), unique(ar2))))
    return both[:-1][both[1:] == both[:-1]]


def setdiff1d(ar1: Any, ar2: Any) -> Any:
    values = unique(ar1)
    return values[isin(values, ar2, invert=True)]


def setxor1d(ar1: Any, ar2: Any) -> Any:
    both = sort(np.concatenate((unique(ar1), unique(ar2))))
    is_alone = np.ones(len(both), np.bool)
    for k in range(1, len(both)):
        if both[k] == both[k - 1]:
            is_alone[k - 1 : k + 1] = False
    return both[is_alone]
