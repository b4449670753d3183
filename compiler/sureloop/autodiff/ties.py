"""Shares the derivative of a minimum or maximum equally among the operands that tie.

Halving it at each step of a running maximum would favour the last. So each cell that holds one
gets a count of the terms that have tied in it, and a new term takes its part of the whole.

    top = max(top, x)

    count = (count if top == max(top, x) else 0) + (1 if x == max(top, x) else 0)
    share = 1 / count if x == max(top, x) else 0
    top = with_surrogate(max(top, x), (1 - share) * top + share * x)

`extremes.py` has a quicker way for the plainest loops.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial, reduce

from sureloop.autodiff.activity import Carrier
from sureloop.autodiff.overwrites import Spot, spots
from sureloop.autodiff.seeds import SEEDS_MUL
from sureloop.autodiff.surrogates import with_surrogate
from sureloop.autodiff.values import bare, is_real, number
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt

# When the first operand beats the second.
EXTREMES = {"min": "lt", "minimum": "lt", "max": "gt", "maximum": "gt"}
_PYTHONS = ("min", "max")


def candidates(op: ir.Op) -> list[Expr]:
    """Python's two take any number of arguments, and come as nested pairs."""
    return [
        each
        for arg in op.args
        for each in (
            candidates(arg)
            if isinstance(arg, ir.Op) and arg.name == op.name and op.name in _PYTHONS
            else [arg]
        )
    ]


def is_identity(start: Expr) -> bool:
    """An infinite constant only starts a search, and is none of its terms."""
    return isinstance(start, ir.Const) and math.isinf(start.value)


def shares(name: str, values: Sequence[Expr], adjoint: Expr) -> list[Expr]:
    """Each candidate's part of the adjoint."""
    type = adjoint.type
    zero, half, one = (number(value, type) for value in (0, 0.5, 1))
    if len(values) == 2:
        first, second = values
        losses = [build.compare(EXTREMES[name], *pair) for pair in (values[::-1], values)]
        if name in _PYTHONS:  # which keep the first, if either is NaN
            losses[1] = build.negate(build.compare(EXTREMES[name][0] + "e", second, first))
        part = _op("mul", adjoint, _select(build.compare("eq", first, second), half, one))
        return [_select(loss, zero, part) for loss in losses]
    best = reduce(lambda a, b: _op(name, a, b), values)
    wins = [build.compare("eq", value, best) for value in values]
    part = _op("div", adjoint, _sum([_select(win, one, zero) for win in wins]))
    return [_select(win, part, zero) for win in wins]


def with_tie_counts(block: Block, active: Collection[Carrier]) -> Block:
    block = walk.rewrite_statements(block, partial(_as_branch, active))
    return walk.rewrite_statements(block, partial(_declaration, active))


def _as_branch(active: Collection[Carrier], store: Stmt) -> Block:
    """Brings out a step that is taken on a condition, as all but the first of `max(items)` are."""
    match store:
        case ir.Store(target, ir.Op("select", (test, *sides))) if target.array in active:
            then, otherwise = (_as_branch(active, ir.Store(target, side)) for side in sides)
            if any(map(_previous, walk.statements(then + otherwise))):
                return (ir.If(test, then, otherwise),)
    return (store,)


def _declaration(active: Collection[Carrier], local: Stmt) -> Block:
    if not isinstance(local, ir.Local):
        return (local,)
    arrays, body = list(local.arrays), local.body
    steps = [(s, spot) for s, spot in spots(body, Spot()) if _previous(s)]
    for array in (array for array in local.arrays if array in active):
        own = [(s, at) for s, at in steps if isinstance(s, ir.Store) and s.target.array is array]
        if len(own) > 1 or any(_repeats(*step) for step in own):
            arrays.append(counts := replace(array, name="ties", is_artificial=True))
            body = _counting(body, array, counts, arrays)
    return (ir.Local(tuple(arrays), body),)


def _previous(store: Stmt) -> ir.Load | None:
    """The extreme so far, if this is a step of a running one. A constant bound is only a clamp."""
    if not isinstance(store, ir.Store) or not isinstance(op := store.value, ir.Op):
        return None
    if op.name not in EXTREMES or not is_real(op):
        return None
    terms = [term for term in candidates(op) if not isinstance(term, ir.Const)]
    own = [t for t in terms if isinstance(t, ir.Load) and t.array is store.target.array]
    return own[0] if len(own) == 1 < len(terms) else None


def _repeats(store: ir.Store, spot: Spot) -> bool:
    """Whether a step may build on another."""
    previous, indices = _previous(store), set(map(bare, store.target.indices))
    assert previous
    return bare(previous) != bare(store.target) or any(
        loop.index not in indices for loop in spot.loops
    )


def _counting(block: Block, array: ir.Array, counts: ir.Array, declared: list[ir.Array]) -> Block:
    def count(store: Stmt) -> Block:
        if not isinstance(store, ir.Store) or store.target.array is not array:
            return (store,)
        if previous := _previous(store):
            return _step(store, previous, counts, declared)
        cell, value = replace(store.target, array=counts), store.value
        if isinstance(value, ir.Load) and value.array is array:
            return ir.Store(cell, replace(value, array=counts)), store
        return ir.Store(cell, number(not is_identity(value), array.type)), store

    return walk.rewrite_statements(block, count)


def _step(store: ir.Store, previous: ir.Load, counts: ir.Array, declared: list[ir.Array]) -> Block:
    """The shares are `declared` with the array, so they are taped and not computed again."""
    op, type = store.value, store.target.type
    assert isinstance(op, ir.Op)
    zero, one, terms = number(0, type), number(1, type), candidates(op)
    others = [term for term in terms if term != previous]
    cells = {term: ir.Load(ir.Array("term", type, is_artificial=True)) for term in others}
    held = [cells[term] for term in others]
    parts = [ir.Load(ir.Array("share", type, is_artificial=True)) for _ in others]
    declared += [part.array for part in parts]
    operands: list[Expr] = [cells.get(term, term) for term in terms]
    best = reduce(lambda a, b: replace(op, args=(a, b)), operands)

    def if_best(term: Expr, value: Expr) -> Expr:
        return _select(build.compare("eq", term, best), value, zero)

    total, earlier = replace(store.target, array=counts), replace(previous, array=counts)
    weighed = zip([_op("sub", one, _sum(parts)), *parts], [previous, *held], strict=True)
    body = (
        *(ir.Store(cell, term) for term, cell in cells.items()),
        ir.Store(total, _sum([if_best(previous, earlier), *(if_best(x, one) for x in held)])),
        *map(ir.Store, parts, (if_best(x, _op("div", one, total)) for x in held)),
        ir.Store(store.target, with_surrogate(best, _sum([_op(SEEDS_MUL, *p) for p in weighed]))),
    )
    return (ir.Local(tuple(cell.array for cell in cells.values()), body),)


def _op(name: str, first: Expr, second: Expr) -> Expr:
    return ir.Op(name, (first, second), first.type)


def _select(test: Expr, chosen: Expr, other: Expr) -> Expr:
    return ir.Op("select", (test, chosen, other), chosen.type)


def _sum(terms: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: _op("add", a, b), terms)
