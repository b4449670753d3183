"""The IR's operations for Z3, at several levels. What a level leaves out is an unknown function."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import z3

from sureloop.ir.operations import CASTS
from sureloop.language.types import BOOL, I64, Type

Term = Any
_COMMUTING = ("add", "mul", "and", "or", "xor", "eq")
_LOGIC: dict[str, Callable[..., Term]] = {
    **dict.fromkeys(("both", "and"), z3.And),
    **dict.fromkeys(("either", "or"), z3.Or),
    "not": z3.Not,
    "xor": z3.Xor,
    "eq": operator.eq,
}
_PLAIN = {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "lt", "le", "eq")}
_ROUNDINGS = {"floor": z3.RTN, "ceil": z3.RTP, "trunc": z3.RTZ, "rint": z3.RNE}


class Opaque:
    """Knows only logic, and which operations commute. `facts` must be assumed with its terms."""

    floats_commute = True

    def __init__(self, context: Any) -> None:
        self.context, self.facts = context, list[Term]()
        self.converted: dict[int, Term] = {}  # by the id of the integer

    def sort(self, type: Type) -> Any:
        return z3.BoolSort(self.context) if type.is_bool else self._number_sort(type.strong)

    def _number_sort(self, type: Type) -> Any:
        return z3.DeclareSort(str(type), self.context)

    def unknown(self, name: str, args: Sequence[Term], sort: Any) -> Term:
        return z3.Function(name, *(arg.sort() for arg in args), sort)(*args)

    def constant(self, value: float, type: Type) -> Term:
        if type.is_bool:
            return z3.BoolVal(bool(value), self.context)
        if type.is_integer:
            return self.from_index(z3.IntVal(value, self.context), type)
        return self._float(float(value), type)

    def _float(self, value: float, type: Type) -> Term:
        return z3.Const(repr(value), self.sort(type))

    def from_index(self, index: Term, type: Type) -> Term:
        """From one of Z3's unbounded integers, which is in the type's range where it matters."""
        return self.unknown("bits", [index], self.sort(type))

    def to_index(self, value: Term, type: Type) -> Term:
        return self.unknown(f"index_{type.strong}", [value], z3.IntSort(self.context))

    def apply(self, name: str, args: Sequence[Term], operand: Type, result: Type) -> Term:
        if name == "select":
            return z3.If(*args)
        if name in ("gt", "ge"):
            return self.apply(name.replace("g", "l"), args[::-1], operand, result)
        if name == "ne":
            return z3.Not(self.apply("eq", args, operand, result))
        if name in ("min", "max"):  # Python's, which keep the first unless the second wins
            wins = self.apply("gt" if name == "max" else "lt", args[::-1], operand, BOOL)
            return z3.If(wins, args[1], args[0])
        if name in CASTS and operand.strong == result.strong:
            return args[0]
        if operand.is_bool and name in CASTS:
            return z3.If(args[0], self.constant(1, result), self.constant(0, result))
        if result.is_bool and name in CASTS:
            return self.apply("ne", [args[0], self.constant(0, operand)], operand, BOOL)
        if (operand.is_bool and name in _LOGIC) or (operand.is_integer and name == "eq"):
            return _LOGIC[name](*args)
        name = "cast" if name in CASTS else name
        known = None if operand.is_bool else self._known(name, args, operand, result)
        if known is not None:
            return known
        label = f"{name}_{operand.strong}_{result.strong}"
        term = self.unknown(label, args, self.sort(result))
        if name.removeprefix("loose_") in _COMMUTING and (
            self.floats_commute or not result.is_float
        ):
            self.facts.append(term == self.unknown(label, args[::-1], term.sort()))
        return term

    def _known(self, name: str, args: Sequence[Term], operand: Type, result: Type) -> Term | None:
        return None

    def fails(self, name: str, args: Sequence[Term], operand: Type, result: Type) -> Term:
        if name == "nonzero":
            return self.apply("eq", [args[0], self.constant(0, operand)], operand, BOOL)
        if name == "within":
            ends = [args[1], args[0]], [args[0], args[2]]
            return z3.Not(z3.And([self.apply("le", pair, operand, BOOL) for pair in ends]))
        label = f"fails_{name}_{operand.strong}_{result.strong}"
        term = self.unknown(label, args, self.sort(BOOL))
        if name in _COMMUTING:
            self.facts.append(term == self.unknown(label, args[::-1], term.sort()))
        return term


class SignedNans(Opaque):
    """For programs that may read a NaN's sign, which depends on the order of operands."""

    floats_commute = False


class Unrounded(Opaque):
    """Bit-vectors and IEEE floats, but none of the operations that round."""

    def _number_sort(self, type: Type) -> Any:
        if type.is_integer:
            return z3.BitVecSort(type.bits, self.context)
        return (z3.Float32 if type.bits == 32 else z3.Float64)(self.context)

    def _float(self, value: float, type: Type) -> Term:
        bits = int(type.dtype.type(value).view(f"u{type.bytes}"))
        return z3.fpBVToFP(
            z3.BitVecVal(bits, type.bits, self.context), self.sort(type), self.context
        )

    def from_index(self, index: Term, type: Type) -> Term:
        if z3.is_int_value(index := z3.simplify(index)):
            return z3.BitVecVal(index.as_long(), type.bits, self.context)
        bits = self.converted[index.get_id()] = self.unknown("bits", [index], self.sort(I64))
        self.facts.append(z3.Implies(index == 0, bits == 0))
        return _resized(bits, I64, type.bits)

    def _known(self, name: str, args: Sequence[Term], operand: Type, result: Type) -> Term | None:
        if operand.is_integer and (result.is_integer or result.is_bool):
            return _on_bits(name, args, operand, result)
        return self._on_floats(name, args, operand, result)

    def _on_floats(self, name: str, args: Sequence[Term], operand: Type, to: Type) -> Term | None:
        a, b, context = args[0], args[-1], self.context
        if operand.is_integer:
            return None
        if name in ("minimum", "maximum"):
            # Of two zeros, NumPy keeps the one that the processor does.
            takes_last = self.unknown(f"tie_{name}_{operand.strong}", args, self.sort(BOOL))
            is_tie = z3.And(z3.fpIsZero(a, context), z3.fpIsZero(b, context))
            plain = self.apply(name[:3], args, operand, to)
            return z3.If(z3.Or(z3.fpIsNaN(b, context), z3.And(is_tie, takes_last)), b, plain)
        if name == "isfinite":
            return z3.Not(z3.Or(z3.fpIsNaN(a, context), z3.fpIsInf(a, context)))
        exact = {"neg": z3.fpNeg, "abs": z3.fpAbs, "isnan": z3.fpIsNaN, "isinf": z3.fpIsInf}
        exact |= {"lt": z3.fpLT, "le": z3.fpLEQ, "eq": z3.fpEQ}
        return exact[name](*args, context) if name in exact else None

    def fails(self, name: str, args: Sequence[Term], operand: Type, result: Type) -> Term:
        is_integer = operand.is_integer and result.is_integer
        if not is_integer or name not in (*CASTS, "add", "sub", "mul", "neg", "abs", "floordiv"):
            return super().fails(name, args, operand, result)
        wide = Type("i", max(operand.bits, result.bits) * (2 if name == "mul" else 1) + 2)
        parts = [_resized(arg, operand, wide.bits) for arg in args]
        whole = parts[0] if name in CASTS else _on_bits(name, parts, wide, wide)
        return _resized(_resized(whole, wide, result.bits), result, wide.bits) != whole


class Exact(Unrounded):
    def from_index(self, index: Term, type: Type) -> Term:
        bits = super().from_index(index, type)
        self.facts.append(bits == z3.Int2BV(index, type.bits))
        return bits

    def to_index(self, value: Term, type: Type) -> Term:
        return z3.BV2Int(value, type.kind == "i")

    def _on_floats(self, name: str, args: Sequence[Term], operand: Type, to: Type) -> Term | None:
        context, nearest = self.context, z3.RNE(self.context)
        if name == "cast" and to.is_float:
            convert = {"f": z3.fpFPToFP, "i": z3.fpSignedToFP, "u": z3.fpUnsignedToFP}
            return convert[operand.kind](nearest, args[0], self.sort(to), context)
        rounded = {"add": z3.fpAdd, "sub": z3.fpSub, "mul": z3.fpMul, "div": z3.fpDiv}
        if operand.is_float and name in (rounded := rounded | {"sqrt": z3.fpSqrt}):
            return rounded[name](nearest, *args, context)
        if operand.is_float and name in _ROUNDINGS:
            return z3.fpRoundToIntegral(_ROUNDINGS[name](context), args[0], context)
        return super()._on_floats(name, args, operand, to)


class Real(Unrounded):
    """Floats are real numbers. An infinity or a NaN is an unknown one, and so is x / 0."""

    def _number_sort(self, type: Type) -> Any:
        return z3.RealSort(self.context) if type.is_float else super()._number_sort(type)

    def _float(self, value: float, type: Type) -> Term:
        if not math.isfinite(value):
            return z3.Real(repr(value), self.context)
        return z3.RealVal(str(Fraction(value)), self.context)

    def _on_floats(self, name: str, args: Sequence[Term], operand: Type, to: Type) -> Term | None:
        a, b = args[0], args[-1]
        if operand.is_integer:
            return (
                self.unknown(f"real_{operand.strong}", args, self.sort(to))
                if name == "cast"
                else None
            )
        if name in ("minimum", "maximum"):
            return self.apply(name[:3], args, operand, to)
        if name == "div":
            inverse = self.unknown("inverse", [b], b.sort())
            self.facts.append(z3.Implies(b != 0, inverse * b == 1))
            return a * inverse
        if name == "abs":
            return z3.If(a < 0, -a, a)
        if name == "cast" and to.is_float:
            return a
        return _PLAIN[name](*args) if name in _PLAIN else None


def _resized(bits: Term, type: Type, width: int) -> Term:
    if width <= type.bits:
        return z3.Extract(width - 1, 0, bits)
    return (z3.SignExt if type.kind == "i" else z3.ZeroExt)(width - type.bits, bits)


def _on_bits(name: str, args: Sequence[Term], operand: Type, result: Type) -> Term | None:
    a, b, is_signed = args[0], args[-1], operand.kind == "i"
    less = operator.lt if is_signed else z3.ULT
    zero = z3.BitVecVal(0, operand.bits, a.ctx)

    def quotient() -> Term:
        is_above = z3.And(z3.SRem(a, b) != 0, (a < 0) != (b < 0))
        return z3.If(is_above, a / b - 1, a / b) if is_signed else z3.UDiv(a, b)

    rules: dict[str, Callable[[], Term]] = {
        "cast": lambda: _resized(a, operand, result.bits),
        "lt": lambda: less(a, b),
        "le": lambda: z3.Not(less(b, a)),
        "and": lambda: a & b,
        "or": lambda: a | b,
        "xor": lambda: a ^ b,
        "invert": lambda: ~a,
        "shl": lambda: a << b,
        "shr": lambda: a >> b if is_signed else z3.LShR(a, b),
        "abs": lambda: z3.If(less(a, zero), -a, a),
        "sign": lambda: z3.If(less(a, zero), zero - 1, z3.If(a == 0, zero, zero + 1)),
        "minimum": lambda: z3.If(less(b, a), b, a),
        "maximum": lambda: z3.If(less(a, b), b, a),
        "floordiv": lambda: z3.If(b == 0, zero, quotient()),
        "mod": lambda: z3.If(b == 0, zero, a % b if is_signed else z3.URem(a, b)),
    }
    return rules[name]() if name in rules else _PLAIN[name](*args) if name in _PLAIN else None
