"""The operations that only lowering makes, and what they compute. A vector is a tuple of lanes.

Any operation of `operations.py` may also take vectors, and then works lane by lane.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from sureloop.ir import nodes as ir
from sureloop.ir import operations
from sureloop.language.types import Type

# They wrap a vector's index. `masked` has the lanes that are on, and `streamed` is only a hint.
ADDRESSING = ("masked", "streamed")
_TARGETS = {f"fits_{kind}{bits}": Type(kind, bits) for kind in "iu" for bits in (8, 16, 32, 64)}
_ACROSS_LANES: dict[str, Callable[..., Any]] = {
    "any": lambda lanes, mask: any(mask),
    "first_of": lambda lanes, values, mask: values[mask.index(True)],
    "ramp": lambda lanes, base, stride: [base + lane * stride for lane in range(lanes)],
    "shift_in": lambda lanes, low, high, count: (low + high)[count : count + lanes],
    "splat": lambda lanes, value: [value] * lanes,
    "stretch": lambda lanes, origin, start, factor: [
        origin + (start + lane) // factor for lane in range(lanes)
    ],
}


def is_across_lanes(name: str) -> bool:
    return name in _ACROSS_LANES or name.startswith("reduce_")


def is_test(name: str) -> bool:
    """Whether it tells if a guard would fail, or hold."""
    return name in _TARGETS or name.endswith("_overflows")


def apply(op: ir.Op, values: list[Any]) -> Any:
    """No guard is left to fail, so integers wrap."""
    name, operand, result = op.name, op.args[0].type.scalar, op.type.scalar
    if name.startswith("reduce_"):
        return _reduced(name.removeprefix("reduce_"), values[0], result)
    if name in _ACROSS_LANES:
        found = _ACROSS_LANES[name](op.type.lanes, *values)
        if op.type.lanes == 1:
            return found
        return tuple(_fitted(lane, result) for lane in found)
    if op.type.lanes == 1:
        return _in_one_lane(name, values, operand, result)
    vectors = (value if isinstance(value, tuple) else (value,) * op.type.lanes for value in values)
    lanes = zip(*vectors, strict=True)
    return tuple(_in_one_lane(name, list(lane), operand, result) for lane in lanes)


def _fitted(value: Any, type: Type) -> Any:
    return operations.apply("cast", [value], type, type, False) if type.is_integer else value


def _reduced(name: str, vector: tuple[Any, ...], type: Type) -> Any:
    """The low half joins the high half, until one lane is left."""
    while half := len(vector) // 2:
        pairs = zip(vector[:half], vector[half:], strict=True)
        vector = tuple(_in_one_lane(name, list(pair), type, type) for pair in pairs)
    return vector[0]


def _in_one_lane(name: str, values: list[Any], operand: Type, result: Type) -> Any:
    if name in ("select", "blend"):
        return values[1] if values[0] else values[2]
    if name == "fma":
        return _fused(result, *values)
    if name in ("pow", "shl", "shr") and operand.is_integer and values[1] < 0:
        return result.lowest  # the lane is off, or its guard has failed
    if name in _TARGETS:
        return not fails("cast", values, operand, _TARGETS[name])
    if is_test(name):
        return fails(name.removesuffix("_overflows"), values, operand, operand)
    return operations.apply(name, values, operand, result, guarded=False)


def fails(name: str, values: list[Any], operand: Type, result: Type) -> bool:
    """Whether the operation would, if it had a guard."""
    if name in ("pow", "shl") and values[1] < 0:
        return False
    try:
        operations.apply(name, values, operand, result, guarded=True)
    except operations.Failure:
        return True
    return False


def _fused(type: Type, a: float, b: float, c: float) -> Any:
    """An f32 result is rounded twice, which a loose operation allows."""
    total = a * b + c
    if math.isfinite(total) and (exact := Fraction(a) * Fraction(b) + Fraction(c)):
        total = float(exact)
    return operations.apply("cast", [total], type, type, guarded=False)
