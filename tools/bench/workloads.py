"""Who races on each workload, and the running of one race."""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tools.bench import problems
from tools.bench.classics import CLASSICS, classic
from tools.bench.race import SURELOOP, Contestants, Problem, Result, race
from tools.bench.same_loops import is_exact, same_loops

SAME_LOOPS = "Numba, same loops"
EXAMPLES, CLASSIC_EXAMPLES = "examples.workloads", "examples.classics"


@dataclass(frozen=True)
class Workload:
    problem: Callable[[bool], Problem]
    libraries: tuple[str, ...] = ()
    """The modules of `peers` that serve it."""

    module: str = EXAMPLES
    """Where the kernel of the workload's name is."""

    variant_of: str | None = None
    """The workload whose peers it has. They reorder its sums, so bits are not compared."""


def _matmul(dtype: type) -> Workload:
    problem = partial(problems.matmul, dtype=dtype)
    return Workload(problem, ("numpy",), "tools.bench.matmuls", "matmul")


def _classic(name: str, awkward: bool) -> Problem:
    from numba import njit

    kernel = getattr(importlib.import_module(CLASSIC_EXAMPLES), name)
    return classic(name, awkward, same_loops(kernel, njit))


WORKLOADS = {
    "matmul": Workload(problems.matmul, ("numpy", "torch")),
    "matmul_f64": _matmul(problems.f64),
    "matmul_exact": _matmul(problems.f32),
    "matmul_f64_exact": _matmul(problems.f64),
    "jacobi2d": Workload(problems.jacobi2d, ("numba", "halide")),
    "heat_step": Workload(problems.heat_step, ("numba",)),
    "heat3d": Workload(problems.heat3d, ("numba",)),
    "sor": Workload(problems.sor),
    "blur": Workload(problems.blur, ("halide", "numba")),
    "conv_relu": Workload(problems.conv_relu, ("torch",)),
    "softmax": Workload(problems.softmax, ("torch", "numba")),
    "layernorm": Workload(problems.layernorm, ("torch", "numba")),
    "spmv": Workload(problems.spmv, ("scipy", "numba")),
    "nbody": Workload(problems.nbody, ("numba",)),
    "cholesky": Workload(problems.cholesky, ("scipy",)),
    "call": Workload(problems.call, module="tools.bench.tiny_kernel"),
}
CLASSIC_WORKLOADS = {
    name: Workload(partial(_classic, name), module=CLASSIC_EXAMPLES) for name in CLASSICS
}


def run_workload(name: str, awkward: bool, seconds: float) -> Result:
    workload = (WORKLOADS | CLASSIC_WORKLOADS)[name]
    kernel = getattr(importlib.import_module(workload.module), name)
    problem, exact = workload.problem(awkward), is_exact(kernel) and not workload.variant_of
    missing = sorted(
        library
        for library in {*workload.libraries, "numba"}
        if not importlib.util.find_spec(library)
    )

    contestants: Contestants = {SURELOOP: partial(kernel, *problem.arguments)}
    for library in workload.libraries:
        if library not in missing:
            peers = importlib.import_module(f"tools.bench.peers.{library}")
            contestants |= getattr(peers, workload.variant_of or name)(*problem.arguments)
    if "numba" not in missing and not workload.variant_of:
        from numba import njit

        loops = same_loops(kernel, njit(fastmath=not exact))
        contestants[SAME_LOOPS] = partial(loops, *problem.arguments)
    outcomes = race(problem, contestants, exact=exact, seconds=seconds)
    arrays = [*problem.arguments, *problem.outputs]
    moved = sum(getattr(array, "nbytes", 0) for array in arrays)
    operations = problem.operations * problem.outputs[0].itemsize / 4
    return Result(problem.size, outcomes, tuple(missing), operations, moved)
