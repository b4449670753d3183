"""Scalar types, and NumPy 2's promotion between them."""

from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Type:
    """A weak type is one of Python's own, which gives way to NumPy's in a promotion."""

    kind: str  # NumPy's letter: b, i, u, f or c
    bits: int
    weak: bool = False
    lanes: int = 1  # above 1 only after vector lowering
    format: str = ""  # its name in ml_dtypes, if it comes from there

    @property
    def is_bool(self) -> bool:
        return self.kind == "b"

    @property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def is_complex(self) -> bool:
        return self.kind == "c"

    @property
    def is_narrow(self) -> bool:
        return self.is_float and self.bits < 32

    @property
    def stored(self) -> "Type":
        """What later stages see: a complex number's part, or a narrow float's bits."""
        if self.is_complex:
            return Type("f", self.bits // 2, self.weak)
        return Type("u", self.bits) if self.is_narrow else self

    @property
    def bytes(self) -> int:
        return self.bits // 8

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.format:
            import_module("ml_dtypes")  # teaches NumPy the name
        return np.dtype(self.format or f"{self.kind}{self.bytes}")

    @property
    def strong(self) -> "Type":
        return Type(self.kind, self.bits, False, self.lanes, self.format) if self.weak else self

    @property
    def python(self) -> "Type":
        """Python's own type of the same kind."""
        return {"b": BOOL, "f": FLOAT, "c": COMPLEX}.get(self.kind, INT)

    @property
    def scalar(self) -> "Type":
        return replace(self, lanes=1)

    @property
    def lowest(self) -> int:
        return -(1 << (self.bits - 1)) if self.kind == "i" else 0

    @property
    def highest(self) -> int:
        return 1 if self.is_bool else self.lowest + (1 << self.bits) - 1

    @property
    def constructor(self) -> Any:
        """The Python or NumPy class of this type's values."""
        weak = {"b": bool, "i": int, "u": int, "f": float, "c": complex}
        return weak[self.kind] if self.weak else self.dtype.type

    def takes_kind(self, kind: str) -> bool:
        """Whether a scalar parameter of this type takes values of this kind."""
        return kind in {"c": "biufc", "f": "biuf"}.get(self.kind, "biu")

    def __str__(self) -> str:
        if self.weak:
            return str(self.constructor.__name__)
        if self.format:
            return self.format.replace("float", "f")
        return "np.bool" if self.is_bool else f"{self.kind}{self.bits}"


BOOL, INT, FLOAT = Type("b", 8, weak=True), Type("i", 64, weak=True), Type("f", 64, weak=True)
I32, I64, U64 = Type("i", 32), Type("i", 64), Type("u", 64)
F16, F32, F64 = Type("f", 16), Type("f", 32), Type("f", 64)
BIG_INT = Type("u", 64, weak=True)  # see frontend/numbers/big_integers.py
COMPLEX = Type("c", 128, weak=True)
FROM_ML_DTYPES = (
    Type("f", 16, format="bfloat16"),
    Type("f", 8, format="float8_e4m3fn"),
    Type("f", 8, format="float8_e5m2"),
)

_WEAK: dict[object, Type] = {bool: BOOL, int: INT, float: FLOAT, complex: COMPLEX}


def type_named(name: object) -> Type | None:
    """The type that a class or dtype names, if sureloop has it."""
    if isinstance(name, type) and name in _WEAK:
        return _WEAK[name]
    is_numpy_class = isinstance(name, type) and name in np.sctypeDict.values()
    if not (is_numpy_class or isinstance(name, np.dtype)):
        return None
    dtype = np.dtype(name)  # type: ignore[call-overload]
    if dtype.type.__module__.partition(".")[0] == "ml_dtypes":
        return next((known for known in FROM_ML_DTYPES if known.format == dtype.name), None)
    supported = dtype.kind in "biu" or dtype.char in "efdFD"
    return Type(dtype.kind, 8 * dtype.itemsize) if supported else None


@cache
def promote(left: Type, right: Type) -> Type:
    if left.weak and right.weak:
        return max(left, right, key=lambda type: "biufc".index(type.kind))
    # ml_dtypes promotes more pairs in an operation than in `np.result_type`.
    joined = type_named(np.multiply(left.constructor(1), right.constructor(1)).dtype)
    assert joined
    return joined
