"""Lists and deques on the heap. The prelude has the operations that need a loop."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Iterable

from sureloop.capture import schemas
from sureloop.capture.class_names import name_of
from sureloop.capture.groups import Listed, Opaque
from sureloop.frontend.building.array_ir import Generate
from sureloop.frontend.building.values import NONE, Sequence, Slice, Value
from sureloop.frontend.flow import discovery, speculation, splitting
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise, slices
from sureloop.frontend.inference.heap_typing import FIRST, ITEMS, LENGTH, STORAGE, Fallback
from sureloop.frontend.objects import fields, prelude, words
from sureloop.frontend.objects.fields import Referent, referent
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import F64

_MOVED = STORAGE, ITEMS  # when there is no room


def new(frame: Frame, node: ast.AST, form: str = "list") -> Opaque:
    return fields.new(frame, form, name_of(deque if form == "deque" else list), node)


def made_of(frame: Frame, items: Iterable[Value], node: ast.AST) -> Value:
    """A new list. It is held by its parts until something needs more."""
    is_preludes = frame.site and not frame.is_numpys
    if not is_preludes and (origin := frame.unit.typing.origin(frame.place(node))):
        return Listed(items).having(origin=origin)
    kept, made = [words.storable(frame, item, node) for item in items], new(frame, node)
    for item in kept:
        referent(frame, made, node).widen(words.schema_of(frame, item))
    for item in kept:
        append(frame, node, made, item)
    return made


def _first(own: Referent) -> Expr:
    return own.get(FIRST) if own.form == "deque" else build.ZERO


def length(frame: Frame, items: Value, node: ast.AST) -> Expr:
    own = referent(frame, items, node)
    return build.subtract(own.get(LENGTH), _first(own))


def _place(own: Referent, index: Expr, wraps: bool = True) -> Expr:
    frame, first = own.frame, _first(own)
    count, at = build.subtract(own.get(LENGTH), first), frame.at(own.node)
    checked = arrays.checked_index(frame, index, count, at, wraps)
    return build.add(first, frame.builder.pin(checked, "index"))


def _read(own: Referent, place: Expr) -> Value:
    return words.value_of(own.frame, own.item, own.item_cells(place), own.node)


def _words(own: Referent, value: Value) -> list[Expr]:
    own.widen(words.schema_of(own.frame, value))
    return words.words_of(own.frame, own.item, value, own.node, own.casts)


def get_item(frame: Frame, items: Value, index: Value, node: ast.AST) -> Value:
    if isinstance(index, Slice):
        return prelude.call(frame, "picked", [items, _indices(frame, items, index, node)], node)
    own = referent(frame, items, node)
    return _read(own, _place(own, arrays.as_int(frame, index, node)))


def _indices(frame: Frame, items: Value, part: Slice, node: ast.AST) -> Sequence:
    count = build.integer(len(items)) if isinstance(items, Listed) else length(frame, items, node)
    return slices.indices_of(frame, part, count, node)


def set_item(frame: Frame, items: Value, index: Value, value: Value, node: ast.AST) -> None:
    if isinstance(index, Slice):
        is_run = ir.Const(index.step in (None, build.ONE), build.TRUE.type)
        indices = _indices(frame, items, index, node)
        start = indices.item(indices.start)
        prelude.call(frame, "replace", [items, indices, start, value, is_run], node)
        return
    value, own = words.storable(frame, value, node), referent(frame, items, node)
    given = _words(own, value)
    own.store(own.item_cells(_place(own, arrays.as_int(frame, index, node))), given)


def delete(frame: Frame, items: Value, index: Value, node: ast.AST) -> None:
    if isinstance(index, Slice):
        prelude.call(frame, "delete_all", [items, _indices(frame, items, index, node)], node)
    else:
        pop(frame, node, items, index)


def append(frame: Frame, node: ast.AST, items: Value, item: Value, /) -> Value:
    item, own = words.storable(frame, item, node), referent(frame, items, node)
    given = _words(own, item)
    own.run("reserve", build.ONE, writes=(*_MOVED, *(FIRST, LENGTH) * (own.form == "deque")))
    own.store(own.item_cells(end := own.get(LENGTH)), given)
    own.set(LENGTH, build.add(end, 1))
    return NONE


def append_left(frame: Frame, node: ast.AST, items: Value, item: Value, /) -> Value:
    item, own = words.storable(frame, item, node), referent(frame, items, node)
    given = _words(own, item)
    own.run("reserve_front", writes=(*_MOVED, FIRST, LENGTH))
    own.store(own.item_cells(first := build.subtract(own.get(FIRST), 1)), given)
    own.set(FIRST, first)
    return NONE


def pop(frame: Frame, node: ast.AST, items: Value, index: Value | None = None, /) -> Value:
    if index is not None and index != build.integer(-1):
        return prelude.call(frame, "pop_at", [items, arrays.as_int(frame, index, node)], node)
    _require_item(own := referent(frame, items, node))
    own.set(LENGTH, last := build.subtract(own.get(LENGTH), 1))
    return _read(own, last)


def pop_left(frame: Frame, node: ast.AST, items: Value, /) -> Value:
    _require_item(own := referent(frame, items, node))
    own.set(FIRST, build.add(first := own.get(FIRST), 1))
    return _read(own, first)


def _require_item(own: Referent) -> None:
    guard = own.frame.raising(
        "IndexError", f"{own.frame.at(own.node).text} finds an item", own.node
    )
    own.frame.require(build.compare("gt", own.get(LENGTH), _first(own)), guard)


def clear(frame: Frame, node: ast.AST, items: Value, /) -> Value:
    own = referent(frame, items, node)
    for part in (LENGTH, *[FIRST] * (own.form == "deque")):
        own.set(part, build.ZERO)
    return NONE


def sequence(frame: Frame, items: Value, node: ast.AST) -> Sequence:
    own = referent(frame, items, node)
    first, end = _first(own), own.get(LENGTH)

    def has_item(index: Expr) -> Expr:
        if own.form == "deque":
            is_same = [
                build.compare("eq", *pair)
                for pair in ((own.get(FIRST), first), (own.get(LENGTH), end))
            ]
            guard = frame.raising(
                "RuntimeError", "a deque stays as it is during a loop over it", node
            )
            frame.require(build.all_of(is_same), guard)
        return build.compare("lt", build.add(first, index), own.get(LENGTH))

    return Sequence(
        build.ZERO,
        build.subtract(end, first),
        lambda index: _read(own, _place(own, index, wraps=False)),
        watched=own.regions(LENGTH, *[FIRST] * (own.form == "deque")),
        has_item=has_item,
    )


def as_array(frame: Frame, items: Value, node: ast.AST, shows_dtype: bool) -> Value:
    """As `np.asarray` makes it."""
    own, count = referent(frame, items, node), length(frame, items, node)
    schema = own.item
    is_flat = isinstance(schema, schemas.Numbers)
    is_plain = is_flat and (not shows_dtype or {t.strong for t in schema.types} == {F64})  # type: ignore[union-attr]
    if (
        schema == schemas.NOTHING
        or not (is_plain or (own.casts and is_flat))
        and _is_empty(frame, count, node)
    ):
        return elementwise.scratch(frame, (build.ZERO,), F64, node, "items")
    if not isinstance(schema, schemas.Numbers):
        return prelude.call(frame, "stacked", [items], node)
    first, type = _first(own), schema.types[0].strong

    def element(index: Expr) -> Value:
        return _read(own, build.add(first, index))

    if schema.types[1:]:
        type = discovery.of_rows(frame, count, element, node) or type

    def cell(at: tuple[Expr, ...]) -> Expr:
        number = frame.number(splitting.converted(element(at[0]), type, frame.at(node)), node)
        return frame.arithmetic(node).convert(number, type)

    return elementwise.lazy(frame, Generate((count,), type, cell), node)


def _is_empty(frame: Frame, count: Expr, node: ast.AST) -> bool:
    """NumPy makes a vector of floats of an empty list, whatever its items would have been."""
    tests, at = [build.compare("gt", count, 0), build.compare("le", count, 0)], frame.at(node)
    if speculation.may_guess(frame, node) and not frame.unit.typing.falls_back(
        Fallback.EMPTY_FAILS
    ):
        return bool(speculation.guess(frame, tests, node, "length"))
    fault = f"a list in {at.text} is empty, and so has no dtype or row length"
    frame.builder.emit(
        ir.Check(
            tests[0], ir.Guard("conversion", f"the list in {at.text} has an item", at, fault=fault)
        )
    )
    return False
