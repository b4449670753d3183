"""The value of an integer or Boolean expression that reads no memory, on unbounded integers."""

from collections.abc import Callable

from sureloop.ir import nodes as ir
from sureloop.ir import operations
from sureloop.ir.nodes import Expr


def evaluate(expr: Expr, value_of: Callable[[ir.Var], int], strict: bool = False) -> int:
    """Only a cast wraps. A negative count or power is taken as 0, or if `strict` is a `Failure`."""
    if not isinstance(expr, ir.Op):
        assert not isinstance(expr, ir.Load)
        return value_of(expr) if isinstance(expr, ir.Var) else int(expr.value)
    values = [evaluate(arg, value_of, strict) for arg in expr.args]
    if expr.name in operations.CASTS:
        return int(operations.apply(expr.name, values, expr.args[0].type, expr.type, False))
    if expr.name in ("shl", "shr", "pow") and values[1] < 0:
        if strict:
            raise operations.Failure
        values[1] = 0
    return int(operations.unbounded(expr.name, values))
