"""Cells of a temporary may share a slot, if each is finished with before the next is begun."""

from collections.abc import Iterator

from sureloop.check.validator.placement import Placed
from sureloop.ir import walk
from sureloop.polyhedral import tree
from sureloop.polyhedral.accesses import cell_variables
from sureloop.polyhedral.affine import equal, relation
from sureloop.polyhedral.dependences import Dependence, primed, primes
from sureloop.polyhedral.sets import ALL, NONE


def turns(
    stage: tree.Stage, runs: list[Placed], order: str
) -> Iterator[tuple[Dependence, Placed, Placed]]:
    """What it takes for the cells of each slot to have it in rising order, or in falling."""
    axes = cell_variables(stage.array)
    other = primes(axes)
    sooner, same = NONE, ALL
    for axis in axes:
        sooner |= same & relation(order, axis, primed(axis))
        same &= relation("eq", axis, primed(axis))
    rivals = sooner & equal(stage.slot, [walk.substitute(index, other) for index in stage.slot])
    uses = [
        (run, access)
        for run in runs
        for access in run.statement.accesses
        if stage in run.stages_of(access)
    ]
    for first, early in uses:
        for second, late in uses:
            later = late.cells.rename(other | primes(second.statement.indices))
            pairs = (rivals & early.cells & later).for_some([*axes, *other.values()])
            yield Dependence(first.statement, second.statement, stage.array, pairs), first, second
