"""Times each workload's first call in a new process, with an empty cache and then a warm one.

python -m tools.bench.starting
"""

import os
import pickle
import subprocess
import sys
import tempfile
from importlib import import_module

import numpy as np

import sureloop as sl
from sureloop.testing.samples import draw_arguments

COLD_SECONDS, WARM_SECONDS = 3.0, 0.15

_WARM_RUNS = 5
_PROGRAM = """
import pickle, sys, time
import numpy
arguments = pickle.load(sys.stdin.buffer)
start = time.perf_counter()
from examples import workloads
getattr(workloads, sys.argv[1])(*arguments)
print(time.perf_counter() - start, *{"islpy", "z3"}.intersection(sys.modules))
"""


def _arguments(kernel: sl.Kernel) -> bytes:
    signature = kernel._snapshot.signature
    assert signature
    sizes = dict.fromkeys(signature.sizes, 8)
    drawn = draw_arguments(signature, sizes, np.random.default_rng(0), np.int32)
    return pickle.dumps([2 if type(value) is int else value for value in drawn.values()])


def _first_call(name: str, arguments: bytes, cache: str) -> tuple[float, list[str]]:
    """Seconds from having imported NumPy to the result, and the solvers that were loaded."""
    output = subprocess.check_output(
        [sys.executable, "-c", _PROGRAM, name],
        input=arguments,
        env=os.environ | {"SURELOOP_CACHE": cache},
    )
    seconds, *solvers = output.decode().split()
    return float(seconds), solvers


def main() -> int:
    holds = True
    print("| Workload | Empty cache, s | Warm cache, s | Solvers when warm |\n|---|---|---|---|")
    for name, kernel in vars(import_module("examples.workloads")).items():
        if isinstance(kernel, sl.Kernel):
            arguments = _arguments(kernel)
            with tempfile.TemporaryDirectory() as cache:
                cold, _ = _first_call(name, arguments, cache)
                warm, solvers = min(_first_call(name, arguments, cache) for _ in range(_WARM_RUNS))
            holds &= cold < COLD_SECONDS and warm < WARM_SECONDS and not solvers
            print(
                f"| {name} | {cold:.2f} | {warm:.3f} | {', '.join(solvers) or 'none'} |", flush=True
            )
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
