"""The attributes of objects, and the methods of Python's containers."""

import ast
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from sureloop.capture.class_names import class_named
from sureloop.capture.classes import ClassRef, Member
from sureloop.capture.groups import Constants, Listed, Opaque, Structured, Timed, opaque
from sureloop.frontend.building.tags import Bound, form_on_heap, is_a
from sureloop.frontend.building.values import NONE, Static, Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays
from sureloop.frontend.objects import (
    fields,
    instances,
    lists,
    prelude,
    protocols,
    records,
    strings,
    tables,
    texts,
    times,
    words,
)
from sureloop.ir import build

Method = Callable[..., Value]  # takes the frame, the call and then the owner and the arguments


def _of_sets(
    name: str, is_new: bool, frame: Frame, node: ast.AST, owner: Value, /, *others: Value
) -> Value:
    result = protocols.copied(frame, node, owner) if is_new else owner
    for other in others:
        prelude.call(frame, name, [result, protocols.unordered(other)], node)
    return result if is_new else NONE


def _set_test(name: str, frame: Frame, node: ast.AST, owner: Value, other: Value, /) -> Value:
    return prelude.call(frame, name, [owner, protocols.unordered(other)], node)


def _update(
    frame: Frame, node: ast.AST, owner: Value, other: Value = (), /, **named: Value
) -> Value:
    if other != ():
        prelude.call(frame, "update", [owner, other], node)
    for key, value in named.items():
        tables.put(frame, node, owner, Static(key), value)
    return NONE


def _format(frame: Frame, node: ast.AST, owner: Static, /, *values: Value) -> Value:
    return texts.joined(frame, [(values, ("{", str(owner.value)))], node)


def _retimed(is_cast: bool, frame: Frame, node: ast.AST, owner: Opaque, dtype: Value, /) -> Value:
    """`astype`, or else `view`."""
    if wanted := times.timed_dtype(dtype):
        counts = times.in_unit(frame, owner, wanted, node) if is_cast else owner[0]
        return times.timed(wanted, _method(frame, counts, "copy", [], node) if is_cast else counts)
    return _method(frame, owner[0], "astype" if is_cast else "view", [dtype], node)


def _method(frame: Frame, cells: Value, name: str, arguments: list[Value], node: ast.AST) -> Value:
    return frame.call(opaque(Bound(name), [cells]), arguments, node)


_SEARCHES: dict[str, Method | str] = {"index": "index", "count": "count"}
_SEQUENCES = _SEARCHES | {name: name for name in ("extend", "insert", "remove", "reverse")}
_SEQUENCES |= {
    "append": lists.append,
    "pop": lists.pop,
    "clear": lists.clear,
    "copy": protocols.copied,
}
_SET_UPDATES = dict(
    zip(
        ("union", "intersection", "difference", "symmetric_difference"),
        protocols.SET_OPERATORS.values(),
        strict=True,
    )
)
# A name stands for a function of the prelude.
METHODS: dict[str, dict[str, Method | str]] = {
    "tuple": _SEARCHES | {"_replace": instances.replaced},
    "list": _SEQUENCES | {"sort": "sort"},
    "deque": _SEQUENCES
    | {
        "appendleft": lists.append_left,
        "popleft": lists.pop_left,
        "extendleft": "extend_left",
        "rotate": "rotate",
    },
    "dict": {
        **{"get": tables.get, "pop": tables.pop, "clear": tables.clear, "copy": protocols.copied},
        **{"setdefault": "setdefault", "popitem": "popitem", "update": _update},
        **{name: partial(tables.view, name) for name in ("keys", "values", "items")},
    },
    "set": {
        **{"add": tables.put, "clear": tables.clear, "copy": protocols.copied},
        **{"remove": partial(tables.erase, True), "discard": partial(tables.erase, False)},
        **{name: partial(_of_sets, own, True) for name, own in _SET_UPDATES.items()},
        **{
            f"{name}_update".removeprefix("union_"): partial(_of_sets, own, False)
            for name, own in _SET_UPDATES.items()
        },
        **{name: partial(_set_test, name) for name in ("issubset", "issuperset", "isdisjoint")},
    },
    "constants": {
        "get": protocols.constant_item,
        "copy": protocols.copied,
        "keys": lambda _, __, table: table[0],
        "values": lambda _, __, table: table[1],
        "items": lambda _, __, table: tuple(zip(*table, strict=True)),
    },
    "str": {"format": _format, **{name: partial(strings.method, name) for name in strings.METHODS}},
    "records": {"copy": protocols.copied},
    "times": {
        "astype": partial(_retimed, True),
        "view": partial(_retimed, False),
        "copy": lambda frame, node, owner: _retimed(
            True, frame, node, owner, Static(owner.tag.dtype)
        ),
    },
    "object": {"__init__": instances.do_nothing},
}
_READ_ONLY = ("index", "count", "copy")


def _table_of(owner: Value) -> dict[str, Method | str]:
    kinds = {Constants: "constants", Structured: "records", Timed: "times"}
    if isinstance(owner, Opaque):
        return METHODS.get(form_on_heap(owner) or kinds.get(type(owner.tag), "object"), {})
    return METHODS[
        "list" if isinstance(owner, Listed) else "tuple" if isinstance(owner, tuple) else "str"
    ]


def is_object(owner: Value) -> bool:
    """Whether its attributes are found here."""
    return isinstance(owner, tuple) or (
        isinstance(owner, Static) and isinstance(owner.value, str | ClassRef)
    )


def attribute(frame: Frame, owner: Value, name: str, node: ast.AST) -> Value:
    if isinstance(owner, Static) and isinstance(kind := owner.value, ClassRef):
        known = frame.unit.classes.get(kind.name)
        if (
            known
            and "enum" in known.traits
            and name in (members := class_named(kind.name).__members__)
        ):
            return frame.thaw(
                Member(kind.name, list(class_named(kind.name)).index(members[name])), name
            )
        if not known or name not in known.members:
            raise fields.no_such(frame, f".{name}", owner, node)
        return instances.bound(frame, known.members[name], None, kind.name, name)
    if instances.class_name(owner):
        return instances.attribute(frame, owner, name, node)
    if is_a(owner, Structured):
        return records.attribute(frame, owner, name, node)
    if is_a(owner, Timed) and name in ("dtype", "shape", "ndim", "size"):
        shape = times.shape_of(owner)
        known_parts: dict[str, Any] = {
            "dtype": Static(owner.tag.dtype),
            "shape": shape,
            "ndim": build.integer(len(shape)),
        }
        return known_parts[name] if name != "size" else arrays.count_of(frame, shape, node)
    is_preludes = name == "keys" and frame.site  # its way to mark a set
    if name not in _table_of(owner) and not is_preludes:
        if is_a(owner, Constants) and name in METHODS[owner.tag.form]:
            words.demand_heap(frame, owner, node)
        raise fields.no_such(frame, f".{name}", owner, node)
    return opaque(Bound(name), [owner])


def call(
    frame: Frame, name: str, positional: list[Value], keywords: dict[str, Value], node: ast.AST
) -> Value:
    """The first argument is the owner."""
    if isinstance(owner := positional[0], Listed) and name not in _READ_ONLY:
        words.demand_heap(frame, owner, node)
    if isinstance(method := _table_of(owner).get(name) or METHODS["dict"][name], str):
        return frame.call(prelude.function(method), positional, node, keywords)
    result: Value = checked(frame, method, positional, keywords, node)
    return result


def checked(
    frame: Frame,
    function: Callable[..., Any],
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.AST,
) -> Any:
    try:
        inspect.signature(function).bind(frame, node, *positional, **keywords)
    except TypeError as error:
        message = f"wrong arguments in {frame.at(node).text}: {error}"
        raise frame.refuse("bad-call", message, node, "see the table of functions") from None
    return function(frame, node, *positional, **keywords)
