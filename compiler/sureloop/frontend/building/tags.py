"""The tags of the opaque groups that only the frontend makes. See capture/groups.py."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeGuard, TypeVar

from sureloop.capture import schemas
from sureloop.capture.groups import Opaque, opaque
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.unification import Classes

_Tag = TypeVar("_Tag")


@dataclass(frozen=True)
class Words:
    """A pointer, a symbol or an array's descriptor. Its parts are the schema's columns."""

    schema: schemas.Pointer | schemas.Symbols | schemas.Cells
    classes: Classes = field(compare=False, repr=False)


@dataclass(frozen=True)
class Maybe:
    """A flag, and the value where that is set. Elsewhere it is None."""


@dataclass(frozen=True)
class Closure:
    """A nested function. Its first part has its defaults.

    It finds the names that it captures in the frame that defined it. Once it is sealed it has no
    such frame, and those are its other parts.
    """

    snapshot: Snapshot
    dialect: Any
    definer: Any = None
    is_sibling: bool = False  # it is among the sealed names of another, and shares them


@dataclass(frozen=True)
class Generator:
    """A generator that has not started. Its parts are its arguments, and any sealed names."""

    snapshot: Snapshot
    dialect: Any
    definer: Any = None


@dataclass(frozen=True)
class Bound:
    """A method: a function, and its first argument. One of a container has only a name."""

    name: str = ""


@dataclass(frozen=True)
class DictView:
    """The keys, values or items of its part."""

    of: str


@dataclass(frozen=True, eq=False)
class Relative:
    """An array in a stencil, and then the index of the cell from which its indices count."""

    offsets: list[tuple[Any, ...]]  # gains each index that is used


def tag_of(value: object, kind: type[_Tag]) -> _Tag | None:
    return value.tag if isinstance(value, Opaque) and isinstance(value.tag, kind) else None


def is_a(value: object, *kinds: type) -> TypeGuard[Opaque]:
    """Whether it has a tag, or is the words of a schema, of one of the kinds."""
    if not isinstance(value, Opaque):
        return False
    return isinstance(value.tag.schema if isinstance(value.tag, Words) else value.tag, kinds)


def entry_of(value: object) -> schemas.Entry | None:
    """The class that a pointer refers to."""
    is_pointer = is_a(value, schemas.Pointer)
    return value.tag.classes[value.tag.schema.target] if is_pointer else None  # type: ignore[attr-defined]


def form_on_heap(value: object) -> str:
    return entry.form if (entry := entry_of(value)) else ""


def maybe(flag: object, value: object) -> Opaque:
    return opaque(Maybe(), (flag, value))


def opaques_in(value: object) -> Iterator[Opaque]:
    if isinstance(value, Opaque):
        yield value
    for item in value if isinstance(value, tuple) else ():
        yield from opaques_in(item)


def part_name(name: str, group: tuple[Any, ...], number: int) -> str:
    """A variable that holds a reference holds nothing else, since the collector will follow it."""
    if is_a(group, schemas.Pointer, schemas.Cells) and not number:
        return f"{name}.reference"
    if is_a(group, Maybe):
        return f"{name}.{('is_set', 'value')[number]}"
    fields = getattr(group, "fields", ())
    return f"{name}.{fields[number] if len(fields) == len(group) else number}"
