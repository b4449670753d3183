"""Validates a team's barriers, and which of its threads runs each statement.

Threads share the iterations of a TEAM loop, and the first alone runs what is under `IS_FIRST`. All
of them run the rest, each on its own copy of the task's private arrays. Those copies must stay
equal, and a barrier must stand between two threads' uses of a cell if either writes it.
"""

from collections.abc import Callable
from typing import NamedTuple

from sureloop.check.refinement.claims import shared_arrays
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import is_loop, loops_in
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.rewrites.proposals import require

TEAM_SYNC, IS_FIRST = ir.Intrinsic("team_sync"), build.compare("eq", places.thread(0), 0)
_ITERATION = ir.Var("iteration")


class Use(NamedTuple):
    """In two uses with one `owner`, other than None, each cell belongs to the same thread."""

    array: ir.Array
    writes: bool
    owner: object = None

    def may_race(self, other: "Use") -> bool:
        same_thread = self.owner is not None and self.owner == other.owner
        return self.array is other.array and (self.writes or other.writes) and not same_thread


def uses(block: Block, owner: Callable[[ir.Load], object] = lambda _: None) -> set[Use]:
    written = set(walk.written_arrays(block))
    return {Use(cell.array, cell.array in written, owner(cell)) for cell in walk.cells(block)}


def uses_of(statement: Stmt) -> set[Use]:
    """Without those of its blocks, unless threads part ways there."""
    if is_loop(statement, ir.Mode.TEAM) and not statement.tag.dealt:
        turns = places.base_of(statement), statement.tag.lanes
        own = uses(statement.body, lambda c: (place := own_cell(c, statement)) and (turns, place))
    elif is_loop(statement, ir.Mode.TEAM) or is_for_first(statement):
        own = uses(walk.blocks(statement)[0], lambda _: is_for_first(statement) or None)
    else:
        own = set()
    return own | {Use(cell.array, False) for cell in walk.cells_in(*walk.expressions(statement))}


def own_cell(cell: ir.Load, loop: ir.For) -> tuple[Expr, ...] | None:
    """The cell's place in terms that any loop shares, if no other iteration has that place."""
    if not cell.indices or walk.reads_memory(*cell.indices):
        return None
    *outer, last = cell.indices
    terms, free = build.linear_terms(last), walk.free_variables(loop.body)
    if terms.pop(loop.index, 0) != 1 or walk.mentions([loop.index], *outer, *terms):
        return None
    if any(var not in free for var in walk.variables(*outer, *terms)):
        return None
    return *outer, build.from_terms({**terms, _ITERATION: 1})


def is_for_first(statement: Stmt) -> bool:
    match statement:
        case ir.If(condition, _, ()):
            return condition is IS_FIRST
    return False


def validate_team_code(source: Block, marked: Block) -> None:
    """Raises Rejected."""
    require(walk.rewrite_statements(marked, _unmarked) == source, "the code is changed")
    private = {array for array in walk.declared_arrays(source) if not array.shared}
    _Walk(private).block(marked, set())


def _unmarked(statement: Stmt) -> Block:
    if statement is TEAM_SYNC:
        return ()
    return walk.blocks(statement)[0] if is_for_first(statement) else (statement,)


class _Walk:
    """It carries the uses since the last barrier. `jumps` has those on the way to each label."""

    def __init__(self, private: set[ir.Array]) -> None:
        self.private, self.jumps = private, dict[ir.Label, set[Use]]()

    def block(self, block: Block, pending: set[Use]) -> set[Use]:
        for statement in block:
            pending = set() if statement is TEAM_SYNC else self.statement(statement, pending)
        return pending

    def statement(self, statement: Stmt, pending: set[Use]) -> set[Use]:
        coming = {use for use in uses_of(statement) if use.array not in self.private}
        for use in coming:
            races = any(map(use.may_race, pending))
            require(not races, f"a barrier for {use.array.name} is missing")
        pending, inner = pending | coming, walk.blocks(statement)
        if is_loop(statement, ir.Mode.TEAM) or is_for_first(statement):
            self.apart(statement, inner[0])
            return pending
        stored = {cell.array for cell in walk.targets(statement)}
        require(stored <= self.private, "every thread stores")
        match statement:
            case ir.Exit(label):
                self.jumps[label] = self.jumps.get(label, set()) | pending
            case ir.Labelled(label, body):
                return self.block(body, pending) | self.jumps.get(label, set())
            case ir.For(body=body) | ir.Forever(body):
                # In another iteration, the same place may be another thread's cell.
                left = {use._replace(owner=None) for use in self.block(body, pending) - pending}
                return pending | left | (self.block(body, pending | left) if left else set())
        return set().union(*(self.block(body, pending) for body in inner)) if inner else pending

    def apart(self, statement: Stmt, body: Block) -> None:
        """Lowering makes a reduction's scalars equal again, and an atomic's old value."""
        kept = {a for a in shared_arrays(body) if a.layout != ir.Registers()} & self.private
        if isinstance(statement, ir.For):
            kept -= dict(statement.reductions).keys()
        elif isinstance(body[0], ir.Atomic) and body[0].old and not body[1:]:
            kept -= {body[0].old.array}
        require(not kept, "the threads' copies of a variable may differ")
        meets = loops_in(body, ir.Mode.TEAM) or TEAM_SYNC in walk.statements(body)
        require(not meets and not walk.escaping_labels(body), "threads may pass different barriers")
