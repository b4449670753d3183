"""Finds where the threads of a team must wait for each other."""

from collections.abc import Iterable
from typing import NamedTuple

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.lower.gpu.extents import mentions

TEAM_SYNC = ir.Intrinsic("team_sync")
FIRST_THREAD = "the first thread"
_ITERATION = ir.Var("iteration")


class Use(NamedTuple):
    """In two uses with one `owner`, other than None, each cell belongs to the same thread."""

    array: ir.Array
    writes: bool
    owner: object = None


def uses(block: Block, owner: object = None) -> set[Use]:
    written = set(walk.written_arrays(block))
    return {Use(cell.array, cell.array in written, owner) for cell in walk.cells(block)}


def uses_in_turns(loop: ir.For, dealing: object) -> set[Use]:
    """For a TEAM loop. `dealing` says which thread gets which iteration."""
    written = set(walk.written_arrays(loop.body))
    return {
        Use(cell.array, cell.array in written, (place := own_cell(cell, loop)) and (dealing, place))
        for cell in walk.cells(loop.body)
    }


def own_cell(cell: ir.Load, loop: ir.For) -> tuple[Expr, ...] | None:
    """The cell's place in terms that any loop shares, if no other iteration has that place."""
    if not cell.indices or walk.reads_memory(*cell.indices):
        return None
    *outer, last = cell.indices
    terms, free = build.linear_terms(last), walk.free_variables(loop.body)
    if terms.pop(loop.index, 0) != 1 or mentions([loop.index], *outer, *terms):
        return None
    if any(var not in free for var in walk.variables(*outer, *terms)):
        return None
    return *outer, build.from_terms({**terms, _ITERATION: 1})


class Hazards:
    """The uses of memory since the last barrier. Each thread has its own private arrays."""

    def __init__(self, declared: Iterable[ir.Array]) -> None:
        self.private = {array for array in declared if not array.shared}
        self.pending: set[Use] = set()

    def before(self, coming: set[Use]) -> Block:
        """A barrier, if the coming uses need one."""
        coming = {use for use in coming if use.array not in self.private}
        if any(_conflict(first, second) for first in self.pending for second in coming):
            self.pending = coming
            return (TEAM_SYNC,)
        self.pending = self.pending | coming
        return ()


def _conflict(first: Use, second: Use) -> bool:
    same_thread = first.owner is not None and first.owner == second.owner
    return first.array is second.array and (first.writes or second.writes) and not same_thread
