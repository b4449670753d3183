"""Calls compiled kernels in another process, which has the sanitizers loaded."""

import multiprocessing
import os
import shlex
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

import numpy as np

from sureloop.api.kernel import Kernel
from sureloop.build import toolchain
from sureloop.build.variants import contiguous_variant
from tests.support import kernel_from

_FLAGS = (
    *toolchain._COMPILE_FLAGS,
    *("-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
    # These make the checks quicker to compile. Kernels keep no pointer past its scope.
    *(
        "--param=asan-instrumentation-with-call-threshold=0",
        "-fno-sanitize-address-use-after-scope",
    ),
)


def outcome(run, arguments):
    """The result, and the arguments afterwards."""
    copies = [np.copy(a) if isinstance(a, np.ndarray) else a for a in arguments]
    with np.errstate(all="ignore"):
        return [run(*copies), *copies]


def _call(source, instruction_set, steps, level, arguments):
    toolchain._COMPILE_FLAGS = *_FLAGS, level
    kernel = Kernel(kernel_from(source)._definition, instruction_set)
    kernel._steps = steps
    return outcome(kernel, arguments)


class Sanitized:
    """Code is built here, where the compiler runs at full speed, and found there in the cache."""

    def __init__(self):
        compiler = shlex.split(os.environ.get("CXX", "c++"))
        libraries = [
            subprocess.check_output([*compiler, f"-print-file-name={name}"], text=True).strip()
            for name in ("libasan.so", "libubsan.so")
        ]
        environment = {
            "LD_PRELOAD": " ".join(libraries),
            "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=8",
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        self.worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with patch.dict(os.environ, environment):
            self.worker.submit(os.getpid).result()

    def outcome(self, kernel, source, level, arguments):
        with patch.object(toolchain, "_COMPILE_FLAGS", (*_FLAGS, level)):
            kernel._library(contiguous_variant(kernel._snapshot))
        job = source, kernel._instruction_set, kernel._steps, level, arguments
        return self.worker.submit(_call, *job).result()
