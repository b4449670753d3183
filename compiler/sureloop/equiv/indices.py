"""Affine expressions, as Z3's unbounded integers and its bools."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import z3

from sureloop.equiv.arithmetic import Term
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.operations import CASTS, COMPARISONS

Values = Mapping[ir.Var, Term]

_RULES: dict[str, Callable[..., Term]] = {
    **{name: getattr(operator, name) for name in (*COMPARISONS, "add", "sub", "mul", "neg")},
    **dict.fromkeys(("min", "minimum"), lambda a, b: z3.If(a <= b, a, b)),
    **dict.fromkeys(("max", "maximum"), lambda a, b: z3.If(a >= b, a, b)),
    **dict.fromkeys(CASTS, lambda a: a),
    "abs": lambda a: z3.If(a < 0, -a, a),
}
_LOGIC = {"not": z3.Not, "both": z3.And, "and": z3.And, "either": z3.Or, "or": z3.Or}


def number(expr: Expr, values: Values, context: Any) -> Term:
    term = _term(expr, values, context)
    return z3.If(term, z3.IntVal(1, context), z3.IntVal(0, context)) if z3.is_bool(term) else term


def truth(expr: Expr, values: Values, context: Any) -> Term:
    term = _term(expr, values, context)
    return term if z3.is_bool(term) else term != 0


def _term(expr: Expr, values: Values, context: Any) -> Term:
    if isinstance(expr, ir.Const):
        return z3.IntVal(int(expr.value), context)
    if isinstance(expr, ir.Var):
        return values[expr]
    assert isinstance(expr, ir.Op)
    if expr.name in _LOGIC:
        return _LOGIC[expr.name](*(truth(arg, values, context) for arg in expr.args))
    if expr.name == "select":
        sides = (number(side, values, context) for side in expr.args[1:])
        return z3.If(truth(expr.args[0], values, context), *sides)
    args = [number(arg, values, context) for arg in expr.args]
    if expr.name not in ("floordiv", "mod"):
        return _RULES[expr.name](*args)
    divisor = build.constant_of(expr.args[1])
    assert divisor
    quotient = args[0] / divisor if divisor > 0 else -args[0] / -divisor
    return quotient if expr.name == "floordiv" else args[0] - quotient * divisor
