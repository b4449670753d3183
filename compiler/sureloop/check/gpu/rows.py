"""Validates keeping rows in a team's registers while several TEAM loops go over them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sureloop.check.gpu.teams import own_cell
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import is_loop, loops_in
from sureloop.ir.nodes import Block, Mode, Stmt
from sureloop.ir.origins import head_of
from sureloop.rewrites.proposals import require
from sureloop.rewrites.sites import is_pure


class Row(NamedTuple):
    """The `cell` of each iteration of `loop`. It may be read before the task, and written after."""

    loop: ir.For
    cell: ir.Load
    is_filled: bool
    is_drained: bool

    def is_at(self, cell: ir.Load, loop: ir.For) -> bool:
        is_in_place = own_cell(cell, loop) == own_cell(self.cell, self.loop)
        return cell.array is self.cell.array and is_in_place


def certain(block: Block) -> Iterator[Stmt]:
    """The statements in no branch and no loop."""
    for statement in block:
        yield statement
        if isinstance(statement, ir.Let | ir.Local):
            yield from certain(statement.body)


def surely(block: Block, cell: ir.Load, writes: bool) -> bool:
    if writes:
        return any(cell in walk.targets(statement) for statement in certain(block))
    return any(cell in walk.certain_loads(e) for s in certain(block) for e in walk.expressions(s))


def writes_first(block: Block, cell: ir.Load) -> bool:
    for statement in certain(block):
        own = head_of(statement) if isinstance(statement, ir.Let | ir.Local) else statement
        if cell in walk.all_expressions([own]):
            return False
        if cell in walk.targets(statement):
            return True
    return False


def validate_rows(tasks: ir.For, proposal: tuple[Block, Sequence[Row]]) -> None:
    """The block must hold all TEAM loops of a task. Raises Rejected."""
    body, rows = proposal
    loops = loops_in(tasks.body, Mode.TEAM)
    jumps = any(isinstance(s, ir.Exit | ir.Atomic) for s in walk.statements(tasks.body))
    are_sure = loops == [s for s in certain(body) if is_loop(s, Mode.TEAM)]
    require(are_sure and not jumps and not walk.can_fail(body), "a loop may not run to its end")
    stop, tag = loops[0].stop, (loops[0].tag.lanes, False)
    are_alike = all(o.stop == stop and (o.tag.lanes, o.tag.dealt) == tag for o in loops)
    is_fixed = is_pure(stop) and {*walk.variables(stop)} <= {*walk.free_variables((tasks,))}
    are_dealt = tasks.tag.lanes == 1 and all(map(places.starts_near_zero, loops))
    require(are_alike and is_fixed and are_dealt, "the loops differ")
    for row in rows:
        _validate_row(body, loops, row)


def _validate_row(body: Block, loops: list[ir.For], row: Row) -> None:
    array, free = row.cell.array, {*walk.free_variables(body), row.loop.index}
    is_steady = own_cell(row.cell, row.loop) and free.issuperset(walk.variables(row.cell))
    require(is_steady and row.loop in loops, f"{array.name} has no row")
    users = [loop for loop in loops for cell in walk.cells(loop.body) if row.is_at(cell, loop)]
    is_written, is_own = array in walk.written_arrays(body), array in walk.declared_arrays(body)
    is_alone = sum(cell.array is array for cell in walk.cells(body)) == len(users)
    require(is_alone or not (is_written or is_own), f"{array.name} is used in another way")
    if is_own:
        return require(not row.is_filled and not row.is_drained, f"{array.name} has no memory")
    starts = build.constants_of(row.loop.start, *(loop.start for loop in users))
    exists = starts[0] == min(starts) and surely(row.loop.body, row.cell, is_written)
    is_set = row.is_filled or (row.loop is users[0] and writes_first(row.loop.body, row.cell))
    require(exists and is_set and row.is_drained == is_written, f"a cell of {array.name} is lost")
