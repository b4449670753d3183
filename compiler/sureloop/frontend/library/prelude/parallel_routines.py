"""Sorting and Fourier transforms for a GPU. Each takes what its routine does.

Both go back and forth between two arrays. In each pass a thread reads from anywhere and writes only
its own cells, so the scheduler finds that the threads are independent.
"""

from typing import Any

import numpy as np

_RUN = 8  # the cells that one thread sorts, and then merges
_RADIX_LIMIT = 31
_LONGEST = 2**47  # no GPU holds that, and with a bound the loops need no second version


def _precedes(x: Any, y: Any) -> Any:
    return x < y or (y != y and x == x)


def _in_runs(a: Any, keys: Any, order: Any) -> None:
    """Each cell takes the key that has its rank in the run. Equal keys keep their order."""
    n = a.shape[-1]
    for at in np.ndindex(a.shape[:-1]):
        for k in range(n):
            first, chosen = k - k % _RUN, k
            for i in range(first, min(first + _RUN, n)):
                rank = first
                for j in range(first, min(first + _RUN, n)):
                    mine, other = a[(*at, i)], a[(*at, j)]
                    rank += int(not _precedes(mine, other) if j < i else _precedes(other, mine))
                chosen = i if rank == k else chosen
            keys[(*at, k)] = a[(*at, min(max(chosen, 0), n - 1))]
            if order is not None:
                order[(*at, k)] = chosen


def _merge(width: Any, keys: Any, order: Any, new_keys: Any, new_order: Any) -> None:
    """Joins sorted runs in pairs. A search along the merge path shows where a thread starts."""
    n = keys.shape[-1]

    def inside(place: Any) -> Any:
        return min(max(place, 0), n - 1)

    for at in np.ndindex(keys.shape[:-1]):
        for part in range((n + _RUN - 1) // _RUN):
            start, row = part * _RUN // (2 * width) * (2 * width), keys[at]
            middle, stop = min(start + width, n), min(start + 2 * width, n)
            both = part * _RUN + middle  # the sum of the places in the two runs
            left, high = max(start, both - stop), min(part * _RUN, middle)
            while left < high:
                probe = (left + high) // 2
                if _precedes(row[inside(both - probe - 1)], row[inside(probe)]):
                    high = probe
                else:
                    left = probe + 1
            for k in range(part * _RUN, min(part * _RUN + _RUN, n)):
                right = middle + k - left
                is_right = left >= middle or (
                    right < stop and _precedes(row[inside(right)], row[inside(left)])
                )
                taken = inside(right if is_right else left)
                left += int(not is_right)
                new_keys[(*at, k)] = row[taken]
                if order is not None:
                    new_order[(*at, k)] = order[(*at, taken)]


def _merge_sort(a: Any, keys: Any, order: Any) -> None:
    other_keys = np.zeros(a.shape, a.dtype)
    other_order = None if order is None else np.zeros(a.shape, np.int64)
    _in_runs(a, keys, order)
    width = _RUN
    while width < a.shape[-1]:
        _merge(width, keys, order, other_keys, other_order)
        _merge(2 * width, other_keys, other_order, keys, order)
        width *= 4


def _looped_sort(a: Any, out: Any) -> None:
    _merge_sort(a, out, None)


def _looped_argsort(a: Any, out: Any) -> None:
    _merge_sort(a, np.empty(a.shape, a.dtype), out)


def _looped_partition(a: Any, kth: Any, out: Any) -> None:
    _looped_sort(a, out)


def _looped_argpartition(a: Any, kth: Any, out: Any) -> None:
    _looped_argsort(a, out)


def _radix(rest: Any) -> Any:
    """A small factor, or 1 if there is none."""
    found = 1
    for factor in range(_RADIX_LIMIT, 1, -1):
        found = factor if rest % factor == 0 else found
    return 4 if rest % 4 == 0 else found


def _butterflies(done: Any, radix: Any, roots: Any, old: Any, new: Any) -> None:
    """One of Stockham's passes, from transforms of length `done` to ones `radix` times as long."""
    m, span = len(roots), done * radix
    for at in np.ndindex(old.shape[:-1]):
        for k in range(m):
            place, turn = k // span * done + k % done, k % span * (m // span)
            total = old[(*at, min(max(place, 0), m - 1))]
            for r in range(1, radix):
                total += old[(*at, (place + r * (m // radix)) % m)] * roots[r * turn % m]
            new[(*at, k)] = total


def _transform(x: Any) -> None:
    """In place. The length has only small factors."""
    m, other = x.shape[-1], np.zeros(x.shape, x.dtype)
    roots = np.exp(-2j * np.pi * (np.arange(m) / m)).astype(x.dtype)
    done = 1
    while done < m:
        first = _radix(m // done)
        second = _radix(m // done // first)
        _butterflies(done, first, roots, x, other)
        _butterflies(done * first, second, roots, other, x)
        done *= first * second


def _spectrum(a: Any) -> Any:
    """A length with a large factor becomes a convolution of a longer one, after Bluestein."""
    n = a.shape[-1]
    rest, m = n, 1
    while _radix(rest) > 1 and rest > 0:
        rest //= _radix(rest)
    while m < 2 * n:
        m *= 2
    is_smooth = rest == 1
    response = np.zeros(max(min(n if is_smooth else m, _LONGEST), n), a.dtype)
    chirp, work = np.ones(n, a.dtype), np.zeros((*a.shape[:-1], len(response)), a.dtype)
    work[..., :n] = a
    if not is_smooth:
        chirp[:] = np.exp(-1j * np.pi * (np.arange(n) ** 2 % (2 * n) / n))
        for k in range(len(response)):
            if (lag := min(k, len(response) - k)) < n:
                response[k] = np.conj(chirp[lag]) / len(response)
        _transform(response)
        work[..., :n] *= chirp
    for turn in range(1 if is_smooth else 2):
        _transform(work)
        if not is_smooth and turn == 0:
            work[...] = np.conj(work * response)
    if not is_smooth:
        work[..., :n] = np.conj(work[..., :n]) * chirp
    return work[..., :n]


def _looped_fft(is_inverse: Any, scale: Any, a: Any, out: Any) -> None:
    found = _spectrum(np.conj(a) if is_inverse else a)
    out[...] = (np.conj(found) if is_inverse else found) * scale


def _looped_rfft(scale: Any, a: Any, out: Any) -> None:
    out[...] = _spectrum(a.astype(out.dtype))[..., : out.shape[-1]] * scale


def _looped_irfft(scale: Any, a: Any, out: Any) -> None:
    n, whole = out.shape[-1], np.zeros(out.shape, a.dtype)
    for at in np.ndindex(out.shape[:-1]):
        for k in range(n):
            given = a[(*at, min(k, n - k))]
            whole[(*at, k)] = (
                given.real if 2 * k % n == 0 else given if 2 * k > n else np.conj(given)
            )
    out[...] = _spectrum(whole).real * scale
