"""A choice of arrays inside an expression.

If they are alike and no store could tell, the chosen one is copied. Otherwise the statement is
read once for each; see speculation.py.
"""

import ast
from collections.abc import Collection

from sureloop.frontend.building.values import Choice, Value
from sureloop.frontend.flow import joins, speculation
from sureloop.frontend.flow.contexts import entered
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent

_COMPREHENSIONS = ast.ListComp | ast.GeneratorExp


def copy_chosen(frame: Frame, choice: Choice, older: Collection[object], node: ast.expr) -> Value:
    """`older` has the arrays from before the expression, for which there may be names."""
    unit, first = frame.unit, choice.options[0]
    if len(choice.options) == 1 and isinstance(first, ir.View) and first.cell.array in unit.slots:
        return entered(frame, first)
    views = [option for option in choice.options if isinstance(option, ir.View)]
    named = [
        a for view in views if (a := unit.storage.original(view.cell.array)) in older or a.intent
    ]
    may_change = any(a.intent is not Intent.IN and a not in unit.read_only for a in named)
    # With no signature, a store makes an input an output too.
    may_change |= bool(unit.binding and named) and _may_store_into(frame, node)
    for pair in (pair for view in views for pair in zip(views[0].shape, view.shape, strict=False)):
        unit.specialiser.equate(*pair)
    if (
        not isinstance(first, ir.View)
        or len(views) < len(choice.options)
        or len({(view.cell.type, len(view.shape)) for view in views}) > 1
        or walk.reads_memory(*first.shape)
        or not all(all(map(frame.builder.facts.equal, first.shape, v.shape)) for v in views)
        or (may_change and not _is_operand(frame, node))
    ):
        return entered(frame, guessed(frame, choice.options, choice.selector, node))
    chosen = elementwise.home(frame, first.shape, first.cell.type, node, "chosen")
    names = frame.names
    joins.for_each_option(
        frame, choice, lambda v: elementwise.assign(frame, chosen, v, node), node, ()
    )
    frame.names = names
    for view in views:
        unit.aliasing.link(unit.owner(view.cell.array), chosen.cell.array)
    if named:
        unit.read_only.add(chosen.cell.array)
    return chosen


def guessed(frame: Frame, options: tuple[Value, ...], number: Expr, node: ast.AST) -> Value:
    repeats = (part for part in ast.walk(frame.statement) if isinstance(part, _COMPREHENSIONS))
    # By its place, since a comprehension is read from a copy with its names changed.
    if frame.at(node) in (
        frame.at(e) for r in repeats for e in ast.walk(r) if isinstance(e, ast.expr)
    ):
        message = "this chooses between arrays, functions or kinds of value for each item"
        raise frame.refuse("varying-name", message, node, "write it as a loop")
    tests = [build.compare("eq", number, k) for k in range(len(options))]
    return options[speculation.guess(frame, tests, node, "choice")]


def _may_store_into(frame: Frame, node: ast.expr) -> bool:
    for part in ast.walk(frame.statement):
        is_target = isinstance(part, ast.Subscript) and isinstance(part.ctx, ast.Store)
        is_user = is_target or (isinstance(part, ast.Call) and frame.may_store([part]))
        if is_user and node in ast.walk(part):
            return True
    return False


def _is_operand(frame: Frame, node: ast.expr) -> bool:
    """An operator makes a new array of it at once."""
    parts = ast.walk(frame.snapshot.source.definition)
    users = (part for part in parts if isinstance(part, ast.BinOp | ast.UnaryOp | ast.Compare))
    return any(node in ast.iter_child_nodes(user) and not frame.may_store([user]) for user in users)
