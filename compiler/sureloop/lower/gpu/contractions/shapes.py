"""The tiles that suit a contraction. The host picks among them, by the sizes of each call."""

from dataclasses import dataclass

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.operations import APPROXIMATE
from sureloop.lower.gpu.contractions.nest import Nest
from sureloop.lower.gpu.contractions.operands import Contraction
from sureloop.lower.gpu.contractions.scalars import can_fail
from sureloop.lower.gpu.contractions.tiles import Shape

_REGISTER_LIMIT = 224  # of a thread's 255, for what is counted below
_SHARED_BYTE_LIMIT = 96 << 10  # which every GPU from sm_80 on gives a block
_STEP_NODE_LIMIT = 1600  # in one step of all of a thread's cells
_UNROLLED_NODE_LIMIT = 12_000
_COSTLY = {*APPROXIMATE, "div", "floordiv", "mod", "fmod", "pow", "sqrt", "erf", "erfc"}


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


def carried_scalars(nest: Nest) -> list[ir.Array]:
    """Those whose values pass through the steps."""
    early, late = (
        {cell.array for cell in walk.cells(block)}
        for block in (nest.before + nest.step, nest.step + nest.after)
    )
    return [scalar for scalar in nest.scalars if scalar in early and scalar in late]


def tensor_shapes(capability: int) -> tuple[TensorShape, ...]:
    return _ON_WARPGROUPS if capability == 90 else _ON_WARPS


def register_shapes(contraction: Contraction) -> list[RegisterShape]:
    """At most three, since each is a kernel to compile: the two largest, and a small one."""
    fitting = [shape for shape in _IN_REGISTERS if _fits(shape, contraction)]
    small = next((shape for shape in fitting if shape.lanes[0] <= 32), None)
    larger = fitting[: fitting.index(small)] if small else []
    return [*larger[:2], small] if small else []


def is_unrolled(shape: RegisterShape, nest: Nest) -> bool:
    return _step_nodes(shape, nest) * shape.depth <= _UNROLLED_NODE_LIMIT


def _step_nodes(shape: RegisterShape, nest: Nest) -> int:
    """A guard's report, or a function of maths, is much code for one node."""
    parts = list(walk.all_expressions(nest.step))
    calls = sum(isinstance(e, ir.Op) and e.name in _COSTLY for e in parts)
    return shape.each[0] * shape.each[1] * (len(parts) + 30 * calls + 60 * can_fail(nest.step))


def _fits(shape: RegisterShape, contraction: Contraction) -> bool:
    (rows, columns), operands = shape.lanes, contraction.operands
    cell_bytes = sum(max(s.type.bytes, 4) for s in carried_scalars(contraction.nest))
    registers = shape.each[0] * shape.each[1] * cell_bytes // 4
    # A step that is more than a multiply-add keeps values between its operations.
    if sum(isinstance(e, ir.Op) for e in walk.all_expressions(contraction.nest.step)) > 2:
        registers += 2 * cell_bytes
    staged = 0
    for operand in operands:
        lanes, size = shape.lanes[operand.side], operand.var.type.bytes
        addresses = lanes * shape.depth // shape.threads
        registers += 2 * addresses + 2 * shape.each[operand.side] * size // 4
        staged += shape.stages * shape.depth * (lanes * size + 16)
    is_smallest = shape == _IN_REGISTERS[-1]
    return (
        registers <= _REGISTER_LIMIT
        and max(staged, rows * (columns + 4) * cell_bytes) <= _SHARED_BYTE_LIMIT
        and (is_smallest or _step_nodes(shape, contraction.nest) <= _STEP_NODE_LIMIT)
    )
