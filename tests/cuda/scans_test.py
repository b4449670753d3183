"""Scans, compactions and scatters run in parallel where they may, and give what Python gives."""

import numpy as np
import pytest

import sureloop as sl
from tests.cuda.planting import SOURCES
from tests.cuda.sanitizers import cuda_text, sanitizer_report
from tests.cuda.scans_and_scatters import IN_ORDER, SCANS, SCATTERS, arguments_at, remark
from tests.cuda.targets import FULL, ON_GPU, on_cuda, sampled
from tests.fuzz.sanitized import outcome
from tests.support import assert_same, kernel_from

BY_NAME = {case.id: case.values[0] for case in SCANS + SCATTERS}
# With one size, the second goes with the targets of scatters.
LINES = (0, 1), (1, 1), (3, 2), (4097, 7), (9001, 300), (9001, 9000)
MATRICES = (0, 1), (2, 0), (1, 1), (70, 5), (37, 70), (3, 531), (2, 9001)


def is_matrix(source):
    return "n, m]" in source or "nnz" in source


@pytest.mark.parametrize("source", SCANS + SCATTERS)
def test_it_runs_in_parallel(source):
    assert remark(source) in cuda_text(kernel_from(source))


@pytest.mark.parametrize("source", IN_ORDER)
def test_it_stays_in_order(source):
    text = cuda_text(kernel_from(source))
    assert "in_turn" in text and not any(way in text for way in ("_scan(", "sl::atomic_", "winner"))


@pytest.mark.gpu
@pytest.mark.parametrize("source", sampled(SCANS + SCATTERS, SCANS[1:4] + SCATTERS[:1]))
def test_it_matches_python(source):
    run = on_cuda(kernel := kernel_from(source))
    for n, m in MATRICES if is_matrix(source) else LINES:
        for with_nan in (False, True)[: 1 + ("f32" in source or "np.inf" in source)]:
            arguments = arguments_at(kernel, n, m, with_nan)
            expected = outcome(kernel.reference, arguments)
            assert_same(outcome(run, arguments), expected, f"at {n, m}")


@pytest.mark.gpu
def test_tiles_post_at_every_level():
    """A body with a loop has tiles of 256, so three levels take few iterations."""
    run = on_cuda(kernel_from(BY_NAME["repeated"]))
    n = 256 * (40_000 if ON_GPU else 1100 if FULL else 70)
    times, y = np.random.default_rng(0).integers(0, 2, n, np.uint8), np.zeros(3 * n, int)
    assert run(times, y) == times.sum()
    assert_same(y[: times.sum()], np.flatnonzero(times))


@pytest.mark.gpu
def test_a_float_scan_has_the_same_bits_each_time():
    run = on_cuda(kernel_from(BY_NAME["running_total"]))
    x = np.random.default_rng(0).random(1 << (24 if ON_GPU else 15), np.float32)
    first, *others = (run(x) for _ in range(4))
    assert_same(others, [first] * 3)
    np.testing.assert_allclose(first, np.cumsum(x, dtype=float), 1e-5)


@pytest.mark.gpu
def test_a_scan_overflows_just_when_python_would():
    run = on_cuda(kernel_from(BY_NAME["checked_sum"]))
    x = np.zeros(9000, int)
    x[[1, 4100, 4101, 8500]] = 2**62, -(2**62), -(2**62), 2**62
    assert run(x, 0) == 7  # though the two in the middle would overflow by themselves
    x[[1, 4102]] = 0, 2**62
    with pytest.raises(sl.GuardError, match="overflow"):
        run(x, 0)  # though the total fits


@pytest.mark.gpu
def test_a_scatter_overflows_just_when_python_would():
    run, x = on_cuda(kernel_from(BY_NAME["histogram"])), np.full(40_000, 0.5)
    counts = np.full(3, 2**63 - 40_001)
    run(x, counts)
    assert counts[1] == 2**63 - 1
    with pytest.raises(sl.GuardError, match="overflow"):
        run(x, np.full(3, 2**63 - 40_000))


@pytest.mark.gpu
def test_a_guard_that_an_index_rests_on_still_raises():
    # The index is proved from the assert of the iteration before.
    run = on_cuda(kernel := kernel_from(SOURCES["stops_when_full"]))
    assert {
        fact.kind for fact in kernel.check().facts if fact.status == "guarded" and fact.by == "run"
    } == {"assert"}
    x, memory = np.ones(9000, np.float32), np.zeros(9001, np.float32)
    with pytest.raises(sl.GuardError):
        run(x, memory[:50])
    assert "grid_scan" in cuda_text(kernel) and not memory[50:].any()
    run(x, memory)
    assert memory.sum() == 9000


SANITIZED = [
    *((name, "thread") for name in ("partition", "first_least", "rows_in_turn", "table")),
    *((name, "address") for name in ("offsets", "shares_of_a_row")),
]


@pytest.mark.parametrize(("name", "sanitizer"), sampled(SANITIZED, SANITIZED[1:2]))
def test_the_sanitizers_find_nothing(name, sanitizer):
    kernel = kernel_from(BY_NAME[name])
    calls = [arguments_at(kernel, *((3, 300) if is_matrix(BY_NAME[name]) else (4500, 7)))]
    assert sanitizer_report(kernel, cuda_text(kernel), calls, sanitizer) == ""
