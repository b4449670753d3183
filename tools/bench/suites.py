"""Every race, in groups. A suite's module is imported only by the process that runs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

from tools.bench import workloads
from tools.bench.race import Result

Races = dict[str, Callable[[float], Result]]
"""By name. Each takes its budget in seconds."""


@dataclass(frozen=True)
class Suite:
    races: Callable[[], Races]
    aim: float
    """The least ratio to the fastest peer that we aim for, on all cores."""

    aims: Mapping[str, float] = field(default_factory=dict)
    """Of the races that have their own."""


def _workloads(names: Mapping[str, object], awkward: bool = False) -> Races:
    return {name: partial(workloads.run_workload, name, awkward) for name in names}


def _programs(calls: Mapping[Any, Any], peers: str, ports: str | None = None) -> Races:
    from tools.bench.programs import race_program

    return {
        function.__name__: partial(race_program, function, make, peers.split(", "), ports)
        for function, make in calls.items()
    }


def _functions(module: str, peers: str) -> Races:
    from tools.bench.functions.inputs import calls

    return _programs(calls(import_module(f"tools.bench.functions.{module}")), peers)


def _examples(folder: str, peers: str) -> Races:
    return _programs(import_module(f"examples.{folder}.inputs").calls(), peers, f"{folder}_numba")


def _own(module: str) -> Races:
    return import_module(f"tools.bench.{module}").RACES  # type: ignore[no-any-return]


_WORKLOAD_AIMS = {
    "matmul_exact": 0.8,
    "matmul_f64_exact": 0.8,
    "jacobi2d": 3.8,
    "heat3d": 1.8,
    "sor": 4,
    "softmax": 2.5,
    "call": 0.95,
}

SUITES = {
    "plain": Suite(partial(_examples, "plain", "NumPy, Numba, Numba parallel, JAX"), 1),
    "arrays": Suite(partial(_functions, "arrays", "NumPy, Numba"), 0.95),
    "loops": Suite(partial(_functions, "loops", "Numba"), 0.95),
    "structures": Suite(partial(_examples, "structures", "Numba, Numba parallel"), 1),
    "products": Suite(partial(_functions, "products", "NumPy"), 1),
    "gradients": Suite(partial(_own, "gradients"), 1),
    "filter": Suite(partial(_own, "filtering"), 1),
    "workloads": Suite(partial(_workloads, workloads.WORKLOADS), 1, _WORKLOAD_AIMS),
    "awkward": Suite(partial(_workloads, workloads.WORKLOADS, True), 1, _WORKLOAD_AIMS),
    "classics": Suite(partial(_workloads, workloads.CLASSIC_WORKLOADS), 1),
}


def names() -> list[str]:
    return [f"{key}/{name}" for key, suite in SUITES.items() for name in suite.races()]


def aim_of(name: str) -> float:
    key, own = name.split("/")
    return SUITES[key].aims.get(own, SUITES[key].aim)


def run_race(name: str, seconds: float) -> Result:
    key, own = name.split("/")
    return SUITES[key].races()[own](seconds)
