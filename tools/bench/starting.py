"""Times a program's first call in a new process, with an empty cache and then a warm one."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module

SUITE = "first"

_WARM_RUNS = 2
_PROGRAM = """
import sys, time
import numpy
start = time.perf_counter()
from examples.plain.inputs import calls
kernel, make = next(call for call in calls().items() if call[0].__name__ == sys.argv[1])
imported = time.perf_counter() - start
arguments = make()
start = time.perf_counter()
kernel(*arguments)
print(imported + time.perf_counter() - start)
"""


def names() -> list[str]:
    return [f"{SUITE}/{k.__name__}" for k in import_module("examples.plain.inputs").calls()]


def first_calls(name: str) -> tuple[float, float]:
    """Seconds from having imported NumPy to the result, but for the making of the arguments."""
    command = [sys.executable, "-c", _PROGRAM, name.removeprefix(f"{SUITE}/")]
    with tempfile.TemporaryDirectory() as folder:
        settings = _with_bytecode() | {"SURELOOP_CACHE": folder}
        cold, *warm = (
            float(subprocess.check_output(command, env=settings)) for _ in range(1 + _WARM_RUNS)
        )
    return cold, min(warm)


@cache
def _with_bytecode() -> dict[str, str]:
    """An environment in which Python has compiled sureloop's modules, as pip leaves them."""
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    imports = "import examples.plain.inputs, sureloop.api.inference"
    subprocess.run([sys.executable, "-c", imports], env=settings, check=True)
    return settings
