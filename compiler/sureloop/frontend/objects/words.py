"""Between values and the words of a schema. See capture/schemas.py.

(d, node)   ->   the schema Group(Numbers(float), Pointer(3)), and the words f64(d), node
"""

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NoReturn

from sureloop.capture import schemas
from sureloop.capture.groups import Listed, OfClass, Opaque, Record, Text, like, opaque, origin_of
from sureloop.capture.schemas import NOTHING, NULL, UNSET, Schema
from sureloop.frontend.building.conversions import convert, make, pair, part, select
from sureloop.frontend.building.tags import Maybe, Words, is_a, maybe, tag_of
from sureloop.frontend.building.values import (
    ARRAYS,
    NO_NUMBER,
    NONE,
    NUMBERS,
    SCALARS,
    AlreadyReported,
    Number,
    Static,
    Value,
    describe,
)
from sureloop.frontend.flow import joins
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import windows
from sureloop.frontend.numbers import unions
from sureloop.frontend.objects import escapes
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BIG_INT, BOOL, F64, INT, Type

_ZEROS = {"f": ir.Const(0.0, F64)}


def demand_heap(frame: Frame, value: Value, node: ast.AST) -> NoReturn:
    """For a list or an object that is held by its parts, and can be so no longer."""
    if origin := origin_of(value):
        origin.demand()
        raise AlreadyReported
    message = f"{frame.at(node).text} would change or keep {describe(value)} that is a constant"
    raise frame.refuse("read-only", message, node, "pass it as an argument, or make a copy")


def is_frozen(frame: Frame, value: Value) -> bool:
    tag = tag_of(value, OfClass)
    return bool(tag and "frozen" in frame.unit.classes[tag.name].traits)


def storable(frame: Frame, value: Value, node: ast.AST) -> Value:
    """Evaluated, and with all that has an identity on the heap."""
    if isinstance(value, ARRAYS):
        return frame.hold(escapes.descriptor(frame, value, node))
    if isinstance(value, Listed) or (is_a(value, OfClass) and not is_frozen(frame, value)):
        demand_heap(frame, value, node)
    if isinstance(value, SCALARS) and value.type == BIG_INT:
        return frame.hold(convert(value, INT, frame.at(node)))
    if (
        isinstance(value, (*NUMBERS, Static))
        or is_a(value, Maybe)
        or tag_of(value, Words) is not None
    ):
        return frame.hold(value)
    if not isinstance(value, tuple) or (
        isinstance(value, Opaque) and not is_a(value, OfClass, Text)
    ):
        message = f"{frame.at(node).text} would keep {describe(value)} on the heap"
        fix = "keep numbers, arrays, strings, global functions, or containers and objects of those"
        raise frame.refuse("unsupported", message, node, fix)
    return like(value, [storable(frame, item, node) for item in value])


def schema_of(frame: Frame, value: Value) -> Schema:
    classes = frame.unit.typing.classes
    if isinstance(value, NUMBERS):
        types = tuple(dict.fromkeys(own.type for _, own in unions.alternatives(value)))
        return schemas.Numbers(types) if types else NOTHING
    if isinstance(value, Static):
        is_text = isinstance(value.value, str)
        return (
            schemas.Symbols("") if is_text else NULL if value == NONE else schemas.Constant(value)
        )
    assert isinstance(value, tuple)
    if tag := tag_of(value, Words):
        return classes.resolved(tag.schema)
    if is_a(value, Maybe):
        return classes.join(schema_of(frame, value[1]), NULL)
    return grouped(value, tuple(schema_of(frame, item) for item in value))


def grouped(value: tuple[Value, ...], items: tuple[Schema, ...]) -> Schema:
    if isinstance(value, Opaque):
        is_text = isinstance(tag := value.tag, Text)
        return (
            schemas.Formatted(items, tag.formats)
            if is_text
            else schemas.Group(items, tag.name, value.fields)
        )
    if isinstance(value, Record):
        return schemas.Group(items, value.tag, value.fields)
    return schemas.Group(items, "list" if isinstance(value, Listed) else "tuple")


def zeros(schema: Schema) -> list[Expr]:
    return [_ZEROS.get(sort, build.ZERO) for sort in schemas.columns(schema)]


def words_of(
    frame: Frame, schema: Schema, value: Value, node: ast.AST, casts: bool = False
) -> list[Expr]:
    """The schema has been widened for the value. With `casts`, numbers take its type instead."""
    own = partial(words_of, frame, node=node, casts=casts)
    if value == NO_NUMBER:
        return zeros(schema)
    if is_a(value, Maybe) or (
        is_a(value, schemas.Pointer)
        and isinstance(schema, schemas.Either)
        and value.tag.schema.is_nullable
    ):
        flag, present = split_optional(value)
        return list(map(partial(select, flag), own(schema, present), own(schema, NONE)))
    match schema:
        case schemas.Either(options):
            classes, mine = frame.unit.typing.classes, schema_of(frame, value)
            number = next(k for k, option in enumerate(options) if classes.are_alike(option, mine))
            parts = (own(o, value) if k == number else zeros(o) for k, o in enumerate(options))
            return [build.integer(number), *(word for each in parts for word in each)]
        case schemas.Numbers():
            return _number_words(frame, schema, frame.any_number(value, node), node, casts)
        case schemas.Constant():
            return []
        case schemas.Symbols() if isinstance(value, Static):
            return [build.integer(frame.unit.typing.classes.text_number(str(value.value)))]
    if not isinstance(value, tuple):
        return zeros(schema)  # a null pointer
    if tag_of(value, Words):
        return list(value)  # type: ignore[arg-type]
    return [
        word for pair in zip(schemas.parts_of(schema), value, strict=True) for word in own(*pair)
    ]


def split_optional(value: Opaque) -> tuple[Expr, Value]:
    """Whether it is not None, and what it then is."""
    if is_a(value, Maybe):
        return value[0], value[1]
    tag = replace(value.tag, schema=replace(value.tag.schema, is_nullable=False))
    return make("ne", (value[0], build.ZERO), BOOL), value.having(tag=tag)


def _number_words(
    frame: Frame, schema: schemas.Numbers, value: Number, node: ast.AST, casts: bool
) -> list[Expr]:
    at, rows = frame.at(node), []
    for test, own in unions.alternatives(value):
        if casts and own.type != schema.types[0]:
            own = convert(convert(own, own.type.strong, at), schema.types[0].strong, at, wraps=True)
        row = [build.integer(schema.types.index(own.type) if own.type in schema.types else 0)]
        row = row * (len(schema.types) > 1)
        if schema.has_integer:
            row.append(_recast(own, INT) if own.type.kind in "biu" else build.ZERO)
        sides = [part(own, 0), part(own, 1)] if own.type.is_complex else [own, _ZEROS["f"]]
        rows.append(
            [(test, word) for word in (*row, *(convert(s, F64, at) for s in sides[: schema.parts]))]
        )
    return [unions.first_of(list(column)) for column in zip(*rows, strict=True)]


def _recast(value: Expr, type: Type) -> Expr:
    """It loses nothing, since the value came from the narrower of the two types."""
    if type.is_bool or isinstance(value, ir.Const) and value.type == INT == type:
        return convert(value, type, build.WRAPS.position)
    return value if value.type == type else make("cast", (value,), type)


def value_of(frame: Frame, schema: Schema, words: Sequence[Expr], node: ast.AST) -> Value:
    """It reads the words now. A value of one of several kinds is a choice."""
    if any(isinstance(each, schemas.Either) for each in schemas.within(schema)):
        # A reference of an option that does not hold is null, and so must not be a var.
        words = [frame.builder.hold(word) for word in words]
    return windows.opened(frame, _chosen(frame, schema, list(words), node))


def _chosen(frame: Frame, schema: Schema, words: list[Expr], node: ast.AST) -> Value:
    def read(options: list[tuple[Expr, Schema, list[Expr]]]) -> Value:
        (test, first, parts), *rest = options
        own = partial(_chosen, frame, first, parts, node)
        return joins.either(frame, test, own, partial(read, rest), node) if rest else own()

    return (
        read(options)
        if (options := _narrowed(schema, words))
        else _value(frame, schema, words, node)
    )


def _options(schema: schemas.Either, words: list[Expr]) -> list[tuple[Expr, Schema, list[Expr]]]:
    pairs = enumerate(zip(schema.options, schemas.spans(schema), strict=True))
    return [
        (build.compare("eq", words[0], k), own, words[span])
        for k, (own, span) in pairs
        if own != UNSET
    ]


def _narrowed(schema: Schema, words: list[Expr]) -> list[tuple[Expr, Schema, list[Expr]]]:
    """The options of its first `Either` that is more than an optional value."""
    if isinstance(schema, schemas.Either):
        options = _options(schema, words)
        others = [(own, parts) for _, own, parts in options if own != NULL]
        is_optional = len(options) == 2 and len(others) == 1 and not _narrowed(*others[0])
        return [] if is_optional and schemas.columns(others[0][0]) else options
    if not isinstance(schema, schemas.Group):
        return []
    for k, span in enumerate(schemas.spans(schema)):
        items, (before, after) = schemas.parts_of(schema), (words[: span.start], words[span.stop :])
        if found := _narrowed(items[k], words[span]):
            return [
                (
                    test,
                    replace(schema, items=(*items[:k], own, *items[k + 1 :])),
                    before + parts + after,
                )
                for test, own, parts in found
            ]
    return []


def _value(frame: Frame, schema: Schema, words: list[Expr], node: ast.AST) -> Value:
    match schema:
        case schemas.Numbers():
            return frame.hold(_number(frame, schema, words, node))
        case schemas.Constant(value):
            return value if isinstance(value, Static) else Static(value)
        case schemas.Pointer() | schemas.Cells() | schemas.Symbols():
            return frame.hold(opaque(Words(schema, frame.unit.typing.classes), words))
        case schemas.Either(()):
            # Nothing is ever stored there, so no path that gets here goes on.
            raise frame.fail(f"{frame.at(node).text} has a value", "it can have none", node)
        case schemas.Either():
            test, own, parts = next(each for each in _options(schema, words) if each[1] != NULL)
            return maybe(frame.hold(test), _value(frame, own, parts, node))
    pairs = zip(schemas.parts_of(schema), schemas.spans(schema), strict=True)
    items = [_value(frame, own, words[span], node) for own, span in pairs]
    if isinstance(schema, schemas.Formatted):
        return opaque(Text(schema.formats), items)
    if schema.kind == "tuple":
        return tuple(items)
    if "tuple" in frame.unit.classes[schema.kind].traits:
        return Record(items).having(tag=schema.kind, fields=schema.fields)
    return opaque(OfClass(schema.kind), items, schema.fields)


def _number(frame: Frame, schema: schemas.Numbers, words: list[Expr], node: ast.AST) -> Value:
    if is_mixed := len(schema.types) > 1:
        words = [frame.builder.hold(word) for word in words]

    def one(type: Type) -> Expr:
        if type.kind in "biu":
            return _recast(words[is_mixed], type)
        parts = words[len(words) - schema.parts :]
        if type.is_complex:
            return pair(*(convert(side, type.stored, frame.at(node)) for side in parts))
        return convert(parts[0], type, frame.at(node))

    if not is_mixed:
        return one(schema.types[0])
    options = [(build.compare("eq", words[0], k), one(t)) for k, t in enumerate(schema.types)]
    at = frame.at(node)
    return unions.gathered(
        options, lambda t: unions.first_of([(c, convert(v, t, at)) for c, v in options])
    )


def present(frame: Frame, value: Value, node: ast.AST) -> Value:
    """Of a value that may be None, for an operation that takes none."""
    if not is_a(value, Maybe) and not (
        is_a(value, schemas.Pointer) and value.tag.schema.is_nullable
    ):
        return value
    flag, own = split_optional(value)
    frame.require(flag, frame.has_no_none(node))
    return windows.opened(frame, _anew(frame, own))


def _anew(frame: Frame, value: Value) -> Value:
    """With vars that start here, so that no read through one moves above the test for None."""
    if is_a(value, schemas.Pointer):
        frame.builder.let(reference := ir.Var("reference"), value[0])
        return like(value, [reference])
    return (
        like(value, [_anew(frame, item) for item in value]) if isinstance(value, tuple) else value
    )
