"""Searches in sorted tables, and interpolation.

In a table that is not sorted, what NumPy finds depends on the cells that it happens to look at.
One key looks at the same cells here. Among several keys NumPy lets each guide the next, so those
raise if the order of the search could matter.
"""

from typing import Any

import numpy as np

from sureloop.language import routines

_RUN = 1024

# Newer NumPy drops half of the range at each step, where older drops all that is ruled out.
_DROPS_HALVES = bool(np.searchsorted([0, 0, 0, 1, 0], 1) == 3)


def _is_before(a: Any, b: Any) -> Any:
    """In the order that NumPy sorts in, where NaN comes last."""
    return a < b or (b != b and a == a)


def _is_passed(cell: Any, key: Any, side: Any) -> Any:
    return _is_before(cell, key) if side == "left" else not _is_before(key, cell)


def _bisect(a: Any, key: Any, side: Any, low: Any, high: Any) -> Any:
    while low < high:
        middle = (low + high) // 2
        if _is_passed(a[middle], key, side):
            low = middle + 1
        else:
            high = middle
    return low


def _place(a: Any, key: Any, side: Any) -> Any:
    low, high = 0, len(a)
    if _DROPS_HALVES:
        while high - low > 1:
            half = (high - low) // 2
            if _is_passed(a[low + half], key, side):
                low += half
            else:
                high -= half
    return _bisect(a, key, side, low, high)


def _require_one_answer(a: Any, keys: Any, side: Any) -> None:
    """No key may fall between two neighbours that are out of order."""
    for i in range(1, len(a)):
        if not a[i - 1] <= a[i]:
            k = 0
            while k < len(keys):  # unlike a range, it gets no threads or vectors to compile
                is_past = _is_passed(a[i], keys[k], side)
                assert _is_passed(a[i - 1], keys[k], side) or not is_past, "the table is sorted"
                k += 1


def _is_dense(keys: Any, a: Any) -> Any:
    """Whether the keys rise, and are so many that each is only a few cells past the one before."""
    if len(keys) < _RUN or 4 * len(keys) < len(a):
        return False
    return bool(np.all(keys[:-1] <= keys[1:]))


def _walk(a: Any, key: Any, side: Any, start: Any) -> Any:
    place = start
    while place < len(a) and _is_passed(a[place], key, side):
        place += 1
    return place


def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    assert side in ("left", "right"), "the side is left or right"
    a, v = np.asarray(a), np.asarray(v)
    assert a.ndim == 1, "the table has one axis"
    assert a.dtype.kind != "c" and v.dtype.kind != "c", "the numbers are real"
    keys = np.ravel(v).astype(np.result_type(a, v), copy=False)
    if v.ndim == 0:
        return np.int64(_place(a, keys[0], side))
    _require_one_answer(a, keys, side)
    places = np.empty(len(keys), np.int64)
    if routines.is_for_a_cpu() and _is_dense(keys, a):
        for run in range((len(keys) + _RUN - 1) // _RUN):
            place = _bisect(a, keys[run * _RUN], side, 0, len(a))
            for i in range(run * _RUN, min(run * _RUN + _RUN, len(keys))):
                place = _walk(a, keys[i], side, place)
                places[i] = place
    else:
        for i in range(len(keys)):
            places[i] = _bisect(a, keys[i], side, 0, len(a))
    return places.reshape(v.shape)


def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins = np.asarray(bins)
    assert np.all(bins[:-1] <= bins[1:]), "the bins do not decrease"
    if right:
        return np.searchsorted(bins, x, "left")
    return np.searchsorted(bins, x, "right")


def _piece(xp: Any, x: Any) -> Any:
    """For one point, NumPy tries the first knots in turn and then the tenth."""
    for j in range(1, min(len(xp), 4)):
        if not x >= xp[j]:
            return j - 1
    end = 9 if len(xp) > 10 and x < xp[9] else len(xp)
    return _bisect(xp, x, "right", min(3, end), end) - 1


def _between(
    x: Any, xp: Any, fp: Any, left: Any, right: Any, is_alone: Any, found: Any = None
) -> Any:
    if x != x and len(xp) > 1:
        return x
    if x < xp[0] or x > xp[-1]:
        return right if x > xp[-1] else left
    if found is None:
        found = _piece(xp, x) if is_alone else _bisect(xp, x, "right", 0, len(xp)) - 1
    j = min(max(found, 0), len(xp) - 1)
    if j == len(xp) - 1 or xp[j] == x:
        return fp[j]
    slope = (fp[j + 1] - fp[j]) / (xp[j + 1] - xp[j])
    y = slope * (x - xp[j]) + fp[j]
    if y != y:
        y = slope * (x - xp[j + 1]) + fp[j + 1]
    return fp[j] if y != y and fp[j] == fp[j + 1] else y


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = np.asarray(x, np.float64), np.asarray(xp, np.float64), np.asarray(fp, np.float64)
    assert xp.ndim == fp.ndim == 1, "xp and fp have one axis"
    assert len(xp) == len(fp) > 0, "xp and fp have one length, which is not 0"
    below = fp[0] if left is None else np.float64(left)
    above = fp[-1] if right is None else np.float64(right)
    points = np.ravel(x)
    if x.ndim:
        _require_one_answer(xp, points, "right")
    found = np.empty(len(points))
    if x.ndim and routines.is_for_a_cpu() and _is_dense(points, xp):
        for run in range((len(points) + _RUN - 1) // _RUN):
            place = _bisect(xp, points[run * _RUN], "right", 0, len(xp))
            for i in range(run * _RUN, min(run * _RUN + _RUN, len(points))):
                place = _walk(xp, points[i], "right", place)
                found[i] = _between(points[i], xp, fp, below, above, False, place - 1)
    else:
        for i in range(len(points)):
            found[i] = _between(points[i], xp, fp, below, above, x.ndim == 0)
    return found.reshape(x.shape) if x.ndim else found[0]
