"""Lists and named tuples, which a kernel holds as tuples that remember their kind."""

from collections.abc import Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")


class _Group(tuple[Any, ...]):
    """It equals only its own kind, since the same items mean something else in another."""

    fields: tuple[str, ...] = ()

    def __eq__(self, other: object) -> bool:
        is_alike = type(other) is type(self) and other.fields == self.fields
        return is_alike and tuple.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


class Listed(_Group):
    """A list. As an index it gathers, where a tuple has an index for each axis."""


class Record(_Group):
    """A named tuple."""


def like(model: object, items: Iterable[Item]) -> tuple[Item, ...]:
    """The items, in a group of the same kind as the model."""
    if isinstance(model, list | Listed):
        return Listed(items)
    if fields := getattr(model, "_fields", None) or getattr(model, "fields", None):
        record = Record(items)
        record.fields = tuple(fields)
        return record
    return tuple(items)
