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
# A kernel finds here whether its call holds a generator's lock. routine_random.h picks the place.
_tokens = (ctypes.c_uint64 * 61)()


def is_generator(value: object) -> bool:
    """It does not import `np.random`."""
    return "numpy.random" in sys.modules and type(value) is np.random.Generator


def address_of(generator: Any) -> int:
    return int(generator.bit_generator.ctypes.bit_generator.value)


@cache
def addresses() -> list[int]:
    """Of the distributions, the legacy state and the tokens."""
    library = ctypes.CDLL(np.random._generator.__file__)
    functions = (getattr(library, f"random_{name}") for name in DISTRIBUTIONS)
    return [
        *(ctypes.cast(f, ctypes.c_void_p).value or 0 for f in functions),
        ctypes.addressof(_legacy),
        ctypes.addressof(_tokens),
    ]


def new_generator(seed: int | None) -> int:
    """It lasts until the call ends."""
    vars(_held).setdefault("generators", []).append(made := np.random.default_rng(seed))
    return address_of(made)


@cache
def _offset_of_bits() -> int:
    """Each bit generator has its C interface at the same place inside it."""
    probe = np.random.default_rng(0)
    return address_of(probe) - id(probe.bit_generator)


def borrow(address: int, place: int, token: int) -> None:
    """Takes NumPy's lock until the call ends. It waits with no other lock, so cannot deadlock."""
    lock = ctypes.cast(address - _offset_of_bits(), ctypes.py_object).value.lock
    if lock not in vars(_held).get("locks", ()):
        if not lock.acquire(blocking=False):
            give_back()
            lock.acquire()
        vars(_held).setdefault("locks", []).append(lock)
    vars(_held).setdefault("places", set()).add(place)
    _tokens[place] = token


def borrow_legacy(owner: int) -> None:
    give_back()
    _lock.acquire()
    state: Any = np.random.get_state(legacy=False)
    _held.spare = _legacy.has_gauss, _legacy.gauss = state["has_gauss"], state["gauss"]
    bits = np.random.get_bit_generator()
    bits.lock.acquire()
    _held.locks = [bits.lock]
    _legacy.owner, _legacy.bits = owner, bits.ctypes.bit_generator.value


def give_back() -> None:
    for place in vars(_held).pop("places", ()):
        _tokens[place] = 0
    for lock in vars(_held).pop("locks", ()):
        lock.release()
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
    give_back()
    vars(_held).clear()
