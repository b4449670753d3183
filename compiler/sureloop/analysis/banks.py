"""Counts the bank conflicts of a lowered launch, from the addresses that its first warp computes.

It is a sample: the first block, the first iterations of each loop, and one value for every size.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sureloop.ir import build, operations, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.cooperative import WARP

_BANKS, _BANK_BYTES = 32, 4
_SAMPLED_TRIPS, _SAMPLED_SIZE = 4, 4096
_LINE_BYTES = 16  # of a square for tensor cores
# Lowering's operations for numbers that are not negative.
_PLAIN = {"div": "floordiv", "cuda_tiles::quotient": "floordiv", "cuda_tiles::remainder": "mod"}

Lanes = list[int | None]  # a value for each lane, or None where it depends on data


@dataclass(frozen=True)
class SharedAccess:
    """`ways` is the most words that one bank must serve at once, so 1 is best. None is unknown."""

    array: str
    line: int | None
    does: str
    bytes: int | None
    ways: int | None


def shared_accesses(launch: ir.Launch) -> list[SharedAccess]:
    warp = _Warp(launch)
    warp.run(launch.body, list(range(WARP)))
    worst: dict[object, SharedAccess] = {}
    for access in sorted(warp.found, key=lambda each: (each.line or 0, each.ways or 0)):
        worst[access.array, access.line, access.does, access.ways is None] = access
    return list(worst.values())


def conflict_ways(addresses: dict[int, int], width: int) -> int:
    """Of byte addresses by lane. Wide accesses are served half or a quarter of a warp at a time."""
    at_once = _BANKS * _BANK_BYTES // max(width, _BANK_BYTES)
    words: dict[object, set[int]] = {}
    for lane, address in addresses.items():
        for word in range(address // _BANK_BYTES, (address + width - 1) // _BANK_BYTES + 1):
            words.setdefault((lane // at_once, word % _BANKS), set()).add(word)
    return max(map(len, words.values()))


class _Warp:
    def __init__(self, launch: ir.Launch) -> None:
        width = build.constant_of(launch.threads[0]) or launch.limit
        self.shape = width, launch.limit // width
        self.values: dict[ir.Var | ir.Array, Lanes] = {
            count: [length] * WARP
            for count, length in zip(launch.threads, self.shape, strict=True)
            if isinstance(count, ir.Var)
        }
        self.found: list[SharedAccess] = []

    def value(self, expr: Expr, lane: int) -> int | None:
        match expr:
            case _ if expr.type.is_float:
                return None
            case ir.Const(value):
                return int(value)
            case ir.Var():
                return self.values[expr][lane] if expr in self.values else _SAMPLED_SIZE
            case ir.Load(array):
                return self.values[array][lane] if array in self.values else None
            case ir.Op("cuda_block"):
                return 0
            case ir.Op("cuda_threads", (ir.Const(axis),)):
                return self.shape[int(axis)]
            case ir.Op("cuda_thread", (ir.Const(axis),)):
                return lane // self.shape[0] if axis else lane % self.shape[0]
        name, values = _PLAIN.get(expr.name, expr.name), [self.value(a, lane) for a in expr.args]
        if not values or None in values or not operations.is_defined(name, expr.args[0].type):
            return None
        return int(operations.apply(name, values, expr.args[0].type, expr.type, guarded=False))

    def lanes(self, expr: Expr) -> Lanes:
        return [self.value(expr, lane) for lane in range(WARP)]

    def run(self, block: Block, active: list[int]) -> None:
        for statement in block:
            for cell, does, width in _uses(statement):
                self.note(cell, does, width, active)
            self.enter(statement, active)

    def enter(self, statement: Stmt, active: list[int]) -> None:
        match statement:
            case ir.Let(var, value):
                self.values[var] = self.lanes(value)
            case ir.Store(ir.Load(array, ()), value):
                self.values[array] = self.lanes(value)
            case ir.If(condition, then, otherwise):
                holds = self.lanes(condition)
                self.run(then, [lane for lane in active if holds[lane] != 0] or active)
                # The other branch of a copy is for the source's edges.
                if not any(map(_tests_a_run, walk.subexpressions(condition))):
                    self.run(otherwise, [lane for lane in active if not holds[lane]] or active)
                return
            case ir.For(index, start, stop, body) if any(c.array.shared for c in walk.cells(body)):
                for trip in range(_SAMPLED_TRIPS):
                    self.values[index] = self.lanes(build.add(start, trip * statement.step))
                    goes = self.lanes(build.compare("lt", index, stop))
                    going = [lane for lane in active if goes[lane] != 0]
                    if going or not trip:
                        self.run(body, going or active)
                return
            case ir.For(body=body):
                self.values |= dict.fromkeys(walk.written_arrays(body), [None] * WARP)
                return
        for inner in walk.blocks(statement):
            self.run(inner, active)

    def note(self, cell: ir.Load, does: str, width: int | None, active: list[int]) -> None:
        if cell.array.shared:
            places = self.lanes(cell.indices[0])
            known = {n: at * cell.type.bytes for n in active if (at := places[n]) is not None}
            ways = conflict_ways(known, width) if width and len(known) == len(active) else None
            line = cell.position.line if cell.position else None
            self.found.append(SharedAccess(cell.array.name, line, does, width, ways))


def _tests_a_run(expr: Expr) -> bool:
    return isinstance(expr, ir.Op) and expr.name.startswith("cuda_is_run")


def _uses(statement: Stmt) -> Iterator[tuple[ir.Load, str, int | None]]:
    """Each cell, with what is done there and to how many bytes."""
    parts = list(walk.subexpressions(*walk.expressions(statement)))
    pointed = [e.args[0] for e in parts if isinstance(e, ir.Op) and e.name == "address"]
    written = walk.targets(statement)
    for cell in [*(e for e in parts if isinstance(e, ir.Load)), *written]:
        if cell not in pointed:
            does = "update" if isinstance(statement, ir.Atomic) else "write"
            is_written = any(cell is target for target in written)
            yield cell, does if is_written else "read", cell.type.bytes
        elif isinstance(statement, ir.Intrinsic):
            yield cell, *_use_by(statement, cell)


def _use_by(call: ir.Intrinsic, cell: ir.Load) -> tuple[str, int | None]:
    if copy := re.fullmatch(r"copy_async<(\d+)>", call.name):
        return "copy", int(copy[1])
    if call.name.startswith("tiles::copy_cells"):
        return "copy", cell.type.bytes
    if call.name in ("load", "store"):
        return "read" if call.name == "load" else "write", (len(call.args) - 1) * cell.type.bytes
    return ("read", _LINE_BYTES) if call.name.startswith("fragments::load") else ("use", None)
