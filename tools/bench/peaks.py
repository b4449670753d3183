"""Measures the machine's peaks, with code that is not sureloop's."""

import ctypes
import os
import shlex
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tools.bench.problems import aligned

_BYTES, _ROUNDS, _TRIES = 1 << 29, 10_000_000, 12


def native_library(source: Path, flags: list[str]) -> ctypes.CDLL:
    with TemporaryDirectory() as folder:
        flags = [
            *flags,
            "-march=native",
            "-mtune=generic",
            "-ffp-contract=fast",
            "-shared",
            "-fPIC",
        ]
        files = [str(source), "-o", f"{folder}/library.so"]
        subprocess.run([*shlex.split(os.environ.get("CXX", "c++")), *flags, *files], check=True)
        return ctypes.CDLL(f"{folder}/library.so")


def measure_peaks(threads: int) -> dict[str, float]:
    """For each second: operations on f32, of which f64 has half, and bytes from and to memory."""
    library = native_library(Path(__file__).with_suffix(".cc"), ["-O2"])
    library.multiply_add.restype = library.update.restype = ctypes.c_double
    blocks = [aligned(np.uint8, _BYTES // threads) for _ in range(threads)]

    def best_rate(work: Callable[[int], float]) -> float:
        with ThreadPoolExecutor(threads) as pool:
            rates = []
            for _ in range(_TRIES):
                start = time.perf_counter()
                rates.append(sum(pool.map(work, range(threads))) / (time.perf_counter() - start))
        return max(rates)

    def update(n: int) -> float:
        start = ctypes.c_void_p(blocks[n].ctypes.data)
        return float(library.update(start, ctypes.c_long(blocks[n].size)))

    operations = best_rate(lambda _: library.multiply_add(ctypes.c_long(_ROUNDS)))
    return {"operations": operations, "bytes": best_rate(update)}
