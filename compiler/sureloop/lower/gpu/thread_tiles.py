"""Cuts a loop into tiles, for a team that takes them in turn or a grid with a block to each.

A tile is some rounds. In each, every thread has a run of `lanes` neighbouring iterations, so that
a warp's accesses stay together, and it moves their held cells in packs.
"""

from collections.abc import Mapping
from dataclasses import replace

from sureloop.check.gpu.registers import Held, is_run
from sureloop.errors import Position
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.build import parts
from sureloop.ir.nodes import Block, Expr, Mode
from sureloop.ir.targets import Setting
from sureloop.language.types import INT


class Tiling:
    """`count` iterations follow `base`. `counted` gives the count its value."""

    def __init__(
        self,
        loop: ir.For,
        held: tuple[Held, ...],
        share: tuple[int, int],
        setting: Setting,
        at: Position,
    ) -> None:
        self.loop, self.held = loop, held
        self.packed = [each for each in held if is_run(each.cell, loop.index, setting)]
        self.lanes, self.rounds = (max(count, 1) for count in share)
        self.each = self.lanes * self.rounds
        # Counting from 0 keeps wide accesses aligned.
        self.base = build.ZERO if places.starts_near_zero(loop) else loop.start
        guard = ir.Guard("overflow", "the loop has fewer than 2**63 iterations", at)
        span = ir.Op("sub", (loop.stop, self.base), INT, guard)
        self.count = ir.Var("count")
        self.counted = {self.count: loop.stop if self.base == build.ZERO else span}
        self.tiles_of_team = build.op("cuda_shapes::per_thread", parts(self.count, self.each))
        cells = places.BLOCK_THREADS * self.each
        self.tiles_of_grid = build.add(build.op("floordiv", build.add(self.count, -1), cells), 1)

    def first_of(self, number: Expr, threads: Expr) -> Expr:
        """This thread's first iteration in a tile, counted from `base`."""
        before = build.op("mul", number, build.scale(threads, self.each))
        return build.add(before, build.scale(places.thread(0), self.lanes))

    def runs(self, first: Expr, threads: Expr) -> list["Run"]:
        apart = (build.scale(threads, self.lanes * round) for round in range(self.rounds))
        return [Run(self, build.add(first, offset)) for offset in apart]

    def dealt(self, body: Block, reductions: tuple[tuple[ir.Array, str], ...]) -> ir.For:
        """The loop, as a body that every thread of a team runs once."""
        tag = ir.Tag(Mode.TEAM, self.lanes, self.rounds, dealt=True)
        body = build.with_values(self.counted, body)
        return replace(self.loop, body=body, tag=tag, reductions=reductions)


class Run:
    """`exist` has a test for each iteration, and `registers` its own."""

    def __init__(self, tiling: Tiling, offset: Expr) -> None:
        self.tiling, skipped = tiling, build.subtract(tiling.loop.start, tiling.base)
        offsets = [build.add(offset, lane) for lane in range(tiling.lanes)]
        self.places = [{tiling.loop.index: build.add(tiling.base, each)} for each in offsets]
        self.exist = [build.compare("lt", each, tiling.count) for each in offsets]
        for lane in range(tiling.lanes * (skipped != build.ZERO)):
            self.exist[lane] = build.all_of(
                [build.compare("ge", offsets[lane], skipped), self.exist[lane]]
            )
        self.registers = {
            h: [ir.Load(replace(h.register.array)) for _ in offsets] for h in tiling.held
        }
        self.arrays = [register.array for own in self.registers.values() for register in own]

    def cell(self, held: Held, lane: int) -> ir.Load:
        indices = (walk.substitute(index, self.places[lane]) for index in held.cell.indices)
        return replace(held.cell, indices=tuple(indices))

    def prefetches(self) -> Block:
        cells = (self.cell(held, 0) for held in self.tiling.packed if not held.is_written)
        calls = tuple(ir.Intrinsic("prefetch", (build.op("address", cell),)) for cell in cells)
        return (ir.If(self.exist[0], calls),) if calls else ()

    def in_order(self, body: Block, scalars: Mapping[ir.Array, ir.Array]) -> Block:
        """The body for each iteration, with other arrays in place of some scalars."""
        done = []
        for lane, exists in enumerate(self.exist):
            own = {held.register.array: cells[lane].array for held, cells in self.registers.items()}
            code = walk.substitute_block(
                walk.replace_arrays(body, {**own, **scalars}), self.places[lane]
            )
            done.append(ir.If(exists, walk.clone(code)))
        return tuple(done)

    def moves(self, is_load: bool) -> Block:
        def move(held: Held, lane: int) -> ir.Store:
            ends = self.registers[held][lane], self.cell(held, lane)
            return ir.Store(*ends) if is_load else ir.Store(*ends[::-1])

        moved = [held for held in self.registers if (held.is_read if is_load else held.is_written)]
        lanes, whole = range(len(self.exist)), list[ir.Stmt]()
        edge = tuple(ir.If(self.exist[n], tuple(move(held, n) for held in moved)) for n in lanes)
        if not moved or len(lanes) == 1:
            return edge if moved else ()
        for held in moved:
            first, own = self.cell(held, 0), tuple(self.registers[held])
            if held in self.tiling.packed and not first.type.is_bool:
                name, written = ("load", own) if is_load else ("store", (first,))
                whole.append(ir.Intrinsic(name, (build.op("address", first), *own), written))
            else:
                whole += (move(held, lane) for lane in lanes)
        return (ir.If(build.all_of([self.exist[0], self.exist[-1]]), tuple(whole), edge),)
