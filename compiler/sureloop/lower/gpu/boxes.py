"""Makes each nest of GRID or BLOCKS loops perfect and rectangular, as a launch is.

for i in 0..n grid:        ->  for i in 0..n grid:
  for j in 0..i grid: ...        for j in 0..n - 1 grid:
                                   if j < i: ...
"""

from dataclasses import replace

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.lower.gpu.extents import Extents
from sureloop.lower.gpu.tags import TASKS, in_order, is_loop
from sureloop.lower.threads import merged
from sureloop.polyhedral.affine import is_affine


def box_nests(block: Block, at: Position) -> Block:
    """A BLOCKS nest becomes one loop. A loop that cannot join the nest around it runs in order."""
    done: list[Stmt] = []
    for statement in block:
        if not is_loop(statement, *TASKS):
            done.append(walk.map_blocks(statement, lambda inner: box_nests(inner, at)))
        elif statement.tag.mode is Mode.GRID:
            done.append(_boxed(statement))
        else:
            done += merged(_boxed(statement), at)
    return tuple(done)


def perfect_nest(outer: ir.For) -> list[ir.For]:
    loops = [outer]
    while len(body := loops[-1].body) == 1 and is_loop(body[0], outer.tag.mode):
        loops.append(body[0])
    return loops


def nested(loops: list[ir.For], body: Block) -> ir.For:
    for loop in reversed(loops):
        body = (outer := replace(loop, body=body),)
    return outer


def _boxed(outer: ir.For) -> ir.For:
    source, boxed, body = [outer], [outer], outer.body
    steps: list[Stmt] = []  # what must come inside the box, outermost first
    while len(body) == 1:
        match inner := body[0]:
            case ir.If(condition, then, ()) if is_affine(condition):
                steps.append(inner)
                body = then
                continue
        if not is_loop(inner, outer.tag.mode):
            break
        extents = Extents(source)
        if not extents.varies(inner.start, inner.stop):
            boxed.append(inner)
        elif count := extents.most(build.subtract(inner.stop, inner.start)):
            offset = ir.Var(f"{inner.index.name}_offset")
            boxed.append(ir.For(offset, build.ZERO, count, (), ir.Tag(outer.tag.mode)))
            steps.append(ir.Let(inner.index, build.add(inner.start, offset), ()))
            steps.append(ir.If(_before_stop(inner), ()))
        else:
            break
        source.append(inner)
        body = inner.body
    body = walk.rewrite_statements(body, lambda s: (in_order(s) if is_loop(s, *TASKS) else s,))
    for step in reversed(steps):
        if isinstance(step, ir.If):
            body = (ir.If(step.condition, body),)
        elif isinstance(step, ir.Let):
            body = (replace(step, body=body),)
    return nested(boxed, body)


def _before_stop(loop: ir.For) -> Expr:
    return build.compare("lt", loop.index, loop.stop)
