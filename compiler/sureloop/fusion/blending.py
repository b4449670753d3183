"""Turns a store through a mask into a store of every cell, since masked stores are slow.

    if m[i]: t[i] = v    becomes    t[i] = v if m[i] else t[i]

Only in arrays that the kernel fills. Another thread may be writing an argument's other cells.
"""

from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.annotations import Intent
from sureloop.polyhedral.affine import is_affine


def blend_masked_stores(block: Block) -> Block:
    return walk.rewrite_statements(block, _blended)


def _blended(loop: Stmt) -> Block:
    if not isinstance(loop, ir.For) or not loop.operation:
        return (loop,)
    return (replace(loop, body=tuple(map(_in_body, loop.body))),)


def _in_body(statement: Stmt) -> Stmt:
    if isinstance(statement, ir.Local):
        return replace(statement, body=tuple(map(_in_body, statement.body)))
    if not isinstance(statement, ir.If) or statement.otherwise or not _is_harmless(statement):
        return statement
    holds = ir.Load(ir.Array("holds", statement.condition.type))

    def blend(store: Stmt) -> Block:
        if not isinstance(store, ir.Store) or not store.target.indices:
            return (store,)
        chosen = ir.Op("select", (holds, store.value, store.target), store.target.type)
        return (replace(store, value=chosen),)

    body = walk.rewrite_statements(statement.then, blend)
    test = ir.Store(holds, statement.condition, origin=statement.origin)
    return ir.Local((holds.array,), (test, *body))


def _is_harmless(branch: ir.If) -> bool:
    """Whether no proof about its body can have used its condition."""
    body, private = branch.then, walk.declared_arrays(branch.then)
    if not all(isinstance(part, ir.Store | ir.Local) for part in walk.statements(body)):
        return False
    written = walk.written_arrays(body)
    if any(array.intent is Intent.INOUT or array.shared or array.layout for array in written):
        return False
    if not all(array.shape or array in private for array in written):
        return False
    indices = [index for cell in walk.cells(body) for index in cell.indices]
    values = [
        part
        for s in walk.statements(body)
        if isinstance(s, ir.Store)
        for part in _outside_indices(s.value)
    ]
    tested = _outside_indices(branch.condition)
    return (
        is_affine(*indices)
        and not any(isinstance(e, ir.Op) and (e.guard or _may_overflow(e)) for e in values)
        and set(walk.variables(*indices)).isdisjoint(tested)
        and all(e.indices or e.type.is_float for e in tested if isinstance(e, ir.Load))
        and walk.reads_memory(branch.condition)
    )


def _may_overflow(op: ir.Op) -> bool:
    is_exact = op.name in ("select", "min", "max", "minimum", "maximum", "and", "or", "xor")
    is_cast = op.name == "cast" and not op.args[0].type.is_float
    return op.type.is_integer and not is_exact and not is_cast


def _outside_indices(expr: Expr) -> list[Expr]:
    inner = expr.args if isinstance(expr, ir.Op) else ()
    return [expr, *(part for arg in inner for part in _outside_indices(arg))]
