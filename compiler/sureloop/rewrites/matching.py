"""Matches each statement of the new code, operation by operation, with its origin in the old.

    for i: t[i] = x[i] + 1      ->  for i: y[i] = 2 * (x[n - 1 - i] + 1)
    for i: y[i] = 2 * t[n - 1 - i]

The store to `t` is gone, so its value stands in for the load. That pairs the new load of `x` with
the old one in iteration `n - 1 - i`. A store that only the new code has is looked through likewise.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import LAZY
from sureloop.language.types import INT
from sureloop.rewrites.definitions import Definition, definition_of
from sureloop.rewrites.sites import Instance, Program, Site, Storage, are_equal, is_pure

_BLANK = ir.Load(ir.Array("blank", INT))


@dataclass(frozen=True, eq=False)
class Access:
    """A load or a store that both programs make, in terms of the loops around `within`.

    The old cell is told by `indices`, which are the new cell's, and by `outer`: the iteration that
    declares the old array, and the indices of its axes that the new one lacks.
    """

    old: Instance
    new: Instance
    within: Site
    storage: Storage  # the new one
    writes: bool
    outer: tuple[Expr, ...]
    indices: tuple[Expr, ...] | None  # None if it may be any

    @cached_property
    def cell(self) -> tuple[Expr, ...]:
        return *self.outer, *(self.indices or ())


@dataclass(frozen=True, eq=False)
class Copy:
    """The new code has saved `cell` of the old, for its iteration `meant`."""

    definition: Definition
    cell: ir.Load
    meant: Instance
    is_certain: bool  # it is read whenever its reader runs


@dataclass
class Matching:
    """`named` has new statements in which each forwarded value is a load of one of `values`."""

    old: Program
    new: Program
    pairs: dict[Site, Instance] = field(default_factory=dict)
    accesses: dict[Storage, list[Access]] = field(default_factory=dict)  # by the old storage
    forwarded: list[Definition] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)
    named: dict[Site, Stmt] = field(default_factory=dict)
    values: dict[ir.Array, ir.Store] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @cached_property
    def kept(self) -> set[Site]:
        return {instance.site for instance in self.pairs.values()}


def match(before: Block, after: Block) -> Matching:
    """`before` must be freshly traced. Nothing but the operations is checked yet."""
    found = Matching(Program(before), Program(after))
    for site in found.new.sites:
        if origin := origins.origin_of(site.statement):
            found.pairs[site] = _instance(found.old.sites[origin.number], origin, site)
    for site, old in found.pairs.items():
        _Matcher(found, site, old, Instance(site)).statement()
    return found


def _instance(old: Site, origin: ir.Origin, new: Site) -> Instance:
    counted = (loop.index for loop in old.scope.all_loops if loop.stop)
    own, other = ([o.index for o in site.scope.loops if not o.stop] for site in (old, new))
    values = *zip(counted, origin.indices, strict=True), *zip(own, other, strict=False)
    return Instance(old, {index: value for index, value in values if value is not index})


def kept_axes(old: ir.Array, new: ir.Array) -> list[int] | None:
    """The old array's axis for each of the new one's."""
    return [old.axes.index(axis) for axis in new.axes] if {*new.axes} <= {*old.axes} else None


@dataclass(frozen=True)
class _Matcher:
    found: Matching
    within: Site
    old: Instance
    new: Instance
    is_certain: bool = True

    def note(self, holds: object, problem: str = "a statement computes something else") -> bool:
        self.found.problems += [] if holds else [problem]
        return bool(holds)

    def statement(self) -> None:
        old, new = self.old.site.statement, self.new.site.statement
        (old_head, old_parts), (new_head, new_parts) = head_and_parts(old), head_and_parts(new)
        if not self.note(old_head == new_head):
            return
        takes_values = isinstance(old, ir.Store | ir.Atomic | ir.If | ir.Let | ir.Check)
        targets, named = {id(cell) for cell in walk.targets(old)}, []
        for place, (one, other) in enumerate(zip(old_parts, new_parts, strict=True)):
            # A store's value may be the very node that is its target.
            writes = place == 0 if isinstance(old, ir.Store) else id(one) in targets
            if isinstance(one, ir.Load) and (writes or not takes_values):
                named.append(self.cell(one, other, writes, is_anywhere=not takes_values))
            else:
                named.append(self.value(one, other))
        for region in old.stores if isinstance(old, ir.Call) else ():
            self.cell(cell := ir.Load(region, (build.ZERO,) * len(region.shape)), cell, True, True)
        if any(a is not b for a, b in zip(named, new_parts, strict=True)):
            parts = iter(named)
            self.found.named[self.within] = walk.map_expressions(new, lambda _: next(parts))

    def value(self, old: Expr, new: Expr) -> Expr:
        """The new expression, with a name for each value that was forwarded."""
        if isinstance(old, ir.Load):
            if definition := self.deleted_store(old):
                return self.forwarded(definition, new)
            return self.copied(old, new) or self.cell(old, new)
        is_index = old.type == INT and not walk.reads_memory(old)  # whose terms may be regrouped
        is_alike = isinstance(old, ir.Op) and isinstance(new, ir.Op) and head(old) == head(new)
        if isinstance(old, ir.Op) and is_alike and not is_index:
            later = replace(self, is_certain=False) if old.name in LAZY else self
            first, *others = walk.operands(new)
            args = self.value(old.args[0], first), *map(later.value, old.args[1:], others)
            return _with_operands(new, args)
        self.note(
            not walk.reads_memory(old) and are_equal(self.old.value(old), self.new.value(new))
        )
        return new

    def deleted_store(self, load: ir.Load) -> Definition | None:
        storage = self.found.old.storage(load.array, self.old.site)
        if not storage.writers or storage.writers[0] in self.found.kept:
            return None
        found = definition_of(storage, tuple(map(self.index, load.indices)), self.old, self.within)
        self.found.forwarded += [found] if found else []
        return found

    def index(self, old: Expr) -> Expr:
        """One that the new code does not compute."""

        def resolved(part: Expr) -> Expr:
            if isinstance(part, ir.Load) and (found := self.deleted_store(part)):
                return replace(self, old=found.writer).index(found.store.value)
            if isinstance(part, ir.Var):
                return self.old.values.get(part, part)
            return _with_operands(part, tuple(map(resolved, walk.operands(part))))

        self.note(is_pure(value := resolved(old)), "an index that reads or may fail is dropped")
        return value

    def forwarded(self, definition: Definition, new: Expr) -> Expr:
        store, writer = definition.store, definition.writer
        value = replace(self, old=writer).value(store.value, new)
        assert store.origin
        origin = replace(store.origin, indices=tuple(map(writer.value, store.origin.indices)))
        name = ir.Load(ir.Array(store.target.array.name, new.type), (), store.target.position)
        self.found.values[name.array] = ir.Store(name, value, origin=origin)
        return name

    def copied(self, old: ir.Load, new: Expr) -> Expr | None:
        if not isinstance(new, ir.Load):
            return None
        storage = self.found.new.storage(new.array, self.new.site)
        if not storage.writers or storage.writers[0] in self.found.pairs:
            return None
        found = definition_of(
            storage, tuple(map(self.new.value, new.indices)), self.new, self.within
        )
        if not found or not self.note(is_pure(*new.indices)):
            return None
        self.found.copies.append(Copy(found, old, self.old, self.is_certain))
        replace(self, new=found.writer).cell(old, found.store.value)
        return new

    def cell(
        self, old: ir.Load, new: Expr, writes: bool = False, is_anywhere: bool = False
    ) -> Expr:
        axes = kept_axes(old.array, new.array) if isinstance(new, ir.Load) else None
        if not isinstance(new, ir.Load) or axes is None:
            self.note(False)
            return new
        storage = self.found.old.storage(old.array, self.old.site)
        outer = [self.old.index(loop) for loop in (storage.scope.loops if storage.scope else ())]
        outer += (self.index(index) for axis, index in enumerate(old.indices) if axis not in axes)
        named = tuple(map(self.value, (old.indices[axis] for axis in axes), new.indices))
        indices = None if is_anywhere else tuple(map(self.new.value, new.indices))
        home = self.found.new.storage(new.array, self.new.site)
        access = Access(self.old, self.new, self.within, home, writes, tuple(outer), indices)
        self.found.accesses.setdefault(storage, []).append(access)
        return _with_operands(new, named)


def head(op: ir.Op) -> object:
    """All but its operands."""
    return op.name, op.type, op.guard, op.loose, len(op.args)


def _with_operands(expr: Expr, new: tuple[Expr, ...]) -> Expr:
    is_same = all(a is b for a, b in zip(walk.operands(expr), new, strict=True))
    return expr if is_same else walk.with_operands(expr, new)


def head_and_parts(statement: Stmt) -> tuple[object, list[Expr]]:
    """What is left of it without its blocks and its expressions, and the expressions."""
    if isinstance(statement, ir.Store):
        return ir.Store, [statement.target, statement.value]
    parts: list[Expr] = []

    def take(expr: Expr) -> Expr:
        parts.append(expr)
        return _BLANK

    rest = walk.map_expressions(origins.head_of(statement), take)
    return replace(rest, array=_BLANK.array) if isinstance(rest, ir.Borrow) else rest, parts
