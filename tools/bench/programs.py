"""Races a function with no annotations against plain NumPy, Numba and JAX."""

import copy
import importlib
import importlib.util
import inspect
import math
import warnings
from collections.abc import Callable, Collection
from functools import cache, partial
from types import FunctionType
from typing import Any

import numpy as np

import sureloop as sl
from tools.bench.race import SURELOOP, Contestants, Problem, Result, arrays_in, race

Program = Callable[..., Any]

NUMPY, NUMBA, PARALLEL, JAX = "NumPy", "Numba", "Numba parallel", "JAX"
# Iterations magnify rounding, so f64 gets the tolerance of f32.
_TOLERANCE = 1e-4
_TINY_CELLS = 100


def under_numba(function: FunctionType, parallel: bool, ports: object) -> Program:
    """With its helpers compiled too. A function of `ports` replaces the one of its name."""
    from numba import njit

    @cache
    def scope(module: str) -> dict[str, Any]:
        return dict(vars(importlib.import_module(module)))

    @cache
    def compiled(function: FunctionType) -> Program:
        code, names = function.__code__, scope(function.__module__)
        twin = FunctionType(code, names, function.__name__, function.__defaults__)
        twin.__qualname__ += "_parallel" * parallel  # Numba's cache does not tell the modes apart
        called = {name: inspect.unwrap(names[name]) for name in code.co_names if name in names}
        helpers = {n: f for n, f in called.items() if isinstance(f, FunctionType)}
        # Numba cannot load a recursive function from its cache.
        is_cached = "structures" not in function.__module__
        names[function.__name__] = njit(parallel=parallel, cache=is_cached)(twin)
        for name, helper in helpers.items():
            if name != function.__name__:
                names[name] = compiled(getattr(ports, name, helper))
        return names[function.__name__]  # type: ignore[no-any-return]

    return compiled(getattr(ports, function.__name__, function))


def problem_for(oracle: Program, arguments: tuple[Any, ...]) -> Problem:
    """Its outputs are the arguments that the oracle changes."""
    own = copy.deepcopy(arguments)
    result = arrays_in(oracle(*own))
    pairs = list(zip(arrays_in(arguments), arrays_in(own), strict=True))
    changed = [(given, left) for given, left in pairs if not np.array_equal(given, left)]
    largest = max((given for given, _ in pairs), key=np.size)
    return Problem(
        "×".join(map(str, largest.shape)),
        arguments,
        tuple(given for given, _ in changed),
        (*result, *(left for _, left in changed)),
        in_place=True,
        calls=200 if largest.ndim and math.prod(largest.shape) < _TINY_CELLS else 1,
        tolerance=_TOLERANCE,
    )


def race_program(
    function: Any,
    make_arguments: Callable[[], tuple[Any, ...]],
    peers: Collection[str],
    numba_ports: str | None,
    seconds: float,
) -> Result:
    """The oracle is plain NumPy if it races, and otherwise serial Numba."""
    plain, arguments = inspect.unwrap(function), make_arguments()
    kernel = function if isinstance(function, sl.Kernel) else sl.kernel(function)
    missing = {
        peer: name
        for peer in peers
        if not importlib.util.find_spec(name := peer.split()[0].lower())
    }
    racing = [peer for peer in peers if peer not in missing]
    programs: dict[str, Program] = {NUMPY: plain} if NUMPY in racing else {}
    for peer in (peer for peer in racing if peer in (NUMBA, PARALLEL)):
        ports = numba_ports and importlib.import_module(f"tools.bench.peers.{numba_ports}")
        programs[peer] = under_numba(plain, peer == PARALLEL, ports)
    with warnings.catch_warnings(action="ignore"):
        problem = problem_for(next(iter(programs.values()), plain), arguments)
        programs = {SURELOOP: kernel, **programs}
        contestants: Contestants = {who: partial(f, *arguments) for who, f in programs.items()}
        if JAX in racing:
            from tools.bench.peers import plain_jax

            contestants[JAX] = plain_jax.contestant(plain.__name__, arguments)
        outcomes = race(problem, contestants, exact=False, seconds=seconds)
    return Result(problem.size, outcomes, tuple(sorted(set(missing.values()))))
