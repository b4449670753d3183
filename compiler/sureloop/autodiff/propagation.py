"""The chain rule for one store."""

from collections.abc import Collection
from dataclasses import replace

from sureloop.autodiff.activity import Carrier
from sureloop.autodiff.rules import PASSING, RULES, Term, carriers
from sureloop.autodiff.surrogates import WITH_SURROGATE
from sureloop.autodiff.ties import EXTREMES, candidates, shares
from sureloop.autodiff.values import STANDS_FOR, bare, number, value_of
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr

_REPEATED_NODE_LIMIT = 3


class Propagator:
    """The results are stores to `sinks`, whose adjoint is 1."""

    def __init__(
        self,
        adjoints: dict[Carrier, ir.Array],
        active: Collection[Carrier],
        sinks: Collection[ir.Array],
        is_fast: bool,
    ) -> None:
        self.adjoints, self.active, self.sinks, self.is_fast = adjoints, active, sinks, is_fast
        self.loose = is_fast

    def adjoint_of(self, array: ir.Array) -> ir.Array:
        fresh = replace(array, name=f"d_{array.name}", is_pairwise=False)
        return self.adjoints.setdefault(array, fresh)

    def reversed(self, store: ir.Store) -> Block:
        target, value = store.target, store.value
        operations = (e for e in walk.subexpressions(value) if isinstance(e, ir.Op))
        self.loose = self.is_fast or any(op.loose for op in operations)
        if target.array in self.sinks:
            return self._into(value, number(1, value.type))
        cell, held = self._cell(target), _scalar(target)
        clearing: Block = (ir.Store(cell, number(0, cell.type)),)
        if (term := _added(value, bare(target))) is not None:
            value, clearing = term, ()
        body = ir.Store(held, cell), *clearing, *self._into(value, held)
        return (ir.Local((held.array,), body),)

    def _cell(self, expr: ir.Load | ir.Var) -> ir.Load:
        if isinstance(expr, ir.Var):
            return ir.Load(self.adjoints[expr])
        indices = tuple(map(value_of, expr.indices))
        return ir.Load(self.adjoint_of(expr.array), indices, expr.position)

    def _is_active(self, expr: Expr) -> bool:
        return any(carrier in self.active for carrier in carriers(expr))

    def _into(self, expr: Expr, adjoint: Expr, result: Expr | None = None) -> Block:
        """Adds to the adjoint of each cell that the expression reads."""
        if not self._is_active(expr) or isinstance(expr, ir.Const):
            return ()
        if adjoint.type.strong != expr.type.strong:
            adjoint = ir.Op("cast", (adjoint,), expr.type)
        if not isinstance(expr, ir.Op):
            cell, name = self._cell(expr), "add"
            if isinstance(adjoint, ir.Op) and adjoint.name == "neg":
                name, adjoint = "sub", adjoint.args[0]
            return (ir.Store(cell, ir.Op(name, (cell, adjoint), cell.type, None, self.loose)),)
        name, args = expr.name, candidates(expr) if expr.name in EXTREMES else expr.args
        if name == STANDS_FOR:
            return self._into(args[1], adjoint, value_of(args[0]))
        if name == WITH_SURROGATE:
            return self._into(args[1], adjoint)
        if name in PASSING:
            return self._into(args[0], adjoint)
        if sum(map(self._is_active, args)) > 1 and walk.size(adjoint) > _REPEATED_NODE_LIMIT:
            held = _scalar(expr)
            body = ir.Store(held, adjoint), *self._into(expr, held, result)
            return (ir.Local((held.array,), body),)
        values = list(map(value_of, args))
        if name in EXTREMES:
            parts = zip(args, shares(name, values, adjoint), strict=True)
            return tuple(store for part in parts for store in self._into(*part))
        if name == "select":
            test = values[0]
            sides = [side for side in args[-2:] if self._is_active(side)]
            read = {bare(cell) for cell in walk.certain_loads(test)}
            if all(isinstance(side, ir.Load) and bare(side) in read for side in sides):
                # These cells exist either way, and a blend is much quicker than a masked store.
                zero = number(0, adjoint.type)
                blends = (
                    ir.Op("select", (test, *pair), adjoint.type)
                    for pair in ((adjoint, zero), (zero, adjoint))
                )
                return tuple(
                    s for pair in zip(args[-2:], blends, strict=True) for s in self._into(*pair)
                )
            then, otherwise = (self._into(side, adjoint) for side in args[-2:])
            return (ir.If(test, then, otherwise) if then else ir.If(build.negate(test), otherwise),)
        terms = (Term(part, self.loose) for part in (result or value_of(expr), *values))
        ruled = zip(
            args, RULES[name](Term(adjoint, self.loose, is_seed=True), *terms), strict=False
        )
        return tuple(store for arg, share in ruled for store in self._into(arg, share.expr))


def _scalar(like: Expr) -> ir.Load:
    return ir.Load(ir.Array("adjoint", like.type, is_artificial=True))


def _added(value: Expr, cell: Expr) -> Expr | None:
    """What a store adds to its own cell, whose adjoint then stays as it is."""
    if not isinstance(value, ir.Op) or value.name not in ("add", "sub"):
        return None
    left, right = value.args
    if bare(left) == cell:
        return right if value.name == "add" else ir.Op("neg", (right,), right.type)
    return left if value.name == "add" and bare(right) == cell else None
