"""Recognises Numba's decorators, types and `prange`, without importing Numba."""

import sys
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeAlias

import numpy as np

from sureloop.language.annotations import parallel
from sureloop.language.types import Type, type_named


@dataclass(frozen=True)
class ArrayOf:
    type: Type
    rank: int


Declared: TypeAlias = "Type | ArrayOf | tuple[Declared, ...] | None"  # None is Numba's void


@dataclass(frozen=True)
class NumbaSignature:
    parameters: tuple[Declared, ...]
    result: Declared


@dataclass(frozen=True)
class NumbaHelper:
    """What Numba's decorator adds to the meaning of a helper. Its repr goes into cache keys.

    An `overload` is a plain function, which Numba replaces where its own code calls it.
    """

    decorator: str = "jit"  # or vectorize, guvectorize or overload
    signatures: tuple[NumbaSignature, ...] = ()  # none, if each call's types serve
    locals: tuple[tuple[str, Declared], ...] = ()
    axes: tuple[tuple[str, ...], ...] = ()  # guvectorize's, for each input and then each output
    outputs: int = 0


class _UnknownType(Exception):
    pass


def numba_helper(value: Any) -> NumbaHelper | str | None:
    """None unless Numba compiles calls of it. Text says what it is, if a kernel cannot call it."""
    if isinstance(value, FunctionType):
        return NumbaHelper("overload") if _is_overloaded(value) else None
    if not _is_numbas(type(value)):
        return None
    try:
        match type(value).__name__:
            case "_Intrinsic":
                return "a function under Numba's @intrinsic"
            case "DUFunc":
                return _with_types("vectorize", value._dispatcher, value._frozen)
            case "GUFunc":
                known = _with_types("guvectorize", value._dispatcher, not value._is_dynamic)
                inputs, outputs = value.gufunc_builder.sin, value.gufunc_builder.sout
                axes = (*inputs, *outputs)
                return NumbaHelper(
                    "guvectorize", known.signatures, known.locals, axes, len(outputs)
                )
        if not hasattr(value, "py_func") or value.targetoptions.get("forceobj"):
            return None
        return _with_types("jit", value, not value._can_compile)
    except _UnknownType as unknown:
        return f"a Numba function that declares the type {unknown}"


def _with_types(decorator: str, dispatcher: Any, is_closed: bool) -> NumbaHelper:
    compiled = (result.signature for result in dispatcher.overloads.values() if is_closed)
    signatures = tuple(
        NumbaSignature(tuple(map(_declared, each.args)), _declared(each.return_type))
        for each in compiled
    )
    names = tuple((name, _declared(type)) for name, type in dispatcher.locals.items())
    return NumbaHelper(decorator, signatures, names)


def _declared(type: Any) -> Declared:
    type = getattr(type, "literal_type", type)
    if type.name == "none":
        return None
    if hasattr(type, "ndim") and isinstance(cell := _declared(type.dtype), Type):
        return ArrayOf(cell, type.ndim)
    if hasattr(type, "types") and "Tuple" in type.name:
        return tuple(map(_declared, type.types))
    if scalar := type_named(np.sctypeDict.get(type.name)):
        return scalar
    raise _UnknownType(type.name)


def _is_overloaded(function: FunctionType) -> bool:
    """`register_jitable` is an overload too, whose implementation is the function itself."""
    templates = sys.modules.get("numba.core.typing.templates")
    return any(
        not _is_numbas(getattr(template, "_overload_func", None))
        for known, type in (templates.builtin_registry.globals if templates else ())
        if known is function
        for template in type.templates
    )


def python_function(value: Any) -> Any:
    """What one of Numba's decorators was given."""
    if not _is_numbas(type(value)):
        return value
    return getattr(getattr(value, "_dispatcher", value), "py_func", value)


def without_numba(value: Any) -> Any:
    if _is_numbas(value) and getattr(value, "__name__", None) == "prange":
        return parallel
    is_type = _is_numbas(type(value)) and getattr(value, "name", None) in np.sctypeDict
    return np.sctypeDict[value.name] if is_type else python_function(value)


def _is_numbas(thing: object) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] == "numba"
