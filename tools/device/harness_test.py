"""The parts of the device command that need no GPU."""

import os

import pytest

from tools.device.benchmark import line, summary
from tools.device.worker import JobFailed, Worker


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        ((60, "math:sqrt", -1), "ValueError"),
        ((60, "os:_exit", 3), "its process died"),
        ((0.05, "time:sleep", 60), "it took too long"),
    ],
)
def test_a_failed_job_gets_the_next_a_new_process(job, reason):
    worker = Worker()
    first = worker.run(60, "os:getpid")
    assert worker.run(60, "os:getpid") == first != os.getpid()
    with pytest.raises(JobFailed, match=reason):
        worker.run(*job)
    assert worker.run(60, "os:getpid") != first
    worker.stop()


def figures(**seconds):
    return {"sizes": [2, 3], "bytes": 4e6, "operations": 0, "seconds": seconds}


def test_a_streaming_kernel_is_judged_by_the_copy():
    row = line("axpy", figures(sureloop=2e-3, torch=4e-3, copy=1e-3))
    assert row == "| axpy | 2×3 | 2000.0 | 2 GB/s | 50% | torch 2.00× | 0.85: missed |"


@pytest.mark.parametrize(("triton", "verdict"), [(0.9, "missed"), (1.1, "met")])
def test_others_are_judged_by_their_best_peer(triton, verdict):
    row = line("softmax", figures(sureloop=1, torch=2, triton=triton, copy=0.1))
    assert row.endswith(f"| 1: {verdict} |")


def test_plain_programs_are_summed_up_against_their_best_peers():
    results = {
        "plain_life": figures(sureloop=1, JAX=8),
        "plain_tracer": figures(sureloop=2, JAX=3, torch=1),
        "plain_train": figures(sureloop=1),
        "plain_routes": {"failure": "it is wrong"},
        "axpy": figures(sureloop=1, torch=9),
    }
    assert summary(results) == ["\n2 plain programs: 2.00× in the geometric mean, 1 losing"]


def test_a_failure_shows_its_cause():
    assert "FAILED: it is wrong |" in line("sor", {"failure": "Traceback\nit is wrong\n"})
