"""Whether rounding explains a difference between the interpreter's results and Python's.

This is Monte Carlo arithmetic. The IR runs again and again, with a random error of a few ulps on
each operation that Python may round in another way. A result may differ about as far as it moves.

    np.sum(x) > 0    near a sum of 0 the comparison goes both ways, so the input says nothing
    np.sum(x), n + 1    the sum moves in its last bits, and `n + 1` not at all
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from random import Random
from typing import Any

import numpy as np

from sureloop.ir import nodes as ir
from sureloop.ir.interpreter import Observer
from sureloop.ir.operations import APPROXIMATE, COMPARISONS
from sureloop.language.types import F16, F64, FROM_ML_DTYPES, Type, type_named

Results = Mapping[str, Any]
Cells = np.ndarray[Any, Any]

INEXACT = (*APPROXIMATE, "pow", "erf", "erfc")
# These are correctly rounded, but Python's `**` calls pow, and NumPy may fuse a complex product.
_NEARLY_EXACT = ("mul", "div", "sqrt")
_STEPPED = ("floor", "ceil", "trunc", "rint", "sign", "floordiv", "cast", "isinf", "isfinite")
_RUNS, _MARGIN = 20, 4
# By the bits of a float. Narrow ones are computed in f32, and so have less error in their own ulps.
_EPSILONS = {64: 2.0**-52, 32: 2.0**-23, 16: 2.0**-10}
_FORMATS = {"bfloat16": 2.0**-7, "float8_e4m3fn": 2.0**-3, "float8_e5m2": 2.0**-2}
_ULPS, _NARROW_ULPS = 16, 2


class Finding(Enum):
    AGREES = auto()
    UNCLEAR = auto()  # rounding decides a branch, and moves every result that differs
    SUSPECT = auto()  # it decides a branch, but was not seen to move a result that differs
    DIFFERS = auto()


def largest_error(parameters: list[Type], operations: list[ir.Op]) -> float:
    """That of the narrowest float, since NumPy may add in it where the IR adds in a wider one."""
    names = {op.name for op in operations}
    narrow = [type for type in (F16, *FROM_ML_DTYPES) if f"encode_{type}" in names]
    types = (F64, *parameters, *narrow, *(op.type for op in operations))
    return max(_error_of(type) for type in types if type.kind in "fc")


def _error_of(type: Type) -> float:
    """The relative error that one operation may have on both sides together."""
    if type.is_narrow:
        return _NARROW_ULPS * (_FORMATS.get(type.format) or _EPSILONS[16])
    return _ULPS * _EPSILONS[type.stored.bits]


@dataclass
class _Noise:
    """An observer for the interpreter. `decisions` has each jump that a float took part in."""

    error: float
    random: Random
    on_products: bool = False
    decisions: list[object] = field(default_factory=list)

    def __call__(self, op: ir.Op, operands: list[Any], value: Any) -> Any:
        if not op.args[0].type.is_float:
            return value
        first, last = operands[0], operands[-1]
        if op.name in COMPARISONS:
            self.decisions.append((first < last, first > last))
        elif op.name in ("mod", "fmod") and last and math.isfinite(first / last):
            self.decisions.append(first // last)
        elif op.name in _STEPPED and not (op.name == "cast" and op.type.is_float):
            self.decisions.append(value if value == value else None)
        if not op.type.is_float or not self.error:
            return value
        is_tie = op.name in ("minimum", "maximum") or (op.loose and op.name in ("min", "max"))
        is_open = (op.name == "copysign" and last != last) or (is_tie and first == last == 0)
        if is_open or (op.loose and value == 0 == first == last):
            return self.random.choice((value, -value))  # its sign is unspecified
        if op.name in INEXACT or (op.loose and not is_tie):
            is_sum = op.name in ("add", "sub")  # in another order, its terms round others away
            return self._moved(value, max(abs(first), abs(last)) if is_sum else value, op.type)
        if self.on_products and op.name in _NEARLY_EXACT:
            return self._moved(value, value, op.type)
        return value

    def _moved(self, value: float, scale: float, type: Type) -> float:
        if not math.isfinite(value):
            return value
        with np.errstate(all="ignore"):
            return float(type.dtype.type(value + scale * self.error * self.random.uniform(-1, 1)))


def judge(
    run: Callable[[Observer], Results | None], ours: Results, theirs: Results, error: float
) -> tuple[Finding, str]:
    """`run` repeats what gave `ours`, and gives None if it stops. The text shows a difference."""
    if not (first := next(_unexplained(ours, theirs, []), "")):
        return Finding.AGREES, ""
    run(plain := _Noise(0, Random(0)))
    others, is_stable = list[Results](), True
    for seed in range(_RUNS):
        if (other := run(noise := _Noise(error, Random(seed)))) is None:
            return Finding.UNCLEAR, first
        others.append(other)
        is_stable &= noise.decisions == plain.decisions
        if not (first := next(_unexplained(ours, theirs, others), "")):
            return Finding.AGREES if is_stable else Finding.UNCLEAR, ""
    if not is_stable:
        return Finding.SUSPECT, first
    # These errors may excuse the last bits of a float, but never a branch or an integer. Their
    # size comes from Python's side, so that a type too narrow in the IR is not its own excuse.
    dtypes = (np.asarray(value).dtype for value in theirs.values() if _is_numeric(value))
    error = largest_error(list(filter(None, map(type_named, dtypes))), [])
    for seed in range(_RUNS):
        other = run(noise := _Noise(error, Random(seed), on_products=True))
        others += [other] if other and noise.decisions == plain.decisions else []
    first = next(_unexplained(ours, theirs, others), "")
    return Finding.DIFFERS if first else Finding.AGREES, first


def _unexplained(ours: Results, theirs: Results, others: list[Results]) -> Iterator[str]:
    """The differences from Python that are beyond those from the other runs."""
    if any(_outline(other) != _outline(ours) for other in others):
        return
    if ours.keys() != theirs.keys():
        lone = min(ours.keys() ^ theirs.keys())
        yield f"only {'the IR' if lone in ours else 'Python'} gives {lone}"
        return
    for name, own in ours.items():
        expected = theirs[name]
        if not _is_numeric(own) or not _is_numeric(expected):
            if type(own) is not type(expected) or own != expected:
                yield _told(name, repr(own), repr(expected))
        elif np.shape(own) != np.shape(expected):
            yield _told(f"the shape of {name}", np.shape(own), np.shape(expected))
        elif (
            isinstance(expected, np.ndarray | np.generic)
            and np.asarray(own).dtype != expected.dtype
        ):
            yield _told(f"the dtype of {name}", np.asarray(own).dtype, expected.dtype)
        else:
            a, b, *moved = map(np.asarray, (own, expected, *(other[name] for other in others)))
            for place in np.argwhere(~_is_within(a, b, moved))[:1].tolist():
                at = tuple(place)
                yield _told(f"{name}{place or ''}", a[at], b[at])


def _told(what: str, ours: object, theirs: object) -> str:
    return f"{what} is {ours} in the IR, and {theirs} in Python"


def _is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic | int | float | complex)


def _outline(results: Results) -> object:
    return [(k, (type(v), np.shape(v)) if _is_numeric(v) else v) for k, v in results.items()]


def _is_within(ours: Cells, theirs: Cells, moved: list[Cells]) -> Cells:
    type = type_named(ours.dtype)
    if not type or type.kind in "biu":
        same = ours.astype(object) == theirs.astype(object)  # with no rounding of large integers
        return np.asarray(same | np.any([each != ours for each in moved], axis=0), bool)
    if theirs.dtype == object:  # an int beyond 64 bits
        theirs = np.asarray(float(theirs.item()))
    with np.errstate(all="ignore"):
        spread = np.max([_distance(ours, each) for each in (ours, *moved)], axis=0)
        size = np.nan_to_num(abs(theirs.astype(complex)), nan=0, posinf=0)
        return np.asarray(_distance(ours, theirs) <= _MARGIN * spread + _error_of(type) * size)


def _distance(first: Cells, second: Cells) -> Cells:
    """All NaNs are one value, which is infinitely far from any other."""
    a, b = first.astype(complex), second.astype(complex)
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(same, 0, np.nan_to_num(abs(a - b), nan=np.inf, posinf=np.inf))
