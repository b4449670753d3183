"""The process that a race runs in, and what the report says about it."""

import importlib.metadata
import importlib.util
import multiprocessing
import os
import platform
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Options = TypeVar("Options")
Result = TypeVar("Result")

_THREAD_COUNTS = ["SURELOOP_THREADS"] + [
    f"{library}_NUM_THREADS" for library in ("HL", "MKL", "NUMBA", "OMP", "OPENBLAS")
]
_PACKAGES = ("numpy", "scipy", "numba", "jax", "halide", "torch")


def new_worker(threads: int) -> ProcessPoolExecutor:
    """A fresh process, since libraries read these variables once, when they load."""
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, str(threads)))
    # These would hold OpenBLAS to an older processor's kernels.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    # Keeps freed blocks up to the largest that glibc ever keeps, so that a contestant that
    # allocates is not timed on page faults that depend on what ran before it.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**25), MALLOC_TRIM_THRESHOLD_=str(2**30))
    # JAX has a thread for each core that it may use, and reads no variable.
    cores = sorted(os.sched_getaffinity(0))[:threads]
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, os.sched_setaffinity, (0, cores))


def describe() -> dict[str, str]:
    """Runs in a worker, where OpenBLAS has chosen the kernels that the races use."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    facts = {"processor": next(models, platform.machine()), "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            facts[package] = importlib.metadata.version(package)
    if importlib.util.find_spec("threadpoolctl"):
        from threadpoolctl import threadpool_info

        importlib.import_module("numpy")
        for pool in threadpool_info():
            facts[pool["internal_api"]] = (
                f"{pool['version']} {pool.get('architecture', '')}".strip()
            )
    return facts


def on_all_cores(function: Callable[[Options], Result], options: Options) -> Result:
    """Runs it in a worker, so that no setting of the caller's holds a peer back."""
    with new_worker(len(os.sched_getaffinity(0))) as worker:
        return worker.submit(function, options).result()
