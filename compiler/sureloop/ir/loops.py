"""Small questions about loops and their tags."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeGuard

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.language.types import INT

TASKS = (Mode.GRID, Mode.BLOCKS)


def is_loop(statement: Stmt, *modes: Mode) -> TypeGuard[ir.For]:
    return isinstance(statement, ir.For) and statement.tag.mode in modes


def loops_in(block: Iterable[Stmt], *modes: Mode) -> list[ir.For]:
    return [statement for statement in walk.statements(block) if is_loop(statement, *modes)]


def in_order(loop: ir.For) -> ir.For:
    return replace(loop, tag=ir.Tag(), reductions=())


def trip_count(loop: ir.For) -> Expr:
    return build.op("max", build.subtract(loop.stop, loop.start), 0)


def in_range(loop: ir.For) -> Expr:
    ends = build.compare("le", loop.start, loop.index), build.compare("lt", loop.index, loop.stop)
    return build.all_of(ends)


def perfect_nest(outer: ir.For) -> list[ir.For]:
    """It and the loops straight inside it that have its mode."""
    loops = [outer]
    while len(body := loops[-1].body) == 1 and is_loop(body[0], outer.tag.mode):
        loops.append(body[0])
    return loops


def nested(loops: list[ir.For], body: Block) -> ir.For:
    for loop in reversed(loops):
        body = (outer := replace(loop, body=body),)
    return outer


def is_box(loops: Sequence[ir.For]) -> bool:
    """Whether no bound depends on another of the loops."""
    ends = (end for loop in loops for end in (loop.start, loop.stop))
    return not walk.mentions([loop.index for loop in loops], *ends)


def total_trips(counts: Iterable[Expr], at: Position) -> Expr:
    guard = ir.Guard("overflow", "the loops have fewer than 2**63 iterations", at)
    return reduce(lambda a, b: ir.Op("mul", (a, b), INT, guard), [*counts] or [build.ONE])


def rewrite_nests(block: Block, mode: Mode, rule: Callable[[ir.For], Block | None]) -> Block:
    """Of the outermost loops that a GPU runs, those with that mode. None keeps one as it is."""

    def visit(statement: Stmt) -> Block:
        if is_loop(statement, *ir.ON_GPU) or isinstance(statement, ir.Launch):
            return (is_loop(statement, mode) and rule(statement)) or (statement,)
        return (walk.map_blocks(statement, lambda inner: rewrite_nests(inner, mode, rule)),)

    return tuple(new for statement in block for new in visit(statement))
