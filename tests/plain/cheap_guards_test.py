"""Guards that are taken out of a loop or dropped, and that each still raises where it must."""

import itertools

import numpy as np
import pytest

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from tests.plain.comparing import assert_as_numpy
from tests.plain.structure import after, guards, innermost, loops, scheduled
from tests.support import kernel_from

RANDOM = np.random.default_rng(0)

STRIDED = """
def f(x, y, plan):
    start, step = int(plan[0]), int(plan[1])
    for j in range(plan[2], plan[3]):
        at = start + j * step
        if x[0] > 0:
            y[at] += x[at + 1] + j
"""


def test_a_linear_index_is_checked_at_the_ends_of_its_loop():
    kernel, x = kernel_from(STRIDED), 1 + RANDOM.random(12)
    body = after("eliminate_range_checks", kernel, x, x.copy(), np.arange(4))
    assert [guards(loop.body) for loop in innermost(body)] == [set(), {"bounds", "overflow"}]
    plans = itertools.product((-13, -3, 0, 4, 11), (-2, 0, 1, 3), (-1, 0, 2), (0, 1, 4, 12))
    outcomes = set()
    for plan in map(np.array, plans):
        results = []
        for function in kernel, kernel.__wrapped__:
            y, has_raised = np.zeros(12), False
            try:
                function(x, y, plan)
            except IndexError:
                has_raised = True
            results.append((has_raised, y.tolist()))
        assert results[0] == results[1], plan
        outcomes.add(has_raised)
    assert outcomes == {False, True}


def test_an_index_that_wraps_into_range_at_both_ends_raises():
    with pytest.raises((OverflowError, IndexError)):
        kernel_from(STRIDED)(np.ones(12), np.zeros(12), np.array([0, 2**62, 0, 5]))


COUNTS = """
def f(k, start):
    bins = np.full(9, {}, np.{})
    for key in k:
        bins[key] += {}
    return bins
"""


def test_a_count_from_zero_has_no_overflow_guard():
    keys = RANDOM.integers(-9, 9, 99)
    kernel = assert_as_numpy(COUNTS.format(0, "int64", 1), keys, 0)
    assert guards(scheduled(kernel, keys, 0).body) == {"bounds"}


@pytest.mark.parametrize(
    "parts", [("start", "int64", 1), (2**63 - 50, "int64", 1), (0, "int64", 2**57), (0, "int8", 1)]
)
def test_a_count_that_can_overflow_raises(parts):
    with pytest.raises(OverflowError):
        kernel_from(COUNTS.format(*parts))(np.zeros(200, np.int64), 2**63 - 50)


def test_a_long_sum_of_integers_runs_on_threads():
    x = RANDOM.integers(-(2**40), 2**40, 2**20 + 5000)
    kernel = assert_as_numpy("def f(x):\n    return (x - 1).sum()", x)
    assert loops(after("vectorise_guarded_sums", kernel, x), ir.Mode.THREADS)
    x[[7, -7]] = 2**62 + 2**61
    with pytest.raises(OverflowError):
        kernel(x)


@pytest.mark.parametrize("value", [-(2.0**63), np.nextafter(2.0**63, 0), -0.9, 7.9])
def test_a_float_converts_up_to_the_limits(value):
    kernel = assert_as_numpy("def f(x):\n    return int(x[0])", np.array([value]))
    for beyond in 2.0**63, np.nextafter(-(2.0**63), -np.inf), np.nan, np.inf:
        with pytest.raises((OverflowError, ValueError)):
            kernel(np.array([beyond]))


@pytest.mark.parametrize("share", [0.001, 0.2, 1])
def test_a_filter_is_right_however_much_it_keeps(share):
    text = """
    def f(x, k):
        s = np.zeros(5)
        for i in range(len(x)):
            if x[i] > 0:
                s[k[i]] += x[i]
        return s
    """
    x = share - RANDOM.random(9000)
    x[3000:5000] = -1
    assert_as_numpy(text, x, RANDOM.integers(0, 5, 9000))


@pytest.mark.parametrize("side", ["3 * v + 1", "v * 5", "v + v", "7 - v"])
def test_a_choice_of_integers_has_no_branch_and_raises_only_for_the_chosen_side(side):
    kernel = kernel_from(f"def f(v):\n    return v // 2 if v % 2 == 0 else {side}")
    assert not any(
        isinstance(s, ir.If) for s in walk.statements(after("flatten_guards", kernel, 1))
    )
    edges = [
        sign * (2**63 // n) + k for sign in (1, -1) for n in (1, 2, 3, 5) for k in range(-3, 4)
    ]
    for v in (edge for edge in (*edges, 0, 1, -7) if -(2**63) <= edge < 2**63):
        steps = kernel.__wrapped__(v), 3 * v * (v % 2) * (side == "3 * v + 1")
        if all(-(2**63) <= step < 2**63 for step in steps):
            assert kernel(v) == steps[0]
        else:
            with pytest.raises(OverflowError):
                kernel(v)
