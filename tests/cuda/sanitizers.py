"""Runs a kernel's CUDA text in the emulator, in another process that has a sanitizer loaded."""

import os
import pickle
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant

_LIBRARIES = {"thread": "libtsan.so", "address": "libasan.so"}
_PROGRAM = """
import pickle, sys
from sureloop import _native
name, signature, library, calls = pickle.load(sys.stdin.buffer)
kernel = _native.Dispatcher(name, lambda: signature, lambda variant: library)
for arguments in calls:
    kernel(*arguments)
"""


def cuda_text(kernel):
    variant = contiguous_variant(kernel._snapshot)
    return compilation.just_in_time_source(kernel._snapshot, variant, "sm_90", kernel._steps)


def sanitizer_report(kernel, text, calls, sanitizer="thread"):
    """Empty if all is well. `text` stands for the kernel's code, and the arrays are contiguous."""
    compiler = os.environ.get("CXX", "c++")
    where = [*shlex.split(compiler), f"-print-file-name={_LIBRARIES[sanitizer]}"]
    settings = {
        "LD_PRELOAD": subprocess.check_output(where, text=True).strip(),
        "ASAN_OPTIONS": "detect_leaks=0",
        "TSAN_OPTIONS": "halt_on_error=1",
        "PYTHONPATH": os.pathsep.join(sys.path),
        "OPENBLAS_NUM_THREADS": "1",
    }
    with TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        with patch.dict(os.environ, CXX=f"{compiler} -fsanitize={sanitizer}"):
            toolchain = kernel._retargeted("sm_90", emulated=True)._toolchain(None)[0]()
        toolchain.compile(text, library)
        job = pickle.dumps((kernel.__name__, kernel._call_signature(), library, calls))
        command, environment = [sys.executable, "-c", _PROGRAM], os.environ | settings
        run = subprocess.run(command, input=job, env=environment, capture_output=True)
    report = run.stderr.decode(errors="replace")
    assert run.returncode == 0 or "Sanitizer" in report, report
    return report
