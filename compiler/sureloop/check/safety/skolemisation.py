"""Turns `assert all(...)` into an assert on scalars, by following its cells for one unknown index.

    for i: p[i] = n - 1 - i                   ->  for i:
    assert all(p[i] < n for i in range(n))          if i == g: cell = n - 1 - i
                                                    p[i] = n - 1 - i
                                                  assert not 0 <= g < n or cell < n

What is proved for the argument `g`, of which nothing is known, holds for every index.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sureloop.check.safety.universals import Universal, without_steps
from sureloop.ir import build, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import COMPARISONS
from sureloop.polyhedral.affine import if_it_passes

_CELL_LIMIT, _STORE_LIMIT = 4, 8
_LOGIC = {"and": "both", "or": "either", "both": "both", "either": "either", "not": "not"}
_EXACT = ("add", "sub", "mul", "neg", "min", "max", "floordiv", "mod")


def skolemised(function: ir.Function, claim: Universal) -> tuple[ir.Function, list[Expr]] | None:
    """Also returns guesses at the invariants that the assert needs."""
    lets = {s.var: s.value for s in walk.statements(function.body) if isinstance(s, ir.Let)}
    unknown: dict[ir.Var, ir.Var] = {var: ir.Var(f"any {var.name}") for var in claim.variables}
    fixed = {*function.sizes, *function.scalars, *unknown.values()}

    def resolved(expr: Expr) -> Expr:
        def named(part: Expr) -> Expr:
            value = lets.get(part) if isinstance(part, ir.Var) else None
            return resolved(value) if value and not any(c.indices for c in _loads(value)) else part

        return walk.rewrite(if_it_passes(expr), named)

    places = {cell: walk.substitute(resolved(cell), unknown) for cell in claim.cells}
    ghosts = {
        cell: _Ghost(place)
        for cell, place in places.items()
        if isinstance(place, ir.Load) and _is_steady(place, fixed)
    }
    if len(ghosts) > _CELL_LIMIT or any(
        e.type.is_float for e in walk.subexpressions(claim.condition)
    ):
        return None
    condition = walk.rewrite(claim.condition, lambda e: ghosts[e].scalar if e in ghosts else e)
    within, condition = (walk.substitute(expr, unknown) for expr in (claim.within, condition))
    check = replace(claim.check, condition=build.any_of([build.negate(within), condition]))

    def followed(statement: Stmt) -> Stmt:
        if statement is claim.check:
            return check
        return _following(statement, own, followed)

    own = list(ghosts.values())
    start = (step for ghost in own if ghost.cell.array in function.arrays for step in ghost.read())
    body = (
        *(step for ghost in own for step in ghost.forgotten()),
        *start,
        *map(followed, without_steps(function.body, [claim])),
    )
    body = (ir.Local(tuple(ghost.scalar.array for ghost in own), body),)
    scalars = *function.scalars, *unknown.values()
    stores = [s.target for s in walk.statements(function.body) if isinstance(s, ir.Store)]
    guesses = _guesses(own, list(map(resolved, stores)), resolved(within), resolved(condition))
    return replace(function, scalars=scalars, body=body), list(dict.fromkeys(guesses))


def _loads(expr: Expr) -> list[ir.Load]:
    return [part for part in walk.subexpressions(expr) if isinstance(part, ir.Load)]


def _is_steady(cell: ir.Load, fixed: set[ir.Var]) -> bool:
    is_plain = not walk.reads_memory(*cell.indices) and not walk.has_guard(*cell.indices)
    return is_plain and not cell.array.field and fixed.issuperset(walk.variables(cell))


class _Ghost:
    """`scalar` always holds what `cell` does, if that exists."""

    def __init__(self, cell: ir.Load) -> None:
        self.cell, self.scalar = cell, ir.Load(ir.Array(cell.array.name, cell.type))

    def forgotten(self) -> Block:
        anything = ir.Array("anything", self.cell.type)
        return (ir.Local((anything,), (ir.Store(self.scalar, ir.Load(anything)),)),)

    def read(self) -> Block:
        axes = zip(self.cell.indices, self.cell.array.shape, strict=True)
        tests = (t for i, n in axes for t in (build.compare("le", 0, i), build.compare("lt", i, n)))
        return (ir.If(build.all_of(tests), (ir.Store(self.scalar, self.cell),)),)

    def is_at(self, other: ir.Load) -> Expr:
        pairs = zip(other.indices, self.cell.indices, strict=True)
        return build.all_of(build.compare("eq", *pair) for pair in pairs)


def _following(statement: Stmt, ghosts: list[_Ghost], inside: Callable[[Stmt], Stmt]) -> Stmt:
    statement = walk.map_blocks(statement, lambda block: tuple(map(inside, block)))
    if fresh := [ghost for ghost in ghosts if ghost.cell.array in walk.declared_by(statement)]:
        steps = tuple(step for ghost in fresh for step in ghost.forgotten())
        statement = walk.map_blocks(statement, lambda block: steps + block)
    written = {cell.array for cell in walk.targets(statement)}
    if not (changed := [ghost for ghost in ghosts if ghost.cell.array in written]):
        return statement
    if not isinstance(statement, ir.Store):
        return ir.Local((), (statement, *(s for g in changed for s in g.forgotten() + g.read())))

    def through_ghosts(expr: Expr) -> Expr:
        value = expr
        for ghost in ghosts:
            if isinstance(expr, ir.Load) and ghost.cell.array is expr.array:
                value = ir.Op("select", (ghost.is_at(expr), ghost.scalar, value), expr.type)
        return value

    new = ir.Var("new", statement.value.type)
    updates = (ir.If(g.is_at(statement.target), (ir.Store(g.scalar, new),)) for g in changed)
    value = walk.rewrite(statement.value, through_ghosts)
    return ir.Let(new, value, (*updates, replace(statement, value=new)))


def _guesses(
    ghosts: list[_Ghost], stores: list[Expr], within: Expr, condition: Expr
) -> Iterator[Expr]:
    """That it holds, or does so of the cells on one side of the next to be stored."""
    premises: list[Expr] = [build.TRUE]
    for ghost in ghosts:
        own = [s for s in stores if isinstance(s, ir.Load) and s.array is ghost.cell.array]
        for store in own[:_STORE_LIMIT]:
            same: list[Expr] = []
            for pair in zip(ghost.cell.indices, store.indices, strict=True):
                premises += (build.all_of([*same, build.compare(n, *pair)]) for n in ("lt", "gt"))
                same.append(build.compare("eq", *pair))
    for premise in premises:
        guess = build.any_of([build.negate(build.all_of([within, premise])), condition])
        yield from filter(None, [_as_term(guess)])


def _as_term(expr: Expr) -> Expr | None:
    """In unbounded integers."""
    if isinstance(expr, ir.Const):
        return expr if expr.type.is_bool else build.integer(int(expr.value))
    if not isinstance(expr, ir.Op):
        return None if walk.operands(expr) else expr
    args = tuple(filter(None, map(_as_term, expr.args)))
    if len(args) < len(expr.args):
        return None
    if expr.name == "cast" and expr.args[0].type.is_bool == expr.type.is_bool:
        is_wider = intervals.contains(*map(intervals.range_of, (expr.type, expr.args[0].type)))
        return args[0] if is_wider else None
    if expr.type.is_bool:
        is_known = expr.name in _LOGIC or (expr.name in COMPARISONS and args[0].type.is_integer)
        return ir.Op(_LOGIC.get(expr.name, expr.name), args, build.TRUE.type) if is_known else None
    return build.op(expr.name, *args) if expr.name in _EXACT and expr.type.kind == "i" else None
