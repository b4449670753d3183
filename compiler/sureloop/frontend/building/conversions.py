"""Conversions between scalar types, and the making of operations."""

from sureloop.errors import Position, refusal
from sureloop.ir import nodes as ir
from sureloop.ir import operations
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, FLOAT, INT, Type

_ZERO = ir.Const(0.0, FLOAT)


def make(
    name: str,
    args: tuple[Expr, ...],
    type: Type,
    guard: ir.Guard | None = None,
    loose: bool = False,
) -> Expr:
    """An operation, or its value if that is already known."""
    values = [arg.value for arg in args if isinstance(arg, ir.Const)]
    if len(values) == len(args):
        try:
            raises = bool(guard and guard.raises)
            return ir.Const(operations.apply(name, values, args[0].type, type, raises), type)
        except operations.Failure:
            pass  # the checker refutes it, if it can be reached
    return ir.Op(name, args, type, guard, loose)


def within(value: Expr, low: Expr | int, high: Expr | int, guard: ir.Guard) -> Expr:
    """`value`, which must lie between two bounds or on one of them."""
    bounds = [ir.Const(b, value.type) if isinstance(b, int) else b for b in (low, high)]
    return make("within", (value, *bounds), value.type, guard)


def select(condition: Expr, chosen: Expr, other: Expr) -> Expr:
    if isinstance(condition, ir.Const):
        return chosen if condition.value else other
    return ir.Op("select", (condition, chosen, other), chosen.type)


def literal(value: complex, type: Type) -> Expr:
    if type.is_complex:
        return pair(*(ir.Const(float(side), type.stored) for side in (value.real, value.imag)))
    return ir.Const(value, type)  # type: ignore[arg-type]


def pair(real: Expr, imag: Expr) -> Expr:
    return ir.Op("complex", (real, imag), Type("c", 2 * real.type.bits, real.type.weak))


def part(value: Expr, which: int) -> Expr:
    """The real part of a complex value, or with 1 the imaginary part."""
    match value:
        case ir.Op("complex", parts):
            return parts[which]
        case ir.Op("select", (condition, chosen, other)):
            return select(condition, part(chosen, which), part(other, which))
    return ir.Op(("real", "imag")[which], (value,), value.type.stored)


def truth(value: Expr) -> Expr:
    if value.type.is_bool:
        return value
    if value.type.is_complex:
        return make("or", (truth(part(value, 0)), truth(part(value, 1))), BOOL)
    return make("ne", (value, ir.Const(0.0 if value.type.is_float else 0, value.type)), BOOL)


def convert(value: Expr, to: Type, at: Position, *, wraps: bool = False) -> Expr:
    """Convert as a store does, or with `wraps` as an explicit cast between NumPy integers does."""
    source = value.type
    if to.is_complex and source != to:
        parts = [part(value, 0), part(value, 1)] if source.is_complex else [value, _ZERO]
        return pair(*(convert(side, to.stored, at) for side in parts))
    if source.is_complex and not to.is_complex and not to.is_bool:
        message = f"{at.text} would drop the imaginary part of a complex number"
        raise refusal("wrong-type", message, at, "take .real, .imag or abs() first")
    if (
        isinstance(value, ir.Const)
        and source == INT
        and not INT.lowest <= value.value <= INT.highest
    ):
        return _huge_constant(int(value.value), to, at)
    if source == to:
        return value
    if to.is_bool:
        value = truth(value)
    elif to.is_float and source.weak and source.is_integer:
        # NumPy takes a Python integer through a double.
        value = make("cast", (value,), FLOAT) if to.bits < 64 else value
    elif to.is_integer:
        fault = f"a value in {at.text} does not fit in {to}"
        guard = ir.Guard("conversion", f"{at.text} fits in {to}", at, fault=fault)
        if source.is_float:
            return make("cast", (value,), to, guard)
        narrows = source.lowest < to.lowest or source.highest > to.highest
        if narrows and (source.weak or to.weak or not wraps):
            low, high = max(source.lowest, to.lowest), min(source.highest, to.highest)
            value = within(value, low, high, guard)
    return value if value.type == to else make("cast", (value,), to)


def _huge_constant(value: int, to: Type, at: Position) -> Expr:
    if to.is_float and abs(value) < 2**1023:
        return make("cast", (ir.Const(float(value), FLOAT),), to)
    if to.is_integer and to.lowest <= value <= to.highest:
        return ir.Const(value, to)
    message = f"a constant in {at.text} does not fit in {to}"
    raise refusal("integer-too-large", message, at, "use a float, or u64 arithmetic")
