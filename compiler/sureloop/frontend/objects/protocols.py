"""Python's operations on any object: each finds the kind of container or class that it has."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import partial

from sureloop.capture import schemas
from sureloop.capture.groups import Constants, Listed, Opaque, Structured, Timed, like
from sureloop.frontend.building.conversions import make
from sureloop.frontend.building.tags import (
    DictView,
    Generator,
    Maybe,
    Relative,
    form_on_heap,
    is_a,
    opaques_in,
)
from sureloop.frontend.building.values import (
    ARRAYS,
    NONE,
    NUMBERS,
    Sequence,
    Static,
    Unreached,
    Value,
    describe,
)
from sureloop.frontend.flow import array_choices, joins, loops
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise, scatters, slices, windows
from sureloop.frontend.objects import (
    instances,
    lists,
    neighbours,
    prelude,
    records,
    strings,
    tables,
    texts,
    times,
    words,
)
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL

_ORDERED = ("list", "deque")
_DUNDERS = {"div": "truediv", "shl": "lshift", "shr": "rshift"}
SET_OPERATORS = {"or": "add_all", "and": "keep_common", "sub": "discard_all", "xor": "toggle_all"}


def _wrong(frame: Frame, problem: str, value: Value, node: ast.AST) -> Exception:
    message = f"{frame.at(node).text} {problem} {describe(value)}"
    return frame.refuse("wrong-type", message, node, "see what each kind of value supports")


def plain(frame: Frame, value: Value, node: ast.AST, shows_dtype: bool = True) -> Value:
    """As NumPy sees it."""
    if not isinstance(value, tuple) or not any(True for _ in opaques_in(value)):
        return value
    if not isinstance(value := words.present(frame, value, node), tuple):
        return value
    if not isinstance(value, Opaque):
        return like(value, [plain(frame, item, node, shows_dtype) for item in value])
    if is_a(value, schemas.Cells):
        return windows.opened(frame, value)
    if form_on_heap(value) in _ORDERED:
        return lists.as_array(frame, value, node, shows_dtype)
    if "int" in instances.class_of(frame, value).traits:
        return instances.enum_part(frame, value, "value", node)
    raise _wrong(frame, "needs numbers or arrays, and has", value, node)


def length(frame: Frame, value: Opaque, node: ast.AST) -> Value:
    own = words.present(frame, value, node)
    if method := instances.method_of(frame, own, "__len__"):
        return frame.call(method, [own], node)
    if not isinstance(own, Opaque):
        return frame.call(Static(len), [own], node)
    if is_a(own, DictView):
        own = own[0]
    if (form := form_on_heap(own)) not in ("", "object"):
        return (lists.length if form in _ORDERED else tables.length)(frame, own, node)
    if is_a(own, Constants):
        return build.integer(len(own[0]))
    if is_a(own, Structured, Timed) and (
        shape := (records.shape_of if is_a(own, Structured) else times.shape_of)(own)
    ):
        return shape[0]
    raise _wrong(frame, "needs the length of", own, node)


def truth(frame: Frame, value: Opaque, node: ast.AST) -> Expr:
    if is_a(value, Maybe) or (is_a(value, schemas.Pointer) and value.tag.schema.is_nullable):

        def own() -> Value:
            return frame.truth(words.present(frame, value, node), node)

        is_there = words.split_optional(value)[0]
        return frame.truth(joins.either(frame, is_there, own, lambda: build.FALSE, node), node)
    kind = instances.class_of(frame, value)
    if method := instances.method_of(frame, value, "__bool__"):
        return frame.truth(frame.call(method, [value], node), node)
    if "int" in kind.traits:
        return frame.truth(plain(frame, value, node), node)
    if instances.class_name(value) and "__len__" not in kind.members:
        return build.TRUE
    if is_a(value, schemas.Symbols):
        return frame.truth(frame.operate("ne", value, Static(""), node), node)
    if describe(value) == "a function":
        return build.TRUE
    if is_a(value, Structured, Timed):
        raise _wrong(frame, "needs the truth of", value, node)
    return make("ne", (arrays.as_int(frame, length(frame, value, node), node), build.ZERO), BOOL)


def iterable(frame: Frame, value: Value, node: ast.AST) -> Value:
    """What a loop over it runs over."""
    value = words.present(frame, value, node)
    if isinstance(value, Static) and strings.is_known(value):
        return strings.characters(frame, value, node)
    if method := instances.method_of(frame, value, "__iter__"):
        return frame.call(method, [value], node)
    if (
        form_on_heap(value) == "set"
        and frame.snapshot.source.position(node) in frame.unit.any_order
    ):
        frame.unit.set_loops.append(frame.at(node))
        return tables.in_any_order(value)
    if is_a(value, Constants) and (
        value.tag.form == "dict" or frame.snapshot.source.position(node) in frame.unit.any_order
    ):
        return value[0]  # type: ignore[no-any-return]
    return value


def sequence(frame: Frame, value: Value, node: ast.AST) -> Sequence:
    if not isinstance(value := iterable(frame, value, node), Opaque):
        return loops.as_sequence(frame, value, node)
    form = form_on_heap(value) or getattr(value.tag, "form", "")
    if form in _ORDERED:
        return lists.sequence(frame, value, node)
    if form == "dict" or is_a(value, DictView):
        return tables.sequence(frame, value, node)
    if form == "set":
        message = (
            f"the result may depend on the order of the set in {frame.at(node).text}, "
            "which is an accident of hashing"
        )
        raise frame.refuse("set-order", message, node, "loop over sorted(...) of it, or use a dict")
    if is_a(value, Structured):
        return records.sequence(frame, value, node)
    if is_a(value, Timed, schemas.Cells):
        if is_a(value, schemas.Cells):
            return loops.as_sequence(frame, windows.opened(frame, value), node)
        own, dtype = loops.as_sequence(frame, value[0], node), value.tag.dtype
        return replace(own, item=lambda k: times.timed(dtype, own.item(k)))
    if is_a(value, Generator):
        message = f"{frame.at(node).text} cannot take a generator in a kernel"
        raise frame.refuse("unsupported", message, node, "pass list(...) of it")
    raise _wrong(frame, "loops over", value, node)


def get_item(frame: Frame, owner: Opaque, index: Value, node: ast.AST) -> Value:
    if method := instances.method_of(frame, owner, "__getitem__"):
        return frame.call(method, [owner, index], node)
    if (form := form_on_heap(owner)) in _ORDERED:
        return lists.get_item(frame, owner, index, node)
    if form == "dict":
        return tables.get(frame, node, owner, index, None)
    if is_a(owner, Relative):
        return neighbours.get_item(frame, owner, index, node)
    if is_a(owner, Constants) and owner.tag.form == "dict":
        return constant_item(frame, node, owner, index, None)
    if is_a(owner, Structured):
        return records.get_item(frame, owner, index, node)
    if is_a(owner, Timed) and isinstance(cells := elementwise.in_memory(owner[0]), ir.View):
        return times.timed(
            owner.tag.dtype,
            slices.subscript(frame, cells, slices.as_index(frame, index, node), node),
        )
    raise _wrong(frame, "indexes", owner, node)


def constant_item(
    frame: Frame, node: ast.AST, table: Opaque, key: Value, default: Value | None = NONE, /
) -> Value:
    number = instances.position_in(frame, table[0], key := frame.hold(key), node)
    is_found = make("ge", (number, build.ZERO), BOOL)

    def missing() -> Value:
        if default is not None:
            return default
        guard = frame.raising("KeyError", f"{frame.at(node).text} finds its key", node)
        guard, shown = texts.with_arguments(frame, guard, [key], node)
        frame.require(build.FALSE, guard, *shown)
        raise Unreached

    found = partial(arrays.pick, frame, table[1], number, node, array_choices.guessed)
    return joins.either(frame, is_found, found, missing, node)


def set_item(
    frame: Frame, owner: Value, index: Value, value: Value, node: ast.AST, store: records.Store
) -> None:
    if method := instances.method_of(frame, owner, "__setitem__"):
        frame.call(method, [owner, index, value], node)
    elif (form := form_on_heap(owner)) in _ORDERED:
        lists.set_item(frame, owner, index, value, node)
    elif form == "dict":
        tables.put(frame, node, owner, index, value)
    elif is_a(owner, Structured):
        records.set_item(frame, owner, index, value, node, store)
    elif is_a(owner, Timed) and isinstance(owner[0], ir.View):
        place = scatters.place_of(frame, owner[0], slices.as_index(frame, index, node), node)
        store(place, times.in_unit(frame, value, owner.tag.dtype, node))
    elif isinstance(owner, Listed) or is_a(owner, Constants):
        words.demand_heap(frame, owner, node)
    else:
        raise _wrong(frame, "stores into", owner, node)


def delete_item(frame: Frame, owner: Value, index: Value, node: ast.AST) -> None:
    if (form := form_on_heap(owner)) in _ORDERED:
        lists.delete(frame, owner, index, node)
    elif form == "dict":
        tables.erase(True, frame, node, owner, index)
    elif isinstance(owner, Listed):
        words.demand_heap(frame, owner, node)
    else:
        raise _wrong(frame, "deletes from", owner, node)


def unary(frame: Frame, name: str, value: Value, node: ast.AST) -> Value | None:
    if is_a(value, Timed) and name in ("neg", "pos", "abs") and value.tag.dtype.kind == "m":
        wrapping = frame.arithmetic(node).with_options(replace(frame.unit.options, wrap=True))
        return times.timed(
            value.tag.dtype,
            elementwise.apply(frame, partial(wrapping.unary, name), [value[0]], node),
        )
    method = instances.method_of(frame, value, f"__{name}__")
    return method and frame.call(method, [words.present(frame, value, node)], node)


def is_list(value: Value) -> bool:
    return isinstance(value, Listed) or form_on_heap(value) == "list"


def binary(frame: Frame, name: str, left: Value, right: Value, node: ast.AST) -> Value | None:
    """None if it is for the arithmetic of numbers and arrays, or for tuples."""
    if not isinstance(left, tuple | Static) and not isinstance(right, tuple | Static):
        return None
    if name == "mod" and isinstance(left, Static) and texts.is_text(left):
        given = right if type(right) is tuple else (right,)
        return texts.joined(frame, [(given, ("%", str(left.value)))], node)
    left, right = (words.present(frame, side, node) for side in (left, right))
    step = -1 if instances.goes_first(right, left, f"__r{_DUNDERS.get(name, name)}__") else 1
    for own, other, side in ((left, right, ""), (right, left, "r"))[::step]:
        method = instances.method_of(frame, own, f"__{side}{_DUNDERS.get(name, name)}__")
        if method and not (side and isinstance(other, ARRAYS)):
            return frame.call(method, [own, other], node)
    if is_a(left, Timed) or is_a(right, Timed):
        return times.operate(frame, name, left, right, node)
    if name == "add" and texts.is_text(left) and texts.is_text(right):
        return texts.joined(frame, [(left, ("", "")), (right, ("", ""))], node)
    if name == "add" and is_list(left) and is_list(right):
        if isinstance(left, Listed) and isinstance(right, Listed):
            return lists.made_of(frame, map(frame.hold, (*left, *right)), node)
        return prelude.call(frame, "joined", [left, right], node)
    for items, count in ((left, right), (right, left)):
        if name == "mul" and is_list(items) and isinstance(count, NUMBERS):
            return _repeated(frame, items, arrays.as_int(frame, count, node), node)
    forms = {form_on_heap(left), form_on_heap(right)}
    if (forms == {"set"} and name in SET_OPERATORS) or (forms == {"dict"} and name == "or"):
        return updated(frame, name, copied(frame, node, left), right, node)
    if any(isinstance(side, Opaque) for side in (left, right)):
        is_cells = any(isinstance(side, ARRAYS) for side in (left, right))
        numbers = [
            plain(frame, s, node) if is_cells else frame.any_number(s, node) for s in (left, right)
        ]
        return frame.operate(name, numbers[0], numbers[1], node)
    return None


def _repeated(frame: Frame, items: Value, count: Expr, node: ast.AST) -> Value:
    if isinstance(items, Listed) and frame.unit.typing.origin(frame.place(node)):
        times = loops.short_count(frame, count, 32 * loops.UNROLL_LIMIT // max(len(items), 1), node)
        if times is not None:
            return lists.made_of(frame, tuple(map(frame.hold, items)) * times, node)
    return prelude.call(frame, "repeated", [items, count], node)


def unordered(value: Value) -> Value:
    """For a consumer that takes its items in any order."""
    if is_a(value, Constants):
        return value[0]  # type: ignore[no-any-return]
    return tables.in_any_order(value) if form_on_heap(value) == "set" else value


def updated(frame: Frame, name: str, owner: Value, other: Value, node: ast.AST) -> Value | None:
    """`+=` and the like, where they change the object itself."""
    owner, form = words.present(frame, owner, node), form_on_heap(owner)
    if method := instances.method_of(frame, owner, f"__i{_DUNDERS.get(name, name)}__"):
        return frame.call(method, [owner, other], node)
    if isinstance(owner, Listed) and name in ("add", "mul"):
        words.demand_heap(frame, owner, node)
    if form in _ORDERED and name in ("add", "mul"):
        more = other if name == "add" else prelude.call(frame, "repeated", [owner, other], node)
        if name == "mul":
            lists.clear(frame, node, owner)
        prelude.call(frame, "extend", [owner, more], node)
        return owner
    if form == "set" and name in SET_OPERATORS:
        return prelude.call(frame, SET_OPERATORS[name], [owner, unordered(other)], node)
    return (
        prelude.call(frame, "update", [owner, other], node)
        if (form, name) == ("dict", "or")
        else None
    )


def copied(frame: Frame, node: ast.AST, value: Value, /) -> Value:
    if is_a(value, Structured):
        return records.copied(frame, node, value)
    if isinstance(value, Listed):
        return lists.made_of(frame, value, node)
    form = form_on_heap(value) or getattr(getattr(value, "tag", None), "form", "")
    if form in _ORDERED:
        prelude.call(frame, "extend", [made := lists.new(frame, node, form), value], node)
        return made
    if form not in ("set", "dict"):
        raise _wrong(frame, "copies", value, node)
    made = tables.new(frame, form, node)
    return prelude.call(
        frame,
        *(("update", [made, value]) if form == "dict" else ("add_all", [made, unordered(value)])),
        node,
    )
