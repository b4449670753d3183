"""Runs a function once over symbols, to collect its obligations and its claims."""

from dataclasses import dataclass, replace
from functools import reduce

from sureloop.check.safety import terms
from sureloop.check.safety.evaluation import Evaluator, either_of, same
from sureloop.check.safety.terms import (
    Claim,
    Cycle,
    Known,
    Moment,
    Obligation,
    Origin,
    Path,
    Symbol,
    Ticket,
    facts_of,
)
from sureloop.ir import build, domains, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.annotations import Intent
from sureloop.language.sizes import SIZE_LIMIT
from sureloop.language.types import BOOL, INT

Memory = dict[ir.Array, dict[tuple[Expr, ...], Known]]


@dataclass(frozen=True)
class Conditions:
    inputs: dict[str, Symbol]
    obligations: list[Obligation]
    claims: list[Claim]
    cycles: list[Cycle]
    limits: list[Expr]  # on the number of cells in each argument


def collect_conditions(function: ir.Function, machine: "Machine | None" = None) -> Conditions:
    machine = machine or Machine(function)
    inputs = {
        var.name: machine.fresh(var.name, var.type, Origin.INPUT, range)
        for variables, range in ((function.sizes, (0, SIZE_LIMIT - 1)), (function.scalars, None))
        for var in variables
        if not var.type.is_float
    }
    for var in function.sizes + function.scalars:
        machine.values[var] = Known(inputs.get(var.name, build.ZERO))
    machine.parameters = dict(machine.values)
    path = Path(shown=tuple(inputs.items()))
    known = [build.compare("le", 0, inputs[size.name]) for size in function.sizes]
    # The entry has matched each axis with a real array's.
    for length in dict.fromkeys(length for array in function.arrays for length in array.shape):
        if isinstance(length, ir.Op):
            term = walk.substitute(length, {v: inputs[v.name] for v in function.sizes})
            known.append(terms.inside(term, 0, length.type.highest))
    machine.run(function.entry + function.body, path.given(Known(build.TRUE, tuple(known))))
    sizes: dict[ir.Var, Expr] = {v: inputs[v.name] for v in function.sizes}
    shapes = dict.fromkeys(s for s in map(domains.stored_shape, function.arrays) if len(s) > 1)
    counts = [walk.substitute(reduce(build.product, shape), sizes) for shape in shapes]
    limits = [build.compare("le", count, INT.highest) for count in counts]
    return Conditions(inputs, machine.obligations, machine.claims, machine.cycles, limits)


class Machine(Evaluator):
    def __init__(self, function: ir.Function) -> None:
        super().__init__()
        self.lengths = [length for array in function.arrays for length in array.shape]
        self.parameters: dict[ir.Var, Known] = {}  # that an invariant may name, in any loop
        self.cycles: list[Cycle] = []
        self.open_cycles = 0
        self.claims: list[Claim] = []
        self.jumps: dict[ir.Label, list[tuple[Path, Memory]]] = {}

    def run(self, block: Block, path: Path | None) -> Path | None:
        """Returns the path at the block's end, or None if nothing gets there."""
        for statement in block:
            path = path and self.execute(statement, path)
        return path

    def execute(self, statement: Stmt, path: Path) -> Path | None:
        match statement:
            case ir.Store(target, value):
                stored = self.compact(self.evaluate(value, path), target.array.name, value.type)
                place = self.touch(target, True, path)
                if not value.type.is_float:
                    self.memory[target.array] = {place: stored}
            case ir.Atomic():
                return self.update(statement, path)
            case ir.Check(condition, guard):
                goal = self.evaluate(condition, path)
                self.obligations.append(Obligation(guard, path, goal))
                return replace(path.given(goal), is_assert=guard.kind != "precondition")
            case ir.If():
                return self.branch(statement, path)
            case ir.For():
                return self.count(statement, path)
            case ir.Forever(body):
                self.repeat(statement, path, path.perhaps(), None)
                return None
            case ir.Labelled(label, body):
                before = dict(self.memory)
                end = self.run(body, path)
                ends = self.jumps.pop(label, []) + ([(end, self.memory)] if end else [])
                return self.meet(ends, statement, path, before)
            case ir.Exit(label):
                self.jumps.setdefault(label, []).append((path, dict(self.memory)))
                return None
            case ir.Let(var, value, body):
                self.values[var] = self.compact(self.evaluate(value, path), var.name, var.type)
                return self.run(body, path)
            case ir.Local(arrays, body):
                for length in walk.expressions(statement):
                    self.evaluate(length, path)
                end = self.run(body, path)
                self.memory = {a: known for a, known in self.memory.items() if a not in arrays}
                return end
            case ir.Call():
                self.call(statement, path)
            case ir.Move(slot, source):
                for cell in (slot, source) if source and source.array.is_slot else (slot,):
                    self.touch(cell, True, path)
            case ir.HeapOp():
                for operand in walk.expressions(statement):
                    self.evaluate(operand, path)
                for cell in walk.targets(statement):
                    self.touch(cell, True, path)
                self.forget((statement,))
            case ir.Borrow(array, slot, body, _, writes) if array.is_window:
                # The body may touch any cell of the buffer.
                self.values[anywhere := ir.Var("cell")] = self.unknown("cell", INT)
                self.touch(replace(slot, indices=(slot.indices[0], anywhere)), writes, path)
                # A body that writes to the window does not mention the region.
                self.memory.pop(slot.array, None)
                return self.execute(ir.Local((array,), body), path)
            case ir.Borrow(array, slot, body):
                # Its cells are private to the body, so each loan counts as a write to the slot.
                self.touch(slot, True, path)
                return self.execute(ir.Local((array,), body), path)
        return path

    def update(self, atomic: ir.Atomic, path: Path) -> Path:
        """Another iteration may change the cell at any time, so only its type is known."""
        step, array = [self.evaluate(e, path) for e in atomic.operands][0].term, atomic.cell.array
        grows = bool(atomic.guard) and terms.interval(step)[0] >= 0
        cell = replace(atomic.cell, indices=self.touch(atomic.cell, True, path, atomic, grows))
        self.forget((atomic,))
        if atomic.guard:
            self.obligations.append(Obligation(atomic.guard, path, self.unknown("fits", BOOL)))
        if not atomic.old or array.type.is_float:
            return path
        old = self.unknown("old", array.type) if array.bound is None else self.element(cell, path)
        self.memory[atomic.old.array] = {(): old}
        if not grows:
            return path
        return replace(path.given(Known(build.TRUE)), ticket=Ticket(cell, old.term, step))

    def forget(self, block: Block) -> None:
        for array in walk.written_arrays(block):
            self.memory.pop(array, None)

    def branch(self, statement: ir.If, path: Path) -> Path | None:
        test, before = self.evaluate(statement.condition, path), self.memory
        self.memory = dict(before)
        first, then = self.run(statement.then, path.given(test)), self.memory
        self.memory = dict(before)
        second = self.run(
            statement.otherwise, path.given(Known(build.negate(test.term), test.facts))
        )
        if not first or not second:
            self.memory = then if first else self.memory
            jumps = walk.escaping_labels((statement,))
            # Only a jump keeps what follows from being moved in front of this statement.
            return (first or second) if jumps or not (first or second) else path.perhaps()
        other, self.memory = self.memory, {}
        for array, known in then.items():
            self.memory[array] = {
                place: self.compact(
                    either_of(test, value, other[array][place]), array.name, array.type
                )
                for place, value in known.items()
                if place in other.get(array, ())
            }
        if walk.escaping_labels((statement,)):
            self.join([(first, then), (second, other)], path, before)
        return _after(statement, path)

    def count(self, loop: ir.For, path: Path) -> Path:
        start, stop = self.evaluate(loop.start, path), self.evaluate(loop.stop, path)
        low, high = terms.interval(start.term)[0], terms.interval(stop.term)[1] - 1
        range = max(low, loop.index.type.lowest), min(max(low, high), loop.index.type.highest - 1)
        index = self.fresh(loop.index.name, loop.index.type, Origin.INDEX, range)
        self.values[loop.index] = Known(index)
        within = [build.compare("le", start.term, index), build.compare("lt", index, stop.term)]
        inner = path.given(Known(build.all_of(within), facts_of(start, stop)))
        shown = self.show(loop.shown, inner) if loop.shown else index
        inner = _after(loop, inner.given(Known(build.TRUE), ((index.name, shown),)))

        claim = Claim(loop, index, shown, [index]) if loop.tag.mode is ir.Mode.CLAIMED else None
        if cycle := self.repeat(loop, path, inner, start, claim):
            last = Known(build.op("max", start.term, stop.term), facts_of(start, stop))
            self.renew(cycle, last, path)
        return _after(loop, path)

    def repeat(
        self,
        loop: ir.For | ir.Forever,
        path: Path,
        inner: Path,
        start: Known | None,
        claim: Claim | None = None,
    ) -> Cycle | None:
        """Go through the body once, knowing of what it changes only the invariants."""
        written, before = walk.written_arrays(loop.body), self.memory
        changed = [a for a in written if a.type.is_integer and () in before.get(a, ())]
        cycle, index = None, self.values[loop.index] if isinstance(loop, ir.For) else None
        if changed:
            values = {v: self.values[v] for v in _variables(loop, self.lengths) if v in self.values}
            values = self.parameters | values
            cycle = Cycle(loop, changed, values, self.lengths, not self.open_cycles)
            cycle.owed.append(self.moment(start, path))
            self.cycles.append(cycle)
        self.forget(loop.body)
        top = dict(self.memory)
        if claim:
            self.claims.append(claim)
            self.open_claims.append(claim)
        if cycle:
            self.renew(cycle, index, inner)
        self.open_cycles += bool(cycle)
        if (end := self.run(loop.body, inner)) and cycle:
            cycle.owed.append(self.moment(index and Known(build.op("add", index.term, 1)), end))
        self.open_cycles -= bool(cycle)
        if claim:
            self.open_claims.pop()
        self.memory = top
        return cycle

    def moment(self, index: Known | None, path: Path) -> Moment:
        scalars = {a: known[()] for a, known in self.memory.items() if () in known}
        return Moment(scalars, index, path)

    def renew(self, cycle: Cycle, index: Known | None, path: Path) -> None:
        lemma = self.lemma([])
        for array in cycle.changed:
            self.memory[array] = {(): Known(self.fresh(array.name, array.type), (lemma,))}
        cycle.assumed.append((self.moment(index, path), lemma))

    def show(self, expr: Expr, path: Path) -> Expr:
        """A term for a message. The program does not evaluate it here, so it owes nothing."""
        owed = len(self.obligations)
        term = self.evaluate(expr, path).term
        del self.obligations[owed:]
        return term

    def meet(
        self, ends: list[tuple[Path, Memory]], block: ir.Labelled, path: Path, before: Memory
    ) -> Path | None:
        if not ends:
            return None
        self.memory = {
            array: {
                place: value
                for place, value in known.items()
                if all(memory.get(array, {}).get(place) is value for _, memory in ends)
            }
            for array, known in ends[0][1].items()
        }
        self.join(ends, path, before)
        endless = any(isinstance(s, ir.Forever) for s in walk.statements(block.body))
        return path.perhaps() if endless else _after(block, path)

    def join(self, ends: list[tuple[Path, Memory]], path: Path, before: Memory) -> None:
        """Give each variable that has changed the fact that one of the ways here was taken."""
        ways = [list(end.hypotheses(since=path)) for end, _ in ends]
        lemma = self.lemma([])
        for array in ends[0][1]:
            values = [memory[array][()] for _, memory in ends if () in memory.get(array, ())]
            if len(values) < len(ends) or all(v is before.get(array, {}).get(()) for v in values):
                continue
            if (joined := self.memory.get(array, {}).get(())) is None:
                low, high = intervals.hull(*(terms.interval(value.term) for value in values))
                range = max(low, array.type.lowest), min(high, array.type.highest)
                joined = Known(self.fresh(array.name, array.type, range=range))
                for way, value in zip(ways, values, strict=True):
                    way += [same(joined.term, value.term), *value.facts]
            self.memory[array] = {(): Known(joined.term, (*joined.facts, lemma))}
        lemma.parts.append(build.any_of(self.lemma(way) for way in ways))

    def call(self, call: ir.Call, path: Path) -> None:
        for value in call.values:
            self.evaluate(value, path)
        for array, view in zip(call.callee.arrays, call.views, strict=True):
            inner = path
            for axis, length in zip(view.axes, view.shape, strict=True):
                stop = self.evaluate(length, path)
                index = self.fresh(axis.name, axis.type, Origin.INDEX)
                self.values[axis] = Known(index)
                last = build.subtract(stop.term, 1)
                inner = inner.given(Known(terms.inside(index, 0, last), stop.facts))
            self.touch(view.cell, array.intent is not Intent.IN, inner)
        self.forget((call,))


def _variables(loop: Stmt, lengths: list[Expr]) -> list[ir.Var]:
    return walk.free_variables((loop,)) + walk.variables(*lengths)


def _after(statement: Stmt, path: Path) -> Path:
    return path.perhaps() if walk.escaping_labels((statement,)) else path
