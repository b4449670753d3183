"""Keeps a row in its team's registers while several TEAM loops go over it, as in a softmax.

    for i blocks:                   ->  if m <= 8192: for i blocks:
      local p[m]:                         local p_row[16]:
        for j team: p[j] = ...              for each of the thread's j: p_row[slot] = ...
        for j team: y[i, j] = p[j]          for each of the thread's j: y[i, j] = p_row[slot]

A row of an array in memory is read first and written last. A temporary needs no memory at all.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sureloop.check.gpu.rows import Row, validate_rows
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import is_loop, loops_in, rewrite_nests
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.lower.gpu.dealing import deal
from sureloop.rewrites.proposals import first_accepted
from sureloop.schedule.gpu.rows import propose_rows


def hold_rows(block: Block) -> Block:
    return rewrite_nests(block, Mode.BLOCKS, _in_two_versions)


def _in_two_versions(tasks: ir.For) -> Block | None:
    if not (found := first_accepted("a row", propose_rows(tasks), partial(validate_rows, tasks))):
        return None
    (body, rows), first = found, loops_in(tasks.body, Mode.TEAM)[0]
    cells = places.STEPS_PER_THREAD * first.tag.lanes

    def within(block: Block) -> Block:
        if block is body:
            return _with_rows(body, rows, cells)
        return tuple(walk.map_blocks(statement, within) for statement in block)

    fits = build.compare("le", first.stop, cells * places.TEAM_LIMIT)
    return (ir.If(fits, walk.clone(within((tasks,))), (tasks,)),)


def _with_rows(body: Block, rows: Sequence[Row], cells: int) -> Block:
    slot, shape = ir.Var("slot"), (build.integer(cells),)
    arrays = [
        ir.Array(f"{r.cell.array.name}_row", r.cell.type, shape, layout=ir.Registers())
        for r in rows
    ]
    held = [(row, ir.Load(array, (slot,))) for row, array in zip(rows, arrays, strict=True)]

    def dealt(loop: ir.For, body: Block) -> ir.For:
        body = deal(replace(loop, body=body), slot)
        return replace(loop, start=build.ZERO, body=body, tag=replace(loop.tag, dealt=True))

    def in_registers(loop: Stmt) -> Block:
        if not is_loop(loop, Mode.TEAM):
            return (loop,)
        moved: dict[Expr, Expr] = {
            c: own for c in walk.cells(loop.body) for row, own in held if row.is_at(c, loop)
        }
        return (dealt(loop, walk.rewrite_block(loop.body, lambda e: moved.get(e, e))),)

    def copy(row: Row, to: ir.Load, source: ir.Load) -> ir.For:
        return dealt(replace(row.loop, reductions=()), (ir.Store(to, source),))

    fills = [copy(row, own, row.cell) for row, own in held if row.is_filled]
    drains = [copy(row, row.cell, own) for row, own in held if row.is_drained]
    body = walk.without_locals(
        walk.rewrite_statements(body, in_registers), [r.cell.array for r in rows]
    )
    return (ir.Local(tuple(arrays), (*fills, *body, *drains)),)
