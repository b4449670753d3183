"""Whether a cell is written before or after some point of a statement's run."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from sureloop.autodiff.values import bare
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Stmt
from sureloop.polyhedral.accesses import cells_of, span
from sureloop.polyhedral.affine import is_affine, points, relation
from sureloop.polyhedral.dependences import primed, primes
from sureloop.polyhedral.sets import ALL, OutOfBudget, Points, budget

_OPERATIONS = 200_000


@dataclass(frozen=True)
class Spot:
    """Where a statement is. `path` orders the statements of one iteration."""

    loops: tuple[ir.For, ...] = ()
    lets: tuple[ir.Var, ...] = ()
    tests: tuple[tuple[ir.Expr, bool], ...] = ()
    path: tuple[int, ...] = ()

    def at(self, number: int) -> "Spot":
        return replace(self, path=(*self.path, number))

    def inside(self, statement: Stmt) -> list["Spot"]:
        match statement:
            case ir.For():
                return [replace(self, loops=(*self.loops, statement))]
            case ir.Let(var):
                return [replace(self, lets=(*self.lets, var))]
            case ir.If(test):
                sides = enumerate((True, False))
                return [replace(self.at(n), tests=(*self.tests, (test, b))) for n, b in sides]
        return [self] * len(walk.blocks(statement))

    def cells(self, cell: ir.Load) -> Points:
        found = cells_of(ir.Load(cell.array, tuple(map(bare, cell.indices))))
        for loop in self.loops:
            found &= span(loop.index, loop.start, loop.stop)
        for test, holds in self.tests:
            found &= points(bare(test), holds) if is_affine(bare(test)) else ALL
        return found.for_some(self.lets)


def spots(block: Block, spot: Spot) -> Iterator[tuple[Stmt, Spot]]:
    for number, statement in enumerate(block):
        yield statement, (own := spot.at(number))
        for body, inner in zip(walk.blocks(statement), own.inside(statement), strict=True):
            yield from spots(body, inner)


class Writes:
    """The stores of a block. A statement reads before it writes."""

    def __init__(self, block: Block) -> None:
        self.stores: dict[ir.Array, list[tuple[ir.Load, Spot]]] = {}
        for statement, spot in spots(block, Spot()):
            if isinstance(statement, ir.Store):
                self.stores.setdefault(statement.target.array, []).append((statement.target, spot))

    def meet(self, cell: ir.Load, spot: Spot, when: str) -> bool:
        """`when` is "before" the spot's statement, "from" it on, or "after" it. It errs to True."""
        with suppress(OutOfBudget), budget(_OPERATIONS):
            stores = self.stores.get(cell.array, [])
            return any(_meets(cell, spot, *store, when) for store in stores)
        return True


def _meets(cell: ir.Load, spot: Spot, target: ir.Load, other: Spot, when: str) -> bool:
    own = primes(tuple(loop.index for loop in other.loops))
    pairs = spot.cells(cell) & other.cells(target).rename(own)
    for loop, theirs in zip(spot.loops, other.loops, strict=False):
        if loop.index is not theirs.index:
            break
        if pairs & relation("lt" if when == "before" else "gt", primed(loop.index), loop.index):
            return True
        pairs &= relation("eq", primed(loop.index), loop.index)
    is_same = other.path == spot.path
    is_in_order = when == "from" if is_same else (other.path < spot.path) == (when == "before")
    return is_in_order and bool(pairs)
