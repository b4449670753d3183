"""Hints that say where each iteration of the source runs, and who supplies each read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sureloop.certify import program as model
from sureloop.certify.links import Address, Link, Move, Witness
from sureloop.certify.overlaps import Pair, shared_loops
from sureloop.certify.program import Buffer, Cell, Leaf, Stmt
from sureloop.certify.solving import Equation, placeholders, renamed
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.polyhedral.affine import is_affine
from sureloop.rewrites.sites import are_equal


@dataclass(frozen=True)
class Offer:
    """Witnesses, and the variables that they are written in."""

    variables: tuple[ir.Var, ...]
    witnesses: list[Witness]


@dataclass(frozen=True)
class Relocation:
    """A supply is for a store's id, the number of its load, and a source's writer's id."""

    links: Sequence[Link | Move]
    covers: dict[int, Offer]
    supplies: dict[tuple[int, int, int | None], Offer]
    turns: dict[Buffer, str]


def covers_of(links: list[Link]) -> dict[int, Offer]:
    covers: dict[int, Offer] = {}
    for link in links:
        offer = covers.setdefault(link.source.store.id, Offer(placeholders(len(link.indices)), []))
        offer.witnesses.append(link.loops_when(link.running(offer.variables), {}))
    return covers


def kept_in_place(links: list[Link], moves: list[Move]) -> dict[Buffer, Buffer]:
    """The local buffers whose every cell is where the source has it, each with the source's."""
    meanings, moved = dict[Buffer, set[Buffer]](), set[Buffer]()
    both: list[Link | Move] = [*links, *moves]
    for link in both:
        store = link.leaf.store
        cells = zip(
            (store.target, *model.loads(store.value)), (link.holds, *link.reads), strict=True
        )
        for cell, meant in cells:
            meanings.setdefault(cell.buffer, set()).add(meant.buffer)
            is_same = len(cell.position) == len(meant.position) and isinstance(link, Link)
            if not is_same or not all(map(are_equal, cell.position, meant.position)):
                moved |= {cell.buffer, meant.buffer}
    users = Counter(meant for own in meanings.values() for meant in own)
    pairs = ((buffer, next(iter(own))) for buffer, own in meanings.items() if len(own) == 1)
    return {a: b for a, b in pairs if a is not b and users[b] == 1 and moved.isdisjoint((a, b))}


def relocate(
    source: Stmt, runs: list[Link], moves: list[Move], arguments: list[Buffer]
) -> Relocation:
    links: list[Link | Move] = [*runs, *moves]
    originals, writers = model.leaves(source), dict[Buffer, list[Link | Move]]()
    for link in links:
        writers.setdefault(link.leaf.store.target.buffer, []).append(link)
    local = {buffer: own for buffer, own in writers.items() if buffer not in arguments}
    turns = {buffer: turn for buffer, own in local.items() if (turn := _turn(own))}
    supplies = {}
    for link in links:
        cells = zip(model.loads(link.leaf.store.value), link.reads, strict=True)
        for number, (cell, meant) in enumerate(cells):
            if cell.buffer in local:
                read = _Read(link.leaf, cell, meant, local[cell.buffer])
                needs_start = cell.buffer in turns or meant.buffer in arguments
                for writer, offer in read.supplies(originals, needs_start):
                    supplies[link.leaf.store.id, number, writer] = offer
    return Relocation(links, covers_of(runs), supplies, turns)


def _turn(writers: list[Link | Move]) -> str | None:
    """The order in which the source's cells take a place, if several take the same one."""
    firsts = {writer.holds.position[:1] for writer in writers}
    has_planes = all(len(w.holds.position) > len(w.leaf.store.target.position) for w in writers)
    if has_planes and {(build.ZERO,), (build.ONE,)} == firsts:
        return "rising"
    for writer in writers:
        own, meant = writer.leaf.store.target.position, [*filter(is_affine, writer.holds.position)]
        if set(meant) <= set(own):
            continue
        pair = Pair(writer.leaf, writer.leaf)
        rivals = pair.both & pair.equal(own, own)
        if rivals - pair.equal(meant, meant):
            falls = rivals & pair.in_order() & pair.before(meant, meant, "gt")
            return "falling" if falls else "rising"
    return None


class _Read:
    def __init__(
        self, reader: Leaf, cell: Cell, meant: Address, writers: list[Link | Move]
    ) -> None:
        self.buffer, self.writers = meant.buffer, writers
        self.variables = placeholders(len(reader.loops))
        self.given = dict(zip(cell.buffer.loops, self.variables, strict=False))
        self.place = renamed(cell.position, reader.indices, self.variables)
        self.cell = renamed(meant.position, reader.indices, self.variables)

    def supplies(
        self, originals: list[Leaf], needs_start: bool
    ) -> Iterator[tuple[int | None, Offer]]:
        users = [leaf for leaf in originals if self.buffer.id in _buffers_of(leaf.store)]
        if needs_start:
            yield None, Offer(self.variables, list(map(self.first_write, self.writers)))
        is_private = not needs_start and _may_be_private(self.buffer, users)
        others = [self.first_write(w) for w in self.writers if is_private or isinstance(w, Move)]
        for writer in users:
            if writer.store.target.buffer.id == self.buffer.id:
                indices = placeholders(len(writer.loops))
                same = [
                    w.loops_when([*w.running(indices), *self.in_place(w)], self.given)
                    for w in self.writers
                    if isinstance(w, Link) and w.source.store is writer.store
                ]
                yield writer.store.id, Offer((*self.variables, *indices), [*same, *others])

    def in_place(self, writer: Link | Move) -> list[Equation]:
        return list(zip(writer.leaf.store.target.position, self.place, strict=True))

    def first_write(self, writer: Link | Move) -> Witness:
        """Its first iteration that puts this cell in this place."""
        return writer.loops_when([*writer.holding(self.cell), *self.in_place(writer)], self.given)


def _buffers_of(store: model.Store) -> set[int]:
    return {cell.buffer.id for cell in (store.target, *model.loads(store.value))}


def _may_be_private(buffer: Buffer, users: list[Leaf]) -> bool:
    """Whether a work array could have been moved into a loop."""
    depth = min((len(shared_loops(users[0], user)) for user in users), default=0)
    return bool(buffer.shape) and depth > len(buffer.loops)
