"""A call of foreign code is an `Intrinsic`, which may touch every cell of its arrays.

So is a call of one of the runtime's routines. Those are trusted, and may run on any thread.
"""

from collections.abc import Iterator

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.extents import formula
from sureloop.ir.nodes import Block, Expr
from sureloop.language.annotations import Intent

CELLS = "cells"  # a first address, then for each axis its length and the address one step along


def foreign_calls(block: Block) -> Iterator[ir.Intrinsic]:
    return (s for s in walk.statements(block) if isinstance(s, ir.Intrinsic) and s.foreign)


def has_foreign_call(block: Block) -> bool:
    return any(foreign_calls(block))


def routine_of(statement: ir.Stmt) -> ir.Function | None:
    """What it calls, before or after inlining, if that is a routine."""
    callee = statement.callee if isinstance(statement, ir.Call) else None
    callee = statement.foreign if isinstance(statement, ir.Intrinsic) else callee
    return callee if callee and callee.foreign and callee.foreign.is_routine else None


def foreign_in(function: ir.Function, with_routines: bool = False) -> ir.Function | None:
    """The first foreign function that it is or reaches, before or after its calls are inlined."""
    found = [function]
    for caller in found:
        if caller.foreign and (with_routines or not caller.foreign.is_routine):
            return caller
        for statement in walk.statements(caller.entry + caller.body):
            callee = statement.callee if isinstance(statement, ir.Call) else None
            callee = statement.foreign if isinstance(statement, ir.Intrinsic) else callee
            found += [callee] if callee and callee not in found else []
    return None


def foreign_call(function: ir.Function) -> ir.Intrinsic:
    """Its operands are the scalars, the arrays, the sizes, and then the blocks and threads."""

    def cell(array: ir.Array, axis: int | None = None) -> ir.Load:
        return ir.Load(array, tuple(build.integer(int(a == axis)) for a in range(len(array.shape))))

    def cells(array: ir.Array) -> Expr:
        steps = (build.op("address", cell(array, axis)) for axis in range(len(array.shape)))
        pairs = (part for pair in zip(array.shape, steps, strict=True) for part in pair)
        return build.op(CELLS, build.op("address", cell(array)), *pairs)

    assert function.foreign
    sizes = {size.name: size for size in function.sizes}
    launch = (formula(e, sizes) for e in function.foreign.blocks + function.foreign.threads)
    operands = *function.scalars, *map(cells, function.arrays), *function.sizes, *launch
    writes = tuple(cell(array) for array in function.arrays if array.intent is not Intent.IN)
    return ir.Intrinsic(function.foreign.symbol, operands, writes, function.position, function)
