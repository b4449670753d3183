"""What an operation costs, roughly, in additions."""

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.operations import APPROXIMATE
from sureloop.language.types import INT

# With their costs. The rest call the C library, one lane at a time.
INLINE_MATHS = {
    **dict.fromkeys(("exp", "exp2", "expm1", "log", "tanh", "hypot"), 20),
    **dict.fromkeys(("log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos"), 30),
    **dict.fromkeys(("atan", "atan2", "erf"), 40),
    "pow": 80,
}
LIBRARY_MATHS = {*APPROXIMATE, "pow", "erf", "erfc", "fmod"}.difference(INLINE_MATHS)


def cost_by_name(name: str) -> int | None:
    """Of a costly operation whose operands do not matter."""
    if name in ("div", "ratio", "sqrt"):
        return 8
    return 60 if name in LIBRARY_MATHS else INLINE_MATHS.get(name)


def operation_cost(expr: Expr) -> float:
    """Of one node. Index arithmetic is free, as compilers fold it into addresses."""
    if isinstance(expr, ir.Load):
        return 1 if expr.indices else 0
    if not isinstance(expr, ir.Op):
        return 0
    if cost := cost_by_name(expr.name):
        return cost
    if expr.name in ("floordiv", "mod"):
        return 60 if expr.type.is_float else 4 if isinstance(expr.args[1], ir.Const) else 25
    return 3 if expr.guard else 0 if expr.type == INT else 1
