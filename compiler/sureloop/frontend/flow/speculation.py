"""Reads a statement once for each dtype that an array in it may have, or array that it may pick.

An expression cannot hold several of those. So the statement goes on under a guess, and if
the guess proves wrong at run time, it starts again under the next:

    y = np.full(3, acc) / 2       retry: {
                                      if not is_f32: exit retry
                                      y = full(3, f32) / 2; exit done }
                                  y = full(3, f64) / 2
"""

import ast
from collections.abc import Callable, Set
from contextlib import suppress
from functools import partial

from sureloop.frontend.building.tags import Words, opaques_in
from sureloop.frontend.building.values import Choice, Unreached
from sureloop.frontend.flow import joins
from sureloop.frontend.frame import Attempt, Frame, Target
from sureloop.frontend.inference.heap_typing import OUTPUT
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

FIX = "give each number one type first, with float(), int(), f32() or the like"
NAME_IT = "give it a name, on a line of its own"
_ATTEMPT_LIMIT = 16


def guess(frame: Frame, tests: list[Expr], node: ast.AST, what: str = "dtype") -> int:
    """Which of the tests the rest of the statement may take to hold."""
    for number, test in enumerate(tests):
        if frame.decide(test, node):
            return number
    attempt, at = frame.attempt, frame.at(node)
    if not may_guess(frame, node):
        message = f"the {what} of {at.text} depends on the path, in a statement that has stored"
        raise frame.refuse("varying-name", message, node, FIX if what == "dtype" else NAME_IT)
    place = what, node.lineno, node.col_offset, ast.dump(node)  # type: ignore[attr-defined]
    attempt.counts[place] = len(tests)
    number = min(attempt.guesses.get(place, 0), len(tests) - 1)
    if attempt.retry:
        frame.builder.emit(ir.If(build.negate(tests[number]), (ir.Exit(attempt.retry),)))
    else:
        claim, fault = f"{at.text} keeps one {what}", f"{at.text} changes its {what}"
        frame.builder.emit(ir.Check(tests[number], ir.Guard("assert", claim, at, fault=fault)))
    return number


def may_guess(frame: Frame, node: ast.AST) -> bool:
    """Whether the statement could start again with nothing to undo."""
    attempt = frame.attempt
    return not has_stored(frame, attempt.stores, attempt.older) and not _has_assigned(frame)


def has_stored(frame: Frame, since: int, scope: Set[object]) -> bool:
    """Whether any but the first stores is to the scope's arrays, or to what a name can reach."""
    unit = frame.unit
    written = unit.written_since(since, scope)
    if not scope.isdisjoint(written) or OUTPUT in written:
        return True
    if not any(array.field for array in written):
        return False
    held = (own.tag for each in unit.frames for own in opaques_in((*each.names.values(),)))
    choices = (v for each in unit.frames for v in each.names.values() if isinstance(v, Choice))
    tags = [*held, *(own.tag for choice in choices for own in opaques_in(choice.options))]
    older = unit.typing.classes.reached(tag.schema for tag in tags if isinstance(tag, Words))
    changed = (unit.typing.classes.root(unit.typing.parts[a][0]) for a in written if a.field)
    return not set(older).isdisjoint(changed)


def _has_assigned(frame: Frame) -> bool:
    """Whether variables may have changed since the statement began."""
    is_named = any(isinstance(part, ast.NamedExpr) for part in ast.walk(frame.statement))
    return is_named or isinstance(frame.statement, ast.While)


def read_statement(frame: Frame, read: Callable[[], None], node: ast.AST, live: Set[str]) -> None:
    """`live` has the names that are read after it."""
    builder, outer, before = frame.builder, frame.attempt, frame.names
    older, start = frozenset(builder.scope), len(builder.draft)
    frame.attempt = first = Attempt(older, len(frame.unit.written), ir.Label("retry"))
    frame.names, depth, known = dict(before), len(builder.scope), list(builder.facts.rows)
    targets = [frame.returns, *(target for pair in frame.loops for target in pair)]
    counts = [len(target.edges) for target in targets]
    try:
        try:
            read()
        except Unreached:
            if not first.counts:
                raise
        if not first.counts:
            return
        del builder.draft[start:], builder.scope[depth:]
        for target, kept in zip(targets, counts, strict=True):
            del target.edges[kept:]
        frame.names, builder.facts.rows = before, known
        _each_guess(frame, read, first, node, live)
    finally:
        frame.attempt = outer


def _each_guess(
    frame: Frame, read: Callable[[], None], first: Attempt, node: ast.AST, live: Set[str]
) -> None:
    builder, before, done = frame.builder, frame.names, Target(ir.Label("done"))
    plans: list[dict[object, int]] = [{}]
    for place, count in first.counts.items():
        plans = [plan | {place: number} for plan in plans for number in range(count)]
    if len(plans) > _ATTEMPT_LIMIT:
        message = "this has too many arrays or dtypes that depend on the path"
        raise frame.refuse("varying-name", message, node, f"split the statement, or {FIX}")
    with frame.nested() as whole:
        for plan in plans:
            retry = None if plan is plans[-1] else ir.Label("retry")
            frame.attempt = Attempt(first.older, len(frame.unit.written), retry, plan)
            frame.names, frame.reachable = dict(before), True
            with frame.nested() as draft, suppress(Unreached):
                read()
                if frame.reachable:
                    frame.jump(done)
            builder.nest(partial(ir.Labelled, retry or ir.Label("last")), draft)
    builder.nest(partial(ir.Labelled, done.label), whole)
    joins.meet(frame, done.edges, node, live)
