"""Turns a loop's updates of cells that its data choose into atomics, where no order can matter.

    for i: bins[k[i]] = bins[k[i]] + 1  ->  for i: atomic_add(bins[k[i]], 1)

This comes before scheduling: atomics that commute have no dependences, so their loops are free.
"""

from dataclasses import replace

from sureloop.ir import build, cooperative, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import only_commutes
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.affine import if_it_passes, is_affine
from sureloop.schedule.gpu.steps import as_extreme, same

_ATOMICS = {
    **{name: name for name in ("add", "minimum", "maximum", "and", "or", "xor")},
    **{"sub": "add", "min": "minimum", "max": "maximum"},
}


def scatter_with_atomics(block: Block) -> Block:
    done: list[Stmt] = []
    for statement in block:
        if cooperative.is_region(statement):
            done.append(statement)
        elif cooperative.is_cooperative((statement,)):
            done.append(walk.map_blocks(statement, scatter_with_atomics))
        else:
            done += walk.rewrite_statements((statement,), _loop)
    return tuple(done)


def _loop(loop: Stmt) -> Block:
    if not isinstance(loop, ir.For) or loop.tag.mode is not ir.Mode.SERIAL:
        return (loop,)
    body = loop.body
    for array in walk.written_arrays(body):
        if array not in walk.declared_arrays(body) and _is_scattered(loop, array):
            changed = _with_atomics(body, array)
            body = changed if only_commutes(changed, array) else body
    return (replace(loop, body=body),)


def _is_scattered(loop: ir.For, array: ir.Array) -> bool:
    """Whether iterations may meet in cells that no set describes."""
    places = [c.indices for c in walk.cells(loop.body) if c.array is array]
    axes = [set(map(if_it_passes, axis)) for axis in zip(*places, strict=True)]
    named = {s.var for s in walk.statements(loop.body) if isinstance(s, ir.Let)}
    indices = [index for axis in axes for index in axis]
    is_opaque = not is_affine(*indices) or not named.isdisjoint(walk.variables(*indices))
    return is_opaque and {loop.index} not in axes


def _with_atomics(block: Block, array: ir.Array) -> Block:
    done: list[Stmt] = []
    for statement in block:
        step: Stmt | None = statement
        if isinstance(statement, ir.If) and len(statement.then) == 1:
            step = as_extreme(statement, statement.then[0])
        if isinstance(step, ir.Store) and step.target.array is array and (made := _atomic(step)):
            done.append(made)
        else:
            done.append(walk.map_blocks(statement, lambda inner: _with_atomics(inner, array)))
    return tuple(done)


def _atomic(store: ir.Store) -> Stmt | None:
    cell, value = store.target, store.value
    if isinstance(value, ir.Const):
        return ir.Atomic("exchange", cell, (value,), origin=store.origin)
    if not isinstance(value, ir.Op) or value.name not in _ATOMICS or cell.type.is_bool:
        return None
    skips_nan = cell.type.is_float and value.name in ("min", "max")
    old, term = value.args
    if not same(old, cell) and value.name != "sub" and not skips_nan:
        old, term = term, old
    if not same(old, cell):
        return None
    guard = value.guard if value.guard and value.guard.raises else None
    if value.name == "sub" and not (term := _negated(term, bool(guard))):  # type: ignore[assignment]
        return None
    atomic = ir.Atomic(_ATOMICS[value.name], cell, (term,), guard=guard, origin=store.origin)
    if not skips_nan:
        return atomic
    # Python keeps the first of two zeros, so only a loose one may swap. A failing index must fail.
    if not value.loose:
        return None
    number = ir.Var("term", term.type)
    never = ir.Const(float("inf") if value.name == "min" else float("-inf"), term.type)
    kept = ir.Op("select", (build.compare("eq", number, number), number, never), term.type)
    return ir.Let(number, term, (replace(atomic, operands=(kept,)),))


def _negated(term: Expr, must_fit: bool) -> Expr | None:
    if term.type.is_float:
        return None
    if not must_fit:
        return ir.Op("neg", (term,), term.type, build.WRAPS if term.type.kind == "i" else None)
    least, _ = intervals.interval(term, lambda var: intervals.range_of(var.type))
    return ir.Op("neg", (term,), term.type) if least > term.type.lowest else None
