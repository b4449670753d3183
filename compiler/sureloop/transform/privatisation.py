"""Array privatisation: gives each iteration its own work array, if each fills it afresh.

    local t[m]:                 ->  for i:
      for i:                          local t[m]:
        for j: t[j] = a[i, j]           for j: t[j] = a[i, j]
        y[i] = t[0] + t[m - 1]          y[i] = t[0] + t[m - 1]

The iterations may then run in parallel.
"""

from contextlib import suppress
from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.cooperative import is_cooperative
from sureloop.ir.nodes import Block, Stmt
from sureloop.polyhedral.affine import is_affine
from sureloop.polyhedral.dependences import primes, source_orders
from sureloop.polyhedral.region import Surroundings, read_region
from sureloop.polyhedral.sets import OutOfBudget, budget, union

_OPERATIONS = 300_000


def privatise(block: Block) -> Block:
    return walk.rewrite_statements(block, _local)


def _local(local: Stmt) -> Block:
    if not isinstance(local, ir.Local) or is_cooperative((local,)):
        return (local,)
    kept, body = [], local.body
    for array in local.arrays:
        moved = _sunk(array, body) if array.shape and is_affine(*array.shape) else None
        body = moved or body
        kept += [array] * (moved is None)
    return (ir.Local(tuple(kept), body),) if kept else body


def _uses(statement: Stmt, array: ir.Array) -> bool:
    return any(cell.array is array for cell in walk.cells((statement,)))


def _sunk(array: ir.Array, block: Block) -> Block | None:
    """The block with the array declared in a loop, if one statement of it has all the uses."""
    users = [statement for statement in block if _uses(statement, array)]
    if len(users) != 1 or not isinstance(user := users[0], ir.For | ir.Local):
        return None
    if any(
        cell.array is array
        for e in walk.expressions(user)
        for cell in walk.subexpressions(e)
        if isinstance(cell, ir.Load)
    ):
        return None
    body = _sunk(array, user.body)
    if not body and isinstance(user, ir.For) and _is_filled_first(array, user.body):
        body = (ir.Local((array,), user.body),)
    return body and tuple(replace(user, body=body) if s is user else s for s in block)


def _is_filled_first(array: ir.Array, body: Block) -> bool:
    """Whether each cell that the body reads was surely written earlier in it."""
    with suppress(OutOfBudget), budget(_OPERATIONS):
        statements = read_region(body, Surroundings()).statements
        uses = [(s, a) for s in statements for a in s.accesses if a.cell.array is array]
        writes = [
            (s, a)
            for s, a in uses
            if a.certain and is_affine(*a.cell.indices)
            if set(walk.variables(*a.cell.indices)) <= set(walk.free_variables(s.body))
        ]
        for reader, read in ((s, access) for s, access in uses if access.reads):
            later = primes(reader.indices)
            written = union(
                (writer.domain & write.cells & order).for_some(writer.indices)
                for writer, write in writes
                for order in source_orders(writer, reader, claims=False)
            )
            if not (reader.domain & read.cells).rename(later) <= written:
                return False
        return True
    return False
