"""Races the programs of examples/plain against NumPy, and against serial and parallel Numba.

python -m tools.bench.plain [--only NAME ...] [--seconds S]
"""

import argparse
import copy
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from statistics import geometric_mean
from types import FunctionType
from typing import Any

import numba
import numpy as np

from examples.plain.inputs import calls
from tools.bench import machine
from tools.bench.peers import plain_numba
from tools.bench.race import ROUNDS, await_idle_threads, mismatch

Program = Callable[..., Any]


def under_numba(function: FunctionType, parallel: bool) -> Program:
    """With its helpers compiled too."""
    names = dict(function.__globals__)
    for name, value in function.__globals__.items():
        if isinstance(plain := getattr(value, "__wrapped__", value), FunctionType):
            twin = FunctionType(plain.__code__, names, name, plain.__defaults__)
            names[name] = numba.njit(parallel=parallel)(twin)
    return names[function.__name__]  # type: ignore[no-any-return]


def _arrays(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _arrays(item)
    elif getattr(getattr(value, "dtype", None), "names", None):
        yield from (value[name] for name in value.dtype.names)
    elif np.iscomplexobj(value):
        yield from _arrays((np.real(value), np.imag(value)))
    elif value is not None:
        yield np.asarray(value)


def _outcome(program: Program, arguments: tuple[Any, ...]) -> tuple[float, list[Any]]:
    """The time, and the results with the arguments as they were left."""
    own = copy.deepcopy(arguments)
    start = time.perf_counter()
    result = program(*own)
    return time.perf_counter() - start, list(_arrays((result, own)))


def _fault(found: list[Any], expected: list[Any]) -> str | None:
    for ours, theirs in zip(found, expected, strict=True):
        is_exact = theirs.dtype.kind != "f"
        # Iterations magnify rounding, so f64 gets the tolerance of f32.
        pair = (np.atleast_1d(a if is_exact else a.astype(np.float32)) for a in (ours, theirs))
        if wrong := mismatch(next(pair), next(pair), is_exact):
            return wrong
    return None


def race(
    kernel: Any, source: FunctionType, arguments: tuple[Any, ...], seconds: float, **others: Program
) -> dict[str, float]:
    """The least time of each contestant that compiles and is right. `source` is for Numba."""
    contestants = {"sureloop": kernel, **others}
    contestants |= {"Numba": under_numba(source, False), "parallel": under_numba(source, True)}
    return least_times(kernel.__name__, kernel.__wrapped__, contestants, arguments, seconds)


def least_times(
    title: str,
    oracle: Program,
    contestants: dict[str, Program],
    arguments: tuple[Any, ...],
    seconds: float,
) -> dict[str, float]:
    expected, times = _outcome(oracle, arguments)[1], dict[str, list[float]]()
    for name, program in contestants.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                fault = _fault(_outcome(program, arguments)[1], expected)
        except Exception as error:
            fault = repr(error)[:200]
        if fault:
            print(f"{title}: {name} is left out: {fault}", file=sys.stderr)
        else:
            times[name] = []
    for _ in range(ROUNDS):
        for name, own in times.items():
            await_idle_threads()
            deadline = time.perf_counter() + seconds / ROUNDS / len(times)
            while not own or time.perf_counter() < deadline:
                own.append(_outcome(contestants[name], arguments)[0])
    return {name: min(own) for name, own in times.items()}


def main() -> int:
    programs = {kernel.__name__: (kernel, make) for kernel, make in calls().items()}
    parser = argparse.ArgumentParser(prog="python -m tools.bench.plain", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=programs, default=programs, metavar="NAME")
    parser.add_argument("--seconds", type=float, default=4, help="of timing for each program")
    options = parser.parse_args()
    print(", ".join(f"{name} {value}" for name, value in machine.describe().items()), end="\n\n")
    print("| Program | sureloop, ms | × NumPy | × Numba | Numba's source |\n|---|--:|--:|--:|---|")
    ratios = []
    for name in options.only:
        kernel, make = programs[name]
        source = getattr(plain_numba, name, kernel.__wrapped__)
        times = race(kernel, source, make(), options.seconds, NumPy=kernel.__wrapped__)
        numbas = {peer: times[peer] for peer in ("Numba", "parallel") if peer in times}
        if "sureloop" not in times or not numbas:
            return 1
        best, ours = min(numbas, key=numbas.__getitem__), times["sureloop"]
        ratios.append((times["NumPy"] / ours, numbas[best] / ours))
        origin = "Ported" if hasattr(plain_numba, name) else "The same"
        how = f"{origin}, {'parallel' if best == 'parallel' else 'serial'}"
        print(
            f"| `{name}` | {ours * 1e3:.1f} | {ratios[-1][0]:.1f} | {ratios[-1][1]:.1f} | {how} |",
            flush=True,
        )
    means = [geometric_mean(column) for column in zip(*ratios, strict=True)]
    print(f"| Geometric mean | | {means[0]:.1f} | {means[1]:.1f} | |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
