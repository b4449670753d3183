"""Rewrites a grid that is no single contraction into some that may be.

Its cells are independent, so every cell may take one part of its code before any takes the next.
"""

from collections.abc import Callable
from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.lower.gpu.boxes import nested, perfect_nest
from sureloop.lower.gpu.contractions.scalars import can_fail, inlined, opened, scoped
from sureloop.lower.gpu.extents import mentions
from sureloop.lower.gpu.tags import in_order
from sureloop.lower.threads import trip_count

_SHORT = 8

Lower = Callable[[ir.For], Block | None]


def with_short_loop_outside(grid: ir.For, lower: Lower) -> Block | None:
    loops = perfect_nest(grid)
    match loops[-1].body:
        case (ir.For(_, ir.Const(start), ir.Const(stop), body) as short,) if stop - start <= _SHORT:
            if walk.contains_loop(body) and (found := lower(nested(loops, body))):
                return (replace(in_order(short), body=found),)
    return None


def loop_by_loop(grid: ir.For, lower: Lower) -> Block | None:
    """A grid for the first of the cells' loops, and one for the rest. Temporaries join them."""
    loops = perfect_nest(grid)
    if mentions([loop.index for loop in loops], *(e for o in loops for e in (o.start, o.stop))):
        return None
    scalars: list[ir.Array] = []
    body = opened(inlined(loops[-1].body), scalars)
    places = [n for n, statement in enumerate(body) if walk.contains_loop((statement,))]
    if len(places) < 2:
        return None
    head, tail = body[: places[0] + 1], body[places[0] + 1 :]
    early, late = ({cell.array for cell in walk.cells(part)} for part in (head, tail))
    place = tuple(build.subtract(loop.index, loop.start) for loop in loops)
    kept = {
        ir.Load(s): ir.Load(
            ir.Array(f"{s.name}_kept", s.type, tuple(map(trip_count, loops))), place
        )
        for s in scalars
        if s in early and s in late
    }
    head += tuple(ir.Store(cell, scalar) for scalar, cell in kept.items())
    tail = *(ir.Store(scalar, cell) for scalar, cell in kept.items()), *tail
    grids = [walk.clone((nested(loops, scoped(scalars, p)),))[0] for p in (head, tail)]
    found = [lower(grid) for grid in grids if isinstance(grid, ir.For)]
    if not any(found):
        return None
    both = tuple(s for grid, block in zip(grids, found, strict=True) for s in block or (grid,))
    return (ir.Local(tuple(cell.array for cell in kept.values()), both),) if kept else both


def with_a_loop_for_each_sum(grid: ir.For) -> ir.For | None:
    """Where one loop has several sums of 16-bit floats, none of which reads another."""

    def part(loop: Stmt) -> Block:
        if not isinstance(loop, ir.For) or loop.tag.mode is not ir.Mode.SERIAL:
            return (loop,)
        written = walk.written_arrays(loop.body)
        if (
            len(written) != len(loop.body)
            or can_fail((loop,))
            or walk.reads_memory(loop.start, loop.stop)
        ):
            return (loop,)
        for step in loop.body:
            names = {e.name for e in walk.all_expressions((step,)) if isinstance(e, ir.Op)}
            if not isinstance(step, ir.Store) or names.isdisjoint(("decode_f16", "decode_bf16")):
                return (loop,)
            if any(c.array in written and c != step.target for c in walk.cells((step,))):
                return (loop,)
        return tuple(walk.clone((replace(loop, body=(step,)),))[0] for step in loop.body)

    whole = inlined((grid,))
    (parted,) = changed = walk.rewrite_statements(whole, part)
    is_longer = len(list(walk.statements(changed))) > len(list(walk.statements(whole)))
    return parted if is_longer and isinstance(parted, ir.For) else None
