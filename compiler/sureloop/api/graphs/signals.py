"""Ports, the signals that have them as types, and the nodes that make signals."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from sureloop.api.kernel import Kernel
from sureloop.errors import CompileError
from sureloop.language.annotations import UpTo
from sureloop.language.types import Type, type_named

CELL_LIMIT = 1 << 24


@dataclass(frozen=True, init=False, repr=False)
class Port:
    """`Port(f64, 3)`: the type of a signal. With `unit=True` it is a vector whose norm is 1.

    With `up_to(8)` as its first axis, each firing sets that length, and `shape` has the limit.
    """

    _type: Type
    shape: tuple[int, ...]
    unit: bool
    varies: bool

    def __init__(self, element: object, *axes: int | UpTo, unit: bool = False) -> None:
        if (named := type_named(element)) is None:
            raise TypeError(f"a port holds numbers such as sl.f64, not {element!r}")
        limits = [first.limit for first in axes[:1] if isinstance(first, UpTo)]
        shape: Any = (*limits, *axes[len(limits) :])
        if any(type(n) is not int or n < 0 for n in shape) or math.prod(shape) > CELL_LIMIT:
            raise ValueError(f"a port has whole lengths and at most 2**24 cells, not {shape}")
        if unit and not (named.is_float and len(shape) == 1 and shape[0] and not limits):
            raise ValueError("a unit port is one axis of real floats, of a fixed length")
        vars(self).update(_type=named.strong, shape=shape, unit=bool(unit), varies=bool(limits))

    @property
    def axes(self) -> tuple[int | UpTo, ...]:
        return (UpTo(self.shape[0]), *self.shape[1:]) if self.varies else self.shape

    def __repr__(self) -> str:
        element = str(self._type).removeprefix("np.")
        axes = ", ".join(f"up_to({n.limit})" if isinstance(n, UpTo) else str(n) for n in self.axes)
        return "unit " * self.unit + element + f"[{axes}]" * bool(axes)


class Clock:
    """What a node knows of its region."""

    name: str
    hz: Fraction
    _boundary: object  # the same for all regions of one graph


@dataclass(eq=False, repr=False)
class Node:
    """`kind` is input, operator, hold, accumulate, normalise or carried."""

    kind: str
    region: Clock
    outputs: dict[str, Port]
    inputs: dict[str, "Signal"] = field(default_factory=dict)
    name: str = ""
    operator: Kernel | None = None
    constants: dict[str, Any] = field(default_factory=dict)
    states: dict[str, Any] = field(default_factory=dict)  # with their first values
    # The size that is the first axis of each input and output whose length varies with an input's.
    lengths: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Signal:
    """A value that a region computes each time it fires."""

    _node: Node
    _output: str = "value"

    @property
    def port(self) -> Port:
        return self._node.outputs[self._output]

    def __repr__(self) -> str:
        return f"<{self.port} in region {self._node.region.name}>"


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not name.isidentifier():
        raise CompileError(f"{name!r} cannot name a part of a graph; use a Python identifier")
    return name


def leaves(name: str, record: Any) -> Iterator[tuple[str, Any]]:
    """A record is a dict, at any depth. Each of its leaves has a dotted name."""
    if not isinstance(record, Mapping):
        yield name, record
        return
    for key, value in record.items():
        yield from leaves(f"{name}.{checked_name(key)}", value)


def for_each(name: str, record: Any, change: Callable[[str, Any], Any]) -> Any:
    if not isinstance(record, Mapping):
        return change(name, record)
    return {key: for_each(f"{name}.{checked_name(key)}", v, change) for key, v in record.items()}


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """From dotted names back to records."""
    whole: dict[str, Any] = {}
    for name, value in flat.items():
        *path, last = name.split(".")
        inner = whole
        for key in path:
            inner = inner.setdefault(key, {})
        inner[last] = value
    return whole
