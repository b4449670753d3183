"""A block's adjoint: the block runs forward, saving what it overwrites, and then backward.

Only a block's own variables are saved. Those of an inner block are computed again when it is
reversed, so a loop's temporaries never need a cell for each iteration.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from sureloop.autodiff.activity import Carrier
from sureloop.autodiff.dead_code import pruned
from sureloop.autodiff.propagation import Propagator
from sureloop.autodiff.routines import transposed
from sureloop.autodiff.tapes import Taping
from sureloop.autodiff.values import bare, outer_writes, read_arrays, value_of, zeroing
from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.inline import calls_in
from sureloop.ir.nodes import Block, Stmt
from sureloop.polyhedral.accesses import accesses_of, span
from sureloop.polyhedral.affine import if_it_passes, relation
from sureloop.polyhedral.dependences import primed
from sureloop.polyhedral.sets import OutOfBudget, budget

_OPERATIONS = 200_000


class Reverser:
    def __init__(self, propagator: Propagator, active: Collection[Carrier], at: Position) -> None:
        self.propagator, self.active, self.at = propagator, active, at
        self.copied: set[ir.Array] = set()

    def block(self, block: Block) -> Block:
        items = list(_flattened(block))
        own = {array for item in items if isinstance(item, ir.Local) for array in item.arrays}
        rest: Block = ()
        later: Block = ()
        for item in reversed(items):
            if isinstance(item, ir.Local):
                adjoints = [self.propagator.adjoint_of(a) for a in item.arrays if a in self.active]
                zeros = zeroing(*adjoints, *(a for a in item.arrays if a in self.copied))
                rest = (ir.Local((*item.arrays, *adjoints), zeros + rest),)
            elif isinstance(item, ir.Let):
                rest = (ir.Let(item.var, value_of(item.value), rest),)
            else:
                live = read_arrays(rest)
                taping = Taping(item, own, later, live, self.at)
                forward, resolved = taping.split()
                backward = self._statement(resolved)
                forward = pruned(walk.clone(forward), live | read_arrays(backward))
                rest, later = taping.around(forward + rest + backward, self.copied), forward + later
        return pruned(rest, set(outer_writes(rest)))

    def _statement(self, statement: Stmt) -> Block:
        if not any(array in self.active for array in outer_writes((statement,))):
            return ()
        match statement:
            case ir.Store():
                return self.propagator.reversed(statement)
            case ir.Call():
                fft = walk.map_expressions(statement, value_of)
                assert isinstance(fft, ir.Call)
                return (transposed(fft, self.propagator.adjoint_of),)
            case ir.If(condition, then, otherwise):
                return (ir.If(value_of(condition), self.block(then), self.block(otherwise)),)
        assert isinstance(statement, ir.For)
        loop = replace(statement, body=self.block(statement.body), shown=None)
        if _has_no_order(loop):
            return (replace(loop, operation=loop.operation and _transposed(loop)),)
        last = build.subtract(build.add(if_it_passes(loop.start), if_it_passes(loop.stop)), 1)
        body = walk.substitute_block(loop.body, {loop.index: build.subtract(last, loop.index)})
        return (replace(loop, body=body, operation=None),)


def _transposed(loop: ir.For) -> ir.Operation:
    """The adjoint of a broadcast is a sum, that of a sum a broadcast, and of a gather a scatter."""
    outer = outer_writes(loop.body)
    cells = [t for s in walk.statements(loop.body) for t in walk.targets(s) if t.array in outer]
    if any(walk.reads_memory(*cell.indices) for cell in cells):
        return ir.Operation.SCATTER
    is_apart = all(loop.index in walk.variables(cell) for cell in cells)
    return ir.Operation.MAP if is_apart else ir.Operation.REDUCE


def _flattened(block: Block) -> Iterator[Stmt]:
    """Each declaration lasts to the block's end, and so through the reversal of what follows it."""
    for statement in block:
        yield statement
        if isinstance(statement, ir.Local | ir.Let):
            yield from _flattened(statement.body)


def is_accumulation(store: Stmt) -> bool:
    match store:
        case ir.Store(target, ir.Op("add" | "sub", (old, _))):
            return bare(old) == bare(target)
    return False


def _has_no_order(loop: ir.For) -> bool:
    """Whether iterations share only the cells that they all add to."""
    if calls_in(loop.body):
        return False
    cells = walk.cells(loop.body)
    sums = [
        s.target.array
        for s in walk.statements(loop.body)
        if isinstance(s, ir.Store) and is_accumulation(s)
    ]
    ordered = {
        array
        for array in outer_writes(loop.body)
        if sum(cell.array is array for cell in cells) != 2 * sums.count(array)
    }
    with suppress(OutOfBudget), budget(_OPERATIONS):
        accesses = [a for a in accesses_of(loop.body) if a.cell.array in ordered] if ordered else []
        index, other = loop.index, primed(loop.index)
        pairs = span(index, loop.start, loop.stop) & span(other, loop.start, loop.stop)
        pairs &= relation("ne", index, other)
        return not any(
            pairs & first.cells & second.cells.rename({index: other})
            for first in accesses
            for second in accesses
            if first.writes and first.cell.array is second.cell.array
        )
    return False
