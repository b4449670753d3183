"""Loop peeling: splits the ends off a loop that wraps or clamps its index.

    for i in 0..n:             ->  for i in 0..min(1, n): y[i] = x[max(i - 1, 0)]
      y[i] = x[max(i - 1, 0)]      for i in 1..n: y[i] = x[i - 1]

What is left is a plain stencil. A sliding window is also counted from its start.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial, reduce

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import INT
from sureloop.polyhedral.affine import is_affine

_REACH_LIMIT = 64  # on how far from the index a neighbour lies
_NODE_LIMIT = 1500


def peel_loops(block: Block, sizes: Collection[ir.Var]) -> Block:
    """Inner loops are split only within the interior of the outer ones, so code grows slowly."""
    return tuple(new for statement in block for new in _statement(statement, sizes))


def _statement(statement: Stmt, sizes: Collection[ir.Var]) -> Block:
    def inside(part: Stmt) -> Stmt:
        return walk.map_blocks(part, lambda inner: peel_loops(inner, sizes))

    if not isinstance(statement, ir.For) or not is_affine(statement.start, statement.stop):
        return (inside(statement),)
    statement = _from_zero(statement, sizes)
    trips = build.constant_of(build.subtract(statement.stop, statement.start))
    if trips is not None and trips <= _REACH_LIMIT:
        return (inside(statement),)
    interior = _Interior(statement, sizes)
    body = walk.rewrite_block(statement.body, interior.cell)
    body = walk.rewrite_statements(body, interior.window)
    if not interior.starts and not interior.stops:
        return (inside(statement),)
    if sum(1 for _ in walk.all_expressions(body)) > _NODE_LIMIT:
        return (statement,)
    start = reduce(partial(build.op, "max"), dict.fromkeys([statement.start, *interior.starts]))
    stop = reduce(partial(build.op, "min"), dict.fromkeys([statement.stop, *interior.stops]))
    before = replace(statement, stop=build.op("min", start, statement.stop))
    after = replace(statement, start=build.op("max", start, stop))
    middle = inside(replace(statement, start=start, stop=stop, body=body))
    return *walk.clone((before,)), middle, *walk.clone((after,))


def _from_zero(loop: ir.For, sizes: Collection[ir.Var]) -> ir.For:
    """A window that slides with an outer index counts from its own start, as a filter's taps do."""
    span, moving = build.subtract(loop.stop, loop.start), set(walk.variables(loop.start))
    terms = build.linear_terms(span)
    is_small = abs(terms.pop(build.ONE, 0)) < 1 << 32 and all(
        t in sizes and abs(n) < 8 for t, n in terms.items()
    )
    if moving.issubset(sizes) or not is_small:
        return loop
    body = walk.substitute_block(loop.body, {loop.index: build.add(loop.start, loop.index)})
    return replace(loop, start=build.ZERO, stop=span, body=body, shown=None)


class _Interior:
    """`starts` and `stops` bound the iterations in which `plain` has changed no value."""

    def __init__(self, loop: ir.For, sizes: Collection[ir.Var]) -> None:
        self.index, self.sizes = loop.index, sizes
        self.starts: list[Expr] = []
        self.stops: list[Expr] = []
        self.ranges: dict[Expr, tuple[int, int]] = {build.ONE: (1, 1)}
        for inner in (s for s in walk.statements(loop.body) if isinstance(s, ir.For)):
            start, stop = build.constant_of(inner.start), build.constant_of(inner.stop)
            if start is not None and stop is not None:
                self.ranges[inner.index] = start, stop - 1

    def reach(self, expr: Expr) -> tuple[int, int] | None:
        """The least and the most that the expression exceeds the index by."""
        terms = build.linear_terms(expr)
        if terms.pop(self.index, 0) != 1 or not all(term in self.ranges for term in terms):
            return None
        ends = [[factor * end for end in self.ranges[term]] for term, factor in terms.items()]
        low, high = sum(map(min, ends)), sum(map(max, ends))
        return (low, high) if max(abs(low), abs(high)) <= _REACH_LIMIT else None

    def is_edge(self, expr: Expr) -> bool:
        """Small enough that no bound made from it can overflow."""
        terms = build.linear_terms(expr)
        constant = terms.pop(build.ONE, 0)
        return abs(constant) < 1 << 32 and all(t in self.sizes and n == 1 for t, n in terms.items())

    def cell(self, expr: Expr) -> Expr:
        return walk.rewrite(expr, self.plain) if isinstance(expr, ir.Load) else expr

    def window(self, loop: Stmt) -> Block:
        """An inner loop whose bounds are clamped, if without the clamps it has a constant count."""
        if isinstance(loop, ir.For):
            before = list(self.starts), list(self.stops)
            start, stop = (walk.rewrite(end, self.plain) for end in (loop.start, loop.stop))
            if isinstance(build.subtract(stop, start), ir.Const):
                return (replace(loop, start=start, stop=stop),)
            self.starts, self.stops = before
        return (loop,)

    def plain(self, expr: Expr) -> Expr:
        if not isinstance(expr, ir.Op) or expr.type != INT or expr.guard:
            return expr
        if expr.name not in ("mod", "min", "max", "minimum", "maximum"):
            return expr
        for value, edge in (expr.args, expr.args[::-1])[: 1 if expr.name == "mod" else 2]:
            # A short period is a pattern, such as a chessboard's, and has no interior to speak of.
            period = build.constant_of(edge) if expr.name == "mod" else None
            if period is not None and period <= _REACH_LIMIT:
                break
            if (
                expr.name == "mod"
                and build.linear_terms(value).get(edge) == 1
                and edge in self.sizes
            ):
                value = build.subtract(value, edge)
            if (reach := self.reach(value)) and self.is_edge(edge):
                if expr.name == "mod":
                    self.starts.append(build.integer(-reach[0]))
                    self.stops.append(build.subtract(edge, reach[1]))
                elif expr.name.startswith("max"):
                    self.starts.append(build.subtract(edge, reach[0]))
                else:
                    self.stops.append(build.subtract(edge, reach[1] - 1))
                return value
        return expr
