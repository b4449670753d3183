"""Runs a loop that only keeps the best so far, such as an argmin, as a reduction.

    for i in 0..n:           ->  each thread finds the best of its own iterations
      if x[i] < best:            the threads agree on the winner, and on the first of a tie
        best, at = x[i], i       the loop's body runs once, at the winner

The winner beats the value that `best` had before the loop, and is the last iteration of the source
to take the branch. So that one run of the body leaves every scalar as the whole loop would.
"""

from dataclasses import replace

from sureloop.check.gpu.searches import Search
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.build import parts, with_values
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.places import BLOCK_THREADS
from sureloop.ir.reductions import joined
from sureloop.language.types import INT
from sureloop.lower.gpu.partial_results import JOINING, give_partial_results
from sureloop.lower.gpu.thread_tiles import Tiling

_MOST_BLOCKS = 4096


class _Threads:
    """Each takes its iterations in order, from the value that `best` has before the loop."""

    def __init__(self, search: Search, tiling: Tiling) -> None:
        self.search, self.tiling = search, tiling
        self.own, self.top = (ir.Load(replace(search.best, intent=None)) for _ in range(2))
        self.mark, best = ir.Load(search.mark), ir.Load(search.best)
        self.scalars = self.own.array, self.top.array, search.mark
        self.starts = (
            ir.Store(self.own, best),
            ir.Store(self.top, best),
            ir.Store(self.mark, search.no_mark),
        )
        self.among_ties = "minimum" if search.first_wins else "maximum"
        # Afterwards the whole team has its best in `top`, and its winner in `mark`.
        tied = self.if_tied(self.own, self.top, self.mark)
        self.agree = (
            ir.Store(self.top, ir.Op(f"team_reduce_{search.combine}", (self.own,), best.type)),
            ir.Store(self.mark, ir.Op(f"team_reduce_{self.among_ties}", (tied,), INT)),
        )

    def tile(self, number: Expr, threads: Expr) -> Block:
        first, own = ir.Var("first"), {self.search.best: self.own.array}
        runs = self.tiling.runs(first, threads)
        body = [s for run in runs for s in run.moves(is_load=True)]
        body += (s for run in runs for s in run.in_order(self.search.loop.body, own))
        local = ir.Local(tuple(array for run in runs for array in run.arrays), tuple(body))
        return (ir.Let(first, self.tiling.first_of(number, threads), (local,)),)

    def if_tied(self, value: Expr, top: Expr, mark: Expr) -> Expr:
        """Where one thread holds a NaN, the best of all is a NaN too."""
        tests = [build.compare("eq", value, top)]
        tests += [build.compare("ne", value, value)] * value.type.is_float
        return ir.Op("select", (build.any_of(tests), mark, self.search.no_mark), INT)

    def at_winner(self, mark: Expr) -> Stmt:
        once = walk.clone((ir.Let(self.search.source.index, mark, self.search.source.body),))
        return ir.If(build.compare("ne", mark, self.search.no_mark), once)

    def join(self, tops: ir.Array, marks: ir.Array) -> Block:
        top, mark = ir.Load(ir.Array("top", tops.type)), ir.Load(ir.Array("winner", INT))
        first, second = ir.Var("block"), ir.Var("block")

        def fold(cell: ir.Load, combine: str, index: ir.Var, term: Expr) -> Stmt:
            step = ir.Store(cell, joined(combine, cell, term))
            reductions = ((cell.array, combine),)
            return ir.For(index, build.ZERO, tops.shape[0], (step,), JOINING, reductions)

        tied = self.if_tied(ir.Load(tops, (second,)), top, ir.Load(marks, (second,)))
        body = (
            ir.Store(top, ir.Load(self.search.best)),
            fold(top, self.search.combine, first, ir.Load(tops, (first,))),
            ir.Store(mark, self.search.no_mark),
            fold(mark, self.among_ties, second, tied),
            self.at_winner(mark),
        )
        return give_partial_results((ir.Local((top.array, mark.array), body),))


def search_on_team(search: Search, tiling: Tiling) -> Block:
    """The loop must have iterations."""
    threads, number = _Threads(search, tiling), ir.Var("tile")
    each = ir.For(number, build.ZERO, tiling.tiles_of_team, threads.tile(number, places.threads(0)))
    dealt = tiling.dealt((each, *threads.agree), tuple((own, "") for own in threads.scalars))
    return (ir.Local(threads.scalars, (*threads.starts, dealt, threads.at_winner(threads.mark))),)


def search_on_grid(search: Search, tiling: Tiling) -> Block:
    """The loop must have iterations. Each block leaves its winner, and one block joins those."""
    threads = _Threads(search, tiling)
    tiles, blocks, turn = map(ir.Var, ("tiles", "blocks", "turn"))
    tops = ir.Array(f"{search.best.name}_parts", search.best.type, (blocks,))
    marks = ir.Array("winners", INT, (blocks,))
    block, size = places.block(0), build.integer(BLOCK_THREADS)
    tile = threads.tile(build.add(block, build.op("mul", turn, blocks)), size)
    turns = ir.For(turn, build.ZERO, parts(build.subtract(tiles, block), blocks), tile)
    saves = (
        ir.Store(ir.Load(tops, (block,)), threads.top),
        ir.Store(ir.Load(marks, (block,)), threads.mark),
    )
    save = ir.If(build.compare("eq", places.thread(0), 0), saves)
    body = (ir.Local(threads.scalars, (*threads.starts, turns, *threads.agree, save)),)
    shape = (blocks, build.ONE, build.ONE), (size, build.ONE)
    launch = ir.Launch(f"best_{search.loop.index.name}", *shape, BLOCK_THREADS, body)
    values = tiling.counted | {tiles: tiling.tiles_of_grid}
    values[blocks] = build.op("min", tiles, _MOST_BLOCKS)
    return with_values(values, (ir.Local((tops, marks), (launch, *threads.join(tops, marks))),))
