"""Pairs the results of functions of whole arrays with their surrogates."""

import ast
import inspect
from collections.abc import Callable
from functools import cache, partial

from sureloop.capture.reachable import plain_snapshot
from sureloop.capture.snapshot import Snapshot
from sureloop.frontend.building.conversions import select
from sureloop.frontend.building.values import Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise
from sureloop.frontend.library.prelude import surrogates
from sureloop.frontend.numbers.scalar_surrogates import paired
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

_WRITTEN = dict(inspect.getmembers(surrogates, inspect.isfunction))


@cache
def _snapshot_of(name: str) -> Snapshot:
    return plain_snapshot(_WRITTEN[name])


def read_prelude(
    frame: Frame,
    callee: Snapshot,
    arguments: dict[str, Value],
    node: ast.expr,
    read: Callable[[Snapshot, dict[str, Value]], Value],
) -> Value:
    """`read` reads a function in place."""
    order, name = frame.builder.derivative_order, callee.function.__name__
    if name == "std":
        return as_norm(frame, read(callee, arguments), node)
    if not order or name not in _WRITTEN:
        return read(callee, arguments)
    arguments = {key: frame.hold(value) for key, value in arguments.items()}
    value = frame.hold(read(callee, arguments))
    given = arguments | {"value": value, "order": build.integer(order)}
    wanted = {key: given[key] for key in inspect.signature(_WRITTEN[name]).parameters}
    both = [value, read(_snapshot_of(name), wanted)]
    return elementwise.apply(frame, partial(paired, frame.arithmetic(node)), both, node)


def as_norm(frame: Frame, value: Value, node: ast.expr) -> Value:
    """A norm has slope 0 where it is 0, as `abs` has. The root inside it has no slope there."""
    if not frame.builder.derivative_order:
        return value

    def flat_at_zero(norm: Expr) -> Expr:
        norm, zero = frame.builder.hold(norm), ir.Const(0.0, norm.type)
        return select(build.compare("eq", norm, zero), zero, norm)

    return elementwise.apply(frame, flat_at_zero, [value], node)
