"""Which barriers, commits and waits surely come between two accesses."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile

from sureloop.check.cooperative.events import Event, Loops, Sync, Trace
from sureloop.check.safety import terms
from sureloop.check.safety.presburger import Presburger
from sureloop.check.safety.primed import Primed
from sureloop.check.safety.terms import Origin
from sureloop.ir import cooperative, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import equal, is_affine_node, relation
from sureloop.polyhedral.sets import ALL, NONE, Points, union

# For each event, the instances that the search has come to.
Reached = list[tuple[Event, Points]]


def shared_loops(first: Event, second: Event) -> int:
    pairs = zip(first.loops, second.loops, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] is pair[1], pairs))


def pinned_loops(sync: Sync, trace: Trace) -> Loops | None:
    """The loops in which data, or more than sets can say, decides whether it runs.

    There it counts only in an iteration that one of the two accesses is in. None means never.
    """
    parts = walk.subexpressions(*sync.conditions)
    opaque = terms.symbols(*(part for part in parts if not is_affine_node(part)))
    opaque += [s for s in terms.symbols(*sync.conditions) if s not in sync.loops]
    homes = [sync.loops[: sync.unsure], *(trace.homes.get(symbol, ()) for symbol in opaque)]
    return max(homes, key=len) if all(h == sync.loops[: len(h)] for h in homes) else None


def is_plain(sync: Sync, trace: Trace) -> bool:
    """Whether the search misses none of its instances."""
    inputs = (Origin.INPUT, Origin.INDEX)
    is_free = all(symbol.origin in inputs for symbol in terms.symbols(*sync.conditions))
    return is_free and pinned_loops(sync, trace) == ()


class Between:
    """Its sets are over the symbols of the first event, and the second's primed."""

    def __init__(
        self, trace: Trace, solver: Presburger, first: Event, second: Event, primed: Primed
    ) -> None:
        self.trace, self.solver, self.first, self.second = trace, solver, first, second
        self.primed = primed
        depth = max(len(event.loops) for event in (first, *trace.syncs))
        self.now, self.before = ([ir.Var("time") for _ in range(depth)] for _ in range(2))
        self.start: Reached = [(first, equal(self.now[: len(first.loops)], first.loops))]

    @cached_property
    def barrier(self) -> Points:
        return self.arrival(self.onward(self.start, self.named(cooperative.BARRIER)))

    @cached_property
    def wait(self) -> Points:
        """Where a copy that starts at the first event has landed."""
        return self.arrival(self.waits)

    @cached_property
    def wait_then_barrier(self) -> Points:
        return self.arrival(self.onward(self.waits, self.named(cooperative.BARRIER)))

    @cached_property
    def waits(self) -> Reached:
        """One that leaves n groups pending covers the copy after n + 1 commits."""
        found: Reached = []
        waits, commits = self.named(cooperative.WAIT), self.start
        for pending in range(max((wait.pending + 1 for wait in waits), default=0)):
            commits = self.onward(commits, self.named(cooperative.COMMIT))
            found += self.onward(commits, (wait for wait in waits if wait.pending == pending))
        return found

    def named(self, name: str) -> list[Sync]:
        return [sync for sync in self.trace.syncs if sync.name == name]

    def onward(self, reached: Reached, syncs: Iterable[Sync]) -> Reached:
        found = ((sync, self.after(reached, sync, self.now) & self.runs(sync)) for sync in syncs)
        return [(sync, instances) for sync, instances in found if instances]

    def arrival(self, reached: Reached) -> Points:
        return self.after(reached, self.second, [self.primed.of(i) for i in self.second.loops])

    def after(self, reached: Reached, event: Event, indices: Sequence[Expr]) -> Points:
        earlier = dict(zip(self.now, self.before, strict=True))
        return union(
            (points.rename(earlier) & self.precedes(past, event, indices)).for_some(self.before)
            for past, points in reached
        )

    def precedes(self, past: Event, event: Event, indices: Sequence[Expr]) -> Points:
        found, tied = NONE, ALL
        for depth in range(shared_loops(past, event)):
            found |= tied & relation("lt", self.before[depth], indices[depth])
            tied &= relation("eq", self.before[depth], indices[depth])
        return found | tied if past.number < event.number else found

    def runs(self, sync: Sync) -> Points:
        if (pinned := pinned_loops(sync, self.trace)) is None:
            return NONE
        depth = len(pinned)
        free = dict[ir.Var, Expr](zip(sync.loops[depth:], self.now[depth:], strict=False))
        conditions = [walk.substitute(condition, free) for condition in sync.conditions]
        if not pinned:
            return self.solver.where(conditions).points
        found = NONE
        for event, own in ((self.first, lambda term: term), (self.second, self.primed.of)):
            if event.loops[:depth] == pinned:
                there = equal(self.now[:depth], list(map(own, pinned)))
                found |= there & self.solver.where(map(own, conditions)).points
        return found
