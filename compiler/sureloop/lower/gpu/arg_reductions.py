"""Runs a loop that only keeps the best so far, such as an argmin, as a reduction.

    for i in 0..n:           ->  each thread finds the best of its own iterations
      if x[i] < best:            the threads agree on the winner, and on the first of a tie
        best, at = x[i], i       the loop's body runs once, at the winner

The winner beats the value that `best` had before the loop, and is the last iteration of the source
to take the branch. So that one run of the body leaves every scalar as the whole loop would.
"""

from dataclasses import dataclass, replace

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.ir.targets import Setting
from sureloop.language.types import BOOL, INT
from sureloop.lower.gpu import places
from sureloop.lower.gpu.partial_results import give_partial_results
from sureloop.lower.gpu.places import BLOCK_THREADS, parts, with_values
from sureloop.lower.gpu.steps import as_extreme, as_extreme_or_nan, can_fail, is_plain, straight
from sureloop.lower.gpu.thread_tiles import Tiling
from sureloop.lower.reductions import joined

_MOST_BLOCKS = 4096
_JOINING = ir.Tag(Mode.TEAM, copies=4)


@dataclass(frozen=True)
class ArgReduction:
    """`search` is the loop with a branch that sets only `best`, and `mark` to the index."""

    loop: ir.For
    search: ir.For
    best: ir.Array
    mark: ir.Array
    combine: str
    first_wins: bool

    @property
    def no_mark(self) -> Expr:
        """No iteration has this index, and any that has one wins a tie against it."""
        return self.loop.stop if self.first_wins else build.add(self.loop.start, -1)

    @property
    def among_ties(self) -> str:
        return "minimum" if self.first_wins else "maximum"

    def if_tied(self, value: Expr, top: Expr, mark: Expr) -> Expr:
        """Where one thread holds a NaN, the best of all is a NaN too."""
        tests = [ir.Op("eq", (value, top), BOOL)]
        tests += [ir.Op("ne", (value, value), BOOL)] * value.type.is_float
        return ir.Op("select", (build.any_of(tests), mark, self.no_mark), INT)

    def at_winner(self, mark: Expr) -> Stmt:
        index = replace(self.loop.index)
        body = walk.clone(walk.substitute_block(self.loop.body, {self.loop.index: index}))
        return ir.If(build.compare("ne", mark, self.no_mark), (ir.Let(index, mark, body),))


def read_arg_reduction(loop: ir.For) -> ArgReduction | None:
    """If one branch makes every store that outlives an iteration, and only its test reads one."""
    shared = set(walk.written_arrays(loop.body)).difference(walk.declared_arrays(loop.body))
    if not is_plain(loop) or can_fail(loop.body) or any(array.shape for array in shared):
        return None
    body = walk.rewrite_statements(loop.body, _one_test_each)
    for choice in _branches(body):
        stores = [s for s in straight(choice.then) if shared & set(walk.written_arrays((s,)))]
        if not all(isinstance(store, ir.Store) for store in stores):
            continue
        for store in (_through_temporaries(store, choice.then) for store in stores):
            if step := as_extreme(choice, store) or as_extreme_or_nan(choice, store):
                return _with_choice(loop, body, choice, step, shared)
    return None


def _one_test_each(choice: Stmt) -> Block:
    match choice:
        case ir.If(ir.Op("both", (first, second)), then, ()):
            return (ir.If(first, _one_test_each(ir.If(second, then))),)
    return (choice,)


def _branches(block: Block) -> list[ir.If]:
    """Those that an iteration meets at most once."""
    found: list[ir.If] = []
    for statement in block:
        found += [statement] if isinstance(statement, ir.If) else []
        if not isinstance(statement, ir.For | ir.Forever):
            found += (inner for part in walk.blocks(statement) for inner in _branches(part))
    return found


def _through_temporaries(store: Stmt, block: Block) -> Stmt:
    """An assignment of a tuple first copies each value to a scalar of its own."""
    if isinstance(store, ir.Store) and isinstance(store.value, ir.Load):
        own = store.value.array
        writes = [s for s in walk.statements(block) if any(t.array is own for t in walk.targets(s))]
        if own in walk.declared_arrays(block) and len(writes) == 1:
            return (
                replace(store, value=writes[0].value) if isinstance(writes[0], ir.Store) else store
            )
    return store


def _with_choice(
    loop: ir.For, body: Block, choice: ir.If, step: ir.Store, shared: set[ir.Array]
) -> ArgReduction | None:
    assert isinstance(step.value, ir.Op) and isinstance(test := choice.condition, ir.Op)
    best, term, mark = step.target, step.value.args[1], ir.Array("winner", INT)
    written = [t.array for s in walk.statements(choice.then) for t in walk.targets(s)]
    if best.array not in shared or written.count(best.array) > 1:
        return None
    # The rest of the iteration must not be able to tell whether the branch was taken.
    if set(written).difference(shared, walk.declared_arrays(choice.then)):
        return None
    if walk.escaping_labels(choice.then) or list(walk.statements(body)).count(choice) > 1:
        return None

    def instead(*new: Stmt) -> Block:
        return walk.rewrite_statements(body, lambda s: new if s == choice else (s,))

    unordered = instead(ir.If(term, ()))
    read = {
        e.array for e in walk.all_expressions(unordered + choice.then) if isinstance(e, ir.Load)
    }
    if shared & (read | set(walk.written_arrays(unordered))):
        return None
    keeps = ir.If(test, (ir.Store(best, term), ir.Store(ir.Load(mark), loop.index)))
    comparison = test.args[0] if test.name == "either" else test
    is_strict = isinstance(comparison, ir.Op) and comparison.name in ("lt", "gt")
    # Otherwise `no_mark` lies before the start, which must not be the least integer.
    if not is_strict and build.constant_of(loop.start) in (None, INT.lowest):
        return None
    search = replace(loop, body=instead(keeps))
    return ArgReduction(loop, search, best.array, mark, step.value.name, is_strict)


class _Threads:
    """Each takes its iterations in order, from the value that `best` has before the loop."""

    def __init__(self, reduction: ArgReduction, setting: Setting, at: Position) -> None:
        self.reduction, self.tiling = reduction, Tiling(reduction.search, setting, at)
        self.own = ir.Load(replace(reduction.best, intent=None))
        self.top, self.mark = ir.Load(replace(self.own.array)), ir.Load(reduction.mark)

    def starts(self) -> Block:
        best, no_mark = ir.Load(self.reduction.best), self.reduction.no_mark
        return ir.Store(self.own, best), ir.Store(self.top, best), ir.Store(self.mark, no_mark)

    def tile(self, number: Expr, threads: Expr) -> Block:
        first, start = ir.Var("first"), self.tiling.first_of(number, threads)
        runs, search = self.tiling.runs(first, threads), self.reduction.search.body
        own = {self.reduction.best: self.own.array}
        body = [s for run in runs for s in run.loads()]
        body += (s for run in runs for s in run.in_order(search, own))
        arrays = tuple(array for run in runs for array in run.arrays)
        return (ir.Let(first, start, (ir.Local(arrays, tuple(body)),)),)

    def agree(self) -> Block:
        """Afterwards the whole team has its best in `top`, and its winner in `mark`."""
        reduction, own = self.reduction, self.own
        tied = reduction.if_tied(own, self.top, self.mark)
        return (
            ir.Store(self.top, ir.Op(f"team_reduce_{reduction.combine}", (own,), own.type)),
            ir.Store(self.mark, ir.Op(f"team_reduce_{reduction.among_ties}", (tied,), INT)),
        )


def reduce_on_team(reduction: ArgReduction, setting: Setting, at: Position) -> Block:
    """The loop must have iterations."""
    threads, number = _Threads(reduction, setting, at), ir.Var("tile")
    tiling = threads.tiling
    each = ir.For(number, build.ZERO, tiling.tiles_of_team, threads.tile(number, places.threads(0)))
    scalars = threads.own.array, threads.top.array, reduction.mark
    dealt = tiling.dealt((each, *threads.agree()), tuple((scalar, "") for scalar in scalars))
    return (ir.Local(scalars, (*threads.starts(), dealt, reduction.at_winner(threads.mark))),)


def reduce_on_grid(reduction: ArgReduction, setting: Setting, at: Position) -> Block:
    """The loop must have iterations. Each block leaves its winner, and one block joins those."""
    threads = _Threads(reduction, setting, at)
    tiles, blocks, turn = ir.Var("tiles"), ir.Var("blocks"), ir.Var("turn")
    tops = ir.Array(f"{reduction.best.name}_parts", reduction.best.type, (blocks,))
    marks = ir.Array("winners", INT, (blocks,))

    block, size = places.block(0), build.integer(BLOCK_THREADS)
    tile = threads.tile(build.add(block, build.op("mul", turn, blocks)), size)
    turns = ir.For(turn, build.ZERO, parts(build.subtract(tiles, block), blocks), tile)
    saves = (
        ir.Store(ir.Load(tops, (block,)), threads.top),
        ir.Store(ir.Load(marks, (block,)), threads.mark),
    )
    save = ir.If(build.compare("eq", places.thread(0), 0), saves)
    scalars = threads.own.array, threads.top.array, reduction.mark
    body = (ir.Local(scalars, (*threads.starts(), turns, *threads.agree(), save)),)
    shape = (blocks, build.ONE, build.ONE), (size, build.ONE)
    launch = ir.Launch(f"best_{reduction.loop.index.name}", *shape, BLOCK_THREADS, body)

    values = {**threads.tiling.counted, tiles: threads.tiling.tiles_of_grid}
    values[blocks] = build.op("min", tiles, _MOST_BLOCKS)
    return with_values(values, (ir.Local((tops, marks), (launch, *_join(reduction, tops, marks))),))


def _join(reduction: ArgReduction, tops: ir.Array, marks: ir.Array) -> Block:
    top, mark = ir.Load(ir.Array("top", tops.type)), ir.Load(ir.Array("winner", INT))
    first, second = ir.Var("block"), ir.Var("block")

    def fold(cell: ir.Load, combine: str, index: ir.Var, term: Expr) -> Stmt:
        step = ir.Store(cell, joined(combine, cell, term))
        return ir.For(index, build.ZERO, tops.shape[0], (step,), _JOINING, ((cell.array, combine),))

    tied = reduction.if_tied(ir.Load(tops, (second,)), top, ir.Load(marks, (second,)))
    body = (
        ir.Store(top, ir.Load(reduction.best)),
        fold(top, reduction.combine, first, ir.Load(tops, (first,))),
        ir.Store(mark, reduction.no_mark),
        fold(mark, reduction.among_ties, second, tied),
        reduction.at_winner(mark),
    )
    return give_partial_results((ir.Local((top.array, mark.array), body),))
