"""If-conversion: computes both sides of a short branch on data, which is hard to predict.

    if x[i] > 0: y[i] = x[i]  ->  let a = x[i], b = w[i] * 2:
    else: y[i] = w[i] * 2           y[i] = blend(x[i] > 0, a, b)

Each side must be cheap, and may read only cells that exist on both paths.
"""

from collections.abc import Callable
from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.costs import operation_cost
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import LAZY
from sureloop.language.types import BOOL
from sureloop.polyhedral.accesses import cells_in, cells_of, is_scalar
from sureloop.polyhedral.affine import is_affine
from sureloop.polyhedral.sets import Points

_COST_LIMIT = 24

Exists = Callable[[ir.Load], bool]


def mark_eager_branches(body: Block, exists: Exists) -> Block:
    """`exists` says which cells may be read whenever the body runs."""
    return tuple(_marked(statement, exists) for statement in body)


def if_convert(block: Block) -> Block:
    """Of the marked branches."""
    return walk.rewrite_statements(block, _as_select)


def always_exists(cell: ir.Load, where: Points) -> bool:
    known = is_affine(*cell.indices, *cell.array.shape)
    return is_scalar(cell.array) or (known and where & cells_of(cell) <= cells_in(cell.array))


def _sides(store: ir.Store) -> list[Expr]:
    return list(walk.subexpressions(*walk.operands(store.value)[1:]))


def _marked(statement: Stmt, exists: Exists) -> Stmt:
    if isinstance(statement, ir.If) and (store := _as_store((statement,))):
        sides = _sides(store)
        is_cheap = sum(map(operation_cost, sides)) <= _COST_LIMIT
        if is_cheap and all(_is_harmless(part, exists) for part in sides):
            return replace(statement, is_eager=True)
    if isinstance(statement, ir.Let | ir.Local):
        return walk.map_blocks(statement, lambda inner: mark_eager_branches(inner, exists))
    return statement


def _as_select(branch: Stmt) -> Block:
    if not (isinstance(branch, ir.If) and branch.is_eager and (store := _as_store((branch,)))):
        return (branch,)
    eager = _eager(replace(store, value=walk.rewrite(store.value, wrapping), origin=branch.origin))
    risks = [_overflows(e) for e in _sides(store) if isinstance(e, ir.Op) and _raises(e)]
    plain = replace(branch, is_eager=False)
    return (ir.If(build.any_of(risks), (plain,), eager),) if risks else eager


def _as_store(block: Block) -> ir.Store | None:
    """If each path is one store to the same cell."""
    match block:
        case (ir.Store() as store,):
            return store
        # Under an affine condition, a buffer would hold only the cells of its own path.
        case (ir.If(condition, then, otherwise),) if not is_affine(condition):
            if walk.has_guard(condition):
                return None
            first, second = _as_store(then), _as_store(otherwise)
            if first and second and first.target == second.target:
                value = ir.Op("select", (condition, first.value, second.value), first.target.type)
                return ir.Store(first.target, value)
    return None


def _raises(op: ir.Op) -> bool:
    return op.guard is not None and op.guard.raises


def _is_harmless(expr: Expr, exists: Exists) -> bool:
    """Whether it may be evaluated on a path where the source does not."""
    if isinstance(expr, ir.Load):
        return exists(expr)
    return not isinstance(expr, ir.Op) or not _raises(expr) or expr.name in ("add", "sub", "mul")


def wrapping(expr: Expr) -> Expr:
    """What was proved not to overflow was proved only on its own path."""
    if (
        isinstance(expr, ir.Op)
        and expr.type.kind == "i"
        and expr.name in ("add", "sub", "mul", "neg")
    ):
        return replace(expr, guard=build.WRAPS)
    return expr


def _overflows(op: ir.Op) -> Expr:
    return ir.Op(f"{op.name}_overflows", tuple(walk.rewrite(a, wrapping) for a in op.args), BOOL)


def _eager(store: ir.Store) -> Block:
    names: dict[ir.Var, Expr] = {}

    def name_sides(expr: Expr) -> Expr:
        if not isinstance(expr, ir.Op) or expr.name not in LAZY:
            return expr
        own = {ir.Var("side", side.type): side for side in expr.args[1:]}
        names.update(own)
        name = expr.name if expr.type.is_bool else "blend"
        return replace(expr, name=name, args=(expr.args[0], *own))

    block: Block = (replace(store, value=walk.rewrite(store.value, name_sides)),)
    for var, side in reversed(names.items()):
        block = (ir.Let(var, side, block),)
    return block
