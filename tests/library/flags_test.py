"""Under any flags and float modes, a kernel keeps its bits or does not build."""

import os
import runpy
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

import sureloop as sl
from sureloop._native import host_instruction_set
from sureloop.build.toolchain import ARCHITECTURES, X86_SETS
from tests.support import kernel_from

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
SETS = X86_SETS[1 : X86_SETS.index(host_instruction_set()) + 1]
pytestmark = pytest.mark.skipif(not SETS, reason="needs a processor with multiply-add")

# Each row of y invites one liberty. The second loop stays scalar.
KERNEL = """
@sl.kernel
def f(x: In[f64, 3, n], y: Out[f64, 10, n]):
    for i in range(n):
        a, b, c = x[0, i], x[1, i], x[2, i]
        y[0, i] = a * b + c
        y[1, i] = (a + 1e16) - 1e16
        y[2, i] = a / 3
        y[3, i] = a + 0.0
        y[4, i] = 1 if a != a or b * c == np.inf else a * 0.0
        y[5, i] = f32(b) / np.sqrt(f32(a))
        y[6, i] = a * 0.1
        y[7, i] = np.rint(b)
        y[8, i] = np.exp(a)
    last = 0.0
    for i in range(n):
        last = (x[0, i] if last > 1e300 else x[1, i]) * x[0, i] + x[2, i]
        y[9, i] = last
"""
MAIN = """
#include <cfenv>
#include <cstdio>
#include <xmmintrin.h>
#include "k.hpp"
int main() {
  static double x[3 * COUNT], y[10 * COUNT];
  if (!std::fread(x, sizeof x, 1, std::fopen("x", "rb"))) return 1;
  MODES;
  const unsigned modes = _mm_getcsr() >> 6;
  if (!k::f({x, {3, COUNT}}, {y, {10, COUNT}}).ok()) return 2;
  if (modes != _mm_getcsr() >> 6) return 3;
  return !std::fwrite(y, sizeof y, 1, std::fopen("y", "wb"));
}
"""
HOSTILE_MODES = "std::fesetround(FE_UPWARD); _mm_setcsr((_mm_getcsr() | 0x8040) & ~0x680)"

KEPT = [
    "-O2",  # GCC and Clang both fuse by default.
    *["-O3 -flto -fno-math-errno", "-O0", "-O1", "-Os", "-O2 -fno-trapping-math -fno-rounding-math"]
    * FULL,
]
RISKY = [
    "-O2 -ffp-contract=fast",
    *("-Ofast", "-O2 -freciprocal-math", "-O2 -mfpmath=387"),
]
RISKY += FULL * [
    "-O2 -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math -fsigned-zeros",
    *("-O0 -ffp-contract=fast", "-O2 -flto -ffp-contract=fast", "-Ofast -fno-fast-math"),
    *("-O2 -ffast-math -fno-finite-math-only", "-O2 -funsafe-math-optimizations -mrecip"),
    *("-O2 -fassociative-math -fno-signed-zeros -fno-trapping-math", "-O2 -fno-signed-zeros"),
    *("-O2 -fno-honor-nans", "-O2 -fno-honor-infinities", "-O0 -fno-honor-nans"),
    *("-O2 -fapprox-func", "-O2 -fdenormal-fp-math=preserve-sign", "-O2 -ffp-model=fast"),
    *("-O2 -fsingle-precision-constant", "-O2 -ffinite-math-only", "-O2 -mfpmath=both"),
]


def inputs(count=67):
    x = np.random.default_rng(0).uniform(0.1, 4, (3, count))
    x[:, :7] = [
        [0.1, -0.0, np.nan, np.inf, 3e-310, -2, 0],
        [10, 0.5, 1, np.inf, 2.5, 3.5, 0],
        [-1, 0, 1, 1, 1e-320, 1, 0],
    ]
    return x


def bits(values):
    return np.where(np.isnan(values), np.nan, values).view(np.int64).tolist()


def assert_keeps_its_bits(build, *words, modes="", count=67):
    x, f = inputs(count), runpy.run_path("k.py")["f"]
    x.tofile("x")
    Path("main.cc").write_text(MAIN)
    build.run("main.cc", *words, f"-DCOUNT={count}", f"-DMODES={modes}")
    found, expected = np.fromfile("y").reshape(10, count), np.empty((10, count))
    with np.errstate(all="ignore"):
        f.reference(x, expected)
    np.testing.assert_allclose(found[8], expected[8], rtol=1e-15)
    expected[8] = exponentials(x[0])
    assert bits(found) == bits(expected)


@sl.kernel
def exponentials(x):
    """Ours is not NumPy's to the bit, but it is the same in every build."""
    return np.exp(x)


def emitted(emit, instruction_set):
    assert emit(KERNEL, ".", "--instruction-set", instruction_set) == 0
    return f"-march={ARCHITECTURES[instruction_set]}", "k.cc"


@pytest.mark.parametrize("instruction_set", SETS if FULL else SETS[:1])
@pytest.mark.parametrize("flags", KEPT)
def test_ordinary_flags_build_and_keep_the_bits(build, emit, flags, instruction_set):
    assert_keeps_its_bits(build, *emitted(emit, instruction_set), *flags.split())


@pytest.mark.parametrize("instruction_set", SETS if FULL else SETS[:1])
@pytest.mark.parametrize("flags", RISKY)
def test_others_keep_the_bits_or_stop_the_build(build, emit, flags, instruction_set):
    if build.compile(*flags.split(), "-xc++", "-fsyntax-only", os.devnull).returncode:
        pytest.skip("this compiler has no such flag")
    words = *emitted(emit, instruction_set), *flags.split()
    done = build.compile(*words, "-shared", "-fPIC", "-o", "k.so")
    if done.returncode:
        assert "sureloop's kernels" in done.stderr
    else:
        assert_keeps_its_bits(build, *words[:1], flags.split()[0], Path("k.so").absolute())


def test_a_caller_with_fast_maths_cannot_inline_a_kernel(build, emit):
    march, source = emitted(emit, SETS[0])
    build.succeed(march, source, "-O2", "-flto", "-c")
    assert_keeps_its_bits(build, march, "k.o", "-Ofast", "-flto")


def test_a_callers_modes_reach_no_thread_and_are_kept_for_it(build, emit, monkeypatch):
    monkeypatch.setenv("SURELOOP_THREADS", "2")
    assert_keeps_its_bits(build, *emitted(emit, SETS[0]), modes=HOSTILE_MODES, count=5003)


@pytest.mark.parametrize("order", [range(15, -1, -1), [0, 2, 1, 3], [1, 0]])
def test_an_ordered_sum_keeps_its_terms_and_their_order(order, monkeypatch):
    """GCC 12's vectoriser gets these wrong."""
    monkeypatch.setenv("CXX", f"{os.environ.get('CXX', 'c++')} -fvect-cost-model=dynamic")
    if "clang" in os.environ["CXX"]:
        pytest.skip("the flag is GCC's")
    steps = "".join(f"        total += x[{len(order)} * i + {place}]\n" for place in order)
    kernel = kernel_from(
        f"def f(x: In[f32, {len(order)} * n]) -> f32:\n    total = f32(0)\n"
        f"    for i in range(n):\n{steps}    return total"
    )
    x = np.random.default_rng(0).random(64 * len(order), np.float32) ** 9
    assert kernel(x) == kernel.reference(x)


def test_a_fast_kernel_keeps_subnormals_too(build, emit):
    assert emit("@sl.kernel(numerics='fast')\ndef f(x: f64) -> f64:\n    return x / 4") == 0
    Path("main.cc").write_text(
        '#include <cstdio>\n#include <xmmintrin.h>\n#include "k.hpp"\n'
        'int main() { _mm_setcsr(0x9fc0); std::printf("%a", k::f(0x1p-1022).value); }'
    )
    assert float.fromhex(*build.run("main.cc", "k.cc")) == 2.0**-1024


@pytest.mark.parametrize("flag", ["-fsingle-precision-constant", "-mfpmath=387"])
def test_a_flag_in_cxx_cannot_change_a_kernel_that_python_compiles(flag, monkeypatch):
    def tenth(x: sl.f64) -> sl.f64:
        return x * 0.1

    compiler = os.environ.get("CXX", "c++")
    probe = [*shlex.split(compiler), flag, "-Werror", "-xc++", "-fsyntax-only", os.devnull]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this compiler has no such flag")
    monkeypatch.setenv("CXX", f"{compiler} {flag}")
    with pytest.raises(sl.CompileError, match="sureloop's kernels"):
        sl.kernel(tenth)(3.0)
