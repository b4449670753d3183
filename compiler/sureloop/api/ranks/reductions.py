"""Turns a reduction over the grid into an array of its terms, which the ranks then fold.

    for i in 0..n:                     local terms[n]:
      total = total + u[i] * v[i]  ->    for i in 0..n:
                                           terms[i] = -0.0 + u[i] * v[i]
                                         fold terms into total

Each term is computed alone and `folds.py` ignores their order, so no split changes the result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from sureloop.api.ranks.axes import Axes
from sureloop.api.ranks.obstacles import Obstacles
from sureloop.api.ranks.restriction import Restrictor
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.reductions import identity
from sureloop.ir.updates import update_of
from sureloop.language.types import BOOL


@dataclass(frozen=True)
class Fold:
    """Every rank joins all cells of `terms` to its own `total`. A guarded sum says if it `fits`."""

    total: ir.Array
    terms: ir.Array
    combine: str
    fits: ir.Array | None


# By the store that stands for each in the code. It is never run.
Folds = dict[Stmt, Fold]


def expand_reductions(
    body: Block, axes: Sequence[Axes], obstacles: Obstacles
) -> tuple[Block, Folds]:
    expander = _Expander([Restrictor(along, obstacles) for along in axes])
    return expander.block(body), expander.folds


class _Expander:
    def __init__(self, restrictors: Sequence[Restrictor]) -> None:
        self.restrictors, self.folds = restrictors, Folds()

    def block(self, block: Block) -> Block:
        return tuple(map(self._statement, block))

    def _statement(self, statement: Stmt) -> Stmt:
        if isinstance(statement, ir.For):
            if (expanded := self._expanded(statement)) is not statement:
                return expanded
            if self._walks_grid(statement):
                return statement  # ranks are at different iterations, and cannot meet in one
        return walk.map_blocks(statement, self.block)

    def _walks_grid(self, loop: ir.For) -> bool:
        return any(restrictor.anchor_of(loop) for restrictor in self.restrictors)

    def _expanded(self, loop: ir.For) -> Stmt:
        if walk.escaping_labels(loop.body):
            return loop
        private, stores = walk.declared_arrays(loop.body), list(_stores_in(loop, ()))
        new: dict[int, Stmt] = {}
        fills: Block = ()
        ends: Block = ()
        folds = Folds()
        for total in dict.fromkeys(store.target.array for store, _ in stores):
            own = [(n, *pair) for n, pair in enumerate(stores) if pair[0].target.array is total]
            combine = None if total.shape or total in private else _combine_of(loop.body, total)
            if not combine or not all(self._has_a_term_for_each_cell(path) for *_, path in own):
                continue
            for number, store, path in own:
                loops = [outer for outer in path if isinstance(outer, ir.For)]
                lengths = (build.op("max", build.subtract(o.stop, o.start), 0) for o in loops)
                terms = ir.Array("terms", total.type, tuple(lengths))
                indices = tuple(build.subtract(o.index, o.start) for o in loops)
                cell, nothing = store.target, identity(combine, total.type)
                term = ir.Load(terms, indices, cell.position)
                new[number] = ir.Store(term, _term_of(store.value, cell, nothing))
                if not all(isinstance(outer, ir.For | ir.Let | ir.Local) for outer in path):
                    fills += _filling(terms, nothing)
                guard = _overflow_guard(store)
                fits = ir.Array("fits", BOOL) if guard else None
                ends += (ir.Store(cell, ir.Load(terms, (build.ZERO,) * len(loops), cell.position)),)
                folds[ends[-1]] = Fold(total, terms, combine, fits)
                ends += (ir.Check(ir.Load(fits), guard),) if fits and guard else ()
        if not folds:
            return loop
        self.folds |= folds
        numbers = count()
        nest = walk.rewrite_statements(
            (loop,),
            lambda old: (new.get(next(numbers), old) if isinstance(old, ir.Store) else old,),
        )
        # What is left may be a reduction that only an inner loop can expand.
        rest = nest if self._walks_grid(loop) else (walk.map_blocks(nest[0], self.block),)
        arrays = (array for fold in folds.values() for array in (fold.terms, fold.fits) if array)
        return ir.Local(tuple(arrays), (*fills, *rest, *ends))

    def _has_a_term_for_each_cell(self, path: Sequence[Stmt]) -> bool:
        """Whether the loops are a box that walks along a split array, which bounds their terms."""
        loops = [outer for outer in path if isinstance(outer, ir.For)]
        bounds = [end for loop in loops for end in (loop.start, loop.stop)]
        indices = {loop.index for loop in loops}
        inner = indices | {outer.var for outer in path if isinstance(outer, ir.Let)}
        cells = (c for one in self.restrictors for c in one.split_cells(loops[-1].body))
        return (
            not any(isinstance(outer, ir.Forever) for outer in path)
            and not (walk.reads_memory(*bounds) or walk.has_guard(*bounds))
            and inner.isdisjoint(walk.variables(*bounds))
            and any(map(self._walks_grid, loops))
            and any(_indexes_by_each(cell, indices) for cell in cells)
        )


def _indexes_by_each(cell: ir.Load, indices: set[ir.Var]) -> bool:
    return len(indices) <= len(cell.indices) and indices <= set(walk.variables(*cell.indices))


def _stores_in(statement: Stmt, path: Block) -> Iterator[tuple[ir.Store, Block]]:
    """Each with the statements around it."""
    if isinstance(statement, ir.Store):
        yield statement, path
    for block in walk.blocks(statement):
        for inner in block:
            yield from _stores_in(inner, (*path, statement))


def _combine_of(body: Block, total: ir.Array) -> str | None:
    """An integer sum is exact in any order, so only its end need be tested for overflow."""
    update = update_of(body, ir.Load(total))
    if not update or update.combine == "mul" or total.type.dtype.kind not in "biuf":
        return None
    is_exact = update.combine == "add" and total.type.is_integer
    return update.combine if update.reorderable or is_exact else None


def _overflow_guard(update: ir.Store) -> ir.Guard | None:
    """In `total + a - 1`, a proof may have removed the outer guard and left the inner."""
    ops = (part for part in walk.subexpressions(update.value) if isinstance(part, ir.Op))
    guards = (op.guard for op in ops if update.target in walk.subexpressions(op))
    return next((guard for guard in guards if guard and guard.raises), None)


def in_written_order(block: Block) -> Block:
    """A share's ends decide which cells fill a vector, and must not decide their rounding."""
    return walk.rewrite_block(
        block, lambda e: replace(e, loose=False) if isinstance(e, ir.Op) else e
    )


def _term_of(update: Expr, total: ir.Load, nothing: Expr) -> Expr:
    return walk.rewrite(update, lambda expr: nothing if expr == total else expr)


def _filling(array: ir.Array, value: Expr) -> Block:
    axes = tuple(ir.Var("i") for _ in array.shape)
    return build.loops_over(axes, array.shape, (ir.Store(ir.Load(array, axes), value),))
