"""Runs a routine's model on the cells that its call names. See language/routines.py."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
from sureloop.language.routines import ROUTINES


def run_routine(
    call: ir.Intrinsic, evaluate: Callable[[Expr], Any], store: Callable[[ir.Load, Any], None]
) -> None:
    assert (function := call.foreign)
    count = len(function.scalars)
    given, outputs = [evaluate(operand) for operand in call.args[:count]], []
    for array, operand in zip(function.arrays, call.args[count:], strict=False):
        places = _places(operand, evaluate)
        cells = np.zeros(places.shape, array.type.dtype)
        if array.intent is Intent.IN:
            cells.flat = [evaluate(place) for place in places.flat] or 0
        else:
            outputs.append((places, cells))
        given.append(cells.view(f"c{2 * cells.itemsize}")[..., 0] if array.interleaved else cells)
    with np.errstate(all="ignore"):
        ROUTINES[function.name].model(*given)
    for places, cells in outputs:
        for place, value in zip(places.flat, cells.flat, strict=True):
            store(place, value)


def _places(operand: Expr, evaluate: Callable[[Expr], Any]) -> Any:
    """An array of loads. `operand` is as `foreign.CELLS` says."""
    assert isinstance(operand, ir.Op)
    cells = [e.args[0] for e in operand.args[::2] if isinstance(e, ir.Op)]
    loads = [cell for cell in cells if isinstance(cell, ir.Load)]
    first, *nexts = (np.array([evaluate(index) for index in load.indices], int) for load in loads)
    places = np.empty([evaluate(length) for length in operand.args[1::2]], object)
    for at in np.ndindex(places.shape):
        indices = first + sum(k * (step - first) for k, step in zip(at, nexts, strict=True))
        places[at] = ir.Load(loads[0].array, tuple(map(build.integer, indices.tolist())))
    return places
