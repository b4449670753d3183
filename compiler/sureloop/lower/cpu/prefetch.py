"""Software prefetching of the next row's cache lines, while vectors work on this one.

    for i, j vector:     ->  for i, j vector:
      y[i, j] = x[i, j]        prefetch x[i + 1, j]
                               y[i, j] = x[i, j]

A processor's own prefetcher starts afresh in each row, and sleeps while a row is being reused.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeGuard

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.costs import operation_cost
from sureloop.ir.nodes import Block, Expr, Stmt

_STREAM_LIMIT, _LEAST_BYTES_AHEAD, _LEAST_SCALAR_WIDTH = 8, 4096, 256


def add_prefetches(
    block: Block, unit_axes: Mapping[ir.Array, int | None], outer: ir.Var | None = None
) -> Block:
    """`outer` is the index of the nearest loop around the block, unless that is on threads."""
    done: list[Stmt] = []
    for old in block:
        index = outer
        if isinstance(old, ir.For):
            index = None if old.tag.mode is ir.Mode.THREADS else old.index
        new = walk.map_blocks(old, partial(add_prefetches, unit_axes=unit_axes, outer=index))
        if isinstance(new, ir.For) and new.tag.mode is not ir.Mode.VECTOR:
            new = new if _is_skewed(new, outer) else _with_prefetches(new, unit_axes)
        done.append(new)
    return tuple(done)


def _is_skewed(rows: ir.For, outer: ir.Var | None) -> bool:
    """In a time tile of a matrix each step moves both rows and columns, and the cache has those."""
    ends = (end for loop in (rows, *_row_loops(rows.body)) for end in (loop.start, loop.stop))
    return all(outer in walk.variables(end) for end in ends)


def _tile_width(loop: ir.For) -> int | None:
    is_least = isinstance(loop.stop, ir.Op) and loop.stop.name == "min"
    stops = walk.operands(loop.stop) if is_least else ()
    return next(
        filter(None, (build.constant_of(build.subtract(s, loop.start)) for s in stops)), None
    )


def _rows_ahead(cell: ir.Load, unit: int, loop: ir.For) -> int:
    """A short row is over before the next could arrive."""
    if length := build.constant_of(cell.array.shape[unit]):
        return max(_LEAST_BYTES_AHEAD // (length * cell.type.bytes), 1)
    # The rows of a tile are apart, so the processor fetches none of them by itself.
    width = _tile_width(loop)
    return max(2 * _LEAST_BYTES_AHEAD // (width * cell.type.bytes), 1) if width else 1


def _with_prefetches(outer: ir.For, unit_axes: Mapping[ir.Array, int | None]) -> ir.For:
    """All go in the loop that computes most, which has the most time to wait for them."""
    if not (loops := list(_row_loops(outer.body))):
        return outer
    host = max(loops, key=_step_cost)
    bound = {s.var for s in walk.statements(outer.body) if isinstance(s, ir.Let)}
    leading: dict[object, tuple[int, ir.Load]] = {}
    for loop in loops:
        for cell in walk.cells(loop.body):
            array = cell.array
            unit = unit_axes.get(array, len(array.shape) - 1)
            if unit is None or not _is_row(cell, unit, outer.index, loop.index):
                continue
            small = all(isinstance(length, ir.Const) for length in array.shape)
            if small or bound.intersection(walk.variables(*cell.indices)):
                continue
            terms = [build.linear_terms(index) for index in cell.indices]
            ahead = sum(own.get(build.ONE, 0) * own.get(outer.index, 0) for own in terms)
            stream = (
                array,
                *(
                    index
                    for n, index in enumerate(cell.indices)
                    if n != unit and outer.index not in terms[n]
                ),
            )
            rows = max(outer.tag.copies, _rows_ahead(cell, unit, loop))
            moved = {outer.index: build.add(outer.index, rows), loop.index: host.index}
            if stream not in leading or ahead > leading[stream][0]:
                indices = tuple(build.tidy(walk.substitute(index, moved)) for index in cell.indices)
                leading[stream] = ahead, ir.Load(array, indices)
    hints = tuple(ir.Prefetch(cell) for _, cell in leading.values())[:_STREAM_LIMIT]

    def insert(loop: Stmt) -> Block:
        is_host = isinstance(loop, ir.For) and loop.index is host.index and loop == host
        return (replace(host, body=(*hints, *host.body)) if is_host else loop,)

    return replace(outer, body=walk.rewrite_statements(outer.body, insert))


def _step_cost(loop: ir.For) -> tuple[float, float]:
    """What is the same at every step only breaks ties, since the C++ compiler hoists it."""
    written = set(walk.written_arrays(loop.body))
    own = {loop.index, *(s.var for s in walk.statements(loop.body) if isinstance(s, ir.Let))}

    def varies(expr: Expr) -> bool:
        parts = walk.subexpressions(expr)
        return any(p.array in written if isinstance(p, ir.Load) else p in own for p in parts)

    parts = list(walk.all_expressions(loop.body))
    return sum(map(operation_cost, filter(varies, parts))), sum(map(operation_cost, parts))


def _row_loops(block: Block) -> Iterator[ir.For]:
    for statement in block:
        if not isinstance(statement, ir.For | ir.Forever):
            for inner in walk.blocks(statement):
                yield from _row_loops(inner)
        elif _is_along_a_row(statement):
            yield statement


def _is_along_a_row(loop: Stmt) -> TypeGuard[ir.For]:
    if not isinstance(loop, ir.For) or walk.contains_loop(loop.body):
        return False
    return loop.tag.mode is ir.Mode.VECTOR or (_tile_width(loop) or 0) >= _LEAST_SCALAR_WIDTH


def _is_row(cell: ir.Load, unit: int, row: ir.Var, column: ir.Var) -> bool:
    if len(cell.indices) < 2 or walk.reads_memory(*cell.indices) or walk.has_guard(*cell.indices):
        return False
    others: list[Expr] = [index for n, index in enumerate(cell.indices) if n != unit]
    along = abs(build.linear_terms(cell.indices[unit]).get(column, 0)) == 1
    return along and row in walk.variables(*others) and column not in walk.variables(*others)
