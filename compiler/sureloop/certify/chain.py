"""A kernel's chain of certificates: for each step before scheduling, and then for its schedule."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sureloop.certify.forwarded import with_forwarded_named, with_plain_indices
from sureloop.certify.partial_sums import as_running_totals
from sureloop.certify.parts import (
    Known,
    Part,
    Splitter,
    known_within,
    learnt,
    parts_of_body,
    scheduling_parts,
    untagged,
)
from sureloop.certify.planes import buffered_in, one_iteration
from sureloop.certify.program import Outside
from sureloop.certify.searches import search_in
from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.passes import Unit

_REWRITTEN = "the compiler has rewritten this statement"


def parts_of(scheduled: Unit) -> list[Part]:
    """The schedule must be a traced one."""
    found: list[Part] = []
    searches = "vectorise_searches", scheduled.loops, scheduled.body
    for name, before, after in (*scheduled.rewrites, searches):
        if (certify := _CERTIFIERS.get(name)) and untagged(before) != untagged(after):
            try:
                parts = list(certify(scheduled, before, after))
            except Outside as reason:
                parts = [Part(before, reason)]
            found += (replace(part, is_whole=False, rewrite=name) for part in parts)
    return found + scheduling_parts(scheduled)


def trusted_rewrites(scheduled: Unit) -> list[str]:
    """The passes before scheduling that changed the code, and that no certificate covers."""
    changed = (name for name, old, new in scheduled.rewrites if untagged(old) != untagged(new))
    return [name for name in changed if name not in _CERTIFIERS]


def _as_they_are(unit: Unit, before: Block, after: Block) -> list[Part]:
    return parts_of_body(unit, before, after, Splitter({}, only_changes=True))[0]


def _fusion(unit: Unit, before: Block, after: Block) -> list[Part]:
    named, definitions = with_forwarded_named(before, after)
    for fused in (named, with_plain_indices(named, definitions)):
        parts = parts_of_body(unit, before, fused, Splitter({}, definitions, only_changes=True))[0]
        if not any(isinstance(part.outcome, Outside) for part in parts):
            break
    return parts


def _column_sums(unit: Unit, before: Block, after: Block) -> list[Part]:
    return _as_they_are(unit, before, as_running_totals(after))


def _double_buffers(unit: Unit, before: Block, after: Block) -> list[Part]:
    parts = []
    for old, new, known in _replaced(unit, before, after):
        found = buffered_in(old, new)
        part = Splitter({}).attempt(
            *one_iteration(found), (*known, *known_within(found.loop, True))
        )
        parts.append(replace(part, source=(old,)))
    return parts


def _searches(unit: Unit, before: Block, after: Block) -> list[Part]:
    """A search may stand inside the declaration of a counter of its own."""
    parts = []
    for old, new, known in _replaced(unit, before, after):
        search = search_in(new.body[-1] if isinstance(new, ir.Local) else new)
        if not search or not isinstance(old, ir.For) or search.steps.body != old.body:
            raise Outside(_REWRITTEN)
        part = Splitter({}).attempt(*search.programs(old), known)
        parts.append(replace(part, source=(old,), theorems=(search.theorem,)))
    return parts


def _replaced(unit: Unit, before: Block, after: Block) -> Iterator[tuple[Stmt, Stmt, Known]]:
    """The outermost statements that differ other than in their blocks, and what holds there."""

    def within(olds: Block, news: Block, known: Known) -> Iterator[tuple[Stmt, Stmt, Known]]:
        if len(olds) != len(news):
            raise Outside(_REWRITTEN)
        for old, new in zip(olds, news, strict=True):
            if untagged((origins.head_of(old),)) != untagged((origins.head_of(new),)):
                yield old, new, known
            elif old != new:
                for side, blocks in enumerate(zip(walk.blocks(old), walk.blocks(new), strict=True)):
                    yield from within(*blocks, (*known, *known_within(old, side == 0)))
            known += learnt(old)

    return within(before, after, tuple(build.compare("ge", n, 0) for n in unit.function.sizes))


_CERTIFIERS: dict[str, Callable[[Unit, Block, Block], list[Part]]] = {
    "blend": _as_they_are,
    "fuse": _fusion,
    "sink_factors": _fusion,
    "split_merged_axes": _as_they_are,
    "choose_layouts": _as_they_are,
    "double_buffer": _double_buffers,
    "split_column_sums": _column_sums,
    # The schedule's own certificate starts before these two.
    "privatise": lambda *_: [],
    "peel_loops": lambda *_: [],
    "vectorise_searches": _searches,
}
