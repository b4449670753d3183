"""Nothing moves across a call, or a statement on a slot or the heap. Not all their accesses show.

The code between those is scheduled piece by piece, and the loops around them keep their order.
Only a loop that the source says is parallel gets threads, as the checker has proved it may.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from sureloop.errors import refusal
from sureloop.ir import heap, walk
from sureloop.ir import nodes as ir
from sureloop.ir.dynamic import obstacle_at
from sureloop.ir.foreign import foreign_calls, has_foreign_call, routine_of
from sureloop.ir.nodes import Block, Stmt


def has_barrier(block: Block) -> bool:
    return has_foreign_call(block) or any(map(_is_barrier, walk.statements(block)))


def _is_barrier(statement: Stmt) -> bool:
    is_of_tasks = isinstance(statement, ir.For) and statement.claim is ir.Claim.TASKS
    return is_of_tasks or isinstance(statement, ir.Move | ir.Borrow | ir.HeapOp | ir.Call)


def between_barriers(
    block: Block, change: Callable[[Block, bool], Block], is_threaded: bool = False
) -> Block:
    """`change` is told whether a loop around its block has threads."""

    def around(statement: Stmt) -> Stmt:
        inside = is_threaded
        if isinstance(statement, ir.For):
            if statement.role and statement.position:
                message, fix = "a block of threads calls foreign code", "call it outside the region"
                for obstacle in filter(None, map(obstacle_at, walk.statements(statement.body))):
                    message, fix = f"in a block of threads, {obstacle.reason}", obstacle.fix
                raise refusal("misplaced", message, statement.position, fix)
            may_start = not is_threaded or statement.claim is ir.Claim.TASKS
            has_threads = may_start and _may_have_threads(statement)
            inside = is_threaded or has_threads
            mode = ir.Mode.THREADS if has_threads else ir.Mode.SERIAL
            statement = replace(statement, tag=ir.Tag(mode), reductions=())
        return walk.map_blocks(statement, lambda inner: between_barriers(inner, change, inside))

    done: list[Stmt] = []
    for is_barrier, run in groupby(block, lambda statement: has_barrier((statement,))):
        own = tuple(run)
        done += map(around, own) if is_barrier else change(own, is_threaded)
    return tuple(done)


def _may_have_threads(loop: ir.For) -> bool:
    """Foreign code may not be reentrant. A reduction would need partial results."""
    reached = tuple(heap.with_callees(loop.body))
    body, own = loop.body, set(walk.declared_arrays(loop.body))
    shared = [cell.array for cell in walk.cells(body) if cell.array not in own]
    written = set(walk.written_arrays(body))
    return (
        loop.tag.mode in (ir.Mode.CLAIMED, ir.Mode.THREADS)
        and not any(isinstance(s, ir.Intrinsic | ir.Atomic) and not routine_of(s) for s in reached)
        and heap.EFFECTS.isdisjoint(heap.operations_in(body))
        and not any(array.is_slot or (array in written and not array.shape) for array in shared)
    )


def require_sources(block: Block, on_gpu: bool) -> None:
    for function in filter(None, (call.foreign for call in foreign_calls(block))):
        assert function.foreign
        file = function.foreign.cuda if on_gpu else function.foreign.cpp
        if not file and not function.foreign.is_routine:
            kind = "cuda" if on_gpu else "cpp"
            message, fix = (
                f"{function.name} has no {kind} file",
                "give it one, or use its own target",
            )
            raise refusal("foreign", message, function.position, fix)
