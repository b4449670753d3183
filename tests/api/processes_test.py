"""What one process's call leaves for the next."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sureloop.build.toolchain import find_toolchain

PROGRAM = """
import json, os, sys
import numpy as np
import sureloop as sl
from sureloop import In, Out, f64
from helper import step

n = sl.sizes("n")
OFFSET = float(os.environ.get("OFFSET", "0"))

@sl.kernel
def apply(x: In[f64, n], y: Out[f64, n]):
    for i in range(n):
        y[i] = step(x[i]) + OFFSET

x = np.ones(1 << 21)
before = len(os.listdir("/proc/self/task"))
apply.compile()
y = apply(x)
workers = len(os.listdir("/proc/self/task")) - before
solvers = sorted({"islpy", "z3"} & sys.modules.keys())
print(json.dumps({"cells": np.unique(y).tolist(), "solvers": solvers, "workers": workers}))
"""
HELPER = "def step(v):\n    return 2 * v\n"
# It counts builds, and can die with its caller after leaving half a library.
COMPILER = """#!/bin/sh
echo >> builds
{real} "$@" || exit
[ -z "$DIE" ] || {{ truncate -s 2000 cache/staging/*/entry/kernel.so; kill -9 $PPID; }}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("program.py").write_text(PROGRAM)
    Path("helper.py").write_text(HELPER)
    Path("compiler").write_text(COMPILER.format(real=find_toolchain("sse2").command[0]))
    Path("compiler").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "compiler"))
    monkeypatch.setenv("SURELOOP_CACHE", "cache")


def start(**variables):
    command = [sys.executable, "-B", "program.py"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | variables, text=True, **pipes)


def finish(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return json.loads(output)


def builds():
    return len(Path("builds").read_text())


def test_a_warm_call_needs_no_solver_even_after_its_files_are_saved_again():
    assert "islpy" in finish(start())["solvers"]
    Path("program.py").write_text(PROGRAM)
    Path("helper.py").write_text(HELPER)
    warm = finish(start())
    assert (warm["cells"], warm["solvers"], builds()) == ([2], [], 1)


def test_a_changed_callee_or_global_gives_the_new_result():
    assert finish(start())["cells"] == [2]
    saved = Path("helper.py").stat()
    Path("helper.py").write_text(HELPER.replace("2", "3"))
    os.utime("helper.py", ns=(saved.st_atime_ns, saved.st_mtime_ns))
    assert finish(start())["cells"] == [3]
    assert finish(start(OFFSET="0.5"))["cells"] == [3.5]


def test_processes_that_race_all_get_the_result():
    assert [finish(p)["cells"] for p in [start() for _ in range(3)]] == [[2]] * 3
    assert len(list(Path("cache").glob("*/kernel.so"))) == builds() == 1


def test_a_killed_build_is_never_loaded():
    victim = start(DIE="1")
    victim.communicate()
    assert victim.returncode == -signal.SIGKILL
    assert (finish(start())["cells"], builds()) == ([2], 2)


def test_the_thread_count_changes_neither_code_nor_result():
    one, three = (finish(start(SURELOOP_THREADS=count)) for count in "13")
    assert (one["workers"], three["workers"]) == (0, 2)
    assert (one["cells"], three["cells"], builds()) == ([2], [2], 1)
    assert "ValueError: SURELOOP_THREADS" in start(SURELOOP_THREADS="many").communicate()[1]
