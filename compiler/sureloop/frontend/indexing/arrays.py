"""Cells, views and temporaries."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from sureloop.capture.groups import like, like_any, origin_of
from sureloop.capture.schemas import Pointer
from sureloop.capture.signature import RANK_LIMIT
from sureloop.capture.snapshot import Options
from sureloop.errors import Position
from sureloop.frontend.building.conversions import convert, literal, make, part, select, within
from sureloop.frontend.building.tags import is_a
from sureloop.frontend.building.values import (
    ARRAYS,
    NUMBERS,
    SCALARS,
    Number,
    Static,
    Union,
    Value,
    describe,
    views_in,
)
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import windows
from sureloop.frontend.inference.heap_typing import Finding
from sureloop.frontend.numbers import unions
from sureloop.frontend.numbers.variables import form_of, join_forms, kind_of
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
from sureloop.language.types import BOOL, INT, Type, type_named

Guess = Callable[[Frame, tuple[Value, ...], Expr, ast.AST], Value]

_MIXED_ITEMS = 256


def as_int(frame: Frame, value: Value, node: ast.AST) -> Expr:
    value = frame.present(value, node)
    value = frame.number(value, node) if isinstance(value, ARRAYS) and not value.shape else value
    if isinstance(value, Union) and all(case.type.is_integer for case in value.cases):
        return unions.converted(value, INT, frame.at(node))
    if not isinstance(value, SCALARS) or not value.type.is_integer:
        message = f"{frame.at(node).text} needs an integer, and has {describe(value)}"
        raise frame.refuse("wrong-type", message, node, "use // to divide, or convert with int()")
    return convert(value, INT, frame.at(node))


def cell_at(view: ir.View, indices: tuple[Expr, ...], at: Position | None) -> ir.Load:
    along = dict(zip(view.axes, indices, strict=True))
    return ir.Load(view.cell.array, tuple(walk.substitute(e, along) for e in view.cell.indices), at)


def item_at(view: ir.View, index: Expr, at: Position) -> ir.Load | ir.View:
    """`view[index]`, for an index that is known to be in bounds."""
    cell = cell_at(view, (index, *view.axes[1:]), at)
    return ir.View(cell, view.axes[1:], view.shape[1:]) if len(view.axes) > 1 else cell


def is_whole(view: ir.View) -> bool:
    return (view.cell.indices, view.shape) == (view.axes, view.cell.array.shape)


def checked_index(
    frame: Frame, index: Expr, length: Expr, at: Position, wraps: bool = True
) -> Expr:
    if isinstance(index, ir.Const):
        index = build.add(length, index) if index.value < 0 else index
    elif wraps and frame.wraps_indices and not frame.builder.facts.is_natural(index):
        frame.unit.specialiser.speculate(build.compare("ge", index, 0), at)
        index = frame.builder.hold(index, "index")
        negative = make("lt", (index, build.ZERO), BOOL)
        index = select(negative, build.op("add", index, length), index)
    guard = ir.Guard(
        "bounds", f"{at.text} is in bounds", at, fault=f"{at.text} can be out of bounds"
    )
    if frame.handler_of("IndexError"):
        index, least = frame.builder.hold(index, "index"), build.scale(length, -1)
        holds = [
            build.compare("ge", index, 0 if frame.wraps_indices else least),
            build.compare("lt", index, length),
        ]
        frame.catch(ir.Check(build.all_of(holds), guard))
    return ir.Op("within", (index, build.ZERO, build.subtract(length, 1)), INT, guard)


def store(frame: Frame, cell: ir.Load, value: Number, node: ast.AST) -> None:
    frame.builder.emit(ir.Store(cell, as_stored(frame, cell, value, node)))


def as_stored(frame: Frame, cell: ir.Load, value: Number, node: ast.AST) -> Expr:
    array, at = cell.array, frame.at(node)
    require_writable(frame, array, node)
    if array.bound is not None:
        what = f"the value stored in {at.text}"
        guard = ir.Guard(
            "range", f"{what} is a valid index", at, fault=f"{what} can be out of range"
        )
        value = within(unions.converted(value, INT, at), 0, build.subtract(array.bound, 1), guard)
    return unions.converted(value, array.type, at)


def require_writable(frame: Frame, array: ir.Array, node: ast.AST) -> None:
    frame.unit.written.append(frame.unit.storage.original(array))
    frame.unit.aliasing.store(frame.unit.owner(array))
    if array.is_window:
        _require_writable_region(frame, array, node)
    if array in frame.unit.storage.read_only:
        message = f"this writes to a view of {array.name} that NumPy makes read-only"
        raise frame.refuse("read-only", message, node, "write to a .copy() of it")
    if viewed := frame.unit.reinterpreted.get(frame.unit.owner(array)):
        message = (
            f"this writes to {array.name}, of which {viewed.text} is a view with another dtype"
        )
        raise frame.refuse(
            "unsupported", message, node, "take the view after the store, or a .copy() of it"
        )
    if array.contents is not None:
        message = f"{array.name} is a global, and so a constant"
        raise frame.refuse("read-only", message, node, "pass it as an InOut argument")
    if frame.unit.storage.original(array) in frame.unit.read_only:
        message = "this writes to an array that may be an input"
        raise frame.refuse("read-only", message, node, "write to a .copy() of it")
    if array.intent is Intent.IN and (inquiry := frame.unit.specialiser.inquiry):
        inquiry.written[array.name] = None
    elif array.intent is Intent.IN and frame.unit.recursive:
        frame.unit.recursive.written.add(frame.unit.storage.original(array).name)
    elif array.intent is Intent.IN:
        message = f"{array.name} is declared In, but this writes to it"
        raise frame.refuse("read-only", message, node, "declare it InOut or Out")
    _require_no_doubt(frame, array, node)


def _require_writable_region(frame: Frame, window: ir.Array, node: ast.AST) -> None:
    typing, storage = frame.unit.typing, frame.unit.storage
    region, _ = typing.parts[storage.original(window)]
    typing.changed.add(region)
    if typing.knows(Finding.HOLDS_CONSTANT, region):
        message = "this writes to an array that may be a global or an input, in a list or an object"
        raise frame.refuse("read-only", message, node, "store a .copy() of that one")
    if window in storage.doubtful:
        message = f"this store would show whether a reshape of {window.name} is a view or a copy"
        raise frame.refuse("unsupported", message, node, "give the reshape a name first")


def is_row_major(frame: Frame, view: ir.View) -> bool:
    """Whether NumPy would surely hold it in one run: as whole rows of such an array."""
    array, binding, rank = view.cell.array, frame.unit.binding, len(view.axes)
    lead = len(array.shape) - rank
    outer = set(walk.variables(*view.cell.indices[:lead]))
    is_run = (view.cell.indices[lead:], view.shape) == (view.axes, array.shape[lead:])
    if (
        lead < 0
        or not is_run
        or outer & {*view.axes}
        or array is not frame.unit.storage.original(array)
    ):
        return False
    if array.intent:
        return bool(binding and array.name in binding.assumed.contiguous)
    return array in frame.unit.row_major or (
        len(array.shape) == 1 and array not in frame.unit.strided
    )


def _require_no_doubt(frame: Frame, array: ir.Array, node: ast.AST) -> None:
    """No store may show whether NumPy's reshape gave a view or a copy."""
    storage, base = frame.unit.storage, frame.unit.storage.original(array)
    if base.field or not any(storage.original(alias) is base for alias in storage.doubtful):
        return
    seen = {array, *[base] * bool(base.intent)}
    for each in frame.unit.frames:
        live = each.liveness.before.get(each.statement, each.names)
        seen |= {
            view.cell.array for n in live if n in each.names for view in views_in(each.names[n])
        }
    if len({a if a in storage.doubtful else base for a in seen if storage.original(a) is base}) > 1:
        if base.intent and (inquiry := frame.unit.specialiser.inquiry):
            inquiry.contiguous[base.name] = None
        message = f"this store would show whether a reshape of {base.name} is a view or a copy"
        fix = "reshape a .copy() of it, or a contiguous array"
        raise frame.refuse("unsupported", message, node, fix)


def temporary(
    frame: Frame, shape: list[Expr], type: Type, node: ast.AST, name: str, bound: Expr | None = None
) -> ir.View:
    at = frame.at(node)
    if len(shape) > RANK_LIMIT:
        message = f"{at.text} has more than {RANK_LIMIT} axes"
        raise frame.refuse("wrong-rank", message, node, "merge some of them")
    lengths = [checked_length(frame, length, node) for length in shape]
    array = ir.Array(name, type.strong, tuple(lengths), bound=bound, position=at)
    return windows.declared(frame, array, node)


def checked_length(frame: Frame, length: Expr, node: ast.AST) -> Expr:
    at = frame.at(node)
    fault = f"{at.text} can have a negative length"
    guard = ir.Guard("shape", f"{at.text} has no negative length", at, fault=fault)
    checked = frame.builder.pin(within(length, 0, INT.highest, guard), "length")
    frame.builder.facts.learn(build.compare("ge", checked, 0))
    return checked


def count_of(frame: Frame, shape: tuple[Expr, ...], node: ast.AST) -> Expr:
    strict = frame.arithmetic(node).with_options(Options())  # a count may never wrap
    return reduce(partial(strict.binary, "mul"), shape) if shape else build.ONE


def table(frame: Frame, values: np.ndarray[Any, Any], name: str) -> Value:
    """A global array, as a constant."""
    type = type_named(values.dtype)
    assert type
    if values.ndim == 0:
        return literal(values.item(), type)
    shape = tuple(map(build.integer, values.shape))
    made = ir.Array(name, type, shape, Intent.IN, contents=values.tobytes())
    return build.whole(frame.unit.tables.setdefault(id(values), made))


def pick(frame: Frame, items: tuple[Value, ...], index: Expr, node: ast.AST, guess: Guess) -> Value:
    """One of a tuple's items. `guess` picks among what no variable can hold."""
    at = frame.at(node)
    if isinstance(index, ir.Const):
        if not -len(items) <= index.value < len(items):
            message = f"{at.text} is out of bounds: the tuple has {len(items)} items"
            raise frame.refuse("out-of-bounds", message, node, "correct the index")
        return items[int(index.value)]
    if frame.unit.specialiser.is_of_inputs(index):
        frame.unit.specialiser.prefer_constant(index)
    index = checked_index(frame, index, build.integer(len(items)), at)
    index = frame.builder.pin(index, "index")
    if _are_numbers(items):
        return choose(frame, items, index, node)
    if (origin := origin_of(items)) and not frame.unit.specialiser.is_of_inputs(index):
        origin.doubt()
    frame.needs_constant(index)
    return guess(frame, items, index, node)


def unified(items: tuple[Value, ...]) -> tuple[Value, ...]:
    """Pointers that one index chooses among are of one class."""
    if not items or not all(is_a(item, Pointer) for item in items):
        return items
    form = reduce(join_forms, map(form_of, items))
    return like(items, (like(form, item) for item in items)) if is_a(form, Pointer) else items  # type: ignore[arg-type]


def _columns(items: tuple[Value, ...]) -> list[tuple[Value, ...]] | None:
    """If the items are groups of one kind and length."""
    rows = [item for item in items if isinstance(item, tuple)]
    kinds = {kind_of(row) for row in rows}
    return list(zip(*rows, strict=True)) if len(rows) == len(items) and len(kinds) == 1 else None


def _are_numbers(items: tuple[Value, ...]) -> bool:
    if (columns := _columns(unified(items))) is not None:
        return all(map(_are_numbers, columns))
    return all(isinstance(item, NUMBERS) for item in items)


def choose(frame: Frame, items: tuple[Value, ...], index: Expr, node: ast.AST) -> Value:
    """The item at an index that is in bounds, but not known until run time."""
    if isinstance(index, ir.Const):
        return items[int(index.value)]
    if (columns := _columns(items := unified(items))) is not None:
        return like_any(items, (choose(frame, column, index, node) for column in columns))
    if not all(isinstance(item, NUMBERS) for item in items):
        for origin in filter(None, map(origin_of, (items, *items))):
            origin.doubt()
        frame.needs_constant(index)
    numbers = [frame.any_number(item, node) for item in items] or [build.ZERO]
    places = [build.compare("eq", index, position) for position in range(len(numbers))]

    def merge(type: Type) -> Expr:
        values = [unions.converted(number, type, frame.at(node)) for number in numbers]
        constants = [n.value for n in values if isinstance(n, ir.Const)]
        if len(constants) < len(values):
            return unions.first_of(list(zip(places, values, strict=True)))
        contents, shape = np.array(constants, type.dtype).tobytes(), (build.integer(len(values)),)
        return ir.Load(ir.Array("items", type, shape, Intent.IN, contents=contents), (index,))

    options = [
        (build.all_of([place, test]), own)
        for place, number in zip(places, numbers, strict=True)
        for test, own in unions.alternatives(number)
    ]
    if len({own.type for _, own in options}) > 1 and len(options) > _MIXED_ITEMS:
        frame.needs_constant(index)
        message = f"{frame.at(node).text} chooses among many numbers of several types"
        raise frame.refuse("wrong-type", message, node, "write them all as floats, or as an array")
    return unions.gathered(options, merge, frame.unify)


def part_of(frame: Frame, value: Value, which: int, node: ast.AST) -> Value:
    """`.real`, or with 1 `.imag`. That of an array is a view."""
    if isinstance(value, ir.View):
        if value.cell.type.is_complex:
            cell = frame.unit.storage.cell(value.cell, build.integer(which))
            if value.cell.array in (storage := frame.unit.storage).aliases:
                cell = replace(
                    cell, array=storage.alias(cell.array, value.cell.array in storage.doubtful)
                )
            return ir.View(cell, value.axes, value.shape)
        if which:
            message = f"{frame.at(node).text} is the imaginary part of a real array"
            raise frame.refuse("wrong-type", message, node, "use np.zeros_like")
        return value
    number = frame.number(value, node)
    if number.type.is_complex:
        return part(number, which)
    type = INT if number.type == BOOL else number.type
    return convert(build.ZERO if which else number, type, frame.at(node))


def attribute(frame: Frame, view: ir.View, node: ast.Attribute) -> Value:
    match node.attr:
        case "shape":
            return view.shape
        case "ndim":
            return build.integer(len(view.shape))
        case "dtype":
            return Static(view.cell.type.dtype)
        case "T":
            return ir.View(view.cell, view.axes[::-1], view.shape[::-1])
        case "size":
            return count_of(frame, view.shape, node)
        case "itemsize":
            return build.integer(view.cell.type.bytes)
        case "mT" if len(view.axes) > 1:
            axes, shape = ((*items[:-2], items[-1], items[-2]) for items in (view.axes, view.shape))
            return ir.View(view.cell, axes, shape)  # type: ignore[arg-type]
    fix = "see the attributes and methods in the language reference, or write a loop"
    raise frame.refuse("unsupported", f"an array's .{node.attr} is not supported", node, fix)


def constant(frame: Frame, value: Value, what: str, node: ast.AST) -> int:
    if (
        isinstance(value, ir.Var | ir.Op)
        and (fixed := frame.unit.specialiser.constant(value)) is not None
    ):
        return fixed
    if not isinstance(value, ir.Const) or value.type.is_float:
        if isinstance(value, ir.Var | ir.Op):
            frame.needs_constant(value)
        message = f"{what} in {frame.at(node).text} must be a constant"
        raise frame.refuse("wrong-type", message, node, "write a literal or a global")
    return int(value.value)
