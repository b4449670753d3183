"""Chooses the shapes of launches, and what to unroll. Only the order of a team's sums shows it."""

from functools import partial, reduce

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import loops_in
from sureloop.ir.nodes import Block, Expr, Mode
from sureloop.ir.places import BLOCK_THREADS, STEPS_PER_THREAD, TEAM_LIMIT
from sureloop.schedule.gpu.extents import Extents

# Threads along x, if a block has rows enough: to turn squares, and to share neighbours.
_TURNING_WIDTH, _STENCIL_WIDTH = 8, 64
_UNKNOWN_TRIPS, _UNROLLED_TRIP_LIMIT = 64, 64


def wanted_width(y: ir.For | None) -> int:
    if y and y.tag.lanes > 1:
        return _TURNING_WIDTH
    return _STENCIL_WIDTH if y and y.tag.copies > 1 else BLOCK_THREADS


def wanted_team(body: Block, tasks: ir.For | None, teams: Expr) -> Expr:
    """Enough threads for each to take a few steps of any loop."""
    extents = Extents([*filter(None, [tasks]), *walk.statements(body)])
    loops = loops_in(body, Mode.TEAM)
    trips = reduce(
        partial(build.op, "max"), dict.fromkeys(_trips(o, extents, teams) for o in loops)
    )
    is_light = any(o.tag.lanes * o.tag.copies > 1 for o in loops)
    each = max(o.tag.lanes for o in loops) * (STEPS_PER_THREAD if is_light else 1)
    return build.parts(build.op("max", trips, 0), each)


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


def picks_among(loop: ir.For, registers: set[ir.Array]) -> bool:
    """An array stays in registers only if every index is a constant."""
    trips = build.constant_of(build.subtract(loop.stop, loop.start))
    indices = [i for cell in walk.cells(loop.body) if cell.array in registers for i in cell.indices]
    is_short = trips is not None and trips <= _UNROLLED_TRIP_LIMIT
    return is_short and loop.index in walk.variables(*indices)
