"""From IR expressions to sets."""

from collections.abc import Sequence

import islpy as isl

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.intervals import contains, range_of
from sureloop.ir.nodes import Expr
from sureloop.ir.operations import CASTS, COMPARISONS, REQUIREMENTS
from sureloop.polyhedral import sets
from sureloop.polyhedral.sets import ALL, CONTEXT, NONE, PARAMETER, Points, name_of, number

_EXACT = ("min", "max", "minimum", "maximum", "select", "abs")
_SIGNED = ("add", "sub", "neg")
_LOGICAL = ("not", "both", "either", "and", "or", "select")
_OPPOSITE = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}


def is_affine(*roots: Expr) -> bool:
    """Whether a set can say exactly what the expressions mean, as integers or conditions."""
    return all(map(is_affine_node, walk.subexpressions(*roots)))


def is_affine_node(expr: Expr) -> bool:
    if isinstance(expr, ir.Load) or expr.type.is_float:
        return False
    if not isinstance(expr, ir.Op):
        return True
    name, source = expr.name, expr.args[0].type
    if expr.guard or source.is_float:
        return False
    if name in CASTS:
        return contains(range_of(expr.type), range_of(source))
    if expr.type.is_bool:
        return name in COMPARISONS or name in _LOGICAL
    if name in ("floordiv", "mod"):
        return bool(build.constant_of(expr.args[1]))
    scales = name == "mul" and any(isinstance(arg, ir.Const) for arg in expr.args)
    return name in _EXACT or (expr.type.kind == "i" and (scales or name in _SIGNED))


def if_it_passes(expr: Expr) -> Expr:
    """The value that an expression has when none of its guards fails."""

    def strip(part: Expr) -> Expr:
        if not isinstance(part, ir.Op) or not part.guard or not part.guard.raises:
            return part
        return part.args[0] if part.name in REQUIREMENTS else ir.Op(part.name, part.args, part.type)

    return walk.rewrite(expr, strip)


def points(condition: Expr, holds: bool = True) -> Points:
    """Where an affine condition holds, or where it does not."""
    match condition:
        case ir.Const(value):
            return ALL if bool(value) == holds else NONE
        case ir.Op("not", (operand,)):
            return points(operand, not holds)
        case ir.Op("cast", (operand,)):
            return points(operand, holds)
        case ir.Op("both" | "and" | "either" | "or" as name, (left, right)):
            a, b = points(left, holds), points(right, holds)
            return a & b if (name in ("both", "and")) == holds else a | b
        case ir.Op("select", (test, chosen, other)):
            a, b = points(chosen, holds), points(other, holds)
            then, otherwise = _sides(test)
            return (then & a) | (otherwise & b)
        case ir.Op(name, (left, right)):
            return relation(name if holds else _OPPOSITE[name], left, right)
    return relation("ge" if holds else "lt", condition, build.ONE)


def relation(name: str, left: Expr | int, right: Expr | int) -> Points:
    left, right = build.integer(left), build.integer(right)
    if name == "eq" and isinstance(right, ir.Op) and right.name == "floordiv":
        return relation("le", right, left) & relation("le", left, right)
    if name == "eq":
        return Points(_value(build.op("sub", left, right)).zero_set())
    if name == "ne":
        return relation("lt", left, right) | relation("gt", left, right)
    low, high = (left, right) if name in ("lt", "le") else (right, left)
    order = "lt" if name in ("lt", "gt") else "le"
    # Loop bounds have this form, which needs no case split.
    if isinstance(low, ir.Op) and low.name == "max":
        return sets.intersection(relation(order, part, high) for part in low.args)
    if isinstance(high, ir.Op) and high.name == "min":
        return sets.intersection(relation(order, low, part) for part in high.args)
    # A quotient on either side is multiplied out, since isl is much slower with one.
    strict = int(order == "lt")
    match low, high:
        case ir.Op("floordiv", (dividend, ir.Const(int(divisor)))), _ if divisor > 0:
            return relation("lt", dividend, build.scale(build.add(high, 1 - strict), divisor))
        case _, ir.Op("floordiv", (dividend, ir.Const(int(divisor)))) if divisor > 0:
            return relation("le", build.scale(build.add(low, strict), divisor), dividend)
    gap = build.op("sub", high, low)
    return Points(_value(build.op("sub", gap, 1) if order == "lt" else gap).nonneg_set())


def between(start: Expr, value: Expr, stop: Expr) -> Points:
    return relation("le", start, value) & relation("lt", value, stop)


def equal(left: Sequence[Expr], right: Sequence[Expr]) -> Points:
    return sets.intersection(relation("eq", a, b) for a, b in zip(left, right, strict=True))


def _value(expr: Expr) -> isl.PwAff:
    terms = build.linear_terms(expr)
    constant = terms.pop(build.ONE, 0)
    plain = [term for term in terms if isinstance(term, ir.Var)]
    space = isl.Space.params_alloc(CONTEXT, len(plain))
    for at, var in enumerate(plain):
        space = space.set_dim_name(PARAMETER, at, name_of(var))
    linear = isl.Aff.zero_on_domain(isl.LocalSpace.from_space(space))
    for at, var in enumerate(plain):
        linear = linear.set_coefficient_val(PARAMETER, at, number(terms.pop(var)))
    total = isl.PwAff.from_aff(linear.set_constant_val(number(constant)))
    for term, coefficient in terms.items():
        total = total.add(_term(term).scale_val(number(coefficient)))
    return total


def _term(expr: Expr) -> isl.PwAff:
    if isinstance(expr, ir.Const):
        return _value(build.integer(int(expr.value)))
    assert isinstance(expr, ir.Op)
    name, args = expr.name, expr.args
    if expr.type.is_bool:
        return _choice(expr, build.ONE, build.ZERO)
    match name:
        case "cast":
            return _value(args[0])
        case "select":
            return _choice(*args)
        case "abs":
            return _value(args[0]).max(_value(args[0]).neg())
        case "min" | "minimum":
            return _value(args[0]).min(_value(args[1]))
        case "max" | "maximum":
            return _value(args[0]).max(_value(args[1]))
        case "floordiv" | "mod":
            divisor, dividend = build.constant_of(args[1]), _value(args[0])
            assert divisor
            signed = dividend if divisor > 0 else dividend.neg()
            quotient = signed.scale_down_val(number(abs(divisor))).floor()
            if name == "floordiv":
                return quotient
            return dividend.sub(quotient.scale_val(number(divisor)))
    assert name in (*_SIGNED, "mul")
    return _value(build.op(name, *args))


def _choice(condition: Expr, chosen: Expr, other: Expr) -> isl.PwAff:
    then, otherwise = _sides(condition)
    first = _value(chosen).intersect_params(then.raw)
    return first.union_add(_value(other).intersect_params(otherwise.raw))


def _sides(condition: Expr) -> tuple[Points, Points]:
    """Reading each condition twice would take exponential time for a chain of choices."""
    then, parts = points(condition), walk.subexpressions(condition)
    is_chain = any(isinstance(part, ir.Op) and part.name == "select" for part in parts)
    return then, ALL - then if is_chain else points(condition, False)
