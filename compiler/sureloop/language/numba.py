"""Recognises Numba's decorators, types and `prange`, without importing Numba."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sureloop.language.annotations import parallel


@dataclass(frozen=True)
class NumbaHelper:
    """What Numba's decorator adds to the meaning of a helper. Its repr goes into cache keys."""


def numba_helper(value: object) -> NumbaHelper | str | None:
    """None unless Numba compiles calls of it. Text says what it is, if a kernel cannot call it."""
    return NumbaHelper() if python_function(value) is not value else None


def python_function(value: Any) -> Any:
    """What one of Numba's decorators was given."""
    return getattr(value, "py_func", value) if _is_numbas(type(value)) else value


def without_numba(value: Any) -> Any:
    if _is_numbas(value) and getattr(value, "__name__", None) == "prange":
        return parallel
    is_type = _is_numbas(type(value)) and getattr(value, "name", None) in np.sctypeDict
    return np.sctypeDict[value.name] if is_type else python_function(value)


def _is_numbas(thing: object) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] == "numba"
