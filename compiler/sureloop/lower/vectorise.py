"""Statements, for all the lanes of a vector loop at once. Lanes that part ways get masks."""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.varying import Varying
from sureloop.language.types import BOOL
from sureloop.lower.vector_values import Lanes, spacing


def vectorise(body: Block, index: ir.Var, lanes: Lanes, mask: Expr | None) -> Block:
    """`index` then stands for the first lane's. `lanes.arrays` has the loop's partial results."""
    lanes = replace(lanes, values={index: lanes.ramp(index, build.ONE)}, arrays=dict(lanes.arrays))
    return _Vectoriser(lanes, Varying(body, [index, *lanes.arrays])).block(body, mask)


class _Vectoriser:
    def __init__(self, lanes: Lanes, varying: Varying) -> None:
        self.lanes, self.varying = lanes, varying
        self.declared_under: dict[ir.Array, Expr | None] = {}
        self.gone: dict[ir.Label, ir.Load] = {}  # the lanes that have jumped to each label

    def block(self, block: Block, mask: Expr | None) -> Block:
        done: list[Stmt] = []
        for number, statement in enumerate(block):
            done += self.statement(statement, mask)
            if (rest := block[number + 1 :]) and walk.escaping_labels((statement,)):
                return *done, *self.under(self.remaining(mask, (statement,)), rest)
        return tuple(done)

    def remaining(self, mask: Expr | None, block: Block) -> Expr:
        """The lanes that have not jumped out of the block."""
        labels = walk.escaping_labels(block)
        for gone in (gone for label, gone in self.gone.items() if label in labels):
            mask = self.lanes.both(mask, self.lanes.op("not", BOOL, gone))
        assert mask
        return mask

    def under(self, condition: Expr, block: Block) -> Block:
        """Run a block in the lanes where a condition holds, which may be none."""
        if not block:
            return ()
        mask = ir.Var("on", condition.type)
        body = self.block(block, mask)
        if _needs_a_lane(body):
            body = (ir.If(_any(mask), body),)
        return (ir.Let(mask, condition, body),)

    def statement(self, statement: Stmt, mask: Expr | None) -> Block:
        lanes = self.lanes
        match statement:
            case ir.Store(target, value):
                return (self.store(lanes.cell(target, mask), lanes.value(value, mask), mask),)
            case ir.Prefetch(cell):
                # Its cell may not exist, so nothing was proved of its index.
                return (
                    ()
                    if mask
                    else (ir.Prefetch(replace(cell, indices=(wrapped(cell.indices[0]),))),)
                )
            case ir.Check():
                return (self.check(statement, mask),)
            case ir.If(condition):
                return self.branch(lanes.value(condition, mask), statement, mask)
            case ir.For() | ir.Forever():
                return self.loop(statement, mask)
            case ir.Labelled(label, body):
                gone = self.gone[label] = ir.Load(ir.Array(label.name, lanes.type(BOOL)))
                start = ir.Store(gone, lanes.widen(build.FALSE))
                return (ir.Local((gone.array,), (start, *self.block(body, mask))),)
            case ir.Exit(label):
                gone = self.gone[label]
                return (ir.Store(gone, lanes.op("or", BOOL, gone, mask or build.TRUE)),)
            case ir.Let(var, value, body):
                value = lanes.value(value, mask)
                base, stride = spacing(value) or (value, None)
                if stride is None or walk.reads_memory(stride):
                    lanes.values[var] = name = ir.Var(var.name, value.type)
                    return (ir.Let(name, value, self.block(body, mask)),)
                name = ir.Var(var.name, base.type)
                lanes.values[var] = lanes.ramp(name, stride)
                return (ir.Let(name, base, self.block(body, mask)),)
        assert isinstance(statement, ir.Local)
        for array in statement.arrays:
            if array in self.varying.names:
                lanes.arrays[array] = replace(array, type=lanes.type(array.type))
                self.declared_under[lanes.arrays[array]] = mask
        arrays = tuple(lanes.arrays.get(array, array) for array in statement.arrays)
        return (ir.Local(arrays, self.block(statement.body, mask)),)

    def store(self, cell: ir.Load, value: Expr, mask: Expr | None) -> Stmt:
        if cell.type.lanes == 1:
            assert cell.array in self.varying.private
            return ir.Store(cell, value)
        if mask and cell.array.type.lanes > 1 and self.declared_under.get(cell.array) is not mask:
            value = self.lanes.op("select", cell.type, mask, value, cell)
        return ir.Store(cell, self.lanes.widen(value))

    def check(self, check: ir.Check, mask: Expr | None) -> Stmt:
        lanes = self.lanes
        failed = lanes.both(mask, lanes.op("not", BOOL, lanes.value(check.condition, mask)))
        shown = []
        for name, expr in check.shown:
            value = lanes.value(expr, mask)
            one = ir.Op("first_of", (value, failed), expr.type)
            shown.append((name, one if value.type.lanes > 1 else value))
        return ir.Check(build.negate(_any(failed)), check.guard, tuple(shown))

    def branch(self, test: Expr, statement: ir.If, mask: Expr | None) -> Block:
        then, otherwise, lanes = statement.then, statement.otherwise, self.lanes
        if test.type.lanes == 1:
            return (ir.If(test, self.block(then, mask), self.block(otherwise, mask)),)
        holds = ir.Var("holds", test.type)
        first = self.under(lanes.both(mask, holds), then)
        second = self.under(lanes.both(mask, lanes.op("not", BOOL, holds)), otherwise)
        return (ir.Let(holds, test, first + second),)

    def loop(self, loop: ir.For | ir.Forever, mask: Expr | None) -> Block:
        own = walk.map_expressions(loop, lambda e: self.lanes.value(e, mask))
        if not walk.escaping_labels(loop.body):
            return (walk.map_blocks(own, lambda body: self.block(body, mask)),)
        condition, finished = self.remaining(mask, loop.body), ir.Label("finished")
        running = ir.Var("running", condition.type)
        leave = ir.If(build.negate(_any(running)), (ir.Exit(finished),))
        body = ir.Let(running, condition, (leave, *self.block(loop.body, running)))
        return (ir.Labelled(finished, (walk.map_blocks(own, lambda _: (body,)),)),)


def wrapped(index: Expr) -> Expr:
    def wrap(expr: Expr) -> Expr:
        if isinstance(expr, ir.Op) and expr.name in ("add", "sub", "mul", "neg"):
            return replace(expr, guard=build.WRAPS)
        return expr

    return walk.rewrite(index, wrap)


def _any(mask: Expr) -> Expr:
    return ir.Op("any", (mask,), BOOL)


def _needs_a_lane(block: Block) -> bool:
    """Whether it is unsafe, or slow, to run with every lane off."""
    unmasked = any(cell.indices and not _is_masked(cell) for cell in walk.cells(block))
    return unmasked or walk.contains_loop(block)


def _is_masked(cell: ir.Load) -> bool:
    return isinstance(cell.indices[0], ir.Op) and cell.indices[0].name == "masked"
