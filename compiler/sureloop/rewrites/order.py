"""Checks that two accesses to one cell keep their order, if either is a store.

Most do so plainly, and isl is asked only about the rest.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import is_affine, relation
from sureloop.polyhedral.dependences import primes
from sureloop.polyhedral.sets import ALL, NONE, Points
from sureloop.rewrites.matching import Access
from sureloop.rewrites.proposals import require
from sureloop.rewrites.sites import Instance, Scope, are_equal, shared_loops

Pair = tuple[Expr, Expr]


def check_order(name: str, accesses: Sequence[Access]) -> None:
    """Raises Rejected."""
    if not (writes := [access for access in accesses if access.writes]):
        return
    moved = moved_among([(a.old, a.new) for a in accesses], [(a.old, a.new) for a in writes])
    are_writes_moved = any(accesses[number].writes for number in moved)
    for other in accesses if are_writes_moved else (accesses[number] for number in moved):
        for write in writes:
            is_kept = _is_plainly_kept(write, other) or not _may_swap(write, other)
            require(is_kept, f"a store to {name} changes places with another use of its cell")


def moved_among(
    all: Iterable[tuple[Instance, Instance]], marks: Collection[tuple[Instance, Instance]]
) -> list[int]:
    """Those of the pairs of old and new instances that have another place among the marks.

    A place is a count of earlier marks, and the iteration of each loop around that has some.
    """
    numbers = [sorted(pair[side].site.number for pair in marks) for side in (0, 1)]

    def place(at: Instance, marks: list[int]) -> list[object]:
        found: list[object] = [bisect_left(marks, at.site.number)]
        for loop in at.site.scope.loops:
            first, last = bisect_left(marks, loop.sites.start), bisect_left(marks, loop.sites.stop)
            found += [(first, last, at.index(loop))] * (first < last)
        return found

    return [
        n for n, (old, new) in enumerate(all) if place(old, numbers[0]) != place(new, numbers[1])
    ]


def _indices(a: Instance, b: Instance) -> list[Pair]:
    return [(a.index(loop), b.index(loop)) for loop in shared_loops(a.site.scope, b.site.scope)]


def _text_order(a: Instance, a_writes: bool, b: Instance, b_writes: bool) -> int:
    first, second = (a.site.number, a_writes), (b.site.number, b_writes)
    return (first > second) - (first < second)


def shared_variables(a: Scope, b: Scope, depth: int) -> set[ir.Var]:
    """Those that both have, with one value, in one iteration of so many outer loops."""
    controls = (one for one, other in zip(a.controls, b.controls, strict=False) if one == other)
    names = {site.statement.var for site, _ in controls if isinstance(site.statement, ir.Let)}
    names |= {loop.index for loop in a.all_loops if loop in b.all_loops}
    return {var for var in names if a.depths[var] <= depth}


def _is_plainly_kept(a: Access, b: Access) -> bool:
    """Whether the loops that could part the two are the same in both programs, as is the text."""
    if _text_order(a.old, a.writes, b.old, b.writes) != _text_order(
        a.new, a.writes, b.new, b.writes
    ):
        return False
    old, new = _indices(a.old, b.old), _indices(a.new, b.new)
    here, there = a.within.scope, b.within.scope
    loops = [loop.index for loop in shared_loops(here, there)]
    axes = [
        build.linear_terms(one)
        for one, other in zip(a.cell, b.cell, strict=False)
        if not walk.reads_memory(one) and are_equal(one, other)
    ]
    same: set[ir.Var] = set()
    while old != new or not all(one is other and one in loops for one, other in new):
        depth = sum(1 for _ in takewhile(same.__contains__, loops))
        same |= shared_variables(here, there, depth)
        varying = (here.depths.keys() | there.depths.keys()) - same
        count = len(same)
        for terms in axes:
            open_terms = [term for term in terms if not varying.isdisjoint(walk.variables(term))]
            same.update(var for var in loops if open_terms == [var])
        varying -= same
        old, new = (
            [(x, y) for x, y in pairs if x != y or not varying.isdisjoint(walk.variables(x))]
            for pairs in (old, new)
        )
        if old and old[:1] == new[:1] and old[0][0] is old[0][1] and old[0][0] in loops:
            # Different iterations of it are in order, so only one at a time is left.
            same.update(var for var in loops if var is old[0][0])
        elif count == len(same):
            return not old and not new
    return True


def _may_swap(a: Access, b: Access) -> bool:
    here, there = a.within.scope, b.within.scope
    old, new = _indices(a.old, b.old), _indices(a.new, b.new)
    if not is_affine(*(index for pair in (*old, *new) for index in pair)):
        return True
    alike = zip(shared_loops(here, there), old, new, strict=False)
    depth = sum(1 for _ in takewhile(lambda o: o[1] == o[2] == (o[0].index,) * 2, alike))
    shared = shared_variables(here, there, depth)
    later = primes(tuple(var for var in there.depths if var not in shared))

    def primed(pairs: Iterable[Pair]) -> list[Pair]:
        return [(one, walk.substitute(other, later)) for one, other in pairs]

    meet = here.domain & there.domain.rename(later)
    for one, other in primed(zip(a.cell, b.cell, strict=False)):
        meet &= relation("eq", one, other) if is_affine(one, other) else ALL
    if not meet:
        return False
    old_before, old_after = _orders(
        primed(old[depth:]), _text_order(a.old, a.writes, b.old, b.writes)
    )
    new_before, new_after = _orders(
        primed(new[depth:]), _text_order(a.new, a.writes, b.new, b.writes)
    )
    return not (meet & new_before <= old_before and meet & new_after <= old_after)


def _orders(indices: list[Pair], text_order: int) -> tuple[Points, Points]:
    """Where the first instance comes before the second, and where after."""
    before, after, same = NONE, NONE, ALL
    for one, other in indices:
        before |= same & relation("lt", one, other)
        after |= same & relation("gt", one, other)
        same &= relation("eq", one, other)
    return before | (same if text_order < 0 else NONE), after | (same if text_order > 0 else NONE)
