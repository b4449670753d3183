"""Launches code for teams of threads, which share its TEAM loops and all run the rest.

Each thread has its own copy of the task's scalars, and all copies stay equal, so a team never
parts ways outside a TEAM loop. There, only its first thread writes memory.
"""

from dataclasses import replace

from sureloop.check.gpu.teams import is_for_first, validate_team_code
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import is_loop, loops_in
from sureloop.ir.nodes import Block, Mode, Stmt
from sureloop.lower.gpu.dealing import Place, counts_along, deal, deal_box
from sureloop.lower.gpu.failures import caught, leave_if_any_failed
from sureloop.rewrites.proposals import insisting
from sureloop.schedule.gpu.barriers import place_barriers
from sureloop.schedule.gpu.launches import wanted_team


def launch_teams(body: Block, tasks: ir.For | None) -> Block:
    """A team for each iteration of `tasks`, or for `lanes` of them. With no loop there is one."""
    count, size, per_block = map(ir.Var, ("teams", "team_size", "teams_per_block"))
    teams = blocks = build.ONE
    wanted, done = wanted_team(body, tasks, count), ir.Label("done")
    if any(array.layout == ir.Registers() for array in walk.declared_arrays(body)):
        row = loops_in(body, Mode.TEAM)[0]
        least = build.parts(build.op("max", row.stop, 0), row.tag.lanes * places.STEPS_PER_THREAD)
        wanted = least if least == wanted else build.op("max", wanted, least)
    if tasks:
        # A team is to the tasks what a thread is to a grid.
        tasks = replace(tasks, body=body, tag=replace(tasks.tag, copies=1))
        teams, blocks = counts_along(tasks, per_block, is_along_x=False)
        body = deal_box([tasks], [Place(places.block(0), places.threads(1), places.thread(1))])
    with insisting("the barriers of a team"):
        validate_team_code(body, marked := place_barriers(body))
    body = _for_each_thread(marked, done, walk.declared_arrays(body))
    body = walk.clone((ir.Labelled(done, body),))
    is_alone = any(array.shared for array in walk.declared_arrays(body))
    values = {
        count: teams,
        size: build.op("cuda_shapes::team_size", wanted, count, places.TEAM_LIMIT),
        per_block: build.ONE if is_alone else build.op("cuda_shapes::teams_per_block", size, count),
    }
    name = f"over_{tasks.index.name}" if tasks else "in_one_block"
    shape = (blocks, build.ONE, build.ONE), (size, per_block)
    return build.with_values(values, (ir.Launch(name, *shape, places.TEAM_LIMIT, body),))


def _for_each_thread(block: Block, done: ir.Label, own: list[ir.Array]) -> Block:
    def apart(code: Block) -> Block:
        if not any(isinstance(statement, ir.Check) for statement in walk.statements(code)):
            return code
        return caught(code), leave_if_any_failed(done, "cuda_team_any")

    def agreed(cell: ir.Load, name: str) -> Stmt:
        return ir.Store(cell, ir.Op(name, (cell,), cell.type))

    def lower(statement: Stmt) -> Block:
        if is_loop(statement, Mode.TEAM):
            # A scan names no operation, as it leaves its scalars equal.
            totals = (
                agreed(ir.Load(a), f"team_reduce_{how}") for a, how in statement.reductions if how
            )
            return *apart(statement.body if statement.tag.dealt else deal(statement)), *totals
        if is_for_first(statement):
            olds = (s.old for s in walk.blocks(statement)[0] if isinstance(s, ir.Atomic) and s.old)
            return *apart((statement,)), *(
                agreed(old, "cuda_team_first") for old in olds if old.array in own
            )
        if isinstance(statement, ir.For) and any(map(meets, walk.statements(statement.body))):
            statement = replace(statement, tag=ir.Tag())
        return (walk.map_blocks(statement, lambda inner: _for_each_thread(inner, done, own)),)

    def meets(statement: Stmt) -> bool:
        return is_loop(statement, Mode.TEAM) or is_for_first(statement)

    return tuple(new for statement in block for new in lower(statement))
