"""Decides which grids and sizes get tiles, and the shape that should end soonest."""

from collections.abc import Sequence

from sureloop.check.gpu.contractions import Contraction
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import Group, count_of
from sureloop.ir.nodes import Expr
from sureloop.ir.targets import Setting
from sureloop.language.types import F64
from sureloop.schedule.gpu.contractions.nest import read_nest
from sureloop.schedule.gpu.contractions.operands import find_operands
from sureloop.schedule.gpu.contractions.shapes import Shape
from sureloop.schedule.gpu.contractions.sums import with_scalar_sums

_LEAST_DEPTH, _LEAST_WORK = 4, 4096  # of one batch's steps, and of its cells times those
_COPIED_CELL_LIMIT = 1 << 30
_PROCESSORS = {80: 108, 90: 132}


def read_contraction(grid: ir.For) -> Contraction | None:
    nest = read_nest(grid)
    nest = nest and with_scalar_sums(nest)
    if not nest or (build.constant_of(nest.depth.size) or _LEAST_DEPTH) < _LEAST_DEPTH:
        return None
    return find_operands(nest)


def repays_tiles(contraction: Contraction) -> list[Expr]:
    (rows, columns), depth = contraction.sides, contraction.nest.depth
    work = count_of(*(rows | columns | depth).extents.values())
    least = ir.Const(float(_LEAST_WORK), F64)
    return [build.compare("ge", work, least), build.compare("ge", depth.size, _LEAST_DEPTH)]


def is_affordable(loops: Group, value: Expr) -> Expr:
    """A copy of overlapping windows, or of a formula, may be far larger than what it reads."""
    arrays = [cell.array for cell in walk.cells_in(value) if not cell.array.domain]
    limits = (
        ir.Const(float(_COPIED_CELL_LIMIT), F64),
        *(count_of(*a.shape) for a in arrays if a.intent),
    )
    cells = count_of(*loops.extents.values())
    return build.any_of(build.compare("le", cells, limit) for limit in limits)


def runs_down(value: Expr, contraction: Contraction, setting: Setting) -> bool:
    """Whether the first array that it reads lies in memory along the depth."""
    depth, lanes = contraction.nest.depth, contraction.sides[0] | contraction.sides[1]
    for cell in walk.cells_in(value):
        axis = setting.unit_axis(cell.array) if cell.indices else None
        if axis is not None and (lanes | depth).is_in(cell.indices[axis]):
            return not lanes.is_in(cell.indices[axis])
    return False


def _estimate(
    name: str, contraction: Contraction, shape: Shape, setting: Setting, last: Expr | int
) -> Expr:
    sizes = *(side.size for side in contraction.sides), contraction.batch.size
    processors = _PROCESSORS[setting.machine.capability]
    return build.op(f"cuda_tiles::{name}", *sizes, *shape.lanes, processors, last)


def soonest(
    contraction: Contraction, shapes: Sequence[Shape], setting: Setting
) -> tuple[dict[ir.Var, Expr], list[Expr]]:
    """Values for the host, and for each shape but the last a test that it beats those after it."""
    times = {}
    for shape in shapes if shapes[1:] else ():
        name = f"time_of_{shape.lanes[0]}_by_{shape.lanes[1]}"
        times[ir.Var(name)] = _estimate("time", contraction, shape, setting, shape.speed)
    order = list(times)
    return times, [
        build.all_of(build.compare("le", time, later) for later in order[number + 1 :])
        for number, time in enumerate(order[:-1])
    ]


def count_of_splits(contraction: Contraction, shape: Shape, setting: Setting) -> Expr:
    return _estimate("splits", contraction, shape, setting, contraction.nest.depth.size)
