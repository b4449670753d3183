"""Python's side of a kernel's random numbers, which NumPy's C functions draw from its own state.

routine_random.h is the other side.
"""

import ctypes
import sys
import threading
from functools import cache
from typing import Any

import numpy as np

# Each is `random_NAME` in NumPy's C interface. routine_random.h has the same order.
DISTRIBUTIONS = """
standard_uniform standard_normal standard_exponential standard_cauchy
exponential standard_gamma chisquare standard_t pareto weibull power rayleigh
uniform normal lognormal gamma beta f laplace gumbel logistic wald vonmises
triangular poisson geometric binomial binomial_inversion binomial_btpe
standard_uniform_f standard_normal_f interval bounded_uint64_fill
""".split()  # noqa: SIM905


class _Legacy(ctypes.Structure):
    """The state of `np.random`'s own functions, while the call `owner` has it."""

    _fields_ = [
        ("owner", ctypes.c_uint64),
        ("bits", ctypes.c_uint64),
        ("has_gauss", ctypes.c_int64),
        ("gauss", ctypes.c_double),
    ]


_legacy, _lock, _held = _Legacy(), threading.RLock(), threading.local()


def is_generator(value: object) -> bool:
    """It does not import `np.random`."""
    return "numpy.random" in sys.modules and type(value) is np.random.Generator


def address_of(generator: Any) -> int:
    return int(generator.bit_generator.ctypes.bit_generator.value)


@cache
def addresses() -> list[int]:
    """Of the distributions, and then of the legacy state."""
    library = ctypes.CDLL(np.random._generator.__file__)
    functions = (getattr(library, f"random_{name}") for name in DISTRIBUTIONS)
    return [
        *(ctypes.cast(f, ctypes.c_void_p).value or 0 for f in functions),
        ctypes.addressof(_legacy),
    ]


def new_generator(seed: int | None) -> int:
    """It lasts until the call ends."""
    vars(_held).setdefault("generators", []).append(made := np.random.default_rng(seed))
    return address_of(made)


def borrow_legacy(owner: int) -> None:
    give_back_legacy()
    _lock.acquire()
    state: Any = np.random.get_state(legacy=False)
    _held.spare = _legacy.has_gauss, _legacy.gauss = state["has_gauss"], state["gauss"]
    _legacy.owner, _legacy.bits = owner, np.random.get_bit_generator().ctypes.bit_generator.value


def give_back_legacy() -> None:
    if (old := vars(_held).pop("spare", None)) is None:
        return
    try:
        if old != (_legacy.has_gauss, _legacy.gauss):
            state: Any = np.random.get_state(legacy=False)
            np.random.set_state(state | {"has_gauss": _legacy.has_gauss, "gauss": _legacy.gauss})
    finally:
        _legacy.owner = 0
        _lock.release()


def finish() -> None:
    """The calling thread's kernel has ended."""
    give_back_legacy()
    vars(_held).clear()
