"""Call expressions: what is called, and the values of its arguments, in Python's order."""

import ast
from collections.abc import Callable
from functools import partial

import numpy as np

from sureloop.capture.snapshot import Snapshot, dotted_name, library_name
from sureloop.capture.watch import Hidden
from sureloop.frontend.building.conversions import convert
from sureloop.frontend.building.values import NONE, SCALARS, Static, Value, describe
from sureloop.frontend.flow import discovery, splitting, tuples
from sureloop.frontend.frame import Frame
from sureloop.frontend.inference import effects
from sureloop.frontend.numbers import big_integers, unions
from sureloop.frontend.python import generators, library_calls, numba_types
from sureloop.frontend.python.helpers import bad_call, call_function
from sureloop.frontend.python.unsupported import unsupported
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.language.types import F64, type_named

_TAKE_CELLS = ("array", "asarray", "stack", "sum", "mean", "min", "max", "argmin", "argmax")
_TAKE_UNIONS = {
    "sureloop.parallel",
    *(f"builtins.{name}" for name in ("min", "max", "range", "len", "tuple", "list")),
    *(f"builtins.{name}" for name in ("enumerate", "zip", "reversed")),
}


def read_call(frame: Frame, node: ast.Call) -> Value:
    if nameless := next((keyword for keyword in node.keywords if keyword.arg is None), None):
        raise unsupported(frame, ast.copy_location(ast.Starred(nameless.value), nameless))
    if isinstance(node.func, ast.Attribute) and _is_method(frame, node.func):
        return _call_method(frame, node.func, node)
    function = frame.value(node.func)
    target = function.value if isinstance(function, Static) else None
    name = library_name(target) or ""
    if isinstance(target, generators.Step):
        result = target.take(frame.value(node.args[0]))
        return NONE if result is None else result
    if name == "math.fsum":
        if len(node.args) != 1 or node.keywords:
            raise bad_call(frame, "it takes one positional argument", node)
        return generators.exact_fold(frame, node)
    if _is_fold(name, node):
        start = [*node.args[1:], *(keyword.value for keyword in node.keywords)]
        return generators.fold(frame, name.partition(".")[2], node, start[0] if start else None)

    if not library_calls.is_known(target) and not isinstance(target, Snapshot):
        message = f"{ast.unparse(node.func)} is {describe(function)}, which a kernel cannot call"
        fix = "see the table of functions, or write it as loops"
        raise frame.refuse(
            "unsupported",
            f"{name} is not supported in a kernel" if name else message,
            node.func,
            fix,
        )
    positional, keywords = _arguments(frame, [], node, name)
    if isinstance(target, Snapshot):
        if effects.is_overlooked(frame.snapshot, node, target):
            message = f"{ast.unparse(node.func)} may store, and has the name of an array's method"
            raise frame.refuse("unsupported", message, node.func, "rename the field")
        return call_function(frame, target, positional, keywords, node)

    def call(positional: list[Value], keywords: dict[str, Value]) -> Value:
        run = partial(library_calls.call, frame, target, keywords=keywords, node=node)
        if frame.numba:
            return numba_types.call(frame, target, run, positional, node)
        if name not in _TAKE_UNIONS and not type_named(target):
            positional = [big_integers.as_int(frame.arithmetic(node), v) for v in positional]
        return run(positional)

    if name in _TAKE_UNIONS:
        return call(positional, keywords)
    result = _split(frame, call, positional, keywords, node)
    is_total = name in ("numpy.sum", "numpy.mean") and node.args
    return _of_a_list(frame, positional[0], result, node) if is_total else result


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


def _arguments(
    frame: Frame, first: list[ast.expr], node: ast.Call, name: str = ""
) -> tuple[list[Value], dict[str, Value]]:
    given, named = [*first, *node.args], [keyword.value for keyword in node.keywords]
    as_array = name.startswith("numpy.") and name.removeprefix("numpy.") in _TAKE_CELLS
    is_listed = as_array or name in ("builtins.tuple", "builtins.list")
    if is_listed and given and isinstance(given[0], tuples.Comprehension):
        if as_array and isinstance(given[0], ast.GeneratorExp):
            raise unsupported(frame, given[0])
        values = [
            tuples.listed(frame, given[0], frame.bind, as_array, _shows_dtype(name, node)),
            *tuples.spread(frame, given[1:] + named),
        ]
    else:
        values = tuples.spread(frame, given + named)
    count = len(values) - len(named)
    keywords = zip((str(keyword.arg) for keyword in node.keywords), values[count:], strict=True)
    return values[:count], dict(keywords)


def _shows_dtype(name: str, node: ast.Call) -> bool:
    """Whether the result has the dtype that NumPy finds for a list."""
    is_given = any(keyword.arg == "dtype" for keyword in node.keywords)
    return name in ("numpy.array", "numpy.asarray") and not is_given and not node.args[1:]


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


def _is_method(frame: Frame, node: ast.Attribute) -> bool:
    """Otherwise it is a function of a module, or of some other global."""
    owner = frame.snapshot.outside.get(dotted_name(node.value) or "", np.zeros(()))
    is_value = isinstance(owner, np.ndarray | np.generic | complex | Hidden)
    return is_value and node.attr in library_calls.METHODS


def _call_method(frame: Frame, method: ast.Attribute, node: ast.Call) -> Value:
    positional, keywords = _arguments(frame, [method.value], node)

    def call(positional: list[Value], keywords: dict[str, Value]) -> Value:
        run = partial(library_calls.call_method, frame, method, keywords=keywords, node=node)
        if frame.numba:
            return numba_types.method(frame, method.attr, run, positional, node)
        return run(positional)

    return _split(frame, call, positional, keywords, node)


def _is_fold(name: str, node: ast.Call) -> bool:
    if name in ("builtins.sum", "math.prod"):
        keywords = [keyword.arg for keyword in node.keywords]
        return (len(node.args), keywords) in ((1, []), (2, []), (1, ["start"]))
    folds = name in ("builtins.min", "builtins.max", "builtins.any", "builtins.all")
    return folds and len(node.args) == 1 and not node.keywords
