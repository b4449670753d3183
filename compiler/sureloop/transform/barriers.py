"""Nothing moves across a call, or a statement on a slot. Their accesses are not all seen.

The code between those is scheduled piece by piece, and the loops around them keep their order.
Only an `sl.parallel` loop whose slots are its own gets threads, as the checker has proved it may.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from sureloop.errors import refusal
from sureloop.ir import nodes as ir
from sureloop.ir import slots, walk
from sureloop.ir.atomics import atomics_in
from sureloop.ir.foreign import foreign_calls, has_foreign_call
from sureloop.ir.inline import calls_in
from sureloop.ir.nodes import Block, Stmt


def has_barrier(block: Block) -> bool:
    return has_foreign_call(block) or slots.uses_slots(block) or bool(calls_in(block))


def between_barriers(
    block: Block, change: Callable[[Block, bool], Block], is_threaded: bool = False
) -> Block:
    """`change` is told whether a loop around its block has threads."""

    def around(statement: Stmt) -> Stmt:
        inside = is_threaded
        if isinstance(statement, ir.For):
            if statement.role and statement.position:
                message, fix = "a block of threads calls foreign code", "call it outside the region"
                if not has_foreign_call(statement.body):
                    message, fix = "an array changes its shape in a block of threads", slots.FIX
                raise refusal("misplaced", message, statement.position, fix)
            inside = is_threaded or _may_have_threads(statement)
            mode = ir.Mode.THREADS if inside and not is_threaded else ir.Mode.SERIAL
            statement = replace(statement, tag=ir.Tag(mode), reductions=())
        return walk.map_blocks(statement, lambda inner: between_barriers(inner, change, inside))

    done: list[Stmt] = []
    for is_barrier, run in groupby(block, lambda statement: has_barrier((statement,))):
        own = tuple(run)
        done += map(around, own) if is_barrier else change(own, is_threaded)
    return tuple(done)


def _may_have_threads(loop: ir.For) -> bool:
    """Foreign code may not be reentrant. A reduction would need partial results."""
    body, own = loop.body, set(walk.declared_arrays(loop.body))
    shared = [cell.array for cell in walk.cells(body) if cell.array not in own]
    written = set(walk.written_arrays(body))
    return (
        loop.tag.mode in (ir.Mode.CLAIMED, ir.Mode.THREADS)
        and not (has_foreign_call(body) or calls_in(body) or atomics_in(body))
        and not any(array.is_slot or (array in written and not array.shape) for array in shared)
    )


def require_sources(block: Block, on_gpu: bool) -> None:
    for function in filter(None, (call.foreign for call in foreign_calls(block))):
        assert function.foreign
        if not (function.foreign.cuda if on_gpu else function.foreign.cpp):
            kind = "cuda" if on_gpu else "cpp"
            message, fix = (
                f"{function.name} has no {kind} file",
                "give it one, or use its own target",
            )
            raise refusal("foreign", message, function.position, fix)
