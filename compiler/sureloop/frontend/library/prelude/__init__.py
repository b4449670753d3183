"""NumPy's functions that are written in sureloop's own language, and read in place at each call.

A computed index does not wrap here. An assert's message says what the function needs, and one that
is false whatever the sizes is a refusal.
"""

import inspect
import re
from dataclasses import replace
from functools import cache
from types import FunctionType

from sureloop.capture.reachable import plain_snapshot
from sureloop.capture.snapshot import Options, Snapshot
from sureloop.frontend.library.prelude import (
    algebra,
    complex_order,
    derivable_routines,
    drawing,
    exponents,
    factors,
    fourier,
    joining,
    looped_routines,
    masked,
    numbers,
    ordering,
    parallel_routines,
    picking,
    searching,
    special,
    spectra,
    statistics,
)

_MODULES = [algebra, factors, fourier, joining, numbers, ordering, picking, searching, spectra]
_MODULES += [
    complex_order,
    derivable_routines,
    looped_routines,
    parallel_routines,
    drawing,
    exponents,
    masked,
    special,
    statistics,
]
_WRITTEN: dict[str, FunctionType] = {
    name: function
    for module in _MODULES
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__
}
# The names that they stand for. Those with `_` in front serve other functions.
FUNCTIONS = {
    re.sub(
        r"(?<![a-z])(scipy|linalg|fft|special|math)_",
        r"\1.",
        "numpy." * (not name.startswith(("scipy_", "math_"))) + name,
    ): name
    for name in _WRITTEN
    if name[0] != "_"
}
_DRAWS = {name.removeprefix("_draw_"): name for name in _WRITTEN if name.startswith("_draw_")}
GENERATOR_METHODS = [name for name in _DRAWS if name not in drawing.OF_THE_MODULE_ONLY]
LEGACY_DRAWS = {
    f"numpy.random.{name}": own
    for name, own in _DRAWS.items()
    if name not in drawing.OF_GENERATORS_ONLY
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
        fast=callers.fast or home in (algebra.__name__, factors.__name__, spectra.__name__),
        wrap=callers.wrap and home != joining.__name__,
    )


def refuses_out(name: str) -> bool:
    """NumPy's own use of `out` follows no rule here. Some ignore it, and others broadcast to it."""
    return bool(re.search(r"\.fft\.|median|quantile|percentile|frexp", name))
