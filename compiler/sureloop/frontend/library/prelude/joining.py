"""Joining, splitting and padding."""

from typing import Any

import numpy as np


def atleast_1d(a: Any) -> Any:
    a = np.asarray(a)
    return a[None] if a.ndim == 0 else a


def atleast_2d(a: Any) -> Any:
    a = np.atleast_1d(a)
    return a[None] if a.ndim == 1 else a


def atleast_3d(a: Any) -> Any:
    a = np.atleast_2d(a)
    return a[:, :, None] if a.ndim == 2 else a


def vstack(tup: Any) -> Any:
    return np.concatenate([np.atleast_2d(a) for a in tup])


def hstack(tup: Any) -> Any:
    parts = [np.atleast_1d(a) for a in tup]
    return np.concatenate(parts, 0 if parts[0].ndim == 1 else 1)


def dstack(tup: Any) -> Any:
    return np.concatenate([np.atleast_3d(a) for a in tup], 2)


def column_stack(tup: Any) -> Any:
    return np.concatenate([np.atleast_2d(a).T if np.ndim(a) < 2 else a for a in tup], 1)


def _common_type(parts: Any) -> Any:
    """Python's numbers take the type of the rest."""
    operands: Any = [a if np.isscalar(a) else np.asarray(a) for a in parts]
    return np.result_type(*operands)


def _r(parts: Any) -> Any:
    """`np.r_[...]`."""
    type = _common_type(parts)
    return np.concatenate([np.atleast_1d(np.asarray(a, type)) for a in parts])


def _c(parts: Any) -> Any:
    type = _common_type(parts)
    given = [np.asarray(a, type) for a in parts]
    return np.concatenate([np.atleast_2d(a).T if a.ndim < 2 else a for a in given], -1)


def _depth(arrays: Any) -> Any:
    return 1 + _depth(arrays[0]) if isinstance(arrays, list) else 0


def _rank(arrays: Any) -> Any:
    return max([_rank(part) for part in arrays]) if isinstance(arrays, list) else np.ndim(arrays)


def _block_shape(arrays: Any, depth: Any, rank: Any) -> Any:
    assert not isinstance(arrays, tuple) and _depth(arrays) == depth, "the lists have one depth"
    if depth == 0:
        return (1,) * (rank - np.ndim(arrays)) + np.shape(arrays)
    shapes, axis = [_block_shape(part, depth - 1, rank) for part in arrays], rank - depth
    before, after = shapes[0][:axis], shapes[0][axis + 1 :]
    for shape in shapes:
        assert shape[:axis] == before and shape[axis + 1 :] == after, "the blocks fit together"
    return (*before, sum([shape[axis] for shape in shapes]), *after)


def _block_type(arrays: Any) -> Any:
    if isinstance(arrays, list):
        return np.result_type(*[_block_type(part) for part in arrays])
    return np.asarray(arrays).dtype


def _place(arrays: Any, depth: Any, target: Any) -> None:
    if depth == 0:
        target[...] = arrays
        return
    start = 0
    for part in arrays:
        stop = start + _block_shape(part, depth - 1, target.ndim)[-depth]
        _place(part, depth - 1, _cut(target, -depth, start, stop))
        start = stop


def block(arrays: Any) -> Any:
    depth = _depth(arrays)
    made = np.empty(_block_shape(arrays, depth, max(depth, _rank(arrays))), _block_type(arrays))
    _place(arrays, depth, made)
    return made


def _restacked(arrays: Any, axis: Any) -> Any:
    return np.moveaxis(arrays, 0, axis).copy()


def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((arr, values), axis)


def _cut(a: Any, axis: Any, start: Any, stop: Any) -> Any:
    return a[(slice(None),) * (axis % a.ndim) + (slice(start, stop),)]


def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    ary = np.asarray(ary)
    if isinstance(indices_or_sections, (tuple, list)):
        ends = [0, *indices_or_sections, None]
        return [_cut(ary, axis, ends[k], ends[k + 1]) for k in range(len(ends) - 1)]
    assert indices_or_sections > 0, "there is a section"
    assert ary.shape[axis] % indices_or_sections == 0, "the sections are equal"
    length = ary.shape[axis] // indices_or_sections
    return [_cut(ary, axis, k * length, (k + 1) * length) for k in range(indices_or_sections)]


def flipud(m: Any) -> Any:
    return np.flip(m, 0)


def fliplr(m: Any) -> Any:
    return np.flip(m, 1)


def diag(v: Any, k: Any = 0) -> Any:
    v = np.asarray(v)
    if v.ndim != 1:
        assert v.ndim == 2, "the array has one axis or two"
        return np.diagonal(v, k)
    made = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    for i in range(len(v)):
        made[i + max(-k, 0), i + max(k, 0)] = v[i]
    return made


def fill_diagonal(a: Any, val: Any) -> None:
    assert a.ndim == 2, "the array has two axes"
    values = np.array(val).ravel()
    for i in range(min(a.shape[0], a.shape[1]) if len(values) else 0):
        a[i, i] = values[i % len(values)].astype(a.dtype)


def _pairs(given: Any, rank: Any) -> Any:
    """What goes before and after each axis."""
    if not isinstance(given, (tuple, list)):
        assert np.isscalar(given), "widths and values are numbers or tuples"
        return ((given, given),) * rank
    rows = given if isinstance(given[0], (tuple, list)) else (given,)
    assert len(rows) in (1, rank), "there is a pair for each axis"
    for k in range(len(rows)):
        assert len(rows[k]) in (1, 2), "each axis has one number or a pair"
    return [(row[0], row[-1]) for row in rows] * (rank if len(rows) == 1 else 1)


def _source_of(index: Any, length: Any, mode: Any) -> Any:
    """The cell that an index outside an axis copies."""
    if mode == "edge":
        return min(max(index, 0), length - 1)
    if mode == "wrap":
        return index % length
    if mode == "symmetric":
        return min(index % (2 * length), 2 * length - 1 - index % (2 * length))
    period = max(2 * length - 2, 1)
    return min(index % period, period - index % period, length - 1)


def pad(
    array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = "unset"
) -> Any:
    assert mode in ("constant", "edge", "wrap", "reflect", "symmetric"), "the mode copies cells"
    if isinstance(constant_values, str):
        constant_values = 0
    else:
        assert mode == "constant", "only the mode constant has constant_values"
    array = np.asarray(array)
    widths, values = _pairs(pad_width, array.ndim), _pairs(constant_values, array.ndim)
    for before, after in [*widths][: array.ndim]:
        assert min(before, after) >= 0, "no width is negative"
    made = np.empty(
        [n + w[0] + w[1] for n, w in zip(array.shape, widths, strict=False)], array.dtype
    )
    inside = tuple([slice(w[0], w[0] + n) for n, w in zip(array.shape, widths, strict=False)])
    made[inside] = array
    for axis in range(array.ndim):
        lines = np.moveaxis(made[(slice(None),) * (axis + 1) + inside[axis + 1 :]], axis, 0)
        (before, after), length = widths[axis], array.shape[axis]
        if mode == "constant":
            lines[:before] = values[axis][0]
            lines[before + length :] = values[axis][1]
        else:
            assert length > 0 or before + after == 0, "no empty axis is extended"
            middle = lines[before : before + length]
            for i in range(before):
                lines[i] = middle[_source_of(i - before, length, mode)]
            for i in range(after):
                lines[before + length + i] = middle[_source_of(length + i, length, mode)]
    return made


def _repeat_each(a: Any, repeats: Any, axis: Any) -> Any:
    lines = np.ravel(a) if axis is None else np.moveaxis(a, axis, 0)
    counts = np.broadcast_to(repeats, (len(lines),))
    assert np.all(counts >= 0), "no count is negative"
    made = np.zeros((counts.sum(), *lines.shape[1:]), lines.dtype)
    place = 0
    for i in range(len(lines)):
        for _ in range(counts[i]):
            made[place] = lines[i]
            place += 1
    return made if axis is None else np.moveaxis(made, 0, axis)


def flatnonzero(a: Any) -> Any:
    return np.nonzero(np.ravel(a))[0]


def argwhere(a: Any) -> Any:
    return np.stack(np.nonzero(a), 1)


def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    ary, count = np.asarray(ary), indices_or_sections
    if isinstance(count, (tuple, list)):
        return split(ary, count, axis)
    assert count > 0, "there is a section"
    length, extra = ary.shape[axis] // count, ary.shape[axis] % count
    ends = [k * length + min(k, extra) for k in range(count + 1)]
    return [_cut(ary, axis, ends[k], ends[k + 1]) for k in range(count)]


def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    assert np.ndim(ary) >= 2, "the array has two axes"
    return split(ary, indices_or_sections, 0)


def diagflat(v: Any, k: Any = 0) -> Any:
    return diag(np.ravel(v), k)


def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections, 2)


def rot90(m: Any, k: Any = 1) -> Any:
    m = np.asarray(m)
    assert m.ndim >= 2, "the array has two axes"
    if k % 2:
        return np.swapaxes(m[:, ::-1] if k % 4 == 1 else m[::-1], 0, 1)
    return m[::-1, ::-1] if k % 4 else m[:]


def resize(a: Any, new_shape: Any) -> Any:
    line, made = np.ravel(a), np.zeros(new_shape, np.asarray(a).dtype)
    for k in range(made.size if len(line) else 0):
        made.flat[k] = line[k % len(line)]
    return made
