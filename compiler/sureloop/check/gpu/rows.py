"""Validates keeping rows in a team's registers while several TEAM loops go over them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sureloop.check.gpu.teams import own_cell
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import is_loop, loops_in
from sureloop.ir.nodes import Block, Mode, Stmt
from sureloop.rewrites.proposals import require
from sureloop.rewrites.sites import is_pure


class Row(NamedTuple):
    """The `cell` of each iteration of `loop`. It may be read before the task, and written after."""

    loop: ir.For
    cell: ir.Load
    is_filled: bool
    is_drained: bool

    def is_at(self, cell: ir.Load, loop: ir.For) -> bool:
        return cell.array is self.cell.array and own_cell(cell, loop) == own_cell(
            self.cell, self.loop
        )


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
        is_scope = isinstance(statement, ir.Let | ir.Local)
        if cell in (
            walk.cells_in(*walk.expressions(statement))
            if is_scope
            else walk.all_expressions([statement])
        ):
            return False
        if cell in walk.targets(statement):
            return True
    return False


def validate_rows(tasks: ir.For, proposal: tuple[Block, Sequence[Row]]) -> None:
    """The block must hold all TEAM loops of a task. Raises Rejected."""
    body, rows = proposal
    loops, inside = loops_in(tasks.body, Mode.TEAM), list(walk.statements((tasks,)))
    is_sure = not walk.can_fail(body) and not any(
        isinstance(s, ir.Exit | ir.Atomic) for s in inside
    )
    require(
        is_sure and loops == [s for s in certain(body) if is_loop(s, Mode.TEAM)],
        "a loop may not end",
    )
    stop, bound = (
        loops[0].stop,
        set(walk.variables(*walk.all_expressions((tasks,)))) - {*walk.free_variables((tasks,))},
    )
    are_alike = all(
        (o.stop, o.tag.lanes, o.tag.dealt) == (stop, loops[0].tag.lanes, False) for o in loops
    )
    is_fixed = is_pure(stop) and not walk.mentions(bound, stop) and tasks.tag.lanes == 1
    require(are_alike and is_fixed and all(map(places.starts_near_zero, loops)), "the loops differ")
    for row in rows:
        array, free = row.cell.array, {*walk.free_variables(body), row.loop.index}
        users = [(o, cell) for o in loops for cell in walk.cells(o.body) if row.is_at(cell, o)]
        is_steady = own_cell(row.cell, row.loop) and free.issuperset(walk.variables(row.cell))
        require(is_steady and row.loop in loops, f"{array.name} has no row")
        is_written, is_own = array in walk.written_arrays(body), array in walk.declared_arrays(body)
        is_alone = sum(cell.array is array for cell in walk.cells(body)) == len(users)
        require(is_alone or not (is_written or is_own), f"{array.name} is used in another way")
        if not is_own:
            starts = build.constants_of(row.loop.start, *(loop.start for loop, _ in users))
            exists = starts[0] == min(starts) and surely(row.loop.body, row.cell, is_written)
            is_set = row.is_filled or (
                row.loop is users[0][0] and writes_first(row.loop.body, row.cell)
            )
            require(
                exists and is_set and row.is_drained == is_written,
                f"a cell of {array.name} is lost",
            )
        require(not (is_own and (row.is_filled or row.is_drained)), f"{array.name} has no memory")
