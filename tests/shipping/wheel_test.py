"""The guide's wheel, in a venv that has neither sureloop nor a compiler."""

import shutil
import sys
from pathlib import Path

from tests.shipping.commands import run, write_the_guides_files

ORBIT = """

@sl.kernel
def orbit(x: float, steps: int) -> float:
    for _ in range(steps):
        x = 3.9 * x * (1 - x)
    return x
"""
USE = """
import importlib.util, signal
import numpy as np
from quick.vectors import axpy, orbit

axpy(2, np.ones(10**6), y := np.ones(10**6))
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.1)
try:
    orbit(0.3, 10**15)
except KeyboardInterrupt:
    print(y.sum(), importlib.util.find_spec("sureloop"))
"""


def test_its_kernels_run_and_can_be_interrupted():
    write_the_guides_files()
    Path("wheel/vectors.py").write_text(Path("vectors.py").read_text() + ORBIT)
    run(sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "./wheel")
    shutil.rmtree("wheel")
    run(sys.executable, "-m", "venv", "user")
    run("user/bin/python", "-m", "pip", "install", *Path().glob("quick-*.whl"))
    assert run("user/bin/python", "-c", USE, env={}, timeout=60) == "3000000.0 None\n"
    assert "def axpy(" in next(Path("user").rglob("quick/vectors.pyi")).read_text()
