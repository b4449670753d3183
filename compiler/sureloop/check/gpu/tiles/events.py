"""Lists a skeleton's leaves, each with the barriers and the copies that come before it.

All threads pass the same barriers, so counting them tells what must precede what.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sureloop.ir import build, tiles, walk
from sureloop.ir import nodes as ir
from sureloop.ir.cooperative import BARRIER, COMMIT, WAIT, is_sync
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.tiles import THREAD, Leaf
from sureloop.polyhedral.affine import between, is_affine, relation
from sureloop.polyhedral.sets import Points
from sureloop.rewrites.proposals import require


class Clock(NamedTuple):
    """So many barriers and commits have passed. The rest are lower bounds.

    The thread's own copies have `landed` in so many groups, and everyone's in `published` many.
    """

    barriers: Expr = build.ZERO
    commits: Expr = build.ZERO
    landed: Expr = build.ZERO
    published: Expr = build.ZERO


@dataclass(frozen=True)
class Event:
    """A leaf's instances. `variables` has the thread, and then the indices of the loops around it.

    `meetings` counts the barriers before it that are in no loop.
    """

    leaf: Leaf
    number: int
    variables: tuple[ir.Var, ...]
    domain: Points
    clock: Clock
    meetings: int
    loops: tuple[ir.For, ...]


@dataclass
class Trace:
    """`known` holds of the sizes, and of the values that are the same throughout a block.

    `scopes` has, for each array, the variables of which each value has an array of its own.
    """

    known: Points
    events: list[Event] = field(default_factory=list)
    scopes: dict[ir.Array, tuple[ir.Var, ...]] = field(default_factory=dict)
    divisions: list[tuple[ir.Op, Points]] = field(default_factory=list)
    loops: list[ir.For] = field(default_factory=list)
    clock: Clock = Clock()
    meetings: int = 0

    def follow(
        self,
        block: Block,
        variables: tuple[ir.Var, ...],
        domain: Points,
        values: Mapping[ir.Var, Expr],
    ) -> None:
        for statement in block:
            statement = walk.map_expressions(statement, lambda e: walk.substitute(e, values))
            found = tiles.leaf_of(statement)
            require(found or is_affine(*walk.expressions(statement)), "a limit is not affine")
            self.divisions += ((e, domain) for e in _divisions(statement))
            match statement:
                case ir.Let(var, value, body) if not set(variables) & set(walk.variables(value)):
                    require(not self.known.mentions(var), "a variable has two values")
                    self.known &= relation("eq", var, value)
                    self.follow(body, variables, domain, values)
                case ir.Let(var, value, body):
                    self.follow(body, variables, domain, {**values, var: value})
                case ir.Local(arrays, body):
                    is_shared = any(array.shared for array in arrays)
                    require(not (is_shared and variables[1:]), "a loop declares a shared array")
                    self.scopes |= {array: variables[array.shared :] for array in arrays}
                    self.follow(body, variables, domain, values)
                    self.close(arrays, domain)
                case ir.For():
                    self.loops.append(statement)
                    self.loop(statement, variables, domain, values)
                    self.loops.pop()
                case ir.Intrinsic() if is_sync(statement):
                    self.clock = _after(statement, self.clock)
                    self.meetings += statement.name == BARRIER and variables == (THREAD,)
                case _:
                    require(found, "it has a statement of an unknown kind")
                    assert found
                    number, clock = len(self.events), self.clock
                    self.events.append(
                        Event(
                            found, number, variables, domain, clock, self.meetings, (*self.loops,)
                        )
                    )

    def loop(
        self,
        loop: ir.For,
        variables: tuple[ir.Var, ...],
        domain: Points,
        values: Mapping[ir.Var, Expr],
    ) -> None:
        inside = (*variables, loop.index), domain & between(loop.start, loop.index, loop.stop)
        if not (syncs := [s.name for s in walk.statements(loop.body) if is_sync(s)]):
            return self.follow(loop.body, *inside, values)
        is_uniform = THREAD not in walk.variables(loop.start, loop.stop)
        is_flat = len(syncs) == sum(map(is_sync, loop.body))
        require(is_uniform and is_flat, "threads may pass different barriers")
        require(
            not self.known & domain & relation("gt", loop.start, loop.stop),
            "a loop ends before it starts",
        )
        before = self.clock

        def at(index: Expr) -> Clock:
            done = build.subtract(index, loop.start)
            return before._replace(
                barriers=build.add(before.barriers, build.scale(done, syncs.count(BARRIER))),
                commits=build.add(before.commits, build.scale(done, syncs.count(COMMIT))),
            )

        self.clock = at(loop.index)
        self.follow(loop.body, *inside, values)
        self.clock = at(loop.stop)

    def close(self, arrays: tuple[ir.Array, ...], domain: Points) -> None:
        """The memory may go to another array, or to another block."""
        for event in self.events:
            if (
                event.leaf.kind == "fetch"
                and event.leaf.target
                and event.leaf.target.array in arrays
            ):
                late = relation("ge", event.clock.commits, self.clock.published)
                require(not self.known & event.domain & domain & late, "a copy outlives its array")


def _divisions(statement: Stmt) -> Iterable[ir.Op]:
    parts = dict.fromkeys(
        walk.subexpressions(*walk.expressions(statement), *walk.targets(statement))
    )
    return (e for e in parts if isinstance(e, ir.Op) and e.name in ("floordiv", "mod"))


def _after(sync: ir.Intrinsic, clock: Clock) -> Clock:
    if sync.name == WAIT:
        (pending,) = sync.args
        require(isinstance(pending, ir.Const), "a wait's count is not a constant")
        return clock._replace(landed=build.subtract(clock.commits, pending))
    if sync.name == COMMIT:
        return clock._replace(commits=build.add(clock.commits, 1))
    return clock._replace(barriers=build.add(clock.barriers, 1), published=clock.landed)
