"""Values that pass from one iteration of a loop to a later one."""

from collections.abc import Iterator
from dataclasses import dataclass

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.polyhedral.accesses import accesses_of, span
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.dependences import primed
from sureloop.polyhedral.sets import Points


@dataclass(frozen=True)
class Flow:
    """`pairs` has the writer's iteration, the reader's primed, and the cell."""

    loop: ir.For
    written: ir.Load
    read: ir.Load
    pairs: Points


def only_accumulates(loop: ir.For, array: ir.Array) -> bool:
    """Whether the value of each cell goes only to that same cell, as when fluxes are added."""
    for statement in walk.statements(loop.body):
        parts = walk.subexpressions(*walk.expressions(statement))
        read = {part for part in parts if isinstance(part, ir.Load) and part.array is array}
        allowed = {statement.target} if isinstance(statement, ir.Store) else set()
        if isinstance(statement, ir.Atomic) or not read <= allowed:
            return False
    return True


def carried_flows(loop: ir.For, known: Points) -> Iterator[Flow]:
    """Never too few."""
    index, later = loop.index, primed(loop.index)
    accesses = accesses_of(loop.body)
    order = span(index, loop.start, loop.stop) & span(later, loop.start, loop.stop)
    order &= known & relation("lt", index, later)
    for writer in (access for access in accesses if access.writes):
        for reader in accesses:
            if reader.reads and reader.cell.array is writer.cell.array:
                pairs = order & writer.cells & reader.cells.rename({index: later})
                if pairs:
                    yield Flow(loop, writer.cell, reader.cell, pairs)
