"""Restricts code to the instances that one rank needs, along one dimension of the ranks.

It goes backwards from the cells that must be right at the end. A rank repeats some of its
neighbours' instances, but each one that it runs reads just what it would in a single process.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sureloop.api.ranks.axes import Axes, lead, loops_in
from sureloop.api.ranks.flows import carried_flows, only_accumulates
from sureloop.api.ranks.obstacles import Obstacles
from sureloop.errors import Refusal
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.accesses import Access, accesses_of, cell_variables, span
from sureloop.polyhedral.affine import if_it_passes, is_affine, points, relation
from sureloop.polyhedral.sets import Points

_FAR = 100  # the distance in a witness


@dataclass(frozen=True)
class Reach:
    """How many cells before a rank's share and after it. Either may be negative."""

    before: int = 0
    after: int = 0

    def __add__(self, other: "Reach") -> "Reach":
        return Reach(self.before + other.before, self.after + other.after)

    def __mul__(self, times: int) -> "Reach":
        return Reach(self.before * times, self.after * times)

    def __or__(self, other: "Reach") -> "Reach":
        return Reach(max(self.before, other.before), max(self.after, other.after))

    @property
    def mirrored(self) -> "Reach":
        return Reach(self.after, self.before)


Needs = Mapping[ir.Array, Reach]  # the cells that must hold their right values


def widened(needs: Needs, more: Iterable[tuple[ir.Array, Reach]]) -> Needs:
    total = dict(needs)
    for array, reach in more:
        total[array] = total.get(array, reach) | reach
    return total


class Spreads(Exception):
    """Ranks must meet in the code: it has a collective, or a loop whose halo keeps growing."""

    def __init__(self, cell: ir.Load) -> None:
        self.cell = cell


def knowing(known: Points, condition: Expr, holds: bool = True) -> Points:
    test = if_it_passes(condition)
    return known & points(test, holds) if is_affine(test) else known


def after(statement: Stmt, known: Points) -> Points:
    """Only a check with one case is kept, as more would multiply the work."""
    if isinstance(statement, ir.Check):
        more = knowing(known, statement.condition)
        return more if more.raw.n_basic_set() <= known.raw.n_basic_set() else known
    return known


def inside(statement: Stmt, known: Points) -> list[Points]:
    """What is known in each of its blocks."""
    match statement:
        case ir.For(index, start, stop):
            return [known & span(index, start, stop)]
        case ir.If(condition):
            return [knowing(known, condition, holds) for holds in (True, False)]
        case ir.Let(var, value) if var.type.is_integer:
            return [knowing(known, build.compare("eq", var, value))]
    return [known] * len(walk.blocks(statement))


def may_fail(block: Block) -> bool:
    guards = [e.guard for e in walk.all_expressions(block) if isinstance(e, ir.Op)]
    guards += [s.guard for s in walk.statements(block) if isinstance(s, ir.Check | ir.Atomic)]
    return any(guard and guard.raises for guard in guards)


class Restrictor:
    """A rank's share is from `low` up to `high`, and `touched` holds each cell that it touches.

    Of its `temporaries` it needs only those cells.
    """

    def __init__(self, axes: Axes, obstacles: Obstacles) -> None:
        self.axes, self.obstacles = axes, obstacles
        self.low, self.high = ir.Var("low"), ir.Var("high")
        self.touched = Reach()
        self.temporaries: set[ir.Array] = set()

    def block(self, block: Block, needs: Needs, known: Points) -> tuple[Block, Needs]:
        facts = [known]
        for statement in block[:-1]:
            facts.append(after(statement, facts[-1]))
        done: Block = ()
        for statement, there in reversed(list(zip(block, facts, strict=False))):
            own, needs = self._statement(statement, needs, there)
            done = own + done
        return done, needs

    def split_cells(self, block: Block) -> list[ir.Load]:
        """Written ones come first."""
        written = [cell for statement in walk.statements(block) for cell in walk.targets(statement)]
        return [cell for cell in written + walk.cells(block) if cell.array in self.axes]

    def anchor_of(self, loop: Stmt) -> ir.Load | None:
        """A cell that says which rank an iteration is for, if the loop walks along the grid."""
        if not isinstance(loop, ir.For):
            return None
        private, loops = walk.declared_arrays(loop.body), loops_in((loop,))
        cells = [cell for cell in self.split_cells(loop.body) if cell.array not in private]
        written = {c for statement in walk.statements(loop.body) for c in walk.targets(statement)}
        cells = [cell for cell in cells if cell in written] or cells
        return next((c for c in cells if lead(c, self.axes[c.array], loops) is loop), None)

    def _statement(self, statement: Stmt, needs: Needs, known: Points) -> tuple[Block, Needs]:
        cells = self.split_cells((statement,))
        if not cells:
            return (statement,), needs
        own = walk.subexpressions(*walk.expressions(statement))
        steering = [cell for cell in own if isinstance(cell, ir.Load) and cell.array in self.axes]
        has_walk = any(map(self.anchor_of, loops_in((statement,))))
        if steering and has_walk:
            raise self.obstacles.steering(steering[0])
        if isinstance(statement, ir.For) and (anchor := self.anchor_of(statement)):
            return self._walk(statement, anchor, needs, known)
        if walk.blocks(statement) and not steering:
            try:
                return self._compound(statement, needs, known)
            except (Refusal, Spreads):
                if has_walk:
                    raise
        private = walk.declared_arrays((statement,))
        anchor = next((cell for cell in cells if cell.array not in private), None)
        if anchor is None:
            self.temporaries -= set(private)
            return (statement,), needs
        place = self._place(anchor, (statement,))
        low, high, needs = self._share((statement,), anchor, place, needs, known)
        return (ir.If(_is_within(place, low, high), (statement,)),), needs

    def _compound(self, statement: Stmt, needs: Needs, known: Points) -> tuple[Block, Needs]:
        blocks, facts = walk.blocks(statement), inside(statement, known)
        flows: dict[ir.Array, ir.Load] = {}
        if isinstance(statement, ir.For):
            flows = {flow.read.array: flow.read for flow in carried_flows(statement, known)}
        elif isinstance(statement, ir.Forever):
            flows = {cell.array: cell for cell in walk.cells(statement.body)}
            flows = {array: flows[array] for array in walk.written_arrays(statement.body)}
        elif isinstance(statement, ir.Local):
            self.temporaries.update(self.axes.keys() & set(statement.arrays))
        for _ in range(len(flows) + 2):
            parts = [self.block(b, needs, there) for b, there in zip(blocks, facts, strict=True)]
            earlier = widened(needs, (pair for _, own in parts for pair in own.items()))
            grown = [a for a in flows if a in earlier and earlier[a] != needs.get(a)]
            if not grown:
                break
            needs = widened(needs, ((array, earlier[array]) for array in grown))
        else:
            raise Spreads(flows[grown[0]])
        bodies = (body for body, _ in parts)
        own = statement.arrays if isinstance(statement, ir.Local) else ()
        earlier = {array: reach for array, reach in earlier.items() if array not in own}
        return (walk.map_blocks(statement, lambda _: next(bodies)),), earlier

    def _walk(
        self, loop: ir.For, anchor: ir.Load, needs: Needs, known: Points
    ) -> tuple[Block, Needs]:
        totals: dict[ir.Array, Reach] = {}
        for flow in carried_flows(loop, known):
            if flow.read.array not in self.axes or not only_accumulates(loop, flow.read.array):
                raise self.obstacles.chain(flow)
            totals[flow.read.array] = needs.get(flow.read.array, Reach()) | Reach()
        needs = {**needs, **totals}
        place = self._place(anchor, loop.body)
        stride = build.linear_terms(place).get(loop.index, 0)
        rest = build.subtract(place, build.scale(loop.index, stride))
        if not stride or loop.index in walk.variables(rest):
            place, stride, rest = loop.index, 1, build.ZERO
        low, high, more = self._share(loop.body, anchor, place, needs, inside(loop, known)[0])
        needs = widened(needs, (pair for pair in more.items() if pair[0] not in totals))
        ends = [build.subtract(end, rest) for end in (low, high)]
        if stride < 0:
            ends = [build.subtract(1, end) for end in reversed(ends)]
        if (step := abs(stride)) > 1:
            ends = [build.op("floordiv", build.add(end, step - 1), step) for end in ends]
        start, stop = build.op("max", loop.start, ends[0]), build.op("min", loop.stop, ends[1])
        body = walk.rewrite_statements(loop.body, lambda one: self._if_needed(one, totals))
        return (replace(loop, start=start, stop=stop, body=body),), needs

    def _if_needed(self, statement: Stmt, totals: Needs) -> Block:
        """A cell past those that a rank needs would get only some of its terms, so it gets none."""
        if not isinstance(statement, ir.Store) or (array := statement.target.array) not in totals:
            return (statement,)
        index = statement.target.indices[self.axes[array]]
        return (ir.If(_is_within(index, *self._ends(totals[array])), (statement,)),)

    def _ends(self, reach: Reach) -> tuple[Expr, Expr]:
        return build.subtract(self.low, reach.before), build.add(self.high, reach.after)

    def _place(self, cell: ir.Load, body: Block) -> Expr:
        """The part of the cell's index that is fixed while the body runs."""
        inner = {s.index for s in loops_in(body)}
        inner |= {s.var for s in walk.statements(body) if isinstance(s, ir.Let)}
        terms = build.linear_terms(if_it_passes(cell.indices[self.axes[cell.array]]))
        return build.from_terms(
            {t: n for t, n in terms.items() if is_affine(t) and inner.isdisjoint(walk.variables(t))}
        )

    def _share(
        self, body: Block, anchor: ir.Load, place: Expr, needs: Needs, known: Points
    ) -> tuple[Expr, Expr, Needs]:
        """The places at which a rank runs the body, and what it then needs."""
        accesses = accesses_of(body)
        self.temporaries -= set(walk.declared_arrays(body))
        if walk.escaping_labels(body):
            raise self.obstacles.steering(anchor)
        for access in accesses:
            if access.writes and access.cell.array not in self.axes:
                raise self.obstacles.gathered(access.cell, anchor)
        spans = [
            (access, self._span(access, anchor, place, known))
            for access in accesses
            if access.cell.array in self.axes and access.cells & known
        ]
        wanted = [
            needs[access.cell.array] + reach.mirrored
            for access, reach in spans
            if access.writes and access.cell.array in needs
        ]
        if may_fail(body):  # then some rank must run each instance
            lowest = _extremes(place, known)[0]
            if lowest is None:
                raise self.obstacles.steering(anchor)
            wanted.append(Reach(max(0, -lowest), 0))
        share = wanted[0] if wanted else Reach()
        for reach in wanted:
            share |= reach
        for _, reach in spans:
            self.touched |= share + reach
        read = [(access.cell.array, share + reach) for access, reach in spans if access.reads]
        return *self._ends(share), widened(needs, read)

    def _span(self, access: Access, anchor: ir.Load, place: Expr, known: Points) -> Reach:
        axis = self.axes[access.cell.array]
        gap = build.subtract(cell_variables(access.cell.array)[axis], place)
        low, high = _extremes(gap, where := access.cells & known)
        if low is None or high is None:
            where &= relation("le", gap, -_FAR) if low is None else relation("ge", gap, _FAR)
            raise self.obstacles.far(access.cell, anchor, axis, where)
        return Reach(-low, high)


def _is_within(index: Expr, low: Expr, high: Expr) -> Expr:
    return build.all_of([build.compare("le", low, index), build.compare("lt", index, high)])


def _extremes(value: Expr, where: Points) -> tuple[int | None, int | None]:
    var = ir.Var("value")
    values = where & relation("eq", var, value)
    return (values.lowest(var), values.highest(var)) if values else (0, 0)
