"""Of a traced schedule: the statements that lowering runs in other loops than the schedule's."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sureloop.certify.plain_tiles import PlainKernel, plain_kernels
from sureloop.ir import nodes as ir
from sureloop.ir import origins, walk
from sureloop.ir.loops import is_loop
from sureloop.ir.nodes import Block
from sureloop.passes import Unit, run
from sureloop.pipeline import GPU_RESHAPING

_RESHAPES = {
    "tile_contractions": "makes this contraction a tiled kernel of its own",
    "fold_columns": "gives this sum down columns two launches",
    "parallelise_scans": "makes this loop a parallel scan",
    "share_bins": "gathers these atomics in shared memory",
}


@dataclass
class Rebuilt:
    """`reasons` go by origins' numbers. The host may run `tiles` in place of grids of `body`."""

    reasons: dict[int, str]
    body: Block = ()
    tiles: dict[ir.Var, list[PlainKernel]] = field(default_factory=dict)


def rebuilt_statements(scheduled: Unit) -> Rebuilt:
    function, setting, body = scheduled.function, scheduled.setting, scheduled.body
    found = Rebuilt({})
    for name, unit in run(GPU_RESHAPING, scheduled) if scheduled.on_gpu else ():
        how, after = _RESHAPES.get(name), unit.body
        changed = origins.changed(body, after) if how else set()
        if name == "tile_contractions":
            found.body = body
            for grid in _outermost_grids(body):
                if kernels := plain_kernels(grid, setting, function.fast):
                    found.tiles[grid.index] = kernels
                    changed -= origins.numbers_in((grid,))
        found.reasons |= dict.fromkeys(changed, f"lowering {how}")
        body = after
    return found


def _outermost_grids(block: Block) -> Iterator[ir.For]:
    for statement in block:
        if is_loop(statement, ir.Mode.GRID):
            yield statement
        elif not isinstance(statement, ir.Launch) and not is_loop(statement, *ir.ON_GPU):
            yield from (
                grid for inner in walk.blocks(statement) for grid in _outermost_grids(inner)
            )
