"""Loads each vector of a stencil's row once, and shifts it to get its neighbours.

    y[i:i + 8] = x[i:i + 8] + x[i + 1:i + 9]  ->  after = x[i + 8:i + 16]
                                                  y[i:i + 8] = now + shift_in(now, after, 1)
                                                  now = after

A vector as wide as a cache line straddles two wherever it is not aligned, which doubles its cost.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.lower.unroll_and_jam import renamed

_LINE_BYTES = 64
_ROW_LIMIT, _NODE_LIMIT = 6, 600  # a row takes three registers, and the body is copied once


@dataclass(frozen=True)
class _Row:
    """`cells` has the loads by their distance from the one that stays a load."""

    cells: dict[int, ir.Load]
    before: ir.Load
    current: ir.Load
    after: ir.Var


def slide_along_rows(block: Block) -> Block:
    """Runs after vector lowering, so a loop with a step has a whole number of them."""
    return walk.rewrite_statements(block, _loop)


def _loop(loop: Stmt) -> Block:
    if not isinstance(loop, ir.For) or loop.step == 1:
        return (loop,)
    kinds = ir.Store | ir.Let | ir.Local | ir.Prefetch
    if not all(isinstance(statement, kinds) for statement in walk.statements(loop.body)):
        return (loop,)
    rows = list(_rows(loop))[:_ROW_LIMIT]
    if not rows or len(list(walk.all_expressions(loop.body))) > _NODE_LIMIT:
        return (loop,)

    def at(cell: Expr, index: Expr) -> Expr:
        return walk.substitute(cell, {loop.index: index})

    shifted: dict[Expr, Expr] = {}
    first, moves, last = list[Stmt](), list[Stmt](), build.subtract(loop.stop, loop.step)
    for row in rows:
        first.append(ir.Store(row.current, at(row.cells[0], loop.start)))
        if (least := min(row.cells)) < 0:
            lowest = at(row.cells[least], loop.start)
            first.append(ir.Store(row.before, _shift(lowest, lowest, -least)))
            moves.append(ir.Store(row.before, row.current))
        moves.append(ir.Store(row.current, row.after))
        for distance, cell in row.cells.items():
            low, high = (row.before, row.current) if distance < 0 else (row.current, row.after)
            shifted[cell] = _shift(low, high, distance % loop.step) if distance else row.current

    def from_registers(expr: Expr) -> Expr:
        return shifted.get(expr, expr) if isinstance(expr, ir.Load) else expr

    body = *walk.rewrite_block(loop.body, from_registers), *moves
    for row in rows:
        body = (ir.Let(row.after, at(row.cells[0], build.add(loop.index, loop.step)), body),)
    # The last iteration has no next vector, and so runs as it was.
    steps = *first, replace(loop, stop=last, body=body), *renamed(loop.body, {loop.index: last})
    held = tuple(cell.array for row in rows for cell in (row.before, row.current))
    return (ir.If(build.compare("lt", loop.start, loop.stop), (ir.Local(held, steps),)),)


def _shift(low: Expr, high: Expr, lanes: int) -> Expr:
    return ir.Op("shift_in", (low, high, build.integer(lanes)), low.type)


def _rows(loop: ir.For) -> Iterator[_Row]:
    """Every iteration surely reads their cells, and none writes them."""
    inside = list(walk.statements(loop.body))
    written = (
        walk.declared_arrays(loop.body) if loop.is_disjoint else walk.written_arrays(loop.body)
    )
    work = [statement for statement in inside if not isinstance(statement, ir.Prefetch)]
    certain = {cell for s in work for e in walk.expressions(s) for cell in walk.certain_loads(e)}
    lines: dict[object, dict[int, ir.Load]] = {}
    for cell in walk.cells(loop.body):
        if cell in certain and cell.array not in written and (place := _place(cell, loop)):
            lines.setdefault((cell.array, place[0]), {})[place[1]] = cell
    stored = [place[1] for s in inside for c in walk.targets(s) if (place := _place(c, loop))]
    aligned = stored[0] if stored else 0
    for line in lines.values():
        while line:
            anchor = min(line, key=lambda offset: ((offset - aligned) % loop.step, abs(offset)))
            near = [offset for offset in line if abs(offset - anchor) < loop.step]
            cells = {offset - anchor: line.pop(offset) for offset in near}
            if len(cells) > 1:
                name, type = cells[0].array.name, cells[0].type
                held = (ir.Load(ir.Array(f"{name}_{word}", type)) for word in ("before", "current"))
                yield _Row(cells, next(held), next(held), ir.Var(f"{name}_after", type))


def _place(cell: ir.Load, loop: ir.For) -> tuple[object, int] | None:
    """The row and the offset in it, of a line's worth of cells that moves on a vector each step."""
    match cell.indices:
        case (ir.Op("ramp", (base, build.ONE)),) if cell.type.lanes == loop.step:
            size, terms = cell.array.type.bytes, build.linear_terms(base)
            offset, moves = terms.pop(build.ONE, 0), terms.pop(loop.index, 0) == 1
            free = set(walk.free_variables(loop.body)) - {loop.index}
            steady = free.issuperset(walk.variables(*terms)) and not walk.reads_memory(*terms)
            if moves and steady and size >= 4 and size * loop.step == _LINE_BYTES:
                return frozenset(terms.items()), offset
    return None
