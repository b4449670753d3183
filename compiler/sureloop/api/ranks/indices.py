"""Integer expressions that a rank computes between phases, for many iterations at once."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr

_UFUNCS: dict[str, Any] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "abs": np.abs,
    "floordiv": np.floor_divide,
    "mod": np.mod,
    "min": np.minimum,
    "max": np.maximum,
    "select": np.where,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}


def bound_in(block: Block) -> set[ir.Var]:
    binders = (s for s in walk.statements(block) if isinstance(s, ir.For | ir.Let))
    return {s.index if isinstance(s, ir.For) else s.var for s in binders}


def is_computable(expr: Expr, unknown: Collection[ir.Var]) -> bool:
    def is_plain(part: Expr) -> bool:
        if isinstance(part, ir.Op):
            return part.name in _UFUNCS and not part.guard
        return not isinstance(part, ir.Load) and part not in unknown

    parts = list(walk.subexpressions(expr))
    return all(is_plain(part) and part.type.kind in "ib" for part in parts)


def computed(expr: Expr, values: Mapping[ir.Var, Any]) -> Any:
    """It never fails, as the kernel may not reach it. Its value is then of no account."""
    if isinstance(expr, ir.Op):
        with np.errstate(all="ignore"):
            return _UFUNCS[expr.name](*(computed(arg, values) for arg in expr.args))
    return values[expr] if isinstance(expr, ir.Var) else vars(expr)["value"]
