"""Bit tricks are far quicker to prove as a circuit than among integers and unknown functions."""

import z3

from sureloop.equiv.arithmetic import Term
from sureloop.equiv.effort import Effort

_SHARE = 4
_SORTS = z3.Z3_BOOL_SORT, z3.Z3_BV_SORT, z3.Z3_FLOATING_POINT_SORT, z3.Z3_ROUNDING_MODE_SORT


def holds_as_circuit(goal: Term, effort: Effort) -> bool:
    """Each part that is not on bits becomes a free input, so False says nothing."""
    goal = z3.simplify(goal)
    inputs, seen, pending = [], set(), [goal]
    while pending:
        if (term := pending.pop()).get_id() in seen:
            continue
        seen.add(term.get_id())
        parts = term.children()
        is_unknown = term.decl().kind() == z3.Z3_OP_UNINTERPRETED
        if is_unknown or any(part.sort_kind() not in _SORTS for part in parts):
            inputs.append((term, z3.FreshConst(term.sort())))
        else:
            pending += parts
    solver = z3.Then("simplify", "fpa2bv", "simplify", "qfbv", ctx=goal.ctx).solver()
    return bool(
        effort.check(solver, z3.Not(z3.substitute(goal, *inputs)), share=_SHARE) == z3.unsat
    )
