"""Runs a block on symbols. Both sides of a branch run, and a store takes effect only on its path.

A jump or a failure sets `STATUS`, and nothing runs while that is set. Loops are left to the caller.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sureloop.check.refinement.operations import Operations
from sureloop.check.refinement.solver import Term
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import as_plain
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.operations import LAZY
from sureloop.language.annotations import Intent
from sureloop.language.types import INT
from sureloop.rewrites.proposals import require

STATUS, RUNNING, FAILED = ir.Array("status", INT), "0", "1"

Loop = ir.For | ir.Forever


class Access(NamedTuple):
    """`task` has the iteration of each parallel loop around it."""

    array: ir.Array
    indices: tuple[Term, ...]
    happens: Term
    writes: bool
    task: tuple[Term, ...]


class Symbols(Operations):
    """What all runs in one question share. A var or an array starts the same in each."""

    def __init__(self, is_flat: bool = False) -> None:
        super().__init__()
        self.is_flat = is_flat  # each cell has one index, its offset
        self.first: dict[ir.Var | ir.Array, Term] = {STATUS: RUNNING}
        self.versions: dict[ir.Array, list[Term]] = {}
        self.labels: dict[ir.Label, Term] = {}

    def at_first(self, thing: ir.Var | ir.Array) -> Term:
        return self.first.get(thing) or self.first.setdefault(thing, self.arbitrary(thing))

    def arbitrary(self, thing: ir.Var | ir.Array) -> Term:
        if isinstance(thing, ir.Var) or not thing.shape:
            return self.ranged(self.fresh(), thing.type)
        cells = self.fresh(f"(Array {'Int ' * (self.is_flat or len(thing.shape))}Int)")
        self.versions.setdefault(thing, []).append(cells)
        return cells

    def label(self, label: ir.Label) -> Term:
        return self.labels.setdefault(label, str(len(self.labels) + 2))


@dataclass
class Run:
    """It is safe if all of `needs` hold: each cell exists, and no divisor is 0."""

    symbols: Symbols
    state: dict[ir.Var | ir.Array, Term] = field(default_factory=dict)
    accesses: list[Access] = field(default_factory=list)
    needs: list[Term] = field(default_factory=list)
    task: tuple[Term, ...] = ()

    def __getitem__(self, thing: ir.Var | ir.Array) -> Term:
        return self.state.get(thing) or self.symbols.at_first(thing)

    def aside(self) -> "Run":
        """A copy, whose steps leave no trace."""
        return Run(self.symbols, {**self.state, STATUS: RUNNING})

    def branch(self) -> "Run":
        """A copy that goes on noting accesses and needs here."""
        return replace(self, state=dict(self.state))

    def running(self, path: Term) -> Term:
        return self.symbols.all(path, self.symbols.test("=", self[STATUS], RUNNING))

    @property
    def has_failed(self) -> Term:
        return self.symbols.test("=", self[STATUS], FAILED)

    def set(self, array: ir.Array, value: Term, path: Term) -> None:
        self.state[array] = self.symbols.choose(self.running(path), value, self[array])

    def forget(self, arrays: Iterable[ir.Array], when: Term = "true") -> None:
        for array in arrays:
            self.state[array] = self.symbols.choose(
                when, self.symbols.arbitrary(array), self[array]
            )

    def check(self, passes: Term, path: Term) -> None:
        if passes != "true":
            self.set(STATUS, FAILED, self.symbols.all(path, self.symbols.negate(passes)))

    def holds(self, condition: Expr, path: Term = "true") -> Term:
        return self.symbols.as_test(self.value(condition, path))

    def value(self, expr: Expr, path: Term = "true") -> Term:
        symbols = self.symbols
        if isinstance(expr, ir.Const | ir.Var):
            return self[expr] if isinstance(expr, ir.Var) else symbols.constant(expr)
        if isinstance(expr, ir.Load):
            return self.load(expr, path)
        args = [self.value(first, path) for first in expr.args[:1]]
        for place, arg in enumerate(expr.args[1:], 1):
            test = symbols.as_test(args[0]) if expr.name in LAZY else "true"
            is_other = expr.name == "either" or (expr.name, place) == ("select", 2)
            args.append(
                self.value(arg, symbols.all(path, symbols.negate(test) if is_other else test))
            )
        if expr.name in ("floordiv", "mod") and expr.type.is_integer:
            self.needs.append(symbols.implies(self.running(path), symbols.as_test(args[1])))
        value, passes = symbols.result(expr, args)
        self.check(passes if expr.guard and expr.guard.raises else "true", path)
        return value

    def load(self, cell: ir.Load, path: Term) -> Term:
        symbols, array = self.symbols, cell.array
        indices, exists = self.access(cell, path, writes=False)
        if not indices:
            return self[array]
        value = symbols.apply("Int", "select", self[array], *indices)
        # Only what no store has made is known to fit, since a store might not.
        for cells in symbols.versions.get(array, ()):
            symbols.ranged(symbols.apply("Int", "select", cells, *indices), array.type)
        if array.bound and not array.offsets and array.intent in (Intent.IN, Intent.INOUT):
            given = symbols.apply("Int", "select", symbols.at_first(array), *indices)
            is_index = symbols.between("0", given, self.aside().value(array.bound))
            symbols.assume(symbols.implies(exists, is_index))
        return value

    def access(self, cell: ir.Load, path: Term, writes: bool) -> tuple[tuple[Term, ...], Term]:
        symbols, array = self.symbols, cell.array
        indices = tuple(self.value(index, path) for index in cell.indices)
        if indices and (array.domain or symbols.is_flat):
            tests = [symbols.as_test(symbols.unknown(f"has {symbols.at_first(array)}", *indices))]
        else:
            lengths = map(self.aside().value, array.shape)
            tests = [symbols.between("0", *pair) for pair in zip(indices, lengths, strict=True)]
        self.accesses.append(Access(array, indices, self.running(path), writes, self.task))
        self.needs.append(symbols.implies(self.running(path), symbols.all(*tests)))
        return indices, symbols.all(*tests)

    def block(self, block: Block, path: Term = "true") -> Iterator[tuple[Loop, Term]]:
        """Stops at each loop, with its path."""
        symbols = self.symbols
        for statement in block:
            match statement:
                case ir.Store(target, expr):
                    value, cells = self.value(expr, path), self[target.array]
                    if indices := self.access(target, path, writes=True)[0]:
                        value = symbols.apply(symbols.sorts[cells], "store", cells, *indices, value)
                    self.set(target.array, value, path)
                case ir.Atomic():
                    yield from self.block(as_plain(statement), path)
                case ir.Check(condition):
                    self.check(self.holds(condition, path), path)
                case ir.If(condition, then, otherwise):
                    test = self.holds(condition, path)
                    yield from self.block(then, symbols.all(path, test))
                    yield from self.block(otherwise, symbols.all(path, symbols.negate(test)))
                case ir.Let(var, expr, body):
                    self.state[var] = self.value(expr, path)
                    yield from self.block(body, path)
                case ir.Local(arrays, body):
                    self.state |= {array: symbols.at_first(array) for array in arrays}
                    yield from self.block(body, path)
                case ir.Labelled(label, body):
                    yield from self.block(body, path)
                    if (status := self[STATUS]) != RUNNING:
                        has_jumped = symbols.all(
                            path, symbols.test("=", status, symbols.label(label))
                        )
                        self.state[STATUS] = symbols.choose(has_jumped, RUNNING, status)
                case ir.Exit(label):
                    self.set(STATUS, symbols.label(label), path)
                case _:
                    require(isinstance(statement, Loop), "a statement's effects are unknown")
                    assert isinstance(statement, Loop)
                    yield statement, path
