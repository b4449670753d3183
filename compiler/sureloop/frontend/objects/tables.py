"""Dicts and sets on the heap. Their items lie in the order of insertion, behind a hash index."""

from __future__ import annotations

import ast
from functools import partial

from sureloop.capture import schemas
from sureloop.capture.groups import Opaque, opaque
from sureloop.capture.schemas import NOTHING, Group, Schema
from sureloop.frontend.building.conversions import make
from sureloop.frontend.building.tags import DictView, tag_of
from sureloop.frontend.building.values import NONE, NUMBERS, Sequence, Value, describe
from sureloop.frontend.flow import joins
from sureloop.frontend.frame import Frame
from sureloop.frontend.inference.heap_typing import DELETED, ITEMS, LENGTH, STORAGE, Finding
from sureloop.frontend.numbers import unions
from sureloop.frontend.objects import fields, texts, words
from sureloop.frontend.objects.fields import Referent, referent
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, INT, U64

_ALL = STORAGE, ITEMS, LENGTH, DELETED
_EXACT = 2**53  # every integer up to here is a float


def new(frame: Frame, form: str, node: ast.AST) -> Opaque:
    return fields.new(frame, form, form, node)


def in_any_order(items: Value) -> Opaque:
    """A set, for a loop whose result cannot depend on the order."""
    return opaque(DictView("keys"), (items,))


def _with_key(own: Referent, key: Schema, value: Schema = NOTHING) -> Schema:
    return Group((key, value) if own.form == "dict" else (key,))


def _part(own: Referent, which: int) -> tuple[Schema, slice]:
    """The keys' schema and columns, or with 1 the values'."""
    item = own.item
    return (
        (item.items[which], schemas.spans(item)[which])
        if isinstance(item, Group)
        else (NOTHING, slice(0))
    )


def _as_key(own: Referent, key: Value, is_kept: bool) -> Value:
    frame, classes = own.frame, own.frame.unit.typing.classes
    schema = words.schema_of(frame, key := words.storable(frame, key, own.node))
    for part in schemas.within(schema):
        entry = classes[part.target] if isinstance(part, schemas.Pointer) else None
        kind = frame.unit.classes.get(entry.kind if entry else getattr(part, "kind", ""))
        has_own_equality = kind and ("__eq__" in kind.members or (entry and "eq" in kind.traits))
        is_int_enum = (
            isinstance(part, schemas.Symbols)
            and part.family
            and "int" in frame.unit.classes[part.family].traits
        )
        if (
            has_own_equality
            or (entry and not kind)
            or isinstance(part, schemas.Cells | schemas.Formatted)
            or (is_int_enum and _part(own, 0)[0] not in (NOTHING, schema))
        ):
            message = f"{describe(key)} cannot be a key in a kernel"
            raise frame.refuse(
                "unsupported", message, own.node, "use numbers, strings or tuples of those"
            )
    if is_kept or not _compares(_part(own, 0)[0], schema):
        own.widen(_with_key(own, schema))
    options = (
        part.options
        for part in schemas.within(_part(own, 0)[0])
        if isinstance(part, schemas.Either)
    )
    if any(
        len({len(o.items) for o in each if isinstance(o, Group)})
        < sum(isinstance(o, Group) for o in each)
        for each in options
    ):
        message = "the keys here are tuples of several classes, which Python would take for equal"
        raise frame.refuse("unsupported", message, own.node, "give them one class")
    return key


def _compares(held: Schema, given: Schema) -> bool:
    """Whether the one's columns can take a key that is only looked up."""
    if isinstance(held, schemas.Numbers) and isinstance(given, schemas.Numbers):
        return held.parts >= given.parts
    if isinstance(held, Group) and isinstance(given, Group) and len(held.items) == len(given.items):
        return all(map(_compares, held.items, given.items))
    return held == given


def _require_exact(own: Referent, schema: Schema, key: Value) -> None:
    """Its words must be equal just where Python's keys are."""
    frame, held = own.frame, [p for p in schemas.within(schema) if isinstance(p, schemas.Numbers)]
    if isinstance(key, tuple):
        is_alike = isinstance(schema, Group) and len(schema.items) == len(key)
        for k, item in enumerate(key):
            _require_exact(own, schemas.parts_of(schema)[k] if is_alike else schema, item)
    types, calculus = {t for part in held for t in part.types}, frame.arithmetic(own.node)
    for test, number in unions.alternatives(key) if isinstance(key, NUMBERS) else ():
        kinds = {"U" if t.strong == U64 else t.kind for t in (*types, number.type)}
        if number.type.kind in "fc":
            holds, what = [calculus.compare("eq", number, number)], "is not NaN"
        elif own.casts or not (kinds & {"f", "c"} or kinds >= {"U", "i"}):
            continue
        else:
            low, high = (-_EXACT, _EXACT) if kinds & {"f", "c"} else (0, INT.highest)
            holds = [
                calculus.compare(n, number, build.integer(end))
                for n, end in (("ge", low), ("le", high))
            ]
            what = "is exact in the type of the others"
        guard = frame.raising(
            "ValueError", f"the key in {frame.at(own.node).text} {what}", own.node
        )
        frame.builder.emit(ir.Check(build.any_of([build.negate(test), build.all_of(holds)]), guard))


def _search(own: Referent, name: str, key: Value) -> Expr:
    """`name` is find, add or erase. The result is the number of the key's item, or -1."""
    frame, (schema, _), placed = own.frame, _part(own, 0), schemas.placement(own.item)
    if name != "add":
        _require_exact(own, schema, key)
    given, compared = (
        words.words_of(frame, schema, key, own.node, own.casts),
        schemas.compared(schema),
    )
    constants = placed.stride, *(placed.places[k] for k in compared)
    found, writes = ir.Load(ir.Array("item", INT)), () if name == "find" else _ALL
    operands = (given[k] for k in compared)
    own.run(
        name, *operands, writes=writes, reads=own.cells(*_ALL), result=found, constants=constants
    )
    if name == "add":
        own.store(own.item_cells(frame.builder.pin(found, "item"))[: len(given)], given)
    if name == "erase":
        frame.unit.typing.learn(Finding.ERASES, frame.unit.typing.classes.root(own.number))
    return found


def _is_found(index: Expr) -> Expr:
    return make("ge", (index, build.ZERO), BOOL)


def _read(own: Referent, index: Expr, which: int) -> Value:
    schema, span = _part(own, which)
    cells = own.item_cells(own.frame.builder.pin(index, "item"))
    return words.value_of(own.frame, schema, cells[span], own.node)


def _require_found(own: Referent, index: Expr, key: Value) -> None:
    guard = own.frame.raising("KeyError", f"{own.frame.at(own.node).text} finds its key", own.node)
    guard, shown = texts.with_arguments(own.frame, guard, [key], own.node)
    own.frame.require(_is_found(index), guard, *shown)


def contains(frame: Frame, table: Value, key: Value, node: ast.AST) -> Expr:
    own = referent(frame, table, node)
    return _is_found(_search(own, "find", _as_key(own, key, False)))


def get(
    frame: Frame,
    node: ast.AST,
    table: Value,
    key: Value,
    default: Value | None = NONE,
    /,
    *,
    erases: bool = False,
) -> Value:
    """With no default, a key that is missing raises."""
    own, default = referent(frame, table, node), None if default is None else frame.hold(default)
    index = _search(own, "erase" if erases else "find", key := _as_key(own, key, False))
    read = partial(_read, own, index, int(own.form == "dict"))
    if default is None:
        _require_found(own, index, key)
        return read()
    return joins.either(frame, _is_found(index), read, lambda: default, node)


def pop(
    frame: Frame, node: ast.AST, table: Value, key: Value, default: Value | None = None, /
) -> Value:
    return get(frame, node, table, key, default, erases=True)


def erase(is_needed: bool, frame: Frame, node: ast.AST, table: Value, key: Value, /) -> Value:
    own = referent(frame, table, node)
    index = _search(own, "erase", key := _as_key(own, key, False))
    if is_needed:
        _require_found(own, index, key)
    return NONE


def put(frame: Frame, node: ast.AST, table: Value, key: Value, value: Value = NONE, /) -> Value:
    """A key that is there already stays as it is."""
    own, value = referent(frame, table, node), words.storable(frame, value, node)
    key = _as_key(own, key, True)
    own.widen(_with_key(own, NOTHING, words.schema_of(frame, value)))
    index = _search(own, "find", key)
    assert isinstance(index, ir.Load)
    with frame.builder.inner() as adding:
        frame.builder.emit(ir.Store(index, _search(own, "add", key)))
    frame.builder.nest(partial(ir.If, build.negate(_is_found(index))), adding)
    if own.form == "dict":
        schema, span = _part(own, 1)
        cells = own.item_cells(frame.builder.pin(index, "item"))[span]
        own.store(cells, words.words_of(frame, schema, value, node, own.casts))
    return NONE


def _may_have_holes(own: Referent) -> bool:
    typing = own.frame.unit.typing
    return typing.knows(Finding.ERASES, typing.classes.root(own.number))


def length(frame: Frame, table: Value, node: ast.AST) -> Expr:
    return _length(referent(frame, table, node))


def _length(own: Referent) -> Expr:
    return build.subtract(own.get(LENGTH), own.get(DELETED) if _may_have_holes(own) else 0)


def clear(frame: Frame, node: ast.AST, table: Value, /) -> Value:
    referent(frame, table, node).run("clear", writes=_ALL)
    return NONE


def view(what: str, frame: Frame, node: ast.AST, table: Value, /) -> Value:
    return opaque(DictView(what), (words.present(frame, table, node),))


def sequence(frame: Frame, items: Opaque, node: ast.AST) -> Sequence:
    tag = tag_of(items, DictView)
    own, what = referent(frame, items[0] if tag else items, node), tag.of if tag else "keys"
    if _may_have_holes(own):
        own.run("compact", writes=_ALL)
    count = own.get(LENGTH)

    def has_item(index: Expr) -> Expr:
        is_same = [build.compare("eq", each, count) for each in (own.get(LENGTH), _length(own))]
        claim = f"a {own.form} keeps its size during a loop over it"
        frame.require(build.all_of(is_same), frame.raising("RuntimeError", claim, node))
        return build.compare("lt", index, count)

    def item(index: Expr) -> Value:
        has_item(index)
        if what != "items":
            return _read(own, index, int(what == "values"))
        return words.value_of(frame, own.item, own.item_cells(index), node)

    return Sequence(build.ZERO, count, item, watched=own.regions(LENGTH), has_item=has_item)
