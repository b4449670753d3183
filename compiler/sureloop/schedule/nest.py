"""What is left to schedule: statements, the axes that they still range over, and dependences."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.targets import Setting
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.dependences import Dependence, primes
from sureloop.polyhedral.region import Region, Statement
from sureloop.polyhedral.sets import ALL, Points
from sureloop.schedule.plan import Band, Leaf, Plan, sequence


@dataclass(frozen=True, eq=False)
class Axis:
    """A coordinate of some statements' instances. A step along it changes the index in `moves`."""

    index: ir.Var
    values: Mapping[Statement, Expr]
    moves: Mapping[Statement, ir.Var]
    trips: int  # a likely count
    is_constant: bool = False
    limit: int | None = None  # on the count, where the loop is inside a tile

    def tiles(self, size: int) -> "Axis":
        values = {s: build.op("floordiv", value, size) for s, value in self.values.items()}
        index = ir.Var(f"{self.index.name}_tile")
        return replace(self, index=index, values=values, trips=-(-self.trips // size), limit=None)

    def band(self, body: Plan, tag: ir.Tag | None = None) -> Band:
        return Band(self.index, self.values, body, tag or ir.Tag())


@dataclass(frozen=True, eq=False)
class Edge:
    """The pairs of a dependence that no loop further out has put in order."""

    dependence: Dependence
    pairs: Points
    _signs: dict[tuple[Expr, Expr], frozenset[int]] = field(default_factory=dict)
    _least: dict[tuple[Expr, Expr, int], int | None] = field(default_factory=dict)

    @property
    def source(self) -> Statement:
        return self.dependence.source

    @property
    def sink(self) -> Statement:
        return self.dependence.sink

    @property
    def is_ordered(self) -> bool:
        return not self.dependence.update

    def distance(self, values: Mapping[Statement, Expr]) -> Expr:
        later = walk.substitute(values[self.sink], primes(self.sink.indices))
        return build.subtract(later, values[self.source])

    def least(self, axis: Axis, sign: int) -> int | None:
        """The least distance, when the axis is taken with this sign."""
        key = axis.values[self.source], axis.values[self.sink], sign
        if key not in self._least:
            gap, distance = ir.Var("gap"), build.scale(self.distance(axis.values), sign)
            self._least[key] = (self.pairs & relation("eq", gap, distance)).lowest(gap)
        return self._least[key]

    def signs(self, axis: Axis) -> frozenset[int]:
        key = axis.values[self.source], axis.values[self.sink]
        if key not in self._signs:
            distance, tests = self.distance(axis.values), {-1: "lt", 0: "eq", 1: "gt"}
            self._signs[key] = frozenset(
                sign for sign, test in tests.items() if self.pairs & relation(test, distance, 0)
            )
        return self._signs[key]


@dataclass(frozen=True, eq=False)
class Nest:
    """`axes` has the statements in an order that is legal once their axes are all fixed."""

    axes: Mapping[Statement, tuple[Axis, ...]]
    edges: tuple[Edge, ...]
    where: Mapping[Statement, Points] = field(default_factory=dict)

    @staticmethod
    def of(region: Region, dependences: list[Dependence], setting: Setting) -> "Nest":
        found: dict[ir.Var, Axis] = {}
        for statement in region.statements:
            for loop, trips in zip(statement.loops, setting.trips(statement.loops), strict=True):
                if (index := loop.index) not in found:
                    own = {s: index for s in region.statements if index in s.indices}
                    constant = isinstance(build.subtract(loop.stop, loop.start), ir.Const)
                    found[index] = Axis(ir.Var(index.name), own, own, trips, constant)
        axes = {s: tuple(found[index] for index in s.indices) for s in region.statements}
        return Nest(axes, tuple(Edge(each, each.pairs) for each in dependences))

    @property
    def statements(self) -> list[Statement]:
        return list(self.axes)

    @property
    def first(self) -> Axis:
        return next(iter(self.axes.values()))[0]

    @property
    def common(self) -> list[Axis]:
        first, *rest = self.axes.values()
        return [axis for axis in first if all(axis in other for other in rest)]

    def domain(self, statement: Statement) -> Points:
        return statement.domain & self.where.get(statement, ALL)

    def leaves(self) -> Plan:
        return sequence(Leaf(s, self.where.get(s, ALL)) for s in self.axes)

    def carried(self, axis: Axis) -> list[Edge]:
        return [edge for edge in self.edges if edge.signs(axis) != {0}]

    def runs_forward(self, axis: Axis) -> bool:
        return not any(edge.is_ordered and -1 in edge.signs(axis) for edge in self.edges)

    def only(self, statements: Iterable[Statement]) -> "Nest":
        axes = {statement: self.axes[statement] for statement in statements}
        edges = tuple(edge for edge in self.edges if edge.source in axes and edge.sink in axes)
        return Nest(axes, edges, self.where)

    def inside(self, axis: Axis) -> "Nest":
        """One iteration of the axis. It asks isl nothing new, and so may keep pairs too many."""
        axes = {s: tuple(a for a in own if a is not axis) for s, own in self.axes.items()}
        return Nest(axes, tuple(e for e in self.edges if 0 in e.signs(axis)), self.where)

    def exactly_inside(self, axis: Axis) -> "Nest":
        """Like `inside`, for an axis that is no loop of the source."""
        nest = self.inside(axis)
        same = ((e, e.pairs & relation("eq", e.distance(axis.values), 0)) for e in nest.edges)
        return replace(nest, edges=tuple(Edge(edge.dependence, pairs) for edge, pairs in same))

    def within(self, parts: Mapping[Statement, Points]) -> "Nest":
        """Only the given instances of the given statements."""
        kept = self.only(s for s in self.axes if s in parts and self.domain(s) & parts[s])
        later = {s: parts[s].rename(primes(s.indices)) for s in kept.axes}
        edges = (Edge(e.dependence, e.pairs & parts[e.source] & later[e.sink]) for e in kept.edges)
        where = {s: self.where.get(s, ALL) & parts[s] for s in kept.axes}
        return Nest(kept.axes, tuple(edge for edge in edges if edge.pairs), where)

    def may_precede(
        self, first: Mapping[Statement, Points], then: Mapping[Statement, Points]
    ) -> bool:
        """Whether no instance of `first` has to wait for one of `then`."""
        return not any(
            e.pairs & then[e.source] & first[e.sink].rename(primes(e.sink.indices))
            for e in self.edges
            if e.is_ordered and e.source in then and e.sink in first
        )

    def moved(self, axis: Axis, *, innermost: bool) -> "Nest":
        rest = {s: tuple(a for a in own if a is not axis) for s, own in self.axes.items()}
        axes = {s: (*own, axis) if innermost else (axis, *own) for s, own in rest.items()}
        return replace(self, axes=axes)

    def narrowed(self, axis: Axis, size: int) -> tuple["Nest", Axis]:
        """One tile of the axis, and the axis as it is in there."""
        short = replace(axis, trips=min(axis.trips, size), limit=size)
        return self.swapped(axis, short), short

    def swapped(self, old: Axis, new: Axis) -> "Nest":
        axes = {s: tuple(new if a is old else a for a in own) for s, own in self.axes.items()}
        return replace(self, axes=axes)

    def steps(self) -> list["Nest"]:
        """Neighbours that start with the same axis."""
        groups = groupby(self.axes, key=lambda statement: self.axes[statement][:1])
        return [self.only(group) for _, group in groups]

    def components(self, ties: Sequence[Sequence[Statement]] = ()) -> list["Nest"]:
        """The smallest groups that can run one after another. Tied statements stay together."""
        needs = {statement: {statement} for statement in self.axes}
        for edge in self.edges:
            if edge.is_ordered:
                needs[edge.sink].add(edge.source)
        for tie in ties:
            for statement in tie:
                needs[statement].update(tie)
        for middle in needs:
            for needed in needs.values():
                if middle in needed:
                    needed |= needs[middle]
        groups, left = [], self.statements
        while left:
            ready = next(s for s in left if all(s in needs[o] for o in left if o in needs[s]))
            groups.append(self.only(s for s in left if s in needs[ready]))
            left = [s for s in left if s not in needs[ready]]
        return groups

    def couples(self, first: Axis, second: Axis) -> bool:
        """Whether the range of one depends on the other."""
        return any(
            self.domain(s).couples(first.moves[s], second.moves[s])
            for s, own in self.axes.items()
            if first in own and second in own
        )

    def slides(self, outer: Axis, inner: Axis) -> bool:
        """Whether both ends of one loop move with the other, as those of a window do."""
        return any(
            all(outer.moves[s] in walk.variables(end) for end in (loop.start, loop.stop))
            for s, own in self.axes.items()
            if outer in own and inner in own
            for loop in s.loops
            if loop.index is inner.moves[s]
        )

    def is_ragged(self, axis: Axis) -> bool:
        others = {other for own in self.axes.values() for other in own if other is not axis}
        return any(self.couples(axis, other) for other in others)
