"""What only the CPU's plain build takes: slots, the heap, printing, recursion and routines."""

from collections.abc import Callable
from typing import NamedTuple

from sureloop.errors import Position
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.foreign import routine_of
from sureloop.ir.inline import reached_by

FIXED_SHAPE = "make one that is large enough before the branch or loop, and store into part of that"


class Obstacle(NamedTuple):
    code: str
    reason: str
    position: Position
    fix: str


def obstacle_in(
    function: ir.Function, is_allowed: Callable[[ir.Stmt], bool] = lambda _: False
) -> Obstacle | None:
    """The first in it or in what it calls."""
    inside = (s for own in reached_by(function) for s in walk.statements(own.entry + own.body))
    return next(filter(None, (obstacle_at(s) for s in inside if not is_allowed(s))), None)


def obstacle_at(statement: ir.Stmt) -> Obstacle | None:
    if routine := routine_of(statement):
        reason = f"{routine.position.text} calls the runtime's {routine.name}"
        return Obstacle("unsupported", reason, routine.position, "call it outside the kernel")
    match statement:
        case ir.Move(slot, _, at):
            reason = f"the shape of {slot.array.name} changes at run time"
            return Obstacle("varying-name", reason, at, FIXED_SHAPE)
        case ir.HeapOp("print", _, at):
            return Obstacle("unsupported", "it prints", at, "print outside the kernel")
        case ir.HeapOp("draw", _, at):
            reason = f"{at.text} needs one of NumPy's random generators"
            return Obstacle("unsupported", reason, at, "draw outside the kernel")
        case ir.HeapOp(position=at):
            reason = f"{at.text} needs the heap, which holds lists, dicts, sets and objects"
            return Obstacle("unsupported", reason, at, "use arrays and tuples")
        case ir.Call(callee, position=at) if callee.recursion:
            reason = f"{callee.name} is recursive"
            return Obstacle("unsupported", reason, at or callee.position, "write it as loops")
    return None
