"""`for` and `while`, and the things that a `for` can run over."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import takewhile

from sureloop.capture.groups import Opaque, like
from sureloop.capture.snapshot import Options, assigned_names
from sureloop.errors import Refusal
from sureloop.frontend.building import syntax
from sureloop.frontend.building.conversions import make, select
from sureloop.frontend.building.values import (
    Progression,
    Ragged,
    Sequence,
    Value,
    describe,
    views_in,
)
from sureloop.frontend.flow import joins
from sureloop.frontend.flow.repetition import Loop, repeat
from sureloop.frontend.frame import Frame, Target, shown_name
from sureloop.frontend.indexing import arrays, elementwise, ragged
from sureloop.frontend.inference.heap_typing import Fallback, Finding
from sureloop.frontend.numbers.arithmetic import Arithmetic
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import INT

UNROLL_LIMIT, _FEW_ITEMS = 32, 9

Bind = Callable[[ast.expr, Value], None]


def range_of(frame: Frame, bounds: list[Expr], node: ast.AST, claimed: bool) -> Sequence:
    """A range with a step counts from 0, and computes its values from the count."""
    start, stop, step = (
        (build.ZERO, bounds[0], build.ONE) if len(bounds) == 1 else (*bounds, build.ONE)[:3]
    )
    pin, at = frame.builder.pin, frame.at(node)
    start, stop = pin(start, "start"), pin(stop, "stop")
    if step == build.ONE:
        return Sequence(start, stop, Progression(), claimed)
    frame.unit.specialiser.prefer_constant(step)
    what = f"the step of {at.text}"
    guard = ir.Guard("division", f"{what} is not zero", at, fault=f"{what} is zero")
    step = pin(make("nonzero", (step,), INT, guard), "step")
    strict = Arithmetic(frame.builder, Options(), at)  # a count may never wrap

    def steps(low: Expr, high: Expr, stride: Expr) -> Expr:
        span = strict.binary("sub", high, low)
        if stride == build.ONE:
            return span
        whole = strict.binary("floordiv", strict.binary("sub", span, build.ONE), stride)
        return strict.binary("add", whole, build.ONE)

    ascends = strict.compare("gt", step, build.ZERO)
    count = select(ascends, steps(start, stop, step), steps(stop, start, strict.unary("neg", step)))
    return Sequence(build.ZERO, pin(count, "count"), Progression(start, step), claimed)


def as_sequence(frame: Frame, value: Value, node: ast.AST) -> Sequence:
    if isinstance(value, Sequence):
        return value
    if isinstance(value, Opaque) or isinstance(getattr(value, "value", None), str):
        return frame.sequence(value, node)
    if isinstance(value, Ragged):
        return ragged.each_row(frame, value, node)
    value = elementwise.in_memory(value)
    if isinstance(value, ir.View) and value.shape:
        frame.unit.looped_over.add(frame.unit.storage.original(value.cell.array))
        return Sequence(
            build.ZERO, value.shape[0], partial(arrays.item_at, value, at=frame.at(node))
        )
    if isinstance(value, tuple):
        items = like(value, map(frame.hold, value))
        frame.unit.looped_over.update(
            frame.unit.storage.original(v.cell.array) for v in views_in(items)
        )
        item = partial(arrays.choose, frame, items, node=node)
        return Sequence(build.ZERO, build.integer(len(items)), item, is_of_tuple=True)
    frame.present(value, node)
    message = f"a loop cannot run over {describe(value)}"
    raise frame.refuse("wrong-type", message, node, "loop over a range, an array or a tuple")


def from_zero(frame: Frame, sequence: Sequence, node: ast.AST) -> Sequence:
    if sequence.start == build.ZERO:
        return sequence
    count = range_of(frame, [sequence.stop, sequence.start, build.integer(-1)], node, False).stop
    return replace(
        sequence,
        start=build.ZERO,
        stop=count,
        item=lambda k: sequence.item(build.add(sequence.start, k)),
    )


def read_for(frame: Frame, node: ast.For, over: Value, bind: Bind) -> None:
    sequence, unit = as_sequence(frame, over, node.iter), frame.unit
    sequence = replace(sequence, claimed=False) if node in frame.in_order else sequence
    if sequence.claimed and sequence.claim is ir.Claim.PREFERRED:
        sequence = _as_numba_runs_it(frame, node, sequence)
    if node in frame.task_loops:
        sequence = replace(sequence, claimed=True, claim=ir.Claim.TASKS)
    if sequence.watched and unit.typing.knows(Finding.RESIZES, frame.place(node)):
        _read_while_it_lasts(frame, node, sequence, bind)
        return
    stores, older = len(unit.written), set(frame.builder.scope)
    try:
        _read_counted(frame, node, sequence, bind)
    finally:
        if not set(sequence.watched).isdisjoint(unit.written_since(stores, older)):
            unit.typing.learn(Finding.RESIZES, frame.place(node))


def _as_numba_runs_it(frame: Frame, node: ast.For, sequence: Sequence) -> Sequence:
    """It adds to a number or to a whole array in any order. A kernel does the second in order."""
    carried = frame.liveness.top[node].intersection(assigned_names([node]))
    for target in (part.target for part in ast.walk(node) if isinstance(part, ast.AugAssign)):
        is_whole = isinstance(target, ast.Subscript) and set(ast.unparse(target.slice)) <= set(
            "(:, .)"
        )
        name = getattr(target.value if is_whole else target, "id", "")  # type: ignore[union-attr]
        if name in frame.liveness.top[node] and isinstance(frame.names.get(name), ir.View):
            return replace(sequence, claimed=False)
    if frame.numba and frame.numba.is_own:
        frame.reduced |= carried
    return sequence


def _read_while_it_lasts(frame: Frame, node: ast.For, sequence: Sequence, bind: Bind) -> None:
    """Python's loop over a list sees the items that its body adds."""
    builder, counter = frame.builder, ir.Load(ir.Array("count", INT))
    builder.emit(ir.Store(counter, sequence.start))

    def iteration(finished: Target) -> None:
        index = builder.pin(counter, "index")
        _leave_unless(frame, has_item(sequence, index), finished)
        builder.emit(ir.Store(counter, build.add(index, 1)))
        bind(node.target, sequence.item(index))

    repeat(frame, Loop(node, iteration, ir.Forever))


def has_item(sequence: Sequence, index: Expr) -> Expr:
    return (
        sequence.has_item(index) if sequence.has_item else build.compare("lt", index, sequence.stop)
    )


def _read_counted(frame: Frame, node: ast.For, sequence: Sequence, bind: Bind) -> None:
    names = [part.id for part in ast.walk(node.target) if isinstance(part, ast.Name)]
    index = ir.Var(shown_name(names[0]) if names else "k")
    shown: Expr | None = None
    frame.unit.claimed.update([index] * sequence.claimed)
    if sequence.claimed and not frame.unit.specialiser.is_of_inputs(sequence.start):
        frame.unit.from_data.add(index)
    if sequence.is_of_tuple:
        frame.unit.over_tuples.add(index)
        # Its items are often offsets, and slices by constants are much the best.
        count = unrolled_count(frame, sequence)
        if (frame.unit.binding or frame.site) and count is not None and count <= _FEW_ITEMS:
            _unroll(frame, node, (sequence.item(build.integer(k)) for k in range(count)), bind)
            return

    def iteration(_: Target) -> None:
        nonlocal shown
        frame.builder.facts.rows += frame.builder.facts.counting(
            index, sequence.start, sequence.stop
        )
        item = sequence.item(index)
        shown = item if isinstance(item, ir.Op) and not walk.reads_memory(item) else None
        bind(node.target, item)

    def make_loop(body: Block) -> ir.Stmt:
        tag = ir.Tag(ir.Mode.CLAIMED if sequence.claimed else ir.Mode.SERIAL)
        loop = ir.For(index, sequence.start, sequence.stop, body, tag, shown=shown)
        return replace(loop, position=frame.at(node.iter), claim=sequence.claim)

    builder, before, depth = frame.builder, frame.names, len(frame.builder.scope)
    targets = [frame.returns, *(target for pair in frame.loops for target in pair)]
    counts, refusal = [len(target.edges) for target in targets], None
    with builder.inner() as draft:
        try:
            bounds = sequence.start, sequence.stop
            repeat(
                frame, Loop(node, iteration, make_loop, (index,), bounds, _trips(frame, sequence))
            )
        except Refusal as error:
            refusal = error
        opened = builder.scope[depth:]
    count = unrolled_count(frame, sequence) if index in frame.unit.unrolled else None
    if count is None:
        if refusal:
            raise refusal
        builder.draft += draft
        builder.scope += opened
        return
    for target, kept in zip(targets, counts, strict=True):
        del target.edges[kept:]
    frame.names, frame.reachable = dict(before), True
    _unroll(frame, node, (sequence.item(build.add(sequence.start, k)) for k in range(count)), bind)


def read_while(frame: Frame, node: ast.While) -> None:
    def iteration(finished: Target) -> None:
        _leave_unless(frame, frame.condition(node.test), finished)

    repeat(frame, Loop(node, iteration, ir.Forever))


def _leave_unless(frame: Frame, holds: Expr, finished: Target) -> None:
    if isinstance(holds, ir.Const):
        if not holds.value:
            frame.jump(finished)
        return
    with frame.builder.inner() as leave:
        frame.jump(finished)
    frame.reachable = True
    frame.builder.nest(partial(ir.If, build.negate(holds)), leave)


def read_labelled(frame: Frame, node: syntax.Block) -> None:
    target = frame.blocks[node.label] = Target(ir.Label("done"))
    try:
        with frame.nested() as body:
            frame.run(node.body)
            edges = target.edges + frame.edge()
    finally:
        del frame.blocks[node.label]
    frame.builder.nest(partial(ir.Labelled, target.label), body)
    joins.meet(frame, joins.reaching(body, edges), node, frame.liveness.after[node])


def unrolled_count(frame: Frame, sequence: Sequence, may_fix: bool = True) -> int | None:
    span = build.subtract(sequence.stop, sequence.start)
    count = build.constant_of(span)
    if count is None and may_fix and (frame.unit.specialiser.sampled(span) or 0) <= UNROLL_LIMIT:
        frame.needs_constant(span)
    return count if count is not None and count <= UNROLL_LIMIT else None


def short_count(frame: Frame, count: Expr, limit: int, node: ast.AST) -> int | None:
    """The length of a new list, if it is to be held by its parts.

    It is fixed for the version only where the heap is of no use, or has led to a refusal.
    """
    unit, known = frame.unit, build.constant_of(build.tidy(count))
    if known is not None:
        return max(known, 0) if known <= limit else None
    sampled = unit.specialiser.sampled(count)
    if not unit.binding or unit.binding.avoids_heap or unit.typing.falls_back(Fallback.UNROLLING):
        if (sampled or 0) <= limit:
            frame.needs_constant(count)
        if sampled is not None and sampled <= limit:  # inference now grants that
            message = f"{frame.at(node).text} needs a constant number of items, up to {limit}"
            raise frame.refuse(
                "unsupported", message, node, "fill an array from np.empty in a loop"
            )
    return None


def _trips(frame: Frame, sequence: Sequence) -> int | None:
    span = build.subtract(sequence.stop, sequence.start)
    count = span.value if isinstance(span, ir.Const) else frame.unit.specialiser.sampled(span)
    return int(count) if count is not None and count <= UNROLL_LIMIT else None


def _forget_types(frame: Frame, node: ast.For) -> None:
    """What inner loops found in one iteration need not hold in the next."""
    for part in ast.walk(node):
        frame.loop_forms.pop(part, None)
        frame.loop_axes.pop(part, None)


def _unroll(frame: Frame, node: ast.For, items: Iterable[Value], bind: Bind) -> None:
    """Each iteration is read for itself, so its names may hold arrays of any shape."""
    builder, liveness, broken = frame.builder, frame.liveness, Target(ir.Label("done"))
    if not any(isinstance(part, ast.Break | ast.Continue) for part in ast.walk(node)):
        for item in items:
            if frame.reachable:
                _forget_types(frame, node)
                bind(node.target, item)
                frame.run(node.body)
        frame.run(node.orelse)
        return
    with frame.nested() as whole:
        for item in takewhile(lambda _: frame.reachable, items):
            frame.loops.append((broken, continued := Target(ir.Label("next"))))
            try:
                with frame.nested() as body:
                    frame.names = dict(frame.names)
                    _forget_types(frame, node)
                    bind(node.target, item)
                    frame.run(node.body)
                    edges = continued.edges + frame.edge()
            finally:
                frame.loops.pop()
            builder.nest(partial(ir.Labelled, continued.label), body)
            joins.meet(frame, edges, node.iter, liveness.top[node])
        frame.run(node.orelse)
        edges = broken.edges + frame.edge()
    builder.nest(partial(ir.Labelled, broken.label), whole)
    joins.meet(frame, edges, node.iter, liveness.after[node])
