"""Reads Python's integer expressions, conditions and ranges as affine ones."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise

import numpy as np

from sureloop.capture.snapshot import dotted_name
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.extents import formula
from sureloop.ir.nodes import Expr
from sureloop.language.sizes import Formula
from sureloop.polyhedral.affine import between, if_it_passes, is_affine, points, relation
from sureloop.polyhedral.sets import Points

_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
_ARITHMETIC |= {ast.FloorDiv: "floordiv", ast.Mod: "mod"}
_COMPARISONS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_COMPARISONS |= {ast.Eq: "eq", ast.NotEq: "ne"}


class NotAffine(Exception):
    def __init__(self, node: ast.expr) -> None:
        self.node = node


@dataclass(frozen=True)
class Names:
    """`values` has None for a local name that is not an affine integer."""

    outside: Mapping[str, object]
    sizes: Mapping[str, ir.Var]
    shapes: Mapping[str, tuple[Expr, ...]]
    values: Mapping[str, Expr | None]

    def given(self, name: str, value: Expr | None) -> "Names":
        return replace(self, values={**self.values, name: value})

    def if_affine(self, node: ast.expr) -> Expr | None:
        try:
            return self.integer(node)
        except NotAffine:
            return None

    def integer(self, node: ast.expr) -> Expr:
        value = self._integer(node)
        if value is None or not is_affine(value := if_it_passes(value)):
            raise NotAffine(node)
        return build.tidy(value)

    def _integer(self, node: ast.expr) -> Expr | None:
        match node:
            case ast.Name(name) if name in self.values:
                return self.values[name]
            case ast.Constant(value) if type(value) is int:
                return build.integer(value)
            case ast.Name() | ast.Attribute():
                known = self.outside.get(dotted_name(node) or "")
                if isinstance(known, Formula):
                    return formula(known, self.sizes)
                return build.integer(int(known)) if isinstance(known, int | np.int64) else None
            case ast.UnaryOp(ast.USub(), operand):
                return build.op("neg", self.integer(operand))
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                name, a, b = _ARITHMETIC[type(operator)], self.integer(left), self.integer(right)
                if isinstance(a, ir.Const) and build.constant_of(b):
                    return build.wrapping(name, a, b)
                return build.op(name, a, b)
            case ast.IfExp(test, chosen, other):
                return build.op("select", self.condition(test), *map(self.integer, (chosen, other)))
            case ast.Subscript(ast.Attribute(ast.Name(name), "shape"), ast.Constant(int(axis))):
                return next(iter(self.shapes.get(name, ())[axis:]), None)
            case ast.Call(function, [ast.Name(name)], []) if self._called(function) is len:
                return next(iter(self.shapes.get(name, ())), None)
            case ast.Call(function, [_, _, *_] as given, []) if self._called(function) in (
                min,
                max,
            ):
                name = "min" if self._called(function) is min else "max"
                return reduce(partial(build.op, name), map(self.integer, given))
        return None

    def _called(self, function: ast.expr) -> object:
        found = self.outside.get(dotted_name(function) or "")
        return found if callable(found) else None

    def condition(self, node: ast.expr) -> Expr:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return build.negate(self.condition(operand))
            case ast.BoolOp(operator, parts):
                join = build.all_of if isinstance(operator, ast.And) else build.any_of
                return join(map(self.condition, parts))
            case ast.Compare(left, kinds, rest) if all(type(k) in _COMPARISONS for k in kinds):
                pairs = zip(kinds, pairwise(map(self.integer, (left, *rest))), strict=True)
                return build.all_of(build.compare(_COMPARISONS[type(k)], *p) for k, p in pairs)
        return build.compare("ne", self.integer(node), 0)

    def where(self, test: ast.expr, holds: bool = True) -> Points:
        return points(self.condition(test), holds)

    def span(self, index: ir.Var, over: ast.expr) -> Points:
        """The values that a `range` with a constant step gives."""
        match over:
            case ast.Call(function, [_] | [_, _] | [_, _, _] as given, []) if (
                self._called(function) is range
            ):
                bounds = [*map(self.integer, given)]
                start, stop, *rest = bounds if bounds[1:] else (build.ZERO, *bounds)
                if step := build.constant_of(rest[0]) if rest else 1:
                    low, high = (
                        (start, stop) if step > 0 else (build.add(stop, 1), build.add(start, 1))
                    )
                    offset = build.op("mod", build.subtract(index, start), abs(step))
                    return between(low, index, high) & relation("eq", offset, 0)
        raise NotAffine(over)
