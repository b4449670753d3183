"""Names whose combinations of arrays would multiply hold them by value, unless that could show."""

import os

import numpy as np
import pytest

import sureloop as sl
from sureloop.frontend.translate import translate
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.dynamic import obstacle_in
from tests.plain import sharing_programs
from tests.plain.comparing import assert_alike, assert_as_numpy
from tests.support import cases, kernel_from
from tests.support.interpreting import interpreted

IS_FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"

PROGRAMS = cases("""
def simplex(u, steps):
    lo, mid, hi = u, u + 1, u * 3
    for t in range(steps):
        if lo @ lo > mid @ mid:
            lo, mid = mid, lo
        if mid @ mid > hi @ hi:
            mid, hi = hi, mid
        centre = (lo + mid) / 2
        tried = centre + (centre - hi)
        if tried @ tried < lo @ lo:
            further = centre + 2 * (centre - hi)
            hi = further if further @ further < tried @ tried else tried
        elif tried @ tried < hi @ hi:
            hi = tried
        else:
            mid, hi = (lo + mid) / 2, (lo + hi) / 2
    return lo

def descent(u, steps):
    x = best = last = u
    slope = old_slope = 2 * u
    for t in range(steps):
        new = x - 0.1 * slope
        if new.sum() < best.sum():
            best = new
        if t % 2:
            last, old_slope = x, slope
        if new @ new < 100:
            x = new
            slope = 2 * x + 0.1 * (last - old_slope)
    return best[1:]

def buffers(u, steps):
    a, b, c, d = u.copy(), u * 2, u / 2, u + 1
    for t in range(steps):
        if a[0] > b[1]:
            a, b = b, a
        if b[1] > c[2]:
            b, c = c, b
        if c[2] > d[0]:
            c, d = d, c
        d[t % 3] = a[0] - b[1]
    return a, d
""")
SIMPLEX, DESCENT, BUFFERS = (case.values[0] for case in PROGRAMS)

# The last statement of its loop would be read 32 times.
CHOOSES = """
def chooses(u, steps):
    v, w, total = u + 1, u * 2, 0.0
    for t in range(steps):
        a = u if u[0] > t else v
        b = v if u[1] > t else w
        c = w if u[2] > t else u
        d = u if u[3] > t else w
        e = v if u[4] > t else u
        {}
    return total, v, w + 0
"""


def function_for(kernel, *arguments):
    kernel.check(*arguments)
    return translate(kernel._version()._snapshot)


def loops_in(block):
    return [statement for statement in walk.statements(block) if isinstance(statement, ir.For)]


def assert_agrees(source, run=interpreted):
    kernel = kernel_from(source)
    for steps in (7, 0, 1):
        ours, theirs = np.linspace(-1, 3, 5), np.linspace(-1, 3, 5)
        assert_alike((run(kernel)(ours, steps), ours), (kernel.__wrapped__(theirs, steps), theirs))
    return function_for(kernel, ours, 7)


@pytest.mark.parametrize("source", PROGRAMS)
def test_it_agrees_and_its_code_stays_small(source):
    function = assert_agrees(source, lambda kernel: kernel)
    assert len(loops_in(function.body)) < 3 * len(source.splitlines())


def test_buffers_that_change_places_are_not_copied():
    function = function_for(kernel_from(BUFFERS), np.ones(5), 7)
    (steps,) = (loop for loop in loops_in(function.body) if loop.index.name == "t")
    assert obstacle_in(function) and not loops_in(steps.body)


def test_a_cheap_loop_does_not_start_to_copy():
    function = assert_agrees(CHOOSES.format("total += a[0] + b[0] + c[0] + d[0] + e[0]"))
    assert not any(loops_in(o.body) for o in loops_in(function.body) if o.index.name == "t")


@pytest.mark.parametrize("change", ["v[0] += 1", "e[0] += 1", "np.add(b, 1, out=b)"])
def test_no_copy_hides_a_store(change):
    source = CHOOSES.replace("c = w if u[2] > t else u", "c = w * 2 if u[2] > t else v")
    assert_agrees(source.format(f"{change}; total += a[0] + b[0] + c[0] + d[0] + e[0]"))


@pytest.mark.parametrize(("result", "count"), [("lo + 0", 16), ("lo", 1)])
def test_in_a_helper(result, count):
    calls = "    u = simplex(u, steps)\n" * count
    helper = SIMPLEX.replace("return lo", f"return {result}")
    assert_agrees(f"{helper}\ndef often(u, steps):\n{calls}    return u")


def test_it_has_a_gradient():
    kernel = kernel_from(DESCENT.replace("best[1:]", "best @ last"))
    u, steps = np.linspace(0.1, 1, 4), 1e-6 * np.eye(4)
    plain = kernel.__wrapped__
    slopes = [(plain(u + step, 5) - plain(u - step, 5)) / 2e-6 for step in steps]
    np.testing.assert_allclose(sl.grad(kernel)(u, 5), [slopes], 1e-5)


def test_a_declared_kernel_needs_no_slot():
    head = "def simplex(u: In[f64, n], steps: int) -> f64:"
    source = SIMPLEX.replace("def simplex(u, steps):", head).replace("return lo", "return lo @ lo")
    kernel = assert_as_numpy(source, np.linspace(-1, 3, 5), 6)
    assert not obstacle_in(translate(kernel._snapshot))


def test_random_programs_do_what_numpy_does():
    count = 100 if IS_FULL else 4
    assert sharing_programs.fuzz(count, 1)["alike"] >= 3 * count
