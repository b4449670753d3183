"""Arrays with a structured dtype, as an array for each field.

    trades[i]["price"] = p   ->   trades_price[i] = p

An argument's fields are strided views of it. A new array's lie apart, which vectorises better, and
Python interleaves them if it is returned.
"""

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sureloop.capture.groups import Listed, Opaque, Structured, opaque
from sureloop.frontend.building.tags import Bound, is_a
from sureloop.frontend.building.values import NONE, Sequence, Slice, Static, Value, describe
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise, scatters, slices
from sureloop.frontend.objects import fields
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import type_named

Store = Callable[[scatters.Place, Value], None]


def structured_dtype(value: Value) -> "np.dtype[Any] | None":
    dtype = value.value if isinstance(value, Static) else None
    return dtype if isinstance(dtype, np.dtype) and dtype.names else None


def new(frame: Frame, shape: tuple[Expr, ...], dtype: "np.dtype[Any]", node: ast.AST) -> Opaque:
    """It is filled with zeros, as a returned one must be in full."""
    made = []
    for name in dtype.names or ():
        if not (type := type_named(dtype[name].base)):
            message = f"the field {name} holds {dtype[name]}, which a kernel cannot take"
            raise frame.refuse("wrong-type", message, node, "give it numbers")
        lengths = [*shape, *map(build.integer, dtype[name].shape)]
        made.append(view := arrays.temporary(frame, lengths, type, node, name))
        elementwise.fill_with_zeros(frame, view.cell.array, node)
    return opaque(Structured(dtype), made, dtype.names or ())


def shape_of(records: Opaque) -> tuple[Expr, ...]:
    name, view = next(
        pair
        for pair in zip(records.fields, records, strict=True)
        if not isinstance(pair[1], Static)
    )
    return view.shape[: len(view.shape) - records.tag.dtype[name].ndim]  # type: ignore[no-any-return]


def _field(frame: Frame, records: Opaque, name: str, node: ast.AST) -> ir.View:
    found = records[records.fields.index(name)] if name in records.fields else NONE
    if not isinstance(found, ir.View):
        message = f"{describe(records)} has no field {name} that a kernel can use"
        raise frame.refuse("wrong-type", message, node, "name one that holds numbers")
    return found


def _name_in(records: Opaque, index: Value) -> str | None:
    if records.tag.is_element and isinstance(index, ir.Const) and index.type.is_integer:
        return (
            records.fields[int(index.value)] if -len(records) <= index.value < len(records) else "?"
        )
    return index.value if isinstance(index, Static) and isinstance(index.value, str) else None


def get_item(frame: Frame, records: Opaque, index: Value, node: ast.AST) -> Value:
    if (name := _name_in(records, index)) is not None:
        view = _field(frame, records, name, node)
        return (
            replace(view.cell, position=frame.at(node))
            if records.tag.is_element and not view.shape
            else view
        )
    index, rank = _own_index(frame, records, index, node), len(shape_of(records))
    parts = []
    for name in records.fields:
        part = frame.hold(
            elementwise.in_memory(
                _cells(
                    frame, slices.subscript(frame, _field(frame, records, name, node), index, node)
                )
            )
        )
        parts.append(part)
    made = opaque(records.tag, parts, records.fields)
    return made.having(tag=replace(records.tag, is_element=bool(rank) and not shape_of(made)))


def _cells(frame: Frame, found: Value) -> Value:
    """A record is a view, even of one cell."""
    if not isinstance(found, ir.Load):
        return found
    return ir.View(
        replace(found, indices=tuple(frame.builder.pin(i, "index") for i in found.indices)), (), ()
    )


def _own_index(frame: Frame, records: Opaque, index: Value, node: ast.AST) -> Value:
    """It must leave alone the axes of a field that is an array."""
    index = frame.hold(slices.as_index(frame, index, node))
    given = list(index) if isinstance(index, tuple) else [index]
    count, rank = sum(part not in (NONE, Static(...)) for part in given), len(shape_of(records))
    if count > rank:
        message = f"{frame.at(node).text} has {count} indices for {rank} axes"
        raise frame.refuse("wrong-rank", message, node, "give at most one index for each axis")
    if Static(...) in given:
        given[(at := given.index(Static(...))) : at + 1] = [Slice(None, None, None)] * (
            rank - count
        )
    return tuple(given)


def set_item(
    frame: Frame, records: Opaque, index: Value, value: Value, node: ast.AST, store: Store
) -> None:
    if (name := _name_in(records, index)) is not None:
        view = _field(frame, records, name, node)
        store(view if view.shape else replace(view.cell, position=frame.at(node)), value)
        return
    index, value = _own_index(frame, records, index, node), frame.hold(value)
    is_whole = isinstance(value, tuple) and (
        is_a(value, Structured) or not isinstance(value, Opaque | Listed)
    )
    parts = (
        value
        if is_whole and isinstance(value, tuple)
        else (frame.any_number(value, node),) * len(records)
    )
    if len(parts) != len(records):
        message = f"{frame.at(node).text} has {len(records)} fields, and is given {len(parts)}"
        raise frame.refuse("wrong-type", message, node, "give a value for each field")
    for name, part in zip(records.fields, parts, strict=True):
        store(scatters.place_of(frame, _field(frame, records, name, node), index, node), part)


def has_field(frame: Frame, records: Opaque, name: str) -> bool:
    """As an attribute."""
    is_arrays = hasattr(np.void if records.tag.is_element else np.ndarray, name) and not frame.numba
    return name in records.fields and not is_arrays and bool(records.tag.is_recarray or frame.numba)


def attribute(frame: Frame, records: Opaque, name: str, node: ast.AST) -> Value:
    if has_field(frame, records, name):
        return get_item(frame, records, Static(name), node)
    shape = shape_of(records)
    known: dict[str, Callable[[], Value]] = {
        "shape": lambda: shape,
        "ndim": lambda: build.integer(len(shape)),
        "size": lambda: arrays.count_of(frame, shape, node),
        "dtype": lambda: Static(records.tag.dtype),
        "copy": lambda: opaque(Bound("copy"), [records]),
    }
    if name not in known:
        raise fields.no_such(frame, f".{name}", records, node)
    return known[name]()


def copied(frame: Frame, node: ast.AST, records: Opaque, /) -> Value:
    views = (_field(frame, records, name, node) for name in records.fields)
    parts = [
        elementwise.formula(frame, view, node).keep(name)
        for name, view in zip(records.fields, views, strict=True)
    ]
    return opaque(records.tag, parts, records.fields)


def sequence(frame: Frame, records: Opaque, node: ast.AST) -> Sequence:
    if not (shape := shape_of(records)):
        raise fields.no_such(frame, "a loop over the fields", records, node)
    frame.unit.looped_over.update(
        frame.unit.storage.original(v.cell.array) for v in records if isinstance(v, ir.View)
    )
    return Sequence(build.ZERO, shape[0], lambda index: get_item(frame, records, index, node))
