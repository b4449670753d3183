"""Reads a statement once for each dtype that an array in it may have, or array that it may pick.

An expression cannot hold several of those. So the statement goes on under a guess, and if
the guess proves wrong at run time, it starts again under the next:

    y = np.full(3, acc) / 2       retry: {
                                      if not is_f32: exit retry
                                      y = full(3, f32) / 2; exit done }
                                  y = full(3, f64) / 2
"""

import ast
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sureloop.capture.snapshot import assigned_names
from sureloop.frontend.building.values import Unreached
from sureloop.frontend.flow import joins
from sureloop.frontend.frame import Attempt, Frame, Target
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
    if not attempt.older.isdisjoint(frame.unit.written[attempt.stores :]) or _has_assigned(
        frame, node
    ):
        message = f"the {what} of {at.text} depends on the path, in a statement that has stored"
        raise frame.refuse("varying-name", message, node, FIX if what == "dtype" else NAME_IT)
    place = node.lineno, node.col_offset, ast.dump(node)  # type: ignore[attr-defined]
    attempt.counts[place] = len(tests)
    number = min(attempt.guesses.get(place, 0), len(tests) - 1)
    if attempt.retry:
        frame.builder.emit(ir.If(build.negate(tests[number]), (ir.Exit(attempt.retry),)))
    else:
        claim, fault = f"{at.text} keeps one {what}", f"{at.text} changes its {what}"
        frame.builder.emit(ir.Check(tests[number], ir.Guard("assert", claim, at, fault=fault)))
    return number


def _has_assigned(frame: Frame, node: ast.AST) -> bool:
    """Whether variables may have changed since the statement began."""
    match frame.statement:
        case ast.While():
            return True
        case ast.Assign(targets):
            parts = [part for target in targets for part in ast.walk(target)]
            return node in parts and bool(assigned_names([frame.statement]))
    return False


def read_statement(frame: Frame, read: Callable[[], None], node: ast.stmt) -> None:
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
        _each_guess(frame, read, first, node)
    finally:
        frame.attempt = outer


def _each_guess(frame: Frame, read: Callable[[], None], first: Attempt, node: ast.stmt) -> None:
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
    joins.meet(frame, done.edges, node, frame.liveness.after[node])
