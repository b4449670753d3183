"""A bound on the stack that a call of a kernel takes, for its header.

The C++ compiler lays out the frames. So this gives every local and every named value a place of
its own, where a compiler shares places and keeps most values in registers.
"""

from collections.abc import Sequence

from sureloop.emit.exports import Export
from sureloop.emit.statements import cell_count, fits_on_stack
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.foreign import routine_of
from sureloop.ir.nodes import Block
from sureloop.passes import Lowered

# The checks of a call and its wrapper, a failure's message, and the dynamic linker's first lookup.
_RUNTIME_BYTES = 36 << 10
_THREADS_BYTES = 1024 * 128  # a share of a loop for each of the most threads; see parallel.cc
_ROUTINE_BYTES = 96 << 10
_FRAME_BYTES, _LOOP_BYTES, _ALIGNMENT = 512, 32, 64


def stack_constant(export: Export, variants: Sequence[Lowered], is_serial: bool) -> list[str]:
    """Nothing for a kernel that recurses, which tests for room itself, or has foreign code."""
    needs = [_need(variant.function.body) for variant in variants]
    if None in needs:
        return []
    total = max(filter(None, needs)) + _RUNTIME_BYTES + _THREADS_BYTES * (not is_serial)
    return [
        f"/* Bytes of stack that suffice for {export.symbol}, where it is compiled with -O2. */",
        f"enum {{ {stack_name(export)} = {-(-total // 1024) * 1024} }};",
        "",
    ]


def stack_name(export: Export) -> str:
    return f"{export.symbol}_stack_size"


def _need(body: Block) -> int | None:
    frame, calls, widest = _FRAME_BYTES, [0], 0
    for statement in walk.statements(body):
        own = walk.all_expressions((walk.map_blocks(statement, lambda _: ()),))
        widest = max(widest, sum(_bytes(e) for e in own if isinstance(e, ir.Op)))
        match statement:
            case ir.Local(arrays):
                frame += sum(map(_local_bytes, arrays))
            case ir.Let(var):
                frame += _bytes(var)
            case ir.For():
                frame += _FRAME_BYTES if statement.work else _LOOP_BYTES
            case ir.Intrinsic() if routine_of(statement):
                calls.append(_ROUTINE_BYTES)
            case ir.Intrinsic(foreign=ir.Function()):
                return None
            case ir.Call(callee):
                if callee.recursion or (inner := _need(callee.body)) is None:
                    return None
                calls.append(inner)
    return frame + widest + max(calls)


def _bytes(value: ir.Expr | ir.Array) -> int:
    return max(value.type.bytes * value.type.lanes, 8)


def _local_bytes(array: ir.Array) -> int:
    if not array.shape:
        return _bytes(array)
    cells = cell_count(array) * array.type.bytes * array.type.lanes
    return _ALIGNMENT + cells * fits_on_stack(array)
