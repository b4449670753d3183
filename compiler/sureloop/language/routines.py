"""The routines: library functions that the runtime has in C++, and that only the prelude calls.

They take too long to check and schedule at each use, so they are trusted, like the rest of the
runtime. Each works on the last axes of its arrays. Its numbers come first, and its outputs last.
The body here is what the interpreter runs. Where several answers are right, it may give another.
A kernel that Python calls also runs it, where NumPy's LAPACK is the better choice.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureloop.language import streams

Model = Callable[..., None]
DRAWS = "random"  # the home of those that change a generator, which a library cannot call


@dataclass(frozen=True)
class Routine:
    """`sl::routines::HOME::NAME`, in the header `routine_HOME.h`."""

    home: str
    outputs: int
    model: Model


ROUTINES: dict[str, Routine] = {}


def _routine(home: str, outputs: int = 1) -> Callable[[Model], Model]:
    return lambda model: ROUTINES.setdefault(model.__name__, Routine(home, outputs, model)).model


def is_differentiated() -> bool:
    """Whether the kernel is being read for a gradient."""
    return False


def constant(value: Any) -> Any:
    """It has no derivative."""
    return value


def with_slope_of(value: Any, linear: Any) -> Any:
    """It has the first derivative of `linear`. A second derivative is refused."""
    return value


def is_for_a_cpu() -> bool:
    """Whether the kernel has no signature, and is wanted for neither a GPU nor a gradient."""
    return False


def is_large(length: int) -> bool:
    """Whether a routine may run, and would beat plain loops on a matrix of this order."""
    return False


@_routine("sort")
def sort(a: Any, out: Any) -> None:
    out[...] = np.sort(a)


@_routine("sort")
def argsort(a: Any, out: Any) -> None:
    out[...] = np.argsort(a, kind="stable")


@_routine("sort")
def partition(a: Any, kth: Any, out: Any) -> None:
    sort(a, out)


@_routine("sort")
def argpartition(a: Any, kth: Any, out: Any) -> None:
    argsort(a, out)


@_routine("fft")
def fft(is_inverse: bool, scale: float, a: Any, out: Any) -> None:
    out[...] = (np.fft.ifft(a, norm="forward") if is_inverse else np.fft.fft(a)) * scale


@_routine("fft")
def rfft(scale: float, a: Any, out: Any) -> None:
    out[...] = np.fft.rfft(a) * scale


@_routine("fft")
def irfft(scale: float, a: Any, out: Any) -> None:
    out[...] = np.fft.irfft(a, out.shape[-1], norm="forward") * scale


def _in_double(a: Any) -> Any:
    return a.astype(np.result_type(a, np.float64))


@_routine("factor", 2)
def lu(a: Any, factors: Any, pivots: Any) -> None:
    for at in np.ndindex(a.shape[:-2]):
        own = _in_double(a[at])
        for k in range(len(own)):
            best = pivots[at][k] = k + np.argmax(abs(own[k:, k].real) + abs(own[k:, k].imag))
            own[[k, best]] = own[[best, k]]
            if own[k, k] != 0:
                own[k + 1 :, k] /= own[k, k]
                own[k + 1 :, k + 1 :] -= np.outer(own[k + 1 :, k], own[k, k + 1 :])
        factors[at] = own


@_routine("factor", 2)
def solve(a: Any, b: Any, out: Any, failed: Any) -> None:
    with _noting(failed):
        out[...] = np.linalg.solve(a, b)


@_routine("factor")
def solve_triangular(is_lower: bool, has_unit_diagonal: bool, a: Any, b: Any, out: Any) -> None:
    x = np.zeros_like(_in_double(out))
    for k in range(a.shape[-1])[:: 1 if is_lower else -1]:
        known = slice(k) if is_lower else slice(k + 1, None)
        rest = b[..., k, :] - (a[..., k, known, None] * x[..., known, :]).sum(-2)
        x[..., k, :] = rest if has_unit_diagonal else rest / a[..., k, k, None]
    out[...] = x


@_routine("factor", 2)
def cholesky(a: Any, upper: Any, failed: Any) -> None:
    with _noting(failed):
        upper[...] = np.linalg.cholesky(a, upper=True)


@_routine("factor")
def expm(a: Any, out: Any) -> None:
    squarings = math.frexp(abs(a).sum(-1).max(initial=1))[1]
    total, small = (identity := np.eye(a.shape[-1])), _in_double(a) / 2.0**squarings
    for k in range(20, 0, -1):
        total = identity + small @ total / k
    for _ in range(squarings):
        total = total @ total
    out[...] = total


@_routine("orthogonal", 2)
def qr(a: Any, q: Any, r: Any) -> None:
    left, right = np.linalg.qr(a, "complete")
    q[...], r[...] = left[..., : q.shape[-1]], right[..., : r.shape[-2], :]


@contextmanager
def _noting(failed: Any) -> Iterator[None]:
    failed[...] = False
    try:
        yield
    except np.linalg.LinAlgError:
        failed[...] = True


@_routine("eigh", 3)
def eigh(is_reversed: bool, a: Any, values: Any, vectors: Any, failed: Any) -> None:
    own: Any = a[..., ::-1, ::-1] if is_reversed else a
    triangle: Any = "U" if is_reversed else "L"
    with _noting(failed):
        if not np.isfinite(a).all() and not np.isfinite(np.tril(a)).all():
            raise np.linalg.LinAlgError
        if vectors.size:
            values[...], vectors[..., :: -1 if is_reversed else 1, :] = np.linalg.eigh(
                own, triangle
            )
        else:
            values[...] = np.linalg.eigvalsh(own, triangle)


@_routine("svd", 4)
def svd(a: Any, u: Any, values: Any, vh: Any, failed: Any) -> None:
    with _noting(failed):
        if not np.isfinite(a).all():
            raise np.linalg.LinAlgError
        if u.size or vh.size:
            is_full = u.shape[-1] + vh.shape[-2] == sum(a.shape[-2:])
            u[...], values[...], vh[...] = np.linalg.svd(a, is_full)
        else:
            values[...] = np.linalg.svdvals(a)


@_routine("eig", 3)
def eig(a: Any, values: Any, vectors: Any, failed: Any) -> None:
    with _noting(failed):
        if vectors.size:
            values[...], vectors[...] = np.linalg.eig(a)
        else:
            values[...] = np.linalg.eigvals(a)


def generator_at(address: int) -> Any:
    """The generator whose bits have that address."""


@_routine(DRAWS)
def draw(kind: int, generator: Any, first: Any, second: Any, third: Any, out: Any) -> None:
    """Fills `out` from one of `streams.DISTRIBUTIONS`. No generator means `np.random`."""
    raise NotImplementedError("only compiled code draws")


@_routine(DRAWS)
def default_rng(seed: int, address: Any) -> None:
    address[...] = streams.new_generator(int(seed) if seed >= 0 else None)


@_routine(DRAWS)
def seed(value: int, nothing: Any) -> None:
    streams.give_back()
    np.random.seed(int(value))


@_routine(DRAWS)
def addresses(out: Any) -> None:
    out[...] = streams.addresses()


@_routine(DRAWS, 0)
def borrow(address: int, place: int, token: int) -> None:
    streams.borrow(int(address), int(place), int(token))


@_routine(DRAWS, 0)
def borrow_legacy(owner: int) -> None:
    streams.borrow_legacy(int(owner))
