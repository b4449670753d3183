"""Cuts a loop into tiles, for a team that takes them in turn or a grid with a block to each.

A tile is some rounds. In each, every thread has `lanes` neighbouring iterations, so that a warp's
accesses stay together.
"""

from dataclasses import replace

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode
from sureloop.ir.targets import Setting
from sureloop.language.types import INT
from sureloop.lower.gpu import places
from sureloop.lower.gpu.dealing import starts_near_zero
from sureloop.lower.gpu.held_cells import Run, held_cells, lanes_for
from sureloop.lower.gpu.places import BLOCK_THREADS, parts, with_values

_ROUNDS, _CELL_LIMIT, _REGISTER_BYTES, _NODE_LIMIT = 4, 16, 160, 1000


class Tiling:
    """`count` iterations follow `base`. `counted` gives the count its value."""

    def __init__(self, loop: ir.For, setting: Setting, at: Position) -> None:
        self.loop, self.held = loop, held_cells(loop, setting)
        size = sum(1 for _ in walk.all_expressions(loop.body))
        width = sum(each.cell.type.bytes for each in self.held if each.is_read)
        room = min(_CELL_LIMIT, _NODE_LIMIT // max(size, 1), _REGISTER_BYTES // max(width, 1))
        room = 1 if walk.contains_loop(loop.body) else 1 << max(room, 1).bit_length() - 1
        self.lanes = min(lanes_for(self.held), room)
        self.rounds = min(_ROUNDS, room // self.lanes)
        # Counting from 0 keeps wide accesses aligned.
        self.base = build.ZERO if starts_near_zero(loop) else loop.start
        guard = ir.Guard("overflow", "the loop has fewer than 2**63 iterations", at)
        span = ir.Op("sub", (loop.stop, self.base), INT, guard)
        self.count = ir.Var("count")
        self.counted = {self.count: loop.stop if self.base == build.ZERO else span}

    @property
    def tiles_of_team(self) -> Expr:
        return build.op("cuda_shapes::per_thread", parts(self.count, self.lanes * self.rounds))

    @property
    def tiles_of_grid(self) -> Expr:
        cells = BLOCK_THREADS * self.lanes * self.rounds
        return build.add(build.op("floordiv", build.add(self.count, -1), cells), 1)

    def first_of(self, number: Expr, threads: Expr) -> Expr:
        """This thread's first iteration in a tile, counted from `base`."""
        before = build.op("mul", number, build.scale(threads, self.lanes * self.rounds))
        return build.add(before, build.scale(places.thread(0), self.lanes))

    def runs(self, first: Expr, threads: Expr) -> list[Run]:
        """This thread's iterations of each round."""
        skipped, runs = build.subtract(self.loop.start, self.base), []
        for round in range(self.rounds):
            offset, exist = build.add(first, build.scale(threads, self.lanes * round)), []
            for place in (build.add(offset, lane) for lane in range(self.lanes)):
                begun = build.TRUE if skipped == build.ZERO else build.compare("ge", place, skipped)
                exist.append(build.all_of([begun, build.compare("lt", place, self.count)]))
            runs.append(Run(self.loop.index, self.held, build.add(self.base, offset), exist))
        return runs

    def dealt(self, body: Block, reductions: tuple[tuple[ir.Array, str], ...]) -> ir.For:
        """The loop, as a body that every thread of a team runs once."""
        tag = ir.Tag(Mode.TEAM, self.lanes, self.rounds, dealt=True)
        return replace(
            self.loop, body=with_values(self.counted, body), tag=tag, reductions=reductions
        )
