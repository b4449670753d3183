"""Calls of the library's functions and of methods, which come from tables."""

import ast
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sureloop.capture.class_names import name_of
from sureloop.capture.groups import Record
from sureloop.capture.snapshot import library_name
from sureloop.frontend.building.values import ARRAYS, NONE, SCALARS, Choice, Static, Value, describe
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise
from sureloop.frontend.inference import type_resolution
from sureloop.frontend.library import (
    array_library,
    atomics,
    collectives,
    cooperative,
    entries,
    extremes,
    prelude,
    questions,
    routines,
    zero_rank,
)
from sureloop.frontend.library.array_arguments import dtype_of
from sureloop.frontend.library.array_surrogates import as_norm, read_prelude
from sureloop.frontend.python.helpers import bad_call, dialect_of, matched, read_in_place
from sureloop.ir import nodes as ir
from sureloop.language.types import BOOL, F64, FLOAT, promote, type_named

GENERAL = entries.GENERAL | array_library.FUNCTIONS | questions.FUNCTIONS | atomics.FUNCTIONS
GENERAL |= cooperative.FUNCTIONS | collectives.FUNCTIONS | extremes.FUNCTIONS | routines.FUNCTIONS
_TAKE_ARRAYS = ("numpy.", "scipy.", "builtins.abs", "builtins.pow")
_DRY_RUN = (
    "numpy.",
    "math.trunc",
    "builtins.abs",
    "builtins.pow",
    "builtins.round",
    "builtins.divmod",
)
METHODS = (*array_library.METHODS, *array_library.PRELUDE_METHODS)
# These compute in a type that holds both their operands and `out`.
_ACCUMULATE = {"sum", "prod", "mean", "cumsum", "cumprod", "reduce", "accumulate", "trace"}
_ACCUMULATE |= {"nansum", "nanmean", "var", "std", "ptp", "einsum"}


_NAMED_RESULTS: dict[str, Any] = {
    f"numpy.linalg.{name}": type(getattr(np.linalg, name)(np.ones((0, 1, 1))))
    for name in ("eig", "eigh", "qr", "slogdet", "svd")
}


def is_known(target: object) -> bool:
    tables = (entries.ELEMENTWISE, GENERAL, prelude.FUNCTIONS, prelude.LEGACY_DRAWS)
    return bool(type_named(target)) or any(library_name(target) in table for table in tables)


def call(
    frame: Frame,
    target: object,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    name = library_name(target) or ""
    if name in prelude.LEGACY_DRAWS:
        return call_prelude(frame, prelude.LEGACY_DRAWS[name], [NONE, *positional], keywords, node)
    if isinstance(target, np.ufunc) and len(positional) == target.nin + 1 and "out" not in keywords:
        *positional, keywords["out"] = positional
    if masked := _masked(frame, name.removeprefix("numpy."), positional, keywords, node):
        return masked
    if isinstance(target, np.ufunc) and keywords.keys() >= {"where", "out"}:
        out, mask = keywords.pop("out"), keywords.pop("where")
        if not isinstance(out, ir.View):
            raise bad_call(frame, f"out takes an array that has a name, not {describe(out)}", node)
        result = call(frame, target, positional, keywords, node)
        elementwise.require_same_kind(frame, out, result, node)
        return call_prelude(frame, "_masked_store", [out, result, mask], {}, node)
    given, named = positional, dict(keywords)
    may_take_out = name.startswith(("numpy.", "scipy.")) and not type_named(target)
    may_take_out &= not prelude.refuses_out(name)
    out = keywords.pop("out", NONE) if may_take_out else NONE
    positional = _widened_for(frame, out, name.rpartition(".")[2], positional, keywords, node)
    if ordered := _in_complex_order(frame, name.removeprefix("numpy."), positional, keywords, node):
        result = ordered
    elif name in GENERAL:
        result = _call_library(frame, GENERAL[name], positional, keywords, node)
        if name == "numpy.linalg.norm":
            result = as_norm(frame, result, node)
    elif name in prelude.FUNCTIONS:
        result = call_prelude(frame, prelude.FUNCTIONS[name], positional, keywords, node)
        if isinstance(target, np.ufunc) and name.startswith("scipy."):
            model = np.asarray(_dry_run(frame, target, positional, {}, node))
            convert = partial(entries.cast, type_named(model.dtype) or F64, frame.arithmetic(node))
            result = elementwise.apply(frame, convert, [result], node)
        result = _named(_NAMED_RESULTS[name], result) if name in _NAMED_RESULTS else result
    else:
        result = _call_elementwise(frame, target, positional, keywords, node)
    result = _into(frame, out, result, name.rpartition(".")[2], node)
    if callable(target) and name.startswith(_DRY_RUN) and not type_named(target):
        return _as_in_numpy(frame, result, target, given, named, node)
    return result


def _masked(
    frame: Frame, name: str, positional: list[Value], keywords: dict[str, Value], node: ast.Call
) -> "Value | None":
    """A reduction with `where=` or `initial=`. None for any other call."""
    name = {"amax": "max", "amin": "min"}.get(name, name)
    taken = {"where", *["initial"] * (name not in ("any", "all", "mean"))}
    is_reduction = name in ("sum", "prod", "max", "min", "any", "all", "mean")
    if not is_reduction or not set() < keywords.keys() & {"where", "initial"} <= taken:
        return None
    return call_prelude(frame, "_masked_reduction", [Static(name), *positional], keywords, node)


def _in_complex_order(
    frame: Frame, name: str, positional: list[Value], keywords: dict[str, Value], node: ast.Call
) -> "Value | None":
    """An extreme of complex numbers. None for any other call."""
    is_pair = name in ("maximum", "minimum")
    if not is_pair and name not in ("max", "min", "amax", "amin") or "dtype" in keywords:
        return None
    if frame.is_numpys:  # the prelude's own functions would need their own rules for NaN
        return None
    operands = (v for v in positional[: 1 + is_pair] if isinstance(v, ARRAYS + SCALARS))
    if not any(elementwise.type_and_shape(frame, v, node)[0].is_complex for v in operands):
        return None
    given = [ir.Const("max" in name, BOOL), *positional]
    own = "_complex_extreme" if is_pair else "_complex_reduction"
    return call_prelude(frame, own, given, keywords, node)


def draw(
    frame: Frame,
    name: str,
    generator: Value,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    if name not in prelude.GENERATOR_METHODS:
        message = f"a generator's .{name} is not supported in a kernel"
        raise frame.refuse("unsupported", message, node, "see the table of functions")
    return call_prelude(frame, f"_draw_{name}", [generator, *positional], keywords, node)


def _named(kind: Any, result: Value) -> Value:
    if isinstance(result, Choice):
        return replace(result, options=tuple(_named(kind, each) for each in result.options))
    if not isinstance(result, tuple):
        return result
    return Record(result).having(tag=name_of(kind), fields=kind._fields)


def call_method(
    frame: Frame,
    name: str,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    """The first positional argument is the method's owner."""
    owner = positional[0]
    if isinstance(owner, SCALARS) and name == "conjugate" and not positional[1:]:
        return entries.conjugate(frame.arithmetic(node), owner)
    if not isinstance(owner, ARRAYS) and not (isinstance(owner, SCALARS) and not owner.type.weak):
        message = f".{name} of {describe(owner)} is not supported"
        raise frame.refuse("unsupported", message, node.func, "call it on an array")
    if masked := _masked(frame, name, positional, keywords, node):
        return masked
    given, named = positional, dict(keywords)
    out = keywords.pop("out", NONE)
    positional = _widened_for(frame, out, name, positional, keywords, node)
    if ordered := _in_complex_order(frame, name, positional, keywords, node):
        result = ordered
    elif function := array_library.METHODS.get(name):
        result = _call_library(frame, function, positional, keywords, node)
    else:
        result = call_prelude(
            frame, array_library.PRELUDE_METHODS[name], positional, keywords, node
        )

    def real_method(receiver: object, /, *rest: object, **others: object) -> object:
        return getattr(receiver, name)(*rest, **others)

    result = _into(frame, out, result, name, node)
    return _as_in_numpy(frame, result, real_method, given, named, node)


def _dry_run(
    frame: Frame,
    function: Callable[..., object],
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> object:
    try:
        return type_resolution.dry_run(function, positional, keywords)
    except TypeError as error:
        raise bad_call(frame, f"NumPy refuses them: {str(error).splitlines()[0]}", node) from None


def _as_in_numpy(
    frame: Frame,
    result: Value,
    function: Callable[..., object],
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    """Lets NumPy settle what follows no rule, for a call that the user wrote.

    The tables take some spellings and types that NumPy does not. And a result with no axes is a
    number from some functions, and from others an array, which can be changed in place.
    """
    if frame.site or any(each.snapshot.numba for each in frame.unit.frames):
        return result
    model = _dry_run(frame, function, positional, keywords, node)
    is_array = isinstance(model, np.ndarray)
    if isinstance(result, SCALARS) and is_array and not zero_rank.is_only_read(frame, node):
        return elementwise.formula(frame, result, node).keep("temporary")
    if isinstance(result, ARRAYS) and not result.shape and isinstance(model, np.generic):
        return frame.number(result, node)
    return result


def _widened_for(
    frame: Frame,
    out: Value,
    name: str,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> list[Value]:
    """The operands, in the type that `out` makes NumPy accumulate in."""
    if not isinstance(out, ir.View) or name not in _ACCUMULATE:
        return positional
    count = len(positional) if name == "einsum" else 1
    if any(dtype != NONE for dtype in [keywords.get("dtype", NONE), *positional[count + 1 :][:1]]):
        return positional

    def widened(value: Value) -> Value:
        if isinstance(value, Static):
            return value
        source = elementwise.formula(frame, value, node)
        type = promote(source.type, out.cell.type)
        convert = partial(entries.cast, type, frame.arithmetic(node))
        return elementwise.apply(frame, convert, [source], node)

    for operand in keywords.keys() & {"a", "array"}:
        keywords[operand] = widened(keywords[operand])
    return [*map(widened, positional[:count]), *positional[count:]]


def _into(frame: Frame, out: Value, result: Value, name: str, node: ast.Call) -> Value:
    if out == NONE:
        return result
    if not isinstance(out, ir.View):
        raise bad_call(frame, f"out takes an array that has a name, not {describe(out)}", node)
    elementwise.require_same_kind(frame, out, result, node)
    type, shape = elementwise.type_and_shape(frame, result, node)
    if len(shape) > len(out.shape):
        raise bad_call(frame, "out has too few axes", node)
    # NumPy's `dot` takes no other type. The others would divide, or take a root, in that of `out`.
    is_strict = {"dot": True, "mean": type.kind in "biu", "std": out.cell.type.is_complex}.get(name)
    if is_strict and type.strong != out.cell.type:
        raise bad_call(frame, f"out must be an array of {type.strong}", node)
    # Only a function of single cells broadcasts its operands to the shape of `out`.
    homes = (vars(sys.modules.get(home, np)) for home in ("numpy", "scipy.special"))
    is_ufunc = any(
        isinstance(own := home.get(name), np.ufunc) and not own.signature for home in homes
    )
    if not is_ufunc and f"numpy.{name}" not in entries.ELEMENTWISE:
        if len(shape) < len(out.shape):
            raise bad_call(frame, "out has too many axes", node)
        for lengths in zip(out.shape, shape, strict=True):
            elementwise.require_equal(frame, *lengths, node, or_one=False)
    elementwise.assign(frame, out, result, node)
    return out


def call_prelude(
    frame: Frame, name: str, positional: list[Value], keywords: dict[str, Value], node: ast.expr
) -> Value:
    options = prelude.options_of(name, frame.unit.options)
    callee = prelude.snapshot_of(name)
    arguments = matched(frame, callee, positional, keywords, node)
    read = partial(
        read_in_place, frame, node=node, options=options, dialect=dialect_of(frame, callee, node)
    )
    return read_prelude(frame, callee, arguments, node, read)


def _call_elementwise(
    frame: Frame,
    target: object,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    name, scalar = library_name(target) or "", type_named(target)
    match positional:
        case [ir.View(cell, _, shape) as view] if shape and cell.type == scalar and not keywords:
            return view  # as from `np.asarray`
    if scalar and scalar.is_float:
        positional = [_spelled_float(value) for value in positional]
    count, compute = (1, partial(entries.cast, scalar)) if scalar else entries.ELEMENTWISE[name]
    if name.startswith("numpy.") and isinstance(target, np.ufunc):
        dtype = dtype_of(entries.Site(frame, node, ""), keywords.pop("dtype", NONE))
        compute = partial(compute, dtype=dtype)
    if keywords or len(positional) != count:
        takes = f"{count} positional argument{'s' * (count > 1)}"
        raise bad_call(frame, f"in a kernel it takes only {takes}", node)
    if not (name.startswith(_TAKE_ARRAYS) or (scalar and not scalar.weak)):
        positional = [frame.number(value, node) for value in positional]
    return elementwise.apply(frame, partial(compute, frame.arithmetic(node)), positional, node)


def _call_library(
    frame: Frame,
    function: Callable[..., Value],
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    site = entries.Site(frame, node, _receiver(frame, node))
    signature = inspect.signature(function)
    for name, parameter in signature.parameters.items():
        if name in keywords and parameter.kind is parameter.POSITIONAL_ONLY:
            raise bad_call(frame, f"{name} cannot be passed by keyword", node)
    try:
        signature.bind(site, *positional, **keywords)
    except TypeError as error:
        raise bad_call(frame, str(error), node) from None
    return function(site, *positional, **keywords)


def _spelled_float(value: Value) -> Value:
    """The text in `float("inf")` stands for its number."""
    if isinstance(value, Static) and isinstance(value.value, str):
        with suppress(ValueError):
            return ir.Const(float(value.value), FLOAT)
    return value


def _receiver(frame: Frame, node: ast.Call) -> str:
    before = frame.at(node).source_line[: frame.at(node).column].strip().removesuffix("=").strip()
    return before if before.isidentifier() else "temporary"
