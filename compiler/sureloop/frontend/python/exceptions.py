"""`raise`, `assert` and `try`. A failure that a clause catches is a jump, and any other is a guard.

try: r = a / b                ->   caught: { if b == 0: exit caught
except ZeroDivisionError:                    r = a / b; exit done }
  r = 0.0                          r = 0.0
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sureloop.capture.class_names import class_named, name_of
from sureloop.capture.classes import ClassRef
from sureloop.errors import ContractError
from sureloop.frontend.building.conversions import convert, make
from sureloop.frontend.building.draft import is_empty, is_static
from sureloop.frontend.building.values import SCALARS, Static, Unreached, Value, describe
from sureloop.frontend.flow import joins, tuples
from sureloop.frontend.frame import Frame, Handler, Target, shown_name
from sureloop.frontend.objects import texts
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, FLOAT

_OVERFLOWS = ("exp", "exp2", "expm1", "sinh", "cosh", "pow")
_TO_INTEGERS = ("builtins.int", "builtins.round", "math.floor", "math.ceil", "math.trunc")


@dataclass(frozen=True, eq=False)
class Caught:
    """The exception that a clause has. It can only be raised again."""

    handler: Handler

    def __repr__(self) -> str:
        return "a caught exception"


def _classes(frame: Frame, value: Value, node: ast.AST) -> tuple[type, ...]:
    if isinstance(value, tuple):
        return tuple(kind for item in value for kind in _classes(frame, item, node))
    kind = value.value if isinstance(value, Static) else None
    kind = class_named(kind.name) if isinstance(kind, ClassRef) else kind
    if not isinstance(kind, type) or not issubclass(kind, BaseException):
        message = (
            f"{frame.at(node).text} needs the class of an exception, and has {describe(value)}"
        )
        raise frame.refuse("wrong-type", message, node, "name one, as in `raise ValueError(...)`")
    return (kind,)


def read_raise(frame: Frame, node: ast.Raise, test: ast.expr | None = None) -> None:
    """With a test, it raises only if that holds."""
    fails = frame.condition(test) if test else build.TRUE
    holds = ir.Const(not fails.value, BOOL) if isinstance(fails, ir.Const) else build.negate(fails)
    if holds == build.TRUE:
        return
    at, made = frame.at(test or node), node.exc
    kind = frame.value(made.func if isinstance(made, ast.Call) else made) if made else None
    if kind is None or isinstance(getattr(kind, "value", None), Caught):
        _raise_again(frame, node, holds, kind)
        return
    if isinstance(made, ast.Call) and made.keywords:
        raise frame.refuse(
            "unsupported",
            "an exception takes no keywords in a kernel",
            made,
            "pass them by position",
        )
    errors = [name_of(_classes(frame, kind, node)[0])]
    if frame.unit.binding and not any(array.intent or array.field for array in frame.unit.written):
        errors += [name_of(ContractError)] * (not frame.carried)  # nothing has been written yet
    claim, fault = (
        (f"{at.text} is false", f"{at.text} can be true")
        if test
        else (f"{at.text} is not reached", "this can be reached")
    )
    guard = ir.Guard("assert", claim, at, fault=fault, errors=tuple(errors), is_raise=True)
    _require(frame, holds, guard, made.args if isinstance(made, ast.Call) else [], test)


def _raise_again(frame: Frame, node: ast.Raise, holds: Expr, caught: Value | None) -> None:
    if not frame.handling:
        raise frame.refuse("unsupported", "there is no exception to raise again", node, "name one")
    handler = caught.value.handler if isinstance(caught, Static) else frame.handling[-1]  # type: ignore[attr-defined]
    number = frame.number(frame.names[handler.name], node)
    for own, failure in handler.reached.items():
        frame.require(
            build.any_of([holds, make("ne", (number, build.integer(own)), BOOL)]),
            replace(failure.guard, is_raise=True),
            *failure.shown,
        )
    if holds == build.FALSE:
        frame.builder.emit(
            ir.Check(holds, frame.raising("RuntimeError", "it was raised again", node))
        )
        raise Unreached


def read_assert(frame: Frame, node: ast.Assert) -> None:
    holds, at = frame.condition(node.test), frame.at(node.test)
    if not frame.is_numpys or not isinstance(node.msg, ast.Constant):
        guard = ir.Guard(
            "assert", at.text, at, fault=f"{at.text} can be false", errors=("AssertionError",)
        )
        _require(frame, holds, guard, [node.msg] if node.msg else None, node.test)
        return
    # In NumPy's prelude, its message says what the function needs.
    claim = f"in {at.text} {node.msg.value!s}"
    if isinstance(holds, ir.Const) and not holds.value:
        raise frame.refuse(
            "unsupported", f"a kernel needs that {claim}", node, "see the table of functions"
        )
    guard = ir.Guard("assert", claim, at, fault=f"it can be false that {claim}")
    if str(node.msg.value).startswith("the matrix is"):
        frame.require(
            holds, replace(guard, errors=(name_of(np.linalg.LinAlgError),), is_status=True)
        )
    else:  # NumPy itself may need less, so no clause catches it
        frame.builder.emit(ir.Check(holds, replace(guard, errors=("ValueError",))))
    frame.builder.facts.learn(holds)


def _require(
    frame: Frame,
    holds: Expr,
    guard: ir.Guard,
    arguments: list[ast.expr] | None,
    test: ast.expr | None,
) -> None:
    """The arguments are evaluated only if it fails, unless that makes no difference."""

    def with_arguments() -> tuple[ir.Guard, tuple[tuple[str, Expr], ...]]:
        own, shown = (
            texts.with_arguments(
                frame, guard, tuples.spread(frame, arguments or []), frame.statement
            )
            if arguments is not None
            else (guard, ())
        )
        return own, shown or (_shown(frame, test) if test and not frame.site else ())

    with frame.trying() as draft:
        _, shown = with_arguments()
    if holds == build.FALSE or (
        is_empty(draft)
        and all(
            name or is_static(word) or not walk.reads_memory(word) and not walk.has_guard(word)
            for name, word in shown
        )
    ):
        own, shown = with_arguments()
        frame.require(holds, own, *shown)
    else:
        with frame.builder.inner() as failing:
            own, shown = with_arguments()
            frame.require(build.FALSE, own, *shown)
        frame.builder.nest(partial(ir.If, build.negate(holds)), failing)
    if holds == build.FALSE and guard.is_raise:
        raise Unreached
    frame.builder.facts.learn(holds)


def _shown(frame: Frame, test: ast.expr) -> tuple[tuple[str, Expr], ...]:
    """The values that a failed test reports: those that are safe to read in any case."""
    parts = list(ast.walk(test))
    skips_operands = any(
        isinstance(part, ast.BoolOp | ast.IfExp | ast.GeneratorExp)
        or (isinstance(part, ast.Compare) and len(part.ops) > 1)
        for part in parts
    )
    shown: dict[str, Expr] = {}
    for name in (part.id for part in parts if isinstance(part, ast.Name)):
        value = frame.names.get(name) or frame.unit.sizes.get(name)
        if isinstance(value, ir.Load):
            if not skips_operands:
                shown[shown_name(name)] = replace(value, position=frame.at(test))
        elif isinstance(value, ir.Var | ir.Op) and not walk.has_guard(value):
            shown[shown_name(name)] = value
    return tuple(shown.items())


def read_try(frame: Frame, node: ast.Try) -> None:
    done, handlers = Target(ir.Label("done")), []
    for clause in node.handlers:
        classes = (
            _classes(frame, frame.value(clause.type), clause.type)
            if clause.type
            else (BaseException,)
        )
        handlers.append(Handler(frame, classes, f"failure@{id(clause)}"))

    def read(count: int) -> None:
        """The body, and so many of the clauses."""
        if count:
            _read_clause(
                frame, node.handlers[count - 1], handlers[count - 1], partial(read, count - 1)
            )
        else:
            frame.unit.handlers.extend(reversed(handlers))
            try:
                frame.run(node.body)
            finally:
                del frame.unit.handlers[-len(handlers) :]
            frame.run(node.orelse)
        if frame.reachable:
            frame.jump(done)

    with frame.nested() as whole:
        read(len(handlers))
    frame.builder.nest(partial(ir.Labelled, done.label), whole)
    joins.meet(frame, done.edges, node, frame.liveness.after[node])


def _read_clause(
    frame: Frame, clause: ast.ExceptHandler, handler: Handler, read_body: partial[None]
) -> None:
    with frame.nested() as body:
        read_body()
    frame.builder.nest(partial(ir.Labelled, handler.target.label), body)
    edges = joins.reaching(body, handler.target.edges)
    numbers = (
        build.constant_of(frame.number(edge.names[handler.name], clause)) or 0 for edge in edges
    )
    handler.reached = {number: handler.failures[number] for number in numbers}
    joins.meet(frame, edges, clause.body[0], frame.liveness.before[clause.body[0]])
    if clause.name:
        frame.names[clause.name] = Static(Caught(handler))
    frame.handling.append(handler)
    try:
        frame.run(clause.body)
    finally:
        frame.handling.pop()


# Outside a `try`, floats give infinities and NaN where Python's own would raise.


def before_division(frame: Frame, name: str, left: Value, right: Value, node: ast.AST) -> Value:
    """Gives the divisor."""
    if (
        name not in ("div", "floordiv", "mod")
        or not isinstance(left, SCALARS)
        or not isinstance(right, SCALARS)
    ):
        return right
    is_numbas = _raises_as_numba(frame)
    is_pythons = left.type.weak and right.type.weak and not frame.numba and not frame.is_numpys
    if not is_numbas and not (is_pythons and frame.handler_of("ZeroDivisionError")):
        return right
    at, divisor = frame.at(node), frame.builder.hold(right)
    guard = ir.Guard(
        "division",
        f"{at.text} does not divide by zero",
        at,
        fault=f"{at.text} divides by zero",
        is_raise=True,
    )
    if (holds := convert(divisor, BOOL, at)) != build.TRUE:
        frame.require(holds, guard)
    return divisor


def _raises_as_numba(frame: Frame) -> bool:
    """Its parallel loops follow NumPy, whatever the function asks for."""
    is_parallel = not frame.unit.claimed.isdisjoint(frame.builder.indices)
    return bool(frame.numba) and frame.error_model == "python" and not is_parallel


def before_call(frame: Frame, name: str, given: list[Value], node: ast.AST) -> list[Value]:
    if (
        not frame.unit.handlers
        or frame.numba
        or not (name.startswith("math.") or name in _TO_INTEGERS)
    ):
        return given
    given = list(map(frame.hold, given))
    if (
        name in _TO_INTEGERS
        and len(given) == 1
        and isinstance(number := given[0], SCALARS)
        and number.type.is_float
    ):
        for error, test in (("ValueError", "isnan"), ("OverflowError", "isinf")):
            _catch(frame, error, make(test, (convert(number, FLOAT, frame.at(node)),), BOOL), node)
    return given


def after_call(frame: Frame, name: str, given: list[Value], result: Value, node: ast.AST) -> Value:
    """Of a function of `math`, or of `**`."""
    numbers = [value for value in given if isinstance(value, SCALARS) and not value.type.is_complex]
    is_pythons = name.startswith("math.") or (name == "pow" and all(n.type.weak for n in numbers))
    if not frame.unit.handlers or frame.numba or not is_pythons or len(numbers) < len(given):
        return result
    if not isinstance(result, SCALARS) or result.type != FLOAT:
        return result
    result, floats = (
        frame.builder.hold(result),
        [convert(n, FLOAT, frame.at(node)) for n in numbers],
    )
    are_numbers = build.all_of(make("eq", (n, n), BOOL) for n in floats)
    is_endless = build.all_of(
        [make("isinf", (result,), BOOL), *(make("isfinite", (n,), BOOL) for n in floats)]
    )
    if name != "pow":
        _catch(
            frame, "ValueError", build.all_of([make("isnan", (result,), BOOL), are_numbers]), node
        )
    is_zero = make("eq", (floats[0], ir.Const(0.0, FLOAT)), BOOL)
    is_pole = (
        is_zero
        if name.removeprefix("math.") in _OVERFLOWS
        else ir.Const(name != "math.hypot", BOOL)
    )
    _catch(
        frame,
        "ZeroDivisionError" if name == "pow" else "ValueError",
        build.all_of([is_endless, is_pole]),
        node,
    )
    if name != "math.hypot":
        _catch(frame, "OverflowError", build.all_of([is_endless, build.negate(is_pole)]), node)
    return result


def _catch(frame: Frame, error: str, happens: Expr, node: ast.AST) -> None:
    guard = frame.raising(error, f"{frame.at(node).text} has a finite result", node)
    frame.catch(ir.Check(build.negate(happens), guard))
