"""Gives each thread and each team of a reduction a result of its own, and joins them in order.

for i team:     ->  part = 0
  s = s + x[i]      for i team: part = part + x[i]
                    s = s + part
"""

from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.loops import TASKS, in_order, is_loop
from sureloop.ir.nodes import Block, Mode, Stmt
from sureloop.ir.reductions import joined, starting_value
from sureloop.lower.threads import in_groups

_GROUP_LIMIT = 8192  # the groups depend on the count alone, and so do the result's bits
JOINING = ir.Tag(Mode.TEAM, copies=4)


def give_partial_results(block: Block) -> Block:
    return walk.rewrite_statements(_across_tasks(block, False), _within_team)


def _across_tasks(block: Block, in_task: bool) -> Block:
    done: list[Stmt] = []
    for statement in block:
        is_task = is_loop(statement, *TASKS)
        statement = walk.map_blocks(statement, lambda b, t=is_task: _across_tasks(b, in_task or t))  # type: ignore[misc]
        if not is_loop(statement, *TASKS) or not statement.reductions:
            done.append(statement)
        elif in_task:
            done.append(in_order(statement))
        else:
            plain = replace(statement, tag=ir.Tag(statement.tag.mode))
            done += in_groups(plain, _GROUP_LIMIT, JOINING)
    return tuple(done)


def _within_team(loop: Stmt) -> Block:
    """Afterwards a TEAM loop reduces only scalars that are declared just outside it."""
    if not is_loop(loop, Mode.TEAM) or not loop.reductions:
        return (loop,)
    own = {scalar: ir.Array(f"{scalar.name}_part", scalar.type) for scalar, _ in loop.reductions}
    starts, joins = [], []
    for scalar, combine in loop.reductions:
        starts.append(ir.Store(ir.Load(own[scalar]), starting_value(scalar, combine)))
        total = joined(combine, ir.Load(scalar), ir.Load(own[scalar]))
        joins.append(ir.Store(ir.Load(scalar), total))
    return (ir.Local(tuple(own.values()), (*starts, *walk.replace_arrays((loop,), own), *joins)),)
