"""Picking and placing cells by their indices, and making such indices."""

import math
from typing import Any

import numpy as np


def _counted(index: Any, length: Any) -> Any:
    return np.where(index < 0, index + length, index)


def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    if axis is None:
        return take_along_axis(np.ravel(arr), indices, 0)
    assert indices.ndim == arr.ndim > 0 and indices.dtype.kind in "iu", (
        "there are integers for each axis"
    )
    lines, places = np.moveaxis(arr, axis, -1), np.moveaxis(indices, axis, -1)
    leading = (lines[..., :0].sum(-1) + places[..., :0].sum(-1)).shape
    source = np.broadcast_to(lines, (*leading, lines.shape[-1]))
    wanted = np.broadcast_to(places, (*leading, places.shape[-1]))
    made = np.empty(np.moveaxis(wanted, -1, axis).shape, arr.dtype)
    target = np.moveaxis(made, axis, -1)
    for at in np.ndindex(wanted.shape):
        place = int(wanted[at])
        target[at] = source[(*at[:-1], place + lines.shape[-1] if place < 0 else place)]
    return made


def _compress(a: Any, condition: Any, axis: Any = None) -> Any:
    return compress(condition, a, axis)


def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    assert np.ndim(condition) == 1, "the condition has one axis"
    return np.take(a, np.flatnonzero(condition), axis)


def extract(condition: Any, arr: Any) -> Any:
    return np.take(np.ravel(arr), np.flatnonzero(condition))


def _chosen(conditions: Any, choices: Any, default: Any, type: Any) -> Any:
    if len(conditions) == 0:
        return np.asarray(default).astype(type)
    assert np.asarray(conditions[0]).dtype.kind == "b", "the conditions are bools"
    rest = _chosen(conditions[1:], choices[1:], default, type)
    return np.where(conditions[0], np.asarray(choices[0]).astype(type), rest)


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    assert len(condlist) == len(choicelist) > 0, "there is a choice for each condition"
    return _chosen(
        tuple(condlist), tuple(choicelist), default, np.result_type(*choicelist, default)
    )


def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    lines = np.ravel(arr) if axis is None else np.moveaxis(arr, axis, 0)
    is_kept = np.ones(len(lines), np.bool)
    if isinstance(obj, slice):
        is_kept[obj] = False
    elif np.asarray(obj).dtype.kind == "b":
        assert np.shape(obj) == (len(lines),), "the mask has a cell for each item"
        is_kept[:] = np.logical_not(obj)
    else:
        is_kept[_counted(np.ravel(obj), len(lines))] = False
    return np.take(
        lines if axis is None else arr, np.flatnonzero(is_kept), 0 if axis is None else axis
    )


def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    if axis is None:
        return insert(np.ravel(arr), obj, values, 0)
    a = np.asarray(arr)
    assert np.ndim(obj) == 0 and np.result_type(obj).kind in "iu", "there is one place"
    lines, cells = np.moveaxis(a, axis, 0), np.array(values, a.dtype)
    assert -len(lines) <= obj <= len(lines), "the place is in bounds"
    at, given = int(obj) + len(lines) * bool(obj < 0), cells[(None,) * (a.ndim - cells.ndim)]
    new = np.broadcast_to(given, (len(given), *lines.shape[1:]))
    return np.moveaxis(np.concatenate((lines[:at], new, lines[at:])), 0, axis).copy()


def ix_(*args: Any) -> Any:
    for line in args:
        assert np.ndim(line) == 1, "each index has one axis"
    lines = [np.flatnonzero(a) if np.asarray(a).dtype.kind == "b" else np.asarray(a) for a in args]
    return tuple(
        [
            lines[k][(None,) * k + (slice(None),) + (None,) * (len(args) - 1 - k)]
            for k in range(len(args))
        ]
    )


def tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(np.tri(n, m, k, np.bool))


def triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(~np.tri(n, m, k - 1, np.bool))


def unravel_index(indices: Any, shape: Any) -> Any:
    assert np.asarray(indices).dtype.kind in "biu", "the indices are integers"
    flat, lengths = (
        np.asarray(indices).astype(np.int64),
        (shape,) if np.isscalar(shape) else tuple(shape),
    )
    for length in lengths:
        assert length >= 0, "no length is negative"
    assert np.all((flat >= 0) & (flat < math.prod(lengths))), "the indices are in bounds"
    return tuple([flat // math.prod(lengths[k + 1 :]) % lengths[k] for k in range(len(lengths))])


def tril_indices_from(arr: Any, k: Any = 0) -> Any:
    assert arr.ndim == 2, "the array has two axes"
    return tril_indices(len(arr), k, arr.shape[1])


def triu_indices_from(arr: Any, k: Any = 0) -> Any:
    assert arr.ndim == 2, "the array has two axes"
    return triu_indices(len(arr), k, arr.shape[1])


def trim_zeros(filt: Any, trim: Any = "fb") -> Any:
    assert isinstance(filt, np.ndarray) and filt.ndim == 1, "it is an array with one axis"
    assert trim in ("f", "b", "fb", "bf"), "trim is f, b or both"
    start, stop = 0, len(filt)
    while trim != "b" and start < stop and filt[start] == 0:
        start += 1
    while trim != "f" and start < stop and filt[stop - 1] == 0:
        stop -= 1
    return filt[start:stop]


def broadcast_shapes(*args: Any) -> Any:
    if len(args) == 0:
        return ()
    rest = np.broadcast_to(False, broadcast_shapes(*args[1:]))
    return np.shape(np.broadcast_to(False, args[0]) | rest)
