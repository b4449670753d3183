"""What an operation costs, roughly, in additions."""

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT

_MATHS = {
    **dict.fromkeys(("exp", "exp2", "expm1", "log", "tanh", "hypot", "fmod"), 20),
    **dict.fromkeys(("log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos"), 30),
    **dict.fromkeys(("sinh", "cosh"), 30),
    **dict.fromkeys(("atan", "atan2", "erf"), 40),
    **dict.fromkeys(("asinh", "acosh", "atanh", "cbrt", "erfc"), 60),
    "pow": 80,
}


def cost_by_name(name: str) -> int | None:
    """Of a costly operation whose operands do not matter."""
    if name in ("div", "ratio", "sqrt"):
        return 8
    return _MATHS.get(name)


def operation_cost(expr: Expr) -> float:
    """Of one node. Index arithmetic is free, as compilers fold it into addresses."""
    if isinstance(expr, ir.Load):
        return 1 if expr.indices else 0
    if not isinstance(expr, ir.Op):
        return 0
    if cost := cost_by_name(expr.name):
        return cost
    if expr.name in ("floordiv", "mod"):
        return 25 if expr.type.is_float else 4 if isinstance(expr.args[1], ir.Const) else 25
    return 3 if expr.guard else 0 if expr.type == INT else 1
