"""A region's loops by name, as the steps of a hand-written schedule see and change them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.targets import Setting
from sureloop.polyhedral.accesses import Access
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.dependences import Dependence
from sureloop.polyhedral.region import Region, Statement
from sureloop.polyhedral.sets import ALL, Points, intersection
from sureloop.schedule.buffers import Storage
from sureloop.schedule.nest import Edge
from sureloop.schedule.overlap import needed_instances
from sureloop.schedule.plan import Band, Leaf, Plan, Staged, Unbuildable, leaves, sequence


def split_label(label: str) -> tuple[str, int | None]:
    """`i#2` is the second loop named i."""
    name, _, ordinal = label.partition("#")
    return name, int(ordinal) if ordinal else None


@dataclass(eq=False)
class Loop:
    """A loop that is made from another keeps its ordinal. Arrays are given by name."""

    name: str
    ordinal: int
    values: dict[Statement, Expr]
    tag: ir.Tag = ir.Tag()
    packs: dict[str, tuple[int, ...]] = field(default_factory=dict)
    accumulators: list[str] = field(default_factory=list)
    computed: list[str] = field(default_factory=list)
    windows: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.index = ir.Var(self.name)

    @property
    def label(self) -> str:
        return f"{self.name}#{self.ordinal}"

    def matches(self, label: str) -> bool:
        return split_label(label) in ((self.name, None), (self.name, self.ordinal))


class Outline:
    """Each statement has a list of loops. Neighbours share those in which their lists agree."""

    def __init__(self, region: Region, dependences: list[Dependence], setting: Setting) -> None:
        self.region, self.dependences, self.setting = region, dependences, setting
        self.layouts: dict[ir.Array, tuple[int, ...]] = {}
        found: dict[ir.Var, Loop] = {}
        for statement in region.statements:
            for index in statement.indices:
                name, ordinal = split_label(index.name)
                found.setdefault(index, Loop(name, ordinal or 1, {})).values[statement] = index
        self.loops = {s: [found[index] for index in s.indices] for s in region.statements}

    def named(self, label: str) -> list[Loop]:
        loops = (loop for own in self.loops.values() for loop in own)
        return list(dict.fromkeys(loop for loop in loops if loop.matches(label)))

    def inside(self, loop: Loop) -> list[Statement]:
        return [statement for statement, own in self.loops.items() if loop in own]

    def temporaries(self, name: str) -> list[ir.Array]:
        return [array for array in self.region.temporaries if array.name == name]

    @property
    def storage(self) -> Storage:
        return Storage(self.layouts, may_grow=True)

    def plan(self) -> Plan:
        return _Builder(self).plan()


class _Builder:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.loops = {statement: list(own) for statement, own in outline.loops.items()}
        self.where: dict[Statement, Points] = {}
        self.edges = [Edge(each, each.pairs) for each in outline.dependences]

    def plan(self) -> Plan:
        for loop in dict.fromkeys(loop for own in self.outline.loops.values() for loop in own):
            if loop.computed:
                self.compute_inside(loop)
        return self.steps(list(self.loops), 0)

    def compute_inside(self, loop: Loop) -> None:
        """Moves the nests that fill some temporaries to the start of the loop's body."""
        readers = [statement for statement, own in self.loops.items() if loop in own]
        around = self.loops[readers[0]][: self.loops[readers[0]].index(loop) + 1]
        arrays = [array for name in loop.computed for array in self.outline.temporaries(name)]
        writers = [s for s in self.loops if s not in readers and any(map(s.writes, arrays))]
        if not writers:
            raise Unbuildable(f"nothing outside the {loop.name} loop computes {loop.computed[-1]}")
        shared = [each for each in around if all(each in self.loops[s] for s in writers)]
        nests = {self.loops[s][len(shared)] for s in writers if len(self.loops[s]) > len(shared)}
        moved = [s for s, own in self.loops.items() if s in writers or nests.intersection(own)]
        if set(moved) & set(readers):
            raise Unbuildable(f"{loop.computed[-1]} is computed in the nest that reads it")
        wanted = {s: self.where.get(s, ALL) & self.placed(s, around) for s in readers}
        if (needed := needed_instances(self.edges, wanted, moved)) is None:
            raise Unbuildable(f"a cell of {loop.computed[-1]} needs all those before it")
        for statement in moved:
            self.where[statement] = needed[statement]
            self.loops[statement][: len(shared)] = around
        order = [s for s in self.loops if s not in moved]
        order[order.index(readers[0]) : order.index(readers[0])] = moved
        self.loops = {statement: self.loops[statement] for statement in order}

    def placed(self, statement: Statement, loops: list[Loop]) -> Points:
        valued = (loop for loop in loops if statement in loop.values)
        return intersection(relation("eq", loop.index, loop.values[statement]) for loop in valued)

    def steps(self, statements: list[Statement], depth: int) -> Plan:
        plans: list[Plan] = []
        for first, group in groupby(statements, key=lambda s: self.loops[s][depth : depth + 1]):
            if first:
                plans.append(self.band(first[0], list(group), depth))
            else:
                plans += (Leaf(s, self.where.get(s, ALL)) for s in group)
        return sequence(plans)

    def band(self, loop: Loop, statements: list[Statement], depth: int) -> Plan:
        body = self.steps(statements, depth + 1)
        for name, order in loop.packs.items():
            for array, accesses in self.accesses(body, name).items():
                body = Staged(array, frozenset(accesses), body, order=order)
        windows = frozenset(a for name in loop.windows for a in self.outline.temporaries(name))
        updates = () if loop.tag.mode is ir.Mode.SERIAL else self.updates(statements, depth)
        plan: Plan = Band(loop.index, loop.values, body, loop.tag, updates, windows)
        held = [(access.cell.array, access.cell) for access in updates]
        for name in loop.accumulators:
            uses = self.accesses(body, name).items()
            held += [(array, a.cell) for array, own in uses for a in own if a.writes]
        for array, cell in dict.fromkeys(held):
            own = [a for s in statements for a in s.accesses if a.cell == cell]
            plan = Staged(array, frozenset(own), plan)
        return plan

    def accesses(self, body: Plan, name: str) -> dict[ir.Array, list[Access]]:
        found: dict[ir.Array, list[Access]] = {}
        for access in (a for leaf, _ in leaves(body) for a in leaf.statement.accesses):
            if access.cell.array.name == name:
                found.setdefault(access.cell.array, []).append(access)
        return found

    def updates(self, statements: list[Statement], depth: int) -> tuple[Access, ...]:
        """The reductions whose steps lie in different iterations of the loop at this depth."""
        *outer, loop = self.loops[statements[0]][: depth + 1]
        return tuple(
            dict.fromkeys(
                access
                for edge in self.edges
                if edge.dependence.update and edge.source in statements and edge.sink in statements
                if edge.source in loop.values and edge.sink in loop.values
                if _together(edge, outer) & relation("ne", edge.distance(loop.values), 0)
                for access in edge.dependence.update
            )
        )


def _together(edge: Edge, loops: list[Loop]) -> Points:
    shared: Iterator[Loop] = (o for o in loops if edge.source in o.values and edge.sink in o.values)
    return edge.pairs & intersection(relation("eq", edge.distance(o.values), 0) for o in shared)
