"""Slots: variables that own an array whose shape is set at run time.

    kept = np.concatenate((kept, more))   ->  move kept <- joined
    kept[k] = v                               borrow cells[length] from kept:
                                                cells[k] = v

A `Borrow` gives the cells a fixed shape for the length of its body, so the checker and the
scheduler see an array like any other. Ordinary variables carry the lengths.
"""

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.inline import reached_by
from sureloop.ir.nodes import Block
from sureloop.language.types import U64

FIX = "make one that is large enough before the branch or loop, and store into part of that"


def new_slot(name: str) -> ir.Load:
    return ir.Load(ir.Array(name, U64, is_slot=True))


def move(slot: ir.Load, source: ir.Array | None, at: Position) -> ir.Move:
    first = ir.Load(source, (build.ZERO,) * len(source.shape), at) if source else None
    return ir.Move(slot, first, at)


def uses_slots(block: Block) -> bool:
    return any(isinstance(s, ir.Move | ir.Borrow) for s in walk.statements(block))


def move_in(function: ir.Function) -> ir.Move | None:
    """The first in it or in what it calls. Only the CPU's plain build takes such a function."""
    inside = (s for own in reached_by(function) for s in walk.statements(own.entry + own.body))
    return next((statement for statement in inside if isinstance(statement, ir.Move)), None)


def reason(move: ir.Move) -> str:
    return f"the shape of {move.slot.array.name} changes at run time"
