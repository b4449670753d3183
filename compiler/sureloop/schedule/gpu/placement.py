"""Decides which statements go to the device whole, and so which scalars live there."""

from collections.abc import Iterator

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.foreign import foreign_calls, has_foreign_call
from sureloop.ir.loops import TASKS, is_loop, loops_in
from sureloop.ir.nodes import Block, Mode, Stmt
from sureloop.schedule.gpu.temporaries import needs_allocating, written_by_teams


class Placement:
    def __init__(self, body: Block, result: ir.Array | None) -> None:
        args = walk.subexpressions(*(arg for call in foreign_calls(body) for arg in call.args))
        addressed = (e.args[0] for e in args if isinstance(e, ir.Op) and e.name == "address")
        self.on_device = {cell.array for cell in addressed if isinstance(cell, ir.Load)}
        self.result, known = result, -1
        while known < len(self.on_device):
            known = len(self.on_device)
            self.on_device.update(walk.written_arrays(self.device_code(body)))

    def is_remote(self, array: ir.Array) -> bool:
        return bool(array.shape or array.intent) or array in self.on_device

    def is_launched(self, statement: Stmt) -> bool:
        """Whether it goes to the device whole, on one thread or one team."""
        if has_foreign_call((statement,)):
            return False
        for inner in walk.statements((statement,)):
            allocates = isinstance(inner, ir.Local) and any(map(needs_allocating, inner.arrays))
            if allocates or is_loop(inner, *TASKS) or isinstance(inner, ir.Launch):
                return False
        arrays = {cell.array for cell in walk.cells((statement,))}
        if self.result in arrays:
            return False
        if written_by_teams((statement,)).intersection(walk.declared_arrays((statement,))):
            return False
        return any(map(self.is_remote, arrays)) or bool(loops_in((statement,), Mode.TEAM))

    def device_code(self, block: Block) -> Iterator[Stmt]:
        for statement in block:
            if (
                is_loop(statement, *TASKS)
                or isinstance(statement, ir.Launch)
                or self.is_launched(statement)
            ):
                yield statement
            else:
                yield from (s for inner in walk.blocks(statement) for s in self.device_code(inner))


def scalars_for_registers(block: Block) -> list[ir.Array]:
    """Of one launch. A bool stays in memory, since a cell that was never written may not be one."""
    kept = {*walk.declared_arrays(block), *written_by_teams(block)}
    written = walk.written_arrays(block) if walk.contains_loop(block) else []
    return [a for a in written if not (a.shape or a.intent or a.type.is_bool or a in kept)]
