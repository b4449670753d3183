"""Reads an if-converted store as the branch that it was, after a look at each cell that it loads.

    let a = x[i], b = w[i]:       ->  prefetch x[i], w[i]
      y[i] = blend(c, a, b)           if c: y[i] = x[i]
                                      else: y[i] = w[i]

So Lean checks that both sides exist on either path, and that each side is the source's.
"""

from dataclasses import replace

from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt


def as_branches(scheduled: Block, source: Block) -> Block:
    branches = {
        s.origin.number: s for s in walk.statements(source) if isinstance(s, ir.If) and s.origin
    }

    def restored(statement: Stmt) -> Block:
        match statement:
            case ir.If(then=(ir.If() as plain,), otherwise=(_, *_), origin=None) if plain.origin:
                # Where a step overflows the branch runs as it was, and no other value differs.
                if any(_tests_overflow(part) for part in walk.subexpressions(statement.condition)):
                    return (plain,)
        store = _inlined(statement)
        if not store or not store.origin or not (branch := branches.get(store.origin.number)):
            return (
                walk.map_blocks(
                    statement, lambda inner: tuple(n for s in inner for n in restored(s))
                ),
            )
        looks = map(ir.Prefetch, dict.fromkeys(walk.cells((store,))))
        return *looks, _as_branch(store, store.value, branch)

    return tuple(new for statement in scheduled for new in restored(statement))


def _tests_overflow(expr: Expr) -> bool:
    return isinstance(expr, ir.Op) and expr.name.endswith("_overflows")


def _inlined(statement: Stmt) -> ir.Store | None:
    if isinstance(statement, ir.Store):
        return replace(statement, value=walk.rewrite(statement.value, _as_written))
    if isinstance(statement, ir.Let) and not statement.origin and len(statement.body) == 1:
        return _inlined(walk.substitute_block(statement.body, {statement.var: statement.value})[0])
    return None


def _as_written(expr: Expr) -> Expr:
    """What wraps on the side that is not taken was proved not to on the side that is."""
    if isinstance(expr, ir.Op) and expr.guard is build.WRAPS:
        return replace(expr, guard=None)
    return (
        replace(expr, name="select") if isinstance(expr, ir.Op) and expr.name == "blend" else expr
    )


def _as_branch(store: ir.Store, value: Expr, shape: Stmt) -> Stmt:
    """The source's statement only says how deep to go, and gives the origins' numbers."""
    own = origins.origin_of(shape)
    assert own and store.origin
    origin = replace(store.origin, number=own.number)
    match shape, value:
        case ir.If(_, (then,), (otherwise,)), ir.Op("select", (test, chosen, other)):
            sides = (_as_branch(store, chosen, then),), (_as_branch(store, other, otherwise),)
            return ir.If(test, *sides, origin=origin)
    return ir.Store(store.target, value, origin=origin)
