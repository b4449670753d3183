"""Hints that tie each store of a scheduled program to the source, and each read to its writers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sureloop.certify import program as model
from sureloop.certify.overlaps import Pair, shared_loops
from sureloop.certify.program import Buffer, Cell, Leaf, Outside, Stmt
from sureloop.certify.solving import Equation, defined, placeholders, renamed, solve
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


@dataclass(frozen=True)
class Link:
    """`leaf` runs the iteration `indices` of `source`. The rest helps to go the other way."""

    leaf: Leaf
    source: Leaf
    indices: tuple[Expr, ...]
    equations: tuple[Equation, ...] = ()
    others: frozenset[ir.Var] = frozenset()
    spelled: tuple[Expr, ...] = ()  # the indices, in terms of `others`

    def meant(self, cell: Cell) -> tuple[Expr, ...]:
        """The position of one of the source's cells."""
        return renamed(cell.position, self.source.indices, self.indices)

    def loops_when(self, equations: Sequence[Equation], given: Mapping[ir.Var, Expr]) -> "Witness":
        known = [*equations, *self.equations]
        return Witness(self.leaf.store.id, solve(self.leaf.loops, given, known, self.others))

    def running(self, indices: Sequence[Expr], given: Mapping[ir.Var, Expr]) -> "Witness":
        return self.loops_when(list(zip(self.spelled, indices, strict=True)), given)


@dataclass(frozen=True)
class Witness:
    store: int
    loops: tuple[Expr, ...]


@dataclass(frozen=True)
class Offer:
    """Witnesses, and the variables that they are written in."""

    variables: tuple[ir.Var, ...]
    witnesses: list[Witness]


@dataclass(frozen=True)
class Relocation:
    """A supply is for a store's id, the number of its load, and the id of a writer in the source."""

    links: list[Link]
    covers: dict[int, Offer]
    supplies: dict[tuple[int, int, int | None], Offer]
    turns: dict[Buffer, str]


def links_between(source: Stmt, target: Stmt) -> list[Link]:
    def key(store: model.Store) -> tuple[int, int] | None:
        return (store.origin.number, store.part) if store.origin else None

    originals, links = {key(leaf.store): leaf for leaf in model.leaves(source)}, []
    for leaf in model.leaves(target):
        own, origin = originals.get(key(leaf.store)), leaf.store.origin
        if not own or not origin or _outline(own.store.value) != _outline(leaf.store.value):
            raise Outside("the compiler has rewritten this statement", leaf.store.position)
        # A part of a kernel does not have the loops around it.
        inner = slice(len(origin.indices) - len(own.loops), None)
        indices, others = defined(origin, leaf.indices)
        links.append(
            Link(
                leaf,
                own,
                indices[inner],
                origin.equations,
                frozenset(others),
                origin.indices[inner],
            )
        )
    return links


def _outline(value: model.Value) -> object:
    if isinstance(value, model.Cell | model.Number):
        return type(value)
    return getattr(value, "name", None), [_outline(operand) for operand in value.operands]


def covers_of(links: list[Link]) -> dict[int, Offer]:
    covers: dict[int, Offer] = {}
    for link in links:
        offer = covers.setdefault(link.source.store.id, Offer(placeholders(len(link.indices)), []))
        offer.witnesses.append(link.running(offer.variables, {}))
    return covers


def relocate(source: Stmt, links: list[Link], arguments: list[Buffer]) -> Relocation:
    originals, writers = model.leaves(source), dict[Buffer, list[Link]]()
    for link in links:
        writers.setdefault(link.leaf.store.target.buffer, []).append(link)
    local = {buffer: own for buffer, own in writers.items() if buffer not in arguments}
    turns = {buffer: turn for buffer, own in local.items() if (turn := _turn(own[0]))}
    supplies = {}
    for link in links:
        cells = zip(
            *map(model.loads, (link.leaf.store.value, link.source.store.value)), strict=True
        )
        for number, (cell, meant) in enumerate(cells):
            if cell.buffer in local:
                read = _Read(link, cell, meant, local[cell.buffer])
                for writer, offer in read.supplies(originals, cell.buffer in turns):
                    supplies[link.leaf.store.id, number, writer] = offer
    return Relocation(links, covers_of(links), supplies, turns)


def _turn(writer: Link) -> str | None:
    """The order in which the source's cells take a place, if several take the same one."""
    own, meant = writer.leaf.store.target, writer.meant(writer.source.store.target)
    if set(meant) <= set(own.position):
        return None
    pair = Pair(writer.leaf, writer.leaf)
    rivals = pair.both & pair.equal(own.position, own.position)
    if not rivals - pair.equal(meant, meant):
        return None
    return "falling" if rivals & pair.in_order() & pair.before(meant, meant, "gt") else "rising"


class _Read:
    def __init__(self, reader: Link, cell: Cell, meant: Cell, writers: list[Link]) -> None:
        self.meant, self.writers = meant, writers
        self.variables = placeholders(len(reader.leaf.loops))
        self.given = dict(zip(cell.buffer.loops, self.variables, strict=False))
        self.place = renamed(cell.position, reader.leaf.indices, self.variables)
        self.cell = renamed(reader.meant(meant), reader.leaf.indices, self.variables)

    def supplies(
        self, originals: list[Leaf], is_reused: bool
    ) -> Iterator[tuple[int | None, Offer]]:
        users = [leaf for leaf in originals if self.meant.buffer.id in _buffers_of(leaf.store)]
        first = (
            self.first_writes() if is_reused or _may_be_private(self.meant.buffer, users) else []
        )
        if is_reused:
            yield None, Offer(self.variables, first)
        for writer in users:
            if writer.store.target.buffer.id == self.meant.buffer.id:
                indices = placeholders(len(writer.loops))
                same = [
                    w.running(indices, self.given)
                    for w in self.writers
                    if w.source.store is writer.store
                ]
                others = [] if is_reused else first
                yield writer.store.id, Offer((*self.variables, *indices), [*same, *others])

    def first_writes(self) -> list[Witness]:
        """Each writer's first iteration that puts this cell in this place."""
        found = []
        for writer in self.writers:
            source = writer.source
            cell = renamed(source.store.target.position, source.indices, writer.spelled)
            place = writer.leaf.store.target.position
            equations = [*zip(cell, self.cell, strict=True), *zip(place, self.place, strict=True)]
            found.append(writer.loops_when(equations, self.given))
        return found


def _buffers_of(store: model.Store) -> set[int]:
    return {cell.buffer.id for cell in (store.target, *model.loads(store.value))}


def _may_be_private(buffer: Buffer, users: list[Leaf]) -> bool:
    """Whether a work array could have been moved into a loop."""
    depth = min(len(shared_loops(users[0], user)) for user in users)
    return bool(buffer.shape) and depth > len(buffer.loops)
