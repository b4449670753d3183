"""Cuts a kernel into phases, each of which a rank runs with no word from the others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from sureloop.api.ranks.axes import Axes
from sureloop.api.ranks.broadcasts import Broadcast
from sureloop.api.ranks.obstacles import Obstacles
from sureloop.api.ranks.reductions import Fold
from sureloop.api.ranks.remote_reads import Fetch
from sureloop.api.ranks.restriction import Needs, Reach, Restrictor, Spreads, after, inside
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.sets import Points


@dataclass(frozen=True)
class Cut:
    """A phase along one dimension. Each further step adds `growth` to `needs` and `touched`."""

    axes: Axes
    low: ir.Var
    high: ir.Var
    needs: Needs
    touched: Reach
    growth: Reach
    temporaries: frozenset[ir.Array]


@dataclass(frozen=True, eq=False)
class Phase:
    """With a `loop`, the body is one step of it, and a run takes any number of steps."""

    body: Block
    cuts: tuple[Cut, ...]
    loop: ir.For | None
    source: Block  # the body, for all ranks


@dataclass(frozen=True)
class Driven:
    """A statement that every rank follows between phases, with a plan for each of its blocks.

    Its own expressions are integer arithmetic, or scalars that a phase has computed.
    """

    statement: Stmt
    plans: tuple["Plan", ...]


# What all ranks do together between phases. A fetch comes with its target.
Collective: TypeAlias = Fold | Broadcast | tuple[Fetch, ir.Array]
Plan: TypeAlias = tuple[Phase | Driven | Collective, ...]


def phases_of(plan: Plan) -> Iterator[Phase]:
    for step in plan:
        if isinstance(step, Phase):
            yield step
        elif isinstance(step, Driven):
            for inner in step.plans:
                yield from phases_of(inner)


class Planner:
    def __init__(
        self, axes: Sequence[Axes], collectives: Mapping[Stmt, Collective], obstacles: Obstacles
    ) -> None:
        self.axes, self.collectives, self.obstacles = axes, collectives, obstacles

    def plan(self, block: Block, known: Points) -> Plan:
        steps: list[Phase | Driven | Collective] = []
        waiting: Block = ()
        at_first = known
        for statement in block:
            if isinstance(statement, ir.Store) and statement in self.collectives:
                steps += [*self._phases(waiting, at_first), self.collectives[statement]]
                waiting, at_first = (), known
                continue
            spread = self._spread_of(statement, known)
            if spread or walk.escaping_labels((statement,)):
                held, driven = self._drive(statement, known, spread)
                steps += self._phases(waiting + held, at_first)
                steps.append(driven)
                if scalars := tuple(walk.written_arrays(held)):
                    steps[-2:] = [Driven(ir.Local(scalars, ()), (tuple(steps[-2:]),))]
                waiting, at_first = (), known
            else:
                waiting += (statement,)
            known = after(statement, known)
        return (*steps, *self._phases(waiting, at_first))

    def _phases(self, block: Block, known: Points) -> list[Phase]:
        return [self._phase(block, known)] if block else []

    def _phase(self, block: Block, known: Points, loop: ir.For | None = None) -> Phase:
        for statement in walk.statements(block):
            if isinstance(statement, ir.Store) and statement in self.collectives:
                raise Spreads(statement.target)
        private = set(walk.declared_arrays(block))
        written = [array for array in walk.written_arrays(block) if array not in private]
        cuts, source = [], block
        for axes in self.axes:
            restrictor = Restrictor(axes, self.obstacles)
            results = {array: Reach() for array in written if array in axes}
            block, needs = restrictor.block(block, results, known)
            growth = Reach()
            for array in results if loop else ():
                growth |= needs[array]
            ends, own = (restrictor.low, restrictor.high), frozenset(restrictor.temporaries)
            cuts.append(Cut(axes, *ends, needs, restrictor.touched, growth, own))
        return Phase(block, tuple(cuts), loop, source)

    def _spread_of(self, statement: Stmt, known: Points) -> ir.Load | None:
        try:
            self._phase((statement,), known)
        except Spreads as spreads:
            return spreads.cell
        return None

    def _drive(
        self, statement: Stmt, known: Points, spread: ir.Load | None
    ) -> tuple[Block, Phase | Driven]:
        """With the stores that a phase must make first."""
        for axes in self.axes:
            restrictor = Restrictor(axes, self.obstacles)
            if spread and restrictor.anchor_of(statement):
                raise self.obstacles.spreading(spread)
            if steering := restrictor.split_cells((walk.map_blocks(statement, lambda _: ()),)):
                raise self.obstacles.steering(steering[0])
        held: list[Stmt] = []

        def hold(expr: Expr) -> Expr:
            parts = list(walk.subexpressions(expr))
            if not (walk.has_guard(expr) or walk.reads_memory(expr)) and not any(
                part.type.is_float for part in parts
            ):
                return expr
            held.append(ir.Store(scalar := ir.Load(ir.Array("held", expr.type)), expr))
            return scalar

        facts = inside(statement, known)
        if isinstance(statement, ir.For):
            statement = replace(statement, start=hold(statement.start), stop=hold(statement.stop))
            if not walk.escaping_labels(statement.body):
                try:
                    return tuple(held), self._phase(statement.body, facts[0], statement)
                except Spreads:
                    pass
        elif isinstance(statement, ir.If | ir.Let):
            statement = walk.map_expressions(statement, hold)
        plans = map(self.plan, walk.blocks(statement), facts)
        return tuple(held), Driven(statement, tuple(plans))
