"""Chooses the rows that a team keeps in registers. `check/gpu/rows.py` judges them."""

from collections.abc import Iterator, Sequence

from sureloop.check.gpu.rows import Row, certain, surely, writes_first
from sureloop.check.gpu.teams import own_cell
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import is_loop, loops_in
from sureloop.ir.nodes import Block, Expr, Mode

_ROW_LIMIT = 4
_UNSURE = ir.Check | ir.Exit | ir.Atomic  # other teams may share an atomic's cell
_BINDING = ir.For | ir.Let

_Row = tuple[ir.Array, tuple[Expr, ...] | None]


def propose_rows(tasks: ir.For) -> Iterator[tuple[Block, Sequence[Row]]]:
    """With the part of a task that comes after what only finds its place."""
    loops, inside = loops_in(tasks.body, Mode.TEAM), list(walk.statements(tasks.body))
    if len(loops) < 2 or tasks.tag.lanes > 1 or any(isinstance(s, _UNSURE) for s in inside):
        return
    stop, lanes, body = loops[0].stop, loops[0].tag.lanes, tasks.body
    bound = [s.index if isinstance(s, ir.For) else s.var for s in inside if isinstance(s, _BINDING)]
    if walk.can_fail(body) or walk.mentions([tasks.index, *bound], stop) or walk.reads_memory(stop):
        return
    for loop in loops:
        if (
            loop.tag.dealt
            or (loop.stop, loop.tag.lanes) != (stop, lanes)
            or not places.starts_near_zero(loop)
        ):
            return
    while (
        len(body) == 1 and isinstance(body[0], ir.Let | ir.If) and not any(walk.blocks(body[0])[1:])
    ):
        body = walk.blocks(body[0])[0]
    if len(loops) == sum(is_loop(s, Mode.TEAM) for s in certain(body)):
        found = [_row(body, users) for users in list(_rows(body, loops).values())[:_ROW_LIMIT]]
        yield from [(body, [row for row in found if row])] * any(found)


def _row(body: Block, users: list[tuple[ir.For, ir.Load]]) -> Row | None:
    if (array := users[0][1].array) in walk.declared_arrays(body):
        return Row(*users[0], False, False)
    start = build.integer(min(build.constant_of(loop.start) or 0 for loop, _ in users))
    is_written = array in walk.written_arrays(body)
    for loop, cell in users:
        if loop.start == start and surely(loop.body, cell, is_written):
            is_set = loop is users[0][0] and writes_first(loop.body, cell)
            return Row(loop, cell, not is_set, is_written)
    return None


def _rows(body: Block, loops: list[ir.For]) -> dict[_Row, list[tuple[ir.For, ir.Load]]]:
    """The rows that several loops use. Nothing else mentions the array of one that is written."""
    rows: dict[_Row, list[tuple[ir.For, ir.Load]]] = {}
    free = set(walk.free_variables(body))
    for loop in loops:
        for cell in walk.cells(loop.body):
            place = own_cell(cell, loop)
            if place and free.union([loop.index]).issuperset(walk.variables(*cell.indices)):
                rows.setdefault((cell.array, place), []).append((loop, cell))
    written, own = walk.written_arrays(body), walk.declared_arrays(body)
    mentioned = [cell.array for cell in walk.cells(body)]
    # Temporaries come first, since they save the most.
    return {
        (array, place): users
        for (array, place), users in sorted(rows.items(), key=lambda row: row[0][0] not in own)
        if any(loop is not users[0][0] for loop, _ in users)
        if (array not in written and array not in own) or mentioned.count(array) == len(users)
    }
