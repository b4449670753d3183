"""Launches code for teams of threads, which share its TEAM loops and all run the rest.

Each thread has its own copy of the task's scalars, and all copies stay equal, so a team never
parts ways outside a TEAM loop. There, only its first thread writes memory.
"""

from dataclasses import replace
from functools import partial, reduce

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.language.types import BOOL
from sureloop.lower.gpu import places
from sureloop.lower.gpu.barriers import FIRST_THREAD, Hazards, Use, uses, uses_in_turns
from sureloop.lower.gpu.dealing import STEPS_PER_THREAD, TEAM_LIMIT, deal, dealing_of
from sureloop.lower.gpu.extents import Extents
from sureloop.lower.gpu.packs import together
from sureloop.lower.gpu.places import parts, with_values
from sureloop.lower.gpu.tags import is_loop, loops_in
from sureloop.lower.threads import trip_count
from sureloop.lower.unroll_and_jam import renamed

_UNKNOWN_TRIPS = 64


def launch_teams(body: Block, tasks: ir.For | None) -> Block:
    """A team for each iteration of `tasks`, or for `lanes` of them. With no loop there is one."""
    extents = Extents([*filter(None, [tasks]), *walk.statements(body)])
    count = ir.Var("teams")
    teams = parts(trip_count(tasks), tasks.tag.lanes) if tasks else build.ONE
    loops = loops_in(body, Mode.TEAM)
    trips = reduce(
        partial(build.op, "max"), dict.fromkeys(_trips(o, extents, count) for o in loops)
    )
    is_light = any(o.tag.lanes * o.tag.copies > 1 for o in loops)
    each = max(o.tag.lanes for o in loops) * (STEPS_PER_THREAD if is_light else 1)
    launch = _launch(body, tasks, count, parts(build.op("max", trips, 0), each))
    return (ir.Let(count, teams, launch),)


def _trips(loop: ir.For, extents: Extents, teams: Expr) -> Expr:
    """A guess. Rows whose lengths are data probably share out the array that they walk."""
    if bound := extents.most(build.subtract(loop.stop, loop.start)):
        return bound
    if isinstance(loop.stop, ir.Op) and loop.stop.name == "mul":  # a nest that was merged
        counts = [extents.most(count) or build.integer(TEAM_LIMIT) for count in loop.stop.args]
        return build.op("mul", *(build.op("min", count, TEAM_LIMIT) for count in counts))
    for cell in walk.cells(loop.body):
        walks = cell.indices and loop.index in build.linear_terms(cell.indices[0])
        if walks and cell.array.intent and not cell.array.domain:
            return build.op("floordiv", cell.array.shape[-1], build.op("max", teams, 1))
    return build.integer(_UNKNOWN_TRIPS)


def _launch(body: Block, tasks: ir.For | None, count: ir.Var, wanted: Expr) -> Block:
    size, per_block, done = ir.Var("team_size"), ir.Var("teams_per_block"), ir.Label("done")
    if tasks:
        body = _one_task(replace(tasks, body=body))
    body = (ir.Labelled(done, _Team(body, done).block(body)),)
    name = f"over_{tasks.index.name}" if tasks else "in_one_block"
    blocks = parts(count, per_block), build.ONE, build.ONE
    values = {
        size: build.op("cuda_shapes::team_size", wanted, count, TEAM_LIMIT),
        per_block: build.op("cuda_shapes::teams_per_block", size, count),
    }
    if any(array.shared for array in walk.declared_arrays(body)):
        values[per_block] = build.ONE
    launch = ir.Launch(name, blocks, (size, per_block), TEAM_LIMIT, walk.clone(body))
    return with_values(values, (launch,))


def _one_task(tasks: ir.For) -> Block:
    lanes, first = tasks.tag.lanes, replace(tasks.index)
    team = build.add(build.op("mul", places.block(0), places.threads(1)), places.thread(1))
    whole = build.compare("lt", build.add(first, lanes - 1), tasks.stop)
    if lanes == 1:
        choice = ir.If(whole, renamed(tasks.body, {tasks.index: first}))
    else:
        points = [{tasks.index: build.add(first, lane)} for lane in range(lanes)]
        edge = ir.For(tasks.index, first, tasks.stop, tasks.body)
        choice = ir.If(whole, together(tasks.body, points), (edge,))
    return (ir.Let(first, build.add(tasks.start, build.scale(team, lanes)), (choice,)),)


class _Team:
    def __init__(self, body: Block, done: ir.Label) -> None:
        self.done = done
        self.hazards = Hazards(walk.declared_arrays(body))

    def block(self, block: Block) -> Block:
        return tuple(new for statement in block for new in self.statement(statement))

    def statement(self, statement: Stmt) -> Block:
        hazards, alone = self.hazards, (statement,)
        if is_loop(statement, Mode.TEAM):
            return self.shared_loop(statement)
        if not loops_in(alone, Mode.TEAM):
            written = set(walk.written_arrays(alone)).difference(walk.declared_arrays(alone))
            if written <= hazards.private:
                return *hazards.before(uses(alone)), statement
            first = ir.If(build.compare("eq", places.thread(0), 0), alone)
            if written.isdisjoint(hazards.private) and not walk.escaping_labels(alone):
                return *hazards.before(uses(alone, FIRST_THREAD)), *self.apart((first,))
            if isinstance(statement, ir.Atomic) and (old := statement.old):
                told = ir.Store(old, ir.Op("cuda_team_first", (old,), old.type))
                return *hazards.before(uses(alone, FIRST_THREAD)), first, told
        own = walk.subexpressions(*walk.expressions(statement))
        barrier = hazards.before({Use(e.array, False) for e in own if isinstance(e, ir.Load)})
        if isinstance(statement, ir.Let | ir.Local):
            return *barrier, walk.map_blocks(statement, self.block)
        # Any of its uses may be the last before it repeats or ends.
        after = hazards.pending | {use for use in uses(alone) if use.array not in hazards.private}
        entry = after if isinstance(statement, ir.For | ir.Forever) else hazards.pending

        def branch(block: Block) -> Block:
            hazards.pending = entry
            return self.block(block)

        statement = walk.map_blocks(statement, branch)
        hazards.pending = after
        if isinstance(statement, ir.For):
            statement = replace(statement, tag=ir.Tag())
        return *barrier, statement

    def shared_loop(self, loop: ir.For) -> Block:
        is_dealt = loop.tag.dealt
        coming = uses(loop.body) if is_dealt else uses_in_turns(loop, dealing_of(loop))
        barrier = self.hazards.before(coming)
        totals = [
            ir.Store(ir.Load(part), ir.Op(f"team_reduce_{combine}", (ir.Load(part),), part.type))
            for part, combine in loop.reductions
            if combine  # a scan leaves its scalars equal
        ]
        return *barrier, *self.apart(loop.body if is_dealt else deal(loop)), *totals

    def apart(self, block: Block) -> Block:
        """A thread that fails on its own waits for the others, and then they all leave."""
        if not any(isinstance(statement, ir.Check) for statement in walk.statements(block)):
            return block
        failed = ir.Op("cuda_team_any", (ir.Op("failed", (), BOOL),), BOOL)
        return ir.Labelled(ir.Label("meet", True), block), ir.If(failed, (ir.Exit(self.done),))
