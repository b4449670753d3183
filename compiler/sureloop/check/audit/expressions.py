"""Evaluates expressions over atoms, and tries to confirm each guard on the way."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from sureloop.check.audit import formulas as f
from sureloop.check.audit.arithmetic import Arithmetic
from sureloop.check.audit.cases import INVARIANT, refute
from sureloop.check.audit.formulas import Formula, Polynomial
from sureloop.ir import nodes as ir
from sureloop.language.types import Type

Path = tuple[Formula, ...]
Place = tuple[frozenset[tuple[f.Monomial, int]], ...]

_FIRST_CONDITIONS, _LAST_CONDITIONS, _CONDITION_LIMIT = 12, 16, 200


@dataclass(eq=False)
class Contents:
    """An array between two stores. `place` is that of the store before, whose value is known."""

    place: Place | None = None
    cells: dict[Place, Polynomial] = field(default_factory=dict)


class Evaluator:
    """`needs` has the asserts that each claimed guard rests on, or None if it is not confirmed."""

    def __init__(self, claimed: Collection[ir.Guard], numbers: Iterable[int]) -> None:
        self.claimed = claimed
        self.atoms = f.Atoms()
        self.arithmetic = Arithmetic(self.atoms, numbers)
        self.values: dict[ir.Var, Polynomial] = {}
        self.memory: dict[ir.Array, Contents] = {}
        self.passed: dict[object, Polynomial] = {}
        self.needs: dict[ir.Guard, list[ir.Guard] | None] = {}

    def prove(self, goal: Formula, path: Path) -> list[ir.Guard] | None:
        if self.atoms.is_plain(goal):
            return []
        if isinstance(goal, f.Every):
            needs: list[ir.Guard] = []
            for part in goal.parts:
                if (more := self.prove(part, path)) is None:
                    return None
                needs += more
            return needs
        for count in (_LAST_CONDITIONS, _CONDITION_LIMIT):
            near = path[_FIRST_CONDITIONS:][-count:]
            formulas = [f.opposite(goal), *reversed(near), *reversed(path[:_FIRST_CONDITIONS])]
            found = refute(self.atoms, formulas, use_asserts=True)
            if any(guard.kind != INVARIANT for guard in found or ()):
                without = refute(self.atoms, formulas, use_asserts=False)
                found = found if without is None else without
            if found is not None or len(near) < count:
                break
        return found

    def confirm(self, guard: ir.Guard, goal: Formula, path: Path) -> bool:
        if guard not in self.claimed:
            return False
        before, found = self.needs.get(guard, []), self.prove(goal, path)
        self.needs[guard] = None if before is None or found is None else before + found
        return found is not None

    def anything(self, type: Type) -> Polynomial:
        numeric = type.is_bool or type.is_integer
        return self.atoms.new(type.lowest, type.highest) if numeric else {}

    def truth(self, expr: ir.Expr, path: Path) -> Formula:
        match expr:
            case ir.Op("not", (operand,)):
                return f.opposite(self.truth(operand, path))
            case ir.Op("cast", (operand,)) if operand.type.is_bool:
                return self.truth(operand, path)
            case ir.Op("both", (left, right)):
                first = self.truth(left, path)
                return f.every(first, self.truth(right, (*path, first)))
            case ir.Op("either", (left, right)):
                first = self.truth(left, path)
                return f.some(first, self.truth(right, (*path, f.opposite(first))))
            case ir.Op("and" | "or" as name, args):
                return (f.every if name == "and" else f.some)(*[self.truth(a, path) for a in args])
            case ir.Op("lt" | "le" | "gt" | "ge" | "eq" | "ne" | "xor" as name, (left, right)) if (
                left.type.is_integer or left.type.is_bool
            ):
                a, b = self.value(left, path), self.value(right, path)
                a, b = (b, a) if name in ("gt", "ge") else (a, b)
                if name in ("eq", "ne", "xor"):
                    return f.equal(a, b) if name == "eq" else f.opposite(f.equal(a, b))
                return f.below(a, b) if name in ("lt", "gt") else f.at_most(a, b)
            case ir.Op(name, args) if name != "select":
                self.opaque(expr, path)
                return f.minus(self.anything(expr.type), 1)
        return f.minus(self.value(expr, path), 1)

    def opaque(self, op: ir.Op, path: Path) -> None:
        for arg in op.args:
            self.value(arg, path)
        if op.guard:
            self.confirm(op.guard, f.some(), path)

    def value(self, expr: ir.Expr, path: Path) -> Polynomial:
        """A bool is 0 or 1. A float's value means nothing."""
        tracked = expr.type.is_integer or expr.type.is_bool
        match expr:
            case ir.Const(value):
                return f.constant(int(value)) if tracked else {}
            case ir.Var():
                return self.values[expr]
            case ir.Load(array):
                place = self.place(expr, path)
                return self.read(array, self.memory, place) if tracked else {}
            case ir.Op("select", (condition, chosen, other)):
                test = self.truth(condition, path)
                first = self.value(chosen, (*path, test))
                second = self.value(other, (*path, f.opposite(test)))
                return self.arithmetic.choose(test, first, second)
        if expr.type.is_bool:
            return self.arithmetic.choose(self.truth(expr, path), f.constant(1), {})
        if not tracked or not (expr.args[0].type.is_integer or expr.args[0].type.is_bool):
            self.opaque(expr, path)
            return self.anything(expr.type)
        return self.operate(expr, [self.value(arg, path) for arg in expr.args], path)

    def place(self, cell: ir.Load, path: Path) -> Place:
        return tuple(frozenset(self.value(index, path).items()) for index in cell.indices)

    def read(self, array: ir.Array, memory: dict[ir.Array, Contents], place: Place) -> Polynomial:
        cells = memory.setdefault(array, Contents()).cells
        if place in cells:
            return cells[place]
        if array.bound is not None:
            last = f.minus(self.value(array.bound, ()), int(not array.offsets))
            cell = self.atoms.new(0, max(0, min(self.atoms.span(last)[1], array.type.highest)))
            cells[place] = self.atoms.define(cell, f.at_most(cell, last))
        elif array.contents:
            table = np.frombuffer(array.contents, array.type.dtype)
            cells[place] = self.atoms.new(int(table.min()), int(table.max()))
        else:
            cells[place] = self.anything(array.type)
        return cells[place]

    def operate(self, op: ir.Op, args: list[Polynomial], path: Path) -> Polynomial:
        is_cast, guard = op.name == "cast", op.guard
        is_test = op.name in ("within", "nonzero")
        exact = args[0] if is_cast or is_test else self.arithmetic.apply(op.name, *args)
        if exact is None:
            if guard:
                self.confirm(guard, f.some(), path)
            return self.anything(op.type)
        low, high = f.constant(op.type.lowest), f.constant(op.type.highest)
        low, high = args[1:] if op.name == "within" else (low, high)
        fits = (
            f.opposite(f.equal(exact, {})) if op.name == "nonzero" else f.between(low, exact, high)
        )
        if (guard and self.confirm(guard, fits, path)) or self.atoms.is_plain(fits):
            return exact
        if not guard and (is_test or (op.type.kind == "i" and not is_cast)):
            return exact  # the IR has no guard on signed arithmetic only if it cannot overflow
        stops = bool(guard and guard.raises)
        key = stops, op.name == "nonzero", *(frozenset(p.items()) for p in (exact, low, high))
        if key not in self.passed:
            if stops:
                least, most = self.atoms.span(exact)
                ends = max(least, self.atoms.span(low)[0]), min(most, self.atoms.span(high)[1])
                result = self.atoms.new(min(ends), max(ends))
                meaning = f.every(f.equal(result, exact), fits)
            else:
                result = self.anything(op.type)
                meaning = f.some(f.equal(result, exact), f.opposite(fits))
            self.passed[key] = self.atoms.define(result, meaning)
        return self.passed[key]
