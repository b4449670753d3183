"""Code that was written for Numba. Where Numba is not installed, a stand-in has its names."""

import importlib.util
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import kernel_from, statuses


def stand_in():
    own = {"__module__": "numba.core"}
    dispatcher = type("Dispatcher", (), own | {"__init__": lambda s, f: setattr(s, "py_func", f)})
    single = type("Float", (), own | {"name": "float32"})()
    return SimpleNamespace(njit=dispatcher, prange=type("prange", (), own), float32=single)


@pytest.fixture(scope="module")
def numba():
    return importlib.import_module("numba") if importlib.util.find_spec("numba") else stand_in()


def test_helpers_prange_and_types(numba):
    source = """
    @numba.njit
    def square(v):
        return v * v
    @numba.njit
    def norms(a):
        out = np.empty(len(a), numba.float32)
        for i in numba.prange(len(a)):
            out[i] = square(a[i]).sum()
        return out
    """
    kernel = kernel_from(source, numba=numba)
    for run in (kernel, kernel.reference):
        np.testing.assert_array_equal(run(np.ones((2, 3))), np.float32([3, 3]), strict=True)
    assert statuses(kernel, "race") == {"proved"}


def test_a_race_in_prange_is_refused(numba):
    source = "def shift(x):\n    for i in prange(1, len(x)): x[i] = x[i - 1]"
    ledger = kernel_from(source, prange=numba.prange).check(np.ones(4))
    assert [diagnostic.code for diagnostic in ledger.diagnostics()] == ["race"]
