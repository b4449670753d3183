"""Gives neighbouring loops along the edges of matrices to one team, so that they share a launch.

    for i grid: p[i, 0] = p[i, 1]   ->  for i team: p[i, 0] = p[i, 1]
    for j grid: p[0, j] = 0             for j team: p[0, j] = 0

A launch costs more than such a loop does. Both tags say only that the iterations are independent.
"""

from dataclasses import replace
from itertools import groupby

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import is_loop
from sureloop.ir.nodes import Block, Expr, Mode, Stmt

_LONGEST, _NODE_LIMIT = 8192, 200


def gather_borders(block: Block) -> Block:
    done: list[Stmt] = []
    for are_borders, (*run,) in groupby(block, _is_border):
        if are_borders and (test := _are_short(run)):
            on_team = (
                replace(s, tag=ir.Tag(Mode.TEAM)) if is_loop(s, Mode.GRID) else s for s in run
            )
            done.append(ir.If(test, tuple(on_team), tuple(run)))
        else:
            done += (s if _is_launch(s) else walk.map_blocks(s, gather_borders) for s in run)
    return tuple(done)


def _is_launch(statement: Stmt) -> bool:
    return isinstance(statement, ir.For) and bool(statement.tag.mode in ir.ON_GPU or statement.role)


def _are_short(run: list[Stmt]) -> Expr | None:
    """The test for some neighbours, if they have a launch to save."""
    short = [build.compare("le", loop.stop, _LONGEST) for loop in run if isinstance(loop, ir.For)]
    return build.all_of(dict.fromkeys(short)) if short and run[1:] else None


def _is_border(statement: Stmt) -> bool:
    if isinstance(statement, ir.Store):
        return len(statement.target.indices) > 1
    if not isinstance(statement, ir.For) or statement.tag.mode is not Mode.GRID:
        return False
    body, cells = statement.body, walk.cells(statement.body)
    if walk.contains_loop(body) or statement.reductions or walk.reads_memory(statement.stop):
        return False
    is_edge = any(sum(not isinstance(n, ir.Const) for n in c.array.shape) > 1 for c in cells)
    is_light = sum(1 for _ in walk.all_expressions(body)) <= _NODE_LIMIT
    return is_edge and is_light and not walk.has_guard(statement.stop)
