import os
import subprocess

import numpy as np
import pytest

import sureloop as sl
from sureloop.api.equivalence import compare_kernels
from sureloop.cli.main import main
from tests.support import kernel_from, refusal_codes, statuses
from tests.support.sources import PRELUDE

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
SORT = """\
#include <algorithm>
#define total 0  // must not reach the generated code
double sort_rows(const int64_t* at, double* x, uint8_t* moved, int64_t n, int64_t m) {
  for (int64_t i = 0; i < n; ++i) {
    moved[i] = at[i] != i;
    std::sort(x + i * m, x + (i + 1) * m);
  }
  return n * m ? x[0] : total;
}
"""
SORT_BODY = """
def sort_rows(at: In[Index[n], n], x: InOut[f64, n, m], moved: Out[bool, n]) -> f64:
    assert m != 7
    if not np.isfinite(x).all() or (x == 0).any():
        raise ValueError("the order of such values is not defined")
    x.sort(axis=1)
    moved[:] = at != np.arange(n)
    return x.flat[0] if x.size else 0.0
"""
DOUBLE = """void twice(const int* x, int* y, int64_t n)
{ for (int64_t i = 0; i < n; ++i) y[i] = 2 * x[i]; }"""
DOUBLE_BODY = "def twice(x: In[i32, n], y: Out[i32, n]):\n    y[:] = 2 * x"
SUM = """\
__global__ void __launch_bounds__(64) total(float s, const float* x, float* result, int64_t n) {
  __shared__ float warps[2];
  float own = 0;
  for (int64_t i = threadIdx.x; i < n; i += blockDim.x * gridDim.x) own += s * x[i];
  for (int step = 16; step; step /= 2) own += __shfl_down_sync(~0u, own, step);
  if (threadIdx.x % warpSize == 0) warps[threadIdx.x / warpSize] = own;
  __syncthreads();
  if (threadIdx.x == 0 && blockIdx.x == 0) *result = warps[0] + warps[1];
}
"""
SUM_MARK = '@sl.foreign("total", cuda={!r}, threads=64, numerics="fast")\n'
SUM_BODY = "def total(s: f32, x: In[f32, n]) -> f32:\n    return s * x.sum()\n"


def with_cpp(folder, text, body):
    file = folder / "hand written é.cc"
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    symbol = body.split()[1].partition("(")[0]
    return kernel_from(f"@sl.foreign({symbol!r}, cpp={str(file)!r})\n{body.strip()}")


@pytest.fixture(scope="module")
def sort_rows(tmp_path_factory):
    return with_cpp(tmp_path_factory.mktemp("sort"), SORT, SORT_BODY)


@pytest.fixture(scope="module")
def total_file(tmp_path_factory):
    (file := tmp_path_factory.mktemp("sum") / "total.cu").write_text(SUM)
    return str(file)


def test_it_takes_any_strides_and_widths_behind_the_entry_checks(sort_rows):
    assert {fact.status for fact in sort_rows.check().facts} == {"tested"}
    x = np.random.default_rng(0).random((4, 3)).T[::-1]
    expected = np.sort(x)
    first, moved = sort_rows(np.array([0, 2, 1], "i4"), x)
    assert (x == expected).all() and first == x[0, 0] and moved.tolist() == [False, True, True]
    for at, cells in ((np.array([0, 3, 1]), x), (np.arange(3), np.ones((3, 7)))):
        with pytest.raises(sl.ContractError):
            sort_rows(at, cells)


def test_a_caller_runs_it_among_its_own_loops_and_rests_on_it(sort_rows):
    caller = kernel_from(
        """
        def f(at: In[Index[n], n], x: InOut[f64, n, 6], y: Out[f64, n]):
            for t in sl.parallel(1):
                shifted = x * 2 + t
                first, moved = sort_rows(at, shifted[:, ::2])
                x[:] = shifted + first
                y[:] = np.where(moved, x[:, 0], 0)
        """,
        sort_rows=sort_rows,
    )
    own = caller.check().kernels[0].facts
    assert {fact.status for fact in own if fact.kind in ("call", "init")} == {"tested"}
    at, x = np.array([1, 1, 0]), np.random.default_rng(0).random((3, 6))
    assert (caller(at, ours := x.copy()) == caller.reference(at, x)).all() and (ours == x).all()
    assert refusal_codes(sl.vjp(caller)) == ["not-differentiable"]
    assert compare_kernels([("a", caller), ("b", caller)]).status == "undecided"
    with pytest.raises(sl.IllegalSchedule, match="foreign"):
        sl.Schedule(caller).split("t", 2)
    with pytest.raises(sl.CompileError, match="has no cuda file"):
        caller.compile(target="cuda", emulate=True)


def test_a_view_with_no_strides_is_refused(tmp_path):
    source = "def f(x: In[i32, 3, 2], y: Out[i32, 6]):\n    twice(x.reshape(6), y)"
    twice = with_cpp(tmp_path, DOUBLE, DOUBLE_BODY)
    assert refusal_codes(kernel_from(source, twice=twice)) == ["bad-call"]


FAULTS = [
    ("i < n", "i <= n", "heap-buffer-overflow"),
    ("2 * x[i]", "n > 30 ? x[i] : 2 * x[i]", "and Python gives"),
    ("int64_t n", "int n", "does not compile"),
    ("{ for", "{ volatile int big = 2147483647; big = big + 1; for", "signed integer overflow"),
    ("i = 0", "i = 1", "and Python gives"),
    ("y[i] =", "y[i] = ((int*)x)[i] =", "x["),
]


@pytest.mark.parametrize(("right", "wrong", "shown"), FAULTS if FULL else FAULTS[:3])
def test_wrong_code_is_refused_before_it_runs_here(tmp_path, right, wrong, shown):
    kernel = with_cpp(tmp_path, DOUBLE.replace(right, wrong), DOUBLE_BODY)
    with pytest.raises(sl.CompileError, match=r"error\[foreign\]") as refused:
        kernel(np.ones(2, "i4"))
    assert shown in str(refused.value)


def test_an_edit_to_the_bodys_helper_is_tried_again(tmp_path, monkeypatch):
    (tmp_path / "twice.cc").write_text(DOUBLE)
    monkeypatch.chdir(tmp_path)
    body = DOUBLE_BODY.replace("2 * x", "scaled(x)")
    for factor, status in ((2, 0), (30, 1)):
        helper = f"def scaled(x):\n    return {factor} * x\n"
        marked = f'{helper}@sl.foreign("twice", cpp="twice.cc")\n{body}'
        (tmp_path / "kernels.py").write_text(PRELUDE + marked)
        assert main(["check", "kernels.py"]) == status


def test_a_change_to_what_the_body_uses_is_tried_again(tmp_path):
    twice = with_cpp(tmp_path, DOUBLE, DOUBLE_BODY.replace("2 * x", "FACTOR * x"))
    twice.__wrapped__.__globals__["FACTOR"] = 2
    assert twice(np.int32([3])).tolist() == [6]
    twice.__wrapped__.__globals__["FACTOR"] = 3
    assert statuses(twice, "foreign") == {"refuted"}
    with pytest.raises(sl.CompileError, match="twice is wrong"):
        twice(np.int32([3]))


@pytest.mark.skipif(not FULL, reason="set SURELOOP_TEST_FULL=1")
def test_so_is_a_change_that_only_running_the_body_shows(tmp_path, monkeypatch):
    (tmp_path / "twice.cc").write_text(DOUBLE)
    body = DOUBLE_BODY.replace("2 * x", "int(open('factor').read()) * x")
    (tmp_path / "kernels.py").write_text(f'{PRELUDE}@sl.foreign("twice", cpp="twice.cc")\n{body}')
    monkeypatch.chdir(tmp_path)
    for factor, status in (("2", 0), ("3", 1)):
        (tmp_path / "factor").write_text(factor)
        assert main(["check", "kernels.py"]) == status


def test_with_no_compiler_its_facts_are_assumed(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "absent")
    assert statuses(with_cpp(tmp_path, DOUBLE, DOUBLE_BODY), "foreign") == {"assumed"}


def test_it_can_be_a_fast_path(tmp_path):
    body = DOUBLE_BODY.replace("twice", "f").replace("2 * x", "x << 1")
    twice = with_cpp(tmp_path, DOUBLE, DOUBLE_BODY)
    kernel = kernel_from(
        f'@sl.kernel(overflow="wrap", fast_paths={{"n > 2": twice}})\n{body}', twice=twice
    )
    assert statuses(kernel, "equivalence") == {"tested"}


def test_cuda_in_the_emulator(total_file):
    total = kernel_from(SUM_MARK.format(total_file) + SUM_BODY)
    assert statuses(total, "foreign") == {"tested"}
    caller = kernel_from(
        """
        def f(steps: int, x: InOut[f32, n, m]):
            assert n > 0
            for t in range(steps):
                x[0] = x[0] / total(x[0, 0] if m else f32(1), x[0])
        """,
        total=total,
    ).compile(target="cuda", emulate=True)
    x = np.random.default_rng(0).random((2, 100), "f4") + 1
    caller(3, ours := x.copy())
    caller.reference(3, x)
    assert np.allclose(ours, x, 1e-4)
    with pytest.raises(sl.ContractError, match="x of total only dense"):
        caller(1, x.T)


def test_libraries_hold_the_code(tmp_path, total_file, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "twice.cc").write_text(DOUBLE)
    (tmp_path / "k.py").write_text(
        f'{PRELUDE}@sl.foreign("twice", cpp="twice.cc")\n{DOUBLE_BODY}\n'
    )
    assert main(["emit", "k.py", "--out", "made", "--runtime", "--ledger", "ledger.json"]) == 0
    assert '"assumed"' in (tmp_path / "ledger.json").read_text()
    flags = "-std=c++20", "-Imade/sureloop_runtime/include", "-c"
    subprocess.run(f"${{CXX:-c++}} {' '.join(flags)} made/k.cc", shell=True, check=True)
    assert main(["emit", "k.py", "--out", "made", "--freestanding"]) == 1
    assert main(["explain", "k.py", "twice"]) == 1
    assert main(["emit", "k.py", "--out", "made", "--target", "lean"]) == 0
    assert "twice is foreign code" in (tmp_path / "made" / "k.lean").read_text()

    (tmp_path / "g.py").write_text(PRELUDE + SUM_MARK.format(total_file) + SUM_BODY)
    assert main(["emit", "g.py", "--out", "made", "--runtime", "--target", "cuda"]) == 0
    if nvcc := os.environ.get("CUDACXX"):
        subprocess.run([nvcc, "-arch=sm_80", "-fmad=false", *flags, "made/g.cu"], check=True)


@pytest.mark.parametrize(
    ("text", "options", "shown"),
    [
        ('#include "mine.h"', {}, "in one file"),
        ("", {"symbol": "f(); g"}, "name in C"),
        ("", {"blocks": (1, 1, 1, 1)}, "up to three"),
    ],
)
def test_a_bad_declaration_says_why(tmp_path, text, options, shown):
    (file := tmp_path / "f.cc").write_text(text)
    with pytest.raises(ValueError, match=shown):
        sl.foreign(**{"symbol": "f", "cpp": file} | options)
