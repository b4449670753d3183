"""Gives each loop a tag that a GPU has there. A loop may always run in order instead.

for i threads: ...  ->  for i grid: ...
"""

from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.loops import TASKS, in_order, loops_in
from sureloop.ir.nodes import Block, Mode, Stmt


def bound_to_gpu(block: Block, around: Mode | None = None) -> Block:
    """Afterwards the loops of a BLOCKS nest hold TEAM loops, and those of a GRID nest hold none."""
    return tuple(_bound(statement, around) for statement in block)


def _bound(loop: Stmt, around: Mode | None) -> Stmt:
    if isinstance(loop, ir.Launch):
        return loop
    if isinstance(loop, ir.For):
        mode, has_teams = loop.tag.mode, bool(loops_in(loop.body, Mode.TEAM))
        if mode in (*TASKS, Mode.THREADS) and around is not Mode.TEAM:
            around = around or (Mode.BLOCKS if has_teams else Mode.GRID)
            kept = mode is around and (has_teams or mode is Mode.GRID)
            loop = replace(loop, tag=loop.tag if kept else ir.Tag(around))
        elif mode is Mode.TEAM and around in (None, Mode.BLOCKS):
            around = mode
        elif mode not in (Mode.SERIAL, Mode.JAM) or loops_in(loop.body, Mode.THREADS, *ir.ON_GPU):
            loop = in_order(loop)
    return walk.map_blocks(loop, lambda inner: bound_to_gpu(inner, around))
