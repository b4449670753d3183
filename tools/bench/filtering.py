"""Races the filter of examples/kalman_filter.py against the same one in Eigen.

Each contestant takes many steps in one call, since a step is about as short as a call from Python.
"""

import ctypes
import subprocess
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import sureloop as sl
from tools.bench.peaks import native_library
from tools.bench.programs import problem_for
from tools.bench.race import SURELOOP, Contestants, Outcome, Result, race

_STEPS = 200
_FILTER = import_module("examples.kalman_filter")
predict, update = _FILTER.predict, _FILTER.update


@sl.kernel
def predictions(x: Any, spread: Any, acc: Any, gyro: Any, dt: float, steps: int) -> None:
    for step in range(steps):
        predict(x, spread, acc[step], gyro[step], dt)


@sl.kernel
def updates(x: Any, spread: Any, marks: Any, seen: Any, sigma: float, steps: int) -> None:
    for step in range(steps):
        update(x, spread, marks[step], seen[step], sigma)


@cache
def _eigen() -> ctypes.CDLL | None:
    found = subprocess.run("pkg-config --cflags eigen3", shell=True, capture_output=True, text=True)
    source = Path(__file__).parent / "peers" / "eigen_filter.cc"
    flags = ["-O3", "-DNDEBUG", *found.stdout.split()]
    return None if found.returncode else native_library(source, flags)


def _race(landmarks: int, seconds: float) -> Result:
    """With no landmarks, the steps are predictions."""
    random = np.random.default_rng(0)
    if landmarks:
        marks = random.uniform(-5, 5, (_STEPS, landmarks, 3))
        kernel, inputs, scale = updates, (marks, random.normal(marks, 0.01)), 0.1
    else:
        acc, gyro = random.normal(0, 0.1, (2, _STEPS, 3))
        kernel, inputs, scale = predictions, (acc + [0, 0, 9.81], gyro), 1e-3
    arrays = np.eye(16)[6].copy(), 0.1 * np.eye(15), *inputs
    problem = problem_for(kernel.reference, (*arrays, scale, _STEPS))
    contestants: Contestants = {SURELOOP: partial(kernel, *problem.arguments)}
    if library := _eigen():
        rival = getattr(library, "updates" if landmarks else "predictions")
        rival.restype, addresses = None, [ctypes.c_void_p(array.ctypes.data) for array in arrays]
        contestants["Eigen"] = partial(rival, *addresses, ctypes.c_double(scale), _STEPS, landmarks)
    outcomes = {
        name: Outcome([time / _STEPS for time in outcome.times], outcome.fault)
        for name, outcome in race(problem, contestants, exact=False, seconds=seconds).items()
    }
    return Result(f"{landmarks} landmarks" * bool(landmarks), outcomes, ("eigen",) * (not library))


RACES = {f"update_{n}" if n else "predict": partial(_race, n) for n in (0, 1, 4, 10, 20)}
