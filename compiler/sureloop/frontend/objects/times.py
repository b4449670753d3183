"""`datetime64` and `timedelta64`, as integers that count a unit. NumPy says which results have."""

import ast
import operator
from typing import Any

import numpy as np

from sureloop.capture.groups import Opaque, Timed, opaque
from sureloop.frontend.building.conversions import convert, make, select
from sureloop.frontend.building.tags import is_a
from sureloop.frontend.building.values import ARRAYS, Static, Value, describe
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise
from sureloop.ir import build, operations
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, F64, I64

NOT_A_TIME = ir.Const(I64.lowest, I64)
_CALENDAR = ("Y", "M")  # whose lengths in other units vary


def timed(dtype: Any, counts: Value) -> Opaque:
    return opaque(Timed(np.dtype(dtype)), [counts])


def timed_dtype(value: Value) -> "np.dtype[Any] | None":
    given = value.value if isinstance(value, Static) else None
    is_spelt = isinstance(given, str) and given.lstrip("<").startswith(
        ("datetime64", "timedelta64", "M8", "m8")
    )
    dtype = np.dtype(str(given)) if is_spelt else given
    return dtype if isinstance(dtype, np.dtype) and dtype.kind in "mM" else None


def _factor(frame: Frame, own: "np.dtype[Any]", unit: tuple[str, int], node: ast.AST) -> int:
    """How many of the unit one of its own is."""
    mine = np.datetime_data(own)
    if mine == unit or mine[0] == "generic":
        return 1
    steps = [np.timedelta64(1, each) for each in (mine, unit)]  # type: ignore[arg-type]
    if (mine[0] in _CALENDAR) != (unit[0] in _CALENDAR) or steps[0] % steps[1]:
        message = f"{frame.at(node).text} converts {own} to a unit that does not divide it"
        raise frame.refuse("unsupported", message, node, "convert it outside the kernel")
    return int(steps[0] // steps[1])


def in_unit(frame: Frame, value: Value, dtype: "np.dtype[Any]", node: ast.AST) -> Value:
    """Its counts, as a store to an array of that dtype makes them."""
    if not is_a(value, Timed):
        return value
    factor = ir.Const(_factor(frame, value.tag.dtype, np.datetime_data(dtype), node), I64)

    def scaled(count: Expr) -> Expr:
        count = frame.builder.hold(count)
        return select(is_missing(count), count, frame.arithmetic(node).binary("mul", count, factor))

    return value[0] if factor.value == 1 else elementwise.apply(frame, scaled, [value[0]], node)


def is_missing(count: Expr) -> Expr:
    return make("eq", (count, NOT_A_TIME), BOOL.strong)


def operate(frame: Frame, name: str, left: Value, right: Value, node: ast.AST) -> Value:
    def specimen(value: Value) -> Any:
        if is_a(value, Timed):
            return np.ones((), np.int64).view(value.tag.dtype)[()]
        return elementwise.type_and_shape(frame, value, node)[0].constructor(1)

    models, calculus = [specimen(left), specimen(right)], frame.arithmetic(node)
    try:
        model = getattr(operator, {"div": "truediv"}.get(name, name))(*models)
    except (TypeError, AttributeError):
        model = None
    are_timed = [is_a(side, Timed) for side in (left, right)]
    is_whole = all(
        own or isinstance(m, int | np.integer) for own, m in zip(are_timed, models, strict=True)
    )
    if (
        model is None
        or not is_whole
        or name == "mod"
        or (name in ("div", "floordiv") and not all(are_timed))
    ):
        message = (
            f"{frame.at(node).text} of {describe(left)} and {describe(right)} is not supported"
        )
        raise frame.refuse("unsupported", message, node, "compute with .astype(np.int64)")
    common = (
        (models[0] - models[0] + (models[1] - models[1])).dtype
        if all(are_timed)
        else models[are_timed[1]].dtype
    )

    def cell(*given: Expr) -> Expr:
        counts = [frame.builder.hold(convert(count, I64, calculus.at)) for count in given]
        missing = frame.builder.hold(
            build.any_of(is_missing(c) for c, own in zip(counts, are_timed, strict=True) if own)
        )
        if name in operations.COMPARISONS:
            return select(
                missing, ir.Const(name == "ne", BOOL.strong), calculus.compare(name, *counts)
            )
        absent = {"div": ir.Const(float("nan"), F64), "floordiv": ir.Const(0, I64)}.get(
            name, NOT_A_TIME
        )
        return select(missing, absent, calculus.binary(name, *counts))

    counts = elementwise.apply(
        frame, cell, [in_unit(frame, side, common, node) for side in (left, right)], node
    )
    return timed(model.dtype, counts) if model.dtype.kind in "mM" else counts


def shape_of(value: Opaque) -> tuple[Expr, ...]:
    return value[0].shape if isinstance(value[0], ARRAYS) else ()
