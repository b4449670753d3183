"""Fused code in a form whose stores each stand for one of the source's.

    y[i] = 2 * (x[i + 1] + 1)  ->  y[i] = 2 * t, where t = x[i + 1] + 1

The validator's matching says which parts to name, and what a saved row holds. Both are only hints.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import origins, walk
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.rewrites.matching import Copy, match
from sureloop.rewrites.sites import Site


def with_forwarded_named(source: Block, fused: Block) -> tuple[Block, Mapping[ir.Array, ir.Store]]:
    """Also returns the store that defines each name."""
    found = match(source, fused)
    moves = {copy.definition.writer.site: _as_move(copy) for copy in found.copies}
    sites: Iterator[Site] = iter(found.new.sites)

    def named(statement: Stmt) -> Stmt:
        if not isinstance(statement, ir.For | ir.Local):
            site = next(sites)
            statement = moves.get(site) or found.named.get(site, statement)
        return walk.map_blocks(statement, lambda inner: tuple(map(named, inner)))

    return tuple(map(named, fused)), found.values


def with_plain_indices(named: Block, definitions: Mapping[ir.Array, ir.Store]) -> Block:
    """Takes the names out of indices, for a source that reads those scalars as indices too."""

    def spelt_out(expr: Expr) -> Expr:
        store = definitions.get(expr.array) if isinstance(expr, ir.Load) else None
        return walk.rewrite(store.value, spelt_out) if store else expr

    def rule(expr: Expr) -> Expr:
        if not isinstance(expr, ir.Load):
            return expr
        return replace(expr, indices=tuple(walk.rewrite(i, spelt_out) for i in expr.indices))

    return walk.rewrite_block(named, rule)


def _as_move(copy: Copy) -> ir.Store:
    """It carries what the first iteration that uses it would read."""
    found, meant = copy.definition, copy.meant
    own = origins.origin_of(meant.site.statement)
    assert own
    loops = found.within.scope.all_loops
    values: dict[ir.Var, Expr] = {
        o.index: o.start for o in loops if found.writer.site.number not in o.sites
    }
    for loop in found.own_loops:
        if isinstance(index := found.writer.index(loop), ir.Var):
            values[index] = loop.index
    indices, cell = (
        tuple(walk.substitute(meant.value(index), values) for index in each)
        for each in (own.indices, copy.cell.indices)
    )
    return replace(found.store, origin=ir.Origin(own.number, indices, (), copy.cell.array, cell))
