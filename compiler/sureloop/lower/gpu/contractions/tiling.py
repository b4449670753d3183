"""Lowers in tiles each grid whose cells share the operands of their inner loops.

    for i, j grid:                      ->  launch a block for each tile of i and j:
      for k: s = s + a[i, k] * b[k, j]        for each slice of k:
                                                stage a and b in shared memory
                                                add their products in registers

The host decides at each call. Sizes that tiles do not suit get the nest as it was.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from sureloop.check.gpu.contractions import Contraction, Nest, validate_contraction
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import rewrite_nests
from sureloop.ir.nodes import Block, Expr, Mode
from sureloop.ir.reductions import joined, starting_value
from sureloop.ir.targets import Setting
from sureloop.ir.updates import Update, update_of
from sureloop.lower.gpu.contractions.distribution import in_parts, with_a_grid_for_each_sum
from sureloop.lower.gpu.contractions.registers import carried_scalars, in_registers, work_of
from sureloop.lower.gpu.contractions.staging import in_memory
from sureloop.lower.gpu.contractions.tensor import as_product, on_tensor_cores
from sureloop.lower.gpu.contractions.tiles import Tile
from sureloop.rewrites.proposals import Rejected, first_accepted, warn_of
from sureloop.schedule.gpu.contractions import choices
from sureloop.schedule.gpu.contractions.shapes import Shape, register_shapes, tensor_shapes

AnyShape = TypeVar("AnyShape", bound=Shape)


def lower_contractions(block: Block, setting: Setting, fast: bool) -> Block:
    return rewrite_nests(block, Mode.GRID, partial(lowered, setting=setting, fast=fast))


def lowered(grid: ir.For, setting: Setting, fast: bool) -> Block | None:
    lower = partial(lowered, setting=setting, fast=fast)
    return (
        (with_a_grid_for_each_sum(grid, lower) if fast else None)
        or lower_contraction(grid, setting, fast)
        or in_parts(grid, lower)
    )


def lower_contraction(grid: ir.For, setting: Setting, fast: bool) -> Block | None:
    readings = filter(None, [choices.read_contraction(grid)])
    contraction = first_accepted("a tile", readings, partial(validate_contraction, grid))
    try:
        return _in_tiles(grid, contraction, setting, fast) if contraction else None
    except Rejected as problem:
        warn_of("a tile", problem)
        return None


def _in_tiles(grid: ir.For, contraction: Contraction, setting: Setting, fast: bool) -> Block | None:
    tests, values = [*contraction.tests, *choices.repays_tiles(contraction)], dict[ir.Var, Expr]()
    if fast and (product := as_product(contraction, setting)):
        kernel = partial(on_tensor_cores, product=product, setting=setting)
        body = _launches(
            contraction, tensor_shapes(setting.machine.capability), kernel, setting, fast
        )
        copies = [matrix.copy for matrix in product.matrices]
        body = *(ir.If(build.negate(m.direct), m.copy.fill()) for m in product.matrices), *body
        values = {var: value for m in product.matrices for var, value in m.values.items()}
    else:
        contraction, copies = in_memory(contraction, setting)
        if not (shapes := register_shapes(work_of(contraction))):
            return None
        body = _launches(contraction, shapes, partial(in_registers, setting=setting), setting, fast)
        body = *(s for copy in copies for s in copy.fill()), *body
    body = build.with_values(values, walk.scoped((copy.cell.array for copy in copies), body))
    tests += [choices.is_affordable(copy.loops, copy.value) for copy in copies]
    return (ir.If(build.all_of(dict.fromkeys(tests)), body, (grid,)),)


def _launches(
    contraction: Contraction,
    shapes: Sequence[AnyShape],
    kernel: Callable[[Tile, AnyShape], Block],
    setting: Setting,
    fast: bool,
) -> Block:
    """The host picks a shape. A few long sums are split, if their order is free."""
    times, tests = choices.soonest(contraction, shapes, setting)
    body = kernel(Tile(contraction, shapes[-1]), shapes[-1])
    for is_best, shape in reversed(list(zip(tests, shapes, strict=False))):
        body = (ir.If(is_best, kernel(Tile(contraction, shape), shape), body),)
    body = build.with_values(times, body)
    if not (for_splits := shape_for_splits(contraction.nest, shapes, fast)):
        return body
    splits, shape = ir.Var("splits"), for_splits
    split = _in_splits(contraction, splits, lambda c: kernel(Tile(c, shape, splits), shape))
    choice = ir.If(build.compare("gt", splits, 1), split, body)
    return (ir.Let(splits, choices.count_of_splits(contraction, shape, setting), (choice,)),)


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
    join = nest.grid.loops((ir.If(nest.wanted, walk.scoped(nest.scalars, one_cell)),))
    return (ir.Local(tuple(part.array for part in parts.values()), (*kernel(one_split), *join)),)
