"""Recognises statements that fold a term into a cell, however they are spelled."""

from collections.abc import Iterator
from dataclasses import replace

from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.reductions import ASSOCIATIVE
from sureloop.polyhedral.affine import if_it_passes

_ORDERED = "min", "max", "first_minimum", "first_maximum"
_FLIPPED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


def straight(block: Block) -> Iterator[Stmt]:
    """The statements that run one after another, with each scope opened."""
    for statement in block:
        if isinstance(statement, ir.Let | ir.Local):
            yield replace(statement, body=())
            yield from straight(statement.body)
        else:
            yield statement


def same(one: Expr, other: Expr) -> bool:
    return if_it_passes(one) == if_it_passes(other)


def folded(cell: ir.Load, value: Expr, start: Expr) -> tuple[set[str], Expr] | None:
    """If `value` is the cell with terms folded in, and grouping them first changes nothing.

    Returns the operations, and the same fold from another start. Its integers wrap.
    """
    if value == cell:
        return set(), start
    if not isinstance(value, ir.Op):
        return None
    if value.name == "select":
        first, second = (folded(cell, side, start) for side in value.args[1:])
        if not first or not second:
            return None
        return first[0] | second[0], replace(value, args=(value.args[0], first[1], second[1]))
    combine, is_float = "add" if value.name == "sub" else value.name, value.type.is_float
    if combine not in ASSOCIATIVE or (is_float and combine in ("add", "mul") and not value.loose):
        return None
    # Python's max(x, top) forgets all that came before a NaN.
    commutes = value.name != "sub" and not (is_float and combine in _ORDERED)
    for place, operand in enumerate(value.args[: 1 + commutes]):
        if inner := folded(cell, operand, start):
            args = (*value.args[:place], inner[1], *value.args[place + 1 :])
            wraps = value.type.kind == "i" and combine in ("add", "mul")
            return inner[0] | {combine}, replace(
                value, args=args, guard=build.WRAPS if wraps else None
            )
    return None


def as_extreme(choice: ir.If, store: Stmt) -> ir.Store | None:
    """`if x < best: best = x` as `best = min(best, x)`. Python's min also skips a NaN."""
    if not isinstance(store, ir.Store) or choice.otherwise:
        return None
    best, term = store.target, store.value
    match choice.condition:
        case ir.Op(name, (left, right)) if name in _FLIPPED:
            if same(left, best):
                name, left, right = _FLIPPED[name], right, left
            # Of equal floats the first must win, as zeros have signs.
            if (
                same(left, term)
                and same(right, best)
                and (name[1] == "t" or not best.type.is_float)
            ):
                return ir.Store(
                    best, ir.Op("min" if name[0] == "l" else "max", (best, left), best.type)
                )
    return None


def as_extreme_or_nan(choice: ir.If, store: Stmt) -> ir.Store | None:
    """The step of np.argmin, as an operation that only `reductions.joined` knows."""
    match choice.condition, store:
        case ir.Op("either", (wins, ir.Op("both", tests))), ir.Store(best, term):
            is_first_nan = [("ne", (term, term)), ("eq", (best, best))]
            step = as_extreme(replace(choice, condition=wins), store)
            if step and [(t.name, t.args) for t in tests if isinstance(t, ir.Op)] == is_first_nan:
                assert isinstance(step.value, ir.Op)
                return replace(step, value=replace(step.value, name=f"first_{step.value.name}imum"))
    return None


def is_test(statement: Stmt) -> bool:
    """Other checks only keep a schedule from moving things past them."""
    return isinstance(statement, ir.Check) and statement.condition != build.TRUE
