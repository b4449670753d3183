"""The kernel object, within one process."""

import inspect
import pickle
import sys

import numpy as np
import pytest

import sureloop as sl
from sureloop import Index, InOut, f64
from tests.support import kernel_from

n = sl.sizes("n")
INCREMENT = """
def increment(x: InOut[f64, n]):
    for i in range(n):
        x[i] += 1
"""


@sl.kernel
def mark(at: sl.In[Index[n], 1], x: InOut[f64, n]):
    """Sets one cell."""
    x[at[0]] = 1


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path))
    return lambda: len(list(tmp_path.glob("*/kernel.so")))


def test_compile_builds_what_contiguous_calls_need(entries):
    compiled = mark.compile()
    assert entries() == 2
    x = np.zeros(3)
    compiled(np.int32([0]), x)
    compiled(np.int64([2]), x)
    assert (x.tolist(), entries()) == ([1, 0, 1], 2)


def test_one_variant_serves_all_sizes_and_a_view_gets_another(entries):
    increment, base = kernel_from(INCREMENT), np.zeros(5)
    for length in (0, 1, 5):
        increment(base[:length])
    assert entries() == 1
    increment(base[::-2])
    assert (base.tolist(), entries()) == ([3, 1, 2, 1, 2], 2)


def test_a_refused_kernel_stays_refused_and_is_not_cached(entries):
    kernel, x = kernel_from(INCREMENT.replace("x[i]", "x[i + 1]")), np.zeros(3)
    for attempt in (kernel.compile, lambda: kernel(x), lambda: kernel(x)):
        with pytest.raises(sl.CompileError, match="out-of-bounds"):
            attempt()
    assert not x.any() and entries() == 0


def test_a_missing_compiler_stops_calls_but_not_checks(monkeypatch):
    increment, x = kernel_from(INCREMENT), np.zeros(1)
    with monkeypatch.context() as patch:
        patch.setenv("CXX", "absent-compiler")
        assert increment.check().ok
        with pytest.raises(sl.CompileError, match="'absent-compiler'; install g"):
            increment(x)
    increment(x)
    assert x[0] == 1


def test_it_stands_in_for_its_function():
    assert (mark.__name__, mark.__doc__) == ("mark", "Sets one cell.")
    assert list(inspect.signature(mark).parameters) == ["at", "x"]
    assert pickle.loads(pickle.dumps(mark)) is mark


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: mark.compile("abacus"),
        lambda: mark.compile("cpu", emulate=True),
        lambda: sl.kernel(numerics="quick"),
        lambda: sl.kernel(overflow="ignore"),
    ],
)
def test_an_unknown_option(misuse):
    with pytest.raises(ValueError, match='"'):
        misuse()


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_an_annotation_may_name_what_only_a_type_checker_sees():
    kernel = kernel_from("""
def half(x: Absent) -> Absent:
    return x / 2

def f(x: Absent):
    return half(x)
""")
    assert kernel(3) == 1.5


def test_a_numpy_scalar_is_a_number_and_no_array():
    kernel = kernel_from("def f(x):\n    y = x\n    x += 1\n    return y")
    assert repr(kernel(np.float32(2))) == repr(np.float32(2))
