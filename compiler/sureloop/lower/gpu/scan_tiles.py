"""The code of a scan, for a grid with a block to each tile, or for a team that takes them in turn.

A tile is some rounds. In each, every thread has `lanes` neighbouring iterations, so that a warp's
accesses stay together.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.ir.targets import Setting
from sureloop.language.types import INT
from sureloop.lower.gpu import places
from sureloop.lower.gpu.carries import Scan
from sureloop.lower.gpu.held_cells import Run, held_cells, lanes_for
from sureloop.lower.gpu.places import BLOCK_THREADS, parts, with_values
from sureloop.lower.gpu.rows import starts_near_zero
from sureloop.lower.reductions import identity

_ROUNDS, _CELL_LIMIT, _REGISTER_BYTES, _NODE_LIMIT = 4, 16, 160, 1000

# Makes the call that scans one scalar, from its number and the call's last arguments.
_Collective = Callable[[int, tuple[Expr, ...], tuple[ir.Load, ...]], ir.Intrinsic]


class _Tiles:
    """`own` has each thread's copy of the carried scalars. `count` iterations follow `base`."""

    def __init__(self, scan: Scan, setting: Setting, at: Position) -> None:
        self.scan, loop = scan, scan.loop
        self.held = held_cells(loop, setting)
        size = sum(1 for _ in walk.all_expressions(loop.body))
        width = sum(each.cell.type.bytes for each in self.held if each.is_read)
        room = min(_CELL_LIMIT, _NODE_LIMIT // max(size, 1), _REGISTER_BYTES // max(width, 1))
        room = 1 if walk.contains_loop(loop.body) else 1 << max(room, 1).bit_length() - 1
        self.lanes = min(lanes_for(self.held), room)
        self.rounds = min(_ROUNDS, room // self.lanes)
        self.own = {scalar: ir.Array(scalar.name, scalar.type) for scalar in scan.carries}
        self.marks = [each.mark for each in scan.latest]
        # Counting from 0 keeps wide accesses aligned.
        self.base = build.ZERO if starts_near_zero(loop) else loop.start
        guard = ir.Guard("overflow", "the loop has fewer than 2**63 iterations", at)
        span = ir.Op("sub", (loop.stop, self.base), INT, guard)
        self.count = ir.Var("count")
        self.counted = {self.count: loop.stop if self.base == build.ZERO else span}

    def starts(self) -> Block:
        copies = [ir.Store(ir.Load(own), ir.Load(scalar)) for scalar, own in self.own.items()]
        return *copies, *(ir.Store(ir.Load(mark), build.ZERO) for mark in self.marks)

    def tile(self, number: Expr, threads: Expr, collective: _Collective) -> Block:
        """Every thread of the team must run it. One that fails still takes part in the scan."""
        scan, loop, first = self.scan, self.scan.loop, ir.Var("first")
        spacing, skipped = build.scale(threads, self.lanes), build.subtract(loop.start, self.base)
        runs, totals = [], []
        for round in range(self.rounds):
            offset = build.add(first, build.scale(spacing, round))
            exist = []
            for place in (build.add(offset, lane) for lane in range(self.lanes)):
                begun = build.TRUE if skipped == build.ZERO else build.compare("ge", place, skipped)
                exist.append(build.all_of([begun, build.compare("lt", place, self.count)]))
            runs.append(Run(loop.index, self.held, build.add(self.base, offset), exist))
            totals.append({a: ir.Array(f"{a.name}_part", a.type) for a in scan.carries})
        body: list[Stmt] = [load for run in runs for load in run.loads()]
        calls = []
        for nth, (scalar, combine) in enumerate(scan.carries.items()):
            start, own = identity(combine, scalar.type), [ir.Load(t[scalar]) for t in totals]
            body += (ir.Store(part, start) for part in own)
            cells = ir.Load(self.own[scalar]), *own
            operation = ir.Op(f"combine_{combine}", (), scalar.type)
            calls.append(collective(nth, (operation, start, *cells), cells))
        rounds = list(zip(runs, totals, strict=True))
        terms = [s for run, own in rounds if calls for s in run.in_order(scan.terms, own)]
        rest = [s for run, own in rounds for s in (*run.in_order(loop.body, own), *run.stores())]
        body += _caught(terms), *calls, _caught(rest)
        arrays = [array for run, own in rounds for array in (*run.arrays, *own.values())]
        before = build.op("mul", number, build.scale(spacing, self.rounds))
        start = build.add(before, build.scale(places.thread(0), self.lanes))
        return (ir.Let(first, start, (ir.Local(tuple(arrays), tuple(body)),)),)

    def assign_latest(self, marks: list[ir.Load]) -> Block:
        loop, done = self.scan.loop, []
        for each, mark in zip(self.scan.latest, marks, strict=True):
            index = build.op("add", loop.start, build.op("sub", mark, 1))
            store = ir.Store(ir.Load(each.scalar), walk.substitute(each.value, {loop.index: index}))
            done.append(ir.If(build.compare("gt", mark, 0), (store,)))
        return tuple(done)


def _caught(block: list[Stmt]) -> Stmt:
    return ir.Labelled(ir.Label("meet", True), tuple(block))


def scan_on_team(scan: Scan, setting: Setting, at: Position) -> Block:
    """The loop must have iterations."""
    tiles, loop, number = _Tiles(scan, setting, at), scan.loop, ir.Var("tile")

    def collective(_: int, args: tuple[Expr, ...], cells: tuple[ir.Load, ...]) -> ir.Intrinsic:
        return ir.Intrinsic("team_scan", args, cells)

    count = build.op("cuda_shapes::per_thread", parts(tiles.count, tiles.lanes * tiles.rounds))
    each = ir.For(number, build.ZERO, count, tiles.tile(number, places.threads(0), collective))
    kept = [(own, "") for own in tiles.own.values()] + [(m, "maximum") for m in tiles.marks]
    tag = ir.Tag(Mode.TEAM, tiles.lanes, tiles.rounds, dealt=True)
    dealt = replace(loop, body=with_values(tiles.counted, (each,)), tag=tag, reductions=tuple(kept))
    ends = [ir.Store(ir.Load(scalar), ir.Load(own)) for scalar, own in tiles.own.items()]
    body = *tiles.starts(), dealt, *ends, *tiles.assign_latest([*map(ir.Load, tiles.marks)])
    return (ir.Local(tuple(array for array, _ in kept), body),)


def scan_on_grid(scan: Scan, live: Collection[ir.Array], setting: Setting, at: Position) -> Block:
    """The loop must have iterations. `notes` has the marks, then what tiles tell later ones."""
    tiles, count, each = _Tiles(scan, setting, at), ir.Var("tiles"), ir.Var("words")
    length = build.add(build.scale(each, len(scan.carries)), len(scan.latest))
    notes, word = ir.Array("notes", INT, (length,)), ir.Var("word")
    clear = ir.Store(ir.Load(notes, (word,)), build.ZERO)
    marks = [ir.Load(notes, (build.integer(place),)) for place in range(len(scan.latest))]

    def collective(place: int, args: tuple[Expr, ...], cells: tuple[ir.Load, ...]) -> ir.Intrinsic:
        first = ir.Load(notes, (build.add(build.scale(each, place), len(marks)),))
        where = places.block(0), count, build.op("address", first)
        return ir.Intrinsic("grid_scan", (*where, *args), (*cells, first))

    threads, is_first = build.integer(BLOCK_THREADS), build.compare("eq", places.thread(0), 0)
    body = [*tiles.starts(), *tiles.tile(places.block(0), threads, collective)]
    for mark, note in zip(map(ir.Load, tiles.marks), marks, strict=True):
        body.append(ir.Store(mark, ir.Op("team_reduce_maximum", (mark,), INT)))
        is_set = build.all_of([is_first, build.compare("gt", mark, 0)])
        body.append(ir.If(is_set, (ir.Atomic("maximum", note, (mark,)),)))
    # Other tiles may still be reading the scalars themselves.
    ends = {a: ir.Load(ir.Array(f"{a.name}_end", a.type)) for a in scan.carries if a in live}
    is_last = build.all_of([is_first, build.compare("eq", places.block(0), build.add(count, -1))])
    body += (ir.If(is_last, (ir.Store(end, ir.Load(tiles.own[a])),)) for a, end in ends.items())
    inside = (ir.Local((*tiles.own.values(), *tiles.marks), tuple(body)),)
    shape = (count, build.ONE, build.ONE), (threads, build.ONE)
    steps = (
        ir.For(word, build.ZERO, length, (clear,), ir.Tag(Mode.GRID)),
        ir.Launch(f"scan_{scan.loop.index.name}", *shape, BLOCK_THREADS, inside),
        *(ir.Store(ir.Load(scalar), end) for scalar, end in ends.items()),
        *tiles.assign_latest(marks),
    )
    widest = max((scalar.type.bytes for scalar in scan.carries), default=0)
    last = build.op(
        "floordiv", build.add(tiles.count, -1), BLOCK_THREADS * tiles.lanes * tiles.rounds
    )
    words = build.op("cuda_grid_scan_words", count, widest) if widest else build.ZERO
    values = {**tiles.counted, count: build.add(last, 1), each: words}
    return with_values(values, (ir.Local((notes, *(end.array for end in ends.values())), steps),))
