"""Signals during a call. Each kernel here would run for hours, and the alarm is what ends it."""

import signal
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from sureloop import _native
from tests.support import cases, kernel_from
from tests.support.scripts import started

LONG = 10**15

ENDLESS = """
def recurrence(count):
    x = 0.3
    for _ in range(count):
        x = 3.9 * x * (1 - x)
    return x

def with_an_exit(count):
    x = 0.3
    for i in range(count):
        x = 3.9 * x * (1 - x)
        if x > 1:
            break
    return x

def waiting(count):
    x = 0.3
    while count > 5 and x < 2:
        x = 3.9 * x * (1 - x)
    return x

def scans(count):
    x, total = np.ones(count % 7 + 50_000), 0.0
    for _ in range(count):
        j = len(x) - 1
        while j >= 0:
            total = 0.5 * total + x[j]
            j -= 1
    return total

def scan_that_stalls(count):
    x, total = np.ones(count % 7 + 5), 0.0
    for _ in range(count):
        j = len(x) - 1
        while j >= 0:
            total = 0.5 * total + x[j]
            if count > 5:
                continue
            j -= 1
    return total

def scan_that_wraps(count):
    x, total = np.ones(count % 7 + 5), 0.0
    for _ in range(count):
        j = 0
        while j < count:
            total = 0.5 * total + x[j % len(x)]
            j += 1
    return total

@sl.kernel(numerics="fast")
def vector_sum(count):
    total = 0.0
    for i in range(count):
        total += math.sin(i * 0.5)
    return total

def small_steps(count):
    x = np.ones(count % 7 + 40)
    for _ in range(count):
        x[1:] = 0.5 * (x[1:] + x[:-1])
    return x

def threaded_steps(count):
    x = np.ones(count % 7 + 100_000)
    for _ in range(count):
        x[:] = np.sin(x) + x.sum() * 1e-9
    return x

def only_a_worker(count):
    x = np.zeros(count % 7 + 100_000)
    for i in sl.parallel(len(x)):
        while count > 5 and i == len(x) - 1 and x[i] < 2:
            x[i] = 3.9 * x[i] * (1 - x[i])
    return x

def tree(depth):
    return 1.0 if depth == 0 else 0.5 * tree(depth - 1) + math.sqrt(tree(depth - 1))
def recursion(count):
    return tree(min(count, 70))

def containers(count):
    seen = {0: [0]}
    for i in range(count):
        try:
            seen[i % 99] = [len(seen[i % 7]), i]
        except BaseException:
            pass
    return len(seen)

def spin(x, count):
    for _ in range(count):
        x[0] = 3.9 * x[0] * (1 - x[0])
def tasks(count):
    x = np.full(2, 0.3)
    with sl.tasks() as group:
        group.spawn(spin, x[:1], min(count, 10**7))
        group.spawn(spin, x[1:], count)
    return x
"""


class Alarm(Exception):
    pass


@contextmanager
def alarms(handler):
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def ring(_, frame):
    """A large argument may need a version of its own, and the alarm waits for that to be built."""
    if frame.f_code.co_name == "attempt" or frame.f_code.co_name.startswith("test_"):
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise Alarm


@pytest.fixture(params=[1, 3])
def threads(request):
    _native._set_thread_count(request.param)
    yield
    _native._set_thread_count(0)


@pytest.mark.parametrize("source", cases(ENDLESS))
def test_a_handler_that_raises_stops_the_kernel_which_then_runs_again(source, threads):
    kernel = kernel_from(source)
    expected = kernel(3)
    with alarms(ring), pytest.raises(Alarm):
        kernel(LONG)
    assert np.array_equal(kernel(3), expected)


@pytest.mark.parametrize(
    "call", ["np.linalg.solve(a, a)", "np.linalg.qr(a)[1]", "np.sort(a.ravel())"]
)
def test_a_routine_is_stopped_within(call, threads):
    kernel = kernel_from(f"def f(a, done):\n    b = {call}\n    done[0] = 1\n    return b")
    a, done = np.random.default_rng(0).random((4000, 4000)), np.zeros(1)
    kernel(a[:100, :100].copy(), done.copy())
    with alarms(ring), pytest.raises(Alarm):
        time.sleep(0.04)
        kernel(a, done)
    assert not done[0]


def test_a_handler_that_returns_runs_during_the_call_and_may_call_kernels(threads):
    kernel = kernel_from("""
def f(flag):
    x = np.zeros(4)
    while sl.atomic_add(flag, 0, 0) < 3:
        x += 1
    return x.sum() >= 0
""")
    total, flag = kernel_from("def f(x):\n    return x.sum()"), np.zeros(1, np.int64)
    assert total(np.ones(10**6)) and kernel(flag + 3)

    def count(*_):
        flag[0] += total(np.ones(10**6)) == 10**6

    with alarms(count):
        assert kernel(flag)


def test_a_call_on_another_thread_goes_on():
    kernel, results = kernel_from(cases(ENDLESS)[0].values[0]), []
    expected = kernel(10**8)
    other = threading.Thread(target=lambda: results.append(kernel(10**8)))
    with alarms(ring), pytest.raises(Alarm):
        other.start()
        kernel(LONG)
    while not results:
        time.sleep(0.01)
    assert results == [expected]


def test_ctrl_c_raises_keyboard_interrupt_and_the_process_goes_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = """
        import signal

        @sl.kernel
        def orbit(x, steps):
            for _ in range(steps):
                x = 3.9 * x * (1 - x)
            return x

        orbit(0.3, 2)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            print("ready", flush=True)
            orbit(0.3, 10**15)
        except KeyboardInterrupt:
            print(orbit(0.5, 1))
    """
    with started(script) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            time.sleep(0.2)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60) == ("0.975\n", "")
        finally:
            child.kill()
