"""The code of a scan, for a grid with a block to each tile, or a team that takes them in turn."""

from collections.abc import Callable, Collection

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.ir.targets import Setting
from sureloop.language.types import I64, INT
from sureloop.lower.gpu import places
from sureloop.lower.gpu.carries import Scan
from sureloop.lower.gpu.places import BLOCK_THREADS, with_values
from sureloop.lower.gpu.thread_tiles import Tiling
from sureloop.lower.reductions import identity

# A block moves no data while it waits for earlier tiles, so it first fetches a later one's cells.
_TILES_AHEAD = 512
_STEP_LIMIT = 1 << 16  # of one iteration, where a tile has at most 4,096

# Makes the call that scans one scalar, from its number and the call's last arguments.
_Collective = Callable[[int, tuple[Expr, ...], tuple[ir.Load, ...]], ir.Intrinsic]


class _Tiles(Tiling):
    """`own` has each thread's copy of the carried scalars."""

    def __init__(self, scan: Scan, setting: Setting, at: Position) -> None:
        super().__init__(scan.loop, setting, at)
        self.scan = scan
        self.own = {scalar: ir.Array(scalar.name, scalar.type) for scalar in scan.carries}
        self.marks = [each.mark for each in scan.latest]

    def starts(self) -> Block:
        copies = [ir.Store(ir.Load(own), ir.Load(scalar)) for scalar, own in self.own.items()]
        return *copies, *(ir.Store(ir.Load(mark), build.ZERO) for mark in self.marks)

    def tile(self, number: Expr, threads: Expr, collective: _Collective, ahead: int = 0) -> Block:
        """Every thread of the team must run it. One that fails still takes part in the scan.

        It prefetches the tile that is `ahead` of it.
        """
        scan, loop, first = self.scan, self.scan.loop, ir.Var("first")
        runs = self.runs(first, threads)
        totals = [{a: ir.Array(f"{a.name}_part", a.type) for a in scan.carries} for _ in runs]
        body: list[Stmt] = [load for run in runs for load in run.loads()]
        later = build.add(first, build.scale(threads, ahead * self.lanes * self.rounds))
        for run in self.runs(later, threads) if ahead else ():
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
        rest = [s for run, own in rounds for s in (*run.in_order(loop.body, own), *run.stores())]
        body += _caught(terms), *calls, _caught(rest)
        arrays = [array for run, own in rounds for array in (*run.arrays, *own.values())]
        start = self.first_of(number, threads)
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


def _only_counts(scan: Scan, scalar: ir.Array) -> bool:
    """Whether all that a tile adds to it surely fits in 32 bits."""
    if scalar.type.strong != I64 or scan.carries[scalar] != "add" or walk.contains_loop(scan.terms):
        return False
    most = 0
    for store in walk.statements(scan.terms):
        if isinstance(store, ir.Store) and store.target.array is scalar:
            match store.value:
                case ir.Op("add", (ir.Load(array), ir.Const(step))) if array is scalar:
                    most += abs(int(step))
                case ir.Op("add", (ir.Load(array), ir.Op("cast", (test,)))) if test.type.is_bool:
                    most += 1 if array is scalar else _STEP_LIMIT
                case _:
                    return False
    return most < _STEP_LIMIT


def scan_on_team(scan: Scan, setting: Setting, at: Position) -> Block:
    """The loop must have iterations."""
    tiles, number = _Tiles(scan, setting, at), ir.Var("tile")

    def collective(_: int, args: tuple[Expr, ...], cells: tuple[ir.Load, ...]) -> ir.Intrinsic:
        return ir.Intrinsic("team_scan", args, cells)

    body = tiles.tile(number, places.threads(0), collective)
    each = ir.For(number, build.ZERO, tiles.tiles_of_team, body)
    kept = [(own, "") for own in tiles.own.values()] + [(m, "maximum") for m in tiles.marks]
    dealt = tiles.dealt((each,), tuple(kept))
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
        name = "grid_scan" + "<int32_t>" * _only_counts(scan, list(scan.carries)[place])
        return ir.Intrinsic(name, (*where, *args), (*cells, first))

    threads, is_first = build.integer(BLOCK_THREADS), build.compare("eq", places.thread(0), 0)
    body = [*tiles.starts(), *tiles.tile(places.block(0), threads, collective, _TILES_AHEAD)]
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
    words = build.op("cuda_grid_scan_words", count, widest) if widest else build.ZERO
    values = {**tiles.counted, count: tiles.tiles_of_grid, each: words}
    return with_values(values, (ir.Local((notes, *(end.array for end in ends.values())), steps),))
