"""Finds a bound on the roundings behind each output, and the hints that Lean checks it by.

    acc = 0; for p in 0..k: acc = acc + a[p] * b[p]    ->    k + 1 roundings

A sum of terms has `additions`, of which a term may pass through all, and each term has had at most
`before` roundings already. This follows `proofs/Sureloop/Rounding/`, step for step.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import TypeAlias

from sureloop.certify import program as model
from sureloop.certify.program import Apply, Buffer, Cell, Choose, Leaf, Store, Value
from sureloop.certify.reductions import LOOSE
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

# Each product of counts, which go by their numbers, with its coefficient.
Polynomial: TypeAlias = Counter[tuple[int, ...]]

ROUNDED = ("add", "sub", "mul", "div", "narrow")

_ONE: Polynomial = Counter({(): 1})
_MEANINGS = {name: name for name in ("add", "sub", "mul", "div", "neg", "abs", "max", "min")}
_MEANINGS |= {"maximum": "max", "minimum": "min"}
_FLOATS = ("f32", "f64")
_TERM_LIMIT = 400  # Lean spells a coefficient as repeats


class Unbounded(Exception):
    """The message says what is in the way."""


@dataclass(frozen=True)
class Iterations:
    start: Expr
    stop: Expr


@dataclass(frozen=True)
class Estimate:
    """If it `accumulates`, the additions come on top of those that the store's target has had."""

    accumulates: bool = False
    additions: Polynomial = field(default_factory=Counter)
    before: Polynomial = field(default_factory=Counter)

    @property
    def total(self) -> Polynomial:
        return self.additions + self.before

    def as_term(self, more: Polynomial) -> "Estimate":
        if self.accumulates:
            return Estimate(True, self.additions + more, self.before)
        return Estimate(before=self.total + more)

    def __or__(self, other: "Estimate") -> "Estimate":
        accumulates = self.accumulates or other.accumulates
        return Estimate(accumulates, self.additions | other.additions, self.before | other.before)


@dataclass(frozen=True)
class Budget:
    """For each cell of a buffer. `operations` has all that its value passes through."""

    base: Polynomial
    additions: Polynomial
    before: Polynomial
    operations: frozenset[str]

    @property
    def roundings(self) -> Polynomial:
        return self.additions + self.before


class Analysis:
    """A count is a loop's iterations, or how often a store writes to one cell."""

    def __init__(self, source: model.Stmt, reorders: list[str]) -> None:
        self.reorders = reorders
        self.stores: dict[Buffer, list[Leaf]] = {}
        for leaf in model.leaves(source):
            self.stores.setdefault(leaf.store.target.buffer, []).append(leaf)
        self.counts: list[Iterations | Store] = []
        self.depths: list[ir.Var] = []  # loops are told apart by their depths alone, as in Lean
        self.budgets: dict[Buffer, Budget] = {}
        self.loose_buffers: set[Buffer] = set()
        while more := {
            buffer
            for buffer, own in self.stores.items()
            if buffer not in self.loose_buffers
            and not all(self.is_fixed(leaf.store.value) for leaf in own)
        }:
            self.loose_buffers |= more

    def is_loose(self, name: str) -> bool:
        return LOOSE in name or name in self.reorders

    def meaning(self, name: str) -> str:
        operation, *types = name.split()
        operation = operation.rstrip(f"!{LOOSE}")
        if len(types) != 2 or not set(types) <= set(_FLOATS):
            return "other"
        if operation == "cast":
            return "narrow" if types == ["f64", "f32"] else "widen"
        is_product_of_many = operation == "mul" and name in self.reorders
        return "other" if is_product_of_many else _MEANINGS.get(operation, "other")

    def is_fixed(self, value: Value) -> bool:
        """Whether no order of operations can change its bits."""
        if isinstance(value, Cell):
            return value.buffer not in self.loose_buffers
        if isinstance(value, Apply) and self.is_loose(value.name):
            return False
        return isinstance(value, model.Number) or all(map(self.is_fixed, value.operands))

    def budget(self, buffer: Buffer, readers: tuple[Buffer, ...] = ()) -> Budget:
        """Raises Unbounded."""
        if buffer in readers:
            raise Unbounded(f"cells of {buffer.name} are computed from earlier ones")
        if buffer not in self.budgets:
            plain, charges, operations = Estimate(), Polynomial(), set[str]()
            for leaf in self.stores.get(buffer, ()):
                reader = _Reader(self, leaf.store.target, (*readers, buffer), operations)
                found = reader.estimate(leaf.store.value)
                plain |= Estimate(before=found.before) if found.accumulates else found
                if found.accumulates and found.additions:
                    writes = self._writes(leaf)
                    charges += {writes + term: n for term, n in found.additions.items()}
            additions = plain.additions + charges
            if (additions + plain.before).total() > _TERM_LIMIT:
                raise Unbounded(f"{buffer.name} passes through too many operations")
            budget = Budget(plain.additions, additions, plain.before, frozenset(operations))
            self.budgets[buffer] = budget
        return self.budgets[buffer]

    def _writes(self, leaf: Leaf) -> tuple[int, ...]:
        """The loops that come back to a cell, if their lengths say more than a count of its own."""
        position, indices = leaf.store.target.position, leaf.indices
        repeating = [
            loop
            for depth, loop in enumerate(leaf.loops)
            if not any(_tells(index, indices[depth:]) for index in position)
        ]
        lengths = (build.subtract(loop.stop, loop.start) for loop in repeating)
        is_rough = set(walk.variables(*lengths)) & set(indices)
        is_rough |= set(walk.variables(*position)) & {loop.index for loop in repeating}
        if is_rough:
            return (self._number(leaf.store),)
        self.depths += (ir.Var("loop") for _ in indices[len(self.depths) :])
        by_depth: dict[ir.Var, Expr] = dict(zip(indices, self.depths, strict=False))
        ends = (
            [walk.substitute(e, by_depth) for e in (loop.start, loop.stop)] for loop in repeating
        )
        return tuple(self._number(Iterations(*own)) for own in ends)

    def _number(self, count: Iterations | Store) -> int:
        if count not in self.counts:
            self.counts.append(count)
        return self.counts.index(count)


def _tells(index: Expr, inner: tuple[ir.Var, ...]) -> bool:
    """Whether it gives away the first of these loops' indices, and uses none of the others."""
    if isinstance(index, ir.Op) and index.name in ("add", "sub"):
        pairs = index.args, index.args[::-1]
        return any(_tells(a, inner) and _is_outer(b, inner) for a, b in pairs)
    return index is inner[0]


def _is_outer(index: Expr, inner: tuple[ir.Var, ...]) -> bool:
    parts = walk.subexpressions(index)
    return not any(p in inner or (isinstance(p, ir.Op) and p.name == "pick") for p in parts)


@dataclass(frozen=True)
class _Reader:
    analysis: Analysis
    target: Cell
    readers: tuple[Buffer, ...]
    operations: set[str]

    def estimate(self, value: Value) -> Estimate:
        match value:
            case Cell() if value == self.target:
                return Estimate(True)
            case Cell(buffer):
                budget = self.analysis.budget(buffer, self.readers)
                self.operations.update(budget.operations)
                return Estimate(False, budget.additions, budget.before)
            case Choose((test, chosen, other)):
                self.require_fixed(test, "a test")
                return self.estimate(chosen) | self.estimate(other)
            case Apply(name, (_, *_)):
                self.operations.add(name)
                return self.applied(value)
        return Estimate()

    def applied(self, value: Apply) -> Estimate:
        first, last = value.operands[0], value.operands[-1]
        match meaning := self.analysis.meaning(value.name):
            case "other":
                self.require_fixed(value, value.name.split()[0].rstrip(f"!{LOOSE}"))
                return Estimate()
            case "neg" | "abs" | "widen":
                return self.estimate(first)
            case "narrow" | "div":
                if meaning == "div":
                    self.require_fixed(last, "a divisor")
                return self.estimate(first).as_term(_ONE)
        a, b = self.estimate(first), self.estimate(last)
        if meaning in ("max", "min"):
            return a.as_term(Counter()) | b.as_term(Counter())
        if a.accumulates and b.accumulates:
            raise Unbounded(f"one step uses {self.target.buffer.name} twice")
        if meaning == "mul":
            return b.as_term(a.total + _ONE) if b.accumulates else a.as_term(b.total + _ONE)
        accumulates = a.accumulates or b.accumulates
        return Estimate(accumulates, a.additions + b.additions + _ONE, a.before | b.before)

    def require_fixed(self, value: Value, what: str) -> None:
        if not self.analysis.is_fixed(value):
            raise Unbounded(f"{what} depends on the order of operations")
