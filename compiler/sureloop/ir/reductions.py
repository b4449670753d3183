"""How the partial results of a reduction start, and how they join."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import Type

# `first_minimum` is np.argmin's: a NaN wins, and of two zeros the first.
_FIRST = {"first_minimum": "lt", "first_maximum": "gt"}
ASSOCIATIVE = ("add", "mul", "min", "max", "minimum", "maximum", "and", "or", "xor", *_FIRST)


def starting_value(scalar: ir.Array, combine: str) -> Expr:
    """Where counting it twice does no harm, each partial result starts from the value so far."""
    if combine not in ("add", "mul", "xor"):
        return ir.Load(scalar)
    return identity(combine, scalar.type)


def identity(combine: str, type: Type) -> Expr:
    """Folding it in changes nothing."""
    is_least, is_most = "min" in combine, "max" in combine
    if type.is_float:
        value = (
            math.inf if is_least else -math.inf if is_most else 1.0 if combine == "mul" else -0.0
        )
        return ir.Const(value, type)
    ones = -1 if type.kind == "i" else type.highest
    whole = {"and": ones, "mul": 1}.get(combine, 0)
    whole = type.highest if is_least else type.lowest if is_most else whole
    return ir.Const(bool(whole) if type.is_bool else whole, type)


def joined(combine: str, left: Expr, right: Expr) -> Expr:
    """A partial sum may wrap, although the whole does not."""
    if order := _FIRST.get(combine):
        wins = build.any_of([build.compare(order, right, left), build.compare("ne", right, right)])
        return ir.Op("select", (wins, right, left), left.type)
    return ir.Op(combine, (left, right), left.type, build.WRAPS if left.type.kind == "i" else None)


class Partials(NamedTuple):
    """A task `starts` its `own` scalars, folds into them, and `saves` them in `arrays`."""

    own: dict[ir.Array, ir.Array]
    arrays: tuple[ir.Array, ...]
    starts: Block
    saves: Block
    joins: Block

    def task(self, loop: ir.For) -> Block:
        folding = walk.replace_arrays((loop,), self.own)
        return (ir.Local(tuple(self.own.values()), (*self.starts, *folding, *self.saves)),)


def partials(
    reductions: Sequence[tuple[ir.Array, str]],
    shape: tuple[Expr, ...],
    saved_at: tuple[Expr, ...],
    joined_from: tuple[Expr, ...],
    reads_scalar: bool = True,
) -> Partials:
    """Unless it `reads_scalar`, a task may run before the scalar has a value."""
    own, arrays, starts, saves, joins = {}, [], [], [], []
    for scalar, combine in reductions:
        own[scalar] = ir.Array(scalar.name, scalar.type, is_pairwise=scalar.is_pairwise)
        arrays.append(parts := ir.Array(f"{scalar.name}_parts", scalar.type, shape))
        first = starting_value(scalar, combine) if reads_scalar else identity(combine, scalar.type)
        starts.append(ir.Store(ir.Load(own[scalar]), first))
        saves.append(ir.Store(ir.Load(parts, saved_at), ir.Load(own[scalar])))
        total = joined(combine, ir.Load(scalar), ir.Load(parts, joined_from))
        joins.append(ir.Store(ir.Load(scalar), total))
    return Partials(own, tuple(arrays), tuple(starts), tuple(saves), tuple(joins))
