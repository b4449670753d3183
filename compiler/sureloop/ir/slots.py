"""Slots: variables that own an array whose shape is set at run time.

    kept = np.concatenate((kept, more))   ->  move kept <- joined
    kept[k] = v                               borrow cells[length] from kept:
                                                cells[k] = v

A `Borrow` gives the cells a fixed shape for the length of its body, so the checker and the
scheduler see an array like any other. Ordinary variables carry the lengths.
"""

from sureloop.errors import Position
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.language.types import U64


def new_slot(name: str) -> ir.Load:
    return ir.Load(ir.Array(name, U64, is_slot=True))


def move(slot: ir.Load, source: ir.Array | None, at: Position) -> ir.Move:
    first = ir.Load(source, (build.ZERO,) * len(source.shape), at) if source else None
    return ir.Move(slot, first, at)
