"""Searches the automatic scheduler's knobs by measurement, one knob at a time."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureloop.api import reports
from sureloop.api.kernel import Kernel
from sureloop.api.schedule import Schedule
from sureloop.language.annotations import Intent
from sureloop.language.steps import KNOBS

_ROUNDS, _SECONDS_PER_TURN = 5, 0.01
_WORTHWHILE = 0.97  # a smaller gain is likely to be noise

Timer = Callable[[Schedule], float]


@dataclass(frozen=True)
class Progress:
    best: Schedule
    speedup: float  # over the default, in one race
    tried: int


def timer(kernel: Kernel, arguments: Mapping[str, Any]) -> Timer:
    """Arrays that the kernel updates are restored off the clock, so every call does the same."""
    assert kernel._snapshot.signature
    updated = [a.name for a in kernel._snapshot.signature.arrays if a.intent is Intent.INOUT]
    starts = {name: np.copy(arguments[name]) for name in updated}

    def seconds(schedule: Schedule) -> float:
        times: list[float] = []
        deadline = time.perf_counter() + _SECONDS_PER_TURN
        while not times or time.perf_counter() < deadline:
            for name, start in starts.items():
                np.copyto(arguments[name], start)
            began = time.perf_counter()
            schedule(**arguments)
            times.append(time.perf_counter() - began)
        return min(times)

    return seconds


def tune(kernel: Kernel, seconds: Timer) -> Iterator[Progress]:
    """Yields after each candidate, so the caller can stop at any time. Ends at a local best."""
    default = best = Schedule(kernel).automatic()
    chosen: dict[str, int] = {}
    speedup, tried, improved = 1.0, [chosen], True
    yield Progress(best, speedup, 0)
    while improved:
        improved = False
        knobs = reports.explain(kernel._snapshot, kernel._instruction_set, best._steps).knobs
        for name, value in knobs.items():
            for other in _neighbours(name, value):
                if (candidate := chosen | {name: other}) in tried:
                    continue
                tried.append(candidate)
                schedule = Schedule(kernel).automatic(**candidate)
                if _ratio(seconds, schedule, best) < _WORTHWHILE:
                    # A second race confirms it, and measures the whole gain.
                    gain = 1 / _ratio(seconds, schedule, default)
                    if gain > speedup:
                        best, chosen, speedup, improved = schedule, candidate, gain, True
                yield Progress(best, speedup, len(tried) - 1)


def _neighbours(name: str, value: int) -> list[int]:
    least, most = KNOBS[name]
    near = (value - 1, value + 1, value - 2, value + 2) if most <= 16 else (value * 2, value // 2)
    return [other for other in near if least <= other <= most]


def _ratio(seconds: Timer, challenger: Schedule, holder: Schedule) -> float:
    """They take turns, so that noise hits both alike."""
    turns = [(seconds(challenger), seconds(holder)) for _ in range(_ROUNDS)]
    return min(turn[0] for turn in turns) / min(turn[1] for turn in turns)
