"""NumPy's functions that are written in sureloop's own language, and read in place at each call.

A computed index does not wrap here. An assert's message says what the function needs, and one that
is false whatever the sizes is a refusal.
"""

import inspect
from dataclasses import replace
from functools import cache
from types import FunctionType

from sureloop.capture.reachable import plain_snapshot
from sureloop.capture.snapshot import Options, Snapshot
from sureloop.frontend.library.prelude import algebra, joining, numbers, searching, statistics

_WRITTEN: dict[str, FunctionType] = {
    name: function
    for module in (algebra, joining, numbers, searching, statistics)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__
}
# The names that they stand for. Those with `_` in front serve other functions.
FUNCTIONS = {
    "numpy." + name.replace("linalg_", "linalg."): name for name in _WRITTEN if name[0] != "_"
}


@cache
def snapshot_of(name: str) -> Snapshot:
    return plain_snapshot(_WRITTEN[name])


def options_of(name: str, callers: Options) -> Options:
    """Where NumPy calls BLAS or LAPACK, no order of operations is the right one.

    The functions that join and pad compute only lengths, and a length never wraps.
    """
    home = _WRITTEN[name].__module__
    return replace(
        callers,
        fast=callers.fast or home == algebra.__name__,
        wrap=callers.wrap and home != joining.__name__,
    )
