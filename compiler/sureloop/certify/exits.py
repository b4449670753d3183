"""`break`, `continue` and `return` as conditions on what comes after them.

    for i in 0..n:      ->  for i in 0..n:
      if c: exit              when not 0 <= last < i:
      y[i] = 1                  when not c: y[i] = 1
                                when c != (i == last): fail

The test `c` and the iteration `last` are foreseen, as in `prophecy.py`.
"""

from sureloop.certify import program as model
from sureloop.certify.expressions import when
from sureloop.certify.indices import negated
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


def labels_in(statement: model.Stmt) -> list[ir.Label]:
    jumps = (s for s in model.statements(statement) if isinstance(s, model.Jump))
    return list(dict.fromkeys(jump.label for jump in jumps))


def taken(statement: model.Stmt, label: ir.Label | None = None) -> Expr:
    """When it jumps to the label, or to any. No loop has a jump inside."""
    if isinstance(statement, model.Jump):
        return build.TRUE if label in (None, statement.label) else build.FALSE
    inner = [taken(child, label) for child in model.children(statement)]
    found = build.TRUE if build.TRUE in inner else build.any_of(inner)
    is_guarded = isinstance(statement, model.When) and found != build.FALSE
    return build.all_of([statement.test, found]) if is_guarded else found  # type: ignore[union-attr]


def landed(statement: model.Stmt, label: ir.Label | None = None) -> model.Stmt:
    """Without its jumps to the label, or to any."""
    match statement:
        case model.Jump() if label in (None, statement.label):
            return model.Skip()
        case model.Seq(first, second):
            return model.sequence([landed(first, label), landed(second, label)])
        case model.When(test, body):
            return when(test, landed(body, label))
        case model.Staged():
            return model.map_children(statement, lambda inner: landed(inner, label))
    return statement


def ending_at(
    body: model.Stmt, index: ir.Var, last: Expr, failure: model.Stmt
) -> tuple[model.Stmt, model.Stmt]:
    """A loop's body that must jump in iteration `last` alone, and the jump after the loop."""
    jumps, is_last = taken(body), build.compare("le", last, index)
    is_last = build.all_of([is_last, build.compare("le", index, last)])
    sides = [jumps, negated(is_last)], [negated(jumps), is_last]
    wrong = build.any_of(build.all_of(side) for side in sides if build.FALSE not in side)
    after: model.Stmt = model.Skip()
    for label in reversed(labels_in(body)):
        test = (
            build.TRUE
            if after == model.Skip()
            else walk.substitute(taken(body, label), {index: last})
        )
        after = model.sequence([when(test, model.Jump(label)), when(negated(test), after)])
    return model.sequence([landed(body), when(wrong, failure)]), after
