"""Device code allocates nothing, so the host makes its temporaries, with a part for each task.

    for i in 0..n grid:       ->  local t[n, m]:
      local t[m]: t[j] = ...        for i in 0..n grid: t[i, j] = ...

A small array of constant shape needs none. A thread keeps its own, and one that a team's threads
write together is in shared memory.
"""

import math
from dataclasses import replace
from functools import reduce

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.lower.gpu.extents import Extents
from sureloop.lower.gpu.places import parts, with_values
from sureloop.lower.gpu.tags import TASKS, in_order, is_loop, loops_in
from sureloop.lower.threads import merged, trip_count

_PRIVATE_BYTE_LIMIT, _SHARED_BYTE_LIMIT = 1024, 40 << 10
_BATCH_BYTES = 1 << 28  # of each temporary; more tasks than fit take turns


def needs_allocating(array: ir.Array) -> bool:
    return not array.shared and _bytes(array) > _PRIVATE_BYTE_LIMIT


def _bytes(array: ir.Array) -> float:
    lengths = [build.constant_of(length) for length in array.shape]
    return array.type.bytes * math.prod(math.inf if n is None else max(n, 1) for n in lengths)


def written_by_teams(block: Block) -> set[ir.Array]:
    """All that TEAM loops write, but for what each thread has to itself."""
    return {
        array
        for loop in loops_in(block, Mode.TEAM)
        for array in walk.written_arrays(loop.body)
        if array not in walk.declared_arrays(loop.body) and array not in dict(loop.reductions)
        if array.layout != ir.Registers()
    }


def hoist_temporaries(block: Block, at: Position) -> Block:
    """A loop whose temporary has no bound on its size stays on the host, and runs in order."""
    return tuple(new for statement in block for new in _statement(statement, at))


def _statement(statement: Stmt, at: Position) -> Block:
    inside = list(walk.statements((statement,)))
    is_task = is_loop(statement, *TASKS)
    if isinstance(statement, ir.Launch):
        return (statement,)
    if is_task or not any(is_loop(s, *TASKS) or isinstance(s, ir.Launch) for s in inside):
        (statement,) = walk.rewrite_statements((statement,), _without_allocations_in_team)
        original = statement
        if is_loop(statement, Mode.BLOCKS):
            statement = _with_shared_memory(statement)
        if not (arrays := _to_hoist(statement)):
            return (statement,)
        # A branch or a value that may decide whether the size is reasonable stays outside.
        shapes = isinstance(statement, ir.For | ir.Forever) and _largest_shapes(arrays, inside)
        if shapes and is_loop(statement, *TASKS):
            return _in_batches(statement, shapes, at)
        if shapes:
            homes = {array: replace(array, shape=shape) for array, shape in shapes.items()}
            return (ir.Local(tuple(homes.values()), _moved((statement,), homes, None, False)),)
        if is_loop(original, *TASKS):
            statement = in_order(original)
    return (walk.map_blocks(statement, lambda inner: hoist_temporaries(inner, at)),)


def _without_allocations_in_team(loop: Stmt) -> Block:
    if is_loop(loop, Mode.TEAM) and any(map(needs_allocating, walk.declared_arrays(loop.body))):
        return (in_order(loop),)
    return (loop,)


def _with_shared_memory(tasks: ir.For) -> ir.For:
    together, room = written_by_teams(tasks.body), float(_SHARED_BYTE_LIMIT)
    homes = {}
    for array in dict.fromkeys(walk.declared_arrays(tasks.body)):
        if array.shape and array in together and _bytes(array) <= room:
            homes[array], room = replace(array, shared=True), room - max(_bytes(array), 128)
    if not homes:
        return tasks
    body = ir.Local(tuple(homes.values()), _moved(tasks.body, homes, None, False))
    return replace(tasks, body=(body,), tag=ir.Tag(Mode.BLOCKS))


def _to_hoist(statement: Stmt) -> list[ir.Array]:
    together = written_by_teams((statement,))
    declared = dict.fromkeys(walk.declared_arrays((statement,)))
    return [
        array
        for array in declared
        if needs_allocating(array) or (array in together and not array.shared)
    ]


def _largest_shapes(
    arrays: list[ir.Array], inside: list[Stmt]
) -> dict[ir.Array, tuple[Expr, ...]] | None:
    extents, shapes = Extents(inside), {}
    for array in arrays:
        lengths = [bound for length in array.shape if (bound := extents.most(length))]
        if len(lengths) < len(array.shape):
            return None
        shapes[array] = tuple(map(_not_negative, lengths))
    return shapes


def _not_negative(length: Expr) -> Expr:
    value = build.constant_of(length)
    return build.op("max", length, 0) if value is None else build.integer(max(value, 0))


def _in_batches(nest: ir.For, shapes: dict[ir.Array, tuple[Expr, ...]], at: Position) -> Block:
    def batched(loop: Stmt) -> Block:
        if not is_loop(loop, *TASKS):
            return (loop,)
        count, width, batch, slot = map(ir.Var, ("count", "width", "batch", "slot"))
        room = (
            reduce(_shared_among, shape, build.integer(_BATCH_BYTES // array.type.bytes))
            for array, shape in shapes.items()
        )
        most = build.op("max", reduce(lambda a, b: build.op("min", a, b), room), 1)
        # Neighbouring threads should find their cells side by side, and so should one team.
        last = loop.tag.mode is Mode.GRID
        homes = {
            array: replace(array, shape=(*shape, width) if last else (width, *shape))
            for array, shape in shapes.items()
        }
        first = build.op("mul", batch, width)
        index = build.add(loop.start, build.add(first, slot))
        task = ir.Let(loop.index, index, _moved(loop.body, homes, slot, last))
        tasks = build.op("min", width, build.subtract(count, first))
        launch = ir.For(slot, build.ZERO, tasks, (task,), ir.Tag(loop.tag.mode))
        batches = ir.For(batch, build.ZERO, parts(count, width), (launch,))
        body = ir.Let(
            width, build.op("min", count, most), (ir.Local((*homes.values(),), (batches,)),)
        )
        return with_values(
            {count: trip_count(loop)}, (ir.If(build.compare("gt", count, 0), (body,)),)
        )

    return walk.rewrite_statements(merged(nest, at), batched)


def _shared_among(room: Expr, length: Expr) -> Expr:
    return build.op("floordiv", room, build.op("max", length, 1))


def _moved(block: Block, homes: dict[ir.Array, ir.Array], slot: Expr | None, last: bool) -> Block:
    def undeclare(local: Stmt) -> Block:
        if not isinstance(local, ir.Local):
            return (local,)
        kept = tuple(array for array in local.arrays if array not in homes)
        return (ir.Local(kept, local.body),) if kept else local.body

    def move(cell: Expr) -> Expr:
        if not isinstance(cell, ir.Load) or cell.array not in homes:
            return cell
        own = () if slot is None else (slot,)
        return ir.Load(homes[cell.array], (*cell.indices, *own) if last else (*own, *cell.indices))

    return walk.rewrite_block(walk.rewrite_statements(block, undeclare), move)
