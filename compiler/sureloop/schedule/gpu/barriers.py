"""Places a team's barriers, and gives its first thread the stores outside TEAM loops.

for j team: t[j] = ...   ->  for j team: t[j] = ...
y[i] = t[0]                  team_sync; if first thread: y[i] = t[0]
"""

from sureloop.check.gpu.teams import IS_FIRST, TEAM_SYNC, Use, uses, uses_of
from sureloop.check.refinement.claims import shared_arrays
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.loops import is_loop, loops_in
from sureloop.ir.nodes import Block, Mode, Stmt


def place_barriers(body: Block) -> Block:
    return _Team(body).block(body)


class _Team:
    """`pending` has the uses of memory since the last barrier."""

    def __init__(self, body: Block) -> None:
        self.private = {array for array in walk.declared_arrays(body) if not array.shared}
        self.pending: set[Use] = set()

    def before(self, coming: set[Use]) -> Block:
        coming = {use for use in coming if use.array not in self.private}
        if any(first.may_race(second) for first in self.pending for second in coming):
            self.pending = coming
            return (TEAM_SYNC,)
        self.pending = self.pending | coming
        return ()

    def block(self, block: Block) -> Block:
        return tuple(new for statement in block for new in self.statement(statement))

    def statement(self, statement: Stmt) -> Block:
        alone = (statement,)
        if is_loop(statement, Mode.TEAM):
            return *self.before(uses_of(statement)), statement
        if not loops_in(alone, Mode.TEAM):
            if (written := set(shared_arrays(alone))) <= self.private:
                return *self.before(uses(alone)), statement
            is_apart = written.isdisjoint(self.private) and not walk.escaping_labels(alone)
            if is_apart or isinstance(statement, ir.Atomic):
                return *self.before(uses_of(first := ir.If(IS_FIRST, alone))), first
        barrier = self.before(uses_of(statement))
        if isinstance(statement, ir.Let | ir.Local):
            return *barrier, walk.map_blocks(statement, self.block)
        # Any of its uses may be the last before it repeats or ends.
        after = self.pending | {use for use in uses(alone) if use.array not in self.private}
        entry = after if isinstance(statement, ir.For | ir.Forever) else self.pending

        def branch(block: Block) -> Block:
            self.pending = entry
            return self.block(block)

        statement = walk.map_blocks(statement, branch)
        self.pending = after
        return *barrier, statement
