"""Chooses the targets of a scatter that each block copies to shared memory, and a block's share."""

from collections.abc import Iterator

from sureloop.check.gpu.folds import Scatter, cells_up_to, most_added
from sureloop.check.gpu.registers import Held
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import SWAPS, atomics_in, only_commutes
from sureloop.ir.build import parts
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.places import TEAM_LIMIT
from sureloop.ir.targets import Setting
from sureloop.language.types import Type
from sureloop.schedule.gpu.held_cells import holding, lanes_for, nodes_of

MOST_ITERATIONS = 1 << 20  # of one block
_SHARED_BYTES, _MANY_BLOCKS, _LEAST_ITERATIONS = 32 << 10, 2048, 1 << 14
_ITERATIONS_PER_CELL = 8  # repay clearing it and folding it in
_NODE_LIMIT = 800


def propose_scatter(loop: ir.For) -> Iterator[Scatter]:
    targets = dict.fromkeys(atomic.cell.array for atomic in atomics_in(loop.body))
    types = {array: type for array in targets if (type := _type_of_copy(loop.body, array))}
    copies = {}
    for array, type in types.items():
        room = _SHARED_BYTES // len(types) // type.bytes
        known = build.constant_of(cells_up_to(build.integer(room), array))
        if (length := room if known is None else known) <= room:
            shape = (build.integer(length),)
            copies[array] = ir.Array(f"{array.name}_part", type, shape, shared=True)
    if copies and not any(array.shape for array in walk.declared_arrays(loop.body)):
        yield Scatter(copies, *holding(loop))


def _type_of_copy(body: Block, array: ir.Array) -> Type | None:
    """Shared memory is quickest with 32 bits. A partial sum that must not wrap needs a bound."""
    step, type = next(a for a in atomics_in(body) if a.cell.array is array), array.type
    if not only_commutes(body, array) or array.domain or step.narrow or step.name in SWAPS:
        return None
    if step.name == "add":
        most = most_added(body, array) * MOST_ITERATIONS
        for bits in (32, 64):
            if bits <= type.bits and most < 2 ** (bits - 1):
                return Type("i", bits)
        if step.guard:
            return None
    return Type(type.kind, max(type.bits, 32))


def lanes_of(loop: ir.For, held: tuple[Held, ...], setting: Setting) -> int:
    lanes = lanes_for(held, loop.index, setting)
    return lanes if nodes_of(loop, held) * lanes <= _NODE_LIMIT else 1


def share_of_block(runs: Expr, cells: Expr, lanes: int) -> tuple[Expr, Expr]:
    """Of so many runs of iterations. Also the test that they repay copies of so many cells."""
    least = build.op("max", build.scale(cells, _ITERATIONS_PER_CELL), _LEAST_ITERATIONS)
    wanted = build.op("max", parts(least, lanes), build.op("floordiv", runs, _MANY_BLOCKS))
    whole_steps = build.scale(parts(wanted, TEAM_LIMIT), TEAM_LIMIT)
    return whole_steps, build.compare("ge", runs, parts(cells, lanes))
