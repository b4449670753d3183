"""Merges loops of one length, if each iteration needs only the same one of the other.

for i in 0..n: a[i] = x[i] * 2  ->  for i in 0..n:
for i in 0..n: b[i] = a[i] + 1        a[i] = x[i] * 2
                                      b[i] = a[i] + 1
"""

from dataclasses import replace
from itertools import permutations, product

from sureloop.fusion.steps import Step, own_axis
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.updates import update_of
from sureloop.polyhedral.affine import between, equal, is_affine
from sureloop.polyhedral.dependences import primes

_LONG = 8
_REACH = 24  # how many statements back a partner is looked for
_STORE_LIMIT = 32  # the scheduler takes a larger nest in parts


def merge_loops(steps: list[Step], on_gpu: bool) -> list[Step]:
    done: list[Step] = []
    for step in steps:
        needed: list[Step] = [step]  # what must go in front of the partner, and the step itself
        passed: list[Step] = []
        for number in reversed(range(max(len(done) - _REACH, 0), len(done))):
            earlier = done[number]
            may_pass = not any(map(earlier.must_keep_order, needed[:-1]))
            if (
                may_pass
                and (not on_gpu or _suits_gpu(earlier, step))
                and (merged := _merged(earlier, step))
            ):
                # The merged loop may suit an earlier one still.
                done[number:] = needed[:-1]
                done = (
                    merge_loops([*done, merged], on_gpu) if len(done) < _REACH else [*done, merged]
                )
                done += passed
                break
            (needed if any(map(earlier.must_keep_order, needed)) else passed).insert(0, earlier)
        else:
            done.append(step)
    return done


def _merged(first: Step, second: Step) -> Step | None:
    one, other = first.statement, second.statement
    if not (isinstance(one, ir.For) and isinstance(other, ir.For)):
        return None
    if build.subtract(one.stop, other.stop) != build.ZERO or walk.reads_memory(one.stop):
        return None
    if not (is_free(first, one) and is_free(second, other)):
        return None
    body = walk.substitute_block(other.body, {other.index: one.index})
    both = Step(replace(one, body=one.body + body))
    axes = {
        a: own_axis(both.cells[a], one.index, both.inner)
        for a in first.cells.keys() & second.cells.keys()
    }
    if not all(
        axes[a] is not None or _meet_in_step(both, one, a) for a in first.shared_with(second)
    ):
        return None
    stores = sum(isinstance(part, ir.Store) and bool(part.target.indices) for part in both.parts)
    saves_traffic = any(axis is not None for axis in axes.values())
    is_alike = len({_way(first, one), _way(second, other)} - {"flat"}) <= 1
    return (
        both
        if saves_traffic and is_alike and stores <= _STORE_LIMIT and _keeps_vectors(first, second)
        else None
    )


def _suits_gpu(first: Step, second: Step) -> bool:
    """A merged iteration is one team's work, which is too little for a product or a stencil.

    Products get tiles, and a stencil's threads compute their neighbours' cells again.
    """
    for step in first, second:
        if any(_reuses_a_matrix(Step(s), s) for s in step.parts if isinstance(s, ir.For)):
            return False
    for array in first.shared_with(second):
        for indices in zip(
            *(c.indices for s in (first, second) for c in s.cells[array]), strict=True
        ):
            shifts = {
                tuple((t, n) for t, n in build.linear_terms(i).items() if not isinstance(t, ir.Var))
                for i in indices
                if walk.variables(i)
            }
            if len(shifts) > 1:
                return False
    return True


def _meet_in_step(step: Step, loop: ir.For, array: ir.Array) -> bool:
    """Whether no two iterations share a cell, as for a row and a column that start at one."""
    cells = list(dict.fromkeys(step.cells[array]))
    if (
        len(array.shape) < 2
        or len(cells) > 2
        or not is_affine(*(i for c in cells for i in c.indices))
    ):
        return False
    later = primes((loop.index, *step.inner))
    apart = between(build.ZERO, loop.index, later[loop.index])
    return not any(
        apart & equal(one.indices, [walk.substitute(index, later) for index in other.indices])
        for one, other in product(cells, repeat=2)
    )


def is_free(step: Step, loop: ir.For) -> bool:
    """Whether it is a whole-array loop that may run in any order, and no matrix product."""

    def is_apart(array: ir.Array) -> bool:
        if not array.shape:
            return bool((update := update_of(loop.body, ir.Load(array))) and update.reorderable)
        return own_axis(step.cells[array], loop.index, step.inner) is not None

    is_plain = loop.operation is not None and not step.is_fixed and loop.start == build.ZERO
    return is_plain and all(map(is_apart, step.written)) and not _reuses_a_matrix(step, loop)


def _reuses_a_matrix(step: Step, loop: ir.For) -> bool:
    """As in a matrix product, which the scheduler would rather tile, if it is long on all sides."""
    loops = [part for part in step.parts[1:] if isinstance(part, ir.For)]
    long = {s.index for s in loops if not (isinstance(s.stop, ir.Const) and s.stop.value < _LONG)}
    for inner in (s for s in loops if s.index in long and not walk.contains_loop(s.body)):
        if any(not array.shape for array in Step(inner).written):
            used = [set(walk.variables(cell)) for cell in walk.cells(inner.body)]
            for mine, theirs in permutations((own for own in used if inner.index in own), 2):
                if loop.index in mine - theirs and (theirs - mine) & long:
                    return True
    return False


def _way(step: Step, loop: ir.For) -> str:
    """Whether its index picks rows or columns of what its inner loops run over."""
    inner = {part.index for part in step.parts[1:] if isinstance(part, ir.For)}
    for cell in (cell for cells in step.cells.values() for cell in cells if cell.indices):
        if loop.index in walk.variables(cell.indices[-1]) and inner & {
            *walk.variables(*cell.indices[:-1])
        }:
            return "columns"
    return "rows" if inner else "flat"


def _keeps_vectors(first: Step, second: Step) -> bool:
    """A loop that cannot be a vector must not hold back one that can."""

    def is_awkward(step: Step) -> bool:
        own: list[Expr] = [e for part in step.parts for e in walk.expressions(part)]
        return walk.has_guard(*own)

    is_innermost = not any(
        isinstance(p, ir.For) for step in (first, second) for p in step.parts[1:]
    )
    return not is_innermost or is_awkward(first) == is_awkward(second)
