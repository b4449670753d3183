"""Chooses the cells that every iteration of a loop touches, to be kept in registers."""

from dataclasses import replace

from sureloop.check.gpu.registers import Held, is_run
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.targets import Setting
from sureloop.schedule.gpu.steps import straight

_PACK_BYTES, _ROUNDS, _CELL_LIMIT, _REGISTER_BYTES, _NODE_LIMIT = 16, 4, 16, 160, 1000
_LIGHT_BYTES = 8  # that an iteration reads and writes


def sure_cells(loop: ir.For, only_stores: bool = False) -> list[ir.Load]:
    """Each iteration touches them before any test, so they exist whatever the others have done."""
    found: list[ir.Load] = []
    for statement in straight(loop.body):
        if not only_stores:
            roots = walk.expressions(statement)[: 1 if isinstance(statement, ir.Check) else None]
            certain = {cell for root in roots for cell in walk.certain_loads(root)}
            found += (
                e for e in walk.subexpressions(*roots) if isinstance(e, ir.Load) and e in certain
            )
        found += [statement.target] if isinstance(statement, ir.Store) else []
        inside = list(walk.statements((statement,)))
        if walk.escaping_labels((statement,)) or any(map(_holds_back, inside)):
            break
    free, own = walk.free_variables(loop.body), walk.declared_arrays(loop.body)
    return [
        cell
        for cell in dict.fromkeys(found)
        if cell.indices and cell.array not in own
        if not walk.reads_memory(*cell.indices) and not walk.has_guard(*cell.indices)
        if all(var in free for var in walk.variables(*cell.indices))
    ]


def _holds_back(statement: ir.Stmt) -> bool:
    is_assert = isinstance(statement, ir.Check) and bool(statement.guard.claim)
    return is_assert or isinstance(statement, ir.Forever)


def held_cells(loop: ir.For) -> tuple[Held, ...]:
    written, stored = walk.written_arrays(loop.body), sure_cells(loop, only_stores=True)
    read, touched, found = set(walk.all_expressions(loop.body)), walk.cells(loop.body), []
    atomic = {s.cell.array for s in walk.statements(loop.body) if isinstance(s, ir.Atomic)}
    for cell in sure_cells(loop):
        is_written = cell.array in written
        is_alone = cell.array not in atomic and all(
            other == cell for other in touched if other.array is cell.array
        )
        if walk.mentions([loop.index], cell) and (not is_written or (is_alone and cell in stored)):
            register = ir.Load(ir.Array(f"{cell.array.name}_cell", cell.type))
            found.append(Held(register, cell, cell in read, is_written))
    return tuple(found)


def on_registers(held: tuple[Held, ...], block: Block) -> Block:
    moved: dict[Expr, Expr] = {each.cell: each.register for each in held}
    return walk.rewrite_block(block, lambda e: moved.get(e, e) if isinstance(e, ir.Load) else e)


def holding(loop: ir.For) -> tuple[ir.For, tuple[Held, ...]]:
    held = held_cells(loop)
    return replace(loop, body=on_registers(held, loop.body)), held


def lanes_for(held: tuple[Held, ...], index: ir.Var, setting: Setting) -> int:
    """A pack of the narrowest cells, unless that is more than two of the widest."""
    widths = [each.cell.type.bytes for each in held if is_run(each.cell, index, setting)]
    return min(_PACK_BYTES // min(widths), 2 * _PACK_BYTES // max(widths)) if widths else 1


def nodes_of(loop: ir.For, held: tuple[Held, ...]) -> int:
    """The size of its body, with each cell in the place of its register."""
    cells: dict[Expr, Expr] = {each.register: each.cell for each in held}
    body = walk.rewrite_block(loop.body, lambda e: cells.get(e, e))
    return sum(1 for _ in walk.all_expressions(body))


def lanes_and_rounds(
    loop: ir.For, held: tuple[Held, ...], setting: Setting, waits: bool
) -> tuple[int, int]:
    """How many neighbouring iterations a thread takes, and how often in one tile.

    A block that `waits` for earlier tiles is idle meanwhile, so a light one takes twice as many.
    """
    width = sum(each.cell.type.bytes for each in held if each.is_read)
    room = _NODE_LIMIT // max(nodes_of(loop, held), 1), _REGISTER_BYTES // max(width, 1)
    scale = (
        2
        if waits and sum(each.cell.type.bytes for each in held) <= _LIGHT_BYTES and len(held) > 1
        else 1
    )
    most = 1 if walk.contains_loop(loop.body) else max(min(scale * _CELL_LIMIT, *room), 1)
    most = 1 << most.bit_length() - 1
    lanes = min(lanes_for(held, loop.index, setting), most)
    return lanes, min(scale * _ROUNDS, most // lanes)
