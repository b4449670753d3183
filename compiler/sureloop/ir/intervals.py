"""The least and greatest value that an integer expression can take, found without a solver."""

from collections.abc import Callable

import numpy as np

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import Type

Interval = tuple[int, int]
Ranges = Callable[[ir.Var], Interval]


def range_of(type: Type) -> Interval:
    return type.lowest, type.highest


def contains(outer: Interval, inner: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def hull(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def interval(expr: Expr, ranges: Ranges) -> Interval:
    """Of an expression of the program, whose value always fits its type."""
    whole = range_of(expr.type)
    match expr:
        case ir.Const(value):
            return int(value), int(value)
        case ir.Var():
            return ranges(expr)
        case ir.Load(array):
            limit = whole[1] if array.bound is None else interval(array.bound, ranges)[1]
            return whole if array.bound is None else (0, min(limit, whole[1]))
    if any(arg.type.is_float for arg in expr.args):
        return whole
    found = combine(expr.name, [interval(arg, ranges) for arg in expr.args])
    return found if found and contains(whole, found) else whole


def combine(name: str, operands: list[Interval]) -> Interval | None:
    """Of an operation on unbounded integers, if anything is known."""
    (a, b), (c, d) = operands[0], operands[-1]
    match name:
        case "add":
            return a + c, b + d
        case "sub":
            return a - d, b - c
        case "neg":
            return -b, -a
        case "invert":
            return -b - 1, -a - 1
        case "mul":
            return _span(a * c, a * d, b * c, b * d)
        case "abs":
            return max(a, -b, 0), max(-a, b)
        case "sign":
            return -1, 1
        case "min" | "minimum":
            return min(a, c), min(b, d)
        case "max" | "maximum":
            return max(a, c), max(b, d)
        case "select":
            return hull(*operands[1:])
        case "cast" | "nonzero":
            return a, b
        case "within":
            return max(a, operands[1][0]), min(b, d)
        case "floordiv" if c > 0 or d < 0:
            return _span(a // c, a // d, b // c, b // d)
        case "floordiv":
            return (0, b) if a >= 0 and c >= 0 else (-max(-a, b), max(-a, b))
        case "mod":
            return min(c + 1, 0), max(d - 1, 0)
        case "and" if a >= 0 or c >= 0:
            return 0, min(high for low, high in operands if low >= 0)
        case "or" | "xor" if a >= 0 and c >= 0:
            return 0, (1 << max(b, d).bit_length()) - 1
        case "and" | "or" | "xor":
            limit = 1 << max(~a, b, ~c, d).bit_length()
            return -limit, limit - 1
        case "shr" if c >= 0:
            return _span(*(x >> min(count, 128) for x in (a, b) for count in (c, d)))
        case "shl" if c >= 0 and d < 128:
            return _span(a << c, a << d, b << c, b << d)
        case "pow" if a >= 0 and c >= 0 and d < 128:
            return min(a, 1), max(b**d, 1)
    return None


def _span(*values: int) -> Interval:
    return min(values), max(values)


def table_range(array: ir.Array) -> Interval:
    """Of an integer array's elements: those of a constant table are known."""
    if not array.contents:
        return range_of(array.type)
    values = np.frombuffer(array.contents, array.type.dtype)
    return int(values.min()), int(values.max())


def of_any_value(expr: Expr) -> Interval:
    """Whatever its vars and cells hold."""
    return interval(expr, lambda var: range_of(var.type))
