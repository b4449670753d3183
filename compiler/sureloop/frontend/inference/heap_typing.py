"""What the readings of one kernel find out about its heap, by iteration to a fixed point.

    peaks = []             first a list of no items, held by its parts
    peaks.append(i)        finds that it must be on the heap, so the kernel is read again

Findings and the classes' schemas only grow. A reading counts if all that it relied on is still so
at its end.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, TypeVar

from sureloop.capture import heap_memory, schemas
from sureloop.capture.forms import NeedsHeap
from sureloop.capture.unification import Classes
from sureloop.errors import Refusal
from sureloop.frontend.inference.assumptions import Inquiry
from sureloop.ir import heap
from sureloop.ir import nodes as ir
from sureloop.language.types import F64, INT, Type

_Found = TypeVar("_Found")
_READING_LIMIT = 200

# The parts of an object. An attribute's has a dot in front.
ITEMS, STORAGE, LENGTH, FIRST, DELETED, CELLS = [
    "items",
    "storage",
    "length",
    "first",
    "deleted",
    "cells",
]
_WORDS = {STORAGE: heap_memory.ITEMS, LENGTH: heap_memory.LENGTH}
_WORDS |= {FIRST: heap_memory.FIRST, DELETED: heap_memory.DELETED}
Part = tuple[int, str]  # a class, and one of those

# Every print writes it, so that prints keep their order.
OUTPUT = heap.region("sys.stdout", INT, ir.Field(0, 1))


class Finding(Enum):
    ON_HEAP = auto()  # of the place where a list, an object or an array is made
    RESIZES = auto()  # of a loop, which changes what it runs over
    RECURSES = auto()  # of a function
    ERASES = auto()  # of a class of dicts or sets
    HOLDS_CONSTANT = auto()  # of a region, which has a copy of an array that must not change
    HAS_EFFECTS = auto()  # it prints or draws
    STORES_UNSEEN = auto()  # an operator, a property or a method stores, against its spelling


class Fallback(Enum):
    """What is tried in turn if the kernel is refused, after putting doubted lists on the heap."""

    EMPTY_FAILS = auto()  # an array of an empty list raises, where it would have another dtype
    NONE_FAILS = auto()  # an operation on None raises, as one of a name's several values
    UNROLLING = auto()  # the length of a list is a constant of the version


class Stale(Exception):
    """The function must be read again."""


class Unending(Exception):
    """Its values take ever more kinds, as tuples do that hold themselves."""


@dataclass(frozen=True)
class Origins:
    """The places where a list or an object may have been made. An argument's is its path."""

    typing: "HeapTyping" = field(compare=False, repr=False)
    places: frozenset[Hashable]

    def demand(self) -> None:
        for place in self.places:
            self.typing.learn(Finding.ON_HEAP, place)

    def doubt(self) -> None:
        self.typing.doubted |= self.places

    def __or__(self, other: "Origins") -> "Origins":
        return Origins(self.typing, self.places | other.places)


class HeapTyping:
    def __init__(self, arguments: schemas.Layout) -> None:
        self.arguments, self.classes = arguments, Classes(arguments)
        self.findings: set[tuple[Finding, Hashable]] = set()
        self.fallbacks: set[Fallback] = set()
        self.class_at: dict[Hashable, int] = {}
        self.cell_types: dict[int, Type] = {}
        self.summaries: dict[Hashable, Any] = {}  # see python/recursion.py
        # These convert what they are given, and never widen.
        self.fixed = {number for number, entry in arguments.entries if entry.is_typed}
        self.start_reading()

    def start_reading(self) -> None:
        self._relied: dict[Hashable, tuple[Callable[[], object], object]] = {}
        self._regions: dict[Part, tuple[ir.Array, ...]] = {}
        self.parts: dict[ir.Array, Part] = {}
        self.doubted: set[Hashable] = set()
        self.offered: set[Fallback] = set()
        self.changed: set[int] = set()  # the classes that it stores to
        self.joins_none = False  # a name is None on only some paths
        self.is_shown = False  # Python reads the heap, for a message

    def rely_on(self, key: Hashable, read: Callable[[], _Found]) -> _Found:
        self._relied.setdefault(key, (read, found := read()))
        return found

    def knows(self, finding: Finding, subject: Hashable = None) -> bool:
        return self.rely_on(key := (finding, subject), lambda: key in self.findings)

    def learn(self, finding: Finding, subject: Hashable = None) -> None:
        self.findings.add((finding, subject))

    def falls_back(self, fallback: Fallback) -> bool:
        self.offered.add(fallback)
        return fallback in self.fallbacks

    def origin(self, place: Hashable) -> Origins | None:
        """None if what is made there goes on the heap."""
        return None if self.knows(Finding.ON_HEAP, place) else Origins(self, frozenset([place]))

    def class_for(self, place: Hashable, entry: schemas.Entry) -> int:
        if (key := (place, entry.form, entry.kind)) not in self.class_at:
            self.class_at[key] = self.classes.new(entry)
        return self.classes.root(self.class_at[key])

    def entry(self, number: int) -> schemas.Entry:
        """For code that depends on its layout."""
        root = self.classes.root(number)
        return self.rely_on(root, lambda: (self.classes.root(root), self.classes[root]))[1]

    def layout(self, roots: Iterable[schemas.Schema]) -> schemas.Layout:
        layout = self.classes.layout(roots := list(roots))
        for number, _ in layout.entries:
            self.entry(number)
        self.rely_on("texts", lambda: len(self.classes.texts))
        return layout

    def is_fixed(self, number: int) -> bool:
        return self.classes.root(number) in map(self.classes.root, self.fixed)

    def regions(self, number: int, part: str) -> tuple[ir.Array, ...]:
        """One for each column. They change as the class widens, in a reading that is dropped."""
        root = self.rely_on((number,), lambda: self.classes.root(number))
        entry = self.classes[root] if part in _WORDS else self.entry(root)
        name = f"{self.classes.described(root)}{part if part[0] == '.' else f' {part}'}"
        made = tuple(heap.region(name, *column) for column in _columns(entry, part))
        known = self._regions.get((root, part), ())
        if [(a.type, a.field) for a in known] != [(a.type, a.field) for a in made]:
            self._regions[root, part] = known = made
            self.parts |= dict.fromkeys(made, (root, part))
        return known

    def cells(self, region: int, type: Type) -> ir.Array:
        root = self.classes.root(region)
        self.entry(root)
        self.cell_types[root] = type
        if (root, CELLS) not in self._regions:
            made = heap.region("an array on the heap", type.stored, ir.Field(0, 1))
            self._regions[root, CELLS], self.parts[made] = (made,), (root, CELLS)
        return self._regions[root, CELLS][0]

    def of_part(self, part: Part) -> tuple[ir.Array, ...]:
        number, name = part
        return (
            (self.cells(number, self.cell_types[number]),) if name == CELLS else self.regions(*part)
        )

    def confirm(self) -> None:
        if paths := [p for f, p in self.findings if f is Finding.ON_HEAP and isinstance(p, str)]:
            raise NeedsHeap(paths)
        for number, given in self.arguments.entries:
            # An argument does not have the attributes that the kernel adds.
            if isinstance(old := given.item, schemas.Group) and given.form == "object":
                added = tuple(set(getattr(self.classes[number].item, "fields", ())) - {*old.fields})
                self.classes.widen(
                    number, schemas.Group((schemas.UNSET,) * len(added), "object", added)
                )
        if any(read() != found for read, found in self._relied.values()):
            raise Stale

    def fall_back(self) -> bool:
        """Whether there was anything left to try."""
        if doubted := {(Finding.ON_HEAP, place) for place in self.doubted} - self.findings:
            self.findings |= doubted
            return True
        offered = (
            self.offered - self.fallbacks - (set() if self.joins_none else {Fallback.NONE_FAILS})
        )
        left = [each for each in Fallback if each in offered]
        self.fallbacks.update(left[:1])
        return bool(left)


def _columns(entry: schemas.Entry, part: str) -> list[tuple[Type, ir.Field, str]]:
    if part in _WORDS:
        return [(INT, ir.Field(_WORDS[part], 0), "i" if part == STORAGE else "n")]
    item, placed = entry.item, schemas.placement(entry.item)
    pairs = list(zip(schemas.columns(item), placed.places, strict=True))
    if part != ITEMS:
        assert isinstance(item, schemas.Group)
        pairs = pairs[schemas.spans(item)[item.fields.index(part[1:])]]
    stride = placed.stride * (part == ITEMS)
    return [(F64 if sort == "f" else INT, ir.Field(place, stride), sort) for sort, place in pairs]


def with_settled_heap(
    read: Callable[[HeapTyping], _Found], arguments: schemas.Layout, inquiry: Inquiry | None
) -> _Found:
    """Of the refusals that the fallbacks lead to, the one that finds the least fault is raised."""
    typing, refusals = HeapTyping(arguments), list[Refusal]()
    before = inquiry and replace(inquiry, zeros=[*inquiry.zeros], gaps=[*inquiry.gaps])
    for _ in range(_READING_LIMIT):
        try:
            return read(typing)
        except Stale:
            pass
        except Refusal as refusal:
            refusals.append(refusal)
            if inquiry and not inquiry.may_fall_back:
                inquiry.may_fall_back = bool(typing.doubted or typing.offered)
                raise
            if not typing.fall_back():
                raise min(refusals, key=lambda each: len(each.diagnostics)) from None
        if inquiry and before:
            inquiry.zeros[:], inquiry.gaps[:] = before.zeros, before.gaps
    raise Unending
