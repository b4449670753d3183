"""Atomics on a GPU give what plain Python does."""

import pytest

from tests.cuda.sanitizers import cuda_text, sanitizer_report
from tests.cuda.targets import FULL, on_cuda, sampled
from tests.fuzz.sanitized import outcome
from tests.support import assert_same, atomic_kernels, draw, kernel_from
from tests.support.atomic_kernels import FLOATS, INTEGERS, ORDER_FREE


@pytest.mark.gpu
@pytest.mark.parametrize("type", sampled(INTEGERS + FLOATS, ["u16"]))
def test_every_operation(type):
    atomic_kernels.check_every_operation(type, on_cuda)


@pytest.mark.gpu
@pytest.mark.parametrize("source", sampled(ORDER_FREE, ORDER_FREE[5:6]))
def test_it_matches_python(source):
    run = on_cuda(kernel := kernel_from(source))
    for n, m in ((0, 1), (19, 35), (3, 2100), (2100, 3)):
        arguments = draw(kernel, n=n, m=m)
        assert_same(outcome(run, arguments), outcome(kernel.reference, arguments), f"at {n, m}")


@pytest.mark.gpu
def test_tickets_are_distinct_and_guarded():
    atomic_kernels.check_tickets(on_cuda, 30_000)


@pytest.mark.gpu
def test_a_signed_sum_raises_when_it_overflows():
    atomic_kernels.check_overflow(on_cuda)


@pytest.mark.skipif(not FULL, reason="needs SURELOOP_TEST_FULL=1")
def test_the_thread_sanitizer_finds_a_race_only_without_atomics():
    kernel = kernel_from(ORDER_FREE[0].values[0])
    text, calls = cuda_text(kernel), [draw(kernel, n=3000, m=5)]
    assert sanitizer_report(kernel, text, calls) == ""
    plain = text.replace("sl::atomic_add(", "[](auto* cell, auto step) { *cell += step; }(")
    assert "data race" in sanitizer_report(kernel, plain, calls)
