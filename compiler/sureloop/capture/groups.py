"""Lists and named tuples, which a kernel holds as tuples that remember their kind."""

from collections.abc import Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")


class Listed(tuple[Any, ...]):
    """A list. As an index it gathers, where a tuple has an index for each axis."""


class Record(tuple[Any, ...]):
    """A named tuple."""

    fields: tuple[str, ...]


def like(model: object, items: Iterable[Item]) -> tuple[Item, ...]:
    """The items, in a group of the same kind as the model."""
    if isinstance(model, list | Listed):
        return Listed(items)
    if fields := getattr(model, "_fields", None) or getattr(model, "fields", None):
        record = Record(items)
        record.fields = tuple(fields)
        return record
    return tuple(items)
