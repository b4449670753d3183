"""Seeded arguments, and the decorator that ties them to a function."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

Maker = Callable[[], tuple[Any, ...]]

N = 2_000_000
_RANDOM = np.random.default_rng(0)


def floats(*shape: int, type: Any = np.float64) -> Any:
    return _RANDOM.random(shape).astype(type)


def ints(bound: int, *shape: int, type: Any = np.int64) -> Any:
    return _RANDOM.integers(0, bound, shape).astype(type)


def complexes(*shape: int) -> Any:
    return floats(*shape) - 0.5 + 1j * (floats(*shape) - 0.5)


def definite(n: int) -> Any:
    a = floats(n, n)
    return a @ a.T + n * np.eye(n)


def on(make: Maker) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        function.make_arguments = make
        return function

    return register


def calls(module: ModuleType) -> dict[Any, Maker]:
    functions = (value for value in vars(module).values() if hasattr(value, "make_arguments"))
    return {function: function.make_arguments for function in functions}
