"""Splits a whole-array loop over axes that a reshape has merged, so that it need not divide.

for i in 0..n * m:              ->  for q in 0..n:
  y[i] = x[i // m, i % m]             for r in 0..m: y[q * m + r] = x[q, r]
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial, reduce

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.polynomials import factors

_SHORTEST = 8  # vectors take several shorter rows at once


def split_merged_axes(
    block: Block, sizes: Collection[ir.Var], names: Mapping[ir.Var, Expr] | None = None
) -> Block:
    """`names` has the value of each var that is bound around the block."""

    def split(statement: Stmt) -> Stmt:
        inside = dict(names or {})
        if isinstance(statement, ir.Let):
            inside[statement.var] = walk.substitute(statement.value, inside)
        if isinstance(statement, ir.For) and statement.operation and statement.start == build.ZERO:
            statement = _split(statement, walk.substitute(statement.stop, inside), sizes)
        return walk.map_blocks(statement, partial(split_merged_axes, sizes=sizes, names=inside))

    return tuple(map(split, block))


def _split(loop: ir.For, count: Expr, sizes: Collection[ir.Var]) -> ir.For:
    parts = (e for e in walk.all_expressions(loop.body) if isinstance(e, ir.Op) and not e.guard)
    divisor = next((e.args[1] for e in parts if e.name == "mod" and e.args[0] is loop.index), None)
    if divisor is None or (lengths := _lengths(count, divisor, sizes)) is None:
        return loop
    quotient, rest = ir.Var(f"{loop.index.name}_row"), ir.Var(f"{loop.index.name}_at")

    def reduced(expr: Expr) -> Expr:
        if isinstance(expr, ir.Op) and expr.args == (loop.index, divisor) and not expr.guard:
            return {"floordiv": quotient, "mod": rest}.get(expr.name, expr)
        return expr

    body = walk.rewrite_block(loop.body, reduced)
    # The scheduler sees through a product of variables only in the index of a parameter.
    whole = (cell for cell in walk.cells(body) if loop.index in walk.variables(cell))
    if not isinstance(divisor, ir.Const) and not all(cell.array.intent for cell in whole):
        return loop
    index = build.op("add", build.product(quotient, lengths[1]), rest)
    body = walk.substitute_block(body, {loop.index: index})
    row = replace(loop, index=rest, stop=lengths[1], body=body, shown=None)
    return replace(loop, index=quotient, stop=lengths[0], body=(row,), shown=None)


def _lengths(count: Expr, divisor: Expr, sizes: Collection[ir.Var]) -> tuple[Expr, Expr] | None:
    """Of the two loops. Neither is negative, and their product is the count."""
    others = factors(count)
    if not all(part in sizes or (build.constant_of(part) or 0) > 0 for part in others):
        return None
    match divisor:
        case ir.Op("max", (length, build.ONE)) if length in others and len(others) == 2:
            others.remove(length)
            return others[0], length
        case ir.Const(int(length)) if length >= _SHORTEST:
            for place, part in enumerate(others):
                if (value := build.constant_of(part)) and not value % length:
                    others[place] = build.integer(value // length)
                    return reduce(build.product, others), divisor
    return None
