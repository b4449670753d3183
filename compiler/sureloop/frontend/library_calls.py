"""Calls of the library's functions and of methods, which come from tables."""

import ast
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from sureloop.frontend import (
    array_library,
    atomics,
    collectives,
    cooperative,
    elementwise,
    extremes,
    library,
    prelude,
    questions,
)
from sureloop.frontend.frame import Frame
from sureloop.frontend.helpers import bad_call, matched, read_in_place
from sureloop.frontend.values import (
    ARRAYS,
    NONE,
    SCALARS,
    Static,
    Value,
    describe,
)
from sureloop.ir import nodes as ir
from sureloop.language.snapshot import library_name
from sureloop.language.types import FLOAT, type_named

GENERAL = library.GENERAL | array_library.FUNCTIONS | questions.FUNCTIONS | atomics.FUNCTIONS
GENERAL |= cooperative.FUNCTIONS | collectives.FUNCTIONS | extremes.FUNCTIONS
_TAKE_ARRAYS = ("numpy.", "scipy.", "builtins.abs", "builtins.pow")
METHODS = (*array_library.METHODS, *array_library.PRELUDE_METHODS)


def is_known(target: object) -> bool:
    tables = (library.ELEMENTWISE, GENERAL, prelude.FUNCTIONS)
    return bool(type_named(target)) or any(library_name(target) in table for table in tables)


def call(
    frame: Frame,
    target: object,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    name = library_name(target) or ""
    if isinstance(target, np.ufunc) and len(positional) == target.nin + 1 and "out" not in keywords:
        keywords["out"] = positional.pop()
    out = keywords.pop("out", NONE) if name.startswith(_TAKE_ARRAYS) else NONE
    if name in GENERAL:
        result = _call_library(frame, GENERAL[name], positional, keywords, node)
    elif name in prelude.FUNCTIONS:
        result = call_prelude(frame, prelude.FUNCTIONS[name], positional, keywords, node)
    else:
        result = _call_elementwise(frame, target, positional, keywords, node)
    return _into(frame, out, result, node)


def call_method(
    frame: Frame,
    method: ast.Attribute,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    """The first positional argument is the method's owner."""
    owner = positional[0]
    if isinstance(owner, SCALARS) and ast.unparse(node).endswith(".conjugate()"):
        return library.conjugate(frame.arithmetic(node), owner)
    if not isinstance(owner, ARRAYS) and not (isinstance(owner, SCALARS) and not owner.type.weak):
        message = f".{method.attr} of {describe(owner)} is not supported"
        raise frame.refuse("unsupported", message, method, "call it on an array")
    out = keywords.pop("out", NONE)
    if function := array_library.METHODS.get(method.attr):
        return _into(frame, out, _call_library(frame, function, positional, keywords, node), node)
    return _into(frame, out, call_prelude(frame, method.attr, positional, keywords, node), node)


def _into(frame: Frame, out: Value, result: Value, node: ast.Call) -> Value:
    if out == NONE:
        return result
    if not isinstance(out, ir.View):
        raise bad_call(frame, f"out takes an array that has a name, not {describe(out)}", node)
    elementwise.require_same_kind(frame, out, result, node)
    if isinstance(result, ARRAYS) and len(result.shape) > len(out.shape):
        raise bad_call(frame, "out has too few axes", node)
    elementwise.assign(frame, out, result, node)
    return out


def call_prelude(
    frame: Frame, name: str, positional: list[Value], keywords: dict[str, Value], node: ast.expr
) -> Value:
    options = replace(frame.unit.options, fast=frame.unit.options.fast or prelude.may_reorder(name))
    callee = prelude.snapshot_of(name)
    arguments = matched(frame, callee, positional, keywords, node)
    return read_in_place(frame, callee, arguments, node, options, frame.at(node))


def _call_elementwise(
    frame: Frame,
    target: object,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    name, scalar = library_name(target) or "", type_named(target)
    if scalar and scalar.is_float:
        positional = [_spelled_float(value) for value in positional]
    count, compute = (1, partial(library.cast, scalar)) if scalar else library.ELEMENTWISE[name]
    if isinstance(target, np.ufunc) and "dtype" in keywords:
        site, dtype = library.Site(frame, node, ""), keywords.pop("dtype")
        positional = [array_library.METHODS["astype"](site, value, dtype) for value in positional]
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
    site = library.Site(frame, node, _receiver(frame, node))
    try:
        inspect.signature(function).bind(site, *positional, **keywords)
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
