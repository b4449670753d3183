"""Runs a function over symbols, to list what each thread of its regions does to memory."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from sureloop.check.safety import terms
from sureloop.check.safety.symbolic import Machine
from sureloop.check.safety.terms import (
    Claim,
    Cycle,
    Known,
    Lemma,
    Origin,
    Path,
    Symbol,
    Touch,
    facts_of,
)
from sureloop.errors import Position
from sureloop.ir import build, cooperative, walk
from sureloop.ir import nodes as ir
from sureloop.ir.intervals import Interval
from sureloop.ir.nodes import Expr, Role, Stmt
from sureloop.language.cooperative import WARP
from sureloop.language.types import BOOL, INT, Type

Loops = tuple[Symbol, ...]  # the indices of the loops around something, inside its region


@dataclass(frozen=True, eq=False)
class Event:
    """In one iteration of the loops that two events share, the lower `number` comes first."""

    number: int
    loops: Loops
    at: Position


@dataclass(frozen=True, eq=False, kw_only=True)
class Access(Touch, Event):
    """`part` is the statement of the block's that it is in."""

    thread: Expr
    part: Event
    is_async: bool


@dataclass(frozen=True, eq=False)
class Sync(Event):
    """It runs if `conditions` hold, in any iteration of its first `unsure` loops that is begun."""

    name: str
    pending: int
    conditions: tuple[Expr, ...]
    unsure: int


@dataclass(eq=False)
class Trace:
    """`homes` has the loops in which each symbol was made, and so takes a new value."""

    region: ir.For
    size: int
    start: Path
    private: set[ir.Array]
    accesses: list[Access] = field(default_factory=list)
    syncs: list[Sync] = field(default_factory=list)
    homes: dict[Symbol, Loops] = field(default_factory=dict)


class Recorder(Machine):
    """`wanted` has the index of the innermost axis of each region to record."""

    def __init__(self, function: ir.Function, wanted: Collection[ir.Var]) -> None:
        super().__init__(function)
        self.wanted = wanted
        self.traces: list[Trace] = []
        self.trace: Trace | None = None
        self.around: list[tuple[ir.For | ir.Forever, Symbol]] = []
        self.checks: set[Path] = set()
        self.part: Event | None = None
        self.events = 0

    @property
    def loops(self) -> Loops:
        return tuple(index for _, index in self.around)

    def fresh(
        self,
        name: str,
        type: Type,
        origin: Origin = Origin.UNKNOWN,
        range: Interval | None = None,
        cell: ir.Load | None = None,
    ) -> Symbol:
        made = super().fresh(name, type, origin, range, cell)
        if self.trace:
            self.trace.homes[made] = self.loops
        return made

    def lemma(self, parts: list[Expr]) -> Lemma:
        made = super().lemma(parts)
        if self.trace:
            self.trace.homes[made] = self.loops
        return made

    def event(self, at: Position | None) -> Event:
        assert self.trace
        assert self.trace.region.position
        self.events += 1
        return Event(self.events, self.loops, at or self.trace.region.position)

    def execute(self, statement: Stmt, path: Path) -> Path | None:
        if not self.trace:
            return super().execute(statement, path)
        if cooperative.is_sync(statement):
            self.trace.syncs.append(self.sync(statement, path, self.trace))
        outer = self.part
        if cooperative.is_dealt(statement) and not outer:
            self.part = self.event(statement.position)
        end = super().execute(statement, path)
        self.part = outer
        if end and isinstance(statement, ir.Check):
            self.checks.add(end)
        if end and walk.escaping_labels((statement,)) and not self.control(end, path):
            return end.given(Known(self.fresh("stays", BOOL)))
        return end

    def control(self, end: Path, since: Path) -> tuple[Expr, ...]:
        """The tests on the way. A failed check stops the whole block, so those are left out."""
        found, path = [], end
        while path is not since and path.parent:
            if path.conditions and path not in self.checks:
                found.append(path.conditions[-1])
            path = path.parent
        return tuple(found)

    def sync(self, statement: ir.Intrinsic, path: Path, trace: Trace) -> Sync:
        early = [
            depth
            for depth, (loop, _) in enumerate(self.around, 1)
            if isinstance(loop, ir.Forever) or walk.escaping_labels(loop.body)
        ]
        return Sync(
            **vars(self.event(statement.position)),
            name=statement.name,
            pending=sum(cooperative.lengths(statement.args)),
            conditions=self.control(path, trace.start),
            unsure=max(early, default=0),
        )

    def repeat(
        self,
        loop: ir.For | ir.Forever,
        path: Path,
        inner: Path,
        start: Known | None,
        claim: Claim | None = None,
    ) -> Cycle | None:
        if not (trace := self.trace):
            if isinstance(loop, ir.For) and loop.index in self.wanted:
                private = {array for array in walk.declared_arrays(loop.body) if not array.layout}
                self.trace = Trace(loop, cooperative.block_size(loop), inner, private)
                self.traces.append(self.trace)
            cycle = super().repeat(loop, path, inner, start)
            self.trace = None
            return cycle
        if isinstance(loop, ir.For):
            index = self.values[loop.index].term
            assert isinstance(index, Symbol)
        else:
            index = self.fresh("iteration", INT, Origin.INDEX, (0, INT.highest))
        self.around.append((loop, index))
        trace.homes[index] = self.loops
        cycle = super().repeat(loop, path, inner, start)
        self.around.pop()
        return cycle

    def touch(
        self,
        cell: ir.Load,
        writes: bool,
        path: Path,
        atomic: ir.Atomic | None = None,
        grows: bool = False,
    ) -> tuple[Expr, ...]:
        indices = [self.evaluate(index, path) for index in cell.indices]
        place, trace = tuple(index.term for index in indices), self.trace
        roles = [loop.role for loop, _ in self.around if cooperative.is_dealt(loop)]
        is_held = isinstance(cell.array.layout, ir.Fragments) or Role.SHUFFLE in roles
        if trace and cell.array not in trace.private and not is_held:
            event = self.event(cell.position or (self.part.at if self.part else None))
            # A copy's origin was evaluated before its loops began.
            is_async = any(isinstance(role, ir.Copy) for role in roles)
            trace.accesses.append(
                Access(
                    **vars(event),
                    cell=replace(cell, indices=place),
                    writes=writes,
                    thread=self.thread(trace),
                    path=path.given(Known(build.TRUE, facts_of(*indices))),
                    part=self.part or event,
                    is_async=is_async,
                    atomic=atomic,
                    grows=grows,
                )
            )
        return place

    def thread(self, trace: Trace) -> Expr:
        dealt = [(loop, index) for loop, index in self.around if cooperative.is_dealt(loop)]
        if not dealt:
            return self.anyone(trace, trace.size)
        loops = cooperative.nest(dealt[0][0])
        indices = [index for _, index in dealt[: len(loops)]]
        if loops[0].role is not Role.PRODUCT:
            return cooperative.thread_running(loops, indices, trace.size)
        total = cooperative.product_parts(loops[0])[0].array
        assert isinstance(total.layout, ir.Fragments)
        warp = cooperative.warp_holding(total.layout, cooperative.counts(loops), indices)
        return build.add(build.scale(warp, WARP), self.anyone(trace, WARP))

    def anyone(self, trace: Trace, count: int) -> Symbol:
        """Its home is deeper than any loop, since it differs between any two accesses."""
        thread = terms.symbol("thread", INT, Origin.INDEX, (0, count - 1))
        trace.homes[thread] = (*self.loops, thread)
        return thread
