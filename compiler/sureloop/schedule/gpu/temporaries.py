"""Chooses where device code's local arrays live: in a thread, in shared memory or on the heap."""

import math
from collections.abc import Iterator
from functools import partial, reduce

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import TASKS, is_loop, loops_in
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.schedule.gpu.extents import Extents

Shapes = dict[ir.Array, tuple[Expr, ...]]

_PRIVATE_BYTE_LIMIT, _SHARED_BYTE_LIMIT = 1024, 40 << 10
_BATCH_BYTES = 1 << 28  # of each temporary; more tasks than fit take turns


def needs_allocating(array: ir.Array) -> bool:
    return not array.shared and _bytes(array) > _PRIVATE_BYTE_LIMIT


def _bytes(array: ir.Array) -> float:
    lengths = [build.constant_of(length) for length in array.shape]
    return array.type.bytes * math.prod(math.inf if n is None else max(n, 1) for n in lengths)


def written_by_teams(block: Block) -> set[ir.Array]:
    """All that TEAM loops write, but for what each thread has to itself."""
    return {
        array
        for loop in loops_in(block, Mode.TEAM)
        for array in walk.written_arrays(loop.body)
        if array not in walk.declared_arrays(loop.body) and array not in dict(loop.reductions)
        if array.layout != ir.Registers()
    }


def is_device_code(statement: Stmt) -> bool:
    """Whether it could be one launch, and is none yet."""
    inside = walk.statements((statement,))
    launches = any(is_loop(s, *TASKS) or isinstance(s, ir.Launch) for s in inside)
    return is_loop(statement, *TASKS) or not launches


def for_shared_memory(tasks: ir.For) -> list[ir.Array]:
    together, room, found = written_by_teams(tasks.body), float(_SHARED_BYTE_LIMIT), []
    for array in dict.fromkeys(walk.declared_arrays(tasks.body)):
        if array.shape and array in together and _bytes(array) <= room:
            found.append(array)
            room -= max(_bytes(array), 128)
    return found


def to_hoist(statement: Stmt) -> list[ir.Array]:
    together = written_by_teams((statement,))
    declared = dict.fromkeys(walk.declared_arrays((statement,)))
    return [a for a in declared if needs_allocating(a) or (a in together and not a.shared)]


def largest_shapes(arrays: list[ir.Array], statement: Stmt) -> Iterator[Shapes]:
    """A branch or a value that may decide whether the size is reasonable stays outside."""
    extents, shapes = Extents(walk.statements((statement,))), {}
    for array in arrays:
        lengths = [bound for length in array.shape if (bound := extents.most(length))]
        if len(lengths) < len(array.shape) or not isinstance(statement, ir.For | ir.Forever):
            return
        shapes[array] = tuple(map(_not_negative, lengths))
    yield shapes


def _not_negative(length: Expr) -> Expr:
    value = build.constant_of(length)
    return build.op("max", length, 0) if value is None else build.integer(max(value, 0))


def tasks_that_fit(shapes: Shapes) -> Expr:
    def shared_among(room: Expr, length: Expr) -> Expr:
        return build.op("floordiv", room, build.op("max", length, 1))

    room = (
        reduce(shared_among, shape, build.integer(_BATCH_BYTES // a.type.bytes))
        for a, shape in shapes.items()
    )
    return reduce(partial(build.op, "min"), room)
