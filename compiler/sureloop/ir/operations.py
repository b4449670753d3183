"""Every operation of the IR: how many operands it takes, what it computes and when it fails.

Operands have one type, but for `select`'s condition and the casts. Unsigned arithmetic and casts
between integers wrap. Signed arithmetic has a guard unless it cannot overflow.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from sureloop.language.types import F16, FROM_ML_DTYPES, Type

Number = bool | int | float

COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
PREDICATES = (*COMPARISONS, "isnan", "isinf", "isfinite")
LAZY = ("both", "either", "select")  # evaluate only the operands that they need
CASTS = ("cast",)
REQUIREMENTS = ("within", "nonzero")  # give their first operand, if it passes

# Within a documented number of ulps. The values are NumPy's names.
APPROXIMATE = {
    **{name: name for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "hypot")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
}

# Between f32 and the bits of a narrower float.
_NARROW = {str(type): type for type in (F16, *FROM_ML_DTYPES)}
_ENCODERS = {f"encode_{name}": type for name, type in _NARROW.items()}
_DECODERS = {f"decode_{name}": type for name, type in _NARROW.items()}
CHANGE_TYPE = (*CASTS, *_ENCODERS, *_DECODERS, "ratio", "float_bits", "bits_float", "round_to_odd")


def _encode(type: Type, value: Any) -> Any:
    return np.asarray(value).astype(type.dtype).view(type.stored.dtype).item()


def _decode(type: Type, bits: int) -> float:
    return float(np.array(bits, type.stored.dtype).view(type.dtype).astype(np.float32))


def _round_to_odd(value: Any) -> Any:
    """To f32, in such a way that rounding it further is like rounding the f64."""
    near = np.float32(value)
    if near == value or np.isnan(value):
        return near
    return np.uint32(near.view(np.uint32) - (abs(near) > abs(value)) | 1).view(np.float32)


_ANY_TYPE: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in (*COMPARISONS, "add", "sub", "mul", "neg", "abs")},
    "min": min,
    "max": max,
    "not": operator.not_,
    "both": lambda a, b: a and b,
    "either": lambda a, b: a or b,
    "select": lambda condition, a, b: a if condition else b,
    "within": lambda value, low, high: value,
    "nonzero": lambda value: value,
}

_INTEGER: dict[str, Callable[..., Any]] = {
    **_ANY_TYPE,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    # Past 64 bits only the low bits and the fact of overflow matter.
    "pow": lambda a, b: a**b if b < 128 or abs(a) < 2 else pow(a, b, 1 << 64) + (1 << 128),
    "shl": lambda a, b: a << min(b, 128),
    "shr": lambda a, b: a >> min(b, 128),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "invert": operator.invert,
    "minimum": min,
    "maximum": max,
    "sign": lambda a: (a > 0) - (a < 0),
    **{name: partial(_decode, type) for name, type in _DECODERS.items()},
    "ratio": lambda a, b: float(Fraction(a, b)) if a and b else np.float64(a) / b,
}

_FLOAT: dict[str, Callable[..., Any]] = {
    **_ANY_TYPE,
    **{name: getattr(np, numpy_name) for name, numpy_name in APPROXIMATE.items()},
    **{name: getattr(np, name) for name in ("sqrt", "floor", "ceil", "trunc", "rint", "sign")},
    **{name: getattr(np, name) for name in ("minimum", "maximum", "copysign", "fmod", "mod")},
    **{name: getattr(np, name) for name in ("isnan", "isinf", "isfinite")},
    "div": operator.truediv,
    "floordiv": np.floor_divide,
    "pow": np.power,
    **{name: partial(_encode, type) for name, type in _ENCODERS.items()},
    "round_to_odd": _round_to_odd,
    "float_bits": lambda value: value.view(f"i{value.itemsize}").item(),
    "erf": math.erf,
    "erfc": math.erfc,
}


class Failure(Exception):
    """An operation's guard does not hold."""


def is_defined(name: str, operand: Type) -> bool:
    return name in (*CASTS, "bits_float") or name in (_FLOAT if operand.is_float else _INTEGER)


def apply(name: str, values: list[Any], operand: Type, result: Type, guarded: bool) -> Number:
    """Values are Python's own numbers, each one exactly representable in its IR type."""
    if guarded and name == "within" and not values[1] <= values[0] <= values[2]:
        raise Failure
    if guarded and name == "nonzero" and values[0] == 0:
        raise Failure
    if not operand.is_float and not result.is_float and name not in CASTS:
        return _narrow(_INTEGER[name](*values), result, guarded)
    with np.errstate(all="ignore"):
        if name == "bits_float":
            return float(operand.dtype.type(values[0]).view(result.dtype))
        if name in CASTS:
            return _narrow(values[0], result, guarded)
        if operand.is_float:
            value = _FLOAT[name](*map(operand.dtype.type, values))
        else:
            value = _INTEGER[name](*values)
        return _narrow(value, result, guarded)


def on_integers(name: str) -> Callable[..., Any]:
    return _INTEGER[name]


def unbounded(name: str, values: list[Any]) -> Any:
    """An integer operation's result before it is fitted to a type."""
    return _INTEGER[name](*values)


def _narrow(value: Any, type: Type, guarded: bool) -> Number:
    if type.is_bool:
        return bool(value)
    if type.is_float:
        if isinstance(value, int) and -(2**63) <= value < 2**64:
            # Straight from 64 bits: going through a double would round twice.
            value = np.int64(value) if value < 0 else np.uint64(value)
        return float(type.dtype.type(value))
    whole = int(value) if math.isfinite(value) else 1 << 128
    if guarded and not type.lowest <= whole <= type.highest:
        raise Failure
    return (whole - type.lowest) % (1 << type.bits) + type.lowest
