"""The functions of Python and its standard library that take or make containers and objects.

One that gives None leaves the call to the library of numbers and arrays.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np

from sureloop.capture import schemas
from sureloop.capture.class_names import class_named, name_of
from sureloop.capture.classes import ClassRef
from sureloop.capture.groups import Constants, Listed, Opaque, Structured, Timed
from sureloop.capture.numba import NumbaType, schema_for
from sureloop.capture.snapshot import Forward, Snapshot, Unusable, library_name
from sureloop.frontend.building.conversions import convert
from sureloop.frontend.building.tags import (
    Bound,
    Closure,
    Generator,
    Maybe,
    entry_of,
    form_on_heap,
    is_a,
)
from sureloop.frontend.building.values import (
    ARRAYS,
    NO_NUMBER,
    NONE,
    SCALARS,
    Sequence,
    Slice,
    Static,
    Union,
    Value,
    describe,
)
from sureloop.frontend.flow import joins, speculation, tuples
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.numbers import unions
from sureloop.frontend.objects import (
    fields,
    instances,
    lists,
    methods,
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
from sureloop.ir import nodes as ir
from sureloop.language import typed
from sureloop.language.types import BOOL, I64, type_named

Function = Callable[..., "Value | None"]  # takes the frame, the call and then the arguments


def _class_of(frame: Frame, value: Value, node: ast.AST) -> Any:
    if name := instances.class_name(value) or getattr(entry_of(value), "kind", ""):
        return class_named(name)
    if isinstance(value, ARRAYS) or is_a(value, schemas.Cells):
        return np.ndarray
    if isinstance(value, SCALARS):
        return value.type.constructor
    if texts.is_text(value):
        return str
    if is_a(value, Structured, Timed):
        shape = (records if is_a(value, Structured) else times).shape_of(value)
        return np.ndarray if shape else value.tag.dtype.type
    if is_a(value, Constants):
        return dict if value.tag.form == "dict" else frozenset
    if is_a(value, Closure, Bound, Generator):
        return GeneratorType if is_a(value, Generator) else FunctionType
    if isinstance(value, Static) and not isinstance(value.value, Unusable):
        own = {Snapshot: FunctionType, Forward: FunctionType, ClassRef: type}
        return own.get(type(value.value), type(value.value))
    if isinstance(value, Sequence) and not value.is_iterator:
        return range
    if isinstance(value, Slice) or (isinstance(value, tuple) and not isinstance(value, Opaque)):
        return slice if isinstance(value, Slice) else list if isinstance(value, Listed) else tuple
    message = f"{frame.at(node).text} cannot tell the class of {describe(value)}"
    raise frame.refuse("unsupported", message, node, "test it outside the kernel")


def _classes(frame: Frame, given: Value, node: ast.AST) -> tuple[type, ...]:
    if isinstance(given, tuple):
        return tuple(kind for item in given for kind in _classes(frame, item, node))
    kind = given.value if isinstance(given, Static) else None
    if not isinstance(kind, type | ClassRef):
        message = f"{frame.at(node).text} needs a class, and has {describe(given)}"
        raise frame.refuse("bad-call", message, node, "name a class, or a tuple of classes")
    return (class_named(kind.name) if isinstance(kind, ClassRef) else kind,)


def _isinstance(frame: Frame, node: ast.AST, value: Value, classes: Value, /) -> Value:
    wanted = _classes(frame, classes, node)
    if is_a(value, Maybe) or (is_a(value, schemas.Pointer) and value.tag.schema.is_nullable):
        is_there, own = words.split_optional(value)
        some, none = (partial(_isinstance, frame, node, side, classes) for side in (own, NONE))
        return joins.either(frame, is_there, some, none, node)
    if value == NO_NUMBER:
        return value
    if isinstance(value, Union):
        return build.any_of(
            case.test for case in value.cases if issubclass(case.type.constructor, wanted)
        )
    kinds = [_class_of(frame, value, node)]
    if frame.numba and isinstance(value, SCALARS):  # it does not tell Python's numbers from NumPy's
        kinds += value.type.python.constructor, value.type.strong.constructor
    if (form := form_on_heap(value)) in ("list", "dict"):
        kinds.append(list if form == "list" else dict)
    return ir.Const(any(issubclass(kind, wanted) for kind in kinds), BOOL)


def _type(frame: Frame, node: ast.AST, value: Value, /) -> Value:
    if isinstance(value := words.present(frame, value, node), Union) and value.cases:
        number = speculation.guess(frame, [case.test for case in value.cases], node, "type")
        value = unions.value_in(value, value.cases[number])
    if frame.numba and isinstance(value, SCALARS) and not value.type.weak:
        return Static(value.type.constructor)
    kind = _class_of(frame, value, node)
    return Static(kind if library_name(kind) or type_named(kind) else ClassRef(name_of(kind)))


def _len(frame: Frame, node: ast.AST, value: Value, /) -> Value | None:
    if isinstance(value, Static) and isinstance(value.value, str):
        return build.integer(len(value.value))
    return protocols.length(frame, value, node) if isinstance(value, Opaque) else None


def _bool(frame: Frame, node: ast.AST, value: Value = build.FALSE, /) -> Value | None:
    return (
        convert(frame.truth(value, node), BOOL, frame.at(node))
        if isinstance(value, tuple | Static)
        else None
    )


def _list(frame: Frame, node: ast.AST, items: Value = (), /) -> Value:
    items = protocols.iterable(frame, items, node)
    is_preludes = frame.site and not frame.is_numpys
    if (
        not isinstance(items, Opaque)
        and not is_preludes
        and frame.unit.typing.origin(frame.place(node))
        and (found := tuples.few_items(frame, items := frame.hold(items), node)) is not None
    ):
        return lists.made_of(frame, found, node)
    return (
        lists.made_of(frame, (), node)
        if items == ()
        else prelude.call(frame, "list_of", [items], node)
    )


def _filled(made: Value, how: str, frame: Frame, node: ast.AST, items: Value) -> Value:
    if items != ():
        prelude.call(frame, how, [made, items], node)
    return made


def _set(frame: Frame, node: ast.AST, items: Value = (), /) -> Value:
    return _filled(
        tables.new(frame, "set", node), "add_all", frame, node, protocols.unordered(items)
    )


def _dict(frame: Frame, node: ast.AST, items: Value = (), /, **named: Value) -> Value:
    made = _filled(tables.new(frame, "dict", node), "update", frame, node, items)
    for key, value in named.items():
        tables.put(frame, node, made, Static(key), value)
    return made


def _deque(frame: Frame, node: ast.AST, iterable: Value = ()) -> Value:
    return _filled(lists.new(frame, node, "deque"), "extend", frame, node, iterable)


def _declared(value: Value) -> schemas.Schema:
    given = value.value if isinstance(value, Static) else None
    if isinstance(given, NumbaType):
        return schema_for(given.declared)
    return schemas.Numbers((own.strong,)) if (own := type_named(given)) else schemas.NOTHING


def _typed(kind: type, item: schemas.Schema, frame: Frame, node: ast.AST) -> Opaque:
    made = fields.new(frame, kind.__name__.lower(), name_of(kind), node, item, is_typed=True)
    if item != schemas.NOTHING:
        frame.unit.typing.fixed.add(made.tag.schema.target)
    return made


def _typed_list(frame: Frame, node: ast.AST, items: Value = (), /) -> Value:
    return _filled(_typed(typed.List, schemas.NOTHING, frame, node), "extend", frame, node, items)


def _empty_list(frame: Frame, node: ast.AST, item_type: Value, allocated: Value = NONE) -> Value:
    return _typed(typed.List, _declared(item_type), frame, node)


def _typed_dict(frame: Frame, node: ast.AST, items: Value = (), /) -> Value:
    return _filled(_typed(typed.Dict, schemas.NOTHING, frame, node), "update", frame, node, items)


def _empty_dict(
    frame: Frame, node: ast.AST, key_type: Value, value_type: Value, n_keys: Value = NONE
) -> Value:
    return _typed(
        typed.Dict, schemas.Group((_declared(key_type), _declared(value_type))), frame, node
    )


def _extreme(
    is_least: bool,
    frame: Frame,
    node: ast.AST,
    *given: Value,
    key: Value = NONE,
    default: Value | None = None,
) -> Value | None:
    flag = ir.Const(is_least, BOOL)
    if len(given) == 1:
        more = [] if default is None else [default]
        return prelude.call(frame, "extreme", [given[0], key, flag, *more], node)
    if key == NONE and not any(isinstance(each, tuple) and not is_a(each, Maybe) for each in given):
        return None
    given = tuple(frame.hold(each) for each in given if each != NO_NUMBER)
    ranks = [each if key == NONE else frame.hold(frame.call(key, [each], node)) for each in given]
    best: Value = ranks[0], given[0]
    for pair in zip(ranks[1:], given[1:], strict=True):
        assert isinstance(best, tuple)
        wins = frame.truth(frame.operate("lt" if is_least else "gt", pair[0], best[0], node), node)
        best = frame.resolved(
            joins.either(frame, wins, partial(tuple, pair), partial(tuple, best), node), node
        )
    return best[1]  # type: ignore[index]


def _text(conversion: str, frame: Frame, node: ast.AST, value: Value = Static(""), /) -> Value:  # noqa: B008
    return (
        value
        if texts.is_text(value) and conversion == "s"
        else texts.joined(frame, [(value, (conversion, ""))], node)
    )


def _enumerate(
    frame: Frame, node: ast.AST, iterable: Value, start: Value = build.ZERO
) -> Value | None:
    is_lazy = is_a(iterable, Generator) or instances.method_of(frame, iterable, "__iter__")
    return prelude.call(frame, "numbered", [iterable, start], node) if is_lazy else None


def _next(frame: Frame, node: ast.AST, items: Value, /, *default: Value) -> Value:
    """An iterator is read only once, so this is its first item."""
    if not is_a(items, Generator) and not (isinstance(items, Sequence) and items.is_iterator):
        raise frame.refuse(
            "wrong-type", f"next cannot take {describe(items)}", node, "pass iter(...) of it"
        )
    return prelude.call(frame, "first", [items, *default], node)


def _abs(frame: Frame, node: ast.AST, value: Value, /) -> Value | None:
    return protocols.unary(frame, "abs", value, node)


def _getattr(frame: Frame, node: ast.AST, owner: Value, name: Value, /) -> Value:
    if not isinstance(name, Static) or not methods.is_object(
        owner := words.present(frame, owner, node)
    ):
        raise fields.no_such(frame, "getattr", owner, node)
    kind = class_named(instances.class_name(owner) or "object")
    if name.value not in getattr(owner, "fields", ()) and not hasattr(kind, "__dataclass_fields__"):
        raise fields.no_such(frame, "getattr", owner, node)  # only what is spelt has been taken
    return methods.attribute(frame, owner, str(name.value), node)


def _new_records(
    is_like: bool,
    frame: Frame,
    node: ast.AST,
    *given: Value,
    **named: Value,
) -> Value | None:
    """`np.empty`, `np.zeros` and their `_like` forms."""
    shape = given[0] if given else NONE if is_like else named.pop("shape", NONE)
    dtype, rest = given[1] if given[1:] else named.pop("dtype", NONE), given[2:]
    if is_like and is_a(shape, Structured, Timed):
        dtype = Static(shape.tag.dtype) if dtype == NONE else dtype
        shape = (records if is_a(shape, Structured) else times).shape_of(shape)
    elif is_like:
        return None
    structured, timed = records.structured_dtype(dtype), times.timed_dtype(dtype)
    if structured is None and timed is None:
        return frame.call(Static(np.zeros), [shape, dtype], node) if is_like else None
    if rest or named:
        raise fields.no_such(frame, "such an argument for an array", dtype, node)
    if structured is None:
        return times.timed(timed, frame.call(Static(np.zeros), [shape, Static(np.int64)], node))
    lengths = shape if isinstance(shape, tuple) and not isinstance(shape, Opaque) else (shape,)
    return records.new(
        frame, tuple(arrays.as_int(frame, n, node) for n in lengths), structured, node
    )


def _concatenate(
    frame: Frame, node: ast.AST, parts: Value = NONE, /, axis: Value = build.ZERO, **rest: Value
) -> Value | None:
    if form_on_heap(parts) != "list":
        return None
    if axis == NONE or rest:
        raise fields.no_such(frame, "np.concatenate with such arguments", parts, node)
    name, more = ("concatenated", []) if axis == build.ZERO else ("concatenated_along", [axis])
    return prelude.call(frame, name, [parts, *more], node)


def _column_stack(frame: Frame, node: ast.AST, tup: Value) -> Value | None:
    return prelude.call(frame, "columns", [tup], node) if form_on_heap(tup) == "list" else None


def _time(kind: Any, frame: Frame, node: ast.AST, value: Value, unit: Value = NONE, /) -> Value:
    units = [] if unit == NONE else [getattr(unit, "value", None)]
    if isinstance(value, Static | ir.Const):
        own = kind(value.value, *units)
        return times.timed(own.dtype, ir.Const(int(own.view(np.int64)), I64))
    return times.timed(
        kind(0, *units).dtype, convert(arrays.as_int(frame, value, node), I64, frame.at(node))
    )


def _isnat(frame: Frame, node: ast.AST, value: Value, /) -> Value:
    if not is_a(value, Timed):
        raise fields.no_such(frame, "np.isnat", value, node)
    return elementwise.apply(frame, times.is_missing, [value[0]], node)


def _operator(name: str, frame: Frame, node: ast.AST, left: Value, right: Value, /) -> Value:
    return frame.operate(name, left, right, node)


_ITERTOOLS = "accumulate", "chain", "combinations", "islice", "pairwise", "product"
_COMPARISONS = "lt", "le", "gt", "ge", "eq", "ne"
_HEAPQ = "heappush", "heappop", "heapify", "heapreplace", "heappushpop", "nsmallest", "nlargest"
_OPERATORS = {
    name: name
    for name in ("add", "sub", "mul", "floordiv", "mod", "pow", "xor", "matmul", *_COMPARISONS)
}
_OPERATORS |= {"truediv": "div", "and_": "and", "or_": "or", "lshift": "shl", "rshift": "shr"}
# A name stands for a function of the prelude.
FUNCTIONS: dict[str, Function | str] = {
    **{"builtins.isinstance": _isinstance, "builtins.type": _type, "builtins.len": _len},
    **{"builtins.bool": _bool, "builtins.abs": _abs, "builtins.getattr": _getattr},
    **{"builtins.list": _list, "builtins.set": _set, "builtins.dict": _dict},
    **{"builtins.min": partial(_extreme, True), "builtins.max": partial(_extreme, False)},
    **{"builtins.str": partial(_text, "s"), "builtins.repr": partial(_text, "r")},
    **{"builtins.print": texts.show, "builtins.sorted": "sorted_list"},
    **{"builtins.enumerate": _enumerate, "builtins.next": _next, "builtins.iter": "each"},
    **{"builtins.map": "mapped", "builtins.filter": "filtered", "functools.reduce": "reduced"},
    **{f"itertools.{name}": name for name in _ITERTOOLS},
    **{"builtins.ord": strings.code_point, "operator.itemgetter": "itemgetter"},
    **{"numpy.fromiter": "fromiter", "numpy.column_stack": _column_stack},
    **{"collections.deque": _deque, "copy.copy": protocols.copied},
    **{f"heapq.{name}": name for name in _HEAPQ},
    **{
        f"bisect.{name}{side}": name + (side or "_right")
        for name in ("bisect", "insort")
        for side in ("", "_left", "_right")
    },
    **{f"operator.{theirs}": partial(_operator, ours) for theirs, ours in _OPERATORS.items()},
    **{"sureloop.List": _typed_list, "sureloop.empty_list": _empty_list},
    **{"sureloop.Dict": _typed_dict, "sureloop.empty": _empty_dict},
    **{
        "numpy.ndindex": "ndindex",
        "numpy.ndenumerate": "ndenumerate",
        "numpy.concatenate": _concatenate,
    },
    **{
        f"numpy.{name}{like}": partial(_new_records, bool(like))
        for name in ("empty", "zeros")
        for like in ("", "_like")
    },
    **{f"numpy.{kind.__name__}": partial(_time, kind) for kind in (np.datetime64, np.timedelta64)},
    "numpy.isnat": _isnat,
    "builtins.sum": "total",
}
