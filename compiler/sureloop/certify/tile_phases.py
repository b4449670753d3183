"""Turns what each thread of a block runs into loops over the threads, one between two barriers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.lower.gpu.contractions.tiles import BARRIER, THREAD


def in_phases(block: Block, threads: int) -> Block:
    """A loop with barriers must start with one, and have one, or such a loop, right after it."""
    arrays: list[ir.Array] = []
    flat, phases = list(_opened(block, threads, arrays)), list[Stmt]()
    for number, statement in enumerate(flat):
        if statement != BARRIER and _synchronises(statement):
            assert isinstance(statement, ir.For) and statement.body[0] == BARRIER
            assert _synchronises(flat[number + 1])
    for synchronises, run in groupby(flat, _synchronises):
        if synchronises:
            loops = (statement for statement in run if statement != BARRIER)
            phases += (walk.map_blocks(loop, lambda b: in_phases(b, threads)) for loop in loops)
        else:
            phases.append(_for_each_thread(tuple(run), threads))
    return (ir.Local(tuple(arrays), tuple(phases)),) if arrays else tuple(phases)


def _synchronises(statement: Stmt) -> bool:
    return BARRIER in walk.statements((statement,))


def _opened(block: Block, threads: int, arrays: list[ir.Array]) -> Iterator[Stmt]:
    """Without the scopes that span a barrier. Their arrays join the list."""
    for statement in block:
        match statement:
            case ir.Let(var, value, body) if _synchronises(statement):
                yield from _opened(walk.substitute_block(body, {var: value}), threads, arrays)
            case ir.Local(declared, body) if _synchronises(statement):
                for array in declared:
                    if not array.shared:
                        array, body = _one_for_each_thread(array, body, threads)
                    arrays.append(array)
                yield from _opened(body, threads, arrays)
            case _:
                yield statement


def _one_for_each_thread(array: ir.Array, body: Block, threads: int) -> tuple[ir.Array, Block]:
    wide = replace(array, shape=(build.integer(threads), *array.shape))

    def own(expr: ir.Expr) -> ir.Expr:
        is_cell = isinstance(expr, ir.Load) and expr.array is array
        return ir.Load(wide, (THREAD, *walk.operands(expr))) if is_cell else expr

    return wide, walk.rewrite_block(body, own)


def _for_each_thread(body: Block, threads: int) -> ir.For:
    thread = ir.Var("thread")
    body = walk.rewrite_block(body, lambda expr: thread if expr == THREAD else expr)
    return ir.For(thread, build.ZERO, build.integer(threads), body, ir.Tag(ir.Mode.TEAM))
