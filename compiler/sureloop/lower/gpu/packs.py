"""Runs independent iterations in one thread, loads first, and widens accesses to neighbours.

y[i] = x[i] * 2  ->  v = one 16-byte load of x[i:i + 4]
... up to i + 3      one 16-byte store of v * 2 to y[i:i + 4]
"""

from collections.abc import Mapping, Sequence
from functools import partial

from sureloop.check.gpu.packs import Result, validate_widening
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.build import with_values
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.lower.unroll_and_jam import jam
from sureloop.rewrites.proposals import first_accepted
from sureloop.schedule.gpu.packs import InRun, is_in_run, propose_widening


def together(body: Block, points: Sequence[Mapping[ir.Var, Expr]]) -> Block:
    """The copies share nothing but the scalars that they reduce."""
    named = walk.rewrite_statements(walk.clone(body), partial(_with_named_cells, points))
    return jam(named, [dict(point.items()) for point in points])


def _with_named_cells(points: Sequence[Mapping[ir.Var, Expr]], store: Stmt) -> Block:
    """Jammed, every copy then loads before any stores, and the stores stand in a row."""
    if not isinstance(store, ir.Store):
        return (store,)
    certain, names = walk.certain_loads(store.value), dict[Expr, ir.Var]()
    values: dict[ir.Var, Expr] = {}

    def named(expr: Expr) -> Expr:
        if expr not in names:
            inner = walk.with_operands(expr, tuple(map(named, walk.operands(expr))))
            if not (isinstance(expr, ir.Load) and expr.indices and expr in certain):
                return inner
            kind = InRun if is_in_run(expr, points) else ir.Var
            names[expr] = kind(f"{expr.array.name}_cell", expr.type)
            values[names[expr]] = inner
        return names[expr]

    value = named(store.value)
    if store.target.indices:
        values[result := Result(f"{store.target.array.name}_new", store.target.type)] = value
        value = result
    return with_values(values, (ir.Store(store.target, value),))


def widen_accesses(block: Block) -> Block:
    def widen(body: Block) -> Block:
        found = first_accepted("a pack", [propose_widening(body)], partial(validate_widening, body))
        return found[0] if found else body

    return walk.rewrite_statements(
        block, lambda s: (walk.map_blocks(s, widen) if isinstance(s, ir.Launch) else s,)
    )
