"""Gives each block of a scatter its own copy of a small target, in shared memory.

    for i grid:                  ->  in each block:
      atomic_add(bins[k[i]], 1)        shared own[:] = 0
                                       for its i: atomic_add(own[k[i]], 1)
                                       for c: atomic_add(bins[c], own[c])

The copy starts from the operation's identity, and the block folds it into the target last.
"""

import math
from dataclasses import dataclass, replace
from functools import partial, reduce

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import SWAPS, atomics_in, step_range
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.ir.targets import Setting
from sureloop.language.types import INT, Type
from sureloop.lower.gpu import places
from sureloop.lower.gpu.boxes import perfect_nest
from sureloop.lower.gpu.held_cells import Run, held_cells, lanes_for
from sureloop.lower.gpu.places import parts, with_values
from sureloop.lower.gpu.scatters import only_commutes
from sureloop.lower.gpu.tags import TASKS, is_loop
from sureloop.lower.reductions import identity
from sureloop.lower.threads import trip_count

_THREADS, _SHARED_BYTES, _MANY_BLOCKS = 512, 32 << 10, 2048
_LEAST_ITERATIONS, _MOST_ITERATIONS = 1 << 14, 1 << 20  # of one block
_ITERATIONS_PER_CELL = 8  # repay clearing it and folding it in
_NODE_LIMIT = 800


@dataclass(frozen=True)
class _Bins:
    """`step` is one of the atomics on the target, which are all alike."""

    step: ir.Atomic
    copy: ir.Array
    cells: Expr


def share_small_targets(block: Block, setting: Setting, at: Position) -> Block:
    done: list[Stmt] = []
    for statement in block:
        if is_loop(statement, Mode.GRID):
            done += _nest(statement, setting, at)
        elif is_loop(statement, *TASKS) or isinstance(statement, ir.Launch):
            done.append(statement)
        else:
            done.append(walk.map_blocks(statement, lambda b: share_small_targets(b, setting, at)))
    return tuple(done)


def _nest(nest: ir.For, setting: Setting, at: Position) -> Block:
    *outer, x = perfect_nest(nest)
    steps = {atomic.cell.array: atomic for atomic in atomics_in(x.body)}
    types = {array: type for array in steps if (type := _type_of_copy(x.body, array))}
    if not types or any(array.shape for array in walk.declared_arrays(x.body)):
        return (nest,)
    bins, fit = [], []
    for array, type in types.items():
        room = _SHARED_BYTES // len(types) // type.bytes
        cells = reduce(partial(_capped_product, room), array.shape, build.ONE)
        if (length := room if (known := build.constant_of(cells)) is None else known) <= room:
            copy = ir.Array(f"{array.name}_part", type, (build.integer(length),), shared=True)
            bins.append(_Bins(steps[array], copy, cells))
            fit.append(build.compare("le", cells, room))
    if not bins:
        return (nest,)
    guard = ir.Guard("overflow", "the loops have fewer than 2**63 iterations", at)
    held = held_cells(x, setting)
    size = sum(1 for _ in walk.all_expressions(x.body))
    lanes = lanes_for(held) if size * lanes_for(held) <= _NODE_LIMIT else 1
    packs, items, steps_each, item = map(ir.Var, ("packs", "items", "steps", "item"))
    counts = [packs, *map(trip_count, outer)]
    cells = reduce(build.add, (each.cells for each in bins))
    least = build.op("max", build.scale(cells, _ITERATIONS_PER_CELL), _LEAST_ITERATIONS)
    wanted = build.op("max", parts(least, lanes), build.op("floordiv", items, _MANY_BLOCKS))
    values = {
        packs: parts(trip_count(x), lanes),
        items: reduce(lambda a, b: ir.Op("mul", (a, b), INT, guard), counts),
        steps_each: parts(build.op("min", wanted, _MOST_ITERATIONS // lanes), _THREADS),
    }

    digits = _digits(item, [*map(trip_count, outer), packs])
    first = ir.Var(f"{x.index.name}_first")
    starts = {o.index: build.add(o.start, digit) for o, digit in zip(outer, digits, strict=False)}
    starts[first] = build.add(x.start, build.scale(digits[-1], lanes))
    exist = [build.compare("lt", build.add(first, lane), x.stop) for lane in range(lanes)]
    run = Run(x.index, held, first, exist)
    body = walk.rewrite_statements(x.body, partial(_in_copy, bins))
    work = ir.Local(tuple(run.arrays), (*run.loads(), *run.in_order(body, {}), *run.stores()))
    before = build.op("mul", places.block(0), build.scale(steps_each, _THREADS))
    main = _dealt(item, before, steps_each, items, with_values(starts, (work,)))

    barrier = ir.Intrinsic("barrier")
    clears, folds = ([step(each) for each in bins] for step in (_cleared, _folded_in))
    phases = (*clears, barrier, ir.Labelled(ir.Label("meet", True), (main,)), barrier, *folds)
    blocks = parts(items, build.scale(steps_each, _THREADS)), build.ONE, build.ONE
    inside = walk.clone((ir.Local(tuple(each.copy for each in bins), phases),))
    launch = ir.Launch("scatter", blocks, (build.integer(_THREADS), build.ONE), _THREADS, inside)
    repays = build.compare("ge", items, parts(cells, lanes))
    return with_values(values, (ir.If(build.all_of([*fit, repays]), (launch,), (nest,)),))


def _capped_product(room: int, left: Expr, right: Expr) -> Expr:
    if isinstance(left, ir.Const) and isinstance(right, ir.Const):
        return build.integer(min(int(left.value * right.value), room + 1))
    return build.op("min", build.product(left, build.op("min", right, room + 1)), room + 1)


def _type_of_copy(body: Block, array: ir.Array) -> Type | None:
    """Shared memory is quickest with 32 bits. A partial sum that must not wrap needs a bound."""
    step, type = next(a for a in atomics_in(body) if a.cell.array is array), array.type
    if not only_commutes(body, array) or array.domain or step.narrow or step.name in SWAPS:
        return None
    if step.name == "add":
        most = _most_added(body, array) * _MOST_ITERATIONS
        for bits in (32, 64):
            if bits <= type.bits and most < 2 ** (bits - 1):
                return Type("i", bits)
        if step.guard:
            return None
    return Type(type.kind, max(type.bits, 32))


def _most_added(block: Block, array: ir.Array) -> float:
    total = 0.0
    for statement in block:
        if isinstance(statement, ir.Atomic) and statement.cell.array is array:
            total += max(map(abs, step_range(statement)))
        inner = sum(_most_added(body, array) for body in walk.blocks(statement))
        if inner and isinstance(statement, ir.For | ir.Forever):
            span = isinstance(statement, ir.For) and build.subtract(statement.stop, statement.start)
            inner *= abs(trips) if span and (trips := build.constant_of(span)) else math.inf
        total += inner
    return total


def _digits(number: Expr, radices: list[Expr]) -> list[Expr]:
    found = []
    for radix in radices[:0:-1]:
        found.append(build.op("mod", number, radix))
        number = build.op("floordiv", number, radix)
    return [number, *reversed(found)]


def _dealt(item: ir.Var, before: Expr, steps: Expr, stop: Expr, body: Block) -> ir.For:
    step = ir.Var("step")
    place = build.add(before, build.add(build.scale(step, _THREADS), places.thread(0)))
    one = ir.Let(item, place, (ir.If(build.compare("lt", item, stop), body),))
    return ir.For(step, build.ZERO, steps, (one,))


def _as(value: Expr, type: Type) -> Expr:
    return value if value.type.strong == type.strong else ir.Op("cast", (value,), type)


def _in_copy(bins: list[_Bins], step: Stmt) -> Block:
    for each in bins:
        if isinstance(step, ir.Atomic) and (array := step.cell.array) is each.step.cell.array:
            place, *rest = step.cell.indices
            for index, length in zip(rest, array.shape[1:], strict=True):
                place = build.op("add", build.op("mul", place, length), index)
            value = _as(step.operands[0], each.copy.type)
            return (ir.Atomic(step.name, ir.Load(each.copy, (place,)), (value,)),)
    return (step,)


def _untouched(bins: _Bins) -> Expr:
    return _as(identity(bins.step.name, bins.step.cell.type), bins.copy.type)


def _cleared(bins: _Bins) -> Stmt:
    place = ir.Var("place")
    clear = ir.Store(ir.Load(bins.copy, (place,)), _untouched(bins))
    return _dealt(place, build.ZERO, parts(bins.cells, _THREADS), bins.cells, (clear,))


def _folded_in(bins: _Bins) -> Stmt:
    place, array = ir.Var("place"), bins.step.cell.array
    part, cell = ir.Load(bins.copy, (place,)), ir.Load(array, tuple(_digits(place, [*array.shape])))
    fold = replace(bins.step, cell=cell, operands=(_as(part, array.type),))
    touched = ir.If(build.compare("ne", part, _untouched(bins)), (fold,))
    return _dealt(place, build.ZERO, parts(bins.cells, _THREADS), bins.cells, (touched,))
