"""Calls of functions under Numba's `jit`, `vectorize` and `guvectorize`.

A signature converts the arguments and the result. From plain Python, a number comes back as one of
Python's own, so an f32 becomes a `float`.
"""

import ast
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from sureloop.capture.groups import Opaque, like
from sureloop.capture.numba import ArrayOf, Declared, NumbaHelper, NumbaSignature
from sureloop.errors import Refusal
from sureloop.frontend.building.conversions import convert, make
from sureloop.frontend.building.values import ARRAYS, NONE, SCALARS, Union, Value
from sureloop.frontend.flow import splitting
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.numbers import unions
from sureloop.frontend.python import numba_types
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BIG_INT, BOOL, I64, INT, U64, Type, promote

Read = Callable[[list[Value]], Value]  # the helper's body, on a value for each parameter


def call(
    frame: Frame, helper: NumbaHelper, name: str, read: Read, given: list[Value], node: ast.AST
) -> Value:
    if helper.decorator == "overload":
        message = f"{name} has a Numba @overload, which Numba would run in its place"
        raise frame.refuse("unsupported", message, node, "write it under numba.njit")
    kinds = {"jit": _jit, "vectorize": _vectorize, "guvectorize": _guvectorize}
    compute = partial(kinds[helper.decorator], frame, helper, name, read, node)
    return splitting.split(frame, compute, [_unboxed(frame, v, helper, node) for v in given], node)


def _unboxed(frame: Frame, value: Value, helper: NumbaHelper, node: ast.AST) -> Value:
    if isinstance(value, tuple):
        return like(value, (_unboxed(frame, item, helper, node) for item in value))
    is_jit = helper.decorator == "jit"
    if isinstance(value, Union) and is_jit:
        is_alike = len({case.type.strong for case in value.cases}) == 1
        return value.merged if is_alike and value.merged.type != BIG_INT else value
    if not isinstance(value, SCALARS) or value.type != BIG_INT:
        return value
    # Numba types a Python int by its value.
    held, at = frame.builder.hold(make("cast", (value,), U64)), frame.at(node)
    fits = make("le", (held, ir.Const(INT.highest, U64)), BOOL)
    return unions.selected(fits, make("cast", (held,), I64), held, at)


def boxed(frame: Frame, value: Value, node: ast.AST) -> Value:
    if isinstance(value, tuple) and not isinstance(value, Opaque):
        return like(value, (boxed(frame, item, node) for item in value))
    if not isinstance(value, SCALARS) or value.type.weak:
        return value
    return convert(value, BIG_INT if value.type == U64 else value.type.python, frame.at(node))


def _no_match(frame: Frame, name: str, node: ast.AST) -> Refusal:
    message = f"no one signature that Numba has for {name} suits these arguments"
    return frame.refuse("bad-call", message, node, "convert them to a signature's types")


def _jit(
    frame: Frame, helper: NumbaHelper, name: str, read: Read, node: ast.AST, given: list[Value]
) -> Value:
    if not helper.signatures:
        result = read(given)
    else:
        rated = [
            (rating, signature)
            for signature in helper.signatures
            if (rating := numba_types.distance(tuple(given), signature.parameters))
        ]
        nearest = [s for rating, s in rated if rating == min(rating for rating, _ in rated)]
        if len(nearest) != 1:
            raise _no_match(frame, name, node)
        result = _as_signed(frame, nearest[0], name, read, given, node)
    return result if frame.numba else boxed(frame, result, node)


def _as_signed(
    frame: Frame,
    signature: NumbaSignature,
    name: str,
    read: Read,
    given: list[Value],
    node: ast.AST,
) -> Value:
    values = numba_types.as_declared(frame, tuple(given), signature.parameters, "an argument", node)
    assert isinstance(values, tuple)
    result = read(list(values))
    return numba_types.as_declared(frame, result, signature.result, f"what {name} returns", node)


def _cell_type(declared: Declared) -> Type:
    type = declared.type if isinstance(declared, ArrayOf) else declared
    assert isinstance(type, Type)
    return type


def _loop_for(
    frame: Frame, helper: NumbaHelper, name: str, given: list[Value], node: ast.AST
) -> NumbaSignature:
    """As NumPy chooses: the first to which every input converts safely."""
    own = [
        elementwise.type_of(v) if isinstance(v, ARRAYS) else frame.number(v, node).type
        for v in given
    ]
    common = reduce(promote, own).strong
    types = [common if type.weak and not frame.numba else type.strong for type in own]
    for signature in helper.signatures:
        pairs = zip(types, map(_cell_type, signature.parameters), strict=False)
        if all(np.can_cast(mine.dtype, wanted.dtype) for mine, wanted in pairs):
            return signature
    raise _no_match(frame, name, node)


def _vectorize(
    frame: Frame, helper: NumbaHelper, name: str, read: Read, node: ast.AST, given: list[Value]
) -> Value:
    signature = _loop_for(frame, helper, name, given, node) if helper.signatures else None

    def cell(*numbers: Expr) -> Expr:
        values = list[Value](numbers)
        result = (
            _as_signed(frame, signature, name, read, values, node) if signature else read(values)
        )
        number = frame.number(result, node)
        return convert(number, number.type.strong, frame.at(node))

    # Its body may fail or loop, so each cell is computed once, and now.
    return elementwise.in_memory(elementwise.apply(frame, cell, given, node))


def _guvectorize(
    frame: Frame, helper: NumbaHelper, name: str, read: Read, node: ast.AST, given: list[Value]
) -> Value:
    """An output that is not given is None. One with no axes of its own is seen as one cell."""
    count = len(helper.axes) - helper.outputs
    inputs, outputs = given[:count], given[count:]
    types: list[Type | None] = [None] * len(given)
    as_cell = [k < count for k in range(len(given))]
    if helper.signatures:
        declared = _loop_for(frame, helper, name, inputs, node).parameters
        types, as_cell = [*map(_cell_type, declared)], [isinstance(d, Type) for d in declared]
    views = [_view(frame, value, type, node) for value, type in zip(inputs, types, strict=False)]
    sizes: dict[str, Expr] = {}
    outers = [_outer(frame, *pair, sizes, node) for pair in zip(views, helper.axes, strict=False)]
    shape = elementwise.common_shape(frame, outers)
    for value, axes, type in zip(outputs, helper.axes[count:], types[count:], strict=True):
        if value == NONE and type and sizes.keys() >= set(axes):
            value = arrays.temporary(
                frame, [*shape, *map(sizes.__getitem__, axes)], type, node, name
            )
        if not isinstance(value, ir.View) or type not in (None, value.cell.type):
            raise _no_match(frame, name, node)
        if any(
            frame.unit.storage.original(v.cell.array)
            is frame.unit.storage.original(value.cell.array)
            for v in views
        ):
            message = f"an output of {name} may overlap another argument"
            raise frame.refuse("overlapping-arguments", message, node, "pass a copy of the input")
        views.append(value)
        outers.append(_outer(frame, value, axes, sizes, node))
    places = [elementwise.stretching(frame, outer, shape, node)[0] for outer in outers]
    with elementwise.loops(frame, shape, node) as at:
        read(
            [
                _core(frame, v, place(at), cell, node)
                for v, place, cell in zip(views, places, as_cell, strict=True)
            ]
        )
    results = [
        view.cell if value == NONE and not view.shape else view
        for value, view in zip(outputs, views[count:], strict=True)
    ]
    return tuple(results) if results[1:] else results[0] if results else NONE


def _view(frame: Frame, value: Value, type: Type | None, node: ast.AST) -> ir.View:
    cells = numba_types.cast(frame, value, type, node) if type else value
    return (
        cells
        if isinstance(cells, ir.View)
        else elementwise.formula(frame, cells, node).keep("temporary")
    )


def _outer(
    frame: Frame, view: ir.View, axes: tuple[str, ...], sizes: dict[str, Expr], node: ast.AST
) -> tuple[Expr, ...]:
    """The lengths that are looped over. The others give `sizes`, or must match them."""
    if (count := len(view.shape) - len(axes)) < 0:
        message = f"an argument of {frame.at(node).text} has fewer axes than its layout"
        raise frame.refuse("wrong-rank", message, node, "match the layout that Numba was given")
    for axis, length in zip(axes, view.shape[count:], strict=True):
        elementwise.require_equal(frame, sizes.setdefault(axis, length), length, node, or_one=False)
    return view.shape[:count]


def _core(frame: Frame, view: ir.View, at: tuple[Expr, ...], as_cell: bool, node: ast.AST) -> Value:
    axes, shape = view.axes[len(at) :], view.shape[len(at) :]
    cell = arrays.cell_at(view, (*at, *axes), frame.at(node))
    if axes:
        return ir.View(cell, axes, shape)
    return cell if as_cell else ir.View(cell, (ir.Var("only"),), (ir.Const(1, INT),))
