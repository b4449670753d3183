"""Libraries for a control loop: their bounds on memory, and what they take."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import sureloop as sl
from examples import kalman_filter
from tests.support import kernel_from
from tests.support.building import as_array, compiler, freestanding_library

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
TICKS = Path(__file__).with_name("ticks.cc")


def runtime():
    return Path("sureloop_runtime/src").glob("*.cc")


def test_a_filter_ticks_with_no_allocation_no_thread_and_within_its_stack(sureloop):
    words = "--name", "filter", "--out", ".", "--serial", "--runtime", "--instruction-set", "sse2"
    assert sureloop("emit", kalman_filter.__file__, *words).status == 0
    built = compiler("-c", "-includesureloop/serial.h", *runtime(), "filter.cc")
    assert built.returncode == 0, built.stderr
    built = compiler("-I.", TICKS, *Path().glob("*.o"), "-pthread", "-o", "ticks")
    assert built.returncode == 0, built.stderr
    ran = subprocess.run(["./ticks", "1000000" if FULL else "2000"], capture_output=True, text=True)
    allocations, threads, used, bound = map(int, ran.stdout.split())
    assert (ran.returncode, allocations, threads) == (0, 0, 0)
    assert bound / 4 < used <= bound


def test_remainders_and_masks_need_no_c_library(sureloop, write):
    source = """
@sl.kernel
def rests(a: In[f64, n], b: In[f64, n], y: Out[f64, 3, n]):
    y[0], y[1], y[2] = a % b, np.fmod(a, b), a // b

@sl.kernel
def gated(r: In[f64, n], h: In[f64, n, 2], out: Out[f64, 2, 2]):
    kept = h[np.abs(r) < 3.0]
    out[:] = kept.T @ np.linalg.solve(kept @ kept.T + np.eye(len(kept)), kept)
"""
    assert sureloop("emit", write(source), "--out", ".", "--freestanding", "--runtime").status == 0
    library = freestanding_library("k.cc")
    sizes = [0, 5e-324, 1.5e-323, 1e-310, 0.1, 1, 3, 2 * np.pi, 1e22, 1.7e308, np.inf, np.nan]
    a, b = (cells.ravel() for cells in np.meshgrid(*[np.r_[sizes, np.negative(sizes)]] * 2))
    y = np.empty((3, len(a)))
    assert library.k_rests(None, as_array(a), as_array(b), as_array(y)) == 0
    with np.errstate(all="ignore"):
        expected = np.array([a % b, np.fmod(a, b), a // b])
    assert str(y.tolist()) == str(expected.tolist())

    h, out = np.random.default_rng(0).normal(size=(30, 2)), np.empty((2, 2))
    context = with_scratch(library.k_gated_scratch_size, 30)
    assert library.k_gated(context, as_array(np.zeros(30)), as_array(h), as_array(out)) == 0
    np.testing.assert_allclose(out, h.T @ np.linalg.solve(h @ h.T + np.eye(30), h))


class Context(ctypes.Structure):
    _fields_ = [
        *[("size", ctypes.c_size_t), ("executor", ctypes.c_void_p), ("stream", ctypes.c_void_p)],
        *[("scratch", ctypes.c_void_p), ("scratch_size", ctypes.c_size_t)],
        *[("status", ctypes.c_int32), ("message", ctypes.c_char * 1024)],
    ]


def with_scratch(size_of, *sizes):
    size_of.restype = ctypes.c_size_t
    memory = np.empty(size_of(*map(ctypes.c_int64, sizes)) + 1, np.uint8)
    context = Context(ctypes.sizeof(Context), None, None, memory.ctypes.data + 1, memory.size - 1)
    context.memory = memory
    return ctypes.byref(context)


ROUTINES = {
    "rows": "sum(np.cumsum(a[i, : i % m + 1]).max() for i in range(n))",
    "ordered": "np.argsort(a.ravel())[0] + np.sort(a)[0, 0]",
    "spectrum": "np.fft.fft(a[:, 0])[0].real + np.fft.rfft(a)[0, 0].real",
    "singular": "np.linalg.svd(a)[0][0, 0] + np.linalg.qr(a)[0][0, 0]",
    "modes": "np.linalg.eigh(a.T @ a)[1][0, 0] + np.linalg.eig(a.T @ a + 0j)[1][0, 0].real",
}


def test_the_scratch_size_of_a_threaded_library_covers_routines(sureloop, write, monkeypatch):
    head = (
        "@sl.kernel\ndef {}(a: In[f64, n, m]) -> f64:\n    assert n > 0 and m > 0\n    return {}\n"
    )
    names = list(ROUTINES) if FULL else ["rows", "ordered"]
    source = "".join(head.format(name, ROUTINES[name]) for name in names)
    source += "@sl.kernel\ndef listed(k: int) -> int:\n    return len([0] * k)\n"
    assert sureloop("emit", write(source), "--out", ".", "--runtime").status == 0
    built = compiler("-shared", "-pthread", "k.cc", *runtime(), "-o", "threaded.so")
    assert built.returncode == 0, built.stderr
    monkeypatch.setenv("SURELOOP_THREADS", "3")
    library, result = ctypes.CDLL(str(Path("threaded.so").absolute())), ctypes.c_double()
    for shape in (1, 1), (3, 47), (17, 16), (509, 70), (90, 401):
        a = np.random.default_rng(0).normal(size=shape)
        for name in names:
            context = with_scratch(library[f"k_{name}_scratch_size"], *shape)
            status = library[f"k_{name}"](context, as_array(a), ctypes.byref(result))
            assert status == 0, context._obj.message
    library.k_listed_scratch_size.restype = ctypes.c_ssize_t
    assert library.k_listed_scratch_size() == -1


@pytest.mark.parametrize(
    ("argument", "compiles"),
    [
        ("std::array<double, 3>{}", True),
        ("std::vector<double>(2)", True),
        ("Fixed<1, 3>{}", True),
        ("Fixed<-1, 1>{}", True),
        ("std::array<double, 2>{}", False),
        ("Fixed<2, 1>{}", False),
        ("std::span<double, 4>(four)", False),
        ("four", False),
    ],
)
def test_a_wrong_fixed_size_does_not_compile(sureloop, write, argument, compiles):
    source = "@sl.kernel\ndef f(x: In[f64, 3]) -> f64:\n    return x[2]\n"
    assert sureloop("emit", write(source), "--out", ".", "--runtime").status == 0
    Path("use.cc").write_text(f"""
#include <span>
#include "k.hpp"
template <int Rows, int Columns>
struct Fixed {{  // It has the members by which one of Eigen's vectors is known.
  enum {{ RowsAtCompileTime = Rows, ColsAtCompileTime = Columns, IsVectorAtCompileTime = 1 }};
  double* data();
  long size(), rowStride(), innerStride();
}};
double four[4];
bool use() {{ return k::f({argument}).ok(); }}
""")
    built = compiler("-fsyntax-only", "-Wall", "-Wextra", "-Werror", "use.cc")
    assert (built.returncode == 0, "fixed size is not" in built.stderr) == (compiles, not compiles)


def test_strict_takes_a_singular_matrix_as_a_status_and_still_refuses_other_guards():
    head = "@sl.kernel(strict=True)\ndef f(s: In[f64, 3, 3], r: In[f64, 3]) -> f64:\n    return "
    kernel = kernel_from(head + "np.linalg.solve(s, r)[0]")
    assert "LinAlgError" in kernel.check().kernels[0].effects.may_fail
    assert kernel(2 * np.eye(3), np.ones(3)) == 0.5
    with pytest.raises(np.linalg.LinAlgError):
        kernel(np.ones((3, 3)), np.ones(3))
    with pytest.raises(sl.CompileError, match="strict mode"):
        kernel_from(head + "np.linalg.solve(s, r)[int(r[0])]")(np.eye(3), np.ones(3))


@pytest.mark.parametrize(
    ("body", "is_remarked"),
    [
        ("y[:] = x + np.ones(n)", True),
        ("y[:] = x; y *= np.sqrt(2.0)", True),
        ("y[:] = 0.5 * x + np.ones(n, x.dtype) * x.sum() * np.linalg.norm(x)", False),
        ("y[:] = x + np.ones(n, f64)", False),
    ],
)
def test_check_remarks_on_f64_that_an_f32_kernel_never_names(body, is_remarked):
    ledger = kernel_from(f"def f(x: In[f32, n], y: Out[f32, n]):\n    {body}").check()
    assert ledger.ok and ("takes an f32 to f64" in str(ledger)) == is_remarked
