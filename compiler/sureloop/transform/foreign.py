"""Nothing moves across a foreign call: the code between such calls is scheduled piece by piece."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from sureloop.errors import refusal
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.foreign import foreign_calls, has_foreign_call
from sureloop.ir.nodes import Block, Stmt


def between_foreign_calls(block: Block, change: Callable[[Block], Block]) -> Block:
    def around(statement: Stmt) -> Stmt:
        if isinstance(statement, ir.For):
            if statement.role and statement.position:
                message, fix = "a block of threads calls foreign code", "call it outside the region"
                raise refusal("misplaced", message, statement.position, fix)
            statement = replace(statement, tag=ir.Tag(), reductions=())  # it may not be reentrant
        return walk.map_blocks(statement, lambda inner: between_foreign_calls(inner, change))

    runs = groupby(block, lambda statement: has_foreign_call((statement,)))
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
