"""Scheduled kernels against plain Python, with each size in turn long enough to span tiles."""

import os
import shutil

import numpy as np
import pytest

import sureloop as sl
from examples import classics, workloads
from sureloop import _native
from sureloop.api.kernel import Kernel
from tests.support import assert_agrees, draw

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
ORDER = ["sse2", "avx2", "avx512"]
HOST = _native.host_instruction_set()
OLDER = ORDER[: ORDER.index(HOST)] if HOST in ORDER else []
CLANG = next(
    filter(None, map(shutil.which, ["clang++", *(f"clang++-{n}" for n in range(15, 22))])), None
)

KERNELS = {
    name: value
    for module in (classics, workloads)
    for name, value in vars(module).items()
    if isinstance(value, sl.Kernel)
}
SAMPLE = list(KERNELS) if FULL else ["distances", "smooth_rows", "mandelbrot"]
# Where one size measures two or three axes, or all the work.
LONGEST = {"heat_step": 29, "heat3d": 29, "conv_relu": 19, "diffuse1d": 4500, "nbody": 70}
LONGEST |= dict.fromkeys(["lu", "cholesky"], 135) | {"shortest_paths": 41}
LONGEST |= dict.fromkeys(["gram_lower", "lower_times", "covariance", "solve_lower"], 139)
STEPS = {"diffuse1d": 35, "heat3d": 4}


def size_choices(name, sizes):
    yield from (dict.fromkeys(sizes, length) for length in (1, 2))
    for long in sizes:
        short = (2, 3) if name == "conv_relu" else (7, 10)
        others = {size: short[number % 2] for number, size in enumerate(sizes)}
        yield others | {long: LONGEST.get(name, 531)}
    if len(sizes) == 2 and name not in LONGEST:
        yield dict(zip(sizes, (41, 75), strict=True))


def arguments_for(name, kernel, sizes):
    arguments = draw(kernel, **sizes)
    parameters = kernel._snapshot.signature.parameters
    for number, (parameter, value) in enumerate(zip(parameters, arguments, strict=True)):
        if parameter.name == "steps":
            arguments[number] = STEPS.get(name, 9)
        elif parameter.name == "table":
            value[...] = value % 100
        elif name in ("lu", "cholesky") or parameter.name == "low":
            value += 4 * len(value) * np.eye(len(value))
    return arguments


def check(name, kernel):
    for sizes in size_choices(name, kernel._snapshot.signature.sizes):
        assert_agrees(kernel, *arguments_for(name, kernel, sizes), interpreted=False)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.one_in(3)
def test_it_matches_python(name):
    check(name, KERNELS[name])


@pytest.mark.skipif(not CLANG, reason="Clang is not installed")
@pytest.mark.parametrize("instruction_set", [*OLDER, HOST])
@pytest.mark.parametrize("name", SAMPLE)
def test_it_matches_python_with_clang(name, instruction_set, monkeypatch):
    monkeypatch.setenv("CXX", CLANG)
    check(name, Kernel(KERNELS[name]._definition, instruction_set))


@pytest.mark.parametrize("instruction_set", OLDER)
@pytest.mark.parametrize("name", SAMPLE)
def test_it_matches_python_with_narrower_vectors(name, instruction_set):
    check(name, Kernel(KERNELS[name]._definition, instruction_set))
