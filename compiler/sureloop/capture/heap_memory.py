"""The native heap's words, as NumPy arrays. See runtime_cc's heap.h."""

from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

ORIGIN = 64
# The words of a container.
ITEMS, INDEX, LENGTH, CAPACITY, FIRST, DELETED = range(6)


@cache
def memory(dtype: Any) -> np.ndarray[Any, Any]:
    """All addresses from the origin on. Only the cells that some object has may be touched."""
    type = np.dtype(dtype)
    interface = {"version": 3, "typestr": type.str, "shape": (2**58,), "data": (ORIGIN, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def strided(dtype: Any, start: int, shape: Any, strides: Any) -> np.ndarray[Any, Any]:
    """The start and the strides are in bytes."""
    first = memory(np.uint8)[start : start + np.dtype(dtype).itemsize].view(dtype)
    return np.lib.stride_tricks.as_strided(first, shape, strides)
