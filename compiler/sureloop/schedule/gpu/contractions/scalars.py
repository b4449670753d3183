"""Small rewrites of a block's scalars, which lay bare what a contraction's step computes."""

from collections.abc import Mapping

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt

_INLINED_NODE_LIMIT = 64
_CHEAP = ("add", "sub", "mul", "neg", "cast", "decode_f16", "decode_bf16")


def opened(block: Block, scalars: list[ir.Array]) -> Block:
    """Without the scopes at its top, whose scalars join the list."""
    flat: list[Stmt] = []
    for statement in block:
        match statement:
            case ir.Local(arrays, body) if not any(array.shape for array in arrays):
                scalars += arrays
                flat += opened(body, scalars)
            case ir.Let(var, value, body):
                cell = ir.Load(ir.Array(var.name, var.type))
                scalars.append(cell.array)
                body = walk.substitute_block(body, {var: cell})
                flat += ir.Store(cell, value), *opened(body, scalars)
            case _:
                flat.append(statement)
    return tuple(flat)


def replaced(block: Block, values: Mapping[Expr, Expr]) -> Block:
    return walk.rewrite_block(block, lambda e: values.get(e, e) if isinstance(e, ir.Load) else e)


def can_fail(block: Block) -> bool:
    return any(isinstance(s, ir.Check) for s in walk.statements(block)) or any(
        isinstance(e, ir.Op) and e.guard and e.guard.raises for e in walk.all_expressions(block)
    )


def inlined(block: Block) -> Block:
    """Puts its value in the place of each scalar that is set once, from what never changes."""
    written = set(walk.written_arrays(block))

    def is_steady(value: Expr) -> bool:
        use = (ir.If(value, ()),)
        reads = {cell.array for cell in walk.cells(use)}
        return walk.size(value) <= _INLINED_NODE_LIMIT and not reads & written and not can_fail(use)

    def inline(scope: Stmt) -> Block:
        if not isinstance(scope, ir.Local | ir.Let):
            return (scope,)
        scalars: list[ir.Array] = []
        kept: Block = ()
        rest = opened((scope,), scalars)
        while rest:
            first, rest = rest[0], rest[1:]
            if (
                isinstance(first, ir.Store)
                and first.target.array in scalars
                and first.target not in walk.cells(kept)
                and first.target.array not in walk.written_arrays(rest)
                and is_steady(first.value)
            ):
                scalars.remove(first.target.array)
                rest = replaced(rest, {first.target: first.value})
            else:
                kept += (first,)
        return (ir.Local(tuple(scalars), kept),) if scalars else kept

    return walk.rewrite_statements(block, inline)


def with_factors_inside(block: Block) -> Block:
    """Moves `s = alpha * a[i, p]` into the loop after it, so that the nest can be reordered."""

    def move(scope: Stmt) -> Block:
        match scope:
            case ir.Local((scalar,), (ir.Store(ir.Load(target), value), ir.For() as loop)):
                parts = list(walk.subexpressions(value))
                is_factor = any(isinstance(e, ir.Load) and len(e.indices) > 1 for e in parts)
                is_cheap = all(e.name in _CHEAP for e in parts if isinstance(e, ir.Op))
                is_last = target is scalar and not walk.contains_loop(loop.body)
                if is_factor and is_cheap and is_last and _adds_to_cells(loop.body):
                    return inlined((scope,))
        return (scope,)

    return walk.rewrite_statements(block, move)


def _adds_to_cells(block: Block) -> bool:
    match block:
        case (ir.Store(cell, value),):
            return len(cell.indices) > 1 and cell in walk.operands(value)
    return False
