"""Times stencils on one rank and on two, with one thread each, beside the kernel with no ranks.

python -m tools.bench.ranks
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import sureloop as sl

_ROUNDS = 9
_PROBLEMS = [
    ("jacobi2d", (4000, 4000), 64),
    ("jacobi2d", (1000, 1000), 500),
    ("heat3d", (250, 250, 250), 16),
]


def _seconds(comm: Any, run: Callable[[], object] | None) -> float:
    """A rank with nothing to run sleeps, since one that waited in MPI would spin."""
    comm.Barrier()
    start = time.perf_counter()
    if run:
        run()
    done = comm.Ibarrier()
    while not done.Test():
        time.sleep(0 if run else 0.001)
    return time.perf_counter() - start


def _race(name: str, shape: tuple[int, ...], steps: int) -> str:
    from mpi4py import MPI

    world, kernel = MPI.COMM_WORLD, getattr(import_module("examples.workloads"), name)
    whole = list(np.random.default_rng(0).random((2, *shape)))
    groups = sl.Ranks(MPI.COMM_SELF), sl.Ranks(world)
    alone, split = ([ranks.scatter(cells) for cells in whole] for ranks in groups)
    runs: list[Any] = [
        partial(kernel, steps, *whole),
        partial(groups[0].compile(kernel), steps, *alone),
        partial(groups[1].compile(kernel), steps, *split),
    ]
    for run in runs:
        run()
    for array, cells in zip([*alone, *split], whole * 2, strict=True):
        assert (array.local == cells[array.region]).all()
    runs[:2] = runs[:2] if world.rank == 0 else [None, None]
    # Both processes solve the whole problem at once, which shows what the two cores can give.
    runs.append(partial(kernel, steps, *whole))
    rounds = [[_seconds(world, run) for run in runs] for _ in range(_ROUNDS)]
    plain, one, two, both = np.min(rounds, axis=0)
    size = " × ".join(map(str, shape))
    times = " | ".join(f"{1000 * seconds:.0f}" for seconds in (plain, one, two))
    ratios = " | ".join(f"{ratio:.2f}×" for ratio in (one / two, plain / two, 2 * plain / both))
    return f"| {name}, {size}, {steps} steps | {times} | {ratios} |"


def main() -> int:
    if sys.argv[1:] != ["rank"]:
        command = ["mpiexec", "-n", "2", sys.executable, "-m", "mpi4py", "-m", "tools.bench.ranks"]
        print("| Stencil | No ranks, ms | 1 rank, ms | 2 ranks, ms", end=" | ")
        print("Over 1 rank | Over none | Ceiling |")
        print("|---" * 7 + "|", flush=True)
        return subprocess.call([*command, "rank"], env=os.environ | {"SURELOOP_THREADS": "1"})
    for problem in _PROBLEMS:
        row = _race(*problem)
        if sl.Ranks().rank == 0:
            print(row, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
