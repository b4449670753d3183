"""Reads IR as a program of the model. The source and the scheduled loops both come through here."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, takewhile

from sureloop.certify import program as model
from sureloop.certify.expressions import Buffers, Scope, Statement, when
from sureloop.certify.indices import NotAnIndex, feeding_indices
from sureloop.certify.program import Outside
from sureloop.certify.reductions import combining, reorderable
from sureloop.errors import Position
from sureloop.ir import atomics, build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.updates import reduced_scalars

_IN_ORDER = (ir.Mode.SERIAL, ir.Mode.UNROLLED, ir.Mode.ROLLED, ir.Mode.CLAIMED)


def read_program(block: Block, buffers: Buffers, is_source: bool) -> model.Stmt:
    """Raises Outside. In the source, the parallel loops are those that `sl.parallel` claims."""
    return _Reader(feeding_indices(block), is_source).block(block, Scope(buffers, count()))


def position_of(statement: Stmt) -> Position | None:
    """The first that it has anywhere."""
    for inner in walk.statements((statement,)):
        if isinstance(inner, ir.For) and inner.position:
            return inner.position
        for expr in walk.subexpressions(*walk.targets(inner), *walk.expressions(inner)):
            if isinstance(expr, ir.Load | ir.Op) and expr.position:
                return expr.position
    return None


@dataclass(frozen=True)
class _Reader:
    feeds_indices: Collection[ir.Array | ir.Var]
    is_source: bool

    def block(self, block: Block, scope: Scope) -> model.Stmt:
        done: list[model.Stmt] = []
        for number, statement in enumerate(block):
            own, rest = _begin(statement, scope), block[number + 1 :]
            if isinstance(statement, ir.Check):
                return model.sequence([*done, self.check(statement, own, rest)])
            done.append(self.statement(statement, own))
            if isinstance(statement, ir.Store):
                scope = self.after_store(statement, scope, rest)
        return model.sequence(done)

    def after_store(self, store: ir.Store, scope: Scope, rest: Block) -> Scope:
        """A scalar that keeps one index for the rest of a block may stand for it there."""
        scalar = store.target.array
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
        return model.sequence([tested, when(known, self.block(rest, scope))])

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
                return own.branch(
                    condition, lambda s: self.block(then, s), lambda s: self.block(otherwise, s)
                )
            case ir.Let():
                return self.let(statement, own)
            case ir.Local():
                return self.local(statement, own)
            case ir.For(role=None):
                return self.loop(statement, own)
            case ir.Labelled(label, body) if label not in walk.escaping_labels(body):
                return self.block(body, own.scope)
        raise Outside(_why_outside(statement), own.position)

    def let(self, let: ir.Let, own: Statement) -> model.Stmt:
        is_plain = not walk.reads_memory(let.value) and not walk.has_guard(let.value)
        if is_plain or let.var in self.feeds_indices:
            with suppress(NotAnIndex):
                index = own.evaluate(lambda reader: reader.index(let.value))
                return own.around(self.block(let.body, own.scope.knowing(let.var, index)))
        cell = own.temporary(let.var.name)
        scope = own.scope.knowing(let.var, None).holding(let.var, cell.buffer)
        return model.sequence([own.assignment(cell, let.value), self.block(let.body, scope)])

    def local(self, local: ir.Local, own: Statement) -> model.Stmt:
        scope, body = own.scope, local.body
        for array in local.arrays:
            shape = tuple(own.index(length, f"the shape of {array.name}") for length in array.shape)
            scope = scope.holding(array, scope.buffers.new(array.name, scope.loops, shape))
            scope.buffers.declared.setdefault(array, scope.buffer(array))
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
        what = f"a bound of the loop over {loop.index.name}"
        start, stop = own.index(loop.start, what), own.index(loop.stop, what)
        body = self.block(loop.body, replace(own.scope, loops=(*own.scope.loops, loop.index)))
        serial = model.Loop(loop.index, start, stop, body, position=loop.position)
        is_claimed = self.is_source and loop.tag.mode is ir.Mode.CLAIMED
        if body == model.Skip() or (loop.tag.mode in _IN_ORDER and not is_claimed):
            return own.around(body if body == model.Skip() else serial)
        return own.around(self.parallel(loop, serial, own.scope))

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
        operations = tuple(dict.fromkeys(name for names in combined.values() for name in names))
        is_vector = loop.tag.mode is ir.Mode.VECTOR
        return replace(serial, combined=tuple(combined), operations=operations, is_vector=is_vector)


def _begin(statement: Stmt, scope: Scope) -> Statement:
    origin = origins.origin_of(statement)
    if origin:
        index = scope.reader().index
        equations = tuple((index(left), index(right)) for left, right in origin.equations)
        indices, cell = (tuple(map(index, exprs)) for exprs in (origin.indices, origin.cell))
        origin = replace(origin, indices=indices, equations=equations, cell=cell)
    return Statement(scope, origin, position_of(statement))


def _only_copies(statement: Stmt, local: ir.Local, is_fill: bool) -> bool:
    """Only a schedule's copies have no origin."""
    stores = [s for s in walk.statements((statement,)) if isinstance(s, ir.Store)]
    ends: list[Expr] = [store.target if is_fill else store.value for store in stores]
    is_own = all(isinstance(end, ir.Load) and end.array in local.arrays for end in ends)
    return bool(stores) and is_own and not origins.numbers_in((statement,))


def _why_outside(statement: Stmt) -> str:
    match statement:
        case ir.Forever():
            return "a while loop has no bounds"
        case ir.Call(callee):
            return f"{callee.name} is compiled by itself"
        case ir.Atomic():
            return "the value that an atomic returns is used"
        case ir.Labelled() if any(isinstance(s, ir.Forever) for s in statement.body):
            return "a while loop has no bounds"
        case ir.Labelled() | ir.Exit():
            return "it can leave early, by break, continue or return"
    return "it is a cooperative region, whose threads meet at barriers"
