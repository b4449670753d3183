"""Numba's types, as far as signatures, `locals=` and typed containers need them."""

import builtins
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Type:
    """A call with types makes a signature, and one with a number converts that."""

    name: str

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) == 1 and not isinstance(arguments[0], Type):
            return self.cast_python_value(arguments[0])
        return Signature(self, arguments)

    def __getitem__(self, axes: Any) -> "Array":
        axes = axes if isinstance(axes, builtins.tuple) else (axes,)
        is_dense = [axis.step == 1 for axis in (axes[-1], axes[0])]
        return Array(self, len(axes), "C" if is_dense[0] else "F" if is_dense[1] else "A")

    def __repr__(self) -> str:
        return self.name

    def cast_python_value(self, value: Any) -> Any:
        raise TypeError(f"{self.name} converts no value")


@dataclass(frozen=True)
class Signature:
    return_type: Type | None  # None if it is to be inferred
    args: tuple[Type, ...]


class Number(Type):
    is_number = True

    @property
    def bitwidth(self) -> int:
        return 8 * np.dtype(self.name).itemsize

    def cast_python_value(self, value: Any) -> Any:
        return np.asarray(value).astype(self.name)[()]


class Integer(Number):
    pass


class Float(Number):
    pass


class Complex(Number):
    pass


class Boolean(Number):
    pass


@dataclass(frozen=True, init=False, repr=False)
class Array(Type):
    dtype: Type
    ndim: int
    layout: str = field(compare=False)

    def __init__(
        self,
        dtype: Type,
        ndim: int,
        layout: str,
        readonly: builtins.bool = False,
        aligned: builtins.bool = True,
    ) -> None:
        vars(self).update(
            name=f"array({dtype}, {ndim}d, {layout})", dtype=dtype, ndim=ndim, layout=layout
        )


@dataclass(frozen=True, init=False, repr=False)
class Tuple(Type):
    types: tuple[Type, ...]

    def __init__(self, types: Any) -> None:
        vars(self).update(name=f"Tuple{(*types,)}", types=(*types,))


class UniTuple(Tuple):
    def __init__(self, dtype: Type, count: int) -> None:
        super().__init__((dtype,) * count)


class _Inferred(Type):
    """A kernel finds the types of such a value's parts for itself."""

    def __init__(self, *parts: Any, **options: Any) -> None:
        vars(self).update(name=f"{type(self).__name__}{parts}")


_INFERRED = ["List", "ListType", "DictType", "Set", "Optional", "Omitted", "FunctionType"]
_INFERRED += ["NamedTuple", "NamedUniTuple"]
globals().update({name: type(name, (_Inferred,), {}) for name in _INFERRED})
optional = globals()["Optional"]

_SCALARS = {
    Integer: "int8 int16 int32 int64 uint8 uint16 uint32 uint64 intp uintp intc uintc int_ uint "
    "short ushort longlong ulonglong i1 i2 i4 i8 u1 u2 u4 u8",
    Float: "float16 float32 float64 double f4 f8",
    Complex: "complex64 complex128 c8 c16",
    Boolean: "bool bool_ b1",
}
_NAMED: dict[str, Type] = {
    name: kind(np.dtype(name).name) for kind, names in _SCALARS.items() for name in names.split()
}
_SYNONYMS = {
    "boolean": "bool",
    "byte": "uint8",
    "char": "int8",
    "uchar": "uint8",
    "long_": "int64",
    "ulong": "uint64",
    "float_": "float32",
}
_NAMED |= {name: _NAMED[other] for name, other in _SYNONYMS.items()}
_NAMED |= dict.fromkeys(("void", "none"), Type("none"))
_NAMED |= dict.fromkeys(("unicode_type", "string"), Type("unicode_type"))
globals().update(_NAMED)
__all__ = ["optional"]
__all__ += [name for name in _NAMED if name != "bool"]


def from_dtype(dtype: Any) -> Type:
    dtype = np.dtype(dtype)
    return _NAMED.get(dtype.name) or Type(str(dtype))


def typeof(value: Any) -> Type:
    if isinstance(value, np.ndarray):
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return Array(from_dtype(value.dtype), value.ndim, layout)
    if isinstance(value, tuple):
        return Tuple(map(typeof, value))
    return (
        from_dtype(type(value))
        if isinstance(value, int | float | complex | np.generic)
        else Type(type(value).__name__)
    )


def as_signature(given: Any) -> Signature:
    """Of a signature, its text, or a tuple of the parameters' types."""
    parsed = eval(given, dict(globals())) if isinstance(given, str) else given
    if isinstance(parsed, tuple | list):
        return Signature(None, tuple(parsed))
    if not hasattr(parsed, "args"):
        raise TypeError(f"{given!r} is not a signature")
    return parsed  # type: ignore[no-any-return]
