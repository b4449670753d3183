"""Moves the loads of a thread's iterations ahead of their work."""

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr


def cells_of_sum(body: Block) -> list[ir.Load]:
    """If it is one step of a sum that cannot fail: the cells that it surely reads."""
    match body:
        case (ir.Store(ir.Load(_, ()) as total, value),) if not walk.has_guard(value):
            certain = walk.certain_loads(value)
            cells = [c for c in dict.fromkeys(walk.cells_in(value)) if c in certain and c.indices]
            return [] if total in walk.subexpressions(*cells) else cells
    return []


def loading_first(loop: ir.For, indices: list[Expr]) -> Block:
    """A sum's last steps, whose loads overlap. One past the end loads the last one's cells."""
    (store,), cells = loop.body, cells_of_sum(loop.body)
    assert isinstance(store, ir.Store)
    values, steps = dict[ir.Var, Expr](), []
    for index in indices:
        names = {cell: ir.Var(f"{cell.array.name}_cell", cell.type) for cell in cells}
        nearest = {loop.index: build.op("min", index, build.subtract(loop.stop, 1))}
        values |= {name: walk.substitute(cell, nearest) for cell, name in names.items()}
        value = walk.substitute(_named(store.value, names), {loop.index: index})
        steps.append(ir.If(build.compare("lt", index, loop.stop), (ir.Store(store.target, value),)))
    used = set(walk.all_expressions(steps))
    body = build.with_values({var: values[var] for var in values if var in used}, tuple(steps))
    return (ir.If(build.compare("lt", indices[0], loop.stop), body),)


def _named(expr: Expr, names: dict[ir.Load, ir.Var]) -> Expr:
    if isinstance(expr, ir.Load) and expr in names:
        return names[expr]
    return walk.with_operands(expr, tuple(_named(part, names) for part in walk.operands(expr)))
