"""Where each lane walks along a row of its own, moves whole squares and turns them in registers.

for j in 0..m:           ->  for j in 0..rest by 8:
  s = s + a[i:i + 8, j]        square = transpose(a[i:i + 8, j:j + 8])
                               for k in 0..8: s = s + square[k]
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt

_SQUARE_LIMIT = 6


def transpose_strided(block: Block) -> Block:
    """Runs after vector lowering. `square = transpose(square)` then stands for a whole array."""
    return walk.rewrite_statements(block, _loop)


def _loop(loop: Stmt) -> Block:
    if not isinstance(loop, ir.For) or loop.step != 1 or loop.work:
        return (loop,)
    inside = list(walk.statements(loop.body))
    # Then every iteration runs to its end, and touches each cell that it mentions.
    if not all(isinstance(statement, ir.Store | ir.Let | ir.Local) for statement in inside):
        return (loop,)
    mentions, written = walk.cells(loop.body), walk.written_arrays(loop.body)
    read = {expr.array for expr in walk.all_expressions(loop.body) if isinstance(expr, ir.Load)}
    bound = {statement.var for statement in inside if isinstance(statement, ir.Let)}
    cells = [
        cell
        for cell in dict.fromkeys(mentions)
        if _walks_a_row(cell, loop.index, bound)
        and (cell.array not in written or (cell.array not in read and _apart(cell, mentions)))
    ]
    if not 0 < len(cells) <= _SQUARE_LIMIT or len({cell.type.lanes for cell in cells}) > 1:
        return (loop,)
    lanes = cells[0].type.lanes
    trips = build.constant_of(build.subtract(loop.stop, loop.start))
    return (loop,) if trips is not None and trips < lanes else _in_squares(loop, cells, lanes)


def _walks_a_row(cell: ir.Load, index: ir.Var, bound: set[ir.Var]) -> bool:
    match cell.indices:
        case (ir.Op("ramp", (base, stride)),) if stride != build.ONE:
            terms = build.linear_terms(base)
            along = terms.pop(index, 0) == 1
            rest = *terms, stride
            steady = {index, *bound}.isdisjoint(walk.variables(*rest))
            return along and steady and not walk.reads_memory(*rest)
    return False


def _apart(cell: ir.Load, mentions: list[ir.Load]) -> bool:
    """One store writes a new cell in each lane and iteration, so its order cannot matter."""
    return sum(other.array is cell.array for other in mentions) == 1


def _in_squares(loop: ir.For, cells: list[ir.Load], lanes: int) -> Block:
    first, column, rest = replace(loop.index), ir.Var("column"), ir.Var(f"{loop.index.name}_rest")
    side, written = build.integer(lanes), walk.written_arrays(loop.body)
    squares = {c: ir.Array(f"{c.array.name}_square", c.type, (side,)) for c in cells}
    before: list[Stmt] = []
    after: list[Stmt] = []
    for cell, square in squares.items():
        row, ramp = ir.Var("row"), cell.indices[0]
        assert isinstance(ramp, ir.Op)
        base, stride = ramp.args
        start = build.op(
            "add", walk.substitute(base, {loop.index: first}), build.product(row, stride)
        )
        run = ir.Load(cell.array, (replace(ramp, args=(start, build.ONE)),))
        held, whole = ir.Load(square, (row,)), ir.Load(square)
        turn = ir.Store(whole, ir.Op("transpose", (whole,), square.type))
        if cell.array in written:
            after += [turn, ir.For(row, build.ZERO, side, (ir.Store(run, held),))]
        else:
            before += [ir.For(row, build.ZERO, side, (ir.Store(held, run),)), turn]

    def from_square(expr: Expr) -> Expr:
        return (
            ir.Load(squares[expr], (column,))
            if isinstance(expr, ir.Load) and expr in squares
            else expr
        )

    body = walk.clone(walk.rewrite_block(loop.body, from_square))
    body = walk.substitute_block(body, {loop.index: build.add(first, column)})
    step = ir.Local(
        tuple(squares.values()), (*before, ir.For(column, build.ZERO, side, body), *after)
    )
    count = build.wrapping("sub", build.op("max", loop.start, loop.stop), loop.start)
    whole_squares = build.op("sub", loop.stop, build.op("mod", count, lanes))
    main = ir.For(first, loop.start, rest, (step,), step=lanes)
    return (
        ir.Let(rest, whole_squares, (main, replace(loop, start=build.op("max", rest, loop.start)))),
    )
