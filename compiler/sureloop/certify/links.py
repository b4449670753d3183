"""What each store of a scheduled program stands for in the source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sureloop.certify import program as model
from sureloop.certify.program import Buffer, Cell, Leaf, Outside, Stmt
from sureloop.certify.scopes import Shared
from sureloop.certify.solving import Equation, defined, renamed, solve
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


@dataclass(frozen=True)
class Address:
    """A cell of the source, in terms of the scheduled program's loops."""

    buffer: Buffer
    position: tuple[Expr, ...]


@dataclass(frozen=True)
class Witness:
    store: int
    loops: tuple[Expr, ...]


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

    @property
    def holds(self) -> Address:
        target = self.source.store.target
        return Address(target.buffer, self.meant(target))

    @property
    def reads(self) -> list[Address]:
        return [Address(c.buffer, self.meant(c)) for c in model.loads(self.source.store.value)]

    def loops_when(self, equations: Sequence[Equation], given: Mapping[ir.Var, Expr]) -> Witness:
        known = [*equations, *self.equations]
        return Witness(self.leaf.store.id, solve(self.leaf.loops, given, known, self.others))

    def running(self, indices: Sequence[Expr]) -> list[Equation]:
        return list(zip(self.spelled, indices, strict=True))

    def holding(self, position: Sequence[Expr]) -> list[Equation]:
        own = renamed(self.source.store.target.position, self.source.indices, self.spelled)
        return list(zip(own, position, strict=True))


@dataclass(frozen=True)
class Move:
    """`leaf` carries what the iteration `indices` of `source` would read, or else a first value."""

    leaf: Leaf
    source: Leaf | None
    indices: tuple[Expr, ...]
    holds: Address

    @property
    def reads(self) -> list[Address]:
        return [self.holds]

    def loops_when(self, equations: Sequence[Equation], given: Mapping[ir.Var, Expr]) -> Witness:
        return Witness(self.leaf.store.id, solve(self.leaf.loops, given, equations))

    def holding(self, position: Sequence[Expr]) -> list[Equation]:
        return list(zip(self.holds.position, position, strict=True))


def links_between(source: Stmt, target: Stmt) -> list[Link]:
    """Of the stores that are not moves."""

    def key(store: model.Store) -> tuple[int, int] | None:
        return (store.origin.number, store.part) if store.origin else None

    originals, links = {key(leaf.store): leaf for leaf in model.leaves(source)}, []
    for leaf in model.leaves(target):
        own, origin = originals.get(key(leaf.store)), leaf.store.origin
        if origin and origin.moves:
            continue
        if not own or not origin or _outline(own.store.value) != _outline(leaf.store.value):
            raise Outside("the compiler has rewritten this statement", leaf.store.position)
        # A part of a kernel does not have the loops around it.
        inner = slice(len(origin.indices) - len(own.loops), None)
        indices, others = defined(origin, leaf.indices)
        solving = origin.equations, frozenset(others), origin.indices[inner]
        links.append(Link(leaf, own, indices[inner], *solving))
    return links


def _outline(value: model.Value) -> object:
    if isinstance(value, model.Cell | model.Number):
        return type(value)
    return getattr(value, "name", None), [_outline(operand) for operand in value.operands]


def moves_between(source: Stmt, target: Stmt, shared: Shared) -> list[Move]:
    originals, moves = model.leaves(source), []
    for leaf in model.leaves(target):
        if (origin := leaf.store.origin) and origin.moves:
            buffer = shared.declared.get(origin.moves) or shared.argument(origin.moves)
            later = (
                o for o in originals if o.store.origin and o.store.origin.number >= origin.number
            )
            held = Address(buffer, (*origin.indices[: len(buffer.loops)], *origin.cell))
            moves.append(Move(leaf, next(later) if origin.indices else None, origin.indices, held))
    return moves
