"""Recognises Numba's decorators, types and `prange`, without importing Numba."""

import sys
from dataclasses import dataclass
from types import EllipsisType, FunctionType, MethodType
from typing import Any, TypeAlias

import numpy as np

from sureloop.capture import schemas
from sureloop.language import typed
from sureloop.language.types import Type, type_named

OVERLOADED: list[object] = []  # by `sureloop.numba`


@dataclass(frozen=True)
class ArrayOf:
    type: Type
    rank: int


# None is Numba's void. An Ellipsis is any other type, whose values are taken as they are.
Declared: TypeAlias = "Type | ArrayOf | tuple[Declared, ...] | EllipsisType | None"


@dataclass(frozen=True)
class NumbaSignature:
    parameters: tuple[Declared, ...]
    result: Declared


@dataclass(frozen=True)
class NumbaHelper:
    """What Numba's decorator adds to the meaning of a helper. Its repr goes into cache keys.

    An `overload` is a plain function, which Numba replaces where its own code calls it.
    """

    decorator: str = "jit"  # or vectorize, guvectorize, stencil or overload
    signatures: tuple[NumbaSignature, ...] = ()  # none, if each call's types serve
    locals: tuple[tuple[str, Declared], ...] = ()
    axes: tuple[tuple[str, ...], ...] = ()  # guvectorize's, for each input and then each output
    outputs: int = 0
    is_parallel: bool = False
    # Only `sureloop.numba` sets the rest.
    is_own: bool = False
    is_fast: bool = False
    error_model: str = ""  # if it does not take its caller's
    stencil: "Stencil | None" = None


@dataclass(frozen=True)
class Stencil:
    neighbourhood: tuple[tuple[int, int], ...] | None
    border: complex | None
    absolute: tuple[str, ...]  # the arrays whose indices are not relative


@dataclass(frozen=True)
class NumbaType:
    """One that is not a number's."""

    declared: Declared


def numba_helper(value: Any) -> NumbaHelper | str | None:
    """None unless Numba compiles calls of it. Text says what it is, if a kernel cannot call it."""
    if isinstance(value, FunctionType):
        return NumbaHelper("overload") if _is_overloaded(value) else None
    if not _is_numbas(type(value)):
        return None
    if isinstance(own := getattr(value, "_helper", None), NumbaHelper):
        return own
    match type(value).__name__:
        case "_Intrinsic":
            return "a function under Numba's @intrinsic"
        case "DUFunc":
            return _with_types("vectorize", value._dispatcher, value._frozen)
        case "GUFunc":
            known = _with_types("guvectorize", value._dispatcher, not value._is_dynamic)
            inputs, outputs = value.gufunc_builder.sin, value.gufunc_builder.sout
            axes = (*inputs, *outputs)
            return NumbaHelper("guvectorize", known.signatures, known.locals, axes, len(outputs))
    if not hasattr(value, "py_func") or value.targetoptions.get("forceobj"):
        return None
    return _with_types("jit", value, not value._can_compile)


def _with_types(decorator: str, dispatcher: Any, is_closed: bool) -> NumbaHelper:
    compiled = (result.signature for result in dispatcher.overloads.values() if is_closed)
    signatures = tuple(map(signature_of, compiled))
    names = tuple((name, declared(type)) for name, type in dispatcher.locals.items())
    is_parallel = bool(dispatcher.targetoptions.get("parallel"))
    return NumbaHelper(decorator, signatures, names, is_parallel=is_parallel)


def signature_of(signature: Any) -> NumbaSignature:
    return NumbaSignature(tuple(map(declared, signature.args)), declared(signature.return_type))


def declared(type: Any) -> Declared:
    """Of one of Numba's types, or of `sureloop.numba`'s."""
    type = getattr(type, "literal_type", type)
    name = getattr(type, "name", "")
    if name == "none":
        return None
    if hasattr(type, "ndim") and isinstance(cell := declared(type.dtype), Type):
        return ArrayOf(cell, type.ndim)
    if hasattr(type, "types") and "Tuple" in name:
        return tuple(map(declared, type.types))
    return type_named(np.sctypeDict.get(name)) or ...


def schema_for(type: Declared) -> schemas.Schema:
    """As far as it converts numbers. The rest is inferred."""
    if isinstance(type, tuple):
        return schemas.Group(tuple(map(schema_for, type)))
    return schemas.Numbers((type,)) if isinstance(type, Type) else schemas.NOTHING


def typed_form(kind: type) -> str | None:
    """Whether it is a typed `List` or `Dict`."""
    is_typed = kind in (typed.List, typed.Dict) or _is_numbas(kind)
    return {"List": "list", "Dict": "dict"}.get(kind.__name__) if is_typed else None


def declared_item(container: Any) -> schemas.Schema:
    """What an empty typed container is known to take."""
    form = typed_form(type(container))
    if not form or len(container):
        return schemas.NOTHING
    model = container if isinstance(container, list | dict) else None
    model = model if model is not None else getattr(container, f"_{form}_type", None)
    names = ("item_type",) if form == "list" else ("key_type", "value_type")
    parts = tuple(schema_for(declared(getattr(model, name, None))) for name in names)
    return parts[0] if form == "list" else schemas.Group(parts)


def _is_overloaded(function: FunctionType) -> bool:
    """`register_jitable` is an overload too, whose implementation is the function itself."""
    templates = sys.modules.get("numba.core.typing.templates")
    return function in OVERLOADED or any(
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
    name = value.__name__ if isinstance(value, type | FunctionType | MethodType) else None
    if _is_numbas(type(value)) and isinstance(getattr(value, "name", None), str):
        known = declared(value)
        return known.constructor if isinstance(known, Type) else NumbaType(known)
    if isinstance(name, str) and name in _RENAMED and _is_numbas(value):
        return _RENAMED[name]
    return python_function(value)


def _is_numbas(thing: object) -> bool:
    module = str(getattr(thing, "__module__", "")).removeprefix("sureloop.")
    return module.partition(".")[0] == "numba"


_RENAMED = {
    **{name: getattr(typed, name) for name in ("prange", "literally", "literal_unroll")},
    **{"List": typed.List, "Dict": typed.Dict},
    **{"empty_list": typed.List.empty_list, "empty": typed.Dict.empty},
}
