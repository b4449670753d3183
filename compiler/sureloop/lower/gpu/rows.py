"""Keeps a row in its team's registers while several TEAM loops go over it, as in a softmax.

    for i blocks:                   ->  if m <= 8192: for i blocks:
      local p[m]:                         local p_row[16]:
        for j team: p[j] = ...              for each of the thread's j: p_row[slot] = ...
        for j team: y[i, j] = p[j]          for each of the thread's j: y[i, j] = p_row[slot]

A row of an array in memory is read first and written last. A temporary needs no memory at all.
"""

from collections.abc import Iterator
from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.lower.gpu.barriers import own_cell
from sureloop.lower.gpu.dealing import STEPS_PER_THREAD, TEAM_LIMIT, deal, starts_near_zero
from sureloop.lower.gpu.extents import mentions
from sureloop.lower.gpu.tags import is_loop, loops_in

_ROW_LIMIT = 4
_UNSURE = ir.Check | ir.Exit | ir.Atomic  # other teams may share an atomic's cell
_BINDING = ir.For | ir.Let
_OWN = ir.Registers()

_Row = tuple[ir.Array, tuple[Expr, ...] | None]


def hold_rows(block: Block) -> Block:
    def choose(tasks: Stmt) -> Block:
        if not is_loop(tasks, Mode.BLOCKS) or tasks.tag.lanes > 1 or not (held := _held(tasks)):
            return (tasks,)
        first = loops_in(tasks.body, Mode.TEAM)[0]
        fits = build.compare("le", first.stop, STEPS_PER_THREAD * first.tag.lanes * TEAM_LIMIT)
        return (ir.If(fits, walk.clone((held,)), (tasks,)),)

    return walk.rewrite_statements(block, choose)


def _held(tasks: ir.For) -> Stmt | None:
    """Every loop surely runs to its end, so a row may be read earlier and written later."""
    loops, inside = loops_in(tasks.body, Mode.TEAM), list(walk.statements(tasks.body))
    guards = (e.guard for e in walk.all_expressions(tasks.body) if isinstance(e, ir.Op))
    if len(loops) < 2 or any(isinstance(s, _UNSURE) for s in inside):
        return None
    if any(loop.tag.dealt for loop in loops) or any(guard and guard.raises for guard in guards):
        return None
    stop, lanes = loops[0].stop, loops[0].tag.lanes
    bound = [s.index if isinstance(s, ir.For) else s.var for s in inside if isinstance(s, _BINDING)]
    if mentions([tasks.index, *bound], stop) or walk.reads_memory(stop):
        return None
    if not all(o.stop == stop and o.tag.lanes == lanes and starts_near_zero(o) for o in loops):
        return None

    def within(scope: Stmt) -> Stmt | None:
        """Past what only finds the task's place."""
        (body, *others) = walk.blocks(scope)
        if len(body) == 1 and isinstance(body[0], ir.Let | ir.If):
            changed: Block | None = (inner,) if (inner := within(body[0])) else None
        else:
            changed = _with_rows(body, loops)
        if not changed or any(others):
            return None
        return walk.map_blocks(scope, lambda own: changed if own else own)

    return within(tasks)


def _with_rows(body: Block, loops: list[ir.For]) -> Block | None:
    if len(loops) != sum(is_loop(s, Mode.TEAM) for s in _certain(body)):
        return None
    slot, cells = ir.Var("slot"), STEPS_PER_THREAD * loops[0].tag.lanes
    held: dict[_Row, ir.Load] = {}
    temporaries = set(walk.declared_arrays(body))
    fills, drains = [], []
    for (array, place), users in list(_rows(body, loops).items())[:_ROW_LIMIT]:
        row = ir.Array(f"{array.name}_row", array.type, (build.integer(cells),), layout=_OWN)
        register = ir.Load(row, (slot,))
        start = build.integer(min(build.constant_of(loop.start) or 0 for loop, _ in users))
        is_written = array in walk.written_arrays(body)
        sure = [(o, c) for o, c in users if o.start == start and _surely(o.body, c, is_written)]
        if sure or array in temporaries:
            held[array, place] = register
        if not sure or array in temporaries:
            continue
        widest, cell = sure[0]
        if widest is not users[0][0] or not _writes_first(widest.body, cell):
            fills.append(replace(widest, body=(ir.Store(register, cell),), reductions=()))
        if is_written:
            drains.append(replace(widest, body=(ir.Store(cell, register),), reductions=()))

    def dealt(loop: ir.For) -> ir.For:
        tag = replace(loop.tag, dealt=True)
        return replace(loop, start=build.ZERO, body=deal(loop, slot), tag=tag)

    def in_registers(statement: Stmt) -> Block:
        if isinstance(statement, ir.Local):
            kept = tuple(a for a in statement.arrays if all(a is not own for own, _ in held))
            return (ir.Local(kept, statement.body),) if kept else statement.body
        if not is_loop(statement, Mode.TEAM):
            return (statement,)
        moved: dict[Expr, Expr] = {
            cell: held.get((cell.array, own_cell(cell, statement)), cell)
            for cell in walk.cells(statement.body)
        }
        inner = walk.rewrite_block(
            statement.body, lambda e: moved.get(e, e) if isinstance(e, ir.Load) else e
        )
        return (dealt(replace(statement, body=inner)),)

    inner = *map(dealt, fills), *walk.rewrite_statements(body, in_registers), *map(dealt, drains)
    return (ir.Local(tuple(cell.array for cell in held.values()), inner),) if held else None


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


def _certain(block: Block) -> Iterator[Stmt]:
    for statement in block:
        yield statement
        if isinstance(statement, ir.Let | ir.Local):
            yield from _certain(statement.body)


def _surely(block: Block, cell: ir.Load, writes: bool) -> bool:
    if writes:
        return any(cell in walk.targets(statement) for statement in _certain(block))
    return any(cell in walk.certain_loads(e) for s in _certain(block) for e in walk.expressions(s))


def _writes_first(block: Block, cell: ir.Load) -> bool:
    for statement in _certain(block):
        is_scope = isinstance(statement, ir.Let | ir.Local)
        read = walk.all_expressions((statement,))
        if cell in (walk.subexpressions(*walk.expressions(statement)) if is_scope else read):
            return False
        if cell in walk.targets(statement):
            return True
    return False
