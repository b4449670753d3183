"""The exponent and the last bit of a float."""

from typing import Any

import numpy as np


def _floats(*given: Any) -> Any:
    type = np.result_type(*given)
    assert type.kind == "f" and type.itemsize > 2, "the floats have 32 or 64 bits"
    return type


def _power_of_two(n: Any) -> Any:
    return np.left_shift(np.asarray(n, np.int64) + 1023, 52).view(np.float64)


def frexp(x: Any, /) -> Any:
    type, wide = _floats(np.asarray(x)), np.asarray(x, np.float64)
    is_small, is_plain = abs(wide) < 2.0**-1000, np.isfinite(wide) & (wide != 0)
    bits = (wide * np.where(is_small, 2.0**100, 1.0)).view(np.int64)
    fraction = (bits & ~(2047 << 52) | 1022 << 52).view(np.float64)
    exponent = np.where(is_plain, (bits >> 52 & 2047) - 1022 - 100 * is_small, 0)
    return np.where(is_plain, fraction, wide).astype(type)[()], exponent.astype(np.int32)[()]


def ldexp(x1: Any, x2: Any, /) -> Any:
    """Only the last product rounds."""
    assert np.asarray(x2).dtype.kind in "biu", "the exponent is an integer"
    type, parts = _floats(np.asarray(x1)), frexp(np.asarray(x1, np.float64))
    total = np.clip(parts[1] + np.clip(np.asarray(x2, np.float64), -3000, 3000), -1100, 1100)
    half = total.astype(np.int64) >> 1
    made = parts[0] * _power_of_two(half) * _power_of_two(total.astype(np.int64) - half)
    return made.astype(type)[()]


def nextafter(x1: Any, x2: Any, /) -> Any:
    type = _floats(
        x1 if np.isscalar(x1) else np.asarray(x1), x2 if np.isscalar(x2) else np.asarray(x2)
    )
    x, y = np.asarray(x1, type), np.asarray(x2, type)
    whole = np.uint32 if type == np.float32 else np.uint64
    bits: Any = x.copy().view(whole)
    moved: Any = np.where((y > x) == (x > 0), bits + whole(1), bits - whole(1)).view(type)
    moved = np.where(x == 0, np.copysign(np.finfo(type).smallest_subnormal, y), moved)
    return np.where(x == y, y, np.where((x != x) | (y != y), x + y, moved))[()]


def math_frexp(x: Any, /) -> Any:
    fraction, exponent = frexp(float(x))
    return float(fraction), int(exponent)


def math_ldexp(x: Any, i: Any, /) -> Any:
    assert isinstance(i, int), "the exponent is an int"
    return float(ldexp(float(x), i))


def math_nextafter(x: Any, y: Any, /) -> Any:
    return float(nextafter(float(x), float(y)))
