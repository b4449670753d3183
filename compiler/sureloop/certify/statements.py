"""Reads IR as a program of the model. The source and the scheduled loops both come through here."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, takewhile

from sureloop.certify import exits
from sureloop.certify import program as model
from sureloop.certify.expressions import Statement, begin, when
from sureloop.certify.indices import NotAnIndex, feeding_indices, less, negated
from sureloop.certify.program import Outside
from sureloop.certify.reductions import combining, reorderable
from sureloop.certify.scopes import Scope, Shared
from sureloop.ir import atomics, build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.updates import reduced_scalars
from sureloop.language.types import BOOL

_IN_ORDER = (ir.Mode.SERIAL, ir.Mode.UNROLLED, ir.Mode.ROLLED, ir.Mode.CLAIMED)
_LEAVES = -100  # an exit's other parts go by the depths of loops


def read_program(block: Block, shared: Shared, is_source: bool) -> model.Stmt:
    """Raises Outside. In the source, the parallel loops are those that `sl.parallel` claims."""
    scope = Scope(shared, is_source, count())
    program = _Reader(feeding_indices(block), is_source).block(block, scope)
    # What is around the block must see where it jumps to.
    for label in exits.labels_in(program):
        origin, _ = _first_exit(block, [label])
        flag = shared.argument(shared.flags.setdefault(label, ir.Array(label.name, BOOL)))
        own = Statement(scope, ir.Origin(origin.number, ()), None, iter([_LEAVES]))
        note = when(exits.taken(program, label), own.store(model.Cell(flag), model.Apply("left")))
        program = model.sequence([exits.landed(program, label), note])
    return program


@dataclass(frozen=True)
class _Reader:
    feeds_indices: Collection[ir.Array | ir.Var]
    is_source: bool

    def block(self, block: Block, scope: Scope) -> model.Stmt:
        done: list[model.Stmt] = []
        for number, statement in enumerate(block):
            own, rest = begin(statement, scope), block[number + 1 :]
            if isinstance(statement, ir.Check):
                return model.sequence([*done, self.check(statement, own, rest)])
            done.append(self.statement(statement, own))
            if (stays := negated(exits.taken(done[-1]))) != build.TRUE:
                return model.sequence([*done, when(stays, self.block(rest, scope.given(stays)))])
            if isinstance(statement, ir.Store):
                scope = self.after_store(statement, own, rest)
        return model.sequence(done)

    def after_store(self, store: ir.Store, own: Statement, rest: Block) -> Scope:
        """A scalar that keeps one index for the rest of a block may stand for it there."""
        scalar, scope = store.target.array, own.scope
        if scalar.shape or scalar not in self.feeds_indices or scalar in walk.written_arrays(rest):
            return scope
        with suppress(NotAnIndex):
            return scope.knowing(store.target, scope.reader().index(store.value))
        return scope

    def check(self, check: ir.Check, own: Statement, rest: Block) -> model.Stmt:
        """What follows a check may rely on it."""
        scope, known = own.scope, own.scope.implied(check.condition, True)
        if check.condition == build.TRUE:
            return self.block(rest, scope)
        tested = own.branch(
            check.condition, lambda _: model.Skip(), lambda s: own.inside(s).failure()
        )
        return model.sequence([tested, when(known, self.block(rest, scope.given(known)))])

    def statement(self, statement: Stmt, own: Statement) -> model.Stmt:
        match statement:
            case ir.Store(target, value):
                read = own.value(value)
                return own.around(own.store(own.cell(target), read))
            case ir.Atomic(cell=cell, operands=operands, old=None):
                step = atomics.updated(statement, cell, operands)
                if isinstance(step, ir.Op) and step.name == "add":
                    step = replace(step, loose=statement.loose)
                read = own.value(step)
                return own.around(own.store(own.cell(cell), read))
            case ir.If(condition, then, otherwise):
                jumps = bool(walk.escaping_labels((statement,)))
                sides = (lambda s: self.block(then, s)), (lambda s: self.block(otherwise, s))
                return own.branch(condition, *sides, jumps)
            case ir.Let():
                return self.let(statement, own)
            case ir.Local():
                return self.local(statement, own)
            case ir.For(role=None):
                return self.loop(statement, own)
            case ir.Forever():
                return self.forever(statement, own)
            case ir.Labelled(label, body):
                return exits.landed(self.block(body, own.scope), label)
            case ir.Exit(label):
                return model.Jump(label)
            case ir.Prefetch(cell):
                return own.around(model.Lookup(own.cell(cell)))
        raise Outside(_why_outside(statement), own.position)

    def let(self, let: ir.Let, own: Statement) -> model.Stmt:
        is_plain = not walk.reads_memory(let.value) and not walk.has_guard(let.value)
        is_needed = own.agreed("index", lambda: let.var in self.feeds_indices)
        if is_plain or is_needed:
            with suppress(NotAnIndex):
                index = own.evaluate(lambda reader: reader.index(let.value), foresees=is_needed)
                return own.around(self.block(let.body, own.passed.knowing(let.var, index)))
        cell = own.temporary(let.var.name)
        scope = own.scope.knowing(let.var, None).holding(let.var, cell.buffer)
        return model.sequence([own.assignment(cell, let.value), self.block(let.body, scope)])

    def local(self, local: ir.Local, own: Statement) -> model.Stmt:
        shapes, body = [tuple(map(own.index, array.shape)) for array in local.arrays], local.body
        scope = own.passed
        for array, shape in zip(local.arrays, shapes, strict=True):
            scope = scope.holding(array, scope.shared.new(array.name, scope.loops, shape))
            scope.shared.declared.setdefault(array, scope.buffer(array))
        fill = tuple(takewhile(lambda s: _only_copies(s, local, True), body))
        if self.is_source or not fill:
            return own.around(self.block(body, scope))
        end = len(body) - len([*takewhile(lambda s: _only_copies(s, local, False), body[::-1])])
        # Where a mask is off, copying in and out again does no harm.
        plain = replace(scope, masks=())
        first, middle = self.block(fill, plain), self.block(body[len(fill) : end], scope)
        buffer = scope.buffer(local.arrays[0])
        return own.around(model.Staged(buffer, first, middle, self.block(body[end:], plain)))

    def loop(self, loop: ir.For, own: Statement) -> model.Stmt:
        index, start, stop = loop.index, own.index(loop.start), own.index(loop.stop)
        scope = own.passed.given(build.compare("le", start, index), less(index, stop))
        scope = replace(scope, loops=(*scope.loops, index))
        if walk.escaping_labels(loop.body):
            return own.around(self.until_exit(loop, start, stop, scope))
        body = self.block(loop.body, scope)
        serial = model.Loop(index, start, stop, body, position=loop.position)
        is_claimed = self.is_source and loop.tag.mode is ir.Mode.CLAIMED
        if body == model.Skip() or (loop.tag.mode in _IN_ORDER and not is_claimed):
            return own.around(body if body == model.Skip() else serial)
        return own.around(self.parallel(loop, serial, own.scope))

    def until_exit(self, loop: ir.For, start: Expr, stop: Expr, scope: Scope) -> model.Stmt:
        """It is never left early if `last` is outside its range."""
        if loop.tag.mode not in _IN_ORDER:
            raise Outside("iterations that run together may leave their loop", loop.position)
        origin, depth = _first_exit(loop.body, walk.escaping_labels(loop.body))
        own = Statement(scope, scope.placed(origin), loop.position, iter([-1 - depth]))
        *outer, counted = own.iteration
        last = scope.shared.prophecies.entry((origin.number, -1 - depth), outer)
        last = build.add(last, build.subtract(loop.index, counted))
        is_running = build.any_of([less(last, start), build.compare("le", loop.index, last)])
        body = self.block(loop.body, scope.given(is_running))
        body, jump = exits.ending_at(body, loop.index, last, own.failure())
        steps = model.Loop(loop.index, start, stop, when(is_running, body), position=loop.position)
        is_left = build.all_of([build.compare("le", start, last), less(last, stop)])
        return model.sequence([steps, when(is_left, jump)])

    def forever(self, loop: ir.Forever, own: Statement) -> model.Stmt:
        """It is as many iterations as foreseen, so the theorem is about the runs that end."""
        index, scope, outer = ir.Var("turn"), own.scope, own.iteration
        assert loop.origin
        last = build.op("max", scope.shared.prophecies.entry((loop.origin.number, -1), outer), 0)
        turns = *scope.turns, (index, len(loop.origin.indices))
        scope = scope.given(build.compare("le", 0, index), build.compare("le", index, last))
        scope = replace(scope, loops=(*scope.loops, index), turns=turns)
        body = self.block(loop.body, scope)
        failure = replace(begin(loop, scope), parts=iter([-1])).failure()
        body, jump = exits.ending_at(body, index, last, failure)
        return model.sequence([model.Loop(index, build.ZERO, build.add(last, 1), body), jump])

    def parallel(self, loop: ir.For, serial: model.Loop, scope: Scope) -> model.Loop:
        """A buffer that a schedule may not reduce is left as shared, so that Lean sees its race."""
        is_claimed = self.is_source and loop.tag.mode is ir.Mode.CLAIMED
        reduced = reduced_scalars(loop) if is_claimed else [array for array, _ in loop.reductions]
        atomic = [atomic.cell.array for atomic in atomics.atomics_in(loop.body)]
        stores = [leaf.store for leaf in model.leaves(serial.body)]
        inner, combined = walk.declared_arrays(loop.body), dict[model.Buffer, list[str]]()
        for array in (array for array in (*reduced, *atomic) if array not in inner):
            buffer = scope.buffer(array)
            steps = [store for store in stores if store.target.buffer is buffer]
            names = list(filter(None, map(combining if is_claimed else reorderable, steps)))
            is_lawful = len(names) == len(steps)
            unmodelled = [step for step in steps if step.guarded or not combining(step)]
            if is_lawful and not unmodelled:
                combined[buffer] = names
            elif is_claimed:
                return serial
            elif unmodelled and (is_lawful or array in atomic):
                reason = f"iterations that run together update {buffer.name}"
                how = "by a step that may fail or does not commute"
                raise Outside(f"{reason} {how}", unmodelled[0].position)
        for store in (store for store in stores if store.target.buffer not in combined):
            if _is_placed_by_data(store, serial, scope):
                if is_claimed:
                    return serial
                reason = f"iterations that run together store to {store.target.buffer.name}"
                raise Outside(f"{reason} at indices from data", store.position)
        operations = tuple(dict.fromkeys(name for names in combined.values() for name in names))
        is_vector = loop.tag.mode is ir.Mode.VECTOR
        return replace(serial, combined=tuple(combined), operations=operations, is_vector=is_vector)


def _is_placed_by_data(store: model.Store, loop: model.Loop, scope: Scope) -> bool:
    """Then only what the checker knows of the data can keep the loop's iterations apart."""
    position, is_foreseen = store.target.position, scope.shared.prophecies.are_in
    inner = {s.index for s in model.statements(loop) if isinstance(s, model.Loop)}
    plain = walk.variables(*(index for index in position if not is_foreseen(index)))
    return is_foreseen(*position) and inner.isdisjoint(plain)


def _first_exit(
    block: Block, labels: Collection[ir.Label], depth: int = 0
) -> tuple[ir.Origin, int]:
    """Its origin without the loops inside the block, and how many of those are around it."""
    statement = next(s for s in block if not walk.escaping_labels((s,)).isdisjoint(labels))
    if isinstance(statement, ir.Exit):
        assert statement.origin
        indices = statement.origin.indices
        return replace(statement.origin, indices=indices[: len(indices) - depth]), depth
    inside = tuple(inner for body in walk.blocks(statement) for inner in body)
    return _first_exit(inside, labels, depth + isinstance(statement, ir.For))


def _only_copies(statement: Stmt, local: ir.Local, is_fill: bool) -> bool:
    """Only a schedule's copies have no origin."""
    stores = [s for s in walk.statements((statement,)) if isinstance(s, ir.Store)]
    ends: list[Expr] = [store.target if is_fill else store.value for store in stores]
    is_own = all(isinstance(end, ir.Load) and end.array in local.arrays for end in ends)
    return bool(stores) and is_own and not origins.numbers_in((statement,))


def _why_outside(statement: Stmt) -> str:
    if isinstance(statement, ir.Atomic):
        return "the value that an atomic returns is used"
    return "it is a cooperative region, whose threads meet at barriers"
