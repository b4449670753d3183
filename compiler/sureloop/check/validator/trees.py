"""Judges a loop tree against its region. Nothing that a scheduler says is taken on trust."""

from contextlib import suppress
from dataclasses import replace

from sureloop.check.validator.placement import Invalid, Placed, check_stages, place_runs
from sureloop.check.validator.repeats import (
    check_repeats,
    indices_around,
    may_repeat,
    owner_of,
    runs_twice,
)
from sureloop.check.validator.violations import Violation
from sureloop.check.validator.windows import turns
from sureloop.ir import intervals, walk
from sureloop.ir import nodes as ir
from sureloop.polyhedral import tree
from sureloop.polyhedral.accesses import Access
from sureloop.polyhedral.affine import is_affine, relation
from sureloop.polyhedral.dependences import Dependence, primed, primes
from sureloop.polyhedral.region import Region, Surroundings
from sureloop.polyhedral.sets import ALL, Points, intersection, union

_ROOM = (-(2**61), 2**61)  # lowering takes differences of a tagged loop's bounds


def validate(region: Region, dependences: list[Dependence], root: tree.Node) -> None:
    """Over unbounded integers. `check_arithmetic` does the rest."""
    runs = place_runs(root, region)
    by_statement = {s: [run for run in runs if run.statement is s] for s in region.statements}
    if sum(map(len, by_statement.values())) != len(runs):
        raise Invalid("it runs a statement of another region")
    plain = {run: _by_hints(run) for run in runs}
    repeated: dict[ir.Array, None] = {}
    for statement, own in by_statement.items():
        if fault := _miscount(
            statement.domain & region.surroundings.facts, own, [plain[run] for run in own]
        ):
            if not may_repeat(statement, region):
                raise Invalid(fault)
            repeated |= dict.fromkeys(a.cell.array for a in statement.accesses if a.writes)
    for array in repeated:
        check_repeats(array, dependences, runs)
    for dependence in dependences:
        for first in by_statement[dependence.source]:
            for second in by_statement[dependence.sink]:
                apart: tuple[ir.Var, ...] = ()
                if dependence.array in repeated:
                    if (owner := owner_of(first, dependence.array)) not in second.around:
                        continue
                    apart = indices_around(first, owner)
                try:
                    _check_order(region, dependence, plain[first], plain[second], apart)
                except Invalid:
                    _check_order(region, dependence, first, second, apart)
    for window in check_stages(region, root, runs, repeated):
        _check_window(region, window, runs)
    _check_reductions(runs)


def _check_window(region: Region, stage: tree.Stage, runs: list[Placed]) -> None:
    for order in ("lt", "gt"):
        with suppress(Invalid):
            for turn, first, second in turns(stage, runs, order):
                _check_order(region, turn, first, second, indices_around(first, stage))
            return
    raise Invalid(f"the buffer for {stage.array.name} gives a cell's slot away while it is in use")


def _miscount(domain: Points, runs: list[Placed], wider: list[Placed]) -> str | None:
    """None if every instance runs exactly once. Nothing else may ever run.

    `wider` has the runs with simpler sets that hold their instances.
    """
    if not all(run.instances <= domain for run in runs):
        raise Invalid("it runs an iteration that the source does not have")
    images = (run.instances.for_some(run.variables) for run in runs)
    if not _found_by_hints(domain, runs) and not domain <= union(images):
        return "it leaves out an iteration"
    return "it runs an iteration twice" if runs_twice(wider) and runs_twice(runs) else None


def _found_by_hints(domain: Points, runs: list[Placed]) -> bool:
    """Whether each instance is where the hints put it, which spares isl a costly projection.

    An index is defined once, and from what is defined already, so every instance gets values.
    """
    undefined = {index for run in runs for index in run.variables}
    for run in runs:
        for _ in run.hints:
            for index, value in run.hints:
                if index in undefined and undefined.isdisjoint(walk.variables(value)):
                    undefined.remove(index)
                    domain &= relation("eq", index, value) if is_affine(value) else ALL
        domain -= run.instances
    return not domain


def _by_hints(run: Placed) -> Placed:
    """The run with a set of instances that holds its own, and has none of the loops' bounds."""
    hinted = intersection(relation("eq", *hint) for hint in run.hints if is_affine(hint[1]))
    return replace(run, instances=hinted) if run.hints and run.instances <= hinted else run


def _check_order(
    region: Region, dependence: Dependence, first: Placed, second: Placed, apart: tuple[ir.Var, ...]
) -> None:
    """Each value of the indices in `apart` has the cells to itself."""
    later = primes(second.variables + second.statement.indices)
    pairs = dependence.pairs & first.instances & second.instances.rename(later)
    for loop, other in zip(first.loops, second.loops, strict=False):
        if loop is not other:
            break
        index, together = loop.index, loop.tag.mode is not ir.Mode.SERIAL
        if index in apart:
            pairs &= relation("eq", index, primed(index))
            continue
        if dependence.update and together:
            sides = zip((first, second), dependence.update, strict=True)
            together = not all(_is_reduced(loop, run, access) for run, access in sides)
        if together and _reads_first(dependence, loop, first, second):
            together = False
        reversed_ = not dependence.update or together
        if reversed_ and (found := pairs & relation("gt", index, primed(index))):
            raise Violation(region, dependence, found, "after")
        if together and (found := pairs & relation("lt", index, primed(index))):
            raise Violation(region, dependence, found, "at the same time as")
        pairs &= relation("eq", index, primed(index))
    if first.number >= second.number and not dependence.update and pairs:
        raise Violation(region, dependence, pairs, "after")


def _reads_first(dependence: Dependence, loop: tree.Loop, first: Placed, second: Placed) -> bool:
    """An innermost vector loop reads for all its lanes before it stores any, and goes in order."""
    is_innermost = loop.tag.mode is ir.Mode.VECTOR and loop is first.loops[-1]
    return dependence.overwrites and is_innermost and first.number == second.number


def _is_reduced(loop: tree.Loop, run: Placed, access: Access) -> bool:
    return (run.storage(access), access.combine) in loop.reductions


def _check_reductions(runs: list[Placed]) -> None:
    """A scalar that is split into partial results is only ever updated, by the named operation."""
    for run in runs:
        for loop in run.loops:
            for scalar, combine in loop.reductions:
                if scalar.shape or any(s.buffer is scalar for s in run.stages_inside(loop)):
                    raise Invalid(f"{scalar.name} is not a scalar from outside the loop")
                if _is_shared(scalar, loop, run):
                    raise Invalid(f"{scalar.name} is shared by the iterations of an outer loop")
                for access in run.statement.accesses:
                    homes = [access.cell.array, *(s.buffer for s in run.stages_of(access))]
                    if scalar in homes[:-1] or (scalar is homes[-1] and access.combine != combine):
                        raise Invalid(f"{scalar.name} is not only updated by {combine}")


def _is_shared(scalar: ir.Array, loop: tree.Loop, run: Placed) -> bool:
    """A reduction writes its scalar even if it has no steps."""
    return any(
        outer.tag.mode is not ir.Mode.SERIAL
        and scalar not in dict(outer.reductions)
        and all(stage.buffer is not scalar for stage in run.stages_inside(outer))
        for outer in run.loops[: run.loops.index(loop)]
    )


def check_arithmetic(root: tree.Node, known: Surroundings) -> None:
    if overflows(root, known):
        raise Invalid("its loop bounds may overflow")


def overflows(node: tree.Node, known: Surroundings) -> bool:
    """isl's integers are unbounded, and those of the generated code are not."""
    for expr in walk.subexpressions(*tree.expressions(node)):
        if isinstance(expr, ir.Op) and expr.type.is_integer:
            operands = [intervals.interval(arg, known.range_of) for arg in expr.args]
            exact = intervals.combine(expr.name, operands)
            if not exact or not intervals.contains(intervals.range_of(expr.type), exact):
                return True
    if isinstance(node, tree.Loop):
        start, stop = (intervals.interval(end, known.range_of) for end in (node.start, node.stop))
        tagged = node.tag != ir.Tag()
        if tagged and not intervals.contains(_ROOM, intervals.hull(start, stop)):
            return True
        known = known.ranging({node.index: (start[0], max(stop[1] - 1, start[0]))})
    return any(overflows(child, known) for child in tree.children(node))
