"""Replaces calls by their callees' bodies."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from sureloop.errors import refusal
from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt

_STATEMENT_LIMIT = 100_000


def instantiate(block: Block, call: ir.Call) -> Block:
    """A copy of some of the callee's code, in terms of the call's arguments."""
    callee = call.callee
    values = dict(zip(callee.sizes + callee.scalars, call.values, strict=True))
    views = dict(zip(callee.arrays, call.views, strict=True))

    def bind(expr: Expr) -> Expr:
        if isinstance(expr, ir.Load) and (view := views.get(expr.array)):
            along = dict(zip(view.axes, expr.indices, strict=True))
            indices = tuple(walk.substitute(index, along) for index in view.cell.indices)
            return ir.Load(view.cell.array, indices, expr.position)
        return values.get(expr, expr) if isinstance(expr, ir.Var) else expr

    return walk.rewrite_block(walk.clone(block), bind)


def for_each_passed(call: ir.Call, parameter: ir.Array, view: ir.View, body: Block) -> Block:
    """The body, for each cell of an argument that the callee has."""
    if parameter.domain:
        return instantiate(domains.for_each_cell(parameter, view.axes, body), call)
    return build.loops_over(view.axes, view.shape, body)


def inline_calls(block: Block, body_of: Callable[[ir.Function], Block | None]) -> Block:
    """`body_of` gives a callee's body with its own calls inlined, or None if the call stays."""

    def inline(statement: Stmt) -> Block:
        if isinstance(statement, ir.Call) and (body := body_of(statement.callee)) is not None:
            return instantiate(body, statement)
        return (statement,)

    return walk.rewrite_statements(block, inline)


def calls_in(block: Block) -> list[ir.Call]:
    return [statement for statement in walk.statements(block) if isinstance(statement, ir.Call)]


def definition_of(callee: ir.Function) -> ir.Function:
    """A declaration stands for itself until its function has been made."""
    known = callee.recursion.definition if callee.recursion and callee.is_declaration else None
    return known or callee


def reached_by(function: ir.Function) -> list[ir.Function]:
    """Itself, and each function that it may call."""
    found = [function]
    for caller in found:
        calls = calls_in(caller.entry + caller.body)
        callees = dict.fromkeys(definition_of(call.callee) for call in calls)
        found += [callee for callee in callees if callee not in found]
    return found


def require_inlinable(function: ir.Function) -> None:
    """Helpers that each call the next twice would take exponential time."""

    @cache
    def size(own: ir.Function) -> int:
        inside = walk.statements(own.body)
        return sum(size(s.callee) if isinstance(s, ir.Call) else 1 for s in inside)

    if calls_in(function.body) and size(function) > _STATEMENT_LIMIT:
        message = f"this needs the calls of {function.name} in place, and it is too large for that"
        raise refusal("too-large", message, function.position, "call its parts from Python")


def without_calls(function: ir.Function) -> ir.Function:
    """Of a checked function, whose callers have checked their callees' preconditions.

    The calls of recursive functions stay.
    """

    @cache
    def whole(own: ir.Function) -> Block:
        return inline_calls(
            own.body, lambda f: None if f.recursion else without_preconditions(whole(f))
        )

    require_inlinable(function)
    return replace(function, body=whole(function)) if calls_in(function.body) else function


def without_preconditions(block: Block) -> Block:
    def keep(statement: Stmt) -> Block:
        checked = isinstance(statement, ir.Check) and statement.guard.kind == "precondition"
        return () if checked else (statement,)

    return walk.rewrite_statements(block, keep)
