"""Unroll-and-jam: interleaves independent copies of a block, which share the loops they can.

for k: s0 = s0 + a[i, k]      ->  for k:
for k: s1 = s1 + a[i + 1, k]        s0 = s0 + a[i, k]
                                    s1 = s1 + a[i + 1, k]
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt

Names = Mapping[ir.Var | ir.Array, Expr | ir.Array]


def jam(block: Block, copies: Sequence[Names]) -> Block:
    """Each copy has its own values for some vars, and its own arrays in place of some."""
    if _reads_a_total_early(block, copies[0]):
        return tuple(new for names in copies for new in renamed(block, names))
    return _jam(block, copies)


def _reads_a_total_early(block: Block, names: Names) -> bool:
    """Copies may share a scalar that they reduce, if each step reads and stores it at once."""
    own = {*names, *walk.declared_arrays(block)}
    totals = {ir.Load(a) for a in walk.written_arrays(block) if not a.shape and a not in own}
    return any(
        cell in totals and cell not in walk.targets(statement)
        for statement in (walk.statements(block) if totals else ())
        for cell in walk.cells_in(*walk.expressions(statement))
    )


def _jam(block: Block, copies: Sequence[Names]) -> Block:
    if len(block) > 1 and all(map(_is_product_step, block)):
        # One copy's steps share a factor, which then leaves its register before the next is loaded.
        return tuple(new for names in copies for step in block for new in _statement(step, [names]))
    return tuple(new for statement in block for new in _statement(statement, copies))


def _is_product_step(step: Stmt) -> bool:
    match step:
        case ir.Store(ir.Load(indices=()) as total, ir.Op(args=operands)):
            return total in operands
    return False


def renamed(block: Block, names: Names) -> Block:
    return walk.clone(walk.rewrite_block(block, lambda e: _rename(e, names)))


def _rename(expr: Expr, names: Names) -> Expr:
    if isinstance(expr, ir.Load) and isinstance(array := names.get(expr.array), ir.Array):
        return ir.Load(array, expr.indices)
    value = names.get(expr, expr) if isinstance(expr, ir.Var) else expr
    assert not isinstance(value, ir.Array)
    return value


def _value(expr: Expr, names: Names) -> Expr:
    return walk.rewrite(expr, lambda e: _rename(e, names))


def _statement(statement: Stmt, copies: Sequence[Names]) -> Block:
    own = walk.expressions(statement)
    versions = [tuple(_value(expr, names) for expr in own) for names in copies]
    agree = all(version == versions[0] for version in versions)
    # Any length of a vector loop's first part is right, so the first copy's serves all.
    agree |= any(
        isinstance(e, ir.Op) and e.name == "cells_to_boundary" for e in walk.subexpressions(*own)
    )
    if agree and isinstance(statement, ir.For | ir.If | ir.Let):
        shared = walk.map_expressions(statement, lambda e: _value(e, copies[0]))
        if isinstance(shared, ir.For):
            shared = replace(shared, reductions=_reductions(shared, copies))
        return (walk.map_blocks(shared, lambda inner: _jam(inner, copies)),)
    if isinstance(statement, ir.Let):
        vars = [replace(statement.var) for _ in copies]
        inner = [{**names, statement.var: var} for names, var in zip(copies, vars, strict=True)]
        body = _jam(statement.body, inner)
        for var, (value,) in reversed(list(zip(vars, versions, strict=True))):
            body = (ir.Let(var, value, body),)
        return body
    if isinstance(statement, ir.Local):
        arrays = [{array: _own(array, names) for array in statement.arrays} for names in copies]
        inner = [{**names, **more} for names, more in zip(copies, arrays, strict=True)]  # type: ignore[dict-item]
        declared = tuple(array for more in arrays for array in more.values())
        return (ir.Local(declared, _jam(statement.body, inner)),)
    return tuple(new for names in copies for new in renamed((statement,), names))


def _reductions(loop: ir.For, copies: Sequence[Names]) -> tuple[tuple[ir.Array, str], ...]:
    own = ((names.get(scalar, scalar), how) for scalar, how in loop.reductions for names in copies)
    return tuple(
        dict.fromkeys((scalar, how) for scalar, how in own if isinstance(scalar, ir.Array))
    )


def _own(array: ir.Array, names: Names) -> ir.Array:
    return replace(array, shape=tuple(_value(length, names) for length in array.shape))
