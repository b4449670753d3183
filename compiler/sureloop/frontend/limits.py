"""Measures a kernel's source: whether it is too large, and which helpers to compile apart."""

import ast
from collections import Counter
from dataclasses import dataclass, field

from sureloop.capture.snapshot import Snapshot, dotted_name
from sureloop.errors import Refusal

STATEMENT_LIMIT = 2000
NODE_LIMIT = 100_000
BLOCK_DEPTH_LIMIT = 64
LOOP_DEPTH_LIMIT = 16
EXPRESSION_DEPTH_LIMIT = 150

_OFTEN, _LARGE = 16, 400  # calls of one helper, and statements with every call in place
_SHORTEN = "use loops in place of repeated code, or call its parts from Python"
_LOOPS = ast.For | ast.While | ast.comprehension


@dataclass
class _Extent:
    """Of a function. `expanded` counts a helper again at each mention, as `calls` does."""

    statements: int = 0
    nodes: int = 0
    blocks: int = 0
    loops: int = 0
    expanded: int = 0
    calls: Counter[Snapshot] = field(default_factory=Counter)


@dataclass(frozen=True)
class Outlined:
    """The helpers that may be compiled by themselves. If it is needed, speed comes second."""

    helpers: frozenset[Snapshot] = frozenset()
    is_needed: bool = False


class OutOfFuel(Exception):
    """Reading has gone on for too long, as it can when functions are passed to functions."""


class Fuel:
    def __init__(self) -> None:
        self.left = NODE_LIMIT

    def burn(self) -> None:
        self.left -= 1
        if self.left < 0:
            raise OutOfFuel


def too_deep(kernel: Snapshot) -> Refusal:
    message, fix = f"{kernel.name} is nested too deeply", "split its longest expression or block"
    return kernel.source.refusal("too-large", message, kernel.source.definition, fix)


def too_long(kernel: Snapshot) -> Refusal:
    message = (
        f"{kernel.name} has over {NODE_LIMIT} operands and operations, with its calls in place"
    )
    return kernel.source.refusal("too-large", message, kernel.source.definition, _SHORTEN)


def check_limits(kernel: Snapshot) -> None:
    _measure(kernel, {}, _may_outline(kernel))


def outlined_in(kernel: Snapshot) -> Outlined:
    """In place, a helper gets the better proofs and code. A signature asks for those."""
    extent = _measure(kernel, {}, may_outline := _may_outline(kernel))
    is_needed = extent.expanded > STATEMENT_LIMIT
    if not may_outline or not (kernel.binding or is_needed):
        return Outlined()
    least = 1 if extent.expanded > _LARGE else _OFTEN
    often = (helper for helper, count in extent.calls.items() if count >= least)
    return Outlined(frozenset(filter(_is_separable, often)), is_needed)


def _may_outline(kernel: Snapshot) -> bool:
    return not (kernel.options and kernel.options.strict)


def _is_separable(helper: Snapshot) -> bool:
    return not helper.signature and helper.is_closed


def _measure(function: Snapshot, known: dict[Snapshot, _Extent], may_outline: bool) -> _Extent:
    if function in known:
        return known[function]
    total, definition = _Extent(), function.source.definition
    pending: list[tuple[ast.AST, int, int, int]] = [(s, 0, 0, 0) for s in definition.body]
    while pending:
        node, blocks, loops, depth = pending.pop()
        if depth > EXPRESSION_DEPTH_LIMIT:
            message = f"an expression in {function.name} is over {EXPRESSION_DEPTH_LIMIT} deep"
            raise function.source.refusal("too-large", message, definition, "name its parts")
        callee = function.outside.get(dotted_name(node) or "")
        inner = _Extent()
        if isinstance(callee, Snapshot):
            inner = _measure(callee, known, may_outline)
            total.calls.update([callee])
            total.calls.update(inner.calls)
        is_in_place = not (may_outline and isinstance(callee, Snapshot) and _is_separable(callee))
        loops += isinstance(node, _LOOPS)
        total.statements += isinstance(node, ast.stmt) + inner.statements * is_in_place
        total.nodes += isinstance(node, ast.expr) + inner.nodes * is_in_place
        total.expanded += isinstance(node, ast.stmt) + inner.expanded
        total.blocks = max(total.blocks, blocks + inner.blocks + isinstance(callee, Snapshot))
        total.loops = max(total.loops, loops + inner.loops)
        for child in ast.iter_child_nodes(node):
            is_link = (
                isinstance(child, ast.BinOp) and isinstance(node, ast.BinOp) and child is node.left
            )
            deeper = depth + (isinstance(child, ast.expr) and not is_link)
            pending.append((child, blocks + isinstance(child, ast.stmt), loops, deeper))
    for count, limit, what in (
        (total.statements, STATEMENT_LIMIT, "statements"),
        (total.nodes, NODE_LIMIT, "operands and operations"),
        (total.blocks, BLOCK_DEPTH_LIMIT, "levels of blocks and calls"),
        (total.loops, LOOP_DEPTH_LIMIT, "levels of loops"),
    ):
        if count > limit:
            message = f"{function.name} has over {limit} {what}, with its calls in place"
            raise function.source.refusal("too-large", message, definition, _SHORTEN)
    known[function] = total
    return total
