"""Lays a temporary out as the matrices that it is computed from, as NumPy does.

    local t[n, m]:                       ->  local t[m, n]:
      for i, j: t[i, j] = 2 * a[j, i]          for j, i: t[j, i] = 2 * a[j, i]

A plain copy keeps its layout, since it may be there to transpose.
"""

from dataclasses import replace

from sureloop.fusion.copies import Box, box_of
from sureloop.fusion.steps import Step, flattened, is_operation, with_axes
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.targets import SHUFFLED_STRIDE, Setting


def choose_layouts(block: Block, setting: Setting) -> Block:
    def choose(statement: Stmt) -> Stmt:
        for number in range(len(statement.arrays) if isinstance(statement, ir.Local) else 0):
            assert isinstance(statement, ir.Local)
            statement = _with_layout(statement, statement.arrays[number], setting)
        return walk.map_blocks(statement, lambda inner: tuple(map(choose, inner)))

    return tuple(map(choose, block))


def _with_layout(local: ir.Local, array: ir.Array, setting: Setting) -> ir.Local:
    if len(array.shape) < 2 or array.interleaved or array.layout or array.shared:
        return local
    nests = (Step(part) for part in flattened(local.body)[0])
    step = next((step for step in nests if array in step.cells), None)
    box = box_of(step, array) if step and is_operation(step.statement) else None
    if not step or not box or (axis := _contiguous_axis(step, box, setting)) is None:
        return local
    length = array.shape[axis]
    if isinstance(length, ir.Const) and length.value <= SHUFFLED_STRIDE:
        return local
    order = [*(k for k in range(len(array.shape)) if k != axis), axis]
    moved = with_axes(array, order)
    nest = box.body
    for k in reversed(order):
        nest = (replace(box.loops[k], body=nest),)

    def permuted(cell: Expr) -> Expr:
        if isinstance(cell, ir.Load) and cell.array is array:
            return ir.Load(moved, tuple(cell.indices[k] for k in order), cell.position)
        return cell

    body = walk.rewrite_statements(local.body, lambda s: nest if s is step.statement else (s,))
    arrays = tuple(moved if other is array else other for other in local.arrays)
    return ir.Local(arrays, walk.rewrite_block(body, permuted))


def _contiguous_axis(step: Step, box: Box, setting: Setting) -> int | None:
    """The one along which all its operands of full rank are contiguous, unless that is the last."""
    if (
        len(step.written) > 1
        or walk.contains_loop(box.body)
        or isinstance(box.store.value, ir.Load)
    ):
        return None
    if walk.has_guard(*walk.all_expressions(box.body)):
        return None
    axes = set[int | None]()
    for cell in (cell for own in step.cells.values() for cell in own if cell != box.store.target):
        if set(box.indices) <= set(walk.variables(cell)):
            unit = setting.unit_axis(cell.array)
            along = walk.variables(cell.indices[unit]) if unit is not None else []
            axes.add(next((k for k, index in enumerate(box.indices) if index in along), None))
    return axes.pop() if len(axes) == 1 and len(box.indices) - 1 not in axes else None
