"""Reads a loop as a scan: its iterations share only scalars into which each folds its own terms.

It then runs in two passes. The first computes what each iteration folds in. A parallel scan turns
that into the scalars' values at the start of each iteration, and the second pass is the source's
own body, with all its guards.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.varying import Varying
from sureloop.language.types import INT
from sureloop.lower.gpu.held_cells import sure_cells
from sureloop.lower.gpu.own_cells import is_fixed, keeps_iterations_apart
from sureloop.lower.gpu.slicing import first_pass
from sureloop.lower.gpu.steps import (
    as_extreme,
    as_extreme_or_nan,
    can_fail,
    folded,
    is_plain,
    straight,
)


@dataclass(frozen=True)
class Latest:
    """A scalar that is only assigned, and always `value`, which the index alone decides.

    The body sets `mark` instead, to the number of the iteration, counted from 1.
    """

    scalar: ir.Array
    value: Expr
    mark: ir.Array


@dataclass(frozen=True)
class Scan:
    """`terms` is the first pass. `carries` has each scalar's operation."""

    loop: ir.For
    terms: Block
    carries: dict[ir.Array, str]
    latest: list[Latest]


def read_scan(
    loop: ir.For, keys: Sequence[Expr], live: Collection[ir.Array], at: Position
) -> Scan | None:
    """The `keys` together tell iterations apart. Only `live` scalars are read after the loop."""
    if not is_plain(loop):
        return None
    own = walk.declared_arrays(loop.body)
    scalars = [a for a in walk.written_arrays(loop.body) if not a.shape and a not in own]
    latest = [found for scalar in scalars if (found := _latest(loop, scalar))]
    loop = replace(loop, body=_with_marks(loop, latest))
    carried = [scalar for scalar in scalars if all(scalar is not o.scalar for o in latest)]
    if not keeps_iterations_apart(loop, keys, carried):
        return None
    if can_fail(loop.body):
        if not _can_be_wary(loop, carried):
            return None
        loop = _wary(loop, at)
    steps = _with_extremes(loop.body, carried, live)
    carries = {scalar: how for scalar in carried if (how := _operation(steps, scalar))}
    terms = first_pass(steps, carried) if len(carries) == len(carried) else None
    return None if terms is None else Scan(loop, terms, carries, latest)


def _values(block: Block, scalar: ir.Array) -> list[Expr]:
    stores = (statement for statement in walk.statements(block) if isinstance(statement, ir.Store))
    return [store.value for store in stores if store.target.array is scalar]


def _latest(loop: ir.For, scalar: ir.Array) -> Latest | None:
    value, *others = dict.fromkeys(_values(loop.body, scalar))
    is_read = ir.Load(scalar) in walk.all_expressions(loop.body)
    if others or is_read or walk.has_guard(value) or not is_fixed(value, loop, [loop.index]):
        return None
    return Latest(scalar, value, ir.Array(f"{scalar.name}_mark", INT))


def _with_marks(loop: ir.For, latest: list[Latest]) -> Block:
    marks = {each.scalar: ir.Load(each.mark) for each in latest}
    number = build.op("add", build.op("sub", loop.index, loop.start), 1)

    def mark(store: Stmt) -> Block:
        if isinstance(store, ir.Store) and store.target.array in marks:
            return (ir.Store(marks[store.target.array], number),)
        return (store,)

    return walk.rewrite_statements(loop.body, mark)


def _can_be_wary(loop: ir.For, carried: list[ir.Array]) -> bool:
    """After a failure the scalars may hold anything, and later iterations must still end."""
    varies = Varying(loop.body, carried)
    return not any(cell.array.domain for cell in walk.cells(loop.body)) and not any(
        isinstance(s, ir.Forever) or (isinstance(s, ir.For) and varies(s.start, s.stop))
        for s in walk.statements(loop.body)
    )


def _wary(loop: ir.For, at: Position) -> ir.For:
    """A proof may rest on the guards of earlier iterations, so indices get theirs back."""
    guard, sure = (
        ir.Guard("bounds", "the guards of the iterations before hold", at),
        sure_cells(loop),
    )

    def checked(index: Expr, length: Expr) -> Expr:
        last = build.subtract(length, 1)
        match index:
            case ir.Op("within", (_, low, high), guard=ir.Guard()) if low == build.ZERO:
                if build.tidy(high) == last:
                    return index
        return ir.Op("within", (index, build.ZERO, last), INT, guard)

    def in_bounds(cell: Expr) -> Expr:
        if not isinstance(cell, ir.Load) or cell in sure:
            return cell
        return replace(cell, indices=tuple(map(checked, cell.indices, cell.array.shape)))

    return replace(loop, body=walk.rewrite_block(loop.body, in_bounds))


def _with_extremes(block: Block, carried: list[ir.Array], live: Collection[ir.Array]) -> Block:
    """For the first pass alone: a branch that keeps the best so far gives up that store."""

    def split(choice: Stmt) -> Block:
        if not isinstance(choice, ir.If) or choice.otherwise or walk.escaping_labels(choice.then):
            return (choice,)
        if isinstance(test := choice.condition, ir.Op) and test.name == "both":
            inner = split(replace(choice, condition=test.args[1]))
            return (ir.If(test.args[0], inner),) if len(inner) > 1 else (choice,)
        for store in straight(choice.then):
            if not isinstance(store, ir.Store) or (best := store.target.array) not in carried:
                continue
            step = as_extreme(choice, store) or (
                best not in live and as_extreme_or_nan(choice, store)
            )
            read = {e.array for e in walk.subexpressions(store.value) if isinstance(e, ir.Load)}
            is_alone = len(_values(choice.then, best)) == 1
            if step and is_alone and read.isdisjoint(walk.written_arrays(choice.then)):
                rest = walk.rewrite_statements(choice.then, lambda s, old=store: (s,) * (s != old))  # type: ignore[misc]
                return step, replace(choice, then=rest)
        return (choice,)

    return walk.rewrite_statements(block, split)


def _operation(block: Block, scalar: ir.Array) -> str | None:
    cell = ir.Load(scalar)
    folds = [folded(cell, value, cell) for value in _values(block, scalar)]
    names = {name for fold in folds if fold for name in fold[0]}
    return names.pop() if len(names) == 1 and all(folds) else None
