"""Reads the expressions of one IR statement as values and stores of the model.

A branch on data becomes part of a value: under `if x[i] > 0`, a store chooses between its new value
and its old one. An index from data is foreseen, as in `prophecy.py`. An index's guard becomes a
condition, and a store that fails otherwise.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import TypeVar, cast

from sureloop.certify import program as model
from sureloop.certify.indices import Foresee, Indices, NotAnIndex, Read, Require, less, negated
from sureloop.certify.program import Apply, Cell, Choose, Outside, Value
from sureloop.certify.prophecy import follows
from sureloop.certify.reductions import LOOSE, is_loose
from sureloop.certify.scopes import Mask, Scope
from sureloop.certify.solving import defined, renamed
from sureloop.errors import Position
from sureloop.ir import build, domains, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.operations import LAZY

ERROR = Apply("error")
_FORESEEN = "foreseen!"

Result = TypeVar("Result")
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
    questions: Counter[str] = field(default_factory=Counter)
    before: list[tuple[model.Stmt, Expr]] = field(default_factory=list)
    foreseen: dict[tuple[Expr, Expr], Expr] = field(default_factory=dict)

    def inside(self, scope: Scope) -> "Statement":
        return replace(self, scope=scope, before=[], foreseen={})

    def around(self, body: model.Stmt) -> model.Stmt:
        for first, test in reversed(self.before):
            body = model.sequence([first, when(test, body)])
        return body

    @property
    def passed(self) -> Scope:
        """The scope of what `around` encloses."""
        return self.scope.given(*(test for _, test in self.before))

    @cached_property
    def iteration(self) -> tuple[Expr, ...]:
        """The source's, in terms of the loops around."""
        if not self.origin:
            raise Outside("the compiler has added a statement that depends on data", self.position)
        return defined(self.origin, self.scope.loops)[0]

    def agreed(self, question: str, answer: Callable[[], Result]) -> Result:
        """Where either reading is right, the scheduled program is read as the source was."""
        if not self.origin or self.origin.moves:
            return answer()
        self.questions[question] += 1
        key, answers = (
            (self.origin.number, question, self.questions[question]),
            self.scope.shared.answers,
        )
        if self.scope.is_source:
            answers[key] = answer()
        return cast(Result, answers[key]) if key in answers else answer()

    def temporary(self, name: str) -> Cell:
        return Cell(self.scope.shared.new(name, self.scope.loops))

    def store(self, target: Cell, value: Value) -> model.Store:
        """A buffer that is declared inside a branch needs no mask, unless the value may fail."""
        guarded, masks = _may_fail(value), self.scope.masks
        needed = {
            m.name for m in masks if guarded or not self.scope.shared.is_newer(target, m.cell)
        }
        needed |= self.agreed("masks", needed.copy)
        for mask in (mask for mask in reversed(masks) if mask.name in needed):
            value = Choose((mask.cell, value, target) if mask.side else (mask.cell, target, value))
        id, part = next(self.scope.ids), next(self.parts)
        return model.Store(id, target, value, guarded, self.origin, part, self.position)

    def failure(self) -> model.Stmt:
        return self.store(self.temporary("failure"), ERROR)

    def require(self, test: Expr) -> None:
        self.before.append((when(negated(test), self.failure()), test))

    def evaluate(self, read: Callable[[Indices], Result], foresees: bool = False) -> Result:
        """Leaves no trace if it raises NotAnIndex."""
        checked, reader = (
            set(self.foreseen),
            self.scope.reader(self._prophecy if foresees else None),
        )
        found = read(reader)
        for step in reader.steps:
            match step:
                case Read(path, ir.Load(table, indices)):
                    lookup = model.Lookup(Cell(self.scope.buffer(table), indices))
                    self.before.append((when(path, lookup), build.TRUE))
                case Require(test):
                    self.require(test)
                case Foresee(path, value, entry) if (value, path) not in checked:
                    checked.add((value, path))
                    own = self.inside(self.passed.given(path))
                    is_right = Apply(_FORESEEN, (own.value(value), model.Number(entry)))
                    check = own.around(own.store(own.temporary("foreseen"), is_right))
                    self.before.append((when(path, check), build.TRUE))
        return found

    def _prophecy(self, value: Expr, path: Expr) -> Expr:
        if (value, path) not in self.foreseen:
            self.questions["prophecy"] += 1
            key = self.origin and self.origin.number, self.questions["prophecy"]
            self.foreseen[value, path] = self.scope.shared.prophecies.entry(key, self.iteration)
        return self.foreseen[value, path]

    def index(self, expr: Expr) -> Expr:
        return self.evaluate(lambda reader: reader.index(expr), foresees=True)

    def cell(self, load: ir.Load) -> Cell:
        array = load.array
        if definition := self.scope.shared.definitions.get(array):
            self._assume_in_bounds(cell := self._defined(definition), load)
            return cell
        indices = domains.stored_indices(load) if domains.is_ragged(array) else load.indices
        cell = Cell(self.scope.buffer(array), tuple(map(self.index, indices)))
        self._assume_in_bounds(cell, load)
        if not self.origin and not domains.is_flat(array):
            return cell  # a schedule's copy may take any of the box, all of which is in memory
        # The model's arrays are boxes, so a cell outside the domain becomes one outside the box.
        exists = self.evaluate(lambda reader: reader.test(domains.has_cell(load)), foresees=True)
        nowhere = Cell(cell.buffer, (build.integer(-1),) * len(cell.indices))
        self.before.append((when(negated(exists), model.Lookup(nowhere)), build.TRUE))
        return cell

    def _defined(self, definition: ir.Store) -> Cell:
        """A value that fusion has forwarded is computed right here, by a store of its own."""
        own = begin(definition, self.passed)
        value, cell = own.value(definition.value), self.temporary(definition.target.array.name)
        own._assume_in_bounds(cell, definition.target)
        self.scope.shared.forwarded.add(cell.buffer)
        self.before.append((own.around(own.store(cell, value)), build.TRUE))
        return cell

    def _assume_in_bounds(self, cell: Cell, load: ir.Load) -> None:
        """What the checker knows of data, the model does not. There a bound becomes a guard."""
        shared, origin = self.scope.shared, self.origin

        def unknown() -> tuple[tuple[Expr, ...], list[Expr]]:
            axes, facts = list(zip(cell.indices, cell.buffer.shape, strict=True)), self.passed.facts
            tests = [t for i, n in axes for t in (build.compare("le", 0, i), less(i, n))]
            if (
                not self.scope.is_source
                or not origin
                or not shared.prophecies.are_in(*tests, *facts)
            ):
                return (), []
            return origin.indices, [t for t in tests if not follows(t, (*shared.known, *facts))]

        loops, tests = self.agreed("bounds", unknown)
        if tests:
            shared.unproved.add(load.position)
            own = (index for index in loops if isinstance(index, ir.Var))
            self.require(build.all_of(renamed(tests, own, self.iteration)))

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
        if not self.agreed(
            "lazy", lambda: walk.has_guard(test, *indices) or bool(indices and protects)
        ):
            return Choose((self.value(test), self.value(chosen), self.value(other)))
        result = self.temporary("choice")

        def side(value: Expr) -> Side:
            return lambda scope: self.inside(scope).assignment(result, value)

        choice = self.inside(self.passed).branch(test, side(chosen), side(other))
        self.before.append((choice, build.TRUE))
        return result

    def assignment(self, target: Cell, value: Expr) -> model.Stmt:
        return self.around(self.store(target, self.value(value)))

    def branch(
        self, condition: Expr, then: Side, otherwise: Side, jumps: bool = False
    ) -> model.Stmt:
        """The test of one that `jumps` is foreseen, since a mask would outlast it."""
        try:
            test = self.evaluate(lambda reader: reader.test(condition))
        except NotAnIndex:
            if not jumps:
                return self._masked(condition, then, otherwise)
            test = less(build.ZERO, self.evaluate(lambda reader: reader.foreseen(condition), True))
        sides = []
        for holds, own, side in ((True, test, then), (False, negated(test), otherwise)):
            if jumps and own != (implied := self.scope.implied(condition, holds)):
                own = build.all_of([own, implied])
            sides.append(when(own, side(self.passed.given(own))))
        return self.around(model.sequence(sides))

    def _masked(self, condition: Expr, then: Side, otherwise: Side) -> model.Stmt:
        scope, cell = self.scope, self.temporary("test")
        steps = [self.inside(scope).assignment(cell, condition)]
        self.questions["mask"] += 1
        name = self.origin and self.origin.number, self.questions["mask"]
        for holds, side in ((True, then), (False, otherwise)):
            known = scope.implied(condition, holds)
            masked = replace(scope.given(known), masks=(*scope.masks, Mask(name, cell, holds)))
            steps.append(when(known, side(masked)))
        return model.sequence(steps)


def begin(statement: ir.Stmt, scope: Scope) -> Statement:
    return Statement(scope, scope.placed(origins.origin_of(statement)), position_of(statement))


def position_of(statement: ir.Stmt) -> Position | None:
    """The first that it has anywhere."""
    for inner in walk.statements((statement,)):
        if isinstance(inner, ir.For) and inner.position:
            return inner.position
        for expr in walk.subexpressions(*walk.targets(inner), *walk.expressions(inner)):
            if isinstance(expr, ir.Load | ir.Op) and expr.position:
                return expr.position
    return None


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
