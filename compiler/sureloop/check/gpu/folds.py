"""Validates the two ways in which a GPU folds early: down columns, and into a block's own bins."""

import math
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from sureloop.check.gpu.registers import Held, with_moves
from sureloop.check.refinement.claims import require_same_tasks, shared_arrays
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import SWAPS, atomics_in, only_commutes, step_range
from sureloop.ir.loops import is_box, is_loop, nested, perfect_nest
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.origins import head_of
from sureloop.language.types import Type
from sureloop.rewrites.proposals import require
from sureloop.rewrites.sites import is_pure


def validate_column_sum(columns: ir.For, rows: ir.For) -> None:
    """A grid will fold the terms of `rows` for all columns, before any task starts.

    So every task must surely reach that loop, whose terms depend on nothing but its column.
    """
    inside = list(walk.statements(columns.body))
    before = [head_of(s) for s in takewhile(lambda s: s is not rows, inside)]
    is_sure = all(isinstance(s, ir.Store | ir.Local) for s in before) and inside.count(rows) == 1
    require(is_sure and not walk.can_fail(tuple(before)), "a task may skip the sum")
    are_shared = is_loop(columns, ir.Mode.BLOCKS) and is_loop(rows, ir.Mode.TEAM)
    is_fixed = is_pure(rows.start, rows.stop) and is_box([columns, rows])
    require(are_shared and is_fixed, "the columns differ in their rows")
    totals = dict(rows.reductions).keys()
    has_effects = set(shared_arrays(rows.body)) - totals or walk.escaping_labels(rows.body)
    require(not has_effects and not walk.can_fail(rows.body), "a term has effects")
    read = {cell.array for cell in walk.cells(rows.body)}
    read -= {*totals, *walk.declared_arrays(rows.body)}
    own = *walk.written_arrays(columns.body), *walk.declared_arrays(columns.body)
    require(read.isdisjoint(own), "a term depends on its task")


class Scatter(NamedTuple):
    """Each target's flat copy in shared memory, and the innermost loop with its held cells."""

    copies: dict[ir.Array, ir.Array]
    loop: ir.For
    held: tuple[Held, ...]


def cells_up_to(most: Expr, array: ir.Array) -> Expr:
    """The count of its cells, or one more than the constant `most`, with no overflow."""
    cap, count = build.add(most, 1), build.ONE
    for length in array.shape:
        known = [build.constant_of(factor) for factor in (count, length)]
        if known[0] is not None and known[1] is not None:
            count = build.integer(min(known[0] * known[1], *build.constants_of(cap)))
        else:
            count = build.op("min", build.product(count, build.op("min", length, cap)), cap)
    return count


def validate_scatter(nest: ir.For, iterations: int, proposal: Scatter) -> None:
    """A block folds so many iterations into its copies, and then those into the targets."""
    copies, loop, held = proposal
    *outer, x = perfect_nest(nest)
    require_same_tasks(nest, nested([*outer, x], with_moves(held, loop.body)))
    require(replace(loop, body=x.body) == x, "the loop is changed")
    for array, copy in copies.items():
        require(copy.shared and len(copy.shape) == 1, "a copy is not in shared memory")
        _validate_copy(with_moves(held, loop.body), array, copy.type, iterations)


def _validate_copy(body: Block, array: ir.Array, type: Type, iterations: int) -> None:
    step = next(atomic for atomic in atomics_in(body) if atomic.cell.array is array)
    is_fold = only_commutes(body, array) and not (array.domain or step.narrow or step.name in SWAPS)
    require(is_fold, f"the order of the updates of {array.name} may matter")
    # A sum with a guard must not wrap in the copy.
    is_wide = type.kind == array.type.kind and type.bits >= array.type.bits and not step.guard
    is_count = step.name == "add" and type.kind == "i" and array.type.is_integer
    most = most_added(body, array) * iterations if is_count else math.inf
    fits = is_count and type.bits <= array.type.bits and most <= type.highest
    require(is_wide or fits, f"a copy of {array.name} may not hold its part")


def most_added(block: Block, array: ir.Array) -> float:
    total = 0.0
    for statement in block:
        if isinstance(statement, ir.Atomic) and statement.cell.array is array:
            total += max(map(abs, step_range(statement)))
        inner = sum(most_added(body, array) for body in walk.blocks(statement))
        if inner and isinstance(statement, ir.For | ir.Forever):
            span = isinstance(statement, ir.For) and build.subtract(statement.stop, statement.start)
            inner *= abs(trips) if span and (trips := build.constant_of(span)) else math.inf
        total += inner
    return total
