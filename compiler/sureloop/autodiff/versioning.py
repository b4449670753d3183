"""Loop versioning, which keeps the tests for zero seeds out of products of matrices.

A zero seed needs no test where its slope is finite. One pass over the operands finds that out,
and a nest that reads each of their cells many times then runs without.

    for i, j, k: d_a[i, k] += seed_mul(g[i, j], b[k, j])

    if all of b is finite:     for i, j, k: d_a[i, k] += g[i, j] * b[k, j]
    else:                      for i, j, k: d_a[i, k] += seed_mul(g[i, j], b[k, j])
"""

from collections.abc import Iterator

import numpy as np

from sureloop.autodiff.overwrites import Spot, spots
from sureloop.autodiff.seeds import PLAIN, SEED_DIV, as_plain, exposures
from sureloop.autodiff.values import bare, for_cells, number, outer_writes, read_arrays
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import BOOL

_PRODUCT_DEPTH = 3
_POLYNOMIAL = ("add", "sub", "mul", "neg", "cast")

_Limits = dict[ir.Array | ir.Var, float]  # up to which magnitude each keeps the slopes finite


def versioned(block: Block, filled: frozenset[ir.Array] = frozenset()) -> Block:
    """`filled` has the local arrays whose every cell has been written."""
    done: list[Stmt] = []
    for statement in block:
        if isinstance(statement, ir.For) and (versions := _versions(statement, filled)):
            done += versions
        else:
            done.append(walk.map_blocks(statement, lambda inner, f=filled: versioned(inner, f)))  # type: ignore[misc]
        filled = filled.union(_filled_by(statement))
    return tuple(done)


def _filled_by(statement: Stmt) -> Iterator[ir.Array]:
    for store, spot in spots((statement,), Spot()):
        if isinstance(store, ir.Store) and not spot.tests and not store.target.array.domain:
            cell = store.target
            ranges = {loop.index: (bare(loop.start), bare(loop.stop)) for loop in spot.loops}
            axes = zip(map(bare, cell.indices), cell.array.shape, strict=True)
            if ranges == {index: (build.ZERO, bare(length)) for index, length in axes}:
                yield from [cell.array] * (len(ranges) == len(cell.indices))


def _versions(nest: ir.For, filled: frozenset[ir.Array]) -> Block:
    written, carried = set(walk.written_arrays((nest,))), set(outer_writes((nest,)))
    limits: _Limits = {}
    safe: set[Expr] = set()
    for store, spot in spots((nest,), Spot()):
        if not isinstance(store, ir.Store) or len(spot.loops) < _PRODUCT_DEPTH:
            continue
        for op in walk.subexpressions(store.value):
            if not isinstance(op, ir.Op) or op.name not in PLAIN or op.name == SEED_DIV:
                continue
            # A seed that the nest carries is a time loop's, which is no product.
            if not carried.isdisjoint(read_arrays((ir.Let(ir.Var("seed"), op, ()),))):
                continue
            needs = [_limits_of(slope, len(spot.loops)) for _, slope in exposures(op)]
            leaves = [pair for need in needs for pair in (need or {}).items()]
            arrays = [leaf for leaf, _ in leaves if isinstance(leaf, ir.Array)]
            if None not in needs and all(_is_fixed(a, written, filled) for a in arrays):
                safe.add(op)
                for leaf, limit in leaves:
                    limits[leaf] = min(limit, limits.get(leaf, limit))
    if not any(isinstance(leaf, ir.Array) and leaf.shape for leaf in limits):
        return ()

    def untested(expr: Expr) -> Expr:
        new = walk.with_operands(expr, tuple(map(untested, walk.operands(expr))))
        return as_plain(new) if expr in safe and isinstance(new, ir.Op) else new

    quick = walk.rewrite_statements((nest,), lambda s: (walk.map_expressions(s, untested),))
    return _chosen(limits, quick, walk.clone((nest,)))


def _is_fixed(array: ir.Array, written: set[ir.Array], filled: frozenset[ir.Array]) -> bool:
    return array not in written and bool(array.intent or array.contents or array in filled)


def _limits_of(slope: Expr, depth: int) -> _Limits | None:
    """A polynomial with n leaves, none above x >= 2, is at most x ** n. None if it is no such."""
    leaves, pending, bits = [], [slope], slope.type.bits
    while pending:
        part = pending.pop()
        if not part.type.is_float or (isinstance(part, ir.Op) and part.name not in _POLYNOMIAL):
            return None
        bits = min(bits, part.type.bits)
        if isinstance(part, ir.Op):
            pending += part.args
        else:
            leaves.append(part)
    limit = (float(np.finfo(f"f{bits // 8}").max) / 2) ** (1 / len(leaves))
    if limit < 2 or not all(abs(c.value) <= limit for c in leaves if isinstance(c, ir.Const)):
        return None
    if any(len(cell.indices) >= depth for cell in leaves if isinstance(cell, ir.Load)):
        return None  # the pass would cost as much as the nest
    varying = (leaf for leaf in leaves if not isinstance(leaf, ir.Const))
    return {leaf.array if isinstance(leaf, ir.Load) else leaf: limit for leaf in varying}


def _chosen(limits: _Limits, quick: Block, careful: Block) -> Block:
    is_finite = ir.Load(ir.Array("is_finite", BOOL.strong, is_artificial=True))

    def test(value: Expr, limit: float) -> Block:
        size = ir.Op("abs", (value,), value.type)
        is_small = ir.Op("le", (size, number(limit, value.type)), is_finite.type)
        return (ir.Store(is_finite, ir.Op("and", (is_finite, is_small), is_finite.type)),)

    def tests(leaf: ir.Array | ir.Var) -> Block:
        if isinstance(leaf, ir.Var):
            return test(leaf, limits[leaf])
        return for_cells(leaf, lambda at: test(ir.Load(leaf, at), limits[leaf]))

    start = ir.Store(is_finite, ir.Const(True, is_finite.type))
    body = start, *(s for leaf in limits for s in tests(leaf)), ir.If(is_finite, quick, careful)
    return (ir.Local((is_finite.array,), body),)
