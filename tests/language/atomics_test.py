"""Atomics mean what plain Python does, and nothing is proved from an order that they lack."""

import os
from functools import partial

import numpy as np
import pytest

import sureloop as sl
from sureloop.ir.interpreter import Fault
from tests.support import (
    assert_agrees,
    assert_same,
    atomic_kernels,
    cases,
    draw,
    kernel_from,
    marks,
    refusal_codes,
    run_interpreter,
)
from tests.support.atomic_kernels import FLOATS, INTEGERS, ORDER_FREE
from tests.support.verdicts import open_facts

TYPES = INTEGERS + FLOATS if os.environ.get("SURELOOP_TEST_FULL") == "1" else ("i8", "f16", "f32")


def natively(kernel):
    return kernel


def test_the_plain_python_meaning():
    a = np.array([[6, 0]], np.uint8)
    assert sl.atomic_add(a, (0, 0), 251) == 6 and a[0, 0] == 1
    assert [sl.atomic_compare_exchange(a[0], 1, 0, new) for new in (4, 5)] == [0, 4]
    assert (sl.atomic_or(a[0], 1, 3), sl.atomic_and(a[0], 1, 5), a[0, 1]) == (4, 7, 5)
    x = np.array([0.0, np.nan])
    sl.atomic_compare_exchange(x, 0, -0.0, 1)
    sl.atomic_compare_exchange(x, 1, np.nan, 2)
    assert x.tolist() == [0, 2]
    assert sl.atomic_min(x, 0, np.nan) == 0 and np.isnan(x[0])


@pytest.mark.parametrize("type", TYPES)
def test_every_operation(type):
    kernel, arguments, expected = atomic_kernels.check_every_operation(type, natively)
    assert_same([run_interpreter(kernel, *arguments), *arguments], expected)


@pytest.mark.parametrize("source", ORDER_FREE)
def test_it_matches_python(source):
    kernel = kernel_from(source)
    for sizes in ({"n": 0, "m": 1}, {"n": 19, "m": 35}):
        assert_agrees(kernel, *draw(kernel, **sizes))


def test_threads_lose_no_update():
    kernel = kernel_from("""
    @sl.kernel(numerics="fast")
    def crowd(at: In[Index[2], n], counts: InOut[i64, 2], sums: InOut[f64, 2]):
        for i in sl.parallel(n):
            sl.atomic_add(counts, at[i], 1)
            sl.atomic_add(sums, at[i], 0.5)
    """)
    at, counts, sums = np.arange(10**6) % 2, np.zeros(2, int), np.zeros(2)
    sl.Schedule(kernel).parallel("i")(at, counts, sums)
    assert (counts.tolist(), sums.tolist()) == ([500_000] * 2, [250_000] * 2)


def test_tickets_are_distinct_and_guarded():
    atomic_kernels.check_tickets(natively, 100_000)


def test_a_signed_sum_raises_when_it_overflows():
    atomic_kernels.check_overflow(natively)


def test_zeros_tie_in_the_same_way_in_either_order():
    kernel = kernel_from("""
    def ends(x: In[f64, n], least: InOut[f64, n], most: InOut[f64, n]):
        for i in sl.parallel(n):
            sl.atomic_min(least, i, x[i])
            sl.atomic_max(most, i, x[i])
    """)
    least, most = np.array([0.0, -0.0]), np.array([0.0, -0.0])
    kernel(np.array([-0.0, 0.0]), least, most)
    assert np.signbit(least).all() and not np.signbit(most).any()


def in_parallel(body, numerics="exact", overflow="raise"):
    return kernel_from(f"""
    @sl.kernel(numerics="{numerics}"{', overflow="wrap"' * (overflow == "wrap")})
    def f(at: In[Index[m], n], a: InOut[u32, m], s: InOut[i32, m], x: InOut[f32, m],
          y: InOut[u32, n], to: InOut[Index[n], m], flags: InOut[bool, m], one: InOut[u32]):
        for i in sl.parallel(n):
            {body}
    """)


@pytest.mark.parametrize(
    "body",
    [
        "sl.atomic_add(x, at[i], 0.1)",
        "sl.atomic_exchange(a, at[i], 1)",
        "sl.atomic_compare_exchange(a, at[i], 0, y[i])",
        "y[i] = sl.atomic_max(a, at[i], 1)",
        "old = sl.atomic_or(a, at[i], 1); copy = old; y[i] = copy",
        "sl.atomic_add(a, at[i], 1); sl.atomic_min(a, at[i], 9)",
    ],
)
def test_only_fast_numerics_let_a_result_depend_on_order(body):
    assert set(refusal_codes(in_parallel(body))) == {"atomic-order"}
    ledger = in_parallel(body, "fast").check()
    assert ledger.ok
    assert {f.status for f in ledger.facts if "depends on the order" in f.statement} == {"assumed"}


@pytest.mark.parametrize(
    "body",
    [
        "_ = sl.atomic_add(s, at[i], 1); sl.atomic_add(s, at[i], 2)",
        "sl.atomic_min(x, at[i], 0.5); sl.atomic_min(to, at[i], i)",
        "y[i] = sl.atomic_exchange(y, i, 3) + u32(1)",
        "if m > 1: sl.atomic_add(a, 0, 1); sl.atomic_xor(a, 1, 9)",
    ],
)
def test_atomics_that_commute_or_never_meet_are_exact(body):
    ledger = in_parallel(body).check()
    assert ledger.ok and not [fact for fact in ledger.facts if "order" in fact.statement]


def test_the_ledger_says_when_an_overflow_depends_on_order():
    ledger = in_parallel("sl.atomic_add(s, at[i], i32(y[i]))").check()
    assert ledger.ok and "both signs" in str(ledger)


@pytest.mark.parametrize(
    "body",
    [
        "sl.atomic_add(a, at[i], 1); y[i] = a[at[i]]",
        "sl.atomic_add(a, at[i], a[at[i]])",
        "a[at[i]] = 0; sl.atomic_add(a, at[i], 1)",
    ],
)
def test_a_plain_access_still_races(body):
    kernel = in_parallel(body, "fast")
    assert refusal_codes(kernel) == ["race"]
    with pytest.raises(Fault, match="race"):
        run_interpreter(kernel, *draw(kernel, n=3, m=1))


@pytest.mark.parametrize(
    ("body", "overflow", "codes"),
    [
        ("t = sl.atomic_add(s, 0, 2); y[t] = 1; y[t + 1] = 1", "raise", []),
        ("t = sl.atomic_add(s, 0, 2); y[t] = 1; y[t + 2] = 1", "raise", ["race"]),
        ("y[sl.atomic_add(s, 0, 0)] = 1", "raise", ["race"]),
        ("y[sl.atomic_add(s, at[i], 1)] = 1", "raise", ["race"]),
        ("y[sl.atomic_add(s, 0, 1)] = 1; sl.atomic_add(s, 0, -1)", "raise", ["race"]),
        ("y[sl.atomic_add(s, 0, 1)] = 1; sl.atomic_min(s, 0, 0)", "raise", ["race"]),
        ("y[sl.atomic_add(s, 0, 1)] = 1", "wrap", ["race"]),
        ("y[sl.atomic_add(a, 0, 1)] = 1", "raise", ["race"]),
    ],
)
def test_only_a_counter_that_grows_gives_distinct_tickets(body, overflow, codes):
    assert refusal_codes(in_parallel(f"assert m > at[i]; {body}", "fast", overflow)) == codes


@pytest.mark.parametrize(
    "source",
    cases("""
    def a_ticket_from_before_the_loop(next: InOut[i32, 1], y: InOut[i64, n]):
        ticket = sl.atomic_add(next, 0, 1)  # guarded: overflow
        for i in sl.parallel(2):
            y[ticket] = i  # guarded: bounds # refuted: race

    def what_was_stored_is_forgotten(at: InOut[u32, 1], y: Out[u32, 1]):
        at[0] = 0
        sl.atomic_add(at, 0, 1)
        y[0] = 0
        y[at[0]] = 1  # guarded: bounds

    def an_old_index_is_in_range(at: InOut[Index[m], n], x: InOut[u8, m], to: In[i64, n]):
        for i in range(n):
            x[sl.atomic_min(at, i, to[i])] = 1  # guarded: range

    def an_unwritten_cell(y: Out[u32, 1]):  # refuted: init
        sl.atomic_add(y, 0, 1)  # refuted: init

    def past_the_end(y: InOut[u32, n]):
        for i in sl.parallel(n):
            sl.atomic_add(y, i + 1, 1)  # refuted: bounds
    """),
)
def test_the_verdicts(source):
    assert open_facts(kernel_from(source)) == marks(source)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("sl.atomic_add(at, i, 0)", "wrong-type"),
        ("sl.atomic_min(at, i, 0)", "read-only"),
        ("sl.atomic_or(flags, at[i], True)", "wrong-type"),
        ("sl.atomic_xor(x, at[i], 1)", "wrong-type"),
        ("sl.atomic_add(a, at[i], 0.5)", "wrong-type"),
        ("sl.atomic_add(a + 1, 0, 1)", "wrong-type"),
        ("sl.atomic_add(a, at, 1)", "wrong-rank"),
        ("sl.atomic_add(a, (0, 0), 1)", "wrong-rank"),
        ("sl.atomic_add(one, (), 1)", "wrong-rank"),
        ("sl.atomic_add(a, 0)", "bad-call"),
    ],
)
def test_a_misuse_is_refused(body, code):
    assert refusal_codes(in_parallel(body)) == [code]


def test_the_validator_frees_only_atomics_that_commute():
    def by_hand(call):
        source = f"""
        def f(at: In[Index[m], n], step: In[i32, n], a: InOut[i32, m], x: InOut[f32, m]):
            for i in range(n):
                {call}
        """
        return sl.Schedule(kernel_from(source))

    refused = partial(pytest.raises, sl.IllegalSchedule)
    by_hand("sl.atomic_add(a, at[i], 1)").parallel("i")
    with refused(match="atomic"):
        by_hand("sl.atomic_add(a, at[i], 1)").vectorize("i", 8)
    for call in ("add(a, at[i], step[i])", "add(x, at[i], 0.1)", "exchange(a, at[i], step[i])"):
        with refused():
            by_hand(f"sl.atomic_{call}").parallel("i")
