"""Says where a result depends on the order of atomics that parallel iterations share."""

from collections.abc import Iterator, Sequence

from sureloop.check.facts import Fact
from sureloop.check.safety import terms
from sureloop.check.safety.terms import Path, Ticket, Touch
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import commuting_kind, why_order_matters
from sureloop.ir.nodes import Expr

_FIX = 'allow any order with numerics="fast", or keep the order with range'


def order_fact(first: ir.Atomic, second: ir.Atomic) -> Fact | None:
    """For atomics of two iterations or threads that may meet in a cell. None if they commute."""
    at, name = first.cell.position, first.cell.array.name
    assert at
    if why := why_order_matters(first, second):
        statement = f"the result depends on the order of the atomics on {name}"
        if first.loose:
            return Fact("numerics", "assumed", "type", f"{statement}: {why}", at)
        return Fact("numerics", "refuted", "type", statement, at, "atomic-order", {}, _FIX, (why,))
    if commuting_kind(first) and commuting_kind(first) == commuting_kind(second):
        return None
    statement = f"whether {at.text} overflows may depend on the order of steps of both signs"
    return Fact("numerics", "assumed", "type", statement, at)


def distinct_tickets(
    touches: Sequence[Touch], first: Path, second: Path, primed: dict[ir.Var, Expr]
) -> Iterator[Expr]:
    """Of two iterations, with their `touches` of the arrays that they share.

    In any order, a counter that only grows hands out each range once.
    """
    for one in _tickets_held(touches, first):
        for other in _tickets_held(touches, second):
            # One that was drawn before the loop is not primed, and is the same in both.
            if one.cell.array is other.cell.array and one.old in primed and other.old in primed:
                old, step = (walk.substitute(e, primed) for e in (other.old, other.step))
                places = zip(one.cell.indices, other.cell.indices, strict=True)
                same = [build.compare("eq", a, walk.substitute(b, primed)) for a, b in places]
                before = build.compare("le", build.op("add", one.old, one.step), old)
                after = build.compare("le", build.op("add", old, step), one.old)
                yield terms.implies(build.all_of(same), build.any_of([before, after]))


def _tickets_held(touches: Sequence[Touch], path: Path | None) -> Iterator[Ticket]:
    """Those that were surely drawn on the way, from a counter that cannot wrap or shrink."""
    while path:
        if ticket := path.ticket:
            others = [t for t in touches if t.atomic and t.cell.array is ticket.cell.array]
            if others and all(touch.grows for touch in others):
                yield ticket
        path = path.parent
