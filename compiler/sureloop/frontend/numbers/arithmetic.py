"""Python's and NumPy's operators on scalars: their result types, and their guards."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from sureloop.capture.snapshot import Options
from sureloop.frontend.building.conversions import make, select, within
from sureloop.frontend.numbers.complex_numbers import Complex
from sureloop.frontend.numbers.operands import Operands
from sureloop.frontend.numbers.scalar_surrogates import DifferentiatedComplex
from sureloop.ir import build, operations
from sureloop.ir import nodes as ir
from sureloop.ir.build import constant_of
from sureloop.ir.nodes import Expr
from sureloop.language.types import (
    BIG_INT,
    BOOL,
    F16,
    F32,
    F64,
    FLOAT,
    I64,
    INT,
    U64,
    Type,
    promote,
)

_BITWISE = ("and", "or", "xor")
_EXACT_IN_A_DOUBLE = 2**53
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


@dataclass(frozen=True)
class Arithmetic(Operands):
    """The operators, as they work at one place in the source."""

    @property
    def complex(self) -> Complex:
        return (DifferentiatedComplex if self.builder.derivative_order else Complex)(self)

    def with_options(self, options: Options) -> "Arithmetic":
        return Arithmetic(self.builder, options, self.at)

    def common_type(self, values: Sequence[Expr]) -> Type:
        return reduce(promote, (value.type for value in values))

    def binary(self, name: str, left: Expr, right: Expr) -> Expr:
        type = promote(left.type, right.type)
        if folded := _fold_unbounded(name, left, right):
            return folded
        if type.is_complex:
            return self.complex.binary(name, self.convert(left, type), self.convert(right, type))
        if type.is_bool and name not in _BITWISE:
            left, right = self.convert(left, type), self.convert(right, type)
            if not type.weak and name in ("add", "mul"):
                return make("or" if name == "add" else "and", (left, right), type)
            if not type.weak and name == "sub":
                raise self.mistyped("subtracts NumPy bools")
            type = INT if type.weak else Type("i", 8)
        if name == "div" and not type.is_float:
            return self._divide_integers(left, right, type)
        if type.is_float and name in (*_BITWISE, "shl", "shr"):
            raise self.mistyped(
                f"needs integers of a common type, not {left.type} and {right.type}"
            )
        is_whole = not right.type.is_float
        is_root = name == "pow" and right == ir.Const(0.5, FLOAT) and left.type.is_integer
        if is_root and self.builder.facts.is_natural(left):
            return make("sqrt", (self.convert(left, type),), type)
        left, right = self.convert(left, type), self.convert(right, type)
        if type.is_float:
            if name == "pow":
                return self._float_power(left, right, is_whole)
            loose = self.options.fast and name in ("add", "sub", "mul")
            return make(name, (left, right), type, loose=loose)
        return self._integer(name, left, right)

    def _integer(self, name: str, left: Expr, right: Expr) -> Expr:
        type, text = left.type, self.at.text
        overflow = self.overflow(type)
        if name in ("floordiv", "mod"):
            guard = self._guard(
                "division", f"{text} does not divide by zero", f"{text} divides by zero"
            )
            right = make("nonzero", (right,), type, guard)
            if name == "mod" or constant_of(right) not in (None, -1):
                overflow = None
        elif name in ("pow", "shl", "shr") and type.kind == "i":
            what = f"the {'power' if name == 'pow' else 'shift count'} in {text}"
            guard = self._guard("operand", f"{what} is not negative", f"{what} is negative")
            right = within(right, 0, type.highest, guard)
            if name == "shl" and not type.weak:
                overflow = ir.Guard("wrap", text, self.at)
        if name in (*_BITWISE, "shr"):
            overflow = None
        if name == "pow" and constant_of(right) == 2:
            name, left = "mul", self.builder.hold(left)
            right = left
        return make(name, (left, right), type, overflow)

    def overflow(self, type: Type) -> ir.Guard | None:
        if type.kind != "i":
            return None
        kind, text = "wrap" if self.options.wrap else "overflow", self.at.text
        return self._guard(kind, f"{text} does not overflow {type}", f"{text} overflows {type}")

    def _guard(self, kind: str, claim: str, fault: str) -> ir.Guard:
        return ir.Guard(kind, claim, self.at, fault=fault)

    def _divide_integers(self, left: Expr, right: Expr, type: Type) -> Expr:
        if type.weak:
            # Python rounds the exact quotient, where NumPy rounds the operands first.
            return make("ratio", (self.convert(left, INT), self.convert(right, INT)), FLOAT)
        return make("div", (self.convert(left, F64), self.convert(right, F64)), F64)

    def _float_power(self, base: Expr, power: Expr, is_whole: bool) -> Expr:
        type = base.type
        known = power.value if isinstance(power, ir.Const) else None
        if known == 2:
            base = self.builder.hold(base)
            return make("mul", (base, base), type, loose=self.options.fast)
        if known == -1:
            return make("div", (ir.Const(1.0, type), base), type)
        if type.weak and not is_whole and (known is None or known % 1):
            base, power = self.builder.hold(base), self.builder.hold(power)
            self._require_a_real_power(base, power)
        if known != 0.5:
            return make("pow", (base, power), type)
        # Unlike the root, the power is positive at -0.0 and at -inf.
        base, endless = self.builder.hold(base), ir.Const(math.inf, type)
        is_lowest = make("eq", (base, ir.Const(-math.inf, type)), BOOL)
        root = make("add", (make("sqrt", (base,), type), ir.Const(0.0, type)), type)
        return root if type.format == "float8_e4m3fn" else select(is_lowest, endless, root)

    def _require_a_real_power(self, base: Expr, power: Expr) -> None:
        """Python's own floats give a complex number where NumPy's give NaN."""
        is_complex = [
            make("lt", (base, ir.Const(0.0, FLOAT)), BOOL),
            make("isfinite", (base,), BOOL),
            make("lt", (make("floor", (power,), FLOAT), power), BOOL),
        ]
        text = self.at.text
        guard = self._guard("operand", f"{text} is real", f"{text} is a complex number")
        if build.FALSE not in is_complex:
            self.builder.emit(ir.Check(build.negate(build.all_of(is_complex)), guard))

    def unary(self, name: str, operand: Expr) -> Expr:
        type = operand.type
        if type.is_complex:
            return self.complex.function(name, operand)
        if type == BIG_INT and name in ("neg", "invert"):
            return self.unary(name, self.convert(operand, INT))
        if isinstance(operand, ir.Const) and type == INT and name != "pos":
            return ir.Const(operations.unbounded(name, [operand.value]), INT)
        if type.is_bool and not type.weak:
            if name in ("neg", "pos", "sign"):
                raise self.mistyped("takes the sign of a NumPy bool")
            return operand if name == "abs" else make("not", (operand,), type)
        if type.is_float and name == "invert":
            raise self.mistyped(f"needs an integer, not {type}")
        operand = self.convert(operand, INT if type.is_bool else type)
        if name == "pos":
            return operand
        guard = self.overflow(operand.type) if name in ("neg", "abs") else None
        return make(name, (operand,), operand.type, guard)

    def compare(self, name: str, left: Expr, right: Expr) -> Expr:
        type = promote(left.type, right.type)
        result = BOOL if type.weak else BOOL.strong
        if type.is_complex:
            return self.complex.compare(name, self.convert(left, type), self.convert(right, type))
        if left.type.is_integer and right.type.is_integer:
            return self._compare_integers(name, left, right, result)
        if type == FLOAT:
            left, right = self._exactly_a_float(left), self._exactly_a_float(right)
        return make(name, (self.convert(left, type), self.convert(right, type)), result)

    def _exactly_a_float(self, value: Expr) -> Expr:
        """Python compares an int with a float exactly, which a conversion does only up to 2**53."""
        is_int = value.type.weak and value.type.is_integer
        if not is_int or (isinstance(value, ir.Const) and _is_a_double(value.value)):
            return value
        what = f"the int in {self.at.text}"
        guard = self._guard("conversion", f"{what} is exact as a float", f"{what} is beyond 2**53")
        return within(self.convert(value, INT), -_EXACT_IN_A_DOUBLE, _EXACT_IN_A_DOUBLE, guard)

    def _compare_integers(self, name: str, left: Expr, right: Expr, result: Type) -> Expr:
        """Integers compare by value, whatever their types."""
        if isinstance(left, ir.Const) and isinstance(right, ir.Const):
            return ir.Const(operations.unbounded(name, [left.value, right.value]), result)
        type = _holds_both(left, right)
        if type:
            return make(name, (self.convert(left, type), self.convert(right, type)), result)
        if left.type.strong == U64:
            name, left, right = _MIRRORED[name], right, left
        signed, unsigned = self.builder.hold(self.convert(left, I64)), self.builder.hold(right)
        negative = make("lt", (signed, ir.Const(0, I64)), result)
        otherwise = make(name, (make("cast", (signed,), U64), self.convert(unsigned, U64)), result)
        return select(negative, ir.Const(name in ("lt", "le", "ne"), result), otherwise)

    def extreme(self, name: str, left: Expr, right: Expr) -> Expr:
        """Python's `min` or `max`, of operands of one type."""
        type, args = left.type, (left, right)
        if type.is_bool:
            return make("and" if name == "min" else "or", args, type)
        return make(name, args, type, loose=self.options.fast and type.is_float)

    def as_floats(self, *values: Expr) -> tuple[Expr, ...]:
        """The operands of a NumPy function that is defined on floats alone."""
        type = self.common_type(values)
        # Each integer counts by its own width: i16 with u16 gives f32, though they join as i32.
        bits = max((type if v.type.weak and v.type != BOOL else v.type).bits for v in values)
        self.require_real(type)
        type = type.strong if type.is_float else {8: F16, 16: F32}.get(bits, F64)
        return tuple(self.convert(value, type) for value in values)

    def require_real(self, type: Type) -> None:
        if type.is_complex:
            raise self.mistyped("is not supported on complex numbers")


def _is_a_double(value: float) -> bool:
    return abs(value) < 2**1023 and float(value) == value


def _holds_both(left: Expr, right: Expr) -> Type | None:
    """An integer type that holds every value of both operands, if there is one."""
    ends = [
        end
        for e in (left, right)
        for end in ((e.value,) if isinstance(e, ir.Const) else (e.type.lowest, e.type.highest))
    ]
    for type in (promote(left.type, right.type), I64, U64):
        if type.is_integer and type.lowest <= min(ends) and max(ends) <= type.highest:
            return type
    return None


def _fold_unbounded(name: str, left: Expr, right: Expr) -> Expr | None:
    """Constants such as `2**64 - 1` pass through values that no type holds."""
    a, b = constant_of(left), constant_of(right)
    if a is None or b is None or not left.type == right.type == INT or max(abs(a), abs(b)) >> 256:
        return None
    if name == "div":
        return ir.Const(a / b, FLOAT) if b else None
    if (name in ("floordiv", "mod") and b == 0) or (
        name in ("pow", "shl", "shr") and not 0 <= b < 128
    ):
        return None
    return ir.Const(operations.unbounded(name, [a, b]), INT)
