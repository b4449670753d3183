"""Makes each nest of GRID or BLOCKS loops perfect and rectangular, as a launch is.

for i in 0..n grid:        ->  for i in 0..n grid:
  for j in 0..i grid: ...        for j in 0..n - 1 grid:
                                   if j < i: ...
"""

from dataclasses import replace
from functools import partial

from sureloop.check.gpu.domains import validate_bounds
from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import TASKS, in_order, is_loop, nested, rewrite_nests
from sureloop.ir.nodes import Block, Mode
from sureloop.lower.threads import merged
from sureloop.polyhedral.affine import is_affine
from sureloop.rewrites.proposals import first_accepted
from sureloop.schedule.gpu.extents import most_trips


def box_nests(block: Block, at: Position) -> Block:
    """A BLOCKS nest becomes one loop. A loop that cannot join the nest around it runs in order."""
    block = rewrite_nests(block, Mode.GRID, lambda nest: (_boxed(nest),))
    return rewrite_nests(block, Mode.BLOCKS, lambda nest: merged(_boxed(nest), at))


def _boxed(outer: ir.For) -> ir.For:
    source, boxed, body = [outer], [outer], outer.body
    steps: list[ir.If | ir.Let] = []  # what must come inside the box, outermost first
    while True:
        match body:
            case (ir.If(condition, then, ()) as test,) if is_affine(condition):
                steps, body = [*steps, test], then
                continue
            case (ir.For() as inner,) if inner.tag.mode is outer.tag.mode:
                trips = [build.subtract(inner.stop, inner.start)]
                validate = partial(validate_bounds, outer, inner, trips)
            case _:
                break
        if not walk.mentions([loop.index for loop in source], inner.start, inner.stop):
            boxed.append(inner)
        elif most := first_accepted("a box", most_trips(inner, source), validate):
            offset = ir.Var(f"{inner.index.name}_offset")
            boxed.append(ir.For(offset, build.ZERO, most[0], (), ir.Tag(outer.tag.mode)))
            steps.append(ir.Let(inner.index, build.add(inner.start, offset), ()))
            steps.append(ir.If(build.compare("lt", inner.index, inner.stop), ()))
        else:
            break
        source, body = [*source, inner], inner.body
    body = walk.rewrite_statements(body, lambda s: (in_order(s) if is_loop(s, *TASKS) else s,))
    for step in reversed(steps):
        body = (replace(step, body=body) if isinstance(step, ir.Let) else replace(step, then=body),)
    return nested(boxed, body)
