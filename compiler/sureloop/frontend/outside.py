"""Turns a snapshot's globals and the signature's formulas into values."""

from collections.abc import Callable, Mapping

import numpy as np

from sureloop.frontend import arrays
from sureloop.frontend.conversions import literal
from sureloop.frontend.frame import Frame
from sureloop.frontend.values import Static, Value
from sureloop.ir import build
from sureloop.ir.nodes import Expr
from sureloop.language.groups import like
from sureloop.language.sizes import Combination, Extent, Formula, Size
from sureloop.language.types import type_named

_OPERATIONS = {"+": "add", "-": "sub", "*": "mul", "//": "floordiv"}


def formula(
    extent: Extent,
    sizes: Mapping[str, Expr],
    combine: Callable[[str, Expr, Expr], Expr] = build.op,
) -> Expr:
    """By default with no guards, which suits the axes: a call's entry has evaluated those."""
    if isinstance(extent, Combination):
        left, right = (formula(side, sizes, combine) for side in (extent.left, extent.right))
        return combine(_OPERATIONS[extent.operator], left, right)
    if isinstance(extent, Size):
        return sizes[extent.name]
    assert isinstance(extent, int)
    return build.integer(extent)


def thaw(
    frame: Frame, frozen: object, name: str, combine: Callable[[str, Expr, Expr], Expr]
) -> Value:
    if isinstance(frozen, tuple):
        return like(frozen, (thaw(frame, item, name, combine) for item in frozen))
    if isinstance(frozen, Formula):
        return formula(frozen, frame.unit.sizes, combine)
    if isinstance(frozen, np.ndarray):
        return arrays.table(frame, frozen, name)
    if type := type_named(frozen.__class__):
        return literal(frozen.item() if isinstance(frozen, np.generic) else frozen, type)  # type: ignore[arg-type]
    return Static(frozen)
