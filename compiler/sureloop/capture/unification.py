"""Infers the classes of heap objects by unification, as in Steensgaard's analysis.

Objects that one name, item or attribute may hold are of one class, and its item's schema is the
join of all that is ever stored in one. So a class is both a type and a set of aliases.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from sureloop.capture import schemas
from sureloop.capture.class_names import shown_class
from sureloop.capture.schemas import (
    NOTHING,
    NULL,
    UNSET,
    Cells,
    Constant,
    Either,
    Entry,
    Group,
    Layout,
    Numbers,
    Pointer,
    Schema,
    Symbols,
)
from sureloop.language.types import Type, promote


class Classes:
    """`changes` counts each widening and merging. What was made of a class before one is stale."""

    def __init__(self, start: Layout = Layout()) -> None:  # noqa: B008
        self.entries, self.texts = dict(start.entries), list(start.texts)
        self.merged: dict[int, int] = {}
        self.changes = 0

    def new(self, entry: Entry) -> int:
        self.entries[number := max(self.entries, default=-1) + 1] = entry
        return number

    def root(self, number: int) -> int:
        while number in self.merged:
            number = self.merged[number]
        return number

    def __getitem__(self, number: int) -> Entry:
        entry = self.entries[self.root(number)]
        return replace(entry, item=self.resolved(entry.item)) if self.merged else entry

    def text_number(self, text: str) -> int:
        if text not in self.texts:
            self.texts.append(text)
            self.changes += 1
        return self.texts.index(text)

    def resolved(self, schema: Schema) -> Schema:
        match schema:
            case Pointer(target):
                return replace(schema, target=self.root(target))
            case Cells(region):
                return replace(schema, region=self.root(region))
            case Group(items):
                return replace(schema, items=tuple(map(self.resolved, items)))
            case Either(options):
                return Either(tuple(map(self.resolved, options)))
            case schemas.Formatted(parts):
                return replace(schema, parts=tuple(map(self.resolved, parts)))
        return schema

    def widen(self, number: int, item: Schema) -> None:
        """Joining may merge the class itself with another, and then it starts again."""
        while True:
            root = self.root(number)
            old = self.entries[root]
            new = self.join(old.item, item, old.is_typed)
            if root == self.root(number) and self.entries[root] is old:
                break
        if self.resolved(new) != self.resolved(old.item):
            self.entries[root] = replace(old, item=new)
            self.changes += 1

    def can_merge(self, first: int, second: int) -> bool:
        one, other = self[first], self[second]
        return (one.form, one.kind) == (other.form, other.kind)

    def merge(self, first: int, second: int) -> int:
        kept, gone = sorted((self.root(first), self.root(second)))
        if kept != gone:
            self.merged[gone] = kept
            self.changes += 1
            self.widen(kept, self.entries[gone].item)
        return self.root(kept)

    def join(self, left: Schema, right: Schema, promotes: bool = False) -> Schema:
        """With `promotes`, numbers of two types take one, as in Numba."""
        found = list(_options(left))
        for new in _options(right):
            for number, old in enumerate(found):
                if (both := self._joined(old, new, promotes)) is not None:
                    found[number] = both
                    break
            else:
                found.append(new)
        found.sort(key=lambda option: option != UNSET)  # a new object's words are 0
        is_optional = len(found) == 2 and NULL in found
        if is_optional and isinstance(other := found[found[0] == NULL], Pointer):
            return replace(other, is_nullable=True)
        return found[0] if len(found) == 1 else Either(tuple(found))

    def _joined(self, old: Schema, new: Schema, promotes: bool) -> Schema | None:
        match old, new:
            case Numbers(first), Numbers(second):
                types = tuple(dict.fromkeys(first + second))
                return Numbers((reduce(numba_unifies, types),) if promotes else types)
            case Pointer(first_class), Pointer(second_class):
                if self.can_merge(first_class, second_class):
                    return Pointer(self.merge(first_class, second_class))
            case Cells(), Cells() if self.are_alike(old, new):
                is_dense = old.is_dense and new.is_dense
                return replace(old, region=self.merge(old.region, new.region), is_dense=is_dense)
            case Group(), Group() if self.are_alike(old, new):
                names = tuple(dict.fromkeys(old.fields + new.fields))
                sides = [items_for(side, names) for side in (old, new)]
                items = (self.join(a, b, promotes) for a, b in zip(*sides, strict=True))
                return Group(tuple(items), old.kind, names)
            case _ if self.are_alike(old, new):
                return old
        return None

    def are_alike(self, one: Schema, other: Schema) -> bool:
        """Whether they are one option of a join. Neither is an `Either`."""
        match one, other:
            case Numbers(), Numbers():
                return True
            case Pointer(first), Pointer(second):
                return self.can_merge(first, second)
            case Cells(), Cells():
                return (one.type, one.rank) == (other.type, other.rank)
            case Group(), Group():
                is_object = one.kind == "object"
                return one.kind == other.kind and (is_object or len(one.items) == len(other.items))
        return isinstance(one, Constant | Symbols | schemas.Formatted) and one == other

    def reached(self, roots: Iterable[Schema]) -> list[int]:
        found = list(dict.fromkeys(n for root in roots for n in self._mentioned(root)))
        for number in found:
            found += (
                n for n in dict.fromkeys(self._mentioned(self[number].item)) if n not in found
            )
        return found

    def _mentioned(self, schema: Schema) -> list[int]:
        parts = schemas.within(self.resolved(schema))
        return [
            p.region if isinstance(p, Cells) else p.target
            for p in parts
            if isinstance(p, Pointer | Cells)
        ]

    def layout(self, roots: Iterable[Schema]) -> Layout:
        """All that is needed to read values of these schemas."""
        return Layout(tuple((n, self[n]) for n in sorted(self.reached(roots))), tuple(self.texts))

    def described(self, number: int) -> str:
        entry = self[number]
        return shown_class(entry.kind) if entry.form == "object" else entry.form


def _options(schema: Schema) -> tuple[Schema, ...]:
    if isinstance(schema, Pointer) and schema.is_nullable:
        return Pointer(schema.target), NULL
    return schema.options if isinstance(schema, Either) else (schema,)


def items_for(group: Group, names: tuple[str, ...]) -> list[Schema]:
    if not names:
        return list(group.items)
    own = dict(zip(group.fields, group.items, strict=True))
    return [own.get(name, NOTHING) for name in names]


def numba_unifies(left: Type, right: Type) -> Type:
    return left if left == right else promote(left.strong, right.strong)
