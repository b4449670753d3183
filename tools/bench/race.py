"""Checks each contestant's result, and then times those that are right, in turns."""

import gc
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Returns the first of the expected arrays, or all or none, and leaves the rest in the outputs.
Run = Callable[[], object]
Contestants = dict[str, Run]

SURELOOP = "sureloop"
ROUNDS = 6
_TOLERANCES = {"float16": 2e-3, "float32": 1e-4, "float64": 1e-12}
_LONGER_THAN_A_TICK = 0.012


@dataclass
class Problem:
    """A kernel's arguments. All contestants share them, and so their alignment and pages."""

    size: str
    arguments: tuple[Any, ...]
    outputs: tuple[Array, ...]
    expected: tuple[Array, ...]
    in_place: bool = False
    calls: int = 1
    """How many calls one reading of the clock covers."""

    operations: float = 0
    """The float operations that the source spells, each function counting as one."""

    tolerance: float = 0
    """Of a result that need not be exact, if it is wider than that of the result's type."""

    def __post_init__(self) -> None:
        self._starts = [(out, out.copy()) for out in self.outputs if self.in_place]

    def restore(self) -> None:
        for output, start in self._starts:
            np.copyto(output, start)


@dataclass
class Outcome:
    times: list[float] = field(default_factory=list)
    """Seconds for one call. Empty if there is a fault."""

    fault: str | None = None


@dataclass(frozen=True)
class Result:
    size: str
    outcomes: dict[str, Outcome]
    missing: tuple[str, ...] = ()
    """The libraries that would have raced if they were installed."""

    f32_operations: float = 0
    """One on f64 counts twice."""

    bytes: int = 0
    """The least traffic: each array is read once, and each output written once."""


def arrays_in(value: Any) -> list[Array]:
    """The real arrays and numbers in a result, as views where it has arrays."""
    if isinstance(value, tuple):
        return [array for item in value for array in arrays_in(item)]
    if value is None:
        return []
    if (array := np.asarray(value)).dtype.names:
        return arrays_in(tuple(array[name] for name in array.dtype.names))
    return [array.real, array.imag] if array.dtype.kind == "c" else [array]


def mismatch(got: Array, expected: Array, exact: bool, tolerance: float = 0) -> str | None:
    """Describes the first cell that is wrong."""
    if got.shape != expected.shape:
        return f"the shape is {got.shape}, not {expected.shape}"
    if expected.dtype.kind != "f":
        right = got == expected
    elif exact:
        bits = f"u{expected.itemsize}"
        right = got.view(bits) == expected.view(bits)
    else:
        # A cell that cancels to nearly 0 keeps the error of a typical one.
        scale = np.abs(expected) + np.abs(np.nan_to_num(expected)).mean(dtype=float)
        right = np.abs(got - expected) <= max(_TOLERANCES[got.dtype.name], tolerance) * scale
        right |= np.isnan(got) & np.isnan(expected)
    if right.all():
        return None
    cell = tuple(map(int, np.unravel_index(right.argmin(), right.shape)))
    return f"cell {list(cell)} is {got[cell]}, not {expected[cell]}"


def find_fault(problem: Problem, run: Run, exact: bool) -> str | None:
    # Otherwise the previous contestant's answer would pass for this one's.
    for output in problem.outputs if not problem.in_place else ():
        output.fill(np.nan)
    problem.restore()
    try:
        returned = run()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    results = [*arrays_in(returned), *problem.outputs][: len(problem.expected)]
    for got, expected in zip(results, problem.expected, strict=True):
        if wrong := mismatch(got, expected, exact, problem.tolerance):
            return f"wrong result: {wrong}"
    return None


def await_idle_threads(
    cpu_clock: Callable[[], float] = time.process_time, sleep: Callable[[float], None] = time.sleep
) -> None:
    """Thread pools spin for a while after their work, on cores that the next contestant needs."""
    for _ in range(200):
        before = cpu_clock()
        sleep(_LONGER_THAN_A_TICK)
        if cpu_clock() - before < _LONGER_THAN_A_TICK / 10:
            return
    raise RuntimeError("some library's threads never stop spinning; unset OMP_WAIT_POLICY")


def race(
    problem: Problem,
    contestants: Mapping[str, Run],
    *,
    exact: bool,
    seconds: float,
    clock: Callable[[], float] = time.perf_counter,
    settle: Callable[[], None] = await_idle_threads,
) -> dict[str, Outcome]:
    """Shares `seconds` among the contestants, over several rounds, so that noise hits all alike."""
    outcomes = {
        name: Outcome(fault=find_fault(problem, run, exact)) for name, run in contestants.items()
    }
    order = [name for name, outcome in outcomes.items() if outcome.fault is None]
    for number in range(ROUNDS):
        for name in order:
            times = outcomes[name].times
            # One that has used the whole budget by itself is too far behind to need more turns.
            if number < 2 or sum(times) * problem.calls < seconds:
                settle()
                times += _turn(problem, contestants[name], seconds / ROUNDS / len(order), clock)
        order = order[1:] + order[:1]
    return outcomes


def _turn(problem: Problem, run: Run, seconds: float, clock: Callable[[], float]) -> list[float]:
    times: list[float] = []
    deadline = clock() + seconds
    gc.disable()
    try:
        while not times or clock() < deadline:
            problem.restore()
            start = clock()
            for _ in repeat(None, problem.calls):
                run()
            times.append((clock() - start) / problem.calls)
    finally:
        gc.enable()
    return times
