"""Reads a loop as a scan: its iterations share only scalars into which each folds its own terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sureloop.check.gpu.scans import Scan, is_plain, number_of, surely_ends
from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import atomics_in
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.reductions import joined
from sureloop.language.types import INT
from sureloop.polyhedral.affine import is_affine
from sureloop.schedule.gpu.held_cells import holding, on_registers, sure_cells
from sureloop.schedule.gpu.scans.carried_cells import with_carried_cells
from sureloop.schedule.gpu.scans.own_cells import is_fixed, keeps_iterations_apart
from sureloop.schedule.gpu.scans.slicing import first_pass
from sureloop.schedule.gpu.steps import as_extreme, as_extreme_or_nan, folded, straight


@dataclass(frozen=True)
class Latest:
    """A scalar that is only assigned, and always `value`, which the index alone decides.

    The body sets `mark` instead, to the number of the iteration, counted from 1.
    """

    scalar: ir.Array
    value: Expr
    mark: ir.Array

    def assigned(self, loop: ir.For) -> Stmt:
        mark = ir.Load(self.mark)
        index = build.op("add", loop.start, build.op("sub", mark, 1))
        store = ir.Store(ir.Load(self.scalar), walk.substitute(self.value, {loop.index: index}))
        return ir.If(build.compare("gt", mark, 0), (store,))


def can_be_read(loop: ir.For) -> bool:
    has_tickets = any(atomic.old for atomic in atomics_in(loop.body))
    return is_plain(loop) and is_affine(loop.start, loop.stop) and not has_tickets


def read_scans(loop: ir.For, keys: Sequence[Expr], at: Position) -> Iterator[Scan]:
    """The `keys` together tell iterations apart. A second reading has more guards."""
    if not can_be_read(loop):
        return
    loop, cells = with_carried_cells(loop)
    own = walk.declared_arrays(loop.body)
    scalars = [a for a in walk.written_arrays(loop.body) if not a.shape and a not in own]
    latest = [found for scalar in scalars if (found := _latest(loop, scalar))]
    loop = replace(loop, body=_with_marks(loop, latest))
    carried = [scalar for scalar in scalars if all(scalar is not o.scalar for o in latest)]
    if not keeps_iterations_apart(loop, keys, carried):
        return
    readings = [loop]
    if walk.can_fail(loop.body):
        if any(c.array.domain for c in walk.cells(loop.body)) or not surely_ends(
            loop.body, carried
        ):
            return
        readings = [_wary(loop, sure, at) for sure in (sure_cells(loop), [])]
    first = {loop.index: loop.start}
    before = tuple(ir.Store(carry, walk.substitute(cell, first)) for carry, cell in cells.items())
    after = tuple(each.assigned(loop) for each in latest)
    ghost = *after, *(ir.Store(cell, carry) for carry, cell in cells.items())
    marks, carriers = tuple(each.mark for each in latest), tuple(carry.array for carry in cells)
    for reading in readings:
        steps = _with_extremes(reading.body, carried)
        carries = {scalar: how for scalar in carried if (how := _operation(steps, scalar))}
        if len(carries) < len(carried) or (terms := first_pass(steps, carried)) is None:
            return
        reading, held = holding(reading)
        terms = walk.rewrite_block(on_registers(held, terms), _spelled)
        yield Scan(reading, held, terms, carries, marks, carriers, before, after, ghost)


def _spelled(expr: Expr) -> Expr:
    is_first = isinstance(expr, ir.Op) and expr.name.startswith("first_")
    return joined(expr.name, *expr.args) if isinstance(expr, ir.Op) and is_first else expr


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

    def mark(store: Stmt) -> Block:
        if isinstance(store, ir.Store) and store.target.array in marks:
            return (ir.Store(marks[store.target.array], number_of(loop)),)
        return (store,)

    return walk.rewrite_statements(loop.body, mark)


def _wary(loop: ir.For, sure: list[ir.Load], at: Position) -> ir.For:
    """A proof may rest on the guards of earlier iterations, so indices get theirs back."""
    guard = ir.Guard("bounds", "the guards of the iterations before hold", at)

    fixed = [e for e in walk.all_expressions(loop.body) if sure and is_fixed(e, loop)]

    def checked(index: Expr, length: Expr) -> Expr:
        last = build.subtract(length, 1)
        match index:
            case ir.Op("within", (_, low, high), guard=ir.Guard()) if low == build.ZERO:
                if build.tidy(high) == last:
                    return index
        return ir.Op("within", (index, build.ZERO, last), INT, guard)

    def in_bounds(cell: Expr) -> Expr:
        match cell:
            case ir.Op("floordiv" | "mod", (left, right)) if right.type.is_integer:
                if not build.constant_of(right) and right not in fixed:
                    return replace(cell, args=(left, ir.Op("nonzero", (right,), right.type, guard)))
        if not isinstance(cell, ir.Load) or cell in sure:
            return cell
        return replace(cell, indices=tuple(map(checked, cell.indices, cell.array.shape)))

    return replace(loop, body=walk.rewrite_block(loop.body, in_bounds))


def _with_extremes(block: Block, carried: list[ir.Array]) -> Block:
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
            step = as_extreme(choice, store) or as_extreme_or_nan(choice, store)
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
