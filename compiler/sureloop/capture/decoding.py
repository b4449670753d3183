"""Makes Python's values of words, and of the heap objects that those refer to.

It goes a class at a time, so that a list of a million numbers takes a few calls of NumPy.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from sureloop._native import Heap
from sureloop.capture import heap_memory, schemas
from sureloop.capture.class_names import class_named
from sureloop.capture.heap_memory import memory
from sureloop.capture.schemas import Layout, Schema
from sureloop.language.types import Type

Words: TypeAlias = np.ndarray[Any, Any]

_CONVERSIONS: dict[str, Any] = {"": lambda value: value, "s": str, "r": repr, "a": ascii}
_BLOCK_BYTES, _BYTES_WORD = 32, -2  # of a block's header


class Decoder:
    """`objects` starts with the arguments' own, by reference, and `arrays` with theirs."""

    def __init__(self, layout: Layout, texts: Sequence[str] = ()) -> None:
        self.layout, self.texts = layout, texts or layout.texts
        self.objects: dict[int, Any] = {}
        self.arrays: list[Words] = []
        self._buffers: dict[int, Words] = {}
        self._views: dict[tuple[object, ...], Words] = {}
        self._unfilled: dict[int, list[int]] = {}

    def value(self, schema: Schema, words: Words) -> Any:
        """It reads the first of the words."""
        (found,) = self._values(schema, list(words[: len(schemas.columns(schema)), None]), 1)
        self.fill({})
        return found

    def fill(self, changed: dict[int, list[int]]) -> None:
        """Gives the objects with these references, by class, what the heap now has in them."""
        self._unfilled |= changed
        while self._unfilled:
            number, references = self._unfilled.popitem()
            self._fill(self.layout.entry[number], np.array(references, np.int64))

    def _values(self, schema: Schema, columns: list[Words], count: int) -> list[Any]:
        match schema:
            case schemas.Constant(value):
                return [value] * count
            case schemas.Numbers(types):
                tags, own = columns[0] * (len(types) > 1), columns[len(types) > 1 :]
                return _by_tag(tags, len(types), lambda k, at: _numbers(types[k], schema, own, at))
            case schemas.Symbols(family):
                members = list(class_named(family)) if family else self.texts
                return list(map(members.__getitem__, columns[0].tolist()))
            case schemas.Pointer(target):
                return [self._object(target, r) if r else None for r in columns[0].tolist()]
            case schemas.Cells(_, type, rank):
                rows = zip(*(column.tolist() for column in columns), strict=True)
                return [self._array(type, b, at, rest[:rank], rest[rank:]) for b, at, *rest in rows]
        parts = list(zip(schemas.parts_of(schema), schemas.spans(schema), strict=True))
        if isinstance(schema, schemas.Either):

            def option(number: int, at: Any) -> list[Any]:
                own = [column[at] for column in columns]
                return self._values(parts[number][0], own[parts[number][1]], len(own[0]))

            return _by_tag(columns[0], len(parts), option) if parts else []
        items = [self._values(part, columns[span], count) for part, span in parts]
        rows = zip(*items, strict=True) if items else iter([()] * count)  # type: ignore[assignment]
        if isinstance(schema, schemas.Formatted):
            self.fill({})
            return ["".join(map(formatted, row, schema.formats)) for row in rows]
        return grouped(schema.kind, schema.fields, rows)

    def _object(self, number: int, reference: int) -> Any:
        """An empty one at first, since it may hold itself."""
        if reference not in self.objects:
            kind = class_named(self.layout.entry[number].kind)
            self.objects[reference] = kind.__new__(kind)
            self._unfilled.setdefault(number, []).append(reference)
        return self.objects[reference]

    def _fill(self, entry: schemas.Entry, references: Words) -> None:
        words, placed = memory(np.int64), schemas.placement(entry.item)
        objects = list(map(self.objects.__getitem__, references.tolist()))
        if entry.form == "object":
            assert isinstance(group := entry.item, schemas.Group)
            columns = [words[references + place] for place in placed.places]
            for name, item, span in zip(
                group.fields, group.items, schemas.spans(group), strict=True
            ):
                for each, value in zip(
                    objects, self._values(item, columns[span], len(objects)), strict=False
                ):
                    if value is not ...:
                        object.__setattr__(each, name, value)
            return
        for reference in references[words[references + heap_memory.DELETED] > 0].tolist():
            if not Heap().compact(reference):
                raise MemoryError
        firsts = words[references + heap_memory.FIRST]
        lengths = words[references + heap_memory.LENGTH] - firsts
        starts = item_places(words[references] + firsts * placed.stride, lengths, placed.stride)
        items = self._values(entry.item, [words[starts + p] for p in placed.places], len(starts))
        end = 0
        for each, length in zip(objects, lengths.tolist(), strict=True):
            own, end = items[end : end + length], end + length
            each.clear()
            if entry.form == "set":
                each.update(key for (key,) in own)
            else:
                (each.update if entry.form == "dict" else each.extend)(own)

    def _array(self, type: Type, buffer: int, at: int, shape: list[int], steps: list[int]) -> Words:
        key = type, buffer, at, *shape, *steps
        if key not in self._views:
            size, dtype = type.stored.bytes, type.dtype
            at, steps = at * size, [step * size for step in steps]
            if not math.prod(shape):
                self._views[key] = np.empty(shape, dtype)
            elif buffer:
                self._views[key] = np.ndarray(shape, dtype, self._buffer(buffer), at, steps)
            else:
                self._views[key] = self._of_an_argument(
                    dtype, at + heap_memory.ORIGIN, shape, steps
                )
        return self._views[key]

    def _buffer(self, reference: int) -> Words:
        if reference not in self._buffers:
            words = memory(np.int64)
            count = (words[reference + _BYTES_WORD] - _BLOCK_BYTES) // 8
            self._buffers[reference] = words[reference : reference + count].copy()
        return self._buffers[reference]

    @cached_property
    def _given(self) -> dict[object, Words]:
        return {(a.dtype, address_of(a), a.shape, a.strides): a for a in self.arrays}

    def _of_an_argument(
        self, dtype: Any, address: int, shape: list[int], steps: list[int]
    ) -> Words:
        key = dtype, address, tuple(shape), tuple(steps)
        if key in self._given:
            return self._given[key]
        view = heap_memory.strided(dtype, address - heap_memory.ORIGIN, shape, steps)
        owner = next(array for array in self.arrays if np.may_share_memory(array, view))
        if not owner.flags.writeable:
            view.flags.writeable = False
        return np.asarray(_Lent(view, owner))


class _Lent:
    """Keeps an array's cells alive for a view that was made from their address."""

    def __init__(self, view: Words, owner: Words) -> None:
        self.__array_interface__, self.owner = view.__array_interface__, owner


def address_of(array: Words) -> int:
    return int(array.__array_interface__["data"][0])


def item_places(starts: Words, lengths: Words, stride: int) -> Words:
    """The first word of each item of some containers, one after another."""
    before = np.cumsum(lengths) - lengths
    places: Words = np.repeat(starts - before * stride, lengths)
    return places + np.arange(len(places)) * stride


def _numbers(type: Type, schema: schemas.Numbers, columns: list[Words], at: Any) -> list[Any]:
    if type.kind in "biu":
        cells = columns[0][at]
    else:
        real, *rest = (column[at].view(np.float64) for column in columns[schema.has_integer :])
        cells = np.stack([real, *rest], 1).view(np.complex128)[:, 0] if type.is_complex else real
    cells = cells.astype(type.dtype, copy=False)
    return cells.tolist() if type.weak else list(cells)


def _by_tag(tags: Words, count: int, values: Any) -> list[Any]:
    """`values` takes a tag, and the places that have it."""
    if count == 1:
        return values(0, slice(None))  # type: ignore[no-any-return]
    each = [iter(values(tag, tags == tag)) for tag in range(count)]
    return [next(each[tag]) for tag in tags.tolist()]


def formatted(value: Any, how: tuple[str, str]) -> str:
    """The conversions % and { take a tuple, and stand for `%` and `str.format`."""
    if how[0] in ("%", "{"):
        return str(how[1] % value) if how[0] == "%" else how[1].format(*value)
    return format(_CONVERSIONS[how[0]](value), how[1])


def grouped(name: str, fields: Collection[str], rows: Iterable[Any]) -> list[Any]:
    kind = class_named(name)
    if kind is tuple or kind is list:
        return list(map(kind, rows))
    if issubclass(kind, tuple):
        return [tuple.__new__(kind, row) for row in rows]
    made = []
    for row in rows:
        made.append(each := kind.__new__(kind))
        for field, value in zip(fields, row, strict=True):
            object.__setattr__(each, field, value)
    return made
