"""Keeps in a scalar the cell that the iteration before has stored, which may show a scan.

for i: y[i] = y[i - 1] + x[i]  ->  s = y[start - 1]
                                   for i: s = s + x[i]; y[i] = s
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.schedule.gpu.held_cells import sure_cells
from sureloop.schedule.gpu.steps import straight


def with_carried_cells(loop: ir.For) -> tuple[ir.For, dict[ir.Load, ir.Load]]:
    """Also the cell that each new scalar holds, at the start of an iteration."""
    carried = {}
    for store in straight(loop.body):
        if isinstance(store, ir.Store) and (before := _cell_before(loop, store)):
            carry = ir.Load(ir.Array(f"{before.array.name}_before", before.type))
            carried[carry] = before
            loop = replace(loop, body=_carrying(loop.body, store, before, carry))
    return loop, carried


def _cell_before(loop: ir.For, store: ir.Store) -> ir.Load | None:
    """The cell that the last iteration's store wrote, if only this store reads it, and surely."""
    cell, mentioned = store.target, walk.cells(loop.body)
    writes = [
        t for s in walk.statements(loop.body) for t in walk.targets(s) if t.array is cell.array
    ]
    if len(writes) > 1 or cell not in sure_cells(loop, only_stores=True):
        return None
    back = {loop.index: build.subtract(loop.index, 1)}
    wanted = [build.linear_terms(walk.substitute(index, back)) for index in cell.indices]
    for before in dict.fromkeys(mentioned):
        if before.array is cell.array and [*map(build.linear_terms, before.indices)] == wanted:
            is_alone = mentioned.count(before) == list(walk.subexpressions(store.value)).count(
                before
            )
            if before != cell and is_alone and before in walk.certain_loads(store.value):
                return before
    return None


def _carrying(body: Block, store: ir.Store, before: ir.Load, carry: ir.Load) -> Block:
    value = walk.rewrite(store.value, lambda expr: carry if expr == before else expr)

    def carried(statement: Stmt) -> Block:
        if statement == store:
            return ir.Store(carry, value), ir.Store(store.target, carry)
        return (statement,)

    return walk.rewrite_statements(body, carried)
