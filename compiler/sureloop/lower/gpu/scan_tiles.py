"""The code of a scan, for a grid with a block to each tile, or a team that takes them in turn."""

from collections.abc import Callable, Collection

from sureloop.check.gpu.scans import Scan
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.build import with_values
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.ir.places import BLOCK_THREADS
from sureloop.ir.reductions import identity
from sureloop.language.types import INT
from sureloop.lower.gpu.failures import caught
from sureloop.lower.gpu.thread_tiles import Tiling

# A block moves no data while it waits for earlier tiles, so it first fetches a later one's cells.
_TILES_AHEAD = 512

# Makes the call that scans one scalar, from its number and the call's last arguments.
_Collective = Callable[[int, tuple[Expr, ...], tuple[ir.Load, ...]], ir.Intrinsic]


class _Tiles:
    """`own` has each thread's copy of the carried scalars."""

    def __init__(self, scan: Scan, tiling: Tiling) -> None:
        self.scan, self.tiling, self.marks = scan, tiling, scan.marks
        self.own = {scalar: ir.Array(scalar.name, scalar.type) for scalar in scan.carries}

    def starts(self) -> Block:
        copies = [ir.Store(ir.Load(own), ir.Load(scalar)) for scalar, own in self.own.items()]
        return *copies, *(ir.Store(ir.Load(mark), build.ZERO) for mark in self.marks)

    def tile(self, number: Expr, threads: Expr, collective: _Collective, ahead: int = 0) -> Block:
        """Every thread of the team must run it. One that fails still takes part in the scan.

        It prefetches the tile that is `ahead` of it.
        """
        scan, loop, first = self.scan, self.scan.loop, ir.Var("first")
        runs = self.tiling.runs(first, threads)
        totals = [{a: ir.Array(f"{a.name}_part", a.type) for a in scan.carries} for _ in runs]
        body: list[Stmt] = [load for run in runs for load in run.moves(is_load=True)]
        later = build.add(first, build.scale(threads, ahead * self.tiling.each))
        for run in self.tiling.runs(later, threads) if ahead else ():
            body += run.prefetches()
        calls = []
        for nth, (scalar, combine) in enumerate(scan.carries.items()):
            start, own = identity(combine, scalar.type), [ir.Load(t[scalar]) for t in totals]
            body += (ir.Store(part, start) for part in own)
            cells = ir.Load(self.own[scalar]), *own
            operation = ir.Op(f"combine_{combine}", (), scalar.type)
            calls.append(collective(nth, (operation, start, *cells), cells))
        rounds = list(zip(runs, totals, strict=True))
        terms = [s for run, own in rounds if calls for s in run.in_order(scan.terms, own)]
        rest = [
            s
            for run, own in rounds
            for s in (*run.in_order(loop.body, own), *run.moves(is_load=False))
        ]
        body += caught(tuple(terms)), *calls, caught(tuple(rest))
        arrays = [array for run, own in rounds for array in (*run.arrays, *own.values())]
        start = self.tiling.first_of(number, threads)
        return (ir.Let(first, start, (ir.Local(tuple(arrays), tuple(body)),)),)


def scan_on_team(scan: Scan, tiling: Tiling) -> Block:
    """The loop must have iterations."""
    tiles, number = _Tiles(scan, tiling), ir.Var("tile")

    def collective(_: int, args: tuple[Expr, ...], cells: tuple[ir.Load, ...]) -> ir.Intrinsic:
        return ir.Intrinsic("team_scan", args, cells)

    body = tiles.tile(number, places.threads(0), collective)
    each = ir.For(number, build.ZERO, tiling.tiles_of_team, body)
    kept = [(own, "") for own in tiles.own.values()] + [(m, "maximum") for m in tiles.marks]
    dealt = tiling.dealt((each,), tuple(kept))
    ends = [ir.Store(ir.Load(scalar), ir.Load(own)) for scalar, own in tiles.own.items()]
    body = *scan.before, *tiles.starts(), dealt, *ends, *scan.after
    return (ir.Local((*scan.own, *(array for array, _ in kept)), body),)


def scan_on_grid(scan: Scan, tiling: Tiling, dead: Collection[ir.Array]) -> Block:
    """The loop must have iterations. `notes` has the marks, then what tiles tell later ones."""
    tiles, count, each = _Tiles(scan, tiling), ir.Var("tiles"), ir.Var("words")
    length = build.add(build.scale(each, len(scan.carries)), len(scan.marks))
    notes, word = ir.Array("notes", INT, (length,)), ir.Var("word")
    clear = ir.Store(ir.Load(notes, (word,)), build.ZERO)
    marks = [ir.Load(notes, (build.integer(place),)) for place in range(len(scan.marks))]

    def collective(place: int, args: tuple[Expr, ...], cells: tuple[ir.Load, ...]) -> ir.Intrinsic:
        first = ir.Load(notes, (build.add(build.scale(each, place), len(marks)),))
        where = places.block(0), count, build.op("address", first)
        name = "grid_scan" + "<int32_t>" * (
            scan.most_added(place) * tiling.each * BLOCK_THREADS < 2**31
        )
        return ir.Intrinsic(name, (*where, *args), (*cells, first))

    threads, is_first = build.integer(BLOCK_THREADS), build.compare("eq", places.thread(0), 0)
    body = [*tiles.starts(), *tiles.tile(places.block(0), threads, collective, _TILES_AHEAD)]
    for mark, note in zip(map(ir.Load, tiles.marks), marks, strict=True):
        body.append(ir.Store(mark, ir.Op("team_reduce_maximum", (mark,), INT)))
        is_set = build.all_of([is_first, build.compare("gt", mark, 0)])
        body.append(ir.If(is_set, (ir.Atomic("maximum", note, (mark,)),)))
    # Other tiles may still be reading the scalars themselves.
    dead = {*dead, *scan.own}.difference(cell.array for cell in walk.cells(scan.after))
    ends = {a: ir.Load(ir.Array(f"{a.name}_end", a.type)) for a in scan.carries if a not in dead}
    is_last = build.all_of([is_first, build.compare("eq", places.block(0), build.add(count, -1))])
    body += (ir.If(is_last, (ir.Store(end, ir.Load(tiles.own[a])),)) for a, end in ends.items())
    inside = (ir.Local((*tiles.own.values(), *tiles.marks), tuple(body)),)
    shape = (count, build.ONE, build.ONE), (threads, build.ONE)
    noted: dict[Expr, Expr] = dict(zip(map(ir.Load, scan.marks), marks, strict=True))
    steps = (
        ir.For(word, build.ZERO, length, (clear,), ir.Tag(Mode.GRID)),
        ir.Launch(f"scan_{scan.loop.index.name}", *shape, BLOCK_THREADS, inside),
        *(ir.Store(ir.Load(scalar), end) for scalar, end in ends.items()),
        *walk.rewrite_block(scan.after, lambda e: noted.get(e, e)),
    )
    widest = max((scalar.type.bytes for scalar in scan.carries), default=0)
    words = build.op("cuda_grid_scan_words", count, widest) if widest else build.ZERO
    values = {**tiling.counted, count: tiling.tiles_of_grid, each: words}
    code = with_values(values, (ir.Local((notes, *(end.array for end in ends.values())), steps),))
    return (ir.Local(scan.own, (*scan.before, *code)),)
