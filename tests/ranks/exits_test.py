"""A rank that stops ends the job, with no help from `python -m mpi4py`."""

import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, sys
from mpi4py import MPI
import sureloop as sl

first, ranks = sl.Ranks(), sl.Ranks()
u = ranks.zeros(10)

@sl.kernel
def double(u):
    u *= 2

if ranks.rank == 1:
    {event}
else:
    {call}
"""
EXITED = "sureloop: rank 1 exited", "another rank has exited"


def run(tmp_path, event, call, *options):
    (script := tmp_path / "job.py").write_text(SCRIPT.format(event=event, call=call))
    command = ["mpiexec", "-n", "2", sys.executable, *options, script]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("event", "call", "messages"),
    [
        ("1 / 0", "MPI.COMM_WORLD.Barrier()", ["ZeroDivisionError"]),
        ("sys.exit(3)", "u.gather()", EXITED),
        ("pass", "ranks.compile(double)(u)", EXITED),
        ("MPI.Finalize()", "first.scatter([1.0, 2.0])", EXITED),
        ("os.kill(os.getpid(), signal.SIGKILL)", "u.gather()", ["signal 9"]),
    ],
)
def test_the_job_ends_with_a_message(tmp_path, event, call, messages):
    done = run(tmp_path, event, call)
    output = done.stdout + done.stderr
    assert done.returncode and any(message in output for message in messages), output


def test_mpi4py_still_aborts_on_a_status(tmp_path):
    done = run(tmp_path, "sys.exit(3)", "MPI.COMM_WORLD.Barrier()", "-m", "mpi4py")
    assert done.returncode == 3 and "sureloop:" not in done.stderr, done.stderr


@pytest.mark.parametrize("event", ["sys.exit(0)", "MPI.Finalize()"])
def test_a_rank_that_is_not_needed_may_exit_early(tmp_path, event):
    done = run(tmp_path, event, "print(u.local.sum())")
    assert (done.returncode, done.stdout) == (0, "0.0\n"), done.stderr
