"""What a kernel can take of `numba.extending`."""

from collections.abc import Callable
from typing import Any

from sureloop.capture.numba import OVERLOADED
from sureloop.numba.functions import Function


def register_jitable(function: Any = None, /, **options: Any) -> Any:
    """A kernel can call any function, so this changes nothing."""
    return function or register_jitable


def overload(function: Any, **options: Any) -> Callable[[Any], Any]:
    """A call of the function under `njit` is then refused, since Numba would run other code."""
    OVERLOADED.append(function)
    return lambda implementation: implementation


def is_jitted(function: Any) -> bool:
    return isinstance(function, Function)
