"""Every race, in groups. A suite's module is imported only by the process that runs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

from tools.bench.race import Result
from tools.bench.workloads import CLASSIC_WORKLOADS, WORKLOADS, run_workload

Races = dict[str, Callable[[float], Result]]
"""By name. Each takes its budget in seconds."""


@dataclass(frozen=True)
class Suite:
    title: str
    peers: str
    races: Callable[[list[str]], Races]
    """It takes the peers."""

    aim: float = 1
    """The least ratio to the fastest peer that we aim for, on all cores."""

    aims: Mapping[str, float] = field(default_factory=dict)
    """Of the races that have their own."""

    def listed(self) -> Races:
        return self.races(self.peers.split(", "))


def _workloads(names: Mapping[str, object], awkward: bool, _: list[str]) -> Races:
    return {name: partial(run_workload, name, awkward) for name in names}


def _programs(calls: Mapping[Any, Any], peers: list[str], ports: str | None = None) -> Races:
    from tools.bench.programs import race_program

    return {
        function.__name__: partial(race_program, function, make, peers, ports)
        for function, make in calls.items()
    }


def _functions(module: str, peers: list[str]) -> Races:
    from tools.bench.functions.inputs import calls

    return _programs(calls(import_module(f"tools.bench.functions.{module}")), peers)


def _examples(folder: str, peers: list[str]) -> Races:
    return _programs(import_module(f"examples.{folder}.inputs").calls(), peers, f"{folder}_numba")


def _own(module: str, _: list[str]) -> Races:
    return import_module(f"tools.bench.{module}").RACES  # type: ignore[no-any-return]


_AIMS = {
    "matmul_exact": 0.8,
    "matmul_f64_exact": 0.8,
    "jacobi2d": 3.8,
    "heat3d": 1.8,
    "sor": 4,
    "softmax": 2.5,
    "call": 0.95,
}

_NUMBA = "Numba, Numba parallel"
_LIBRARIES = "OpenBLAS, LAPACK, Halide, PyTorch, Numba"

SUITES = {
    "plain": Suite("Programs in plain NumPy", f"NumPy, {_NUMBA}, JAX", partial(_examples, "plain")),
    "arrays": Suite(
        "Short functions of arrays", "NumPy, Numba", partial(_functions, "arrays"), 0.95
    ),
    "loops": Suite("Short loops", "Numba", partial(_functions, "loops"), 0.95),
    "structures": Suite("Containers and recursion", _NUMBA, partial(_examples, "structures")),
    "products": Suite("Products of matrices", "NumPy", partial(_functions, "products")),
    "gradients": Suite("Backward passes", "PyTorch", partial(_own, "gradients")),
    "filter": Suite("A Kalman filter", "Eigen", partial(_own, "filtering")),
    "workloads": Suite(
        "Declared kernels", _LIBRARIES, partial(_workloads, WORKLOADS, False), 1, _AIMS
    ),
    "awkward": Suite(
        "The same, at awkward sizes", _LIBRARIES, partial(_workloads, WORKLOADS, True), 1, _AIMS
    ),
    "classics": Suite("Textbook loops", "Numba", partial(_workloads, CLASSIC_WORKLOADS, False)),
}


def names() -> list[str]:
    return [f"{key}/{name}" for key, suite in SUITES.items() for name in suite.listed()]


def aim_of(name: str) -> float:
    key, own = name.split("/")
    return SUITES[key].aims.get(own, SUITES[key].aim)


def run_race(name: str, seconds: float) -> Result:
    key, own = name.split("/")
    return SUITES[key].listed()[own](seconds)
