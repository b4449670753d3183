"""Brings operands into shared memory, some steps ahead of their use."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.targets import Setting
from sureloop.language.types import I32, INT
from sureloop.lower.gpu.contractions.axes import Group, location, origin, quotient, remainder
from sureloop.lower.gpu.contractions.operands import Contraction, Operand
from sureloop.lower.gpu.contractions.scalars import can_fail
from sureloop.lower.gpu.contractions.tiles import THREAD, Tile, array_of, unrolled

# The host holds several summed axes to this many steps, so they can be told apart in 32 bits.
DIVIDED_DEPTH_LIMIT = 2**31 - 1

_PACK_BYTES = 16
_THREADS_DOWN = 8  # along the depth: a sector of memory, and with the padding no bank conflicts


@dataclass(frozen=True)
class Copy:
    """A temporary that holds `value` at `cell`, for each index of the loops."""

    loops: Group
    cell: ir.Load
    value: Expr

    def fill(self) -> Block:
        return self.loops.loops((ir.Store(self.cell, self.value),), copies=4)


def runs_down(value: Expr, contraction: Contraction, setting: Setting) -> bool:
    """Whether the first array that it reads lies in memory along the depth."""
    depth, lanes = contraction.nest.depth, contraction.sides[0] | contraction.sides[1]
    for cell in walk.cells((ir.If(value, ()),)):
        axis = setting.unit_axis(cell.array) if cell.indices else None
        if axis is not None and (lanes | depth).is_in(cell.indices[axis]):
            return not lanes.is_in(cell.indices[axis])
    return False


def in_memory(contraction: Contraction, setting: Setting) -> tuple[Contraction, list[Copy]]:
    """Makes each operand a cell that an asynchronous copy can take, of a temporary if need be."""
    nest, operands, copies = contraction.nest, [], []
    for operand in contraction.operands:
        var, value = operand.var, operand.value
        if not _is_plain(value, contraction):
            if var.type.bytes < I32.bytes:
                var, value = ir.Var(var.name, I32), ir.Op("cast", (value,), I32)
                narrow = ir.Op("cast", (var,), operand.var.type)
                nest = replace(nest, step=walk.substitute_block(nest.step, {operand.var: narrow}))
            lanes, is_down = contraction.sides[operand.side], runs_down(value, contraction, setting)
            order = contraction.batch | (lanes | nest.depth if is_down else nest.depth | lanes)
            loops = order.only(walk.variables(value))
            array = ir.Array(f"{var.name}_copy", var.type, tuple(loops.extents.values()))
            copies.append(Copy(loops, ir.Load(array, tuple(loops.extents)), value))
            value = copies[-1].cell
        operands.append(Operand(var, value, operand.side))
    return replace(contraction, nest=nest, operands=tuple(operands)), copies


def _is_plain(value: Expr, contraction: Contraction) -> bool:
    """Whether its address is the sum of a part for its lane and a part for its step."""
    if not isinstance(value, ir.Load) or domains.is_flat(value.array):
        return False
    down, _ = contraction.nest.depth.parts(value)
    is_mixed = any(side.is_in(down) for side in contraction.sides)
    return value.type.bytes >= I32.bytes and not is_mixed and not can_fail((ir.If(value, ()),))


class Stages:
    """A ring of slices of one operand. Each has `depth` rows, with a cell for each lane."""

    def __init__(self, tile: Tile, operand: Operand, count: int, depth: int, is_down: bool) -> None:
        assert isinstance(operand.value, ir.Load)
        self.tile, self.operand, self.count, self.depth = tile, operand, count, depth
        self.lanes, threads = tile.shape.lanes[operand.side], tile.shape.threads
        self.down, self.across = tile.contraction.nest.depth.parts(operand.value)
        self.threads_down = _THREADS_DOWN if is_down else min(depth, threads // 16)
        self.threads_across = threads // self.threads_down
        self.lane = (quotient if is_down else remainder)(
            THREAD, self.threads_down if is_down else self.threads_across
        )
        self.step = (remainder if is_down else quotient)(
            THREAD, self.threads_down if is_down else self.threads_across
        )
        self.each = self.lanes // self.threads_across
        pitch = self.lanes + _PACK_BYTES // operand.var.type.bytes
        self.slices = array_of(operand.var, "slices", count, depth, pitch, shared=True)
        self.starts = array_of(ir.Var(operand.var.name, INT), "starts", self.each)

    def cell(self, slice: Expr, step: Expr, lane: Expr) -> ir.Load:
        return ir.Load(self.slices, (remainder(slice, self.count), step, lane))

    def prepare(self) -> Block:
        def one(number: Expr) -> Block:
            start = build.op("cuda_tiles::settled", location(self.across))
            return self.at_lane(number, lambda _: ir.Store(ir.Load(self.starts, (number,)), start))

        return () if self.tile.is_plain else unrolled("lane", self.each, one)

    def at_lane(self, number: Expr, make: Callable[[Expr], Stmt]) -> Block:
        """For one of the thread's lanes."""
        side = self.operand.side
        lane = build.add(self.lane, build.scale(number, self.threads_across))
        return self.tile.at(side, self.tile.nearest(side, lane), (make(lane),))

    def fill(self, slice: Expr) -> Block:
        """Past the last step it repeats that one, which costs less than a branch."""
        depth = self.tile.contraction.nest.depth

        def one(number: Expr) -> Block:
            step = build.add(self.step, build.scale(number, self.threads_down))
            position = build.add(build.scale(slice, self.depth), step)
            position = build.op("min", position, build.subtract(depth.size, 1))
            if len(depth.extents) > 1:
                position = build.op("and", position, DIVIDED_DEPTH_LIMIT)
            return depth.at(position, self.copies(slice, step))

        return unrolled("turn", self.depth // self.threads_down, one)

    def copies(self, slice: Expr, step: Expr) -> Block:
        """Of one step, for each of the thread's lanes."""
        value = self.operand.value
        assert isinstance(value, ir.Load)

        def one(lane: Expr) -> Stmt:
            return self.tile.carry(self.cell(slice, step, lane), value, value)

        if self.tile.is_plain:
            return unrolled("lane", self.each, lambda number: self.at_lane(number, one))
        first, starts = self.cell(slice, step, self.lane), ir.Load(self.starts, (build.ZERO,))
        offset = build.op("sub", location(self.down), location(origin(self.down)))
        name = f"tiles::copy_cells<{self.each}, {self.threads_across}>"
        addresses = build.op("address", first), build.op("address", starts)
        return (ir.Intrinsic(name, (*addresses, offset), (first,)),)
