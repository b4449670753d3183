"""A tile whose threads each keep some cells in registers, and take every step in its order."""

from collections.abc import Callable

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.targets import Setting
from sureloop.language.types import INT
from sureloop.lower.gpu.contractions.axes import quotient, remainder
from sureloop.lower.gpu.contractions.operands import COLUMNS, ROWS
from sureloop.lower.gpu.contractions.scalars import scoped
from sureloop.lower.gpu.contractions.shapes import RegisterShape, carried_scalars, is_unrolled
from sureloop.lower.gpu.contractions.staging import Stages, runs_down
from sureloop.lower.gpu.contractions.tiles import (
    BARRIER,
    ROLLED,
    THREAD,
    UNROLLED,
    Place,
    Tile,
    array_of,
    catching,
    unrolled,
)
from sureloop.lower.gpu.places import parts, with_values

_PACK_BYTES = 16

Cells = dict[ir.Array, ir.Load]  # where each scalar is kept


def in_registers(tile: Tile, shape: RegisterShape, setting: Setting) -> Block:
    return tile.launch(_Kernel(tile, shape, setting).body())


class _Kernel:
    """A thread's own cell has a place among its own, and `lanes` gives its place in the tile."""

    def __init__(self, tile: Tile, shape: RegisterShape, setting: Setting) -> None:
        self.tile, self.shape, self.nest = tile, shape, tile.contraction.nest
        self.stages = [
            Stages(
                tile, o, shape.stages, shape.depth, runs_down(o.value, tile.contraction, setting)
            )
            for o in tile.contraction.operands
        ]
        self.held = {s: array_of(s, "held", *shape.each) for s in carried_scalars(self.nest)}
        self.firsts = ir.Var("thread_row"), ir.Var("thread_column")
        self.run = _PACK_BYTES // max(o.var.type.bytes for o in tile.contraction.operands)

    def body(self) -> Block:
        # Two neighbouring threads share a column and two pairs a row, which halves the reads.
        warp, warps_across = quotient(THREAD, 32), self.threads_along(COLUMNS) // 8
        row = build.add(remainder(THREAD, 2), build.scale(remainder(quotient(THREAD, 16), 2), 2))
        row = build.add(row, build.scale(quotient(warp, warps_across), 4))
        column = remainder(quotient(THREAD, 2), 8)
        column = build.add(column, build.scale(remainder(warp, warps_across), 8))
        body = ir.Local(tuple(self.held.values()), (*self.start(), *self.sweep(), *self.finish()))
        return with_values(dict(zip(self.firsts, (row, column), strict=True)), (body,))

    def threads_along(self, side: int) -> int:
        return self.shape.lanes[side] // self.shape.each[side]

    def lane(self, side: int, own: Expr) -> Expr:
        """A thread's cells come in runs that one wide read takes."""
        run = min(self.run, self.shape.each[side])
        runs = build.scale(quotient(own, run), self.threads_along(side))
        return build.add(build.scale(build.add(runs, self.firsts[side]), run), remainder(own, run))

    def each_own(self, make: Callable[[Place, Place], Block]) -> Block:
        def one(row: Expr, column: Expr) -> Block:
            return make((row, column), (self.lane(ROWS, row), self.lane(COLUMNS, column)))

        rows, columns = self.shape.each
        return unrolled("r", rows, lambda r: unrolled("c", columns, lambda c: one(r, c)))

    def handed(self, block: Block) -> dict[ir.Array, ir.Array]:
        """Shared memory for what the block exchanges with the registers."""
        (rows, columns), used = self.shape.lanes, {cell.array for cell in walk.cells(block)}
        return {
            scalar: array_of(scalar, "tile", rows, columns + self.run, shared=True)
            for scalar in self.held
            if scalar in used
        }

    def at_nearest(self, place: Place, body: Block) -> Block:
        for side, lane in enumerate(place):
            body = self.tile.at(side, self.tile.nearest(side, lane), body)
        return body

    def carry(self, to: Cells, source: Cells, is_late: bool = False) -> Block:
        """For the scalars that both have."""
        both = [scalar for scalar in to if scalar in source]
        return tuple(self.tile.carry(to[s], source[s], ir.Load(s), is_late) for s in both)

    def start(self) -> Block:
        nest, tile, handed = self.nest, self.tile, self.handed(self.nest.before)
        scalars = {scalar: ir.Load(scalar) for scalar in self.held}

        def keep(own: Place) -> Block:
            return self.carry(_cells(self.held, own), scalars)

        def alone(own: Place, place: Place) -> Block:
            return self.at_nearest(place, scoped(nest.scalars, (*nest.before, *keep(own))))

        if nest.starts_alike:
            if tile.is_plain:
                return self.each_own(alone)
            kept = self.each_own(lambda own, _: keep(own))
            return walk.clone(scoped(nest.scalars, (*nest.before, *kept)))

        def give(place: Place) -> Block:
            return scoped(nest.scalars, (*nest.before, *self.carry(_cells(handed, place), scalars)))

        def take(own: Place, place: Place) -> Block:
            nearest = tile.nearest(ROWS, place[ROWS]), tile.nearest(COLUMNS, place[COLUMNS])
            moves = *self.carry(scalars, _cells(handed, nearest)), *keep(own)
            return self.at_nearest(place, (ir.Local(tuple(self.held), moves),))

        given = catching(tile.each_cell(give))
        body = *given, *tile.leave_if_failed(given), *self.each_own(take), BARRIER
        return (ir.Local(tuple(handed.values()), body),)

    def finish(self) -> Block:
        nest, handed = self.nest, self.handed(self.nest.after)
        scalars = {scalar: ir.Load(scalar) for scalar in handed}

        def give(own: Place, place: Place) -> Block:
            moves = self.carry(_cells(handed, place), _cells(self.held, own), is_late=True)
            return self.at_nearest(place, moves)

        def take(place: Place) -> Block:
            moves = self.carry(scalars, _cells(handed, place), is_late=True)
            return scoped(nest.scalars, (*moves, *nest.after))

        body = *self.each_own(give), BARRIER, *self.tile.each_cell(take)
        return (ir.Local(tuple(handed.values()), body),)

    def sweep(self) -> Block:
        """Every cell takes every step of a whole slice. Other slices go step by step."""
        depth, size = self.shape.depth, self.nest.depth.size
        first, last, whole, broken = map(ir.Var, ("first", "last", "first_whole", "last_whole"))
        ahead = unrolled("ahead", self.shape.stages - 1, lambda n: self.fill(build.add(first, n)))
        loops = self.slices(whole, broken, True) + self.slices(broken, last, False)
        if self.nest.reach:
            loops = self.slices(first, whole, False) + loops
        prepare = (s for stages in self.stages for s in stages.prepare())
        wait = ir.Intrinsic("wait_copies<0>")
        body = *prepare, *ahead, *loops, wait, *self.tile.leave_if_failed(self.nest.step)
        arrays = tuple(array for stages in self.stages for array in (stages.slices, stages.starts))

        scope = (ir.Local(arrays, body),)
        start, stop = self.tile.steps_taken(parts(size, depth))
        if not self.nest.reach:
            ends = start, stop, first, build.op("min", quotient(size, depth), last)
            return with_values(dict(zip((first, last, whole, broken), ends, strict=True)), scope)

        def within(some: Place, every: Place) -> Block:
            values = {
                first: build.op("max", start, build.op("floordiv", some[0], depth)),
                last: build.op("max", first, build.op("min", stop, parts(some[1], depth))),
                whole: _between(parts(every[0], depth), first, last),
                broken: _between(build.op("floordiv", every[1], depth), whole, last),
            }
            return with_values(values, scope)

        return self.with_reaches(within)

    def with_reaches(self, then: Callable[[Place, Place], Block]) -> Block:
        """Passes on the range that some cell of the tile takes, and the one that all do."""
        assert self.nest.reach
        (start, stop), size = self.nest.reach, self.nest.depth.size
        folds = ("min", start, size), ("max", stop, 0), ("max", start, 0), ("min", stop, size)
        cells = [ir.Load(ir.Array(f"{name}_reach", INT)) for name, _, _ in folds]
        starts, steps, ends = [], [], []
        for cell, (name, value, neutral) in zip(cells, folds, strict=True):
            starts.append(ir.Store(cell, build.integer(neutral)))
            steps.append(ir.Store(cell, build.op(name, cell, value)))
            ends.append(ir.Store(cell, build.op(f"team_reduce_{name}", cell)))
        search = *starts, *self.tile.each_cell(lambda _: tuple(steps), at_speed=False), *ends
        rest = then((cells[0], cells[1]), (cells[2], cells[3]))
        return (ir.Local(tuple(cell.array for cell in cells), (*search, *rest)),)

    def fill(self, slice: Expr) -> Block:
        copies = (s for stages in self.stages for s in stages.fill(slice))
        return *copies, ir.Intrinsic("commit_copies")

    def slices(self, start: Expr, stop: Expr, are_whole: bool) -> Block:
        shape, slice, step = self.shape, ir.Var("slice"), ir.Var("step")
        count = build.integer(shape.depth)
        if not are_whole:
            left = build.subtract(self.nest.depth.size, build.scale(slice, shape.depth))
            count = build.op("min", count, left)
        tag = UNROLLED if are_whole and is_unrolled(shape, self.nest) else ROLLED
        steps = ir.For(step, build.ZERO, count, self.step(slice, step, are_whole), tag)
        # After the barrier this slice has come, and no thread still reads the one before it.
        wait = ir.Intrinsic(f"wait_copies<{shape.stages - 2}>")
        body = wait, BARRIER, *self.fill(build.add(slice, shape.stages - 1)), *catching((steps,))
        return (ir.For(slice, start, stop, body, ROLLED),)

    def step(self, slice: Expr, step: Expr, is_whole: bool) -> Block:
        nest, tile, each = self.nest, self.tile, self.shape.each
        runs = {s: array_of(s.operand.var, "run", each[s.operand.side]) for s in self.stages}

        def read(stages: Stages) -> Block:
            def one(own: Expr) -> Block:
                side, lane = stages.operand.side, self.lane(stages.operand.side, own)
                cells = ir.Load(runs[stages], (own,)), stages.cell(slice, step, lane)
                move = tile.carry(*cells, stages.operand.value)
                return tile.at(side, tile.nearest(side, lane), (move,))

            return unrolled("lane", each[stages.operand.side], one)

        def update(own: Place, place: Place) -> Block:
            values = {
                s.operand.var: ir.Load(run, (own[s.operand.side],)) for s, run in runs.items()
            }
            body = walk.substitute_block(nest.step, values)
            body = walk.rewrite_block(body, lambda e: _held(e, self.held, own))
            body = (ir.If(nest.reached, body),) if nest.reach and not is_whole else body
            return self.at_nearest(place, body)

        reads = (s for stages in self.stages for s in read(stages))
        body = ir.Local(tuple(runs.values()), (*reads, *self.each_own(update)))
        return nest.depth.at(build.add(build.scale(slice, self.shape.depth), step), (body,))


def _cells(arrays: dict[ir.Array, ir.Array], place: Place) -> Cells:
    return {scalar: ir.Load(array, place) for scalar, array in arrays.items()}


def _held(expr: Expr, held: dict[ir.Array, ir.Array], own: Place) -> Expr:
    return (
        ir.Load(held[expr.array], own) if isinstance(expr, ir.Load) and expr.array in held else expr
    )


def _between(value: Expr, low: Expr, high: Expr) -> Expr:
    return build.op("min", build.op("max", value, low), high)
