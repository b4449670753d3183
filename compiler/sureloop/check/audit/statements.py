"""Goes through a function in source order, and confirms the guards that are said never to fail."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from sureloop.check.audit import formulas as f
from sureloop.check.audit.cases import INVARIANT
from sureloop.check.audit.expressions import Contents, Evaluator, Path
from sureloop.check.audit.formulas import Formula, Polynomial
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.language.sizes import SIZE_LIMIT

_End = tuple[Path, dict[ir.Array, Contents]]
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Hint:
    """A condition that is said to hold at the top of a loop, and is checked before it is believed.

    Its integers are unbounded. Each of `starts` is the value that a scalar had before the loop.
    """

    loop: ir.For | ir.Forever
    condition: ir.Expr
    starts: Mapping[ir.Var, ir.Array]


def audit(
    function: ir.Function, claimed: Collection[ir.Guard], hints: Sequence[Hint]
) -> dict[ir.Guard, list[ir.Guard]]:
    """The claimed guards that are confirmed, each with the asserts that it rests on."""
    for _ in range(_ROUNDS):
        auditor = _Auditor(function, claimed, hints)
        if not auditor.false_hints:
            break
        hints = [hint for hint in hints if hint not in auditor.false_hints]
    else:
        auditor = _Auditor(function, claimed, ())
    found = {guard: auditor.needs.get(guard, []) for guard in claimed}
    return {
        guard: auditor.through_hints(needs) for guard, needs in found.items() if needs is not None
    }


def _numbers(function: ir.Function) -> Iterator[int]:
    for expr in walk.all_expressions(function.body):
        if isinstance(expr, ir.Const) and expr.type.is_integer:
            yield int(expr.value)


class _Auditor(Evaluator):
    """A guard that it never comes to is in code that cannot be reached."""

    def __init__(
        self, function: ir.Function, claimed: Collection[ir.Guard], hints: Sequence[Hint]
    ) -> None:
        super().__init__(claimed, _numbers(function))
        self.hints: dict[int, list[Hint]] = {}
        for hint in hints:
            self.hints.setdefault(id(hint.loop), []).append(hint)
        self.false_hints: set[Hint] = set()
        # A stand-in for the asserts that a loop's hints rest on, which are known only after it.
        self.stand_ins: dict[ir.Guard, list[ir.Guard]] = {}
        self.position = function.position
        self.jumps: dict[ir.Label, list[_End]] = {}
        self.values = {size: self.atoms.new(0, SIZE_LIMIT - 1) for size in function.sizes}
        self.values |= {scalar: self.anything(scalar.type) for scalar in function.scalars}
        self.memory = {array: Contents() for array in function.arrays}
        # The entry has matched each shape with a real array's, whose cells it counted in 64 bits.
        real = []
        # The box of a ragged or packed array is not in memory.
        boxes = [a.shape for a in function.arrays if not a.domain or a.domain.length is None]
        for shape in dict.fromkeys(boxes):
            lengths = [self.value(length, ()) for length in shape]
            real += [length for length in lengths if not self.atoms.is_plain(length)]
            for count in [*lengths, reduce(f.times, lengths, f.constant(1))]:
                if not self.atoms.is_plain(limit := f.at_most(count, f.constant(2**63 - 1))):
                    self.atoms.limits.append(limit)
        self.run(function.entry + function.body, (f.every(*real),))

    def through_hints(self, needs: list[ir.Guard]) -> list[ir.Guard]:
        found = list(dict.fromkeys(needs))
        for guard in found:
            found += [
                more for more in dict.fromkeys(self.stand_ins.get(guard, ())) if more not in found
            ]
        return [guard for guard in found if guard not in self.stand_ins]

    def run(self, block: ir.Block, path: Path | None) -> Path | None:
        for statement in block:
            if path is not None:
                path = self.execute(statement, path)
        return path

    def execute(self, statement: ir.Stmt, path: Path) -> Path | None:
        match statement:
            case ir.Store(target, value):
                stored, place = self.value(value, path), self.place(target, path)
                self.memory[target.array] = Contents(place, {place: stored})
            case ir.Atomic(_, cell, operands, old, may_overflow):
                for operand in operands:
                    self.value(operand, path)
                held = self.read(cell.array, {}, self.place(cell, path))
                self.forget((statement,))
                if may_overflow:
                    self.confirm(may_overflow, f.some(), path)
                if old:
                    self.memory[old.array] = Contents((), {(): held})
            case ir.Check(condition, guard):
                holds = self.truth(condition, path)
                for _, shown in statement.shown:
                    self.value(shown, path)
                if not self.confirm(guard, holds, path) or self.needs[guard]:
                    source = None if guard.kind == "precondition" else guard
                    return (*path, f.Every((holds,), source))
            case ir.If(condition, then, otherwise):
                test, before, ends = self.truth(condition, path), self.memory, []
                for block, side in ((then, test), (otherwise, f.opposite(test))):
                    self.memory = dict(before)
                    if (end := self.run(block, (*path, side))) is not None:
                        ends.append((end, self.memory))
                if len(ends) == 1:
                    path, self.memory = ends[0]
                    return path
                return self.merge(ends, path, before)
            case ir.Labelled(label, body):
                before = dict(self.memory)
                end = self.run(body, path)
                ends = self.jumps.pop(label, []) + ([] if end is None else [(end, self.memory)])
                return self.merge(ends, path, before)
            case ir.Exit(label):
                self.jumps.setdefault(label, []).append((path, dict(self.memory)))
                return None
            case ir.For() | ir.Forever():
                return self.repeat(statement, path)
            case ir.Let(var, value, body):
                self.values[var] = self.value(value, path)
                return self.run(body, path)
            case ir.Local(arrays, body):
                for array in arrays:
                    for length in array.shape:
                        self.value(length, path)
                    self.memory[array] = Contents()
                end = self.run(body, path)
                for array in arrays:
                    self.memory.pop(array, None)
                return end
            case ir.Borrow(array, slot, body):
                # A body that writes to a window does not mention its region.
                self.memory[slot.array] = Contents()
                return self.execute(ir.Local((array,), body), path)
            case ir.HeapOp():
                for operand in walk.expressions(statement):
                    self.value(operand, path)
                self.forget((statement,))
            case ir.Call(_, values, views):
                for value in values:
                    self.value(value, path)
                for view in views:
                    inner = path
                    for axis, length in zip(view.axes, view.shape, strict=True):
                        inner = (*inner, self.count(axis, {}, self.value(length, path)))
                    self.place(view.cell, inner)
                self.forget((statement,))
        return path

    def forget(self, block: ir.Block) -> None:
        for array in walk.written_arrays(block):
            if array in self.memory:
                self.memory[array] = Contents()

    def merge(self, ends: list[_End], path: Path, before: dict[ir.Array, Contents]) -> Path | None:
        """Each cell that changed gets an atom, whose meaning is that one of the ways was taken."""
        if not ends:
            return None
        ways: list[list[Formula]] = [list(end[len(path) :]) for end, _ in ends]
        self.memory, made = dict(before), []
        for array, old in before.items():
            versions = [memory[array] for _, memory in ends]
            if all(version is old for version in versions):
                continue
            self.memory[array] = Contents()
            stored = [v.place for v in versions if v is not old and v.place is not None]
            place = stored[0] if stored else None if array.shape else ()
            if place is None or array.type.is_float:
                continue
            # An Index cell's meaning holds only if the cell exists.
            if array.bound is not None and any(v.place != place for v in versions):
                continue
            values = [self.read(array, memory, place) for _, memory in ends]
            spans = [end for value in values for end in self.atoms.span(value)]
            made.append(self.atoms.new(min(spans), max(spans)))
            self.memory[array] = Contents(place, {place: made[-1]})
            for way, value in zip(ways, values, strict=True):
                way.insert(0, f.equal(made[-1], value))
        cases = [f.every(*way) for way in ways]
        meaning = cases[0] if len(cases) == 1 else f.some(*cases)
        for atom in made:
            self.atoms.define(atom, meaning)
        return path

    def count(self, index: ir.Var, start: Polynomial, stop: Polynomial) -> Formula:
        low, high = self.atoms.span(start)[0], self.atoms.span(stop)[1] - 1
        low, high = max(low, index.type.lowest), min(high, index.type.highest - 1)
        self.values[index] = self.atoms.new(low, max(low, high))
        return f.between(start, self.values[index], f.minus(stop, 1))

    def repeat(self, loop: ir.For | ir.Forever, path: Path) -> Path | None:
        hints, inner = self.hints.get(id(loop), []), path
        stand_in = ir.Guard(INVARIANT, "", self.position)
        self.stand_ins[stand_in] = []
        if isinstance(loop, ir.For):
            start, stop = self.value(loop.start, path), self.value(loop.stop, path)
            self.values[loop.index] = start
        for hint in hints:
            self.values |= {v: self.read(a, self.memory, ()) for v, a in hint.starts.items()}
        self.establish(hints, path, stand_in)
        if isinstance(loop, ir.For):
            inner = (*path, self.count(loop.index, start, stop))
        self.assume(loop, hints, stand_in)
        top = dict(self.memory)
        if isinstance(loop, ir.For) and loop.shown:
            self.value(loop.shown, inner)
        if (end := self.run(loop.body, inner)) is not None:
            if isinstance(loop, ir.For):
                self.values[loop.index] = f.plus(self.values[loop.index], 1)
            self.establish(hints, end, stand_in)
        if isinstance(loop, ir.Forever):
            return None
        self.memory = top
        if hints:
            trips = f.minus(stop, start)
            last = stop if self.atoms.is_plain(trips) else self.arithmetic.known("max", start, stop)
            self.values[loop.index] = last
        self.assume(loop, hints, stand_in)
        return path

    def establish(self, hints: list[Hint], path: Path, stand_in: ir.Guard) -> None:
        for hint in hints:
            if (needs := self.prove(self.truth(hint.condition, path), path)) is None:
                self.false_hints.add(hint)
            self.stand_ins[stand_in] += needs or []

    def assume(self, loop: ir.For | ir.Forever, hints: list[Hint], stand_in: ir.Guard) -> None:
        """Forget what the loop writes, but for the hints."""
        self.forget(loop.body)
        if hints:
            written = [a for a in walk.written_arrays(loop.body) if a in self.memory]
            scalars = [a for a in written if not a.shape and a.type.is_integer and a.bound is None]
            atoms = [self.read(array, self.memory, ()) for array in scalars]
            meaning = f.Every(tuple(self.truth(hint.condition, ()) for hint in hints), stand_in)
            for atom in atoms:
                self.atoms.define(atom, meaning)
