"""explain and tune, and schedules in kernel files."""

import json
from pathlib import Path

import numpy as np
import pytest

import sureloop as sl
from sureloop.api.tuner import tune
from sureloop.cli.kernel_files import load_kernel

KERNELS = """
@sl.kernel
def running(a: InOut[f64, n, m]):
    for i in range(1, n):
        for j in range(m):
            a[i, j] += a[i - 1, j]

@sl.kernel
def find(x: In[f64, n], key: f64) -> i64:
    for i in range(n):
        if x[i] == key:
            return i
    return -1

@sl.kernel
def total(x: In[f64, n]) -> f64:
    result = 0.0
    for i in range(n):
        result += x[i]
    return result

halves = sl.Schedule(running).split("j", 2)
"""


def loops(sureloop, file, kernel):
    result = sureloop("explain", file, kernel, "--size", "n=8", "--json")
    assert result.status == 0
    return {loop["name"]: loop for loop in json.loads(result.out)["loops"]}


def test_explain_says_why_a_loop_stays_in_order(sureloop, write):
    file = write(KERNELS)
    found = loops(sureloop, file, "running")
    assert "the first writes a[1, 0] and the second reads it" in found["i"]["why_serial"]
    assert found["j"]["why_scalar"] is None
    assert "exit early" in loops(sureloop, file, "find")["i"]["why_scalar"]
    assert 'numerics="fast"' in loops(sureloop, file, "total")["i"]["why_scalar"]
    assert "loop j, line 8: " in sureloop("explain", file, "running").out


def test_a_schedule_is_explained_and_emitted(sureloop, write):
    assert "j_outer" in sureloop("explain", write(KERNELS), "halves").out
    assert sureloop("emit", "k.py", "--out", "out").status == 0
    assert "j_outer" in Path("out/k.cc").read_text()


def test_tune_saves_a_schedule_that_loads(sureloop, write):
    file = write(KERNELS)
    result = sureloop(
        "tune", file, "running", "--size", "n=9", "--size", "m=70", "--seconds", "0.1"
    )
    assert result.status == 0
    schedule = sl.Schedule.load(load_kernel(file, "running"), "running.schedule.json")
    schedule(ones := np.ones((5, 3)))
    assert ones[:, 0].tolist() == [1, 2, 3, 4, 5]


def test_the_search_keeps_only_what_is_faster(write):
    def seconds(schedule):
        knobs = schedule._steps[0].arguments
        return (1 if knobs.get("prefetch", 1) else 0.5) * (1 if knobs.get("align", 1) else 1.2)

    kernel = load_kernel(write(KERNELS), "running")
    *_, last = tune(kernel, seconds)
    assert (repr(last.best), last.speedup) == ("Schedule(running).automatic(prefetch=0)", 2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--size n=… --size m=…"),
        (["--size", "k=1"], "one of: n, m"),
        (["--size", "n=-1"], "whole number"),
        (["--seconds", "0"], "positive"),
        (["--out", "k.py"], ".json"),
        (["--out", "no/s.json"], "no folder"),
    ],
)
def test_tune_refuses_bad_usage(sureloop, write, words, message):
    result = sureloop("tune", write(KERNELS), "running", *words)
    assert (result.status, message in result.err) == (2, True)
