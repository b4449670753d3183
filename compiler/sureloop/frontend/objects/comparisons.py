"""`==`, `<`, `is` and `in`, of everything but numbers and arrays."""

from __future__ import annotations

import ast
from functools import partial

from sureloop.capture import schemas
from sureloop.capture.groups import Constants, Listed, OfClass, Opaque, Text, Timed
from sureloop.capture.snapshot import Unusable
from sureloop.frontend.building.conversions import convert, make
from sureloop.frontend.building.tags import DictView, Maybe, form_on_heap, is_a
from sureloop.frontend.building.values import (
    ARRAYS,
    NO_NUMBER,
    NONE,
    NUMBERS,
    Progression,
    Sequence,
    Static,
    Value,
    describe,
)
from sureloop.frontend.flow import joins
from sureloop.frontend.frame import Frame
from sureloop.frontend.numbers import unions
from sureloop.frontend.objects import instances, prelude, tables, texts, times, words
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL

_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def _not(test: Expr) -> Expr:
    return make("not", (test,), BOOL)


def _is_optional(value: Value) -> bool:
    return is_a(value, Maybe) or (is_a(value, schemas.Pointer) and value.tag.schema.is_nullable)


def _unless_none(
    frame: Frame, left: Value, right: Value, compare: partial[Expr], node: ast.AST
) -> Expr:
    """One of them may be None, which equals only itself."""
    own, other = (left, right) if _is_optional(left) else (right, left)
    assert isinstance(own, Opaque)
    is_there = words.split_optional(own)[0]
    if other == NONE:
        return _not(is_there)

    def with_value() -> Value:
        value = words.present(frame, own, node)
        return compare(*((value, other) if own is left else (other, value)), node)

    return frame.truth(
        joins.either(frame, is_there, with_value, partial(compare, NONE, other, node), node), node
    )


def same(frame: Frame, left: Value, right: Value, node: ast.AST) -> Expr:
    """`is`."""
    sides = left, right
    if NO_NUMBER in sides:
        return ir.Load(ir.Array("unknown", BOOL))
    if is_a(left, schemas.Pointer) and is_a(right, schemas.Pointer):
        return make("eq", (left[0], right[0]), BOOL)
    if any(map(_is_optional, sides)):
        return _unless_none(frame, left, right, partial(same, frame), node)
    has_identity = [isinstance(s, Listed) or is_a(s, OfClass, schemas.Pointer) for s in sides]
    if all(has_identity):
        words.demand_heap(frame, right if is_a(left, schemas.Pointer) else left, node)
    if all(is_a(side, schemas.Symbols) and not texts.is_text(side) for side in sides):
        return _same_symbol(frame, left, right, node)
    for flag, other in (sides, sides[::-1]):
        if isinstance(flag, ir.Const) and flag.type == BOOL and isinstance(other, NUMBERS):
            options = [(test, own) for test, own in unions.alternatives(other) if own.type == BOOL]
            return build.any_of(
                build.all_of([test, make("eq", (own, flag), BOOL)]) for test, own in options
            )
    is_named = [
        isinstance(s, Static)
        and not isinstance(s.value, str | Unusable)
        or s in (build.TRUE, build.FALSE)
        for s in sides
    ]
    is_member = [is_a(side, schemas.Symbols) and not texts.is_text(side) for side in sides]
    if NONE in sides or any(is_named) or any(has_identity) or any(is_member):
        return ir.Const(left == right, BOOL)
    message = f"`is` of {describe(left)} and {describe(right)} is not supported in a kernel"
    raise frame.refuse("unsupported", message, node, "compare with ==")


def _same_symbol(frame: Frame, left: Value, right: Value, node: ast.AST) -> Expr:
    schema = words.schema_of(frame, left)
    if schema != words.schema_of(frame, right):
        return build.FALSE
    return make(
        "eq", tuple(words.words_of(frame, schema, side, node)[0] for side in (left, right)), BOOL
    )


def compared(frame: Frame, name: str, left: Value, right: Value, node: ast.AST) -> Value | None:
    """None if it is for the arithmetic of numbers and arrays."""
    sides = left, right
    if NO_NUMBER in sides or not any(isinstance(side, tuple | Static) for side in sides):
        return None
    step = -1 if instances.goes_first(right, left) else 1
    for own, other, how in ((left, right, name), (right, left, _MIRRORED[name]))[::step]:
        if not (name in ("eq", "ne") and any(map(_is_optional, sides))) and (
            method := instances.method_of(frame, own, f"__{how}__")
        ):
            return frame.call(method, [words.present(frame, own, node), other], node)
    if any(is_a(side, Timed) for side in sides):
        return times.operate(frame, name, left, right, node)
    if any(isinstance(side, ARRAYS) for side in sides) and NONE not in sides:
        return None
    if {_kind(side) for side in sides} & {"list", "tuple"} and any(map(_is_numpys, sides)):
        return None  # NumPy's number takes the other side for an array
    if name == "ne":
        return _not(frame.truth(frame.operate("eq", left, right, node), node))
    if name == "eq":
        return _equal(frame, left, right, node)
    left, right = (words.present(frame, side, node) for side in sides)
    if _are_alike(frame, left, right, "order"):
        left, right = (instances.compared_fields(frame, side, node) for side in (left, right))
    kinds = {_kind(side) for side in (left, right)}
    if kinds == {"set"}:
        small, large = (left, right)[:: 1 if name[0] == "l" else -1]
        is_strict = ir.Const(name[1] == "t", BOOL)
        return prelude.call(
            frame, "is_within", [tables.in_any_order(small), large, is_strict], node
        )
    if kinds == {"list"} and any(map(form_on_heap, (left, right))):
        first, second = (left, right)[:: 1 if name[0] == "l" else -1]
        return prelude.call(
            frame, "comes_before", [first, second, ir.Const(name[1] == "t", BOOL)], node
        )
    if kinds in ({"tuple"}, {"list"}):
        return _in_order(frame, name, frame.hold(left), frame.hold(right), node)  # type: ignore[arg-type]
    return frame.operate(name, frame.any_number(left, node), frame.any_number(right, node), node)


def _is_numpys(value: Value) -> bool:
    owns = unions.alternatives(value) if isinstance(value, NUMBERS) else ()
    return bool(owns) and not any(own.type.weak for _, own in owns)


def _kind(value: Value) -> str:
    if isinstance(value, Opaque):
        return form_on_heap(value) or getattr(value.tag, "form", "")
    return "list" if isinstance(value, Listed) else "tuple" * isinstance(value, tuple)


def _are_alike(frame: Frame, left: Value, right: Value, trait: str) -> bool:
    is_same = instances.class_name(left) == instances.class_name(right)
    return is_same and trait in instances.class_of(frame, left).traits


def _equal(frame: Frame, left: Value, right: Value, node: ast.AST) -> Expr:
    sides = left, right = frame.hold(left), frame.hold(right)
    if any(map(_is_optional, sides)):
        compare = partial(lambda a, b, at: frame.truth(frame.operate("eq", a, b, at), at))
        return _unless_none(frame, left, right, compare, node)
    if any(
        is_a(side, Text)
        or isinstance(getattr(side, "value", None), Unusable)
        or isinstance(side, ARRAYS)
        for side in sides
    ):
        message = f"{frame.at(node).text} compares {describe(left)} with {describe(right)}"
        raise frame.refuse("unsupported", message, node, "compare numbers, or use `is None`")
    if all(isinstance(side, Static) for side in sides):
        return ir.Const(bool(left.value == right.value), BOOL)  # type: ignore[union-attr]
    if _are_alike(frame, left, right, "eq"):
        sides = left, right = tuple(instances.compared_fields(frame, side, node) for side in sides)  # type: ignore[assignment]
    is_symbol = [is_a(side, schemas.Symbols) or texts.is_text(side) for side in sides]
    is_number = [
        isinstance(s, NUMBERS) or "int" in instances.class_of(frame, s).traits for s in sides
    ]
    if all(is_number):
        left, right = (frame.any_number(side, node) for side in sides)
        return frame.truth(frame.operate("eq", left, right, node), node)
    if any(is_symbol):
        return _same_symbol(frame, left, right, node) if all(is_symbol) else build.FALSE
    if any(is_a(side, OfClass) or form_on_heap(side) == "object" for side in sides):
        return same(frame, left, right, node)
    kind, *others = kinds = {_kind(side) for side in sides}
    is_numpys = any(
        isinstance(s, NUMBERS) and not all(own.type.weak for _, own in unions.alternatives(s))
        for s in sides
    )
    if kinds == {""} or (is_numpys and kinds != {""} and kinds & {"tuple", "list"}):
        message = f"{frame.at(node).text} compares {describe(left)} with {describe(right)}"
        if not any(isinstance(side, Static) for side in sides):
            raise frame.refuse("wrong-type", message, node, "compare values of one kind")
    if others or not kind:
        return build.FALSE
    if not any(isinstance(side, Opaque) for side in sides):
        return _in_order(frame, "eq", left, right, node)  # type: ignore[arg-type]
    if kind in ("set", "dict"):
        given = [tables.in_any_order(left) if form_on_heap(left) else left, right]
        return frame.truth(
            prelude.call(frame, f"are_equal_{kind}s", [*given, *[left] * (kind == "dict")], node),
            node,
        )
    return frame.truth(prelude.call(frame, "are_equal_lists", [left, right], node), node)


def _same_item(frame: Frame, left: Value, right: Value, node: ast.AST) -> Expr:
    """As a container compares its items, each of which equals itself, even a NaN."""
    if all(instances.method_of(frame, side, "__eq__") for side in (left, right)):

        def equal() -> Value:
            return frame.truth(frame.operate("eq", left, right, node), node)

        found = joins.either(frame, same(frame, left, right, node), lambda: build.TRUE, equal, node)
        return frame.truth(found, node)
    if not frame.types_as_numba and all(_may_be_nan(side) for side in (left, right)):
        are_nan = [
            frame.truth(frame.operate("ne", side, side, node), node) for side in (left, right)
        ]
        claim = f"{frame.at(node).text} does not compare NaN with NaN, which goes by their identity"
        guard = frame.raising("ValueError", claim, node)
        frame.builder.emit(ir.Check(build.negate(build.all_of(are_nan)), guard))
    return frame.truth(frame.operate("eq", left, right, node), node)


def _may_be_nan(value: Value) -> bool:
    if is_a(value, Maybe):
        return _may_be_nan(value[1])
    owns = [own for _, own in unions.alternatives(value)] if isinstance(value, NUMBERS) else []
    return any(
        own.type.kind in "fc" and not (isinstance(own, ir.Const) and own.value == own.value)
        for own in owns
    )


def _in_order(
    frame: Frame, name: str, left: tuple[Value, ...], right: tuple[Value, ...], node: ast.AST
) -> Expr:
    """The first items that differ decide."""
    if not left or not right or (name == "eq" and len(left) != len(right)):
        return make(name, (build.integer(len(left)), build.integer(len(right))), BOOL)

    def decided() -> Value:
        holds = (
            build.FALSE
            if name == "eq"
            else frame.truth(frame.operate(name, left[0], right[0], node), node)
        )
        return convert(holds, BOOL, frame.at(node))

    is_same = (
        build.TRUE
        if left[0] == right[0] and not _has_floats(left[0])
        else _same_item(frame, left[0], right[0], node)
    )
    rest = partial(_in_order, frame, name, left[1:], right[1:], node)
    return frame.truth(joins.either(frame, is_same, rest, decided, node), node)


def _has_floats(value: Value) -> bool:
    return any(map(_has_floats, value)) if isinstance(value, tuple) else _may_be_nan(value)


def contains(frame: Frame, items: Value, wanted: Value, node: ast.AST) -> Expr:
    items, wanted = words.present(frame, items, node), frame.hold(wanted)
    if method := instances.method_of(frame, items, "__contains__"):
        return frame.truth(frame.call(method, [items, wanted], node), node)
    if is_a(items, Constants) or (is_a(items, DictView) and items.tag.of == "keys"):
        items = items[0]
    if form_on_heap(items) in ("dict", "set"):
        return tables.contains(frame, items, wanted, node)
    if texts.is_text(items):
        if not (isinstance(items, Static) and isinstance(wanted, Static) and texts.is_text(wanted)):
            raise frame.refuse(
                "unsupported", "`in` needs constant strings", node, "compare with =="
            )
        return ir.Const(str(wanted.value) in str(items.value), BOOL)
    if isinstance(items, tuple) and not isinstance(items, Opaque):
        tests = [_same_item(frame, wanted, frame.hold(item), node) for item in items]
        return (
            build.TRUE
            if build.TRUE in tests
            else convert(build.any_of(tests), BOOL, frame.at(node))
        )
    is_whole = isinstance(wanted, NUMBERS) and all(
        own.type.is_integer for _, own in unions.alternatives(wanted)
    )
    if isinstance(items, Sequence) and items.item == Progression() and is_whole:
        ends = (("ge", items.start), ("lt", items.stop))
        tests = [frame.truth(frame.operate(name, wanted, end, node), node) for name, end in ends]
        return convert(build.all_of(tests), BOOL, frame.at(node))
    name = "has_cell" if isinstance(items, ARRAYS) else "has_item"
    return frame.truth(prelude.call(frame, name, [items, wanted], node), node)
