"""Looks for a witness among small numbers, where the conditions are not affine."""

from collections.abc import Iterable, Mapping, Sequence

from sureloop.check.safety import terms
from sureloop.check.safety.terms import Lemma, Symbol
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.evaluation import evaluate
from sureloop.ir.nodes import Expr

_TRIAL_LIMIT = 4000
_SYMBOL_LIMIT = 40


def value_of(term: Expr, values: Mapping[ir.Var, int]) -> int | None:
    if any(var not in values for var in walk.variables(term)):
        return None
    return evaluate(term, values.__getitem__)


def without_lemmas(conditions: Iterable[Expr]) -> list[Expr]:
    return [
        walk.rewrite(c, lambda e: build.TRUE if isinstance(e, Lemma) else e) for c in conditions
    ]


def small_witness(conditions: list[Expr], first: Sequence[Symbol]) -> dict[ir.Var, int] | None:
    """Values that meet every condition. Those in `first` are made small before the rest."""
    order = list(dict.fromkeys([*first, *terms.symbols(*conditions)]))
    if len(order) > _SYMBOL_LIMIT:
        return None
    ready: list[list[Expr]] = [[] for _ in range(len(order) + 1)]
    for condition in conditions:
        ready[max((order.index(s) + 1 for s in terms.symbols(condition)), default=0)].append(
            condition
        )
    values: dict[ir.Var, int] = {}
    trials = _TRIAL_LIMIT

    def extend(depth: int, reach: int) -> bool:
        nonlocal trials
        trials -= 1
        if trials < 0 or not all(
            evaluate(condition, values.__getitem__) for condition in ready[depth]
        ):
            return False
        if depth == len(order):
            return True
        symbol = order[depth]
        low, high = symbol.range
        # An index may run over a product of sizes, or over a constant range.
        far = reach if symbol.origin is terms.Origin.INPUT else reach**3
        nearest = min(max(low, 0), high)
        for value in sorted(range(max(low, nearest - far), min(high, nearest + far) + 1), key=abs):
            values[symbol] = value
            if extend(depth + 1, reach):
                return True
        return False

    return values if any(extend(0, reach) for reach in (1, 2, 3, 4, 8)) else None
