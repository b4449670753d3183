"""`assert all(...)` is proved where it can be, and what follows it may rely on it."""

import numpy as np
import pytest

import sureloop as sl
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from tests.schedule.regions import scheduled
from tests.support import cases, kernel_from

HOLD = """
    def mirrored(x: In[i64, n], p: Out[i64, n]):
        for i in range(n):
            p[i] = n - 1 - i  # n - i
        assert all(0 <= p[i] < n for i in range(n))

    def clamped(x: In[i64, n], p: Out[i64, n]):
        p[:] = np.minimum(np.maximum(x, 0), 7)  # np.maximum(x, 0)
        assert np.all(p <= 7)

    def counted(x: In[i64, n], p: Out[i64, n]):
        p[:] = 0
        for i in range(n):
            p[x[i] % n] += 1  # -1
        assert all(count >= 0 for count in p)

    def rising(x: In[i64, n], p: Out[i64, n]):
        assert n > 0
        p[0] = 0
        for i in range(1, n):
            p[i] = p[i - 1] + max(x[i], 0)  # p[i - 1] + x[i]
        assert all(p[i] <= p[i + 1] for i in range(n - 1))

    def kept(x: In[i64, n], p: Out[i64, n]):
        p[:] = -1
        count = 0
        for i in range(n):
            if x[i] > 0:
                p[count] = i  # i - 1
                count += 1
        assert all(0 <= p[i] < n for i in range(count))

    def square(x: In[i64, n], p: Out[i64, n]):
        t = np.empty((n, n), i64)
        for i in range(n):
            for j in range(n):
                t[i, j] = i + j  # i - j
        p[:] = x
        assert np.all(t >= 0)
    """


def asserts_of(kernel):
    return {f.status for f in kernel.check().kernels[0].facts if f.kind == "assert"}


def with_bug(source):
    (line,) = (line for line in source.splitlines() if "#" in line)
    code, wrong = line.split("  # ")
    return source.replace(line, f"{code.partition('= ')[0]}= {wrong}")


@pytest.mark.parametrize("source", cases(HOLD))
def test_it_is_proved_and_its_loop_is_gone(source):
    kernel = kernel_from(source)
    assert asserts_of(kernel) == {"proved"}
    values = walk.all_expressions(scheduled(kernel).source)
    assert not any(isinstance(value, ir.Load) and value.type.is_bool for value in values)


@pytest.mark.parametrize("source", cases(HOLD))
@pytest.mark.one_in(2)
def test_with_a_bug_it_stays_and_fails(source):
    kernel = kernel_from(with_bug(source))
    assert asserts_of(kernel) == {"guarded"}
    with pytest.raises(sl.GuardError):
        kernel(np.array([9, -3, 2]), np.zeros(3, np.int64))


CALLER = """
@sl.kernel
def order(x: In[i64, n], p: Out[i64, n]):
    for i in range(n):
        p[i] = {value}
    assert all(0 <= p[i] < n for i in range({count}))

def gather(x: In[i64, n], p: Out[i64, n], y: Out[i64, n]):
    order(x, p)
    {between}
    for i in range(n):
        y[i] = x[p[i]]
"""


def gather_of(value="n - 1 - i", count="n", between="pass"):
    kernel = kernel_from(CALLER.format(value=value, count=count, between=between))
    facts = kernel.check().kernels[0].facts
    (fact,) = (f for f in facts if f.kind == "bounds" and "x[p[i]]" in f.statement)
    return kernel, fact


@pytest.mark.parametrize(
    ("options", "status", "rests_on"),
    [
        ({}, "proved", ("order.assert.1",)),
        ({"value": "x[i]"}, "guarded", ("order.assert.1",)),
        ({"count": "n - 1"}, "guarded", ()),
        ({"between": "p[n // 2 :] += 1"}, "guarded", ()),
    ],
    ids=str,
)
def test_a_caller_may_use_it(options, status, rests_on):
    _, fact = gather_of(**options)
    assert (fact.status, fact.rests_on) == (status, rests_on)


def test_an_access_that_rests_on_a_guarded_one_comes_after_it():
    kernel, fact = gather_of(value="x[i]")
    x, y = np.arange(5000), np.zeros(5000, np.int64)
    x[-1] = 1 << 40
    with pytest.raises(sl.GuardError, match="all"):
        kernel(x, np.zeros_like(x), y)
    assert fact.by != "run" and not y.any()


@pytest.mark.parametrize(
    ("access", "is_checked"),
    [("x[p[i]]", False), ("x[p[i] + 1]", True), ("x[p[k] * 0 + k]", True), ("p[k + 1]", True)],
)
def test_its_own_function_may_use_it_but_learns_nothing_of_an_index(access, is_checked):
    kernel = kernel_from(f"""
        def f(x: In[i64, n], p: In[i64, n], k: int, y: Out[i64, n]):
            y[:] = 0
            assert all(0 <= p[i] < n for i in range(n))
            for i in range(n):
                y[i] = {access}
        """)
    facts = kernel.check().facts
    assert any((fact.kind, fact.by) == ("bounds", "run") for fact in facts) == is_checked
