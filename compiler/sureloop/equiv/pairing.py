"""Guesses which instances of two programs hold the same value. Every guess is then proved."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from sureloop.equiv.flattening import Step
from sureloop.equiv.systems import System
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import is_affine

_OWN_WEIGHT, _CHOICES_PER_LOOP = 4, 2


@dataclass(frozen=True)
class Pairing:
    """Each instance of `step` goes with that of `partner` at `indices`."""

    step: Step
    partner: Step
    indices: tuple[Expr, ...]
    score: float


def pairings(step: Step, ours: System, theirs: System, count: int) -> list[Pairing]:
    """The likeliest first. A failure pairs with failures, and a recurrence with recurrences."""

    def suits(other: Step) -> bool:
        if not step.target or not other.target:
            return other.failure == step.failure
        kinds = (
            (cell.type.strong, system.inner_rank(cell.array))
            for cell, system in ((step.target, ours), (other.target, theirs))
        )
        return other in theirs.cyclic and next(kinds) == next(kinds)

    partners = filter(suits, theirs.steps)
    found = (pairing for other in partners for pairing in _with(step, ours, other, theirs))
    return heapq.nlargest(count, found, key=lambda pairing: pairing.score)


def _with(step: Step, ours: System, other: Step, theirs: System) -> Iterator[Pairing]:
    """Subscripts vote: where one reads `a[2 * q + 1]` and the other `a[p]`, p is `2 * q + 1`."""
    votes = {loop: Counter[Expr]() for loop in other.loops}
    for depth, loop in enumerate(other.loops):
        for own_depth, own in enumerate(step.loops):
            votes[loop][own] += 2 * (own.name == loop.name) + (own_depth == depth)
    own_subscripts = _subscripts(step, ours)
    for (axis, subscript), weight in _subscripts(other, theirs).items():
        moving = [var for var in walk.variables(subscript) if var in votes]
        slope = build.linear_terms(subscript).get(moving[0], 0) if len(moving) == 1 else 0
        rest = build.subtract(subscript, build.scale(moving[0], slope)) if slope else subscript
        if not slope or moving[0] in walk.variables(rest):
            continue
        for (own_axis, own_subscript), own_weight in own_subscripts.items():
            # A fixed cell such as a[0] says nothing of where a loop is.
            if own_axis == axis and {*walk.variables(own_subscript)} & {*step.loops}:
                gap = build.scale(build.subtract(own_subscript, rest), 1 if slope > 0 else -1)
                votes[moving[0]][_divided(gap, abs(slope))] += weight * own_weight
    likeness = _likeness(ours.originals[step], theirs.originals[other])
    likeness += _rank_among_alike(step, ours) == _rank_among_alike(other, theirs)
    for choice in product(*(votes[loop].most_common(_CHOICES_PER_LOOP) for loop in other.loops)):
        shares = [
            n / (1 + votes[v].most_common(1)[0][1]) for v, (_, n) in zip(votes, choice, strict=True)
        ]
        score = likeness + sum(shares) - len(shares) * 0.5 * (len(other.loops) > len(step.loops))
        yield Pairing(step, other, tuple(guess for guess, _ in choice), score)


def _divided(expr: Expr, divisor: int) -> Expr:
    """Exactly where it can be, so that equal guesses share their votes."""
    terms = build.linear_terms(expr)
    if any(factor % divisor for factor in terms.values()):
        return build.op("floordiv", expr, divisor)
    return build.from_terms({term: factor // divisor for term, factor in terms.items()})


def _subscripts(step: Step, system: System) -> Counter[tuple[object, Expr]]:
    """Those of the step count most, and then those of the other steps in its loops."""
    found: Counter[tuple[object, Expr]] = Counter()
    for other, original in system.originals.items():
        for cell in (*original.loads(), *filter(None, [original.target])):
            for axis, index in enumerate(cell.indices[system.program.outer.get(cell.array, 0) :]):
                moving = {var for var in walk.variables(index) if var in other.loops}
                is_near = other.loops[:1] == step.loops[:1] and moving <= {*step.loops}
                if is_near and is_affine(index):
                    key = (cell.array.name, axis), build.tidy(index)
                    found[key] = max(found[key], _OWN_WEIGHT if other is step else 1)
    return found


def _likeness(first: Step, second: Step) -> float:
    def words(step: Step) -> set[object]:
        parts = walk.subexpressions(step.value)
        found = {p.array.name if isinstance(p, ir.Load) else getattr(p, "name", p) for p in parts}
        return {*found, ("target", step.target and step.target.array.name)}

    a, b = words(first), words(second)
    return 4 * len(a & b) / len(a | b)


def _rank_among_alike(step: Step, system: System) -> int:
    alike = [
        s for s in system.steps if s.failure == step.failure and (s.failure or s in system.cuts)
    ]
    return alike.index(step) if step in alike else -1
