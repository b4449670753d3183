"""Values that a kernel holds as tuples of their parts, and that remember their kind."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, Protocol, Self, TypeVar

from sureloop.capture.class_names import name_of

Item = TypeVar("Item")


class Origin(Protocol):
    """Where a list or an object was made. It is held by its parts for as long as that will do."""

    def demand(self) -> None:
        """Asks that it be made on the heap, in the next reading."""

    def doubt(self) -> None:
        """Asks the same, but only if this reading ends in a refusal."""

    def __or__(self, other: Any) -> "Origin":
        """Of what may come from either."""


class _Group(tuple[Any, ...]):
    """It equals only its own kind, since the same items mean something else in another."""

    fields: tuple[str, ...] = ()
    tag: Any = None
    origin: Origin | None = None

    def __eq__(self, other: object) -> bool:
        is_alike = type(other) is type(self) and _traits(other) == _traits(self)
        return is_alike and tuple.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def having(self, **attributes: object) -> Self:
        vars(made := type(self)(self)).update(vars(self), **attributes)
        return made


def _traits(group: _Group) -> tuple[object, ...]:
    return group.fields, group.tag, group.origin


class Listed(_Group):
    """A list. As an index it gathers, where a tuple has an index for each axis."""


class Record(_Group):
    """A named tuple. Its tag names its class."""


class Opaque(_Group):
    """Anything that is no tuple to Python. Its tag says what its parts mean."""


def like(model: object, items: Iterable[Item]) -> tuple[Item, ...]:
    """The items, in a group of the same kind as the model."""
    if isinstance(model, _Group):
        vars(made := type(model)(items)).update(vars(model))
        return made
    if isinstance(model, list):
        return Listed(items)
    if fields := getattr(model, "_fields", None):
        return Record(items).having(fields=tuple(fields), tag=name_of(type(model)))
    return tuple(items)


def origin_of(value: object) -> Origin | None:
    return value.origin if isinstance(value, _Group) else None


def like_any(models: Iterable[object], items: Iterable[Item]) -> tuple[Item, ...]:
    """In a group that stands for any of several of one kind."""
    first, *_ = models = list(models)
    made, origins = like(first, items), list(filter(None, map(origin_of, models)))
    return (
        made.having(origin=reduce(or_, origins)) if origins and isinstance(made, _Group) else made
    )


@dataclass(frozen=True)
class OfClass:
    """The tag of an object whose parts are its attributes, under the names in `fields`."""

    name: str


@dataclass(frozen=True)
class Constants:
    """The tag of a global dict or frozenset. Its parts are its keys and its values."""

    form: str


@dataclass(frozen=True)
class Structured:
    """The tag of an array with a structured dtype, or of one element. Each field is an array."""

    dtype: Any
    is_element: bool = False
    is_recarray: bool = False


@dataclass(frozen=True)
class Timed:
    """The tag of a datetime64 or timedelta64, or of an array of them. Its part holds integers."""

    dtype: Any


@dataclass(frozen=True)
class Overloads:
    """The tag of a kernel with type variables. Its parts are its kernels for each type."""


def opaque(tag: object, parts: Iterable[Any], fields: Iterable[str] = ()) -> Opaque:
    return Opaque(parts).having(tag=tag, fields=tuple(fields))


@dataclass(frozen=True)
class Text:
    """The tag of an f-string. Each part has its conversion and its format."""

    formats: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Drawing:
    """The tag of a `np.random.Generator`. Its part is the address of its bits, as a u64."""
