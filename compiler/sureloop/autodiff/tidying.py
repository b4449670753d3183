"""Makes an adjoint look as if it were written by hand, which is what the scheduler knows."""

from dataclasses import replace
from functools import partial

from sureloop.autodiff.dead_code import pruned
from sureloop.autodiff.fills import sunk_fills
from sureloop.autodiff.reversal import is_accumulation
from sureloop.autodiff.rows import by_rows, changed, only_user, takes_rows
from sureloop.autodiff.values import bare, for_cells, number, outer_writes, zeroing
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt

_Known = dict[Expr, Expr]  # by cell
_PRODUCT_DEPTH, _SINKINGS = 3, 3


def tidied(block: Block, gradients: list[ir.Array], adjoints: set[ir.Array]) -> Block:
    block = walk.rewrite_statements(block, partial(_loosened, adjoints))
    block = _distributed(pruned(_forwarded(block, {}), set(gradients)))
    for gradient in reversed(gradients):
        block = _zeroed(gradient, block)
    for _ in range(_SINKINGS):  # zeros become a copy of the seed, and that is sunk in its turn
        if (sunk := sunk_fills(block)) == block:
            break
        # Pruning brings together two stores to one cell, and the first is then dropped.
        block = _forwarded(pruned(_forwarded(sunk, {}), set(gradients)), {})
    return walk.rewrite_statements(block, _narrowed)


def _loosened(adjoints: set[ir.Array], loop: Stmt) -> Block:
    """A broadcast's adjoint is a sum over a whole array, whose order NumPy would leave open."""
    if not isinstance(loop, ir.For) or not loop.operation:
        return (loop,)
    shared = adjoints.intersection(outer_writes(loop.body))

    def loosen(store: Stmt) -> Block:
        match store:
            case ir.Store(cell, ir.Op() as total) if is_accumulation(store):
                if cell.array in shared and loop.index not in walk.variables(cell):
                    return (replace(store, value=replace(total, loose=True)),)
        return (store,)

    return (replace(loop, body=walk.rewrite_statements(loop.body, loosen)),)


def _narrowed(local: Stmt) -> Block:
    if not isinstance(local, ir.Local):
        return (local,)
    block, kept = local.body, []
    for array in local.arrays:
        narrow = by_rows(array, block, lambda row, _, body: (ir.Local((row,), body),))
        if array.contents or not array.type.is_float or array in walk.declared_arrays(narrow):
            kept.append(array)
        else:
            block = narrow
    return (ir.Local(tuple(kept), block),) if kept else block


def _forwarded(block: Block, known: _Known) -> Block:
    """Replaces a cell that only copies a constant, or a cell that has not changed since."""
    done: list[Stmt] = []
    for statement in block:
        written = set(walk.written_arrays((statement,)))
        if isinstance(statement, ir.Store):
            indices = tuple(_folded(index, known) for index in statement.target.indices)
            target, value = (
                replace(statement.target, indices=indices),
                _folded(statement.value, known),
            )
            _forget(known, written)
            is_copy = not isinstance(value, ir.Op) and target.array not in _arrays(value)
            is_fixed = not walk.reads_memory(*indices)
            if is_copy and is_fixed and target.type == value.type and value.type.is_float:
                known[bare(target)] = value
            if is_fixed and target.array not in _arrays(value):
                _drop_overwritten(done, target)
            done.append(ir.Store(target, value))
            continue
        if isinstance(statement, ir.For | ir.Labelled):
            _forget(known, written)
        statement = walk.map_expressions(statement, lambda e: _folded(e, known))
        if isinstance(statement, ir.Local):
            statement = replace(statement, body=_forwarded(statement.body, known))
            written = set(statement.arrays)
        elif not isinstance(statement, ir.Labelled):
            statement = walk.map_blocks(statement, lambda inner: _forwarded(inner, dict(known)))
        _forget(known, written)
        done.append(statement)
    return tuple(done)


def _drop_overwritten(done: list[Stmt], target: ir.Load) -> None:
    """Removes the last store to the cell, unless anything may have read it since."""
    for place, last in reversed(list(enumerate(done))):
        if not isinstance(last, ir.Store):
            return
        if bare(last.target) == bare(target):
            del done[place]
            return
        if target.array in _arrays(last.target) | _arrays(last.value):
            return


def _arrays(expr: Expr) -> set[ir.Array]:
    return {part.array for part in walk.subexpressions(expr) if isinstance(part, ir.Load)}


def _forget(known: _Known, written: set[ir.Array]) -> None:
    for cell, value in list(known.items()):
        if written & (_arrays(cell) | _arrays(value)):
            del known[cell]


def _folded(expr: Expr, known: _Known) -> Expr:
    def fold(part: Expr) -> Expr:
        match part:
            case ir.Load():
                return known.get(bare(part), part)
            case ir.Op("add", (ir.Const(0.0), term), type) if type.is_float and term.type == type:
                return term
        return part

    return walk.rewrite(expr, fold)


def _nest(loop: Stmt) -> tuple[int, Block]:
    """The depth of a perfect nest, and its body."""
    depth, body = 0, (loop,)
    while len(body) == 1 and isinstance(inner := body[0], ir.For):
        depth, body = depth + 1, inner.body  # type: ignore[assignment]
    return depth, body


def _distributed(block: Block) -> Block:
    """Each sum of a deep nest gets a nest of its own, since each wants its own order of loops."""

    def parted(statement: Stmt) -> Block:
        depth, body = _nest(statement)
        sums = [store for store in body if isinstance(store, ir.Store) and is_accumulation(store)]
        terms = [walk.operands(store.value)[1] for store in sums]
        is_apart = all(_arrays(term).isdisjoint(outer_writes(body)) for term in terms)
        if depth < _PRODUCT_DEPTH or not 1 < len(sums) == len(body) or not is_apart:
            return (walk.map_blocks(statement, _distributed),)
        return tuple(walk.clone(_with_body(statement, depth, (store,)))[0] for store in sums)

    return tuple(new for statement in block for new in parted(statement))


def _with_body(loop: Stmt, depth: int, body: Block) -> Block:
    if not depth:
        return body
    assert isinstance(loop, ir.For)
    return (replace(loop, body=_with_body(loop.body[0], depth - 1, body)),)


def _zeroed(gradient: ir.Array, block: Block) -> Block:
    """Row by row where a loop works on whole rows, so that each is still in the cache."""
    user = only_user(gradient, block)
    if isinstance(user, ir.Local | ir.Let):
        return changed(block, user, _zeroed(gradient, user.body))
    if isinstance(user, ir.For) and takes_rows(user, gradient) and _nest(user)[0] == 1:
        row, zero = replace(gradient, shape=gradient.shape[1:]), number(0, gradient.type)
        zeros = for_cells(row, lambda at: (ir.Store(ir.Load(gradient, (user.index, *at)), zero),))
        return changed(block, user, zeros + user.body)
    return zeroing(gradient) + block
