"""Gives each block of a scatter its own copy of a small target, in shared memory.

    for i grid:                  ->  in each block:
      atomic_add(bins[k[i]], 1)        shared own[:] = 0
                                       for its i: atomic_add(own[k[i]], 1)
                                       for c: atomic_add(bins[c], own[c])

The copy starts from the operation's identity, and the block folds it into the target last.
"""

from dataclasses import replace
from functools import partial, reduce
from itertools import chain

from sureloop.check.gpu.folds import cells_up_to, validate_scatter
from sureloop.errors import Position
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import atomics_in
from sureloop.ir.build import parts, with_values
from sureloop.ir.loops import perfect_nest, rewrite_nests, total_trips, trip_count
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.ir.reductions import identity
from sureloop.ir.targets import Setting
from sureloop.language.types import Type
from sureloop.lower.gpu.dealing import deal
from sureloop.lower.gpu.failures import caught
from sureloop.lower.gpu.thread_tiles import Run, Tiling
from sureloop.rewrites.proposals import first_accepted
from sureloop.schedule.gpu import bins
from sureloop.schedule.gpu.bins import MOST_ITERATIONS


def share_small_targets(block: Block, setting: Setting, at: Position) -> Block:
    return rewrite_nests(block, Mode.GRID, lambda nest: _with_copies(nest, setting, at))


def _with_copies(nest: ir.For, setting: Setting, at: Position) -> Block | None:
    *outer, x = perfect_nest(nest)
    validate = partial(validate_scatter, nest, MOST_ITERATIONS)
    if not (found := first_accepted("a block's bins", bins.propose_scatter(x), validate)):
        return None
    copies, x, held = found
    tiling = Tiling(x, held, (bins.lanes_of(x, held, setting), 1), setting, at)
    lanes = tiling.lanes
    cells = {array: cells_up_to(copy.shape[0], array) for array, copy in copies.items()}
    items, share, item, own = map(ir.Var, ("items", "share", "item", "own"))
    counts = *map(trip_count, outer), parts(build.op("max", tiling.count, 0), lanes)
    wanted, repays = bins.share_of_block(items, reduce(build.add, cells.values()), lanes)
    values = tiling.counted | {items: total_trips(counts, at)}
    values[share] = build.op("max", build.op("min", wanted, MOST_ITERATIONS // lanes), 1)

    *digits, last = build.digits(item, counts)
    starts = {o.index: build.add(o.start, digit) for o, digit in zip(outer, digits, strict=True)}
    run = Run(tiling, build.scale(last, lanes))
    body = run.in_order(walk.rewrite_statements(x.body, partial(_in_copy, copies)), {})
    work = ir.Local(tuple(run.arrays), (*run.moves(True), *body, *run.moves(False)))
    before = build.op("mul", places.block(0), share)
    count = build.op("min", share, build.subtract(items, before))
    main = _dealt(own, count, with_values({item: build.add(before, own), **starts}, (work,)))

    alike = {atomic.cell.array: atomic for atomic in atomics_in(x.body)}
    clears, folds = zip(*(_ends(alike[a], copies[a], cells[a]) for a in copies), strict=True)
    barrier = ir.Intrinsic("barrier")
    phases = *chain(*clears), barrier, caught(main), barrier, *chain(*folds)
    blocks = parts(items, share), build.ONE, build.ONE
    inside = walk.clone((ir.Local(tuple(copies.values()), phases),))
    threads = build.integer(places.TEAM_LIMIT), build.ONE
    launch = ir.Launch("scatter", blocks, threads, places.TEAM_LIMIT, inside)
    fit = (build.compare("le", cells[array], copy.shape[0]) for array, copy in copies.items())
    return with_values(values, (ir.If(build.all_of([*fit, repays]), (launch,), (nest,)),))


def _dealt(index: ir.Var, count: Expr, body: Block) -> Block:
    return walk.clone(deal(ir.For(index, build.ZERO, count, body, ir.Tag(Mode.TEAM))))


def _as(value: Expr, type: Type) -> Expr:
    return value if value.type.strong == type.strong else ir.Op("cast", (value,), type)


def _in_copy(copies: dict[ir.Array, ir.Array], step: Stmt) -> Block:
    if not isinstance(step, ir.Atomic) or not (copy := copies.get(step.cell.array)):
        return (step,)
    place, *rest = step.cell.indices or (build.ZERO,)
    for index, length in zip(rest, step.cell.array.shape[1:], strict=True):
        place = build.op("add", build.op("mul", place, length), index)
    return (ir.Atomic(step.name, ir.Load(copy, (place,)), (_as(step.operands[0], copy.type),)),)


def _ends(step: ir.Atomic, copy: ir.Array, cells: Expr) -> list[Block]:
    """The loops that clear the copy, and that fold it in."""
    place, array = ir.Var("place"), step.cell.array
    part, untouched = ir.Load(copy, (place,)), _as(identity(step.name, array.type), copy.type)
    cell = ir.Load(array, tuple(build.digits(place, array.shape)[: len(array.shape)]))
    fold = replace(step, cell=cell, operands=(_as(part, array.type),))
    bodies = ir.Store(part, untouched), ir.If(build.compare("ne", part, untouched), (fold,))
    return [_dealt(place, cells, (body,)) for body in bodies]
