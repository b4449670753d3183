"""What every tiled kernel has: a block for each tile, and a pass over the tile's cells."""

from collections.abc import Callable
from dataclasses import dataclass

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import BOOL
from sureloop.lower.gpu import places
from sureloop.lower.gpu.contractions.axes import quotient, remainder
from sureloop.lower.gpu.contractions.operands import COLUMNS, ROWS, Contraction
from sureloop.lower.gpu.contractions.scalars import can_fail
from sureloop.lower.gpu.packs import together
from sureloop.lower.gpu.places import parts, with_values

THREAD = places.thread(0)
BARRIER = ir.Intrinsic("barrier")
ROLLED, UNROLLED = ir.Tag(ir.Mode.ROLLED), ir.Tag(ir.Mode.UNROLLED)

_BAND = 8  # tiles down which blocks go before they move right, so that they share the L2 cache
_RUN, _CELLS_TOGETHER, _TOGETHER_NODE_LIMIT = 4, 16, 30

Place = tuple[Expr, Expr]


@dataclass(frozen=True)
class Shape:
    """A tile's rows and columns. `speed` is a percentage of the best shape's, on a full GPU."""

    lanes: tuple[int, int]
    threads: int
    speed: int


def unrolled(name: str, count: int, body: Callable[[Expr], Block]) -> Block:
    index = ir.Var(name)
    if count == 1:
        return body(build.ZERO)
    return (ir.For(index, build.ZERO, build.integer(count), body(index), UNROLLED),)


def array_of(like: ir.Array | ir.Var, suffix: str, *shape: int, shared: bool = False) -> ir.Array:
    lengths = tuple(map(build.integer, shape))
    return ir.Array(f"{like.name}_{suffix}", like.type, lengths, shared=shared)


class Tile:
    """The block's own part of the output. With `splits`, it does only a part of the depth."""

    is_plain = False  # see `plain.py`

    def __init__(self, contraction: Contraction, shape: Shape, splits: Expr = build.ONE) -> None:
        self.contraction, self.shape, self.splits = contraction, shape, splits
        self.corner = ir.Var("top"), ir.Var("left")
        self.done = ir.Label("done")

    def launch(self, body: Block) -> Block:
        sides, batch, lanes = self.contraction.sides, self.contraction.batch, self.shape.lanes
        down, across = ir.Var("tiles_down"), ir.Var("tiles_across")
        band, within, height = ir.Var("band"), ir.Var("in_band"), ir.Var("band_height")
        row = build.add(build.scale(band, _BAND), remainder(within, height))
        values = {
            band: quotient(places.block(0), build.scale(across, _BAND)),
            within: remainder(places.block(0), build.scale(across, _BAND)),
            height: build.op("min", build.subtract(down, build.scale(band, _BAND)), _BAND),
            self.corner[ROWS]: build.scale(row, lanes[ROWS]),
            self.corner[COLUMNS]: build.scale(quotient(within, height), lanes[COLUMNS]),
        }
        body = with_values(values, (ir.Labelled(self.done, self.if_wanted() + body),))
        launch = ir.Launch(
            f"tiles_of_{lanes[ROWS]}_by_{lanes[COLUMNS]}",
            (build.op("mul", down, across), batch.size, self.splits),
            (build.integer(self.shape.threads), build.ONE),
            self.shape.threads,
            batch.at(places.block(1), body),
        )
        counts = (parts(side.size, count) for side, count in zip(sides, lanes, strict=True))
        return with_values(dict(zip((down, across), counts, strict=True)), (launch,))

    def if_wanted(self) -> Block:
        if self.contraction.nest.wanted == build.TRUE:
            return ()
        found = ir.Load(ir.Array("is_wanted", BOOL))
        search = self.each_cell(lambda _: (ir.Store(found, build.TRUE),), at_speed=False)
        leave = ir.If(
            build.negate(ir.Op("cuda_barrier_any", (found,), BOOL)), (ir.Exit(self.done),)
        )
        return (ir.Local((found.array,), (ir.Store(found, build.FALSE), *search, leave)),)

    def steps_taken(self, count: Expr) -> tuple[Expr, Expr]:
        """The block's range, of some steps that the splits share."""
        if self.splits == build.ONE:
            return build.ZERO, count
        start, stop = (build.op("mul", build.add(places.block(2), end), count) for end in (0, 1))
        return quotient(start, self.splits), quotient(stop, self.splits)

    def lanes_left(self, side: int) -> Expr:
        return build.subtract(self.contraction.sides[side].size, self.corner[side])

    def nearest(self, side: int, lane: Expr) -> Expr:
        """Past the output's edge, a tile repeats its last row or column."""
        return build.op("min", lane, build.subtract(self.lanes_left(side), 1))

    def at(self, side: int, lane: Expr, body: Block) -> Block:
        return self.contraction.sides[side].at(build.add(self.corner[side], lane), body)

    def carry(self, to: ir.Load, source: ir.Load, meant: Expr, is_late: bool = False) -> ir.Store:
        """A copy of what the nest calls `meant`, as it is before the steps, or after them."""
        return ir.Store(to, source)

    def each_cell(self, make: Callable[[Place], Block], at_speed: bool = True) -> Block:
        """Once for each wanted cell. A thread takes a run of columns, in several rows together."""
        (rows, columns), (down, across) = self.shape.lanes, self.contraction.sides
        row, column, first_row, first_column = map(ir.Var, ("row", "column", "rows", "columns"))
        body, wanted = make((row, column)), self.contraction.nest.wanted
        body = body if wanted == build.TRUE else (ir.If(wanted, body),)
        run = _RUN if len(across.extents) == 1 else 1
        apart = self.shape.threads // (columns // run)
        is_small = sum(1 for _ in walk.all_expressions(body)) <= _TOGETHER_NODE_LIMIT
        height = min((_CELLS_TOGETHER if is_small else _RUN) // run, rows // apart)
        row_stop, column_stop = (
            build.op("min", build.add(first, count), self.lanes_left(side))
            for side, (first, count) in enumerate([(first_row, height), (first_column, run)])
        )
        some = self.at(ROWS, row, self.at(COLUMNS, column, body))
        some = (ir.For(column, first_column, column_stop, some, ROLLED),)
        some = (ir.For(row, first_row, row_stop, some, ROLLED),)
        if at_speed and not self.is_plain and not walk.contains_loop(body):
            points = [
                {row: r, column: c}
                | down.indices_at(build.add(self.corner[ROWS], r))
                | across.indices_at(build.add(self.corner[COLUMNS], c))
                for r in (build.add(first_row, number) for number in range(height))
                for c in (build.add(first_column, number) for number in range(run))
            ]
            exist = build.all_of(
                build.compare("lt", points[-1][lane], self.lanes_left(side))
                for side, lane in enumerate((row, column))
            )
            some = (ir.If(exist, together(body, points), some),)
        turn, turns = ir.Var("turn"), build.integer(rows // apart // height)
        own = build.add(quotient(THREAD, columns // run), build.scale(turn, apart))
        loop = ir.For(
            turn, build.ZERO, turns, (ir.Let(first_row, build.scale(own, height), some),), ROLLED
        )
        return (ir.Let(first_column, build.scale(remainder(THREAD, columns // run), run), (loop,)),)

    def leave_if_failed(self, block: Block) -> Block:
        """A barrier, after a block in which a thread may have failed."""
        if not can_fail(block):
            return (BARRIER,)
        failed = ir.Op("cuda_barrier_any", (ir.Op("failed", (), BOOL),), BOOL)
        return ir.If(failed, (ir.Exit(self.done),)), BARRIER


def catching(block: Block) -> Block:
    """A thread that fails in the block goes on after it, to its next barrier."""
    return (ir.Labelled(ir.Label("failed", catches=True), block),) if can_fail(block) else block
