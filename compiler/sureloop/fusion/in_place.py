"""Updates an array in place, where its other cells are read only along a row or a column.

for i, j: t[i, j] = d[i, j] + d[k, j]  ->  for j: row[j] = d[k, j]
for i, j: d[i, j] = t[i, j]                for i, j: d[i, j] = d[i, j] + row[j]
"""

from dataclasses import replace

from sureloop.fusion.copies import Box, box_of, copy_in, is_same_shape
from sureloop.fusion.steps import Step
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.polyhedral.affine import is_affine


def update_in_place(steps: list[Step], declared: list[ir.Array]) -> list[Step]:
    for number, (first, second) in enumerate(zip(steps, steps[1:], strict=False)):
        if not (copy := copy_in(second)) or (temporary := copy.source) not in declared:
            continue
        assert temporary
        if (
            sum(temporary in step.cells for step in steps) > 2
            or len(first.cells.get(temporary, ())) != 1
        ):
            continue
        made = box_of(first, temporary)
        is_whole = made and is_same_shape(made.shape, temporary.shape)
        if made and is_whole and (block := _forwarded(first, made, copy)):
            later = update_in_place(steps[number + 2 :], declared)
            return [*steps[:number], *map(Step, block), *later]
    return steps


def _forwarded(step: Step, made: Box, copy: Box) -> Block:
    array = copy.store.target.array
    own = ir.Load(array, tuple(map(build.add, made.indices, copy.corner)))
    if step.written != {made.store.target.array} or made.body != (made.store,):
        return ()
    if walk.has_guard(made.store.value) or all(isinstance(n, ir.Const) for n in made.shape):
        return ()
    held: dict[Expr, ir.Load] = {}
    for cell in step.cells.get(array, ()):
        if is_same_shape(cell.indices, own.indices):
            continue
        loops = [loop for loop in made.loops if loop.index in walk.variables(cell)]
        if len(loops) == len(made.loops) or not is_affine(*cell.indices):
            return ()
        if cell not in walk.certain_loads(made.store.value):
            return ()
        line = ir.Array(array.name, array.type, tuple(loop.stop for loop in loops))
        held.setdefault(cell, ir.Load(line, tuple(loop.index for loop in loops)))
    if not held:
        return ()
    saves: list[ir.Stmt] = []
    for saved, place in held.items():
        loops = [loop for loop in made.loops if loop.index in place.indices]
        saves += _nest(loops, ir.Store(place, saved))
    value = walk.rewrite(made.store.value, lambda e: held.get(e, e))
    # A row's cells are known to exist only if the loops that it lacks have an iteration.
    is_needed = build.all_of(build.compare("gt", length, 0) for length in made.shape)
    indices = dict[Expr, Expr](zip(copy.indices, made.indices, strict=True))
    origin = copy.store.origin and walk.rewrite_origin(
        copy.store.origin, lambda e: indices.get(e, e)
    )
    body = *saves, *_nest(list(made.loops), ir.Store(own, value, origin=origin))
    return (ir.If(is_needed, (ir.Local(tuple(place.array for place in held.values()), body),)),)


def _nest(loops: list[ir.For], store: ir.Store) -> Block:
    body: Block = (store,)
    for loop in reversed(loops):
        body = (replace(loop, body=body),)
    return walk.clone(body)
