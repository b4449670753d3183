"""Makes each operand a cell of memory, which an asynchronous copy can bring to a tile."""

from dataclasses import dataclass, replace

from sureloop.check.gpu.contractions import Contraction, Operand
from sureloop.ir import domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import Group
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.targets import Setting
from sureloop.language.types import I32
from sureloop.schedule.gpu.contractions.choices import runs_down


@dataclass(frozen=True)
class Copy:
    """A temporary that holds `value` at `cell`, for each index of the loops."""

    loops: Group
    cell: ir.Load
    value: Expr

    def fill(self) -> Block:
        return self.loops.loops((ir.Store(self.cell, self.value),), copies=4)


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
    return value.type.bytes >= I32.bytes and not is_mixed and not walk.can_fail((ir.If(value, ()),))
