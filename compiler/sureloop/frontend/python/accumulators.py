"""The steps of an accumulator, such as `total += x[i]` or `h = h * 31 + x[i]`.

`total = 0` looks like an integer with room to grow, but the first u8 that is added makes it a u8.
Python warns when that wraps, and a kernel raises.
"""

import ast
from dataclasses import replace

import numpy as np

from sureloop.frontend.building.conversions import make, within
from sureloop.frontend.building.values import NUMBERS, SCALARS, Union, Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.numbers import unions
from sureloop.ir import build, polynomials
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import I64, INT, Type, promote

_STEPS = (ast.Add, ast.Sub, ast.Mult)


def note(frame: Frame, statement: ast.stmt) -> None:
    """Records which of a statement's operators are steps, before it is read."""
    match statement:
        case ast.AugAssign(ast.Name(name), operator):
            steps: list[ast.AST] = [statement] * isinstance(operator, _STEPS)
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if value:
            if (path := _path_to(name, value)) is None:
                frame.accumulators.discard(name)
            steps = path or []
        case _:
            return
    held = frame.names.get(name)
    if steps and isinstance(held, NUMBERS) and not frame.unify:
        if any(own.type == INT for _, own in unions.alternatives(held)):
            frame.accumulators.add(name)
        frame.accumulating |= dict.fromkeys(steps, name in frame.accumulators)


def _path_to(name: str, node: ast.expr) -> list[ast.AST] | None:
    if isinstance(node, ast.BinOp) and isinstance(node.op, _STEPS):
        paths = [p for side in (node.left, node.right) if (p := _path_to(name, side)) is not None]
        return [node, *(step for path in paths for step in path)] if paths else None
    return [] if isinstance(node, ast.Name) and node.id == name else None


def checked_step(frame: Frame, name: str, left: Value, right: Value, node: ast.AST) -> Expr | None:
    """None unless it is a step that may not wrap."""
    is_scalar = isinstance(left, SCALARS) and isinstance(right, SCALARS)
    if not frame.accumulating.get(node) or not is_scalar:
        return None
    left, right = frame.number(left, node), frame.number(right, node)
    type, calculus = promote(left.type, right.type), frame.arithmetic(node)
    if calculus.options.wrap or type.kind != "u" or type.bits == 64:
        return None
    wide = (calculus.convert(calculus.convert(value, type), I64) for value in (left, right))
    text = calculus.at.text
    fault = f"{text} overflows {type}, the type that it has taken; start it from np.int64(0)"
    guard = ir.Guard("overflow", f"{text} does not overflow {type}", calculus.at, fault=fault)
    return make("cast", (within(calculus.binary(name, *wide), 0, type.highest, guard),), type)


def as_merged(frame: Frame, name: str, operands: list[Value], node: ast.AST) -> list[Value]:
    """Fast numerics may add a sum's terms in any order, and so its Python floats last."""
    if not frame.unit.options.fast or name not in ("add", "sub") or node not in frame.accumulating:
        return operands
    if not all(isinstance(value, NUMBERS) for value in operands):
        return operands
    numbers = [frame.any_number(value, node) for value in operands]
    owns = [own for number in numbers for _, own in unions.alternatives(number)]
    strong = {own.type for own in owns if not own.type.weak}
    if len(strong) != 1 or not (type := strong.pop()).is_float or type.bits != 32:
        return operands
    is_weak = [any(own.type.weak for _, own in unions.alternatives(n)) for n in numbers]
    if not all(is_weak) or not all(_is_normal(own, type) for own in owns):
        return operands
    return [unions.converted(number, type, frame.at(node)) for number in numbers]


def as_dividend(frame: Frame, total: Value, count: Value) -> Value:
    """A mean is never of Python's own type, if that takes a count of 0, for which Python raises."""
    if not isinstance(total, Union) or not total.cases or not isinstance(count, SCALARS):
        return total
    if not count.type.weak or not all(case.type.weak for case in total.cases[:-1]):
        return total
    facts = frame.builder.facts
    while isinstance(count, ir.Op) and count.name == "cast" and count.args[0].type == INT:
        count = count.args[0]
    with frame.builder.inner():
        for factor in filter(facts.is_natural, polynomials.factors(facts.plain(count))):
            facts.learn(build.compare("ge", factor, 1))
        is_mean = count.type == INT and facts.truth(total.cases[-1].test)
    return total.merged if is_mean and total.merged.type == total.cases[-1].type else total


def _is_normal(value: Expr, type: Type) -> bool:
    """Whether the type holds it to within rounding."""
    if not isinstance(value, ir.Const):
        return value.type == type
    limits = np.finfo(type.dtype)
    return value.value == 0 or float(limits.tiny) <= abs(value.value) <= float(limits.max)


def in_any_order(step: Value) -> Value:
    is_step = isinstance(step, ir.Op) and step.name in ("add", "sub", "mul", "min", "max")
    return (
        replace(step, loose=True)
        if isinstance(step, ir.Op) and is_step and step.type.is_float
        else step
    )
