"""Symbolic sizes, and the integer formulas that are written with them."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

SIZE_LIMIT = 2**48

Extent: TypeAlias = "int | Formula"

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
}


class Formula:
    """An integer that depends on sizes, and so has a value only during a call."""

    def __add__(self, other: Extent) -> "Formula":
        return _combine("+", self, other)

    def __radd__(self, other: Extent) -> "Formula":
        return _combine("+", other, self)

    def __sub__(self, other: Extent) -> "Formula":
        return _combine("-", self, other)

    def __rsub__(self, other: Extent) -> "Formula":
        return _combine("-", other, self)

    def __mul__(self, other: Extent) -> "Formula":
        return _combine("*", self, other)

    def __rmul__(self, other: Extent) -> "Formula":
        return _combine("*", other, self)

    def __floordiv__(self, other: int) -> "Formula":
        if not isinstance(other, Integral) or other <= 0:
            raise TypeError(f"an axis can only be divided by a positive integer, not by {other}")
        return _combine("//", self, other)

    def __pow__(self, power: int) -> "Formula":
        if not isinstance(power, int) or not 1 <= power <= 8:
            raise TypeError(f"an axis can only be raised to a power from 1 to 8, not to {power}")
        return self if power == 1 else self ** (power - 1) * self


@dataclass(frozen=True, repr=False)
class Size(Formula):
    name: str

    def __repr__(self) -> str:
        return self.name

    def __iter__(self) -> Iterator["Size"]:
        """Lets `(n,) = sizes("n")` work as well as `n = sizes("n")`."""
        yield self


@dataclass(frozen=True, repr=False)
class Combination(Formula):
    operator: str
    left: Extent
    right: Extent

    def __repr__(self) -> str:
        left, right = repr(self.left), repr(self.right)
        scales = self.operator in ("*", "//")
        if scales and isinstance(self.left, Combination) and self.left.operator in "+-":
            left = f"({left})"
        if isinstance(self.right, Combination) and (scales or self.right.operator in "+-"):
            right = f"({right})"
        return f"{left} {self.operator} {right}"


def _combine(symbol: str, left: Extent, right: Extent) -> Formula:
    if not (is_extent(left) and is_extent(right)):
        raise TypeError(f"sizes combine only with integers, not as in {left} {symbol} {right}")
    return Combination(symbol, as_extent(left), as_extent(right))


def is_extent(value: object) -> bool:
    return isinstance(value, Formula | Integral)


def as_extent(value: Extent) -> Extent:
    return value if isinstance(value, Formula) else int(value)


def sizes(names: str) -> tuple[Size, ...] | Size:
    """Make symbolic sizes: `n, m = sizes("n m")`. One name gives one size."""
    made = tuple(Size(name) for name in names.replace(",", " ").split())
    if not made or not all(size.name.isidentifier() for size in made):
        raise ValueError(f'sizes takes names such as "n m", not {names!r}')
    return made[0] if len(made) == 1 else made


def size_names(extent: Extent) -> list[str]:
    """The sizes that a formula mentions, once for each mention."""
    if isinstance(extent, Combination):
        return size_names(extent.left) + size_names(extent.right)
    return [extent.name] if isinstance(extent, Size) else []


def renamed(extent: Extent, names: Mapping[str, str]) -> Extent:
    if isinstance(extent, Combination):
        left, right = renamed(extent.left, names), renamed(extent.right, names)
        return Combination(extent.operator, left, right)
    return Size(names.get(extent.name, extent.name)) if isinstance(extent, Size) else extent


def evaluate(extent: Extent, values: Mapping[str, int]) -> int:
    if isinstance(extent, Combination):
        left, right = evaluate(extent.left, values), evaluate(extent.right, values)
        return _OPERATORS[extent.operator](left, right)
    if isinstance(extent, Size):
        return values[extent.name]
    assert isinstance(extent, int)
    return extent


def degree(extent: Extent, name: str) -> int:
    """The degree of a formula in one size. Under a division it is not linear, so it counts as 2."""
    if not isinstance(extent, Combination):
        return size_names(extent).count(name)
    left, right = degree(extent.left, name), degree(extent.right, name)
    if extent.operator == "//":
        return 2 * left
    return left + right if extent.operator == "*" else max(left, right)
