"""Reads the expressions of one IR statement as values and stores of the model.

Whatever data decides becomes part of a value: under `if x[i] > 0`, a store chooses between its new
value and its old one. An index's guard becomes a condition, and a store that fails otherwise.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TypeVar

from sureloop.certify import program as model
from sureloop.certify.indices import Indices, NotAnIndex, Read, Require, negated
from sureloop.certify.program import Apply, Buffer, Cell, Choose, Outside, Value
from sureloop.certify.reductions import LOOSE, is_loose
from sureloop.errors import Position
from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.operations import LAZY

ERROR = Apply("error")

Result = TypeVar("Result")


@dataclass
class Buffers:
    """What both programs share. Whatever neither declares is an argument."""

    tables: Collection[ir.Array]
    arguments: dict[ir.Array | ir.Var, Buffer] = field(default_factory=dict)
    declared: dict[ir.Array, Buffer] = field(default_factory=dict)  # as the source has them
    all: list[Buffer] = field(default_factory=list)

    def new(self, name: str, loops: tuple[ir.Var, ...], shape: tuple[Expr, ...] = ()) -> Buffer:
        self.all.append(Buffer(len(self.all), name, loops, shape))
        return self.all[-1]

    def argument(self, outer: ir.Array | ir.Var) -> Buffer:
        if outer not in self.arguments:
            lengths = outer.shape if isinstance(outer, ir.Array) else ()
            try:
                shape = tuple(map(Indices((), {}).index, lengths))
            except NotAnIndex:
                raise Outside(f"the shape of {outer.name} depends on data") from None
            self.arguments[outer] = self.new(outer.name, (), shape)
        return self.arguments[outer]


@dataclass(frozen=True)
class Scope:
    """`masks` has the cells that hold the tests on data around a statement, and the side taken."""

    buffers: Buffers
    ids: Iterator[int]
    loops: tuple[ir.Var, ...] = ()
    indices: dict[Expr, Expr | None] = field(default_factory=dict)
    held: dict[ir.Array | ir.Var, Buffer] = field(default_factory=dict)
    masks: tuple[tuple[Cell, bool], ...] = ()

    def reader(self) -> Indices:
        return Indices(self.buffers.tables, self.indices)

    def buffer(self, name: ir.Array | ir.Var) -> Buffer:
        return self.held.get(name) or self.buffers.argument(name)

    def knowing(self, name: Expr, index: Expr | None) -> "Scope":
        return replace(self, indices={**self.indices, name: index})

    def holding(self, name: ir.Array | ir.Var, buffer: Buffer) -> "Scope":
        return replace(self, held={**self.held, name: buffer})

    def implied(self, test: Expr, holds: bool) -> Expr:
        """What follows for the indices, if a test on data comes out this way."""
        with suppress(NotAnIndex):
            if not walk.has_guard(test):
                found = self.reader().test(test)
                return found if holds else negated(found)
        match test:
            case ir.Op("not", (operand,)):
                return self.implied(operand, not holds)
            case ir.Op("both" | "either" as name, operands):
                parts = [self.implied(operand, holds) for operand in operands]
                if (name == "both") == holds:
                    return build.all_of(parts)
                return build.TRUE if build.TRUE in parts else build.any_of(parts)
        return build.TRUE


Side = Callable[[Scope], model.Stmt]


def when(test: Expr, body: model.Stmt) -> model.Stmt:
    if test == build.FALSE or body == model.Skip():
        return model.Skip()
    return body if test == build.TRUE else model.When(test, body)


@dataclass
class Statement:
    """The stores that one statement of the IR becomes. `before` has what must come first."""

    scope: Scope
    origin: ir.Origin | None
    position: Position | None
    parts: Iterator[int] = field(default_factory=count)
    before: list[tuple[model.Stmt, Expr]] = field(default_factory=list)

    def inside(self, scope: Scope) -> "Statement":
        return replace(self, scope=scope, before=[])

    def around(self, body: model.Stmt) -> model.Stmt:
        for first, test in reversed(self.before):
            body = model.sequence([first, when(test, body)])
        return body

    def temporary(self, name: str) -> Cell:
        return Cell(self.scope.buffers.new(name, self.scope.loops))

    def store(self, target: Cell, value: Value) -> model.Store:
        guarded = _may_fail(value)
        for mask, side in reversed(self.scope.masks):
            value = Choose((mask, value, target) if side else (mask, target, value))
        id, part = next(self.scope.ids), next(self.parts)
        return model.Store(id, target, value, guarded, self.origin, part, self.position)

    def failure(self) -> model.Stmt:
        return self.store(self.temporary("failure"), ERROR)

    def evaluate(self, read: Callable[[Indices], Result]) -> Result:
        """Leaves no trace if it raises NotAnIndex."""
        reader = self.scope.reader()
        found = read(reader)
        for step in reader.steps:
            match step:
                case Read(path, ir.Load(table, indices)):
                    lookup = model.Lookup(Cell(self.scope.buffer(table), indices))
                    self.before.append((when(path, lookup), build.TRUE))
                case Require(test):
                    self.before.append((when(negated(test), self.failure()), test))
        return found

    def index(self, expr: Expr, what: str) -> Expr:
        try:
            return self.evaluate(lambda reader: reader.index(expr))
        except NotAnIndex:
            why = "floats, wrapping arithmetic or values that the kernel writes"
            raise Outside(f"{what} is computed from {why}", self.position) from None

    def cell(self, load: ir.Load) -> Cell:
        array, what = load.array, f"an index of {load.array.name}"
        if domains.is_ragged(array):
            raise Outside(f"{array.name} is ragged", load.position or self.position)
        cell = Cell(self.scope.buffer(array), tuple(self.index(i, what) for i in load.indices))
        if not self.origin and not domains.is_flat(array):
            return cell  # a schedule's copy may take any of the box, all of which is in memory
        # The model's arrays are boxes, so a cell outside the domain becomes one outside the box.
        exists = self.evaluate(lambda reader: reader.test(domains.contains(array, load.indices)))
        nowhere = Cell(cell.buffer, (build.integer(-1),) * len(cell.indices))
        self.before.append((when(negated(exists), model.Lookup(nowhere)), build.TRUE))
        return cell

    def value(self, expr: Expr) -> Value:
        with suppress(NotAnIndex):
            if not walk.reads_memory(expr) and not walk.has_guard(expr):
                return model.Number(self.scope.reader().index(expr))
        match expr:
            case ir.Const():
                return Apply(f"{expr.spelling} {expr.type.strong}")
            case ir.Var():
                return Cell(self.scope.buffer(expr))
            case ir.Load():
                return self.cell(expr)
        if expr.name in LAZY:
            return self._lazy(expr)
        return _applied(expr, [self.value(operand) for operand in expr.args])

    def _lazy(self, op: ir.Op) -> Value:
        test = op.args[0]
        sides = {"both": (op.args[1], build.FALSE), "either": (build.TRUE, op.args[1])}
        chosen, other = sides.get(op.name, op.args[1:])
        cells = [e for e in walk.subexpressions(chosen, other) if isinstance(e, ir.Load)]
        indices = [index for cell in cells for index in cell.indices]
        protects = any(self.scope.implied(test, side) != build.TRUE for side in (True, False))
        if not (walk.has_guard(test, *indices) or (indices and protects)):
            return Choose((self.value(test), self.value(chosen), self.value(other)))
        result = self.temporary("choice")

        def side(value: Expr) -> Side:
            return lambda scope: self.inside(scope).assignment(result, value)

        choice = self.inside(self.scope).branch(test, side(chosen), side(other))
        self.before.append((choice, build.TRUE))
        return result

    def assignment(self, target: Cell, value: Expr) -> model.Stmt:
        return self.around(self.store(target, self.value(value)))

    def branch(self, condition: Expr, then: Side, otherwise: Side) -> model.Stmt:
        scope = self.scope
        try:
            test = self.evaluate(lambda reader: reader.test(condition))
        except NotAnIndex:
            mask = self.temporary("test")
            steps = [self.inside(scope).assignment(mask, condition)]
            for holds, side in ((True, then), (False, otherwise)):
                masked = replace(scope, masks=(*scope.masks, (mask, holds)))
                steps.append(when(scope.implied(condition, holds), side(masked)))
            return model.sequence(steps)
        sides = when(test, then(scope)), when(negated(test), otherwise(scope))
        return self.around(model.sequence(sides))


def _applied(op: ir.Op, operands: list[Value]) -> Value:
    """A name is the operation, its marks, the operands' type and the result's.

    `!` says that it may fail, and `~` that it may be reordered.
    """
    raises = bool(op.guard and op.guard.raises)

    def named(name: str, *own: Value) -> Apply:
        marks = "!" * raises + LOOSE * is_loose(name, op)
        return Apply(f"{name}{marks} {op.args[0].type.strong} {op.type.strong}", own)

    match op.name, operands:
        # Exactly the same, and then a difference is a step of a sum.
        case "sub", [left, right] if not raises and (op.loose or op.type.is_integer):
            return named("add", left, named("neg", right))
        case "within", [value, low, high]:
            return named("at_most", named("at_least", value, low), high)
    assert len(operands) <= 2
    return named(op.name, *operands)


def _may_fail(value: Value) -> bool:
    if isinstance(value, Apply) and (value == ERROR or "!" in value.name):
        return True
    return isinstance(value, Apply | Choose) and any(map(_may_fail, value.operands))
