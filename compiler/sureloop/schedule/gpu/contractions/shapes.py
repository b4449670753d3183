"""The tiles that suit a contraction. The host picks among them, by the sizes of each call."""

from collections.abc import Sequence
from dataclasses import dataclass

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block
from sureloop.ir.operations import APPROXIMATE

_REGISTER_LIMIT = 224  # of a thread's 255, for what is counted below
_SHARED_BYTE_LIMIT = 96 << 10  # which every GPU from sm_80 on gives a block
_STEP_NODE_LIMIT = 1600  # in one step of all of a thread's cells
_UNROLLED_NODE_LIMIT = 12_000
_COSTLY = {*APPROXIMATE, "div", "floordiv", "mod", "fmod", "pow", "sqrt", "erf", "erfc"}


@dataclass(frozen=True)
class Shape:
    """A tile's rows and columns. `speed` is a percentage of the best shape's, on a full GPU."""

    lanes: tuple[int, int]
    threads: int
    speed: int


@dataclass(frozen=True)
class Work:
    """One cell's step, the scalars that it carries, and each operand's side and bytes."""

    step: Block
    can_fail: bool
    carried: Sequence[ir.Array]
    operands: Sequence[tuple[int, int]]


@dataclass(frozen=True)
class RegisterShape(Shape):
    """A thread has `each` rows and columns. A slice has `depth` steps."""

    each: tuple[int, int]
    depth: int
    stages: int = 4


@dataclass(frozen=True)
class TensorShape(Shape):
    stages: int


_IN_REGISTERS = (
    RegisterShape((128, 128), 128, 100, (8, 16), 8),
    RegisterShape((64, 128), 128, 90, (8, 8), 8),
    RegisterShape((64, 64), 128, 70, (4, 8), 8),
    RegisterShape((32, 32), 64, 45, (4, 4), 8),
    RegisterShape((16, 32), 128, 20, (2, 2), 8),
)
_ON_WARPGROUPS = (
    TensorShape((128, 256), 256, 100, 4),
    TensorShape((128, 128), 256, 78, 5),
    TensorShape((64, 64), 128, 40, 6),
)
_ON_WARPS = (TensorShape((128, 128), 128, 100, 3), TensorShape((64, 64), 128, 55, 4))


def tensor_shapes(capability: int) -> tuple[TensorShape, ...]:
    return _ON_WARPGROUPS if capability == 90 else _ON_WARPS


def register_shapes(work: Work) -> list[RegisterShape]:
    """At most three, since each is a kernel to compile: the two largest, and a small one."""
    fitting = [shape for shape in _IN_REGISTERS if _fits(shape, work)]
    small = next((shape for shape in fitting if shape.lanes[0] <= 32), None)
    larger = fitting[: fitting.index(small)] if small else []
    return [*larger[:2], small] if small else []


def is_unrolled(shape: RegisterShape, work: Work) -> bool:
    return _step_nodes(shape, work) * shape.depth <= _UNROLLED_NODE_LIMIT


def _step_nodes(shape: RegisterShape, work: Work) -> int:
    """A guard's report, or a function of maths, is much code for one node."""
    parts = list(walk.all_expressions(work.step))
    calls = sum(isinstance(e, ir.Op) and e.name in _COSTLY for e in parts)
    return shape.each[0] * shape.each[1] * (len(parts) + 30 * calls + 60 * work.can_fail)


def _fits(shape: RegisterShape, work: Work) -> bool:
    rows, columns = shape.lanes
    cell_bytes = sum(max(s.type.bytes, 4) for s in work.carried)
    registers = shape.each[0] * shape.each[1] * cell_bytes // 4
    # A step that is more than a multiply-add keeps values between its operations.
    if sum(isinstance(e, ir.Op) for e in walk.all_expressions(work.step)) > 2:
        registers += 2 * cell_bytes
    staged = 0
    for side, size in work.operands:
        lanes = shape.lanes[side]
        addresses = lanes * shape.depth // shape.threads
        registers += 2 * addresses + 2 * shape.each[side] * size // 4
        staged += shape.stages * shape.depth * (lanes * size + 16)
    is_smallest = shape == _IN_REGISTERS[-1]
    return (
        registers <= _REGISTER_LIMIT
        and max(staged, rows * (columns + 4) * cell_bytes) <= _SHARED_BYTE_LIMIT
        and (is_smallest or _step_nodes(shape, work) <= _STEP_NODE_LIMIT)
    )
