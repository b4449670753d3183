"""Reduces an array that the ranks share, to a value that depends on no order of its cells.

A float sum is pre-rounded, after Demmel and Nguyen. Each term is cut into three parts at places
that only the largest term decides. Parts that were cut alike add with no rounding.
"""

import math
import operator
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

import sureloop as sl
from sureloop.api.ranks.agreement import unlikely_to_fail
from sureloop.api.ranks.messages import Cells
from sureloop.ir.reductions import identity
from sureloop.language.types import Type

_CHUNK = 1 << 17
_SPARE_BITS = _CHUNK.bit_length()  # above a part, so that a chunk's sum is exact
_PART_BITS = 53 - _SPARE_BITS

_UFUNCS: dict[str, Any] = {
    "max": np.maximum,
    "maximum": np.maximum,
    "min": np.minimum,
    "minimum": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def folded(comm: Any, combine: str, type: Type, cells: Cells) -> Any:
    """`cells` are this rank's. A sum of integers is exact, whether or not it fits their type."""
    if combine != "add":
        return _reduced(comm, combine, type, cells)
    return _float_sum(comm, cells) if type.is_float else comm.allreduce(_integer_sum(cells))


def _reduced(comm: Any, combine: str, type: Type, cells: Cells) -> Any:
    ufunc, nothing = _UFUNCS[combine], identity(combine, type)
    own = ufunc.reduce(cells, axis=None, initial=vars(nothing)["value"])
    value = comm.allreduce(own, ufunc).item()
    if type.is_float and value == 0:  # which of two zeros NumPy keeps depends on their order
        winner = 0.0 if ufunc is np.maximum else -0.0
        return winner if comm.allreduce(_has_zero(cells, winner), operator.or_) else -winner
    return math.nan if value != value else value


def _has_zero(cells: Cells, zero: float) -> bool:
    return bool(np.any((cells == 0) & (np.signbit(cells) == np.signbit(zero))))


def _integer_sum(cells: Cells) -> int:
    chunks = _chunks(cells, np.uint64 if cells.dtype.kind == "u" else np.int64)
    return sum((int((x >> 32).sum()) << 32) + int((x & 0xFFFFFFFF).sum()) for x in chunks)


def _float_sum(comm: Any, cells: Cells) -> float:
    with unlikely_to_fail(comm):
        largest = np.max([0.0, *map(_largest, _chunks(cells, np.float64))])
    largest = float(comm.allreduce(largest, np.maximum))
    if largest == 0:
        return 0.0 if comm.allreduce(_has_zero(cells, 0.0), operator.or_) else -0.0
    if not math.isfinite(largest):
        with np.errstate(invalid="ignore"):
            total = comm.allreduce(float(cells[~np.isfinite(cells)].sum()))
        return math.nan if math.isnan(total) else float(total)
    exponent = math.frexp(largest)[1]
    shift = min(max(exponent, -1000), 1000)  # so that the cuts neither overflow nor underflow
    cuts = [math.ldexp(1.5, exponent - shift + _SPARE_BITS - _PART_BITS * k) for k in range(3)]
    with unlikely_to_fail(comm):
        parts = (_sums_of_parts(x, 2.0**-shift, *cuts) for x in _chunks(cells, np.float64))
        own = sum((Fraction(part) for three in parts for part in three), Fraction())
    return float(comm.allreduce(own)) * 2.0**shift


def _chunks(cells: Cells, dtype: type) -> Iterator[Any]:
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    access: Any = [["readonly", "contig"]]
    return np.nditer(cells, flags, access, [dtype], buffersize=_CHUNK)


@sl.kernel
def _largest(x: Any) -> Any:
    return np.abs(x).max()


@sl.kernel
def _sums_of_parts(x: Any, scale: Any, first: Any, second: Any, third: Any) -> Any:
    """Adding a cut and taking it away again rounds to a multiple of the cut's last place."""
    rest = x * scale
    high = (rest + first) - first
    rest = rest - high
    middle = (rest + second) - second
    low = ((rest - middle) + third) - third
    return high.sum(), middle.sum(), low.sum()
