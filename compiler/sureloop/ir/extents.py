"""Between a signature's formulas and integer expressions. A var stands for its name."""

from collections.abc import Callable, Mapping

from sureloop.capture.binding import Condition
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.sizes import Combination, Extent, Size
from sureloop.language.types import INT

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "floordiv": "//"}
_OPERATIONS = {sign: name for name, sign in _SIGNS.items()}


def extent_of(expr: Expr) -> "Extent | None":
    match expr := build.tidy(expr):
        case ir.Const(int(value)):
            return value
        case ir.Var(name):
            return Size(name)
        case ir.Op("cast", (operand,)) if operand.type.is_integer and expr.type.bits == 64:
            return extent_of(operand)
        case ir.Op("mod", (left, right)):
            whole = build.product(right, build.op("floordiv", left, right))
            return extent_of(build.subtract(left, whole))
        case ir.Op(name, (left, right)) if name in _SIGNS and not expr.guard:
            if name == "floordiv" and (build.constant_of(right) or 0) <= 0:
                return None
            first, second = extent_of(left), extent_of(right)
            if first is not None and second is not None:
                return Combination(_SIGNS[name], first, second)
    return None


def condition_of(gap: Expr, is_needed: bool) -> Condition | None:
    """That the gap is not negative."""
    terms = build.linear_terms(gap)
    is_strict = terms.get(build.ONE) == -1
    terms[build.ONE] = terms.get(build.ONE, 0) + is_strict
    left, right = (
        extent_of(build.from_terms({term: sign * n for term, n in terms.items() if sign * n > 0}))
        for sign in (1, -1)
    )
    if left is None or right is None or any(abs(n) > INT.highest for n in terms.values()):
        return None
    return Condition(left, ">" if is_strict else ">=", right, is_needed)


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
