"""Double buffering: a loop that copies an array at each step alternates between two planes instead.

    for t:                                 ->  both[0, :] = u
      for i: new[i] = u[i] + u[i + 2]          for t:
      for i: u[i + 1] = new[i]                   for i: both[new, i + 1] = both[old, i] + ...
                                               u[:] = both[steps % 2, :]

Here `old` is `t % 2`. The copy may also come first, as in `last = u.copy()`. The margins that a
step leaves alone are copied to the new plane, if anything else stores into the array.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from sureloop.fusion.copies import Box, box_of, copy_in
from sureloop.fusion.steps import Step, declaring, flattened, is_operation
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.annotations import Intent
from sureloop.language.types import INT
from sureloop.polyhedral.affine import is_affine, relation
from sureloop.polyhedral.sets import Points

_MARGIN_LIMIT, _FEWEST_STEPS = 8, 4
_KINDS = (
    ir.Store | ir.If | ir.For | ir.Let | ir.Local | ir.Check | ir.Forever | ir.Labelled | ir.Exit
)


@dataclass(frozen=True)
class _Turn:
    """Step `copy` links the array and the temporary. From step `flip` on, the array is new."""

    array: ir.Array
    temporary: ir.Array
    copy: int
    flip: int
    box: Box  # the cells that the flip stores


def double_buffer(block: Block, facts: Points, filled: frozenset[ir.Array] = frozenset()) -> Block:
    """`facts` hold of the sizes. `filled` has arrays whose every cell has a value by now.

    It does one array of one loop, so that each such step can have a certificate.
    """
    if not any(map(is_operation, walk.statements(block))):
        return block
    for place, statement in enumerate(block):
        new = walk.map_blocks(statement, partial(double_buffer, facts=facts, filled=filled))
        if (new := _buffered(statement, facts, filled) if new == statement else new) != statement:
            return *block[:place], new, *block[place + 1 :]
        filled |= {*_filled_by(statement)}
    return block


def _filled_by(statement: Stmt) -> Iterator[ir.Array]:
    if isinstance(statement, ir.Local):
        for inner in statement.body:
            yield from _filled_by(inner)
    elif is_operation(statement):
        for array in (step := Step(statement)).written:
            if (box := box_of(step, array)) and box.margins == [(0, 0)] * len(array.shape):
                yield array


def _buffered(statement: Stmt, facts: Points, filled: frozenset[ir.Array]) -> Stmt:
    """A `while` or a loop with a `break` comes with the label that ends it."""
    label = statement.label if isinstance(statement, ir.Labelled) else None
    loop = statement.body[0] if isinstance(statement, ir.Labelled) and statement.body else statement
    if not _repeats(loop) or (label and len(walk.blocks(statement)[0]) > 1):
        return statement
    assert isinstance(loop, ir.For | ir.Forever)
    if walk.escaping_labels((statement,)):
        return statement
    flat, declared = flattened(loop.body)
    steps = list(map(Step, flat))
    for turn in _turns(steps, declared):
        # With a negative length, the margins would overlap or lie outside the array.
        if not is_affine(*turn.box.shape) or any(
            facts & relation("lt", n, 0) for n in turn.box.shape
        ):
            continue
        is_argument = turn.array.intent and not turn.array.name.startswith("result.")
        is_filled = turn.array in filled or (is_argument and turn.array.intent is Intent.INOUT)
        # A caller who catches an error must find its array as the failing step left it.
        if is_filled and not (is_argument and _may_fail(loop.body)):
            before, new, after, arrays = _Planes(loop, turn, steps, declared).parts()
            return ir.Local(arrays, (*before, ir.Labelled(label, (new,)) if label else new, *after))
    return statement


def _repeats(loop: Stmt) -> bool:
    if isinstance(loop, ir.For):
        trips = build.constant_of(build.subtract(loop.stop, loop.start))
        if loop.operation or loop.tag != ir.Tag() or (trips is not None and trips < _FEWEST_STEPS):
            return False
    is_loop = isinstance(loop, ir.For | ir.Forever)
    return is_loop and all(isinstance(part, _KINDS) for part in walk.statements((loop,)))


def _may_fail(body: Block) -> bool:
    guards = (e.guard for e in walk.all_expressions(body) if isinstance(e, ir.Op))
    checks = any(isinstance(part, ir.Check) for part in walk.statements(body))
    return checks or any(guard and guard.raises for guard in guards)


def _turns(steps: list[Step], declared: list[ir.Array]) -> Iterator[_Turn]:
    for number, step in enumerate(steps):
        if not (copy := copy_in(step)) or not (source := copy.source):
            continue
        target, later = copy.store.target.array, steps[number + 1 :]
        turn = None
        if source in declared and target not in declared:
            if not any(source in other.cells for other in later):
                turn = _Turn(target, source, number, number, copy)
        elif target in declared and source not in declared:
            flip = next((k for k, s in enumerate(later, number + 1) if source in s.written), None)
            box = box_of(steps[flip], source) if flip else None
            is_copy = copy.margins == [(0, 0)] * len(target.shape)
            is_kept = sum(target in other.written for other in steps) == 1
            if flip and box and is_copy and is_kept and _keeps_to_its_cell(steps[flip], box):
                turn = _Turn(source, target, number, flip, box)
        if turn and _is_worthwhile(turn):
            yield turn


def _keeps_to_its_cell(step: Step, box: Box) -> bool:
    return all(cell == box.store.target for cell in step.cells[box.store.target.array])


def _is_worthwhile(turn: _Turn) -> bool:
    array, margins = turn.array, turn.box.margins
    is_plain = not (array.domain or array.interleaved or array.field or array.is_window)
    is_thin = margins is not None and all(0 <= n <= _MARGIN_LIMIT for pair in margins for n in pair)
    is_large = not all(isinstance(length, ir.Const) for length in array.shape)
    return is_plain and is_thin and is_large and is_affine(*array.shape)


class _Planes:
    def __init__(
        self, loop: ir.For | ir.Forever, turn: _Turn, steps: list[Step], declared: list[ir.Array]
    ) -> None:
        self.loop, self.turn, self.steps, self.declared = loop, turn, steps, declared
        array = turn.array
        self.both = ir.Array(array.name, array.type, (build.integer(2), *array.shape))
        self.current = ir.Load(ir.Array("plane", INT))

    def parts(self) -> tuple[Block, Stmt, Block, tuple[ir.Array, ...]]:
        """What goes before the loop, the loop, what goes after it, and the arrays to declare."""
        loop, array, zero = self.loop, self.turn.array, build.ZERO
        whole = [(zero, length) for length in array.shape]
        before = _copy(self.plane(zero), partial(ir.Load, array), whole)
        is_steady = sum(array in step.written for step in self.steps) == 1
        if is_steady:
            before += self.margins(self.plane(build.ONE), partial(ir.Load, array))
        is_counted = isinstance(loop, ir.For) and loop.start == zero and is_affine(loop.stop)
        if is_counted and not walk.escaping_labels(loop.body):
            assert isinstance(loop, ir.For)
            body = self.body(build.op("mod", loop.index, 2), is_steady, ())
            last = build.op("mod", build.op("max", loop.stop, 0), 2)
            after = _copy(partial(ir.Load, array), self.plane(last), whole)
            return before, replace(loop, body=body), after, (self.both,)
        old, last = ir.Var("plane"), ir.Var("plane")
        flip = ir.Store(self.current, build.subtract(1, old))
        body = (ir.Let(old, self.current, self.body(old, is_steady, (flip,))),)
        after = (
            ir.Let(last, self.current, _copy(partial(ir.Load, array), self.plane(last), whole)),
        )
        before += (ir.Store(self.current, zero),)
        return before, replace(loop, body=body), after, (self.both, self.current.array)

    def plane(self, number: Expr) -> Callable[[tuple[Expr, ...]], ir.Load]:
        return lambda indices: ir.Load(self.both, (number, *indices))

    def body(self, number: Expr, is_steady: bool, flips: Block) -> Block:
        turn, old, new = self.turn, self.plane(number), self.plane(build.subtract(1, number))

        def placed(block: Block, is_after: bool) -> Block:
            def place(cell: Expr) -> Expr:
                if not isinstance(cell, ir.Load) or cell.array not in (turn.array, turn.temporary):
                    return cell
                if cell.array is turn.array:
                    return (new if is_after else old)(cell.indices)
                if turn.flip > turn.copy:
                    return old(cell.indices)
                return new(tuple(map(build.add, cell.indices, turn.box.corner)))

            return walk.rewrite_block(block, place)

        def flipping(block: Block) -> Block:
            """The array is old up to the store's value, and new from its target on."""
            done: list[Stmt] = []
            for at, part in enumerate(block):
                if part is turn.box.store:
                    (store,) = placed((part,), False)
                    assert isinstance(store, ir.Store)
                    store = replace(store, target=new(turn.box.store.target.indices))
                    return *done, store, *placed(block[at + 1 :], True)
                if any(inner is turn.box.store for inner in walk.statements((part,))):
                    return *done, walk.map_blocks(part, flipping), *placed(block[at + 1 :], True)
                done += placed((part,), False)
            return tuple(done)

        flat: list[Stmt] = []
        for at, step in enumerate(self.steps):
            if at == turn.flip:
                flat += flipping((step.statement,)) if at != turn.copy else ()
                flat += (*(() if is_steady else self.margins(new, old)), *flips)
            elif at != turn.copy:
                flat += placed((step.statement,), at > turn.flip)
        return declaring(list(map(Step, flat)), self.declared)

    def margins(self, target: Callable[..., ir.Load], source: Callable[..., ir.Load]) -> Block:
        box, shape, copies = self.turn.box, self.turn.array.shape, list[Stmt]()
        inside = [
            (start, build.add(start, n)) for start, n in zip(box.corner, box.shape, strict=True)
        ]
        for axis, (start, stop) in enumerate(inside):
            for ends in (build.ZERO, start), (stop, shape[axis]):
                if build.subtract(ends[1], ends[0]) != build.ZERO:
                    later = [(build.ZERO, length) for length in shape[axis + 1 :]]
                    copies += _copy(target, source, [*inside[:axis], ends, *later])
        return tuple(copies)


def _copy(
    target: Callable[..., ir.Load], source: Callable[..., ir.Load], ranges: list[tuple[Expr, Expr]]
) -> Block:
    is_single = [build.subtract(stop, start) == build.ONE for start, stop in ranges]
    cell = tuple(ends[0] if is_single[k] else ir.Var(f"i{k}") for k, ends in enumerate(ranges))
    body: Block = (ir.Store(target(cell), source(cell)),)
    for index, (start, stop), is_fixed in reversed(list(zip(cell, ranges, is_single, strict=True))):
        if isinstance(index, ir.Var) and not is_fixed:
            body = (ir.For(index, start, stop, body, operation=ir.Operation.MAP),)
    return body
