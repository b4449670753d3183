"""Simplifies Boolean conditions by Shannon expansion.

    (not a and b) or (a and not b) or (a and b)    becomes    a or b

Atoms are expanded from left to right, so one that is safe only after another still comes after it.
"""

from collections.abc import Iterable

from sureloop.capture.binding import Condition
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.extents import condition_of
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, I64

_CONNECTIVES = ("not", "both", "either", "select")


def atoms(condition: Expr) -> list[Expr]:
    if isinstance(condition, ir.Op) and condition.name in _CONNECTIVES:
        return list(dict.fromkeys(atom for part in condition.args for atom in atoms(part)))
    return [] if isinstance(condition, ir.Const) else [condition]


def given(condition: Expr, atom: Expr | None, holds: bool) -> Expr:
    """The condition, where an atom's truth is known."""
    if isinstance(condition, ir.Const):
        return ir.Const(bool(condition.value), BOOL)
    if not isinstance(condition, ir.Op) or condition.name not in _CONNECTIVES:
        return ir.Const(holds, BOOL) if condition == atom else condition
    first, *rest = (given(part, atom, holds) for part in condition.args)
    match condition.name:
        case "not":
            return _branch(first, build.FALSE, build.TRUE)
        case "both":
            return _branch(first, rest[0], build.FALSE)
        case "either":
            return _branch(first, build.TRUE, rest[0])
    return _branch(first, *rest)


def simplified(condition: Expr) -> Expr:
    condition = given(condition, None, False)
    if not (found := atoms(condition)):
        return condition
    sides = (simplified(given(condition, found[0], holds)) for holds in (True, False))
    return _branch(found[0], *sides)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return simplified(build.all_of(conditions))


def any_of(conditions: Iterable[Expr]) -> Expr:
    return simplified(build.any_of(conditions))


def none_of(conditions: Iterable[Expr]) -> Expr:
    return simplified(build.negate(build.any_of(conditions)))


def in_sizes(condition: Expr) -> list[tuple[Condition, ...]] | None:
    """As alternatives that Python can test before a call, or None if it cannot be put so."""
    if not (found := atoms(condition)):
        return [()] if given(condition, None, False) == build.TRUE else []
    atom = found[0]
    if not isinstance(atom, ir.Op) or atom.name not in ("lt", "le", "gt", "ge"):
        return None
    if any(part.type.strong != I64 for part in walk.subexpressions(*atom.args)):
        return None
    gap = build.subtract(*atom.args[:: -1 if atom.name in ("le", "gt") else 1])
    alternatives: list[tuple[Condition, ...]] = []
    for is_natural in (True, False):
        side = condition_of(gap if is_natural else build.subtract(-1, gap), False)
        rest = in_sizes(given(condition, atom, is_natural == (atom.name in ("le", "ge"))))
        if side is None or rest is None:
            return None
        alternatives += [(side, *others) for others in rest]
    return alternatives


def _branch(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    if isinstance(test, ir.Const) or then == otherwise:
        return otherwise if test == build.FALSE else then
    if then == build.TRUE:
        return build.any_of([test, otherwise])
    if otherwise == build.FALSE:
        return build.all_of([test, then])
    if then == build.FALSE:
        return build.all_of([build.negate(test), otherwise])
    if otherwise == build.TRUE:
        return build.any_of([build.negate(test), then])
    return ir.Op("select", (test, then, otherwise), BOOL)
