"""Finds the schemas of a call's lists, dicts, sets and objects."""

from collections import deque
from collections.abc import Callable, Sequence
from enum import Enum
from functools import reduce
from typing import Any

import numpy as np

from sureloop.capture import schemas
from sureloop.capture.class_names import name_of
from sureloop.capture.classes import require_plain_class
from sureloop.capture.encoding import attribute_of, is_dense, items_of
from sureloop.capture.numba import declared_item, typed_form
from sureloop.capture.object_calls import overlaps
from sureloop.capture.schemas import NOTHING, Entry, Group, Schema
from sureloop.capture.unification import Classes
from sureloop.errors import ContractError
from sureloop.language.types import INT, type_named

_FORMS: dict[type, str] = {list: "list", deque: "deque", dict: "dict", set: "set"}

# Takes a class that a kernel can use, and gives the attributes that it may. None is for any other.
Attributes = Callable[[type], Sequence[str] | None]


def form_of(kind: type) -> str | None:
    return _FORMS.get(kind) or typed_form(kind)


class ObjectReader:
    """Each place in the arguments has its own class, but objects of a Python class share one."""

    def __init__(self, attributes: Attributes) -> None:
        self.classes, self.attributes = Classes(), attributes
        self.seen: dict[int, int] = {}
        self.by_kind: dict[type, int] = {}
        self.arrays: dict[int, list[Any]] = {}
        self.pending: list[tuple[str, int, list[Any]]] = []

    def read(self, name: str, value: Any) -> Schema:
        schema = self.schema(name, [value])
        while self.pending:
            self.widen(*self.pending.pop())
        return schema

    def merge_overlapping(self) -> None:
        for first, second in sorted(overlaps(self.arrays)):
            if not self.classes.can_merge(first, second):
                raise ContractError("arrays of two dtypes in its lists or objects overlap")
            self.classes.merge(first, second)

    def schema(self, name: str, values: Sequence[Any]) -> Schema:
        kinds = dict.fromkeys(map(type, values))
        alike = (values if len(kinds) == 1 else [v for v in values if type(v) is k] for k in kinds)
        found = [each for own in alike for each in self.of_one_class(name, own)]
        return reduce(self.classes.join, [NOTHING, *sorted(found, key=repr)])

    def of_one_class(self, name: str, values: Sequence[Any]) -> list[Schema]:
        first, kind = values[0], type(values[0])
        if number := type_named(kind):
            if number == INT and not INT.lowest <= min(values) <= max(values) <= INT.highest:
                raise ContractError(f"{name} holds an int that does not fit in 64 bits")
            return [schemas.Numbers((number,))]
        if first is None or first is ...:
            return [schemas.Constant(first)]
        if kind is str or (isinstance(first, Enum) and self.attributes(kind) is not None):
            return [schemas.Symbols("" if kind is str else name_of(kind))]
        if kind is np.ndarray:
            return self.of_arrays(name, values)
        if isinstance(first, tuple):
            require_plain_class(name, first)
            fields = tuple(getattr(kind, "_fields", ()))
            if fields:
                self.attributes(kind)
            rows = ([v for v in values if len(v) == n] for n in dict.fromkeys(map(len, values)))
            items = (tuple(self.schema(name, c) for c in zip(*own, strict=True)) for own in rows)
            return [Group(own, name_of(kind), fields) for own in items]
        return [schemas.Pointer(self.class_for(name, values))]

    def of_arrays(self, name: str, arrays: Sequence[Any]) -> list[Schema]:
        found = list[Schema]()
        for dtype, rank in dict.fromkeys((array.dtype, array.ndim) for array in arrays):
            own = [array for array in arrays if (array.dtype, array.ndim) == (dtype, rank)]
            if not (type := type_named(dtype)) or not dtype.isnative:
                raise ContractError(f"{name} holds an array of {dtype}, which a kernel cannot take")
            if not all(array.flags.aligned for array in own):
                raise ContractError(f"{name} holds an array that is misaligned")
            self.arrays[region := self.classes.new(Entry("cells", NOTHING, str(type)))] = own
            found.append(schemas.Cells(region, type, rank, all(map(is_dense, own))))
        return found

    def class_for(self, name: str, values: Sequence[Any]) -> int:
        kind = type(values[0])
        if form := form_of(kind):
            if any(getattr(each, "maxlen", None) is not None for each in values):
                raise ContractError(
                    f"{name} holds a deque with a maxlen, which a kernel cannot take"
                )
            item, is_typed = declared_item(values[0]), kind not in _FORMS
            number = self.classes.new(Entry(form, item, name_of(kind), is_typed))
        elif self.attributes(kind) is None:
            raise ContractError(f"{name} holds a {kind.__name__}, which a kernel cannot take")
        elif (number := self.by_kind.get(kind, -1)) < 0:
            entry = Entry("object", Group((), "object"), name_of(kind))
            number = self.by_kind[kind] = self.classes.new(entry)
        new = []
        for each in values:
            if id(each) in self.seen:
                self.classes.merge(number, self.seen[id(each)])
            else:
                self.seen[id(each)] = number
                new.append(each)
        self.pending += [(name, number, new)] * bool(new)
        return number

    def widen(self, name: str, number: int, objects: list[Any]) -> None:
        form = self.classes[number].form
        if form != "object":
            items = [item for each in objects for item in items_of(form, each)]
            self.classes.widen(number, self.schema(name, items))
            return
        values = {
            a: [attribute_of(each, a) for each in objects]
            for a in self.attributes(type(objects[0])) or ()
        }
        values = {a: own for a, own in values.items() if any(value is not ... for value in own)}
        fields = tuple(self.schema(f"{name}.{a}"[:80], own) for a, own in values.items())
        self.classes.widen(number, Group(fields, "object", tuple(values)))
