"""`@sl.kernel` and `@sl.recurrence`."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import FunctionType
from typing import Any, overload

from sureloop.driver.derivatives import Gradient, InferredGradient
from sureloop.driver.inferring import Inferring
from sureloop.driver.kernel import Kernel
from sureloop.driver.recurrence import Recurrence
from sureloop.language import conditions
from sureloop.language.snapshot import Definition, Options, python_function


@overload
def kernel(function: Callable[..., Any], /) -> Kernel: ...


@overload
def kernel(
    *,
    numerics: str = "exact",
    overflow: str = "raise",
    strict: bool = False,
    fast_paths: Mapping[str, Kernel] | None = None,
) -> Callable[[Callable[..., Any]], Kernel]: ...


def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    numerics: str = "exact",
    overflow: str = "raise",
    strict: bool = False,
    fast_paths: Mapping[str, Kernel] | None = None,
) -> Any:
    """Mark a function as a kernel. With no annotations, its types come from its calls.

    `numerics="fast"` allows fused multiply-add, and reordered sums, products, minima and maxima.
    `overflow="wrap"` makes signed integers wrap instead of raising GuardError.
    `strict=True` refuses the kernel if it, or one that it calls, needs a run-time guard.
    `fast_paths={"n == 3": other}` runs another kernel at those sizes, unless the two differ.
    """
    for condition, path in (fast_paths or {}).items():
        conditions.parsed(condition)
        if not isinstance(path, Kernel) or path._steps is not None:
            raise TypeError(f"a fast path is a function marked with @sl.kernel, not {path!r}")
    paths = {condition: path._definition for condition, path in (fast_paths or {}).items()}
    return _marker(function, _options(numerics, overflow, strict), paths)


@overload
def recurrence(function: Callable[..., Any], /) -> Recurrence: ...


@overload
def recurrence(
    *, numerics: str = "exact", overflow: str = "raise", strict: bool = False
) -> Callable[[Callable[..., Any]], Recurrence]: ...


def recurrence(
    function: Callable[..., Any] | None = None,
    /,
    *,
    numerics: str = "exact",
    overflow: str = "raise",
    strict: bool = False,
) -> Any:
    """Mark a function as a kernel whose body is equations, in no order. See `kernel`'s options."""
    return _marker(function, replace(_options(numerics, overflow, strict), equations=True), {})


def _options(numerics: str, overflow: str, strict: bool) -> Options:
    if numerics not in ("exact", "fast"):
        raise ValueError(f'numerics is "exact" or "fast", not {numerics!r}')
    if overflow not in ("raise", "wrap"):
        raise ValueError(f'overflow is "raise" or "wrap", not {overflow!r}')
    if not isinstance(strict, bool):
        raise ValueError(f"strict is True or False, not {strict!r}")
    return Options(fast=numerics == "fast", wrap=overflow == "wrap", strict=strict)


def _marker(
    function: Callable[..., Any] | None, options: Options, fast_paths: Mapping[str, Definition]
) -> Any:
    # Quoted annotations may name the locals of the function that defines the kernel.
    caller = sys._getframe(2)
    scope = {} if caller.f_locals is caller.f_globals else dict(caller.f_locals)

    def mark(function: Callable[..., Any]) -> Kernel:
        if isinstance(function, Gradient | InferredGradient):
            raise TypeError("a derivative has its kernel's options; give them to that kernel")
        plain = function.__wrapped__ if isinstance(function, Kernel) else python_function(function)
        if not isinstance(plain, FunctionType):
            raise TypeError(f"sl.kernel takes a function written with def, not {function!r}")
        definition = Definition(plain, options, scope, fast_paths)
        if fast_paths and not definition.is_declared:
            raise TypeError(f"{plain.__name__} has fast paths, and so needs a signature")
        if options.equations:
            return Recurrence(definition)
        return Kernel(definition) if definition.is_declared else Inferring(definition)

    return mark if function is None else mark(function)
