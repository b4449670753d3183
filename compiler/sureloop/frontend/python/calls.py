"""Call expressions: what is called, and the values of its arguments, in Python's order."""

import ast
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from sureloop.capture.classes import ClassRef
from sureloop.capture.groups import Drawing, Overloads, opaque
from sureloop.capture.snapshot import Forward, Snapshot, Unusable, dotted_name, library_name
from sureloop.capture.watch import Hidden
from sureloop.frontend.building.conversions import convert
from sureloop.frontend.building.syntax import Intrinsic
from sureloop.frontend.building.tags import Bound, Closure, is_a
from sureloop.frontend.building.values import NONE, SCALARS, Static, Value, describe
from sureloop.frontend.flow import discovery, splitting, tuples
from sureloop.frontend.frame import Frame
from sureloop.frontend.numbers import big_integers, unions
from sureloop.frontend.objects import (
    functions,
    instances,
    methods,
    prelude,
    protocols,
    times,
    words,
)
from sureloop.frontend.python import (
    exceptions,
    generators,
    library_calls,
    numba_types,
    set_order,
    tasks,
)
from sureloop.frontend.python.comprehensions import read_comprehension
from sureloop.frontend.python.expressions import attribute_of, is_super
from sureloop.frontend.python.helpers import bad_call, call_closure, call_function, overload_for
from sureloop.frontend.python.unsupported import unsupported
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.language.types import F64, type_named

_TAKE_CELLS = ("array", "asarray", "stack", "sum", "mean", "min", "max", "argmin", "argmax")
_MAKE_ARRAYS = "numpy.array", "numpy.asarray"
_TAKE_SEQUENCES = {f"builtins.{name}" for name in ("len", "tuple", "enumerate", "zip", "reversed")}
_TAKE_SEQUENCES |= {"sureloop.literal_unroll", "sureloop.literally"}
_TAKE_UNIONS = _TAKE_SEQUENCES | {f"builtins.{name}" for name in ("min", "max", "range")}
_TAKE_UNIONS |= {"sureloop.parallel", "sureloop.prange"}


def read_call(frame: Frame, node: ast.Call) -> Value:
    if nameless := next((keyword for keyword in node.keywords if keyword.arg is None), None):
        raise unsupported(frame, ast.copy_location(ast.Starred(nameless.value), nameless))
    function = _function(frame, node)
    target = function.value if isinstance(function, Static) else None
    name = library_name(target) or ""
    if name == "math.fsum":
        if len(node.args) != 1 or node.keywords:
            raise bad_call(frame, "it takes one positional argument", node)
        set_order.permit(frame, node.args[0])
        return generators.exact_fold(frame, node)
    if name in set_order.CONSUMERS and node.args and all(k.arg != "key" for k in node.keywords):
        set_order.permit(frame, node.args[0])
    if _is_fold(name, node):
        start, sets = [*node.args[1:], *(k.value for k in node.keywords)], len(frame.unit.set_loops)
        total = generators.fold(frame, name.partition(".")[2], node, start[0] if start else None)
        if frame.unit.set_loops[sets:] and name not in ("builtins.any", "builtins.all"):
            set_order.confirm(frame, name, node, total)
        return total
    if (
        name == "builtins.list"
        and len(node.args) == 1
        and isinstance(node.args[0], ast.GeneratorExp)
    ):
        return read_comprehension(frame, node.args[0])
    if isinstance(function, Static):
        _require_callable(frame, function, node)
    positional, keywords = _arguments(frame, node, name)
    if (
        name in ("builtins.sorted", "builtins.list", "builtins.min", "builtins.max")
        and len(positional) == 1
    ):
        positional = [protocols.iterable(frame, positional[0], node.args[0])]
    result = call_value(frame, function, positional, keywords, node)
    is_total = name in ("numpy.sum", "numpy.mean") and node.args
    return _of_a_list(frame, positional[0], result, node) if is_total else result


def _function(frame: Frame, node: ast.Call) -> Value:
    """A method of an array or a number is bound to it here."""
    if not isinstance(method := node.func, ast.Attribute) or not _may_be_method(frame, method):
        return frame.value(method)
    owner = words.present(frame, frame.value(method.value), method)
    if owner == tasks.GROUP and method.attr == "spawn":
        return opaque(Bound("spawn"), [owner])
    if is_a(owner, Drawing):
        return opaque(Bound(method.attr), [frame.hold(owner)])
    if methods.is_object(owner) or method.attr not in (*library_calls.METHODS, "tolist"):
        return frame.resolved(attribute_of(frame, owner, method), method)
    may_change = frame.may_store([*node.args, *(keyword.value for keyword in node.keywords)])
    return opaque(Bound(method.attr), [frame.hold(owner) if may_change else owner])


def _may_be_method(frame: Frame, node: ast.Attribute) -> bool:
    """Otherwise it is a function of a module, or of some other global."""
    if is_super(frame, node.value):
        return False
    owner = frame.snapshot.outside.get(dotted_name(node.value) or "", np.zeros(()))
    return isinstance(owner, np.ndarray | np.generic | complex | Hidden | tuple | str)


def _require_callable(frame: Frame, function: Static, node: ast.AST) -> None:
    target, name = function.value, library_name(function.value)
    is_own = isinstance(target, Snapshot | Forward | ClassRef | generators.Step | Intrinsic)
    if not (
        is_own
        or library_calls.is_known(target)
        or name in functions.FUNCTIONS
        or name in generators.FOLDS
    ):
        spelt = getattr(node, "func", node)
        message = f"{ast.unparse(spelt)} is {describe(function)}, which a kernel cannot call"
        if name or (isinstance(target, Unusable) and " " not in target.description):
            message = f"{name or describe(function)} is not supported in a kernel"
        raise frame.refuse(
            "unsupported", message, spelt, "see the table of functions, or write it as loops"
        )


def call_value(
    frame: Frame,
    function: Value,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.AST,
) -> Value:
    function = words.present(frame, function, node)

    def call(function: Value, positional: list[Value], keywords: Mapping[str, Value]) -> Value:
        return call_value(frame, function, positional, dict(keywords), node)

    if is_a(function, Overloads):
        return call(overload_for(frame, function, positional, keywords, node), positional, keywords)
    if is_a(function, Closure):
        return call_closure(frame, function, positional, keywords, node)
    if is_a(function, Bound):
        if not (name := function.tag.name):
            return call(function[0], [function[1], *positional], keywords)
        if name == "spawn" and positional:
            frame.hold(call(positional[0], positional[1:], keywords))
            return NONE
        if is_a(function[0], Drawing):
            return _draw(frame, name, function[0], positional, keywords, node)
        if methods.is_object(function[0]):
            return methods.call(frame, name, [function[0], *positional], keywords, node)
        if name == "tolist":
            return call(prelude.function(name), [function[0], *positional], keywords)
        return _call_method(frame, name, [function[0], *positional], keywords, node)
    if method := instances.method_of(frame, function, "__call__"):
        return call(method, [function, *positional], keywords)
    if not isinstance(function, Static):
        message = f"{frame.at(node).text} calls {describe(function)}"
        raise frame.refuse("unsupported", message, node, "call a function")
    _require_callable(frame, function, node)
    match target := function.value:
        case Snapshot() | Forward():
            return call_function(
                frame,
                target.snapshot if isinstance(target, Forward) else target,
                positional,
                keywords,
                node,
            )
        case ClassRef(name):
            return instances.construct(frame, name, positional, keywords, node)
        case generators.Step(take):
            return NONE if (result := take(positional[0])) is None else result
        case Intrinsic.NEW_CELL:
            return instances.new_cell(frame, node)
        case Intrinsic.MATCHED_FIELD:
            return instances.matched_field(frame, node, *positional)
    if isinstance(own := functions.FUNCTIONS.get(library_name(target) or ""), str):
        return call(prelude.function(own), positional, keywords)
    if own and (result := methods.checked(frame, own, positional, keywords, node)) is not None:
        return result  # type: ignore[no-any-return]
    return _call_library(frame, target, positional, keywords, node)


def _call_library(
    frame: Frame, target: object, positional: list[Value], keywords: dict[str, Value], node: Any
) -> Value:
    name = library_name(target) or ""
    if not library_calls.is_known(target):
        raise bad_call(frame, "a kernel does not take these", node)
    if name not in _TAKE_SEQUENCES:
        shows_dtype = "dtype" not in keywords and not (name in _MAKE_ARRAYS and positional[1:])
        positional = [
            value if name == "sureloop.draw" else protocols.plain(frame, value, node, shows_dtype)
            for value in positional
        ]
        keywords = {key: frame.plain(value, node) for key, value in keywords.items()}

    def call(positional: list[Value], keywords: dict[str, Value]) -> Value:
        run = partial(library_calls.call, frame, target, keywords=keywords, node=node)
        if frame.numba:
            return numba_types.call(frame, target, run, positional, node)
        if name not in _TAKE_UNIONS and not type_named(target):
            positional = [big_integers.as_int(frame.arithmetic(node), v) for v in positional]
        positional = exceptions.before_call(frame, name, positional, node)
        return exceptions.after_call(frame, name, positional, run(positional), node)

    if name in _TAKE_UNIONS:
        return call(positional, keywords)
    return _split(frame, call, positional, keywords, node)


def _draw(
    frame: Frame,
    name: str,
    generator: Value,
    positional: list[Value],
    keywords: dict[str, Value],
    node: Any,
) -> Value:
    def call(positional: list[Value], keywords: dict[str, Value]) -> Value:
        return library_calls.draw(frame, name, generator, positional, keywords, node)

    given = [frame.plain(value, node) for value in positional]
    return _split(frame, call, given, {k: frame.plain(v, node) for k, v in keywords.items()}, node)


def _split(
    frame: Frame,
    call: Callable[[list[Value], dict[str, Value]], Value],
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    def compute(values: list[Value]) -> Value:
        count = len(positional)
        return call(values[:count], dict(zip(keywords, values[count:], strict=True)))

    values = [*positional, *keywords.values()]
    return splitting.split(
        frame, compute, [discovery.of_items(frame, v, node) for v in values], node
    )


def _arguments(frame: Frame, node: ast.Call, name: str) -> tuple[list[Value], dict[str, Value]]:
    given, named = node.args, [keyword.value for keyword in node.keywords]
    as_array = name.startswith("numpy.") and name.removeprefix("numpy.") in _TAKE_CELLS
    if as_array and given and isinstance(given[0], ast.ListComp):
        first = read_comprehension(frame, given[0], True, _shows_dtype(name, node))
        values = [first, *tuples.spread(frame, given[1:] + named)]
    elif name == "builtins.tuple" and given and isinstance(given[0], tuples.Comprehension):
        items = frame.hold(frame.value(given[0].generators[0].iter))
        made = tuples.listed(frame, given[0], items, None, partial(read_comprehension, frame))
        values = [made or (), *tuples.spread(frame, given[1:] + named)]
    else:
        values = tuples.spread(frame, given + named)
    count = len(values) - len(named)
    keywords = zip((str(keyword.arg) for keyword in node.keywords), values[count:], strict=True)
    return values[:count], dict(keywords)


def _shows_dtype(name: str, node: ast.Call) -> bool:
    """Whether the result has the dtype that NumPy finds for a list."""
    is_given = any(keyword.arg == "dtype" for keyword in node.keywords)
    return name in _MAKE_ARRAYS and not is_given and not node.args[1:]


def _of_a_list(frame: Frame, items: Value, total: Value, node: ast.Call) -> Value:
    """The sum or mean of an empty list is an f64, whatever its items would have been."""
    is_plain = isinstance(node.args[0], ast.ListComp) and not node.args[1:] and not node.keywords
    if not (is_plain and frame.unit.binding and isinstance(items, ir.View)):
        return total
    has_items, at = build.compare("gt", items.shape[0], 0), frame.at(node)
    if not isinstance(total, SCALARS) or total.type.is_complex or frame.decide(has_items, node):
        return total
    total = frame.builder.hold(total)
    return unions.selected(has_items, total, convert(total, F64, at), at, frame.unify)


def _call_method(
    frame: Frame, name: str, positional: list[Value], keywords: dict[str, Value], node: Any
) -> Value:
    if (
        name in ("astype", "view")
        and positional[1:]
        and (dtype := times.timed_dtype(positional[1]))
    ):
        return times.timed(
            dtype, _call_method(frame, name, [positional[0], Static(np.int64)], keywords, node)
        )
    positional = [frame.plain(value, node) for value in positional]

    def call(positional: list[Value], keywords: dict[str, Value]) -> Value:
        run = partial(library_calls.call_method, frame, name, keywords=keywords, node=node)
        if frame.numba:
            return numba_types.method(frame, name, run, positional, node)
        return run(positional)

    return _split(
        frame, call, positional, {k: frame.plain(v, node) for k, v in keywords.items()}, node
    )


def _is_fold(name: str, node: ast.Call) -> bool:
    if name in ("builtins.sum", "math.prod"):
        keywords = [keyword.arg for keyword in node.keywords]
        return (len(node.args), keywords) in ((1, []), (2, []), (1, ["start"]))
    folds = name in ("builtins.min", "builtins.max", "builtins.any", "builtins.all")
    return folds and len(node.args) == 1 and not node.keywords
