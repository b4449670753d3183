"""How a Python value is laid out in 8-byte words, on the heap or on its way to or from Python.

    [(1, x), (2.5, None)]   ->   a Pointer to the class  list of Group(Numbers(int, float),
                                                                        Either(None, Cells))

A schema has a fixed list of columns. The compiler, the encoder and the decoder all take their order
from here. A column's sort is `i` for an integer, `n` for a length, `f` for a float and `r` for a
reference.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

from sureloop.language.types import Type


class _Brief:
    """Its repr is how generated code holds it."""

    def __repr__(self) -> str:
        fields = (getattr(self, name) for name in self.__match_args__)  # type: ignore[attr-defined]
        return f"{type(self).__name__}({', '.join(map(repr, fields))})"


@dataclass(frozen=True, repr=False)
class Numbers(_Brief):
    """Its columns are the type's number if there are several, an integer, and a float's parts.

    If any type is inexact, the parts hold an integer's value too.
    """

    types: tuple[Type, ...]

    @property
    def has_integer(self) -> bool:
        return any(type.kind in "biu" for type in self.types)

    @property
    def parts(self) -> int:
        return max(type.is_float + 2 * type.is_complex for type in self.types)


@dataclass(frozen=True, repr=False)
class Constant(_Brief):
    """None, a function or the like. An Ellipsis is an attribute that has not been set."""

    value: object


@dataclass(frozen=True, repr=False)
class Symbols(_Brief):
    """The number of a member of the enum with that name, or with none of one of the strings."""

    family: str


@dataclass(frozen=True, repr=False)
class Group(_Brief):
    """`kind` names its class: tuple, list, or one with these fields."""

    items: tuple["Schema", ...]
    kind: str = "tuple"
    fields: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Pointer(_Brief):
    target: int
    is_nullable: bool = False


@dataclass(frozen=True, repr=False)
class Cells(_Brief):
    """An array: its buffer, its first cell's place in that, its lengths and its strides.

    They count cells, or the parts of complex ones. An argument's array is in no buffer, and its
    place is its address.
    """

    region: int
    type: Type
    rank: int
    is_dense: bool  # along its last axis


@dataclass(frozen=True, repr=False)
class Either(_Brief):
    """The number of an option, and then the columns of all. With no option, no value is known."""

    options: tuple["Schema", ...]


@dataclass(frozen=True, repr=False)
class Formatted(_Brief):
    """An f-string. Each part has its conversion and its format."""

    parts: tuple["Schema", ...]
    formats: tuple[tuple[str, str], ...]


Schema: TypeAlias = Numbers | Constant | Symbols | Group | Pointer | Cells | Either | Formatted
NOTHING, NULL, UNSET = Either(()), Constant(None), Constant(...)


@dataclass(frozen=True, repr=False)
class Entry(_Brief):
    """A class of heap objects. `form` is list, deque, dict, set, object, or cells for a region.

    A dict's item is a group of its key and value, a set's one of its key, and an object's one of
    its attributes. `kind` names Python's class. Numba's typed containers convert what they get.
    """

    form: str
    item: Schema
    kind: str
    is_typed: bool = False


@dataclass(frozen=True, repr=False)
class Layout(_Brief):
    entries: tuple[tuple[int, Entry], ...] = ()
    texts: tuple[str, ...] = ()

    @cached_property
    def entry(self) -> dict[int, Entry]:
        return dict(self.entries)


def parts_of(schema: Schema) -> tuple[Schema, ...]:
    match schema:
        case Group(parts) | Either(parts) | Formatted(parts):
            return parts
    return ()


def within(schema: Schema) -> Iterator[Schema]:
    yield schema
    for part in parts_of(schema):
        yield from within(part)


@lru_cache(maxsize=1024)
def columns(schema: Schema) -> str:
    match schema:
        case Numbers(types):
            return "i" * (len(types) > 1) + "i" * schema.has_integer + "f" * schema.parts
        case Symbols():
            return "i"
        case Pointer():
            return "r"
        case Cells(rank=rank):
            return "ri" + "n" * rank + "i" * rank
    tag = "i" * (isinstance(schema, Either) and len(schema.options) > 1)
    return tag + "".join(map(columns, parts_of(schema)))


def spans(schema: Schema) -> list[slice]:
    """Where each of its parts has its columns."""
    widths = [len(columns(part)) for part in parts_of(schema)]
    first = len(columns(schema)) - sum(widths)
    return [
        slice(first + sum(widths[:k]), first + sum(widths[: k + 1])) for k in range(len(widths))
    ]


@dataclass(frozen=True)
class Placement:
    """The word of an item that holds each column. The references come first, for the collector."""

    stride: int
    references: int
    places: tuple[int, ...]


@lru_cache(maxsize=1024)
def placement(item: Schema) -> Placement:
    sorts = columns(item)
    order = sorted(range(len(sorts)), key=lambda k: sorts[k] != "r")
    return Placement(
        max(len(sorts), 1), sorts.count("r"), tuple(map(order.index, range(len(sorts))))
    )


def compared(key: Schema) -> list[int]:
    """The columns in which two keys agree if they are equal. An absent option's are all 0."""
    if isinstance(key, Numbers):
        return list(range(len(columns(key))))[-(key.parts or 1) :]
    pairs = list(zip(parts_of(key), spans(key), strict=True))
    own = range(pairs[0][1].start if pairs else len(columns(key)))
    return [*own, *(span.start + column for part, span in pairs for column in compared(part))]
