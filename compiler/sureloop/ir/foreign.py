"""A call of foreign code is an `Intrinsic`, which may touch every cell of its arrays."""

from collections.abc import Iterator

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block

CELLS = "cells"  # a first address, then for each axis its length and the address one step along


def foreign_calls(block: Block) -> Iterator[ir.Intrinsic]:
    return (s for s in walk.statements(block) if isinstance(s, ir.Intrinsic) and s.foreign)


def has_foreign_call(block: Block) -> bool:
    return any(foreign_calls(block))


def foreign_in(function: ir.Function) -> ir.Function | None:
    """The first foreign function that it is or reaches, before or after its calls are inlined."""
    found = [function]
    for caller in found:
        if caller.foreign:
            return caller
        for statement in walk.statements(caller.entry + caller.body):
            callee = statement.callee if isinstance(statement, ir.Call) else None
            callee = statement.foreign if isinstance(statement, ir.Intrinsic) else callee
            found += [callee] if callee and callee not in found else []
    return None
