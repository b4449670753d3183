"""Moves into a scalar each cell of memory that the steps write, as in `c[i, j] += …`."""

from dataclasses import replace

from sureloop.check.gpu.contractions import Nest
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block
from sureloop.schedule.gpu.contractions.nest import box_is_inside
from sureloop.schedule.gpu.contractions.scalars import can_fail, opened, replaced


def with_scalar_sums(nest: Nest) -> Nest | None:
    """Other reads of the array stay, and must then pass as operands, which nothing writes."""
    own = {*nest.scalars, *walk.declared_arrays(nest.step)}
    targets = [cell for s in walk.statements(nest.step) for cell in walk.targets(s)]
    cells = list(dict.fromkeys(cell for cell in targets if cell.array not in own))
    for number, cell in enumerate(cells):
        if not _is_fixed(cell, nest) or any(_may_meet(cell, other) for other in cells[:number]):
            return None
        is_certain = _stores(nest.before + opened(nest.step, []), cell)
        if not is_certain and not _is_its_own(cell, nest):
            return None
        # The proof of its bounds may rest on a branch or a guard that its first read now precedes.
        if not is_certain or can_fail(nest.step):
            if (tests := box_is_inside(nest, cell)) is None:
                return None
            nest = replace(nest, requires=(*nest.requires, *tests))
        nest = _moved(cell, nest)
    return nest


def _is_fixed(cell: ir.Load, nest: Nest) -> bool:
    return bool(cell.indices) and not (
        nest.depth.is_in(cell) or walk.reads_memory(*cell.indices) or can_fail((ir.If(cell, ()),))
    )


def _may_meet(cell: ir.Load, other: ir.Load) -> bool:
    gaps = map(build.subtract, cell.indices, other.indices)
    return cell.array is other.array and not any(map(build.constant_of, gaps))


def _stores(block: Block, cell: ir.Load) -> bool:
    return any(isinstance(s, ir.Store) and s.target == cell for s in block)


def _is_its_own(cell: ir.Load, nest: Nest) -> bool:
    """Whether no other iteration can touch the cell, so that writing it back does no harm."""
    alone = [
        varying[0]
        for terms in map(build.linear_terms, cell.indices)
        if len(varying := [term for term in terms if nest.grid.is_in(term)]) == 1
    ]
    others = {other for other in walk.cells(nest.whole) if other != cell}
    return set(nest.grid.extents) <= set(alone) and not any(_may_meet(cell, o) for o in others)


def _moved(cell: ir.Load, nest: Nest) -> Nest:
    scalar = ir.Load(ir.Array(f"{cell.array.name}_sum", cell.type))
    before, after = nest.before, nest.after
    read: Block = (ir.Store(scalar, cell),)
    write: Block = (ir.Store(cell, scalar),)
    if before and isinstance(last := before[-1], ir.Store) and last.target == cell:
        before, read = before[:-1], (ir.Store(scalar, last.value),)
    elif nest.reach:
        has_steps = build.compare("lt", *nest.reach)
        read, write = (ir.If(has_steps, read),), (ir.If(has_steps, write),)
    return replace(
        nest,
        scalars=(*nest.scalars, scalar.array),
        before=(*before, *read),
        step=replaced(nest.step, {cell: scalar}),
        after=(*write, *after),
        ghost=(*nest.ghost, *write),
    )
