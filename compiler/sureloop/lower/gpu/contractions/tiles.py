"""What every tiled kernel has: a block for each tile, and a pass over the tile's cells."""

from collections.abc import Callable
from dataclasses import replace

from sureloop.check.gpu.contractions import Contraction
from sureloop.ir import build, places, tiles, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import quotient, remainder
from sureloop.ir.build import parts, with_values
from sureloop.ir.loops import is_loop
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.tiles import COLUMNS, ROWS, Leaf, Place, Task, leaf_of
from sureloop.language.types import BOOL
from sureloop.lower.gpu.contractions.skeletons import skeleton_of_visit
from sureloop.lower.gpu.failures import leave_if_any_failed
from sureloop.lower.gpu.packs import together
from sureloop.schedule.gpu.contractions.shapes import Shape
from sureloop.schedule.gpu.contractions.tiles import Visit, choose_visit

THREAD = places.thread(0)
BARRIER = ir.Intrinsic("barrier")
ROLLED = ir.Tag(ir.Mode.ROLLED)

_BAND = 8  # tiles down which blocks go before they move right, so that they share the L2 cache


class Tile:
    """The block's own part of the output. With `splits`, it does only a part of the depth."""

    is_plain = False  # see `certify/plain_tiles.py`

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
        is_idle = build.negate(ir.Op("cuda_barrier_any", (found,), BOOL))
        leave = ir.If(is_idle, (ir.Exit(self.done),))
        return (ir.Local((found.array,), (ir.Store(found, build.FALSE), *search, leave)),)

    def steps_taken(self, count: Expr) -> tuple[Expr, Expr]:
        """The block's range, of some steps that the splits share."""
        if self.splits == build.ONE:
            return build.ZERO, count
        start, stop = (build.op("mul", build.add(places.block(2), end), count) for end in (0, 1))
        return quotient(start, self.splits), quotient(stop, self.splits)

    def lanes_left(self, side: int) -> Expr:
        return build.subtract(self.contraction.sides[side].size, self.corner[side])

    def at(self, side: int, lane: Expr, body: Block) -> Block:
        return self.contraction.sides[side].at(build.add(self.corner[side], lane), body)

    def carry(self, to: ir.Load, source: ir.Load, meant: Expr, is_late: bool = False) -> ir.Store:
        """A copy of what the nest calls `meant`, as it is before the steps, or after them."""
        return ir.Store(to, source)

    def where_wanted(self, body: Block) -> Block:
        wanted = self.contraction.nest.wanted
        return body if wanted == build.TRUE else (ir.If(wanted, body),)

    def visit_for(self, body: Block) -> Visit:
        return choose_visit(self.contraction.sides[COLUMNS], self.where_wanted(body))

    def placed(self, skeleton: Block, values: dict[ir.Var, Expr]) -> Block:
        """With this block's own values."""
        left = {var: self.lanes_left(side) for side, var in enumerate(tiles.LEFT)}
        return walk.clone(walk.substitute_block(skeleton, {tiles.THREAD: THREAD} | left | values))

    def each_cell(self, make: Callable[[Place], Block], at_speed: bool = True) -> Block:
        """Once for each wanted cell."""
        visit = self.visit_for(make((build.ZERO, build.ZERO)))
        skeleton = skeleton_of_visit(Task(self.shape.lanes, self.shape.threads), visit)

        def fill(block: Block) -> Block:
            found = (self.jammed(s, lambda leaf: make(leaf.value.place), at_speed) for s in block)
            pairs = zip(block, found, strict=True)
            return tuple(new for s, own in pairs for new in own or [walk.map_blocks(s, fill)])

        return fill(self.placed(skeleton, {}))

    def jammed(self, rows: Stmt, make: Callable[[Leaf], Block], at_speed: bool = True) -> Block:
        """For a thread's loops over some cells, which run together where all of those exist."""
        if not is_loop(rows, ir.Mode.JAM):
            return ()
        (columns,), (down, across) = rows.body, self.contraction.sides
        assert is_loop(columns, ir.Mode.JAM) and (leaf := leaf_of(*columns.body))
        row, column = rows.index, columns.index
        assert leaf.value.place == (row, column) and leaf.kind in ("start", "finish", "visit")
        assert row not in walk.variables(columns.start, columns.stop)
        body = self.where_wanted(make(leaf))
        some = self.at(ROWS, row, self.at(COLUMNS, column, body))
        some = (replace(rows, body=(replace(columns, body=some, tag=ROLLED),), tag=ROLLED),)
        if not at_speed or self.is_plain or walk.contains_loop(body):
            return some
        points = [
            {row: r, column: c}
            | down.indices_at(build.add(self.corner[ROWS], r))
            | across.indices_at(build.add(self.corner[COLUMNS], c))
            for r in (build.add(rows.start, number) for number in range(rows.tag.copies))
            for c in (build.add(columns.start, number) for number in range(columns.tag.copies))
        ]
        ends = ((build.add(loop.start, loop.tag.copies), loop.stop) for loop in (rows, columns))
        are_whole = build.all_of(build.compare("eq", *pair) for pair in ends)
        return (ir.If(are_whole, together(body, points), some),)

    def leave_if_failed(self) -> Block:
        """A barrier, after code in which a thread may have failed."""
        return leave_if_any_failed(self.done), BARRIER
