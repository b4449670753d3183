"""Nothing moves across a call, or a statement on a slot. Their accesses are not all seen.

The code between those is scheduled piece by piece, and the loops around them keep their order.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from sureloop.errors import refusal
from sureloop.ir import nodes as ir
from sureloop.ir import slots, walk
from sureloop.ir.foreign import foreign_calls, has_foreign_call
from sureloop.ir.inline import calls_in
from sureloop.ir.nodes import Block, Stmt


def has_barrier(block: Block) -> bool:
    return has_foreign_call(block) or slots.uses_slots(block) or bool(calls_in(block))


def between_barriers(block: Block, change: Callable[[Block], Block]) -> Block:
    def around(statement: Stmt) -> Stmt:
        if isinstance(statement, ir.For):
            if statement.role and statement.position:
                message, fix = "a block of threads calls foreign code", "call it outside the region"
                if not has_foreign_call(statement.body):
                    message, fix = "an array changes its shape in a block of threads", slots.FIX
                raise refusal("misplaced", message, statement.position, fix)
            statement = replace(statement, tag=ir.Tag(), reductions=())  # it may not be reentrant
        return walk.map_blocks(statement, lambda inner: between_barriers(inner, change))

    runs = groupby(block, lambda statement: has_barrier((statement,)))
    return tuple(s for calls, run in runs for s in (map(around, run) if calls else change((*run,))))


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
