"""Follows a kernel's control at given sizes, with no data, and finds its chains of dependences.

Each cell holds the length of the longest chain that ends in its value. Where the data choose a
branch or a cell, every choice is allowed for, so the depth is then an upper bound.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sureloop.analysis.data import Data
from sureloop.analysis.work import INSTANCES, is_instance, may_skip_work, work_of
from sureloop.ir import nodes as ir
from sureloop.ir import operations, walk
from sureloop.ir.nodes import Block, Expr, Stmt

Action = Callable[[], ir.Label | None]  # gives the label that it jumps to


class Untraceable(Exception):
    """Says why not."""


class TooLong(Untraceable):
    pass


class NotAllowed(Untraceable):
    """The kernel refuses these sizes."""


@dataclass(frozen=True)
class Trace:
    depth: int
    levels: Counter[int]  # how many instances end a chain of each length
    work: Counter[str]
    is_exact: bool
    steps: int


@dataclass(eq=False)
class _Cells:
    depths: dict[tuple[int, ...], int] = field(default_factory=dict)
    values: dict[tuple[int, ...], Any] = field(default_factory=dict)
    deepest: int = 0
    anywhere: int = 0  # of stores whose cell the data chose


def trace(function: ir.Function, data: Data, sizes: Mapping[ir.Var, int], steps: int) -> Trace:
    tracer = Tracer(data, sizes, steps)
    tracer.block(function.body, False)()
    work: Counter[str] = Counter()
    for each, (times,) in tracer.tallies:
        work.update({kind: count * times for kind, count in each.items() if times})
    depth = max(tracer.levels, default=0)
    return Trace(depth, tracer.levels, work, tracer.is_exact, steps - tracer.steps)


class Tracer:
    """Turns the IR into closures once, since they run several times faster than a walk."""

    def __init__(self, data: Data, sizes: Mapping[ir.Var, int], steps: int) -> None:
        self.data, self.steps = data, steps
        self.values: dict[ir.Var, Any] = dict(sizes)
        self.named = set(sizes)
        self.depths: dict[ir.Var, int] = {}
        self.memory: dict[ir.Array, _Cells] = {}
        self.levels: Counter[int] = Counter()
        self.tallies: list[tuple[Counter[str], list[int]]] = []
        self.control = 0  # the depth of the tests on data that this statement waits for
        self.is_exact = True

    def block(self, block: Block, is_unsure: bool) -> Action:
        actions = [self.statement(statement, is_unsure) for statement in block]
        tallies = [[0] for _ in block]
        self.tallies += [(work_of(s, self.data), n) for s, n in zip(block, tallies, strict=True)]
        self.is_exact &= not any(may_skip_work(statement, self.data) for statement in block)
        both = list(zip(actions, tallies, strict=True))

        def run() -> ir.Label | None:
            self.steps -= len(both) or 1
            if self.steps < 0:
                raise TooLong("it has too many statement instances to follow")
            for action, tally in both:
                tally[0] += 1
                if label := action():
                    return label
            return None

        return run

    def statement(self, statement: Stmt, is_unsure: bool) -> Action:
        match statement:
            case ir.Store() | ir.Atomic():
                return self.store(statement, is_unsure)
            case ir.Check(condition) if not self.data(condition) and not is_unsure:
                return self.check(statement)
            case ir.If():
                return self.branch(statement, is_unsure)
            case ir.For():
                return self.loop(statement, is_unsure)
            case ir.Forever():
                return self.forever(statement, is_unsure)
            case ir.Let():
                return self.let(statement, is_unsure)
            case ir.Labelled(label, body):
                inner = self.block(body, is_unsure)
                return lambda: None if (jump := inner()) is label else jump
            case ir.Exit(label) if id(statement) not in self.data.unsure_exits:
                return lambda: label
            case ir.Local(arrays, body):
                inner = self.block(body, is_unsure)
                return lambda: self.memory.update({a: _Cells() for a in arrays}) or inner()
        return lambda: None

    def store(self, statement: ir.Store | ir.Atomic, is_unsure: bool) -> Action:
        target, *others = walk.targets(statement)
        array, place, weight = target.array, self.place(target), int(is_instance(statement))
        inputs, counts = self.depth(*walk.expressions(statement)), work_of(statement, self.data)
        is_known = isinstance(statement, ir.Store) and not self.data.holds(array)
        value = self.value(walk.expressions(statement)[0]) if is_known else None
        memory, levels, counted = self.memory, self.levels, counts[INSTANCES]
        memory.setdefault(array, _Cells())

        def run() -> None:
            cells, depth = memory[array], max(inputs(), self.control) + weight
            if counted:
                levels[depth] += 1
            cells.deepest = max(cells.deepest, depth)
            if place is None:
                cells.anywhere = max(cells.anywhere, depth)
            else:
                at = place()
                cells.depths[at] = max(depth, cells.depths.get(at, 0)) if is_unsure else depth
                if value:
                    cells.values[at] = value()
            for old in others:
                memory[old.array].depths[()] = depth

        return run

    def check(self, check: ir.Check) -> Action:
        holds = self.value(check.condition)

        def run() -> None:
            if not holds():
                raise NotAllowed(f"these sizes fail the check that {check.guard.claim}")

        return run

    def branch(self, branch: ir.If, is_unsure: bool) -> Action:
        is_data = self.data(branch.condition)
        then, otherwise = (self.block(b, is_unsure or is_data) for b in walk.blocks(branch))
        if not is_data:
            test = self.value(branch.condition)
            return lambda: then() if test() else otherwise()
        self.is_exact, depth = False, self.depth(branch.condition)

        def run() -> None:
            outer, self.control = self.control, max(self.control, depth())
            then()
            otherwise()
            self.control = outer

        return run

    def loop(self, loop: ir.For, is_unsure: bool) -> Action:
        if self.data(loop.start, loop.stop):
            raise Untraceable(f"the data decide how long loop {loop.index.name} runs")
        start, stop, index = self.value(loop.start), self.value(loop.stop), loop.index
        self.named.add(index)
        body, values = self.block(loop.body, is_unsure), self.values

        def run() -> ir.Label | None:
            for values[index] in range(start(), stop()):
                if label := body():
                    return label
            return None

        return run

    def forever(self, loop: ir.Forever, is_unsure: bool) -> Action:
        leaving = walk.escaping_labels(loop.body)
        exits = [s for s in walk.statements(loop.body) if isinstance(s, ir.Exit)]
        if all(id(s) in self.data.unsure_exits for s in exits if s.label in leaving):
            raise Untraceable("the data decide how long a while loop runs")
        body = self.block(loop.body, is_unsure)

        def run() -> ir.Label:
            while not (label := body()):
                pass
            return label

        return run

    def let(self, let: ir.Let, is_unsure: bool) -> Action:
        is_data = self.data(let.value)
        table, value = (self.depths, self.depth) if is_data else (self.values, self.value)
        self.named.add(let.var)
        find, body = value(let.value), self.block(let.body, is_unsure)
        return lambda: table.__setitem__(let.var, find()) or body()

    def place(self, cell: ir.Load) -> Callable[[], tuple[int, ...]] | None:
        """None if the data choose it."""
        if self.data(*cell.indices):
            return None
        parts = [self.value(index) for index in cell.indices]
        return lambda: tuple([part() for part in parts])

    def depth(self, *roots: Expr) -> Callable[[], int]:
        """That of the deepest value that the expressions read."""
        parts = [part for root in roots for part in self.reads(root)]
        return lambda: max([part() for part in parts], default=0)

    def reads(self, expr: Expr) -> list[Callable[[], int]]:
        match expr:
            case ir.Op("select", (condition, *sides)) if not self.data(condition):
                test, (chosen, other) = self.value(condition), map(self.depth, sides)
                return [lambda: chosen() if test() else other()]
            case ir.Var() if self.data(expr):
                return [lambda: self.depths.get(expr, 0)]
        own = [self.read(expr)] if isinstance(expr, ir.Load) and self.data(expr) else []
        return own + [part for operand in walk.operands(expr) for part in self.reads(operand)]

    def read(self, cell: ir.Load) -> Callable[[], int]:
        array, place, memory = cell.array, self.place(cell), self.memory
        memory.setdefault(array, _Cells())

        def run() -> int:
            cells = memory[array]
            found = cells.depths.get(place(), 0) if place else cells.deepest
            if cells.anywhere or (found and not place):
                self.is_exact = False
            return max(found, cells.anywhere)

        return run

    def value(self, expr: Expr) -> Callable[[], Any]:
        """Of an expression that the sizes fix."""
        match expr:
            case ir.Const(constant):
                return lambda: constant
            case ir.Var():
                if expr not in self.named:
                    raise Untraceable(f"it needs a value for {expr.name}")
                values = self.values
                return lambda: values[expr]
            case ir.Load(array):
                place = self.place(expr)
                assert place
                return lambda: self.memory[array].values.get(place(), 0)
        first, *rest = (self.value(arg) for arg in expr.args)
        match expr.name, rest:
            case "select", (chosen, other):
                return lambda: chosen() if first() else other()
            case "both", (second,):
                return lambda: first() and second()
            case "either", (second,):
                return lambda: first() or second()
            case "add" | "sub" | "mul", (second,) if expr.type.kind == "i" and not expr.guard:
                function = operations.on_integers(expr.name)
                return lambda: function(first(), second())
        return lambda: _apply(expr, [first(), *(part() for part in rest)])


def _apply(op: ir.Op, values: list[Any]) -> Any:
    raises = bool(op.guard and op.guard.raises)
    try:
        return operations.apply(op.name, values, op.args[0].type, op.type, raises)
    except operations.Failure:
        assert op.guard
        raise NotAllowed(f"these sizes fail the check that {op.guard.claim}") from None
