"""Decides that no iteration of a scan writes a cell of an array that another touches."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sureloop.ir import build, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import only_commutes
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.affine import if_it_passes
from sureloop.schedule.gpu.steps import folded, straight


class _Use(NamedTuple):
    """The cell is used for one step of a key, from `key + before` to `width` above that."""

    cell: ir.Load
    before: int = 0
    width: int = 1


def keeps_iterations_apart(loop: ir.For, keys: Sequence[Expr], carried: list[ir.Array]) -> bool:
    for array in (array for array in walk.written_arrays(loop.body) if array.shape):
        written = [
            t for s in walk.statements(loop.body) for t in walk.targets(s) if t.array is array
        ]
        uses = [
            _Use(cell)
            for cell in walk.cells(loop.body)
            if cell.array is array and not all(_in_other_rows(cell, t, loop) for t in written)
        ]
        if not (
            all(_are_apart(uses, key, loop) for key in keys)
            or any(_takes_slots(loop, array, counter) for counter in carried)
            or only_commutes(loop.body, array)
        ):
            return False
    return True


def is_fixed(expr: Expr, loop: ir.For, but_for: Collection[ir.Var] = ()) -> bool:
    """Whether it has one value all through the loop."""
    fixed = set(walk.free_variables((loop,))).union(but_for)
    written = walk.written_arrays(loop.body) + walk.declared_arrays(loop.body)
    return fixed.issuperset(walk.variables(expr)) and not any(
        isinstance(part, ir.Load) and part.array in written for part in walk.subexpressions(expr)
    )


def _in_other_rows(one: ir.Load, other: ir.Load, loop: ir.For) -> bool:
    return any(
        is_fixed(a, loop) and is_fixed(b, loop) and build.constant_of(build.subtract(a, b))
        for a, b in zip(one.indices, other.indices, strict=True)
    )


def _are_apart(uses: list[_Use], key: Expr, loop: ir.For) -> bool:
    """Whether on some axis each index is the same multiple of the key, and all are in one step."""
    for axis in zip(*(use.cell.indices for use in uses), strict=True):
        sums = [build.linear_terms(if_it_passes(index)) for index in axis]
        offsets, scale = [terms.pop(build.ONE, 0) for terms in sums], sums[0].get(key, 0)
        others = (term for term in sums[0] if term != key)
        if all(terms == sums[0] for terms in sums) and all(is_fixed(t, loop) for t in others):
            starts = [at - scale * use.before for at, use in zip(offsets, uses, strict=True)]
            if max(starts) - min(starts) < abs(scale) * min(use.width for use in uses):
                return True
    return False


def _takes_slots(loop: ir.For, array: ir.Array, counter: ir.Array) -> bool:
    """Whether it is only written, at a counter that never falls and moves on for each store."""
    cell, stores = ir.Load(counter), walk.statements(loop.body)
    steps = [_step(s, cell) for s in stores if isinstance(s, ir.Store) and s.target == cell]
    if counter.type.kind != "i" or not all(step and step[0] >= 0 for step in steps):
        return False
    if any(isinstance(e, ir.Load) and e.array is array for e in walk.all_expressions(loop.body)):
        return False
    uses = list(_slots(loop.body, array, cell))
    is_every_store = len(uses) == sum(other.array is array for other in walk.cells(loop.body))
    return is_every_store and _are_apart(uses, build.as_int(cell), loop)


def _step(store: Stmt, counter: ir.Load) -> intervals.Interval | None:
    """What the statement adds, if that is all it does and the sum cannot wrap."""
    if not isinstance(store, ir.Store) or store.target != counter:
        return None
    fold = folded(counter, store.value, ir.Const(0, counter.type))
    guards = (e.guard for e in walk.subexpressions(store.value) if isinstance(e, ir.Op))
    if not fold or fold[0] != {"add"} or any(guard and not guard.raises for guard in guards):
        return None
    return intervals.interval(fold[1], lambda var: intervals.range_of(var.type))


def _slots(block: Block, array: ir.Array, counter: ir.Load) -> Iterator[_Use]:
    """Each store that has a step of the counter just after it, or else a constant one before."""
    line = list(straight(block))
    moves = [n for n, s in enumerate(line) if counter.array in walk.written_arrays([s])]
    for number, statement in enumerate(line):
        if number in moves:
            yield from (
                u for inner in walk.blocks(statement) for u in _slots(inner, array, counter)
            )
            continue
        cells = [cell for cell in walk.cells((statement,)) if cell.array is array]
        later, earlier = [n for n in moves if n > number], [n for n in moves if n < number]
        after = _step(line[later[0]], counter) if later else None
        before = _step(line[earlier[-1]], counter) if earlier else None
        if after and after[0] > 0 and not walk.escaping_labels(tuple(line[number : later[0]])):
            yield from (_Use(cell, 0, after[0]) for cell in cells)
        elif before and before[0] == before[1] > 0:
            yield from (_Use(cell, -before[0], before[0]) for cell in cells)
