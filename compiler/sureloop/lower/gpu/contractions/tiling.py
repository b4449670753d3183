"""Lowers in tiles each grid whose cells share the operands of their inner loops.

    for i, j grid:                      ->  launch a block for each tile of i and j:
      for k: s = s + a[i, k] * b[k, j]        for each slice of k:
                                                stage a and b in shared memory
                                                add their products in registers

The host decides at each call. Sizes that tiles do not suit get the nest as it was.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TypeVar

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.ir.targets import Setting
from sureloop.ir.updates import Update, update_of
from sureloop.language.types import F64
from sureloop.lower.gpu import places
from sureloop.lower.gpu.contractions.nest import Nest, read_nest
from sureloop.lower.gpu.contractions.operands import Contraction, find_operands
from sureloop.lower.gpu.contractions.parts import (
    loop_by_loop,
    with_a_loop_for_each_sum,
    with_short_loop_outside,
)
from sureloop.lower.gpu.contractions.registers import carried_scalars, in_registers, work_of
from sureloop.lower.gpu.contractions.scalars import scoped
from sureloop.lower.gpu.contractions.staging import DIVIDED_DEPTH_LIMIT, Copy, in_memory
from sureloop.lower.gpu.contractions.sums import with_scalar_sums
from sureloop.lower.gpu.contractions.tensor import as_product, on_tensor_cores
from sureloop.lower.gpu.contractions.tiles import Tile
from sureloop.lower.gpu.places import with_values
from sureloop.lower.gpu.tags import TASKS, is_loop
from sureloop.lower.reductions import joined, starting_value
from sureloop.rewrites.proposals import Rejected, warn_of
from sureloop.schedule.gpu.tile_shapes import RegisterShape, Shape, register_shapes, tensor_shapes

_LEAST_DEPTH, _LEAST_WORK = 4, 4096  # of one batch's steps, and of its cells times those
_COPIED_CELL_LIMIT = 1 << 30
_PROCESSORS = {80: 108, 90: 132}

AnyShape = TypeVar("AnyShape", bound=Shape)


@dataclass(frozen=True)
class InRegisters:
    """The host tests `tests`, fills `copies`, and launches tiles of one of the shapes."""

    contraction: Contraction
    tests: list[Expr]
    copies: list[Copy]
    shapes: list[RegisterShape]


def lower_contractions(block: Block, setting: Setting, fast: bool) -> Block:
    def lower(statement: Stmt) -> Block:
        if isinstance(statement, ir.Launch) or is_loop(statement, Mode.BLOCKS, Mode.TEAM):
            return (statement,)
        if is_loop(statement, *TASKS):
            return _lowered(statement, setting, fast) or (statement,)
        return (walk.map_blocks(statement, lambda b: lower_contractions(b, setting, fast)),)

    return tuple(new for statement in block for new in lower(statement))


def _lowered(grid: ir.For, setting: Setting, fast: bool) -> Block | None:
    lower = partial(_lowered, setting=setting, fast=fast)
    # Tensor cores take one sum at a time.
    if (
        fast
        and (parted := with_a_loop_for_each_sum(grid))
        and (found := loop_by_loop(parted, lower))
    ):
        calls = (s.name for s in walk.statements(found) if isinstance(s, ir.Intrinsic))
        if any(name.startswith("tensor::") for name in calls):
            return found
    return (
        lower_contraction(grid, setting, fast)
        or with_short_loop_outside(grid, lower)
        or loop_by_loop(grid, lower)
    )


def lowered_in_registers(grid: ir.For, setting: Setting, fast: bool) -> InRegisters | None:
    """If lowering makes the whole grid one contraction of that kind."""
    match _lowered(grid, setting, fast):
        case (ir.If(otherwise=(fallback,)),) if fallback is grid:
            contraction = _contraction(grid)
            if contraction and not (fast and as_product(contraction, setting)):
                return _in_registers(contraction, setting)
    return None


def _contraction(loop: ir.For) -> Contraction | None:
    nest = read_nest(loop)
    nest = nest and with_scalar_sums(nest)
    if not nest or (build.constant_of(nest.depth.size) or _LEAST_DEPTH) < _LEAST_DEPTH:
        return None
    return find_operands(nest)


def _in_registers(contraction: Contraction, setting: Setting) -> InRegisters:
    tests, (contraction, copies) = _suits_tiles(contraction), in_memory(contraction, setting)
    return InRegisters(contraction, tests, copies, register_shapes(work_of(contraction)))


def lower_contraction(loop: ir.For, setting: Setting, fast: bool) -> Block | None:
    try:
        return _in_tiles(loop, setting, fast)
    except Rejected as problem:
        warn_of("a tile", problem)
        return None


def _in_tiles(loop: ir.For, setting: Setting, fast: bool) -> Block | None:
    if not (contraction := _contraction(loop)):
        return None
    if fast and (product := as_product(contraction, setting)):
        tests = _suits_tiles(contraction)
        kernel = partial(on_tensor_cores, product=product, setting=setting)
        body = _launches(
            contraction, tensor_shapes(setting.machine.capability), kernel, setting, fast
        )
        copies = [matrix.copy for matrix in product.matrices]
        fills = [ir.If(build.negate(m.direct), m.copy.fill()) for m in product.matrices]
        values = {var: value for m in product.matrices for var, value in m.values.items()}
        body = with_values(values, _with_copies(copies, (*fills, *body)))
    else:
        plan, registers = (
            _in_registers(contraction, setting),
            partial(in_registers, setting=setting),
        )
        if not plan.shapes:
            return None
        tests, copies = plan.tests, plan.copies
        body = _launches(plan.contraction, plan.shapes, registers, setting, fast)
        body = _with_copies(copies, (*(s for copy in copies for s in copy.fill()), *body))
    tests += [_is_affordable(copy) for copy in copies]
    return (ir.If(build.all_of(dict.fromkeys(tests)), body, (loop,)),)


def _with_copies(copies: list[Copy], body: Block) -> Block:
    return (ir.Local(tuple(copy.cell.array for copy in copies), body),) if copies else body


def _count(*lengths: Expr) -> Expr:
    """Their product, as a float, which cannot overflow."""
    factors: list[Expr] = [ir.Op("cast", (length,), F64) for length in lengths]
    return reduce(lambda a, b: ir.Op("mul", (a, b), F64), factors or [ir.Const(1.0, F64)])


def _suits_tiles(contraction: Contraction) -> list[Expr]:
    nest, (rows, columns) = contraction.nest, contraction.sides
    extents = (nest.grid | nest.depth).extents.values()
    work = _count(*(rows | columns | nest.depth).extents.values())
    tests = [build.compare("gt", extent, 0) for extent in extents]
    tests.append(build.compare("lt", _count(*extents), ir.Const(2.0**60, F64)))
    tests.append(build.compare("ge", work, ir.Const(float(_LEAST_WORK), F64)))
    tests.append(build.compare("ge", nest.depth.size, _LEAST_DEPTH))
    if len(nest.depth.extents) > 1:
        tests.append(build.compare("le", nest.depth.size, DIVIDED_DEPTH_LIMIT))
    # Only where two cells read an operand does their independence show that neither writes it.
    reads = {cell.array for o in contraction.operands for cell in walk.cells((ir.If(o.value, ()),))}
    if reads.intersection(walk.written_arrays(nest.whole)):
        tests += [build.compare("ge", side.size, 2) for side in contraction.sides]
    return [*tests, *nest.requires]


def _is_affordable(copy: Copy) -> Expr:
    """A copy of overlapping windows, or of a formula, may be far larger than what it reads."""
    arrays = [cell.array for cell in walk.cells((ir.If(copy.value, ()),)) if not cell.array.domain]
    limits = [
        ir.Const(float(_COPIED_CELL_LIMIT), F64),
        *(_count(*a.shape) for a in arrays if a.intent),
    ]
    cells = _count(*copy.loops.extents.values())
    return build.any_of(build.compare("le", cells, limit) for limit in limits)


def _launches(
    contraction: Contraction,
    shapes: Sequence[AnyShape],
    kernel: Callable[[Tile, AnyShape], Block],
    setting: Setting,
    fast: bool,
) -> Block:
    """The shape that should end soonest. A few long sums are split, if their order is free."""
    sizes = *(side.size for side in contraction.sides), contraction.batch.size
    processors = _PROCESSORS[setting.machine.capability]

    def estimate(name: str, shape: Shape, *more: Expr | int) -> Expr:
        return build.op(f"cuda_tiles::{name}", *sizes, *shape.lanes, processors, *more)

    times = [ir.Var(f"time_of_{s.lanes[0]}_by_{s.lanes[1]}") for s in shapes]
    body = kernel(Tile(contraction, shapes[-1]), shapes[-1])
    for number, shape in reversed(list(enumerate(shapes[:-1]))):
        is_best = build.all_of(build.compare("le", times[number], t) for t in times[number + 1 :])
        body = (ir.If(is_best, kernel(Tile(contraction, shape), shape), body),)
    if len(shapes) > 1:
        body = with_values(
            {t: estimate("time", s, s.speed) for t, s in zip(times, shapes, strict=True)}, body
        )
    if not (for_splits := shape_for_splits(contraction.nest, shapes, fast)):
        return body
    splits, shape = ir.Var("splits"), for_splits
    split = _in_splits(contraction, splits, lambda c: kernel(Tile(c, shape, splits), shape))
    choice = ir.If(build.compare("gt", splits, 1), split, body)
    return (ir.Let(splits, estimate("splits", shape, contraction.nest.depth.size), (choice,)),)


def shape_for_splits(nest: Nest, shapes: Sequence[AnyShape], fast: bool) -> AnyShape | None:
    """If the steps only add, in any order."""
    is_free = all(
        (fast or not total.type.is_float)
        and update_of(nest.step, ir.Load(total)) == Update("add", True)
        for total in carried_scalars(nest)
    )
    return shapes[len(shapes) // 2] if is_free else None


def partial_sums(
    contraction: Contraction, splits: Expr, split: Expr
) -> tuple[Contraction, dict[ir.Array, ir.Load]]:
    """One split, which sums from zero, and the cell of a temporary where it leaves each total."""
    nest, groups = contraction.nest, (contraction.batch, *contraction.sides)
    shape, place = (splits, *(g.size for g in groups)), (split, *(g.position for g in groups))
    totals = carried_scalars(nest)
    parts = {t: ir.Load(ir.Array(f"{t.name}_parts", t.type, shape), place) for t in totals}
    starts = tuple(ir.Store(ir.Load(total), starting_value(total, "add")) for total in totals)
    keeps = tuple(ir.Store(part, ir.Load(total)) for total, part in parts.items())
    return replace(contraction, nest=replace(nest, before=starts, after=keeps)), parts


def _in_splits(
    contraction: Contraction, splits: ir.Var, kernel: Callable[[Contraction], Block]
) -> Block:
    """After the splits, each cell adds its parts in order."""
    nest, split, adds = contraction.nest, ir.Var("split"), []
    one_split, parts = partial_sums(contraction, splits, places.block(2))
    for total, part in parts.items():
        term = ir.Load(part.array, (split, *part.indices[1:]))
        adds.append(ir.Store(ir.Load(total), joined("add", ir.Load(total), term)))
    one_cell = *nest.before, ir.For(split, build.ZERO, splits, tuple(adds)), *nest.after
    join = nest.grid.loops((ir.If(nest.wanted, scoped(nest.scalars, one_cell)),))
    return (ir.Local(tuple(part.array for part in parts.values()), (*kernel(one_split), *join)),)
