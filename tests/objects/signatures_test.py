"""Structs, type variables, written offsets and results of run-time length, in signatures."""

import subprocess
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import pytest

import sureloop as sl
from sureloop import In, Index, Offsets, Out, f32, f64, i64
from sureloop.cli.main import main

n, m, nnz = sl.sizes("n m nnz")
Point = np.dtype([("x", "f4"), ("ring", "u2"), ("at", "f8", 2)], align=True)
T = TypeVar("T", f32, f64)


class Gains(NamedTuple):
    kp: float
    kd: f32


@dataclass
class Fit:
    error: float
    is_good: bool


@sl.kernel
def shifted(points: In[Point, n], g: Gains, out: Out[Point, n]) -> Fit:
    for i in range(n):
        out[i] = points[i]
        out[i]["at"][1] += g.kp
    return Fit(points["x"].sum() * g.kd, n > 2)


@sl.kernel
def kept(x: In[f64, n], least: f64) -> tuple[Out[f64, sl.up_to(n)], int]:
    found = [v for v in x if v > least]
    return np.array(found), n - len(found)


@sl.kernel
def scaled(x: In[T, n], by: T) -> Out[T, n]:
    return x * by + T(1)


@sl.kernel
def calls_them(x: In[f32, n], points: In[Point, n]) -> float:
    out = np.empty(n, Point)
    fit = shifted(points, Gains(1.0, 2.0), out).error + out["at"][:1, 1].sum()
    return fit + scaled(x, 2.0).sum() + kept(x.astype(f64), 0.5)[0].sum()


@sl.kernel
def row_sums(starts: In[Offsets[nnz], n + 1], values: In[f64, nnz], sums: Out[f64, n]):
    for i in range(n):
        sums[i] = values[starts[i] : starts[i + 1]].sum()


@sl.kernel
def counted(rows: In[Index[n], nnz], starts: Out[Offsets[nnz], n + 1], step: int):
    starts[:] = 0
    for row in rows:
        starts[row + 1] += 1
    for i in range(n):
        starts[i + 1] += starts[i] * step


@sl.kernel
def with_local_offsets(counts: In[i64, n], values: In[f64, nnz]) -> Out[f64, n]:
    starts = np.zeros(n + 1, i64)
    starts[1:] = np.cumsum(counts)
    return row_sums(starts, values)


def points():
    made = np.zeros(3, Point)
    made["x"], made["ring"], made["at"] = [1, 2, 3], 7, 0.5
    return made


def test_structs_go_in_and_come_out():
    for run in (shifted, shifted.reference):
        fit, out = run(points(), Gains(1, 2))
        assert fit == Fit(12.0, True) and type(fit.error) is float
        assert out["at"].tolist() == [[0.5, 1.5]] * 3 and out["ring"].tolist() == [7] * 3
    assert shifted.check().ok


def test_another_struct_is_refused():
    with pytest.raises(sl.ContractError, match="g must be a Gains, not tuple"):
        shifted(points(), (1.0, 2.0))
    with pytest.raises(sl.ContractError, match="points must be an array of"):
        shifted(np.zeros(3), Gains(1, 2))


def test_a_result_may_be_shorter_than_its_room():
    for run in (kept, kept.reference):
        found, dropped = run(np.arange(5.0), 2.5)
        assert (found.tolist(), dropped) == ([3, 4], 3)
        assert run(np.arange(5.0), 9.0)[0].shape == (0,)


@pytest.mark.parametrize("type", [f32, f64])
def test_a_type_variable_follows_the_array(type):
    found = scaled(np.arange(3, dtype=type), 0.5)
    assert found.dtype == type and found.tolist() == [1, 1.5, 2]
    with pytest.raises(sl.ContractError, match="T is one of float32, float64, not int64"):
        scaled(np.arange(3), 1)


def test_a_kernel_calls_them():
    given = np.array([0, 1, 2], f32), points()
    assert calls_them(*given) == calls_them.reference(*given) == 25.5


def test_offsets_that_are_written_are_checked():
    rows = np.array([2, 0, 2])
    assert counted(rows, step=1, n=3).tolist() == [0, 1, 1, 3]
    with pytest.raises(sl.GuardError, match="starts is Out"):
        counted(rows, step=0, n=3)


def test_a_local_that_is_passed_as_offsets_is_checked():
    assert with_local_offsets(np.array([1, 0, 2]), np.arange(3.0)).tolist() == [0, 0, 3]
    for counts in ([1, -1, 2], [1, 0, 3]):
        with pytest.raises(sl.GuardError, match="starts fits row_sums"):
            with_local_offsets(np.array(counts), np.arange(3.0))


CALLER = """
#include <stdio.h>
#include "lib.hpp"
int main() {
  lib::Point in[3] = {{1, 7, {0, 0}}, {2, 7, {0, 0}}, {3, 7, {0, 4}}}, out[3];
  const auto fit = lib::shifted({in, {3}}, {1.5, 2}, {out, {3}});
  double x[4] = {1, 5, 2, 6}, y[4];
  const auto found = lib::kept({x, {4}}, 3, {y, {4}});
  float a[1] = {2}, b[1];
  const bool ok = lib::scaled({a, {1}}, 2, {b, {1}}).ok() &&
                  lib::scaled({x, {1}}, 3, {y + 3, {1}}).ok();
  printf("%g %d %g %d | %d %d %g | %d %g %g",
         fit.value.error, fit.value.is_good, out[2].at[1], out[2].ring,
         int(found.value.item0_length), int(found.value.item1), y[1], ok, b[0], y[3]);
}
"""


def test_they_cross_the_c_abi(tmp_path):
    (tmp_path / "main.cc").write_text(CALLER)
    assert main(["emit", __file__, "--name", "lib", "--out", str(tmp_path), "--runtime"]) == 0
    sources = [str(path) for path in tmp_path.rglob("*.cc")]
    folders = {f"-I{path.parent.parent}" for path in tmp_path.rglob("abi.h")}
    flags = ["-std=c++20", "-O0", "-fno-math-errno", "-Wall", "-Wextra", "-Werror", "-pthread"]
    subprocess.run(["c++", *flags, *folders, *sources, "-o", tmp_path / "main"], check=True)
    printed = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stdout
    assert printed == "12 1 5.5 7 | 2 2 6 | 1 5 4"
