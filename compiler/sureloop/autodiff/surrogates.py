"""A library function's value, with the formula that is differentiated in its place.

An implementation has special cases, whose slopes are not the function's. So where a kernel is read
to be differentiated, the frontend pairs it with a surrogate: a formula that equals the function
all around the point, on whichever branch it takes. Derivatives of every order then come out right.

    y = with_surrogate(maximum(a, b) + log1p(exp(-abs(a - b))), high + log1p(exp(low - high)))

The pair lasts until the last derivative has been taken, and then only the value is left.
"""

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

WITH_SURROGATE = "with_surrogate"


def with_surrogate(value: Expr, surrogate: Expr) -> Expr:
    return ir.Op(WITH_SURROGATE, (value, surrogate), value.type)


def without_surrogate(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, ir.Op) and expr.name == WITH_SURROGATE else expr
