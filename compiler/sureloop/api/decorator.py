"""`@sl.kernel`, `@sl.recurrence` and `@sl.foreign`."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from types import FunctionType
from typing import Any, overload

from sureloop.api.derivatives import Gradient, InferredGradient
from sureloop.api.generics import Generic
from sureloop.api.inferring import Inferring
from sureloop.api.kernel import Kernel
from sureloop.api.recurrence import Recurrence
from sureloop.api.structs import WithStructs
from sureloop.capture import conditions
from sureloop.capture.foreign import Foreign, ForeignFile
from sureloop.capture.numba import numba_helper, python_function
from sureloop.capture.signature import annotations_of, has_structs, type_variables
from sureloop.capture.snapshot import Definition, Options
from sureloop.language.sizes import Extent, as_extent, is_extent


@overload
def kernel(function: Callable[..., Any], /) -> Kernel: ...


@overload
def kernel(
    *,
    numerics: str = "exact",
    overflow: str = "raise",
    strict: bool = False,
    fast_paths: Mapping[str, Kernel] | None = None,
    spec: Callable[..., Any] | None = None,
    proofs: str | os.PathLike[str] | None = None,
) -> Callable[[Callable[..., Any]], Kernel]: ...


def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    numerics: str = "exact",
    overflow: str = "raise",
    strict: bool = False,
    fast_paths: Mapping[str, Kernel] | None = None,
    spec: Callable[..., Any] | None = None,
    proofs: str | os.PathLike[str] | None = None,
    **others: Any,
) -> Any:
    """Mark a function as a kernel. With no annotations, its types come from its calls.

    `numerics="fast"` allows fused multiply-add, and reordered sums, products, minima and maxima.
    `overflow="wrap"` makes signed integers wrap instead of raising GuardError.
    `strict=True` refuses the kernel if it, or one that it calls, needs a run-time guard.
    `fast_paths={"n == 3": other}` runs another kernel at those sizes, unless the two differ.
    `spec=formula` compares it with a NumPy function over the reals, and refuses it if they differ.
    `proofs="file.lean"`, beside the caller's file, has theorems that remove run-time guards.
    """
    for name in others:
        hint = {"fastmath": 'write numerics="fast", or'}.get(name, "for Numba's options and types,")
        raise TypeError(f"sl.kernel has no option {name}; {hint} use njit from sureloop.numba")
    for condition, path in (fast_paths or {}).items():
        conditions.parsed(condition)
        if not isinstance(path, Kernel) or path._steps is not None:
            raise TypeError(f"a fast path is a function marked with @sl.kernel, not {path!r}")
    paths = {condition: path._definition for condition, path in (fast_paths or {}).items()}
    if spec is not None and not callable(spec):
        raise TypeError(f"spec is a function of the kernel's inputs, not {spec!r}")
    options = _options(numerics, overflow, strict)
    if proofs is not None:
        folder = Path(sys._getframe(1).f_code.co_filename).parent
        options = replace(options, proofs=ForeignFile.read(folder / proofs))
    return _marker(function, options, paths, spec)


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


def foreign(
    symbol: str,
    *,
    cpp: str | os.PathLike[str] | None = None,
    cuda: str | os.PathLike[str] | None = None,
    blocks: "Extent | tuple[Extent, ...]" = 1,
    threads: "Extent | tuple[Extent, ...]" = 1,
    numerics: str = "exact",
) -> Callable[[Callable[..., Any]], Kernel]:
    """Mark a function as a kernel that runs `symbol`, from a file beside the caller's.

    Its body is any Python that says what that should do. `blocks` and `threads` launch the CUDA
    function. With `numerics="fast"`, the two need agree only to within rounding.
    """
    if not re.fullmatch(r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*", symbol, re.ASCII):
        raise ValueError(f"the symbol is a function's name in C++, not {symbol!r}")
    if cpp is None and cuda is None:
        raise ValueError("give its file as cpp=..., as cuda=..., or both")
    options = _options(numerics, "raise", False)
    folder = Path(sys._getframe(1).f_code.co_filename).parent
    files = [None if path is None else ForeignFile.read(folder / path) for path in (cpp, cuda)]
    code = Foreign(symbol, files[0], files[1], _axes(blocks), _axes(threads), not options.fast)
    return _marker(None, replace(options, foreign=code), {})  # type: ignore[no-any-return]


def _axes(given: "Extent | tuple[Extent, ...]") -> tuple[Extent, ...]:
    axes = given if isinstance(given, tuple) else (given,)
    if len(axes) > 3 or not all(map(is_extent, axes)):
        raise ValueError(f"blocks and threads are up to three numbers or sizes, not {given!r}")
    return (*map(as_extent, axes), 1, 1, 1)[:3]


def _options(numerics: str, overflow: str, strict: bool) -> Options:
    if numerics not in ("exact", "fast"):
        raise ValueError(f'numerics is "exact" or "fast", not {numerics!r}')
    if overflow not in ("raise", "wrap"):
        raise ValueError(f'overflow is "raise" or "wrap", not {overflow!r}')
    if not isinstance(strict, bool):
        raise ValueError(f"strict is True or False, not {strict!r}")
    return Options(fast=numerics == "fast", wrap=overflow == "wrap", strict=strict)


def _dispatcher(function: Any) -> Any:
    """The function, if Numba compiles it. Its kernel then computes with Numba's types."""
    if isinstance(function, Kernel):
        return function._definition.dispatcher
    if python_function(function) is function:
        return None
    numba = numba_helper(function)
    if isinstance(numba, str):
        raise TypeError(f"sl.kernel cannot take {numba}")
    if numba and (kind := numba.decorator) != "jit":
        raise TypeError(f"sl.kernel cannot take a {kind} function; call it from a kernel")
    return function if numba else None


def _marker(
    function: Callable[..., Any] | None,
    options: Options,
    fast_paths: Mapping[str, Definition],
    spec: object = None,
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
        definition = Definition(plain, options, scope, fast_paths, _dispatcher(function), spec)
        if (fast_paths or spec or options.foreign) and not definition.is_declared:
            kind = "fast paths" if fast_paths else "a specification" if spec else "foreign code"
            raise TypeError(f"{plain.__name__} has {kind}, and so needs a signature")
        if options.equations:
            return Recurrence(definition)
        if not definition.is_declared:
            return Inferring(definition)
        annotations = annotations_of(plain, scope)
        make = WithStructs if has_structs(annotations) else Kernel
        is_generic = any(map(type_variables, annotations.values()))
        return Generic(definition, make) if is_generic else make(definition)

    return mark if function is None else mark(function)
