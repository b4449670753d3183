"""Runs a routine with NumPy, on arrays that a running kernel lends. See language/routines.py."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from sureloop.language.routines import ROUTINES

_Lent = tuple[int, str, int, list[int], list[int]]  # as `sl::Lent`


def _viewed(address: int, kind: str, size: int, lengths: list[int], strides: list[int]) -> Any:
    dtype = np.dtype(f"{kind.replace('c', 'f')}{size}")
    if 0 in lengths:
        return np.zeros(lengths, dtype)
    layout = {"shape": tuple(lengths), "strides": tuple(size * stride for stride in strides)}
    cells = {"version": 3, "typestr": dtype.str, "data": (address, False), **layout}
    return np.asarray(SimpleNamespace(__array_interface__=cells))


def run(name: str, lent: list[_Lent]) -> None:
    """A kernel may keep the parts of complex numbers apart, so such an array is copied."""
    routine, views = ROUTINES[name], [_viewed(*each) for each in lent]
    joined = {
        number: np.ascontiguousarray(view).view(f"c{2 * view.itemsize}")[..., 0]
        for number, view in enumerate(views)
        if lent[number][1] == "c"
    }
    with np.errstate(all="ignore"):
        routine.model(*(joined.get(number, view) for number, view in enumerate(views)))
    for number, cells in joined.items():
        if number >= len(views) - routine.outputs:
            views[number][..., 0], views[number][..., 1] = cells.real, cells.imag
