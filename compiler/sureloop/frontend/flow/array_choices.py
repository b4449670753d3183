"""A choice of arrays inside an expression. The chosen one is copied, so no store may tell."""

import ast
from collections.abc import Collection

from sureloop.frontend.building.values import Choice, Value
from sureloop.frontend.flow import joins
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.language.annotations import Intent


def copy_chosen(frame: Frame, choice: Choice, older: Collection[object], node: ast.expr) -> Value:
    """`older` has the arrays from before the expression, for which there may be names."""
    unit, first = frame.unit, choice.options[0]
    views = [option for option in choice.options if isinstance(option, ir.View)]
    named = [
        a for view in views if (a := unit.storage.original(view.cell.array)) in older or a.intent
    ]
    may_change = any(a.intent is not Intent.IN and a not in unit.read_only for a in named)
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
        message = "this chooses between arrays, functions or kinds of value"
        raise frame.refuse("varying-name", message, node, "give it a name, on a line of its own")
    chosen = elementwise.scratch(frame, first.shape, first.cell.type, node, "chosen")
    names = frame.names
    joins.for_each_option(
        frame, choice, lambda v: elementwise.assign(frame, chosen, v, node), node, ()
    )
    frame.names = names
    if named:
        unit.read_only.add(chosen.cell.array)
    return chosen


def _is_operand(frame: Frame, node: ast.expr) -> bool:
    """An operator makes a new array of it at once."""
    parts = ast.walk(frame.snapshot.source.definition)
    users = (part for part in parts if isinstance(part, ast.BinOp | ast.UnaryOp | ast.Compare))
    return any(node in ast.iter_child_nodes(user) and not frame.may_store([user]) for user in users)
