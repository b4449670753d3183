"""The compiled factorisations, judged by backward error."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import sureloop as sl
from sureloop.cli.main import main
from sureloop.language import routines
from tests.support import kernel_from
from tests.support.building import compiler, freestanding_library, sanitized_program

EPS = np.finfo(float).eps
dtypes = pytest.mark.parametrize("dtype", [float, complex])


def matrices(m, n, dtype):
    """A stack: plain, ill-conditioned, graded, of low rank, huge, tiny and zero."""
    rng = np.random.default_rng([m, n])
    a = rng.normal(size=(m, n, 2)) @ [1, 1j if dtype is complex else 0]
    u, s, vh = np.linalg.svd(a, False)
    decays = np.logspace(0, -15, len(s)), np.arange(len(s)) < 2
    graded = a * np.logspace(0, -200, n)
    return np.stack(
        [a, *((u * d) @ vh for d in decays), graded, a * 1e300, a * 1e-300, 0 * a, 0 * a + 1]
    )


def assert_near(found, expected, order):
    """Relative to each matrix's largest cell."""
    error, size = (abs(each).max((-2, -1), initial=0) for each in (found - expected, expected))
    assert (error <= 12 * (order + 1) * EPS * size).all(), error / (size + 1e-320)


def assert_orthonormal(q):
    assert_near(
        q.mT.conj() @ q,
        np.broadcast_to(np.eye(q.shape[-1]), (len(q), *[q.shape[-1]] * 2)),
        q.shape[-2],
    )


@sl.kernel
def orthogonal(a):
    return np.linalg.qr(a), np.linalg.qr(a, "complete"), np.linalg.svd(a, False), np.linalg.svd(a)


@dtypes
def test_qr_and_svd(dtype):
    for m, n in [
        (1, 1),
        (2, 2),
        (3, 3),
        (0, 3),
        (4, 0),
        (1, 5),
        (7, 4),
        (5, 6),
        (20, 90),
        (25, 25),
        (150, 70),
    ]:
        a, k = matrices(m, n, dtype), min(m, n)
        thin, complete, economical, full = orthogonal(a)
        for q, r in (thin, complete):
            assert_near(q @ r, a, m), assert_orthonormal(q)
            assert not np.tril(r, -1).any()
        for u, s, vh in (economical, full):
            assert_near((u[..., :k] * s[:, None]) @ vh[:, :k], a, m + n)
            assert_orthonormal(u), assert_orthonormal(vh.mT)
            assert (np.diff(s) <= 0).all() and (s >= 0).all()
        # The signs are LAPACK's too.
        np.testing.assert_allclose(thin.Q[0], np.linalg.qr(a[0]).Q, atol=1e-9)
        np.testing.assert_allclose(economical.U[0], np.linalg.svd(a[0], False).U, atol=1e-9)


@sl.kernel
def eigh(a):
    return np.linalg.eigh(np.tril(a)), np.linalg.eigh(np.triu(a), "U")


@dtypes
def test_eigh(dtype):
    for n in (0, 1, 2, 3, 8, 25, 40):
        a = matrices(n, n, dtype)
        a = a + a.mT.conj()
        for (w, v), triangle in zip(eigh(a), "LU", strict=True):
            assert_near((v * w[:, None]) @ v.mT.conj(), a, n), assert_orthonormal(v)
            assert (np.diff(w) >= 0).all()
            np.testing.assert_allclose(v[0], np.linalg.eigh(a[0], triangle)[1], atol=1e-9)


@sl.kernel
def solved(a, b, definite):
    return np.linalg.solve(a, b), np.linalg.cholesky(definite), np.linalg.slogdet(a)


@dtypes
@pytest.mark.one_in(2)
def test_solve_and_cholesky(dtype):
    for n in (0, 1, 3, 8, 16, 17, 100, 430):
        a = matrices(n, n, dtype)[[0, 1, 3, 4, 5]]
        b, definite = (
            a @ a[0, :, :9],
            a[:3].repeat(3, 0) @ a[:3].repeat(3, 0).mT.conj() + 1e-9 * np.eye(n),
        )
        x, low, (sign, log) = solved(a, b, definite)
        sizes = abs(a).max((1, 2), initial=0) * abs(x).max((1, 2), initial=0)
        assert (abs(a @ x - b).max((1, 2), initial=0) <= 12 * n * EPS * sizes).all()
        assert_near(low @ low.mT.conj(), definite, n)
        assert not np.triu(low, 1).any()
        np.testing.assert_allclose([sign[3], log[3]], np.linalg.slogdet(a[3]))


def test_what_numpy_cannot_factor_raises():
    good, last = np.eye(3)[None], np.arange(10.0, -1, -1)[:, None, None]
    for call in (
        lambda: solved(0 * good, good, good),
        lambda: solved(good, good, -good),
        lambda: solved(good * last, good * 1, good),
        lambda: solved(good, good, good * last),
        lambda: orthogonal(good * np.nan),
        lambda: orthogonal(np.full((1, 30, 30), np.inf)),
        lambda: eigh(good + np.inf),
    ):
        with pytest.raises(np.linalg.LinAlgError, match="the matrix is"):
            call()
    assert np.isnan(solved(good * np.nan, good, good)[0]).all()


def test_the_rest_agree_with_numpy_and_scipy():
    @sl.kernel
    def rest(a, b):
        exponential = scipy.linalg.expm(np.stack((a, 0 * a, np.triu(a, 1) * 3)))
        solution = scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)
        return exponential, solution, *np.linalg.lstsq(a[:, :5], b), *np.linalg.eig(a)

    a, b = np.random.default_rng(0).normal(size=(2, 40, 40))
    for found, expected in zip(rest(a, b), rest.__wrapped__(a, b), strict=True):
        assert_near(*(np.atleast_2d(each) for each in (found, expected)), 1000)


def test_the_ledger_says_that_it_is_trusted():
    facts = [
        f for k in eigh.check(np.ones((1, 2, 2))).kernels for f in k.facts if f.kind == "foreign"
    ]
    assert facts and all(f.status == "assumed" and "trusted" in f.statement for f in facts)


def test_what_cannot_pass_through_a_routine_is_refused_by_line():
    kernel = kernel_from("def f(a: In[f64, 3, 3]) -> f64:\n    return abs(np.linalg.eigvals(a)[0])")
    for attempt in (
        lambda: sl.grad(kernel).compile(),
        lambda: kernel.compile("cuda", emulate=True),
    ):
        with pytest.raises(sl.CompileError, match="eigvals") as caught:
            attempt()
        assert caught.value.diagnostics[0].position.line == 2
    with pytest.raises(sl.CompileError, match="own library"):
        kernel_from("def f(a, b): routines.sort(a, b)", routines=routines)(np.ones(9), np.ones(1))


LIBRARY = """
import numpy as np, scipy.linalg, sureloop as sl
n = sl.sizes("n")
@sl.kernel
def rebuilt(a: sl.In[float, {0}, {0}]) -> float:
    u, s, vh = np.linalg.svd(a)
    w, v = np.linalg.eigh(a)
    misses = abs((u * s) @ vh - a) + abs(np.tril((v * w) @ v.T - a))
    return misses.max() + abs(np.diff(np.sort(a[0])).sum() - np.ptp(a[0]))
"""
CALLER = """
#include <math.h>
#include "k.hpp"
int main() {
  static double a[90 * 90];
  for (int i = 0; i < 90 * 90; ++i) a[i] = sin(1.0 * i * i);
  const auto found = k::rebuilt({a, {90, 90}});
  return !(found.ok() && found.value < 1e-12);
}
"""


def test_a_library_needs_no_python_and_is_clean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(LIBRARY.format("n")), Path("main.cc").write_text(CALLER)
    assert main(["emit", "k.py", "--out=.", "--runtime"]) == 0
    sanitized_program("address,undefined", "-Wall", "-Wextra", "-Werror")
    subprocess.run(["./main"], check=True)


FREESTANDING_CALLER = """
#include <math.h>
#include <stdlib.h>
#include "k.hpp"
int main() {
  static double a[SIZE * SIZE];
  for (int i = 0; i < SIZE * SIZE; ++i) a[i] = sin(1.0 * i * i);
  sl_context context = sl_make_context();
  if (k::rebuilt({a, {SIZE, SIZE}}, &context).ok() != (SIZE <= 16)) return 1;
  context.scratch_size = k_rebuilt_scratch_size();
  context.scratch = malloc(context.scratch_size);
  const auto found = k::rebuilt({a, {SIZE, SIZE}}, &context);
  return found.ok() && found.value < 1e-12 ? 0 : 2;
}
"""


@pytest.mark.parametrize("size", [16, 17])
def test_only_large_matrices_need_scratch_when_freestanding(size, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(LIBRARY.format(size)), Path("main.cc").write_text(FREESTANDING_CALLER)
    assert main(["emit", "k.py", "--out=.", "--runtime", "--freestanding"]) == 0
    assert freestanding_library("k.cc").k_rebuilt
    built = compiler(f"-DSIZE={size}", "main.cc", tmp_path / "k.so", "-o", "main")
    assert built.returncode == 0, built.stderr
    subprocess.run(["./main"], check=True)


EIG = """
import numpy as np, sureloop as sl
n = sl.sizes("n")
@sl.kernel
def eig(a: sl.In[{0}, n, n], w: sl.Out[complex, n], v: sl.Out[complex, n, n]):
    w[:], v[:] = np.linalg.eig(a)
"""
EIG_CALLER = """
#include <stdio.h>
#include <vector>
#include "k.hpp"
int main() {
  using Z = std::complex<double>;
  for (long n; fread(&n, 8, 1, stdin);) {
    std::vector<CELL> a(n * n + 1);
    std::vector<Z> found(n + n * n + 1);
    if (long(fread(a.data(), sizeof(CELL), n * n, stdin)) < n * n) return 1;
    if (!k::eig({a.data(), {n, n}}, {found.data(), {n}}, {found.data() + n, {n, n}}).ok()) return 1;
    fwrite(found.data(), sizeof(Z), n + n * n, stdout);
  }
}
"""


@dtypes
@pytest.mark.one_in(2)
def test_eig_in_a_library(dtype, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(EIG.format(dtype.__name__))
    Path("main.cc").write_text(EIG_CALLER.replace("CELL", "double" if dtype is float else "Z"))
    assert main(["emit", "k.py", "--out=.", "--runtime"]) == 0
    sanitized_program("address,undefined", "-Wall", "-Wextra", "-Werror")
    for n in (0, 1, 2, 3, 4, 7, 40):
        cycle, jordan = np.roll(np.eye(n), 1, 0), np.eye(n, k=-1) + np.eye(n)
        given = [*np.delete(matrices(n, n, dtype), 3, 0), cycle, jordan, jordan.T - jordan]
        text = b"".join(np.int64(n).tobytes() + a.astype(dtype).tobytes() for a in given)
        output = subprocess.run(["./main"], input=text, capture_output=True, check=True).stdout
        found = np.frombuffer(output, complex).reshape(len(given), n + 1, n)
        w, v = found[:, 0], found[:, 1:]
        assert (
            99 * n * EPS * abs(np.array(given)).max((1, 2), initial=0)
            >= abs(given @ v - v * w[:, None]).T
        ).all()
        np.testing.assert_allclose(np.linalg.norm(v, axis=1), 1)
        np.testing.assert_allclose(np.sort(w[0]), np.sort(np.linalg.eigvals(given[0])))
        assert dtype is complex or sorted(w[0].imag) == sorted(-w[0].imag)


ON_GPU = """
def f(a: In[f64, k, {m}, {n}], back: Out[f64, k, 2, {m}, {n}], s: Out[f64, k, 2, {m}],
      misses: Out[f64, k]):
    for i in sl.parallel(k):
        u, s[i, 0], vh = np.linalg.svd(a[i])
        q, r = np.linalg.qr(a[i])
        s[i, 1], v = np.linalg.eigh(a[i, :{m}, :{m}])
        back[i, 0], back[i, 1] = (u[:, :{m}] * s[i, 0]) @ vh[:{m}], q @ r
        misses[i] = abs(u @ u.T - np.eye({m})).max() + abs(v @ v.T - np.eye({m})).max()
"""


@pytest.mark.parametrize(("m", "n"), [(3, 3), (2, 4)])
@pytest.mark.one_in(2)
def test_small_matrices_on_a_gpu(m, n):
    kernel = kernel_from(ON_GPU.format(m=m, n=n), k=sl.sizes("k"))
    on_gpu, a = kernel.compile("cuda", emulate=True), matrices(m, n, float)
    back, s, misses = on_gpu(a)
    assert_near(back, np.stack((a, a), 1), m + n), assert_near(s, kernel.reference(a)[1], m + n)
    assert misses.max() < 40 * EPS
    with pytest.raises(np.linalg.LinAlgError):
        on_gpu(a + np.inf)


FILTER = """
import numpy as np, scipy.linalg, sureloop as sl
@sl.kernel
def gain(s: sl.In[float, 15, 15], h: sl.In[float, 15, 3], out: sl.Out[float, 15, 3]):
    out[:] = scipy.linalg.cho_solve(scipy.linalg.cho_factor(s), h)
"""


def test_cho_solve_is_freestanding_and_runs_on_a_gpu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(FILTER)
    assert main(["emit", "--out=.", "--runtime", "--freestanding", "k.py"]) == 0
    assert freestanding_library("k.cc").k_gain
    a, gain = matrices(15, 15, float)[0], runpy.run_path("k.py")["gain"]
    found = gain.compile("cuda", emulate=True)(a @ a.T, a[:, :3].copy())
    np.testing.assert_allclose(a @ a.T @ found, a[:, :3], atol=1e-9)


THREADS = """
import hashlib, numpy as np, sureloop as sl
@sl.kernel
def f(a, small):
    return np.linalg.solve(a, a.T), np.linalg.qr(a)[0], np.fft.rfft2(a), np.linalg.inv(small)
a = np.random.default_rng(0).normal(size=(300, 300))
print([hashlib.sha256(each.tobytes()).hexdigest() for each in f(a, a.reshape(-1, 3, 3)[1:])])
"""


def test_the_bits_do_not_depend_on_the_threads(tmp_path):
    (script := tmp_path / "f.py").write_text(THREADS)
    printed = {
        subprocess.check_output(
            [sys.executable, script],
            env=os.environ | {"SURELOOP_THREADS": count, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        for count in "137"
    }
    assert len(printed) == 1
