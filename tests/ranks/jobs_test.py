"""Runs job.py under mpiexec."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.ranks.stencils import CALLS, SUMS

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
FLAT = {name for name, (*_, last) in CALLS.items() if np.ndim(last) == 1} | {"leapfrog"}
JOBS = {
    "2": [
        "jacobi2d",
        "long",
        "leapfrog",
        "halos",
        "overlap",
        "errors",
        "long_messages",
        "hard_sums",
    ],
    "3": ["jacobi2d", "thin", "empty", "staggered", "gathering", "memory", *["random"] * FULL],
    "4": ["jacobi2d", "thin", "sandpile", "errors", "ring", "two_grids", "fluxes", "poisson"],
    "2x2": ["jacobi2d", "own_loops", "gathering", *["random"] * FULL],
}


@pytest.mark.parametrize("grid", JOBS)
@pytest.mark.one_in(2)
def test_ranks_give_the_bits_of_one_process(grid):
    every = [name for name in CALLS if "x" not in grid or name not in FLAT]
    every = [*every * (grid in ("3", "2x2")), "cavity_flow", *SUMS]
    parts = list(dict.fromkeys([*every * FULL, *JOBS[grid]]))
    count = int(np.prod(list(map(int, grid.split("x")))))
    command = ["mpiexec", "-n", str(count), sys.executable, "-m", "mpi4py", "-m", "tests.ranks.job"]
    environment = os.environ | {"SURELOOP_THREADS": "1"}
    done = subprocess.run([*command, grid, *parts], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted(done.stdout.splitlines()) == sorted(f"passed {part}" for part in parts * count)
