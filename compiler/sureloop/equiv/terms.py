"""The value of a step's instance, as a term over the inputs and the steps that cut cycles."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import z3

from sureloop.equiv.arithmetic import Opaque, Term
from sureloop.equiv.dataflow import KEY, Source
from sureloop.equiv.effort import Effort
from sureloop.equiv.flattening import FAILS, Step
from sureloop.equiv.indices import Values, number, truth
from sureloop.equiv.lumping import AT, PUT
from sureloop.equiv.systems import System
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import Type
from sureloop.polyhedral import bounds
from sureloop.polyhedral.affine import is_affine

_TABLE_LIMIT, _UNROLLED_INDEX_LIMIT, _UNROLLED_DEPTH_LIMIT = 256, 64, 200


@dataclass(frozen=True)
class Instance:
    system: System
    step: Step
    indices: tuple[Term, ...]

    @property
    def key(self) -> object:
        return self.step, *(index.get_id() for index in self.indices)


class Specialisation:
    """`unknowns` are the instances that stand as unknown functions, and `sums` the real sums."""

    def __init__(
        self,
        effort: Effort,
        level: type[Opaque],
        function: ir.Function,
        fixed: Values,
        keeps_looseness: bool,
    ) -> None:
        self.effort, self.context, self.function = effort, effort.context, function
        self.arithmetic = level(effort.context)
        self.fixed, self.keeps_looseness = fixed, keeps_looseness
        self.done: dict[object, tuple[Instance, Term]] = {}
        self.unknowns: list[Instance] = []
        self.sums: dict[int, tuple[Term, Instance, Source]] = {}
        self.names: dict[object, str] = {}
        self.nesting = 0

    def value(self, instance: Instance) -> Term:
        """A recurrence whose indices are small numbers is unrolled."""
        if instance.key not in self.done:
            self.effort.build_instance()
            moving = instance.system.cuts.get(instance.step, ())
            has_room = self.nesting < _UNROLLED_DEPTH_LIMIT
            if all(has_room and _is_small(instance.indices[depth]) for depth in moving):
                self.nesting += 1
                term = self.definition(instance)
                self.nesting -= 1
            else:
                assert instance.step.target
                array = instance.step.target.array
                sort = self._sort(array.type, instance.system.inner_rank(array))
                term = self.arithmetic.unknown(self._name(instance.step), instance.indices, sort)
                self.unknowns.append(instance)
            self.done[instance.key] = instance, term
        return self.done[instance.key][1]

    def definition(self, instance: Instance) -> Term:
        expr = instance.system.terms.get(instance.step, instance.step.value)
        return self._term(expr, instance, self.values_at(instance), {})

    def values_at(self, instance: Instance) -> Values:
        return {**self.fixed, **dict(zip(instance.step.loops, instance.indices, strict=True))}

    def exists(self, instance: Instance) -> Term:
        test = build.all_of(bounds.conditions(instance.step.domain))
        return truth(test, self.values_at(instance), self.context)

    def instance(self, system: System, step: Step, at: Sequence[Expr], values: Values) -> Instance:
        return Instance(
            system, step, tuple(z3.simplify(number(e, values, self.context)) for e in at)
        )

    def generic_term(self, reader: Instance, source: Source, key: Sequence[Term]) -> Term:
        """The term of a sum that has this key, or zero if none has."""
        values = {**self.values_at(reader), **dict(zip(KEY, key, strict=True))}
        term = self.value(self.instance(reader.system, source.step, source.indices, values))
        return z3.If(truth(source.test, values, self.context), term, z3.RealVal(0, self.context))

    def first_value(self, array: ir.Array) -> Term:
        """Of a parameter or a table, as nested arrays."""
        if array.contents is not None:
            name = f"table_{hashlib.sha256(array.contents).hexdigest()}_{_lengths(array)}"
        else:
            name = f"array_{self.function.arrays.index(array)}"
        return z3.Const(name, self._sort(array.type, len(array.shape)))

    def _name(self, thing: object) -> str:
        return self.names.setdefault(thing, f"step_{len(self.names)}")

    def _sort(self, type: Type, rank: int) -> Any:
        sort = self.arithmetic.sort(type)
        for _ in range(rank):
            sort = z3.ArraySort(z3.IntSort(self.context), sort)
        return sort

    def _term(self, expr: Expr, at: Instance, values: Values, seen: dict[Expr, Term]) -> Term:
        def term(part: Expr) -> Term:
            if part not in seen:
                seen[part] = self._term(part, at, values, seen)
            return seen[part]

        def index(part: Expr) -> Term:
            if is_affine(part):
                return z3.simplify(number(part, values, self.context))
            return self.arithmetic.to_index(term(part), part.type)

        if isinstance(expr, ir.Const):
            return self.arithmetic.constant(expr.value, expr.type)
        if is_affine(expr) and expr.type.is_bool:
            return truth(expr, values, self.context)
        if is_affine(expr) and self._counts(expr):
            return self.arithmetic.from_index(number(expr, values, self.context), expr.type)
        if isinstance(expr, ir.Var):
            name = f"scalar_{self.function.scalars.index(expr)}"
            return z3.Const(name, self.arithmetic.sort(expr.type))
        if isinstance(expr, ir.Load):
            return self._read(expr, at, values, list(map(index, expr.indices)))
        if expr.name == AT:
            return reduce(z3.Select, map(index, expr.args[1:]), term(expr.args[0]))
        if expr.name == PUT:
            return _put(term(expr.args[0]), list(map(index, expr.args[1:-1])), term(expr.args[-1]))
        if expr.name == FAILS and isinstance(op := expr.args[0], ir.Op):
            return self.arithmetic.fails(
                op.name, list(map(term, op.args)), op.args[0].type, op.type
            )
        expr = _in_usual_form(expr)
        is_loose = expr.loose and self.keeps_looseness and expr.type.is_float
        name, args = "loose_" * is_loose + expr.name, list(map(term, expr.args))
        return self.arithmetic.apply(name, args, expr.args[0].type, expr.type)

    def _counts(self, expr: Expr) -> bool:
        """Arithmetic on scalar arguments alone is more likely to play with bits."""
        return isinstance(expr, ir.Var) or not {*walk.variables(expr)} <= {*self.function.scalars}

    def _read(self, cell: ir.Load, at: Instance, values: Values, indices: list[Term]) -> Term:
        term = self._unwritten(cell.array, at.system, indices)
        flow = at.system.flows[at.step].get(cell)
        for source in flow.sources if flow else ():
            if not z3.is_false(test := z3.simplify(truth(source.test, values, self.context))):
                wrote = self.value(self.instance(at.system, source.step, source.indices, values))
                term = wrote if z3.is_true(test) else z3.If(test, wrote, term)
        for source in flow.sums if flow else ():
            total = self.arithmetic.unknown(self._name(source), at.indices, term.sort())
            self.sums[total.get_id()] = total, at, source
            term += total
        return term

    def _unwritten(self, array: ir.Array, system: System, indices: list[Term]) -> Term:
        """No result depends on a temporary's first value, so it may as well be zero."""
        if array in system.program.outer:
            zero = self.arithmetic.constant(0, array.type)
            for _ in range(system.inner_rank(array)):
                zero = z3.K(z3.IntSort(self.context), zero)
            return zero
        term = reduce(z3.Select, indices, self.first_value(array))
        if array.contents is None or len(array.contents) > _TABLE_LIMIT * array.type.bytes:
            return term
        table = np.frombuffer(array.contents, array.type.dtype).reshape(_lengths(array))
        for place, value in np.ndenumerate(table):
            same = [index == coordinate for index, coordinate in zip(indices, place, strict=True)]
            is_here = z3.simplify(z3.And(*same, self.context))
            if not z3.is_false(is_here):
                term = z3.If(is_here, self.arithmetic.constant(value.item(), array.type), term)
        return term


def _lengths(table: ir.Array) -> list[int]:
    return [build.constant_of(length) or 0 for length in table.shape]


def _is_small(index: Term) -> bool:
    return bool(z3.is_int_value(index)) and abs(int(index.as_long())) <= _UNROLLED_INDEX_LIMIT


def _put(whole: Term, indices: Sequence[Term], value: Term) -> Term:
    if not indices:
        return value
    return z3.Store(whole, indices[0], _put(whole[indices[0]], indices[1:], value))


def _in_usual_form(op: ir.Op) -> ir.Op:
    """Two identities of IEEE arithmetic that are common, and slow for Z3 to find."""
    if not op.type.is_float or op.name not in ("mul", "div"):
        return op
    left, right = op.args
    if op.name == "div" and isinstance(right, ir.Const):
        fraction, exponent = math.frexp(right.value)
        if abs(fraction) == 0.5 and abs(exponent) < 100:
            inverse = ir.Const(1 / right.value, right.type)
            return _in_usual_form(ir.Op("mul", (left, inverse), op.type, None, op.loose))
    for two, other in ((left, right), (right, left)) if op.name == "mul" else ():
        if isinstance(two, ir.Const) and two.value == 2:
            return ir.Op("add", (other, other), op.type, None, op.loose)
    return op
