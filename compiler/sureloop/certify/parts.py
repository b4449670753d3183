"""Splits a kernel into the largest parts that are in the model, and those that are not."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

from sureloop.certify.certificate import Certificate, certificate_of
from sureloop.certify.conversions import as_branches
from sureloop.certify.program import Outside
from sureloop.certify.rebuilt import Rebuilt, rebuilt_statements
from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.passes import Unit
from sureloop.polyhedral.sets import OutOfBudget, budget
from sureloop.transform.barriers import has_barrier
from sureloop.transform.fission import name_term

_OPERATIONS_PER_PART = 20_000_000

Known = tuple[Expr, ...]


@dataclass(frozen=True)
class Part:
    """If it sums only a share of some `totals`, the certificate stops short of their join."""

    source: Block
    outcome: Certificate | Outside
    totals: tuple[ir.Array, ...] = ()
    is_whole: bool = False  # it is all of the kernel but its preconditions
    rewrite: str | None = None  # the pass that it is about, unless that is scheduling
    theorems: tuple[str, ...] = ()  # on single statements, in Lean


def scheduling_parts(scheduled: Unit) -> list[Part]:
    split = {~number for number in origins.numbers_in(scheduled.loops) if number < 0}

    def with_terms(store: Stmt) -> Block:
        origin = origins.origin_of(store)
        return name_term(store) if origin and origin.number in split else (store,)

    source, loops = (
        walk.rewrite_statements(b, with_terms) for b in (scheduled.source, scheduled.loops)
    )
    rebuilt = rebuilt_statements(scheduled)
    parts, known = parts_of_body(
        scheduled, source, as_branches(loops, source), Splitter(rebuilt.reasons)
    )
    return [*parts, *_tiles(rebuilt.body, rebuilt, known)]


def parts_of_body(
    unit: Unit, source: Block, loops: Block, splitter: "Splitter"
) -> tuple[list[Part], Known]:
    """The parts of a function's body, and its preconditions."""
    known = tuple(build.compare("ge", size, 0) for size in unit.function.sizes)
    start = 0
    for check in source:
        if not _is_precondition(check) or loops[start : start + 1] != (check,):
            break
        known, start = (*known, *learnt(check)), start + 1
    parts = splitter.parts(source[start:], loops[start:], known)
    return [replace(part, is_whole=part.source == source[start:]) for part in parts], known


def _tiles(block: Block, rebuilt: Rebuilt, known: Known) -> Iterator[Part]:
    for statement in block:
        for tile in rebuilt.tiles.get(statement.index, ()) if isinstance(statement, ir.For) else ():
            part = Splitter({}).attempt(tile.source, tile.loops, (*known, *tile.known))
            yield replace(part, totals=tile.totals)
        for number, inner in enumerate(walk.blocks(statement)):
            yield from _tiles(inner, rebuilt, (*known, *known_within(statement, number == 0)))
        known += learnt(statement)


def _is_precondition(statement: Stmt) -> bool:
    """One that reads an array stays in the program, so that its bounds are certified."""
    is_check = isinstance(statement, ir.Check) and statement.guard.kind == "precondition"
    return is_check and not walk.cells((statement,))


def learnt(*statements: Stmt) -> Known:
    return tuple(check.condition for check in statements if isinstance(check, ir.Check))


@dataclass(frozen=True)
class Splitter:
    rebuilt: Mapping[int, str]
    definitions: Mapping[ir.Array, ir.Store] | None = None
    only_changes: bool = False

    def attempt(self, source: Block, loops: Block, known: Known) -> Part:
        numbers = sorted(origins.numbers_in(source))
        if reasons := [self.rebuilt[number] for number in numbers if number in self.rebuilt]:
            return Part(source, Outside(reasons[0]))
        try:
            with budget(_OPERATIONS_PER_PART):
                return Part(source, certificate_of(source, loops, known, self.definitions))
        except OutOfBudget:
            return Part(source, Outside("it is too intricate to find hints for"))
        except Outside as reason:
            return Part(source, reason)

    def parts(self, source: Block, loops: Block, known: Known) -> Iterator[Part]:
        if not source or (self.only_changes and source == loops):
            return
        if has_barrier(source):
            yield from self.between_barriers(source, loops, known)
            return
        whole, pieces = self.attempt(source, loops, known), list(_aligned(source, loops))
        if isinstance(whole.outcome, Certificate):
            yield whole
        elif len(pieces) == 1:
            yield from self.inside(whole, loops, known)
        else:
            yield from self.in_turn(pieces, known)

    def between_barriers(self, source: Block, loops: Block, known: Known) -> Iterator[Part]:
        """No pass moves or changes a call or a statement on the heap, so it needs no proof."""
        pieces = groupby(_aligned(source, loops), lambda piece: has_barrier(piece[0]))
        for is_barrier, group in pieces:
            run = list(group)
            for own, other in run if is_barrier else ():
                yield from self.around_barrier(own, other, known)
                known += learnt(*own)
            own, other = (tuple(s for piece in run for s in piece[side]) for side in (0, 1))
            if not is_barrier and (own != other or walk.contains_loop(own)):
                yield from self.parts(own, other, known)
            known += learnt(*own) if not is_barrier else ()

    def around_barrier(self, source: Block, loops: Block, known: Known) -> Iterator[Part]:
        heads = [[untagged((origins.head_of(s),)) for s in block] for block in (source, loops)]
        if len(source) != 1 or heads[0] != heads[1]:
            yield Part(source, Outside("the compiler has rewritten this statement"))
            return
        head = origins.head_of(loops[0])
        if (
            isinstance(head, ir.For)
            and head.tag.mode is not ir.Mode.SERIAL
            and not self.only_changes
        ):
            yield Part((head,), Outside("iterations that run together make calls or use the heap"))
        blocks = zip(walk.blocks(source[0]), walk.blocks(loops[0]), strict=True)
        for number, (own, other) in enumerate(blocks):
            yield from self.parts(own, other, (*known, *known_within(head, number == 0)))

    def in_turn(self, pieces: list[tuple[Block, Block]], known: Known) -> Iterator[Part]:
        tried = []
        for source, loops in pieces:
            tried.append((self.attempt(source, loops, known), loops, known))
            known += learnt(*source)
        for is_in_model, group in groupby(tried, lambda t: isinstance(t[0].outcome, Certificate)):
            run = list(group)
            if not is_in_model:
                yield from (inner for each in run for inner in self.inside(*each))
                continue
            source = tuple(statement for part, _, _ in run for statement in part.source)
            joined = self.attempt(source, tuple(s for _, own, _ in run for s in own), run[0][2])
            yield from [joined] if isinstance(joined.outcome, Certificate) else (t[0] for t in run)

    def inside(self, whole: Part, loops: Block, known: Known) -> list[Part]:
        """The parts within one statement that scheduling has left as it was, if any has a loop."""
        if len(whole.source) != 1 or len(loops) != 1:
            return [whole]
        head, inner = origins.head_of(whole.source[0]), list[Part]()
        if head != origins.head_of(loops[0]):
            return [whole]
        blocks = zip(walk.blocks(whole.source[0]), walk.blocks(loops[0]), strict=True)
        for number, (source, scheduled) in enumerate(blocks):
            inner += self.parts(source, scheduled, (*known, *known_within(head, number == 0)))
        if not any(
            isinstance(p.outcome, Certificate) and walk.contains_loop(p.source) for p in inner
        ):
            return [whole]
        is_named = any(isinstance(part.outcome, Outside) for part in inner)
        is_silent = isinstance(head, ir.Local | ir.Labelled) or not walk.cells((head,))
        # No part within a parallel loop says that its iterations are independent.
        is_silent &= not (isinstance(head, ir.For) and head.tag.mode is not ir.Mode.SERIAL)
        return inner if is_named and is_silent else [replace(whole, source=(head,)), *inner]


def untagged(block: Block) -> Block:
    """Loops around barriers get their tags in whichever pass comes first."""

    def serial(loop: Stmt) -> Block:
        return (replace(loop, tag=ir.Tag(), reductions=()) if isinstance(loop, ir.For) else loop,)

    return walk.rewrite_statements(block, serial)


def known_within(head: Stmt, is_first_block: bool) -> Known:
    match head:
        case ir.For(index, start, stop):
            return build.compare("le", start, index), build.compare("lt", index, stop)
        case ir.If(condition):
            return (condition if is_first_block else build.negate(condition),)
        case ir.Let(var, value):
            return (build.compare("eq", var, value),)
    return ()


def _aligned(source: Block, loops: Block) -> Iterator[tuple[Block, Block]]:
    """Cuts both wherever no statement of the source has a part on each side."""
    owner = {n: at for at, statement in enumerate(source) for n in origins.numbers_in((statement,))}
    owners = [[owner[number] for number in origins.numbers_in((s,))] for s in loops]
    first = start = 0
    for cut in range(1, len(source)):
        end = max([start, *(at + 1 for at, own in enumerate(owners) if own and min(own) < cut)])
        # A statement with no number, such as an exit, goes with the one that it equals.
        end += loops[end : end + 1] == source[cut - 1 : cut] and not owners[end]
        if all(number < cut for own in owners[:end] for number in own):
            yield source[first:cut], loops[start:end]
            first, start = cut, end
    yield source[first:], loops[start:]
