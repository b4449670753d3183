"""Distributes a grid that is no single contraction, so that its parts may be.

    for i, j grid: head; tail  ->  for i, j grid: head; kept[i, j] = s
                                   for i, j grid: s = kept[i, j]; tail

Its cells are independent, so every cell may take one part of its code before any takes the next.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sureloop.check.refinement.claims import require_same_tasks
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import in_order, is_box, nested, perfect_nest, trip_count
from sureloop.ir.nodes import Block
from sureloop.rewrites.dataflow import validate_dataflow
from sureloop.rewrites.proposals import first_accepted, validated
from sureloop.schedule.gpu.contractions import parts

Lower = Callable[[ir.For], Block | None]


def in_parts(grid: ir.For, lower: Lower) -> Block | None:
    loops = perfect_nest(grid)
    match loops[-1].body:
        case (ir.For(_, ir.Const(), ir.Const(), body) as inner,) if parts.is_short_and_outer(inner):
            if found := lower(nested(loops, body)):
                return (replace(in_order(inner), body=found),)
    return _loop_by_loop(grid, lower)


def with_a_grid_for_each_sum(grid: ir.For, lower: Lower) -> Block | None:
    """Tensor cores take one sum at a time."""
    (parted,) = validated("fission", parts.with_a_loop_for_each_sum, validate_dataflow, (grid,))
    if (
        isinstance(parted, ir.For)
        and parted is not grid
        and (found := _loop_by_loop(parted, lower))
    ):
        return found if parts.uses_tensor_cores(found) else None
    return None


def _loop_by_loop(grid: ir.For, lower: Lower) -> Block | None:
    loops = perfect_nest(grid)
    if not is_box(loops) or not (proposal := parts.in_two_parts(loops[-1].body)):
        return None
    scalars, head, tail = proposal
    whole = nested(loops, (ir.Local(scalars, head + tail),))
    early, late = ({cell.array for cell in walk.cells(part)} for part in (head, tail))
    place, kept = tuple(build.subtract(loop.index, loop.start) for loop in loops), []
    for scalar in (scalar for scalar in scalars if scalar in early & late):
        kept.append(ir.Array(f"{scalar.name}_kept", scalar.type, tuple(map(trip_count, loops))))
        ends = ir.Load(kept[-1], place), ir.Load(scalar)
        head, tail = (*head, ir.Store(*ends)), (ir.Store(*ends[::-1]), *tail)
    grids = [walk.clone((nested(loops, walk.scoped(scalars, p)),))[0] for p in (head, tail)]
    found = [lower(part) for part in grids if isinstance(part, ir.For)]
    if not any(found) or not first_accepted("a tile", [whole], partial(require_same_tasks, grid)):
        return None
    both = (s for part, block in zip(grids, found, strict=True) for s in block or (part,))
    return walk.scoped(kept, tuple(both))
