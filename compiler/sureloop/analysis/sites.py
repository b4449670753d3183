"""Each statement of a kernel, with the set of its instances."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sureloop.analysis.formulas import ONE, Formula
from sureloop.analysis.symbols import Symbols
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.affine import between, if_it_passes, is_affine, points
from sureloop.polyhedral.sets import ALL, Points

_NODE_LIMIT = 200  # of a definition that is written out where it is used


@dataclass(frozen=True)
class Place:
    """It is reached at most `times` times for each value of `counted` that `domain` allows."""

    loops: tuple[ir.For, ...] = ()
    domain: Points = ALL
    counted: tuple[ir.Var, ...] = ()
    merged: tuple[ir.Var, ...] = ()  # rows of an Offsets array, which `times` covers together
    times: Formula = ONE
    is_exact: bool = True


@dataclass(frozen=True, eq=False)
class Site:
    """`reads` and `writes` are array cells, with their indices' definitions written out."""

    statement: Stmt
    place: Place
    reads: tuple[ir.Load, ...]
    writes: tuple[ir.Load, ...]


def sites_of(function: ir.Function, symbols: Symbols) -> list[Site]:
    return list(_Reader(function.body, symbols).read(function.body, Place()))


class _Reader:
    def __init__(self, body: Block, symbols: Symbols) -> None:
        self.symbols = symbols
        self.definitions: dict[Expr, Expr] = {}
        self.stores = Counter(c.array for s in walk.statements(body) for c in walk.targets(s))
        self.declared: dict[ir.Array, Place] = {}

    def read(self, block: Block, place: Place) -> Iterator[Site]:
        for statement in block:
            if not isinstance(statement, ir.Check | ir.Local):
                own = walk.subexpressions(*walk.expressions(statement))
                reads = self.cells([e for e in own if isinstance(e, ir.Load)])
                yield Site(statement, place, reads, self.cells(walk.targets(statement)))
            self.learn(statement, place)
            for body, inner in self.parts(statement, place):
                yield from self.read(body, inner)
            if walk.escaping_labels((statement,)):
                place = replace(place, is_exact=False)

    def cells(self, loads: list[ir.Load]) -> tuple[ir.Load, ...]:
        return tuple(
            replace(cell, indices=tuple(map(self.written_out, cell.indices)))
            for cell in loads
            if len(cell.indices) > cell.array.interleaved
        )

    def written_out(self, expr: Expr) -> Expr:
        whole = walk.rewrite(if_it_passes(expr), lambda part: self.definitions.get(part, part))
        return self.symbols.made_affine(whole)

    def learn(self, statement: Stmt, place: Place) -> None:
        name: Expr
        match statement:
            case ir.Local(arrays):
                self.declared.update(dict.fromkeys(arrays, place))
                return
            case ir.Let(name, value):
                pass
            case ir.Store(name, value) if not name.indices and self.stores[name.array] == 1:
                if self.declared.get(name.array) is not place:
                    return
            case _:
                return
        if not value.type.is_float and walk.size(value := self.written_out(value)) < _NODE_LIMIT:
            self.definitions[name] = value

    def parts(self, statement: Stmt, place: Place) -> list[tuple[Block, Place]]:
        match statement:
            case ir.For():
                return [(statement.body, self.inside(statement, place))]
            case ir.Forever(body):
                return [(body, self.repeated(place, "while"))]
            case ir.If(condition, then, otherwise):
                if not self.is_modelled(place, test := self.written_out(condition)):
                    return [(body, replace(place, is_exact=False)) for body in (then, otherwise)]
                return [
                    (body, replace(place, domain=place.domain & points(test, holds)))
                    for body, holds in ((then, True), (otherwise, False))
                ]
        return [(body, place) for body in walk.blocks(statement)]

    def inside(self, loop: ir.For, place: Place) -> Place:
        start, stop = self.written_out(loop.start), self.written_out(loop.stop)
        is_exact = place.is_exact and not walk.escaping_labels(loop.body)
        place = replace(place, loops=(*place.loops, loop), is_exact=is_exact)
        if self.is_modelled(place, start, stop):
            domain = place.domain & between(start, loop.index, stop)
            return replace(place, domain=domain, counted=(*place.counted, loop.index))
        row, total = _row_of(start, stop)
        if row in place.counted and total is not None:
            counted = tuple(index for index in place.counted if index is not row)
            times, merged = place.times * self.symbols.formula(total), (*place.merged, row)
            return replace(place, counted=counted, merged=merged, times=times, is_exact=False)
        return self.repeated(place, loop.index.name)

    def repeated(self, place: Place, name: str) -> Place:
        trips = self.symbols.trips(f"trips({name})")
        return replace(place, times=place.times * trips, is_exact=False)

    def is_modelled(self, place: Place, *values: Expr) -> bool:
        named = (*place.counted, *place.merged, *self.symbols.sample)
        return is_affine(*values) and set(walk.variables(*values)) <= set(named)


def _row_of(start: Expr, stop: Expr) -> tuple[Expr | None, Expr | None]:
    """For a loop along one row of an Offsets array: the row's index, and all rows' length."""

    def plain(expr: Expr) -> Expr:
        match expr:
            case ir.Op("cast", (operand,)) | ir.Op("max", (operand, build.ZERO)):
                return plain(operand)
            case ir.Op("add" | "sub", (left, right)):
                return build.op(expr.name, plain(left), plain(right))
        return expr

    ends = {n: end for end, n in build.linear_terms(plain(build.op("sub", stop, start))).items()}
    match ends:
        case {1: ir.Load(array, (after,)), -1: ir.Load(other, (row,)), **rest} if not rest:
            moving = [term for term in build.linear_terms(row) if term != build.ONE]
            is_next = build.subtract(after, row) == build.ONE
            if array.offsets and array is other and is_next and len(moving) == 1:
                return moving[0], array.bound
    return None, None
