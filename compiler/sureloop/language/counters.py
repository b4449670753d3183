"""Counter-based random numbers, and quantisation. A kernel reads these as it does its own helpers.

A number depends only on a key and an index, so any thread, GPU or order of loops gives the same.
"""

from typing import Any

import numpy as np

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)


def _halves(number: Any) -> Any:
    whole = np.asarray(number).astype(np.uint64)
    return whole.astype(np.uint32), (whole >> np.uint64(32)).astype(np.uint32)


def random_bits(key: Any, index: Any) -> Any:
    """A u64 for each pair of integers, by Threefry-2x32 with 20 rounds. Arrays broadcast."""
    first, second = _halves(key)
    keys = first, second, first ^ second ^ np.uint32(0x1BD11BDA)
    low, high = _halves(index)
    with np.errstate(over="ignore"):
        low, high = low + first, high + second
        low, high = _rounds(low, high, keys, 0)
        low, high = _rounds(low, high, keys, 1)
        low, high = _rounds(low, high, keys, 2)
        low, high = _rounds(low, high, keys, 3)
        low, high = _rounds(low, high, keys, 4)
    return high.astype(np.uint64) << np.uint64(32) | low.astype(np.uint64)


def _rounds(low: Any, high: Any, keys: Any, group: Any) -> Any:
    turns = _ROTATIONS[group % 2]
    low, high = _mixed(*_mixed(*_mixed(*_mixed(low, high, turns[0]), turns[1]), turns[2]), turns[3])
    return low + keys[(group + 1) % 3], high + keys[(group + 2) % 3] + np.uint32(group + 1)


def _mixed(low: Any, high: Any, turn: Any) -> tuple[Any, Any]:
    total = low + high
    return total, (high << np.uint32(turn) | high >> np.uint32(32 - turn)) ^ total


def random_uniform(key: Any, index: Any) -> Any:
    """An f64 from 0 to below 1, with 52 random bits."""
    return (random_bits(key, index) >> np.uint64(12) | np.uint64(0x3FF << 52)).view(np.float64) - 1


def quantise(x: Any, dtype: Any, uniform: Any = None) -> Any:
    """Converts to a float under 32 bits. What is too large, or infinite, becomes its largest.

    With a `uniform` number from 0 to 1 for each, it rounds up or down so that the mean is right.
    """
    assert np.dtype(dtype).itemsize <= 2, "the type has under 32 bits"
    probe = np.float32(1024 if np.dtype(dtype).itemsize == 1 else 2**17)
    with np.errstate(over="ignore"):  # of the two types of each size, one can hold it
        is_wide = bool(np.float64(probe.astype(dtype)) < np.inf)
    if np.dtype(dtype).itemsize == 1:
        largest, digits, least = (57344.0, 3, -16) if is_wide else (448.0, 4, -9)
    else:
        largest, digits, least = (255 * 2.0**120, 8, -133) if is_wide else (65504.0, 11, -24)
    wide = np.clip(np.asarray(x, np.float64), -largest, largest)
    step = np.ldexp(1.0, np.maximum(np.frexp(wide)[1] - digits, least))
    below = np.floor(wide / step)
    steps = np.rint(wide / step) if uniform is None else below + (uniform < wide / step - below)
    return (steps * step).astype(dtype)
