"""Alias analysis, which says where a name may hold a copy of its array. See flow/by_value.py.

Arrays are in one class if the cells of one are ever copied or moved to another on the way to a
join, as in Steensgaard's analysis. No program can tell a copy from its source unless it stores into
the class afterwards, or returns it. A reading assumes that it cannot, and is repeated if it can.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TypeVar

from sureloop.errors import Position, Refusal
from sureloop.frontend.building.values import TOO_MANY
from sureloop.ir import nodes as ir

Site = tuple[Position, str]  # a name, at a place where paths meet

_Read = TypeVar("_Read")

_COPY_LIMIT = 16  # of any one statement


@dataclass(frozen=True)
class Policy:
    """With `by_value`, each name has storage of its own, except at the `exempt` sites."""

    by_value: bool = False
    exempt: frozenset[Site] = frozenset()
    moved: frozenset[Site] = frozenset()  # there the storage is a slot, and nothing is copied
    is_final: bool = False


class _Revised(Exception):
    """The function must be read again."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy


@dataclass(eq=False)
class _Class:
    """Each array has the time from which a store to it could show."""

    since: dict[ir.Array, int]
    sites: set[Site] = field(default_factory=set)
    is_shared: bool = False  # some copy stands for an array that something else can still see
    is_traced: bool = True  # each copy knows which argument it stands for
    copied_in: set[Position] = field(default_factory=set)  # the loops
    made_in: set[Position] = field(default_factory=set)


@dataclass(frozen=True)
class _Loop:
    position: Position
    start: int
    older: frozenset[object]  # what was in scope before it


class Aliasing:
    """Arrays are given by their owners. Time counts the steps of the reading."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.copies, self.clock = policy, 1, count()
        self.classes: dict[ir.Array, _Class] = {}
        self.stores: dict[ir.Array, int] = {}  # the latest of each
        self.results: list[list[ir.Array]] = []
        self.untested: list[tuple[ir.Array, ir.Array]] = []  # results, and what they cannot be
        self.loops: list[_Loop] = []
        self.sources: dict[ir.Array, set[ir.Array]] = {}  # whose cells each may have been given
        self.homes: set[ir.Array] = set()  # the arrays that are only there to take copies
        # For each array, a variable with the number of the argument that it is a copy of, or 0.
        self.origins: dict[ir.Array, ir.Load] = {}

    @contextmanager
    def multiplied(self, contexts: int) -> Iterator[None]:
        """What is read inside is read once for each of so many contexts."""
        self.count(contexts)
        before, self.copies = self.copies, self.copies * contexts
        try:
            yield
        finally:
            self.copies = before

    def count(self, contexts: int) -> None:
        if self.copies * contexts > _COPY_LIMIT and self.policy == Policy():
            raise _Revised(Policy(by_value=True))

    @contextmanager
    def in_loop(self, position: Position, scope: Collection[object]) -> Iterator[None]:
        older = frozenset(scope if self.policy.by_value else ())
        self.loops.append(_Loop(position, next(self.clock), older))
        try:
            yield
        finally:
            self.loops.pop()

    def store(self, array: ir.Array) -> None:
        self.stores[array] = next(self.clock)

    def class_of(self, array: ir.Array) -> _Class:
        """A store that was read earlier in a loop may run later, if the array outlasts the loop."""
        around = [loop.start for loop in self.loops if array in loop.older]
        now, own = min(around, default=next(self.clock)), self.classes.get(array) or _Class({})
        own.since[array] = min(own.since.get(array, now), now)
        self.classes[array] = own
        return own

    def link(self, source: ir.Array, target: ir.Array, is_traced: bool = False) -> None:
        self.sources.setdefault(target, set()).add(source)
        if not self.policy.by_value:
            return
        own, other = self.class_of(target), self.class_of(source)
        if other is not own:
            own.since |= other.since
            own.sites |= other.sites
            own.copied_in |= other.copied_in
            own.made_in |= other.made_in
            own.is_shared |= other.is_shared
            own.is_traced &= other.is_traced
            self.classes.update(dict.fromkeys(other.since, own))
        own.is_traced &= is_traced
        for array in {source, target} - self.homes:
            own.made_in.update(loop.position for loop in self.loops if array not in loop.older)

    def copy(self, source: ir.Array, target: ir.Array, is_shared: bool, is_whole: bool) -> None:
        self.link(source, target, is_traced=is_whole)
        own = self.classes[target]
        own.is_shared |= is_shared
        own.copied_in.update(loop.position for loop in self.loops[-1:])

    def confirm(self, may_move: bool, may_return_arguments: bool = True) -> None:
        """Asks for another reading, unless no copy can show, and none makes a cheap loop costly."""
        exempt, moved, shows = set(self.policy.exempt), set(self.policy.moved), False
        for own in set(self.classes.values()):
            if own.is_shared and self._shows(own, may_return_arguments):
                exempt |= own.sites
                shows = True
            elif not own.copied_in <= own.made_in:
                (moved if may_move and not own.is_shared else exempt).update(own.sites)
        policy = replace(self.policy, exempt=frozenset(exempt), moved=frozenset(moved))
        if policy != self.policy:
            raise _Revised(policy)
        if shows:
            raise _Revised(Policy(is_final=True))

    def _shows(self, own: _Class, may_return_arguments: bool) -> bool:
        if any(self.stores.get(array, -1) > since for array, since in own.since.items()):
            return True
        returned = [sum(array in own.since for array in arrays) for arrays in self.results]
        is_lost = any(array.intent for array in own.since) and not (
            own.is_traced and may_return_arguments
        )
        is_lost |= any(own.since.keys() >= {*pair} for pair in self.untested)
        return max(returned, default=0) > (0 if is_lost else 1)


def with_settled_aliasing(read: Callable[[Aliasing], _Read]) -> _Read:
    """Each revision only adds sites, or is final, so they come to an end."""
    policy = Policy()
    while True:
        try:
            return read(Aliasing(policy))
        except _Revised as revised:
            policy = revised.policy
        except Refusal as refusal:
            may_help = any(TOO_MANY in problem.message for problem in refusal.diagnostics)
            if policy.is_final or not (policy.by_value or may_help):
                raise
            policy = Policy(is_final=True) if policy.by_value else Policy(by_value=True)
