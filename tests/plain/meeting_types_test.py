"""Where two types meet, a kernel has the value that Python has."""

import os

import numpy as np
import pytest

import sureloop as sl
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.ir.printer import show_block
from tests.plain import scalar_programs
from tests.plain.comparing import leaves
from tests.support import cases, kernel_from, statuses
from tests.support.interpreting import interpreted

ARRAYS = [
    np.array([3, 150, 5], np.uint8),
    np.array([-1, 0.1, 2.5], np.float32),
    np.array([-1.0, -2.0], np.float32),
    np.array([1700000000123456790, 1700000000123456789]),
    np.array([], np.float32),
]
PROGRAMS = """
    def chosen_terms(x):
        s = 0
        for i in range(len(x)):
            s = s + (x[i] if x[i] > 160 else 200) // 2
        return s

    def offset(x):
        return max(x[0], 10) - 20

    def tiny_floor(x):
        return float(max(x[0], 1e-60))

    def earliest(x):
        best = np.inf
        for v in x:
            if v < best:
                best = v
        return best

    def clamped_by_statements(x):
        out = np.empty(len(x))
        for i, v in enumerate(x):
            if v < 0.2:
                v = 0.2
            elif v > 100:
                v = 300
            out[i] = v / 3
        return out

    def mean_or_default(x):
        acc = 0.1
        for v in x:
            if v > 2:
                acc += v
        return acc / 3

    def from_a_tuple(x):
        return (x[0], 0.1, 300)[len(x) % 3] * 3

    def or_a_default(x):
        return (x[0] - x[0] or 0.1) * 3

    def previous_item(x):
        for i in range(len(x)):
            smooth = previous / 2 if i else x[i]
            previous = smooth
        return smooth

    def dtype_of_a_filled_array(x):
        return np.full(2, max(x[0], 0)) / 3

    def dtype_of_a_comprehension(x):
        return np.array([max(v, 0) for v in x])

    def dtype_of_many_items(x):
        a = x[0]
        return np.array([max(a, 0), max(a, 1), min(a, 2), min(a, 3), max(a, 4), min(a, 6)])

    def empty_comprehension(x):
        return np.array([[i * j for i in range(2)] for j in range(len(x))])

    def comprehensions_that_the_data_leave_empty(x):
        count = int(x[0] > 0)
        return np.sum([x[i] for i in range(count)]), np.array([i for i in range(count)], np.int8)

    def bools_of_both_kinds(x):
        return (len(x) > 2 and x[0] > 0) + True

    def untouched_start(x):
        best, total = -1, 0.0
        for v in x:
            total += v
            if v > best:
                best = v
        return best, total

    def sum_of_two_loops(x):
        total = 0.0
        for v in x[3:]:
            total += v
        for v in x[2:]:
            total += v
        return total

    def sum_until_large(x):
        total = False
        for v in x:
            if v > 100:
                return total
            total = total or v
        return total

    def many_returned_floors(x):
        a, b = x[0], x[1]
        return max(a, 0), max(a, 1), max(a, 2), max(a, 4), max(b, 0), max(b, 1), max(b, 2)

    def real_start_of_a_complex_sum(x):
        total = 0.0
        for v in x[2:]:
            total += v * 1j
        return total

    def zero_that_wins_before_rounding(x):
        tiny = x[0] if x[0] > 0 else -1e-60 * len(x)
        one = np.float32(1)
        return np.signbit(max(tiny, 0.0) * one), np.signbit(min(-tiny, -0.0) * one)

    def compensated_sum_over_parallel(x):
        terms = (1e16, 1.0, -1e16)
        return sum(terms[i % 3] for j in sl.parallel(2) for i in sl.parallel(len(x)))

    def compensated_sum(x):
        return sum(1e16 * (1 - i) + i % 2 for i in range(len(x))), sum(max(0.1, v) for v in x)
"""


@pytest.mark.parametrize("source", cases(PROGRAMS))
def test_pythons_value(source):
    kernel = kernel_from(source)
    run, compared = interpreted(kernel), 0
    for x in ARRAYS:
        expected, has_warned = scalar_programs.in_python(kernel.__wrapped__, [x])
        if isinstance(expected, Exception):
            with pytest.raises((sl.CompileError, sl.ContractError, sl.GuardError)):
                run(x)
        elif not has_warned:
            pairs = zip(leaves(run(x)), leaves(expected[0]), strict=True)
            assert all(scalar_programs.is_same(*pair) for pair in pairs), x
            compared += 1
    assert compared >= 3


@pytest.mark.parametrize("step", ["total += v", "total = total * 3 + v", "total -= v"])
def test_an_unsigned_accumulator_that_was_an_int_does_not_wrap(step):
    source = "def f(x):\n    total = {}\n    for v in x: " + step + "\n    return total"
    x = np.full(3, 200, np.uint8)
    with pytest.raises(sl.GuardError, match="overflows u8"):
        interpreted(kernel_from(source.format("0")))(x)
    wrapping = [kernel_from(source.format("np.uint8(0)"))]
    wrapping.append(kernel_from("@sl.kernel(overflow='wrap')\n" + source.format("0")))
    for kernel in wrapping:
        with np.errstate(all="ignore"):
            assert interpreted(kernel)(x) == kernel.__wrapped__(x)


@pytest.mark.parametrize("body", ["a += v", "a, b = b, a", "t = (a, v); a = t[0]", "a = max(a, v)"])
def test_a_name_that_a_loop_never_starts_is_refused(body):
    kernel = kernel_from(f"def f(x: In[f32, n]):\n    for v in x: {body}")
    assert {fact.kind for fact in kernel.check().facts if fact.status == "refuted"} == {"init"}


def test_too_many_combinations_are_refused_with_a_way_out():
    items = ", ".join(f"max(x[{k}], 0.1)" for k in range(8))
    with pytest.raises(sl.CompileError, match="one type first"):
        kernel_from(f"def f(x): return {items}")(np.ones(8, np.float32))


def test_a_dtype_is_not_guessed_after_a_store():
    source = """
    def bump(x):
        x[1] += 1
        return 1
    def f(x):
        return bump(x) + np.full(2, max(x[0], 0))
    """
    with pytest.raises(sl.CompileError, match="has stored"):
        kernel_from(source)(np.ones(2, np.float32))


USUAL = """
    @sl.kernel(numerics="fast")
    def means(x: In[f32, m, n], y: Out[f32, m]):
        for r in range(m):
            acc = 0.0
            for i in range(n):
                acc += max(x[r, i], 0.1)
            y[r] = acc / n

    @sl.kernel(numerics="fast")
    def least(x: In[f32, n]) -> f32:
        best = np.inf
        for i in range(n):
            best = min(best, x[i])
        return best

    def clamp(x: In[f32, n], low: float, high: float, y: Out[f32, n]):
        for i in range(n):
            y[i] = min(max(x[i], low), high)

    def leaky(x: In[f32, n], slope: float, y: Out[f32, n]):
        for i in range(n):
            y[i] = slope * (x[i] if x[i] > 0 else 0.0)

    @sl.kernel(numerics="fast")
    def spread(x: In[f32, n]) -> f64:
        acc = 0.1
        for i in range(n):
            if x[i] > 0:
                acc += x[i]
        return acc * 3
"""


@pytest.mark.parametrize("source", cases(USUAL))
def test_usual_idioms_are_vectorised_and_assume_nothing(source):
    kernel = kernel_from(source)
    snapshot = kernel._snapshot
    scheduled = compilation.scheduled(snapshot, contiguous_variant(snapshot), "avx2")
    assert "vector" in "\n".join(show_block(scheduled.function.body))
    assert statuses(kernel, "numerics") == ({"assumed"} if "fast" in source else set())


def test_the_flags_of_returned_extremes_leave_the_search_vectorised():
    source = """
    def f(x):
        low, high = np.inf, -np.inf
        for v in x:
            low = min(low, v)
            high = max(high, v)
        return low, high
    """
    kernel, x = kernel_from(source), np.full(200, np.inf, np.float32)
    for place, value in [(0, np.inf), (150, 2.0), (70, np.nan), (3, -np.inf)]:
        x[place] = value
        assert repr(kernel(x)) == repr(kernel.__wrapped__(x))
    snapshot = kernel._version()._snapshot
    scheduled = compilation.scheduled(snapshot, contiguous_variant(snapshot), "avx2")
    assert "vector" in "\n".join(show_block(scheduled.function.body))


def test_random_programs_do_what_python_does():
    count = 600 if os.environ.get("SURELOOP_TEST_FULL") == "1" else 40
    outcomes = scalar_programs.fuzz(count, 1)
    assert outcomes["alike"] >= 2 * count and outcomes["both raise"]


def test_a_variable_of_the_compilers_own_may_get_a_guard():
    assert scalar_programs.fuzz(1, 23040).keys() == {"alike"}
