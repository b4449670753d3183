"""The rules of a cooperative region that its form alone decides."""

import math
from collections.abc import Iterator

from sureloop.check.facts import Fact
from sureloop.errors import Position
from sureloop.ir import build, cooperative, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Role, Stmt

THREAD_LIMIT = 1024
SHARED_BYTE_LIMIT = 99 * 1024  # what every GPU from compute capability 8.0 on can give a block
PRIVATE_BYTE_LIMIT = 16 * 1024

_CLAIMS = {
    "misplaced": ("uniform", "{} stands where it may"),
    "divergent": ("uniform", "every thread reaches {}"),
    "not-private": ("owner", "each thread uses only its own {}"),
    "block-limit": ("limit", "{} fits in a block"),
}
_SPLIT = (
    "end the loop over threads before it, start another after it, and keep values in sl.registers"
)


def refusal(code: str, what: str, at: Position | None, fault: str, fix: str) -> Fact:
    assert at
    kind, claim = _CLAIMS[code]
    return Fact(kind, "refuted", "type", claim.format(what), at, code, fix=fix, fault=fault)


def structure_facts(body: Block) -> list[Fact]:
    """Of a body with its callees in place."""
    facts = list(_outside(body))
    for region in cooperative.regions(body):
        assert region.position
        inside = cooperative.nest(region)[-1].body
        faults = [*_uniform(inside), *_scalars(inside, region.position), *_limits(region)]
        size, shared = cooperative.block_size(region), _shared_bytes(region)
        claims = {
            "uniform": "every thread reaches each barrier, wait and warp operation",
            "limit": f"{size} threads and {shared} bytes of shared memory fit in a block",
        }
        facts += faults or [
            Fact(k, "proved", "type", c, region.position) for k, c in claims.items()
        ]
    return facts


def _collective(statement: Stmt) -> tuple[str, Position | None] | None:
    """What it is and where, if it takes a block."""
    if cooperative.is_sync(statement):
        return f"sl.{statement.name}", statement.position
    if cooperative.is_dealt(statement):
        at = statement.position
        return at.text if at else "a loop", at
    if isinstance(statement, ir.Local):
        return next(((a.name, a.position) for a in statement.arrays if a.layout), None)
    return None


def _outside(block: Block) -> Iterator[Fact]:
    for statement in block:
        if found := _collective(statement):
            fault = f"{found[0]} is outside any loop over sl.blocks"
            yield refusal("misplaced", *found, fault, "move it into one")
        elif not cooperative.is_region(statement):
            for inner in walk.blocks(statement):
                yield from _outside(inner)


def _uniform(block: Block) -> Iterator[Fact]:
    for statement in block:
        if cooperative.is_region(statement):
            yield _nested(statement)
        elif cooperative.is_dealt(statement):
            yield from _dealt(statement)
        else:
            yield from _fragments_used((walk.map_blocks(statement, lambda _: ()),), None)
            for inner in walk.blocks(statement):
                yield from _uniform(inner)


def _nested(region: ir.For) -> Fact:
    fault = "a loop over sl.blocks is inside another"
    return refusal("misplaced", "sl.blocks", region.position, fault, "give one loop all the axes")


def _dealt(loop: ir.For) -> Iterator[Fact]:
    loops = cooperative.nest(loop)
    body = loops[-1].body
    if walk.escaping_labels(body):
        fault = "a thread leaves the loop early, which in Python stops the threads after it"
        yield refusal("divergent", "the loop's end", loop.position, fault, "use continue, or an if")
    yield from _inside_thread(body)
    if loop.role is not Role.PRODUCT:
        yield from _fragments_used(body, loops)


def _inside_thread(block: Block) -> Iterator[Fact]:
    for statement in block:
        is_copy = isinstance(statement, ir.For) and isinstance(statement.role, ir.Copy)
        if cooperative.is_region(statement):
            yield _nested(statement)
        elif not is_copy and (found := _collective(statement)):
            fault = f"{found[0]} takes the whole block, but stands in the code of one thread"
            fix = "make it before the loop" if isinstance(statement, ir.Local) else _SPLIT
            yield refusal("divergent", *found, fault, fix)
        else:
            for inner in walk.blocks(statement):
                yield from _inside_thread(inner)


def _fragments_used(block: Block, loops: list[ir.For] | None) -> Iterator[Fact]:
    own = loops and (loops[0].role, tuple(o.stop for o in loops), tuple(o.index for o in loops))
    for cell in walk.cells(block):
        array = cell.array
        if (
            isinstance(array.layout, ir.Fragments)
            and (array.layout, array.shape, cell.indices) != own
        ):
            fault = f"this cell of {array.name} may be in another thread's registers"
            fix = f"use {array.name}[i, j] in `for i, j in sl.threads({array.name})`"
            yield refusal("not-private", array.name, cell.position or array.position, fault, fix)


def _scalars(body: Block, at: Position) -> Iterator[Fact]:
    """A thread has its own copy of every variable, so it changes only those that it made."""
    own = {array for array in walk.declared_arrays(body) if not array.layout}
    inside = [s for s in walk.statements(body) if cooperative.is_dealt(s)]
    for loop in inside:
        uniform = own.difference(walk.declared_arrays(loop.body))
        for cell in _stores(loop.body):
            if cell.array in uniform:
                fault = f"{cell.array.name} outlives the thread that assigns it"
                fix = "keep a value for each thread in sl.registers, or one for all in sl.shared"
                yield refusal(
                    "not-private", cell.array.name, cell.position or loop.position, fault, fix
                )
    for cell in _stores(body):
        if not cell.indices and not cell.array.intent and cell.array not in own:
            fault = f"{cell.array.name} outlives the block that assigns it"
            fix = "give each block a cell of an array, and combine them after the loop"
            yield refusal("not-private", cell.array.name, cell.position or at, fault, fix)


def _stores(block: Block) -> list[ir.Load]:
    return [cell for statement in walk.statements(block) for cell in walk.targets(statement)]


def _shared_bytes(region: ir.For) -> int:
    arrays = walk.declared_arrays(region.body)
    return cooperative.shared_bytes(a for a in arrays if isinstance(a.layout, ir.Shared))


def _limits(region: ir.For) -> Iterator[Fact]:
    size, at = cooperative.block_size(region), region.position
    if size > THREAD_LIMIT:
        fault = f"a block needs {size} threads, and can have {THREAD_LIMIT}"
        yield refusal("block-limit", "every thread", at, fault, "give each thread more to do")
    if (shared := _shared_bytes(region)) > SHARED_BYTE_LIMIT:
        fault = f"a block needs {shared} bytes of shared memory, and can have {SHARED_BYTE_LIMIT}"
        yield refusal("block-limit", "shared memory", at, fault, "use smaller tiles")
    for array in walk.declared_arrays(region.body):
        if not isinstance(array.layout, ir.Shared) and _private_bytes(array) > PRIVATE_BYTE_LIMIT:
            fault = f"each thread may need over {PRIVATE_BYTE_LIMIT} bytes for {array.name}"
            fix = "give it a small constant shape, or make it before the loop over sl.blocks"
            yield refusal("block-limit", array.name, array.position or at, fault, fix)


def _private_bytes(array: ir.Array) -> float:
    lengths = map(build.constant_of, array.shape[array.layout == ir.Registers() :])
    cells = math.prod(math.inf if length is None else max(length, 1) for length in lengths)
    if isinstance(array.layout, ir.Fragments):
        cells /= cooperative.holders(array.layout)
    return cells * array.type.bytes
