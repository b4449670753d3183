"""Device code allocates nothing, so the host makes its temporaries, with a part for each task.

    for i in 0..n grid:       ->  local t[n, m]:
      local t[m]: t[j] = ...        for i in 0..n grid: t[i, j] = ...

A small array of constant shape needs none. A thread keeps its own, and one that a team's threads
write together is in shared memory.
"""

from dataclasses import replace
from functools import partial

from sureloop.check.gpu.domains import validate_shapes
from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import TASKS, in_order, is_loop, loops_in, trip_count
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.lower.threads import merged
from sureloop.rewrites.proposals import first_accepted
from sureloop.schedule.gpu import temporaries
from sureloop.schedule.gpu.temporaries import needs_allocating


def hoist_temporaries(block: Block, at: Position) -> Block:
    """A loop whose temporary has no bound on its size stays on the host, and runs in order."""
    return tuple(new for statement in block for new in _statement(statement, at))


def _statement(statement: Stmt, at: Position) -> Block:
    if temporaries.is_device_code(statement):
        (source,) = walk.rewrite_statements((statement,), _in_order_if_it_allocates)
        statement = _with_shared_memory(source) if is_loop(source, Mode.BLOCKS) else source
        if not (arrays := temporaries.to_hoist(statement)):
            return (statement,)
        proposals = temporaries.largest_shapes(arrays, statement)
        if shapes := first_accepted("a temporary", proposals, partial(validate_shapes, statement)):
            if is_loop(statement, *TASKS):
                return walk.rewrite_statements(merged(statement, at), partial(_in_batches, shapes))
            assert not loops_in((statement,), *TASKS)
            return _moved((statement,), {a: replace(a, shape=shapes[a]) for a in shapes})
        statement = in_order(source) if is_loop(source, *TASKS) else source
    if isinstance(statement, ir.Launch):
        return (statement,)
    return (walk.map_blocks(statement, lambda inner: hoist_temporaries(inner, at)),)


def _in_order_if_it_allocates(loop: Stmt) -> Block:
    if is_loop(loop, Mode.TEAM) and any(map(needs_allocating, walk.declared_arrays(loop.body))):
        return (in_order(loop),)
    return (loop,)


def _with_shared_memory(tasks: ir.For) -> ir.For:
    homes = {array: replace(array, shared=True) for array in temporaries.for_shared_memory(tasks)}
    return (
        replace(tasks, body=_moved(tasks.body, homes), tag=ir.Tag(Mode.BLOCKS)) if homes else tasks
    )


def _moved(block: Block, homes: dict[ir.Array, ir.Array]) -> Block:
    return (
        ir.Local((*homes.values(),), walk.replace_arrays(walk.without_locals(block, homes), homes)),
    )


def _in_batches(shapes: temporaries.Shapes, loop: Stmt) -> Block:
    """More tasks than fit take turns."""
    if not is_loop(loop, *TASKS):
        return (loop,)
    count, width, batch, slot = map(ir.Var, ("count", "width", "batch", "slot"))

    def with_axis(own: Expr, others: tuple[Expr, ...]) -> tuple[Expr, ...]:
        """Neighbouring threads should find their cells side by side, and so should one team."""
        return (*others, own) if loop.tag.mode is Mode.GRID else (own, *others)

    def move(cell: Expr) -> Expr:
        if isinstance(cell, ir.Load) and cell.array in homes:
            return ir.Load(homes[cell.array], with_axis(slot, cell.indices))
        return cell

    homes = {array: replace(array, shape=with_axis(width, shapes[array])) for array in shapes}
    first, body = build.op("mul", batch, width), walk.without_locals(loop.body, homes)
    index = build.add(loop.start, build.add(first, slot))
    task = ir.Let(loop.index, index, walk.rewrite_block(body, move))
    tasks = build.op("min", width, build.subtract(count, first))
    launch = ir.For(slot, build.ZERO, tasks, (task,), ir.Tag(loop.tag.mode))
    batches = ir.For(batch, build.ZERO, build.parts(count, width), (launch,))
    most = build.op("min", count, build.op("max", temporaries.tasks_that_fit(shapes), 1))
    some = ir.Let(width, most, (ir.Local(tuple(homes.values()), (batches,)),))
    return (ir.Let(count, trip_count(loop), (ir.If(build.compare("gt", count, 0), (some,)),)),)
