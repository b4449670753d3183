"""Loop shifting: a loop over a slice that moves counts the array's own indices.

    for k:                                ->  for k:
      for i in 0..n - k: a[k + i, k] /= p       for i in k..n: a[i, k] /= p

The scheduler then sees the triangles and the products that it would in loops written by hand.
"""

from collections import Counter
from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.affine import is_affine


def shift_loops(block: Block, outer: frozenset[ir.Var] = frozenset()) -> Block:
    """`outer` has the indices of the loops around."""

    def shift(statement: Stmt) -> Stmt:
        if not isinstance(statement, ir.For):
            return walk.map_blocks(statement, lambda inner: shift_loops(inner, outer))
        loop = _shifted(statement, outer) if statement.operation else statement
        return replace(loop, body=shift_loops(loop.body, outer | {loop.index}))

    return tuple(map(shift, block))


def _shifted(loop: ir.For, outer: frozenset[ir.Var]) -> ir.For:
    if outer.isdisjoint(walk.variables(loop.stop)) or not is_affine(loop.start, loop.stop):
        return loop
    offsets = Counter[Expr]()
    for index in (index for cell in walk.cells(loop.body) for index in cell.indices):
        if build.linear_terms(index).get(loop.index) == 1:
            offset = build.subtract(index, loop.index)
            # A slice that runs to a fixed end, so the new bounds are both indices of an array.
            if is_affine(offset) and outer.isdisjoint(walk.variables(build.add(loop.stop, offset))):
                is_outside = {*outer, *walk.variables(loop.stop)}.issuperset(walk.variables(offset))
                offsets[offset] += is_outside
    if not (offsets := +offsets):
        return loop
    offset = offsets.most_common(1)[0][0]
    body = walk.substitute_block(loop.body, {loop.index: build.subtract(loop.index, offset)})

    def tidied(cell: Expr) -> Expr:
        if not isinstance(cell, ir.Load):
            return cell
        indices = (build.tidy(index) if is_affine(index) else index for index in cell.indices)
        return walk.with_operands(cell, tuple(indices))

    start, stop = build.add(loop.start, offset), build.add(loop.stop, offset)
    return replace(loop, start=start, stop=stop, body=walk.rewrite_block(body, tidied))
