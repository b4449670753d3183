"""Copies a call's lists, dicts, sets and objects to a heap. Arrays are not copied."""

from collections.abc import Collection, Sequence
from itertools import chain
from types import MemberDescriptorType
from typing import Any

import numpy as np

from sureloop._native import Heap
from sureloop.capture import heap_memory, schemas
from sureloop.capture.class_names import class_named
from sureloop.capture.decoding import Words, address_of, item_places
from sureloop.capture.heap_memory import memory
from sureloop.capture.schemas import Layout, Schema


class Mismatch(Exception):
    """The values do not have the schemas that the code was made for."""


class Encoder:
    """`written` has the classes that the call may change. It keeps all that it has seen alive."""

    def __init__(self, heap: Heap, layout: Layout, written: Collection[int]) -> None:
        self.heap, self.layout, self.written = heap, layout, written
        self.texts = {text: number for number, text in enumerate(layout.texts)}
        self.references: dict[int, dict[int, int]] = {}  # by class, and by an object's id
        self.objects: dict[int, Any] = {}
        self.arrays: dict[int, list[Words]] = {}  # by region
        self._unfilled: list[tuple[int, list[Any], Words]] = []

    def words(self, schema: Schema, value: Any) -> list[int]:
        columns = self._columns(schema, [value])
        while self._unfilled:
            self._fill(*self._unfilled.pop())
        return [int(column[0]) for column in columns]

    def _columns(self, schema: Schema, values: Sequence[Any]) -> list[Words]:
        if not values:
            return [np.zeros(0, np.int64)] * len(schemas.columns(schema))
        match schema:
            case schemas.Numbers():
                return _numbers(schema, values)
            case schemas.Either(options):
                return self._by_option(options, values)
            case schemas.Pointer(target, is_nullable):
                return [self._pointers(target, is_nullable, values)]
        _require(all(self._fits(schema, value) for value in values))
        match schema:
            case schemas.Symbols(""):
                return [_words([self.texts.setdefault(text, len(self.texts)) for text in values])]
            case schemas.Symbols(family):
                return [_words(list(map(list(class_named(family)).index, values)))]
            case schemas.Cells(region):
                self.arrays.setdefault(region, []).extend(values)
                return list(_words([_descriptor(schema, array) for array in values]).T)
            case schemas.Group(items):
                parts = zip(items, zip(*values, strict=True), strict=True)
                return [column for item, own in parts for column in self._columns(item, own)]
        return []

    def _fits(self, schema: Schema, value: Any) -> bool:
        """As far as its own class tells."""
        kind = type(value)
        match schema:
            case schemas.Numbers(types):
                return any(kind is type.constructor for type in types)
            case schemas.Constant(constant):
                return value is constant
            case schemas.Symbols(family):
                return kind is (class_named(family) if family else str)
            case schemas.Pointer(target):
                return kind is class_named(self.layout.entry[target].kind)
            case schemas.Cells(_, element, rank):
                return kind is np.ndarray and (value.dtype, value.ndim) == (element.dtype, rank)
            case schemas.Group(items, name):
                return kind is class_named(name) and len(value) == len(items)
        return False

    def _by_option(self, options: tuple[Schema, ...], values: Sequence[Any]) -> list[Words]:
        fitting = ((k for k, own in enumerate(options) if self._fits(own, v)) for v in values)
        tags = _words([next(numbers, -1) for numbers in fitting])
        _require(tags.min() >= 0)
        found = [tags]
        for tag, option in enumerate(options):
            at = np.flatnonzero(tags == tag)
            for column in self._columns(option, [values[k] for k in at.tolist()]):
                found.append(np.zeros(len(values), np.int64))
                found[-1][at] = column
        return found

    def _pointers(self, number: int, is_nullable: bool, values: Sequence[Any]) -> Words:
        entry, known = self.layout.entry[number], self.references.setdefault(number, {})
        _require(set(map(type, values)) <= {class_named(entry.kind), *[type(None)] * is_nullable})
        new = {id(v): v for v in values if v is not None and id(v) not in known}
        objects, placed, are_containers = (
            list(new.values()),
            schemas.placement(entry.item),
            entry.form != "object",
        )
        lengths = _words(list(map(len, objects)) if are_containers else [0] * len(objects))
        made = self.heap.pinned(placed.stride, placed.references, lengths.tobytes(), are_containers)
        references = np.frombuffer(made, np.int64)
        known.update(zip(new, references.tolist(), strict=True))
        self.objects.update(zip(references.tolist(), objects, strict=True))
        self._unfilled += [(number, objects, references)] * bool(objects)
        return _words([known.get(id(value), 0) for value in values])

    def _fill(self, number: int, objects: list[Any], references: Words) -> None:
        entry, words = self.layout.entry[number], memory(np.int64)
        item, placed = entry.item, schemas.placement(entry.item)
        if entry.form == "object":
            assert isinstance(item, schemas.Group)
            starts, columns = references, list[Words]()
            for name, own in zip(item.fields, item.items, strict=True):
                if own != schemas.NOTHING:
                    columns += self._columns(own, [attribute_of(each, name) for each in objects])
        else:
            lengths = words[references + heap_memory.LENGTH]
            starts = item_places(words[references], lengths, placed.stride)
            items = list(chain.from_iterable(items_of(entry.form, each) for each in objects))
            _require(len(items) == len(starts))
            columns = self._columns(item, items)
        for place, column in zip(placed.places, columns, strict=True):
            words[starts + place] = column
        if isinstance(item, schemas.Group) and entry.form in ("dict", "set"):
            self._index(item.items[0], placed.places, columns, references)

    def _index(
        self, key: Schema, places: Sequence[int], columns: list[Words], dicts: Words
    ) -> None:
        sorts, compared = schemas.columns(key), schemas.compared(key)
        for floats in (columns[k].view(np.float64) for k in compared if sorts[k] == "f"):
            # Python finds a NaN by its identity, and tells large integers from floats near them.
            _require(not np.isnan(floats).any())
            _require("i" not in sorts or not (np.abs(floats) >= 2**53).any())
        model = [(places[k], 0.0 if sorts[k] == "f" else 0) for k in compared]
        for reference in dicts.tolist():
            self.heap.index_items(reference, model)

    def is_aliased(self) -> bool:
        """Whether two classes share an object, and the call may change it."""
        changed = [own.keys() for number, own in self.references.items() if number in self.written]
        every = [own.keys() for own in self.references.values()]
        return any(sum(not own.isdisjoint(other) for other in every) > 1 for own in changed)


def items_of(form: str, container: Any) -> Any:
    return container.items() if form == "dict" else zip(container) if form == "set" else container


def attribute_of(owner: object, name: str) -> Any:
    """The object's own, and never its class's. An Ellipsis stands for none."""
    if isinstance(getattr(type(owner), name, None), MemberDescriptorType):
        return getattr(owner, name, ...)  # a slot
    return getattr(owner, "__dict__", {}).get(name, ...)


def _require(holds: object) -> None:
    if not holds:
        raise Mismatch


def _words(values: Any) -> Words:
    return np.array(values, np.int64)


def _descriptor(schema: schemas.Cells, array: Words) -> list[int]:
    size = schema.type.stored.bytes
    _require(array.flags.aligned and (is_dense(array) or not schema.is_dense))
    first = (address_of(array) - heap_memory.ORIGIN) // size
    return [0, first, *array.shape, *(stride // size for stride in array.strides)]


def is_dense(array: Words) -> bool:
    return not array.ndim or array.shape[-1] < 2 or array.strides[-1] == array.itemsize


def _numbers(schema: schemas.Numbers, values: Sequence[Any]) -> list[Words]:
    tags = {type.constructor: tag for tag, type in enumerate(schema.types)}
    kinds = set(map(type, values))
    _require(kinds <= tags.keys())
    columns = [_words(list(map(tags.__getitem__, map(type, values))))] if len(tags) > 1 else []
    try:
        if schema.has_integer:
            whole = {type.constructor for type in schema.types if type.kind in "biu"}
            own = values if kinds <= whole else [v if type(v) in whole else 0 for v in values]
            own = (
                [v.view(np.int64) if type(v) is np.uint64 else v for v in own]
                if np.uint64 in kinds
                else own
            )
            columns.append(np.fromiter(own, np.int64, len(own)))
        if schema.parts:
            cells = np.fromiter(values, (np.float64, np.complex128)[schema.parts - 1], len(values))
            columns += list(cells.view(np.int64).reshape(len(values), -1).T)
    except OverflowError:
        raise Mismatch from None
    return columns
