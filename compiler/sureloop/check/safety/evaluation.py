"""Evaluates expressions over symbols, and notes the obligation of each guard on the way."""

from dataclasses import replace

from sureloop.check.safety import terms
from sureloop.check.safety.terms import (
    Claim,
    Known,
    Lemma,
    Obligation,
    Origin,
    Path,
    Symbol,
    Touch,
    facts_of,
)
from sureloop.ir import build, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.intervals import Interval
from sureloop.ir.nodes import Expr
from sureloop.ir.operations import CASTS, COMPARISONS
from sureloop.language.types import BOOL, INT, Type

_TERM_SIZE_LIMIT = 200
_ON_BOOLS = {"and": "both", "or": "either", "xor": "ne", "not": "not"}
_UNTRACKED = Known(build.ZERO)  # stands for any float


class Evaluator:
    """`memory` has the integer cells whose values are known, by array and indices."""

    def __init__(self) -> None:
        self.values: dict[ir.Var, Known] = {}
        self.memory: dict[ir.Array, dict[tuple[Expr, ...], Known]] = {}
        self.obligations: list[Obligation] = []
        self.open_claims: list[Claim] = []

    def fresh(
        self,
        name: str,
        type: Type,
        origin: Origin = Origin.UNKNOWN,
        range: Interval | None = None,
        cell: ir.Load | None = None,
    ) -> Symbol:
        made = replace(terms.symbol(name, type, origin, range), cell=cell)
        for claim in self.open_claims:
            claim.own.append(made)
        return made

    def lemma(self, parts: list[Expr]) -> Lemma:
        made = Lemma("lemma", BOOL, Origin.UNKNOWN, (0, 1), parts=parts)
        for claim in self.open_claims:
            claim.own.append(made)
        return made

    def unknown(self, name: str, type: Type) -> Known:
        return _UNTRACKED if type.is_float else Known(self.fresh(name, type))

    def compact(self, value: Known, name: str, type: Type) -> Known:
        """Of a value that has grown too large, isl gets only the range."""
        for count, _ in enumerate(walk.subexpressions(value.term, *value.facts)):
            if count > _TERM_SIZE_LIMIT:
                low, high = terms.interval(value.term)
                range = max(low, type.lowest), min(high, type.highest)
                short = self.fresh(name, type, range=range)
                return Known(short, (self.lemma([same(short, value.term), *value.facts]),))
        return value

    def evaluate(self, expr: Expr, path: Path) -> Known:
        match expr:
            case ir.Const(value, type):
                if type.is_float:
                    return _UNTRACKED
                return Known(
                    ir.Const(bool(value), BOOL) if type.is_bool else build.integer(int(value))
                )
            case ir.Var():
                return self.values[expr]
            case ir.Load():
                return self.load(expr, path)
            case ir.Op("select", (condition, chosen, other)):
                return self.choose(condition, chosen, other, path)
            case ir.Op("both", (left, right)):
                return self.choose(left, right, build.FALSE, path)
            case ir.Op("either", (left, right)):
                return self.choose(left, build.TRUE, right, path)
        operands = [self.evaluate(arg, path) for arg in expr.args]
        if expr.type.is_float or expr.args[0].type.is_float:
            result = self.unknown(expr.name, expr.type)
            if expr.guard:
                fails = all(isinstance(arg, ir.Const) for arg in expr.args)
                goal = Known(build.FALSE) if fails else self.unknown("fits", BOOL)
                self.obligations.append(Obligation(expr.guard, path, goal))
            return result
        return self.operate(expr, operands, path)

    def touch(
        self,
        cell: ir.Load,
        writes: bool,
        path: Path,
        atomic: ir.Atomic | None = None,
        grows: bool = False,
    ) -> tuple[Expr, ...]:
        indices = [self.evaluate(index, path) for index in cell.indices]
        place = tuple(index.term for index in indices)
        for claim in self.open_claims:
            reached = path.given(Known(build.TRUE, facts_of(*indices)))
            claim.touches.append(
                Touch(replace(cell, indices=place), writes, reached, atomic, grows)
            )
        return place

    def load(self, cell: ir.Load, path: Path) -> Known:
        array, place = cell.array, self.touch(cell, False, path)
        if array.type.is_float:
            return _UNTRACKED
        known = self.memory.get(array, {})
        if place not in known:
            value = self.element(replace(cell, indices=place), path)
            self.memory[array] = known = {**known, place: value}
        return known[place]

    def element(self, cell: ir.Load, path: Path) -> Known:
        """All that a cell's type says of it."""
        array = cell.array
        range = intervals.table_range(array)
        if array.bound is None:
            return Known(self.fresh(array.name, array.type, Origin.CELL, range, cell))
        limit = self.evaluate(array.bound, path).term
        last = limit if array.offsets else build.subtract(limit, 1)
        range = 0, max(min(terms.interval(last)[1], range[1]), 0)
        value = self.fresh(array.name, array.type, Origin.CELL, range, cell)
        return Known(value, (terms.inside(value, 0, last),))

    def choose(self, condition: Expr, chosen: Expr, other: Expr, path: Path) -> Known:
        test = self.evaluate(condition, path)
        first = self.evaluate(chosen, path.given(test))
        second = self.evaluate(other, path.given(Known(build.negate(test.term), test.facts)))
        return _UNTRACKED if chosen.type.is_float else either_of(test, first, second)

    def operate(self, op: ir.Op, operands: list[Known], path: Path) -> Known:
        name, args, facts = op.name, tuple(o.term for o in operands), facts_of(*operands)
        if name in COMPARISONS:
            return Known(build.compare(name, *map(_as_integer, args)), facts)
        if op.type.is_bool:
            if name == "xor":
                args = tuple(map(_as_integer, args))
            return Known(args[0] if name in CASTS else ir.Op(_ON_BOOLS[name], args, BOOL), facts)
        term = (
            _as_integer(args[0]) if name in (*CASTS, "within", "nonzero") else _integer(name, args)
        )
        if name == "within":
            goal, subject = terms.inside(*args), args
        elif name == "nonzero":
            goal, subject = build.compare("ne", term, 0), args
        else:
            goal, subject = terms.inside(term, op.type.lowest, op.type.highest), (term,)
        if op.guard:
            self.obligations.append(Obligation(op.guard, path, Known(goal, facts), subject))
        if terms.interval(goal)[0]:
            return Known(term, facts)
        if op.guard.raises if op.guard else op.type.kind == "i" and name not in CASTS:
            return Known(term, (*facts, goal))
        wrapped = self.fresh(name, op.type)
        return Known(wrapped, (*facts, terms.implies(goal, build.compare("eq", wrapped, term))))


def either_of(test: Known, first: Known, second: Known) -> Known:
    """`first` if the test holds, and else `second`. Each one's facts hold only on its side."""
    if first is second:
        return first
    shared = tuple(fact for fact in first.facts if any(fact is other for other in second.facts))
    facts = facts_of(test, Known(test.term, shared))
    for side, value in ((test.term, first), (build.negate(test.term), second)):
        if own := [fact for fact in value.facts if not any(fact is known for known in facts)]:
            facts += (terms.implies(side, build.all_of(own)),)
    a, b = first.term, second.term
    if b == build.FALSE:
        return Known(ir.Op("both", (test.term, a), BOOL), facts)
    if a == build.TRUE:
        return Known(ir.Op("either", (test.term, b), BOOL), facts)
    return Known(a if a == b else ir.Op("select", (test.term, a, b), a.type), facts)


def same(left: Expr, right: Expr) -> Expr:
    return build.compare("eq", _as_integer(left), _as_integer(right))


def _as_integer(term: Expr) -> Expr:
    return ir.Op("select", (term, build.ONE, build.ZERO), INT) if term.type.is_bool else term


def _integer(name: str, args: tuple[Expr, ...]) -> Expr:
    """In affine form, where the operation has one."""
    count = build.constant_of(args[-1])
    if name == "invert":
        return build.op("sub", -1, args[0])
    if name in ("shl", "shr") and count is not None and 0 <= count < 128:
        return build.op("mul" if name == "shl" else "floordiv", args[0], 1 << count)
    if name == "and" and count is None and isinstance(args[0], ir.Const):
        return _integer(name, args[::-1])
    if name == "and" and count is not None and count >= 0 and count & (count + 1) == 0:
        return build.op("mod", args[0], count + 1)
    return build.op({"minimum": "min", "maximum": "max"}.get(name, name), *args)
