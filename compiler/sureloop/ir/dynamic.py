"""What only the CPU's plain build takes: slots, the heap, printing and recursion."""

from typing import NamedTuple

from sureloop.errors import Position
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.inline import reached_by

FIXED_SHAPE = "make one that is large enough before the branch or loop, and store into part of that"


class Obstacle(NamedTuple):
    code: str
    reason: str
    position: Position
    fix: str


def obstacle_in(function: ir.Function) -> Obstacle | None:
    """The first in it or in what it calls."""
    inside = (s for own in reached_by(function) for s in walk.statements(own.entry + own.body))
    return next(filter(None, map(obstacle_at, inside)), None)


def obstacle_at(statement: ir.Stmt) -> Obstacle | None:
    match statement:
        case ir.Move(slot, _, at):
            reason = f"the shape of {slot.array.name} changes at run time"
            return Obstacle("varying-name", reason, at, FIXED_SHAPE)
        case ir.HeapOp("print", _, at):
            return Obstacle("unsupported", "it prints", at, "print outside the kernel")
        case ir.HeapOp(position=at):
            reason = f"{at.text} needs the heap, which holds lists, dicts, sets and objects"
            return Obstacle("unsupported", reason, at, "use arrays and tuples")
        case ir.Call(callee, position=at) if callee.recursion:
            reason = f"{callee.name} is recursive"
            return Obstacle("unsupported", reason, at or callee.position, "write it as loops")
    return None
