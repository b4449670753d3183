"""Proposes the skeleton of a tile whose threads each keep some cells in registers.

    start each own cell
    fetch the first slices of each operand into a ring in shared memory
    for each slice: wait; barrier; fetch a later slice; take this one's steps
    hand the states over in shared memory, and finish the cells in runs along the rows

`ir/tiles.py` describes skeletons.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from sureloop.ir import build, tiles, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import Group
from sureloop.ir.cooperative import BARRIER, COMMIT, WAIT
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.tiles import COLUMNS, DEPTH, LEFT, ROWS, STATE, THREAD, Leaf, Place, Task, Value
from sureloop.language.types import INT
from sureloop.schedule.gpu.contractions.shapes import RegisterShape

_BARRIER = ir.Intrinsic(BARRIER)
_ROLLED, _UNROLLED = ir.Tag(ir.Mode.ROLLED), ir.Tag(ir.Mode.UNROLLED)
_PACK_BYTES = 16
_SMALL_NODE_LIMIT = 30
_THREADS_DOWN = 8  # along the depth: a sector of memory, and with the padding no bank conflicts
_RUN, _CELLS_TOGETHER = 4, 16


class Staged(NamedTuple):
    """An operand. It `is_down` if it lies in memory along the depth."""

    side: int
    bytes: int
    is_down: bool


class Visit(NamedTuple):
    """How a pass over the cells may be dealt out. Small code can be repeated for more of them."""

    has_plain_columns: bool
    is_small: bool


def choose_visit(columns: Group, body: Block) -> Visit:
    nodes = sum(1 for _ in walk.all_expressions(body))
    return Visit(len(columns.extents) == 1, nodes <= _SMALL_NODE_LIMIT)


@dataclass(frozen=True)
class Request:
    task: Task
    shape: RegisterShape
    operands: tuple[Staged, ...]
    starts: Visit
    finishes: Visit
    unrolls: bool


def propose_tile(request: Request) -> Block:
    return _Kernel(request).body()


def propose_visit(task: Task, visit: Visit) -> Block:
    return _each_cell(task, visit, lambda place: Leaf("visit", Value(STATE, *place, build.ZERO)))


def _each_cell(task: Task, visit: Visit, make: Callable[[Place], Leaf]) -> Block:
    """A thread takes a run of columns, in several rows together."""
    (rows, columns), run = task.lanes, _RUN if visit.has_plain_columns else 1
    row, column, first_row, first_column = map(ir.Var, ("row", "column", "rows", "columns"))
    apart = task.threads // (columns // run)
    height = min((_CELLS_TOGETHER if visit.is_small else _RUN) // run, rows // apart)
    some: Block = (make((row, column)).statement,)
    for side, index, first, count in (
        (COLUMNS, column, first_column, run),
        (ROWS, row, first_row, height),
    ):
        stop = build.op("min", build.add(first, count), LEFT[side])
        some = (ir.For(index, first, stop, some, ir.Tag(ir.Mode.JAM, copies=count)),)
    turn, turns = ir.Var("turn"), build.integer(rows // apart // height)
    own = build.add(_quotient(THREAD, columns // run), build.scale(turn, apart))
    body = (ir.Let(first_row, build.scale(own, height), some),)
    loop = ir.For(turn, build.ZERO, turns, body, _ROLLED)
    return (ir.Let(first_column, build.scale(_remainder(THREAD, columns // run), run), (loop,)),)


class _Ring:
    """Slices of one operand. Each has a row for each step, with a cell for each lane."""

    def __init__(self, number: int, operand: Staged, shape: RegisterShape) -> None:
        self.number, self.side, self.shape = number, operand.side, shape
        self.down = _THREADS_DOWN if operand.is_down else min(shape.depth, shape.threads // 16)
        self.across = shape.threads // self.down
        if operand.is_down:
            self.lane, self.step = _quotient(THREAD, self.down), _remainder(THREAD, self.down)
        else:
            self.lane, self.step = _remainder(THREAD, self.across), _quotient(THREAD, self.across)
        pitch = shape.lanes[self.side] + _PACK_BYTES // operand.bytes
        self.slices = _array("slices", shape.stages, shape.depth, pitch, shared=True)

    def cell(self, slice: Expr, step: Expr, lane: Expr) -> ir.Load:
        return ir.Load(self.slices, (_remainder(slice, self.shape.stages), step, lane))

    def value(self, lane: Expr, position: Expr) -> Value:
        return tiles.operand(self.number, self.side, tiles.nearest(self.side, lane), position)

    def fill(self, slice: Expr) -> Block:
        """Past the last step it repeats that one, which costs less than a branch."""

        def one_step(turn: Expr) -> Block:
            step, number = build.add(self.step, build.scale(turn, self.down)), ir.Var("lane")
            position = build.add(build.scale(slice, self.shape.depth), step)
            lane = build.add(self.lane, build.scale(number, self.across))
            value = self.value(lane, build.op("min", position, build.subtract(DEPTH, 1)))
            fetch = Leaf("fetch", value, target=self.cell(slice, step, lane)).statement
            count = build.integer(self.shape.lanes[self.side] // self.across)
            return (ir.For(number, build.ZERO, count, (fetch,), _UNROLLED),)

        return _unrolled("turn", self.shape.depth // self.down, one_step)


class _Kernel:
    """A thread's own cell has a place among its own, and `lane` gives its place in the tile."""

    def __init__(self, request: Request) -> None:
        self.request, self.task, self.shape = request, request.task, request.shape
        self.rings = [_Ring(*pair, self.shape) for pair in enumerate(request.operands)]
        self.held = _array("held", *self.shape.each)
        self.firsts = ir.Var("thread_row"), ir.Var("thread_column")
        self.run = _PACK_BYTES // max(operand.bytes for operand in request.operands)
        self.first, self.last = ir.Var("first"), ir.Var("last")
        self.begin = build.scale(self.first, self.shape.depth)
        # Past the depth there are no steps, so a state stays at its end.
        stop = build.op("min", build.scale(self.last, self.shape.depth), DEPTH)
        self.end = build.op("max", self.begin, stop)

    def body(self) -> Block:
        # Two neighbouring threads share a column and two pairs a row, which halves the reads.
        warp, warps_across = _quotient(THREAD, 32), self.threads_along(COLUMNS) // 8
        row = build.add(_remainder(THREAD, 2), build.scale(_remainder(_quotient(THREAD, 16), 2), 2))
        row = build.add(row, build.scale(_quotient(warp, warps_across), 4))
        column = _remainder(_quotient(THREAD, 2), 8)
        column = build.add(column, build.scale(_remainder(warp, warps_across), 8))
        whole, broken = ir.Var("first_whole"), ir.Var("last_whole")
        body: Block = (*self.start(), *self.sweep(whole, broken), *self.finish())
        values = dict(zip(self.firsts, (row, column), strict=True)) | self.limits(whole, broken)
        body = (ir.Local((self.held,), body),)
        for var, value in reversed(values.items()):
            body = (ir.Let(var, value, body),)
        return body

    def limits(self, whole: ir.Var, broken: ir.Var) -> dict[ir.Var, Expr]:
        """The slices to take, and among them those whose every step every cell takes."""
        (start, stop), first, last, depth = tiles.SLICES, self.first, self.last, self.shape.depth
        if not self.task.is_ragged:
            full = build.op("min", _quotient(DEPTH, depth), last)
            return {first: start, last: stop, whole: first, broken: full}
        some, every = (
            [build.op("floordiv", build.add(end, up * (depth - 1)), depth) for end, up in pair]
            for pair in (
                zip(tiles.SOME, (0, 1), strict=True),
                zip(tiles.EVERY, (1, 0), strict=True),
            )
        )
        return {
            first: build.op("max", start, some[0]),
            last: build.op("max", first, build.op("min", stop, some[1])),
            whole: build.op("min", build.op("max", every[0], first), last),
            broken: build.op("min", build.op("max", every[1], whole), last),
        }

    def threads_along(self, side: int) -> int:
        return self.shape.lanes[side] // self.shape.each[side]

    def lane(self, side: int, own: Expr) -> Expr:
        """A thread's cells come in runs that one wide read takes."""
        run = min(self.run, self.shape.each[side])
        runs = build.scale(_quotient(own, run), self.threads_along(side))
        return build.add(build.scale(build.add(runs, self.firsts[side]), run), _remainder(own, run))

    def each_own(self, make: Callable[[Place, Place], Leaf]) -> Block:
        def one(row: Expr, column: Expr) -> Block:
            return (
                make((row, column), (self.lane(ROWS, row), self.lane(COLUMNS, column))).statement,
            )

        rows, columns = self.shape.each
        return _unrolled("r", rows, lambda r: _unrolled("c", columns, lambda c: one(r, c)))

    def handed(self) -> ir.Array:
        rows, columns = self.shape.lanes
        return _array("tile", rows, columns + self.run, shared=True)

    def start(self) -> Block:
        handed = self.handed()

        def alone(own: Place, place: Place) -> Leaf:
            return Leaf("start", _state(place, self.begin), target=ir.Load(self.held, own))

        def give(place: Place) -> Leaf:
            return Leaf("start", Value(STATE, *place, self.begin), target=ir.Load(handed, place))

        def take(own: Place, place: Place) -> Leaf:
            value = _state(place, self.begin)
            return Leaf("move", value, (ir.Load(handed, value.place),), ir.Load(self.held, own))

        if self.task.starts_alike:
            return self.each_own(alone)
        given = _each_cell(self.task, self.request.starts, give)
        return (ir.Local((handed,), (*given, _BARRIER, *self.each_own(take), _BARRIER)),)

    def finish(self) -> Block:
        handed = self.handed()

        def give(own: Place, place: Place) -> Leaf:
            source = ir.Load(self.held, own)
            return Leaf("move", _state(place, self.end), (source,), ir.Load(handed, place))

        def take(place: Place) -> Leaf:
            return Leaf("finish", Value(STATE, *place, self.end), (ir.Load(handed, place),))

        taken = _each_cell(self.task, self.request.finishes, take)
        return (ir.Local((handed,), (*self.each_own(give), _BARRIER, *taken)),)

    def sweep(self, whole: Expr, broken: Expr) -> Block:
        """Every cell takes every step of a whole slice. Other slices go step by step."""
        count = self.shape.stages - 1
        ahead = _unrolled("ahead", count, lambda n: self.fill(build.add(self.first, n)))
        loops = self.slices(whole, broken, True) + self.slices(broken, self.last, False)
        if self.task.is_ragged:
            loops = self.slices(self.first, whole, False) + loops
        body = *ahead, *loops, ir.Intrinsic(WAIT, (build.ZERO,)), _BARRIER
        return (ir.Local(tuple(ring.slices for ring in self.rings), body),)

    def fill(self, slice: Expr) -> Block:
        return *(s for ring in self.rings for s in ring.fill(slice)), ir.Intrinsic(COMMIT)

    def slices(self, start: Expr, stop: Expr, are_whole: bool) -> Block:
        shape, slice, step = self.shape, ir.Var("slice"), ir.Var("step")
        count = build.integer(shape.depth)
        if not are_whole:
            count = build.op("min", count, build.subtract(DEPTH, build.scale(slice, shape.depth)))
        tag = _UNROLLED if are_whole and self.request.unrolls else _ROLLED
        steps = ir.For(step, build.ZERO, count, self.step(slice, step, are_whole), tag)
        # After the barrier this slice has come, and no thread still reads the one before it.
        wait = ir.Intrinsic(WAIT, (build.integer(shape.stages - 2),))
        body = wait, _BARRIER, *self.fill(build.add(slice, shape.stages - 1)), steps
        return (ir.For(slice, start, stop, body, _ROLLED),)

    def step(self, slice: Expr, step: Expr, is_whole: bool) -> Block:
        position = build.add(build.scale(slice, self.shape.depth), step)
        runs = {ring: _array("run", self.shape.each[ring.side]) for ring in self.rings}

        def read(ring: _Ring) -> Block:
            def one(own: Expr) -> Block:
                lane = self.lane(ring.side, own)
                cells = (ring.cell(slice, step, lane),), ir.Load(runs[ring], (own,))
                return (Leaf("move", ring.value(lane, position), *cells).statement,)

            return _unrolled("lane", self.shape.each[ring.side], one)

        def update(own: Place, place: Place) -> Leaf:
            state = ir.Load(self.held, own)
            operands = (ir.Load(run, (own[ring.side],)) for ring, run in runs.items())
            kind = "tested_step" if self.task.is_ragged and not is_whole else "step"
            return Leaf(kind, _state(place, position), (state, *operands), state)

        reads = (s for ring in self.rings for s in read(ring))
        return (ir.Local(tuple(runs.values()), (*reads, *self.each_own(update))),)


def _state(place: Place, position: Expr) -> Value:
    return Value(STATE, tiles.nearest(ROWS, place[0]), tiles.nearest(COLUMNS, place[1]), position)


def _unrolled(name: str, count: int, body: Callable[[Expr], Block]) -> Block:
    if count == 1:
        return body(build.ZERO)
    return (
        ir.For(index := ir.Var(name), build.ZERO, build.integer(count), body(index), _UNROLLED),
    )


def _array(name: str, *shape: int, shared: bool = False) -> ir.Array:
    return ir.Array(name, INT, tuple(map(build.integer, shape)), shared=shared)


def _quotient(dividend: Expr, divisor: int) -> Expr:
    return dividend if divisor == 1 else ir.Op("floordiv", (dividend, build.integer(divisor)), INT)


def _remainder(dividend: Expr, divisor: int) -> Expr:
    return build.ZERO if divisor == 1 else ir.Op("mod", (dividend, build.integer(divisor)), INT)
