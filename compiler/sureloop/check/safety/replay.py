"""Tries a witness in the interpreter, when the solver alone cannot say that it is real."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sureloop.check.safety.small_cases import value_of
from sureloop.check.safety.terms import Symbol
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.domains import is_flat, stored_shape
from sureloop.ir.heap import operations_in
from sureloop.ir.inline import reached_by
from sureloop.ir.interpreter import Fault, OutOfSteps, interpret

_STEP_LIMIT = 20_000
_CELL_LIMIT = 100_000


def replay(
    function: ir.Function, inputs: Mapping[str, Symbol], values: Mapping[ir.Var, int], kind: str
) -> int | None:
    """Look for a fault of this kind, on small arguments that agree with the values.

    If there is one, returns the number that filled whatever the values leave open.
    """
    if _reads_hidden(function) or _takes_objects(function):
        return None
    known = {name: values.get(symbol, 0) for name, symbol in inputs.items()}
    # Sizes that the witness leaves free must still be large enough to get there.
    for least in (0, 1, 2, 3):
        sizes = {size.name: max(known[size.name], least) for size in function.sizes}
        for filler in (1, 0, -1):
            arguments = _arguments(function, sizes, values, filler)
            if arguments is None:
                continue
            scalars = {var.name: known.get(var.name, filler) for var in function.scalars}
            try:
                interpret(function, sizes, arguments | scalars, _STEP_LIMIT)
            except Fault as fault:
                if fault.kind == kind:
                    return filler
            except OutOfSteps:
                return None
    return None


def _reads_hidden(function: ir.Function) -> bool:
    cells = (cell for f in reached_by(function) for cell in walk.cells(f.entry + f.body))
    return any(cell.array.is_hidden for cell in cells)


def _takes_objects(function: ir.Function) -> bool:
    """No number that is made up would do as a reference, or as a generator."""
    borrows = not operations_in(function.body).isdisjoint(("adopt", "draw"))
    return borrows or any(v.is_reference for v in function.scalars)


def _arguments(
    function: ir.Function, sizes: Mapping[str, int], values: Mapping[ir.Var, int], filler: int
) -> dict[str, Any] | None:
    bound = {size: sizes[size.name] for size in function.sizes}
    arguments = {}
    for array in function.arrays:
        shape = [value_of(length, bound) or 0 for length in stored_shape(array)]
        if min(shape, default=0) < 0 or math.prod(max(n, 1) for n in shape) > _CELL_LIMIT:
            return None
        cells = np.full(shape, filler if array.bound is None else 0).astype(array.type.dtype)
        for var, value in values.items():
            if (
                isinstance(var, Symbol)
                and var.cell
                and var.cell.array is array
                and not is_flat(array)
            ):
                at = [value_of(index, values) for index in var.cell.indices]
                if all(i is not None and 0 <= i < n for i, n in zip(at, shape, strict=True)):
                    cells[tuple(at)] = value
        if array.bound is not None and cells.size:
            if array.offsets:
                cells = np.maximum.accumulate(cells)
            limit = (value_of(array.bound, bound) or 0) + array.offsets
            if cells.max() >= limit or (array.offsets and cells[0] != 0):
                return None
        arguments[array.name] = cells
    return arguments
