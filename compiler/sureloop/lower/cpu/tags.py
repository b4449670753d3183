"""Gives each loop a tag that a CPU has.

for i grid: ...  ->  for i threads: ...
"""

from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.loops import TASKS, in_order, is_loop
from sureloop.ir.nodes import Block, Mode, Stmt


def bound_to_cpu(block: Block) -> Block:
    def retag(loop: Stmt) -> Block:
        if is_loop(loop, *TASKS):
            return (replace(loop, tag=ir.Tag(Mode.THREADS)),)
        return (in_order(loop) if is_loop(loop, Mode.TEAM) else loop,)

    return walk.rewrite_statements(block, retag)
