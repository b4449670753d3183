"""Peels the iterations at which an index wraps around, so that the others need only a halo.

    for i in 0..n:                     for i in 0..n - 1:
      v[i] = u[(i + 1) % n]      ->      v[i] = u[i + 1]
                                       for i in n - 1..n:
                                         v[i] = u[(i + 1) % n]

A short loop over neighbours is unrolled first, if its index is part of one that wraps.
"""

from dataclasses import replace

from sureloop.api.ranks.indices import bound_in, is_computable
from sureloop.api.ranks.restriction import Restrictor
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt

_UNROLL_LIMIT = 9


def unroll_neighbours(block: Block, restrictor: Restrictor) -> Block:
    def rule(loop: Stmt) -> Block:
        if not isinstance(loop, ir.For):
            return (loop,)
        start, stop = build.constant_of(loop.start), build.constant_of(loop.stop)
        if start is None or stop is None or stop - start > _UNROLL_LIMIT:
            return (loop,)
        if loop.index not in walk.variables(*_wrapping(loop, restrictor)):
            return (loop,)
        values = ({loop.index: build.integer(k)} for k in range(start, stop))
        return tuple(s for k in values for s in walk.clone(walk.substitute_block(loop.body, k)))

    return walk.rewrite_statements(block, rule)


def peel_borders(block: Block, restrictor: Restrictor) -> Block:
    def rule(loop: Stmt) -> Block:
        if not isinstance(loop, ir.For) or not restrictor.anchor_of(loop):
            return (loop,)
        first, last, inner = loop.start, loop.stop, bound_in((loop,))
        plain: dict[Expr, Expr] = {}
        for index, (value, period) in _wrapping(loop, restrictor).items():
            offset = build.constant_of(build.subtract(value, loop.index))
            if offset is None or (period and not is_computable(period, inner)):
                continue
            plain[index] = value
            first = build.op("max", first, -offset)
            last = build.op("min", last, build.subtract(period, offset)) if period else last
        if not plain or not all(is_computable(end, inner) for end in (loop.start, loop.stop)):
            return (loop,)
        first = build.op("min", first, build.op("max", loop.start, loop.stop))
        last = build.op("max", first, last)
        body = walk.rewrite_block(loop.body, lambda expr: plain.get(expr, expr))
        head, tail = replace(loop, stop=first), replace(loop, start=last)
        middle = replace(loop, start=first, stop=last, body=body)
        return (*walk.clone((head,)), middle, *walk.clone((tail,)))

    return walk.rewrite_statements(block, rule)


def _wrapping(loop: ir.For, restrictor: Restrictor) -> dict[Expr, tuple[Expr, Expr | None]]:
    """Indices of a split axis, each with what it equals from 0 up to its period, if it has one."""
    found: dict[Expr, tuple[Expr, Expr | None]] = {}
    for cell in restrictor.split_cells(loop.body):
        match index := cell.indices[restrictor.axes[cell.array]]:
            case ir.Op("mod", (value, period)):
                found[index] = value, period
            case ir.Op("select", (ir.Op("lt", (tested, ir.Const(0))), _, value)) if tested == value:
                found[index] = value, None
    return found
