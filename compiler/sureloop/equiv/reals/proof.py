"""Proves two functions equal over the reals, wherever both return and no divisor is zero."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from sureloop.equiv.flattening import Step
from sureloop.equiv.reals import polynomials as algebra
from sureloop.equiv.reals.polynomials import TooHard
from sureloop.equiv.reals.recurrences import closed_form
from sureloop.equiv.reals.sums import Sums
from sureloop.equiv.reals.values import Values, by_cases
from sureloop.equiv.systems import System
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.polyhedral.sets import Points


def have_one_normal_form(first: System, second: System, known: Points) -> bool:
    if first.lumps or first.program.may_not_end or second.program.may_not_end:
        return False
    systems, sums = [s.with_sums(_entangled(s)) for s in (first, second)], Sums()

    def agree(number: int, case: Points) -> bool:
        ours, theirs = (
            Values(s, sums, case, closed_form).of(s.results[number], s.results[number].loops)
            for s in systems
        )
        return not sums.from_zero(algebra.numerator(sums.from_zero(ours - theirs, case)), case)

    with suppress(TooHard):
        return all(
            agrees
            for number, result in enumerate(first.results)
            for _, agrees in by_cases(partial(agree, number), known & result.domain)
        )
    return False


def _entangled(system: System) -> set[Step]:
    """Steps that feed, or are fed by, another that their loop carries. None is a plain sum."""
    carried: dict[ir.Var, list[Step]] = {}
    for step in filter(system.cyclic.__contains__, system.steps):
        assert step.target
        fixed = walk.variables(*step.target.indices)
        if loops := [loop for loop in step.loops if loop not in fixed]:
            carried.setdefault(loops[-1], []).append(step)
    found: set[Step] = set()
    for loop, steps in carried.items():
        inside = [step for step in system.steps if loop in step.loops]
        for step in steps:
            read = _read_through(step, inside) - {_array(step)}
            feeding = [other for other in steps if _array(other) in read]
            found.update(feeding, [step] * bool(feeding))
    return found


def _array(step: Step) -> ir.Array | None:
    return step.target.array if step.target else None


def _read_through(step: Step, steps: Sequence[Step]) -> set[ir.Array | None]:
    found: set[ir.Array | None] = set()
    pending = [step]
    while pending:
        new = {load.array for load in pending.pop().loads()} - found
        found |= new
        pending += (other for other in steps if _array(other) in new)
    return found
