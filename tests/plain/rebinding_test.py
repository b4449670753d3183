"""Names that hold different arrays on different paths."""

import numpy as np
import pytest

from tests.plain.comparing import assert_as_numpy
from tests.support import cases, kernel_from, statuses
from tests.support.interpreting import interpreted

SOURCES = """
def swaps_arguments(a, b, n):
    for t in range(n):
        b[1:-1] = a[:-2] + a[2:]
        a, b = b, a
    return a

def swaps_its_own(a, b, n):
    u, new = a.copy(), np.empty_like(a)
    for t in range(n):
        new[0] = new[-1] = 0
        new[1:-1] = u[:-2] + u[2:]
        u, new = new, u
    return u

def leaves_its_arguments_alone(a, b, n):
    for t in range(n):
        b = b - 0.1 * a
        a = a + 0.1 * b
    return a, b

def writes_the_argument_only_at_first(a, b, n):
    for t in range(n):
        a += 1
        a = a * 2
    return a

def remembers_the_old_one(a, b, n):
    old = a.copy()
    for t in range(n):
        old, a = a, 2 * a - old
        b += old
    return a

def converges(a, b, n):
    while abs(a - b).max() > 0.01 and n < 20:
        a, n = (a + b) / 2, n + 1
    return a, n

def starts_as_a_number_or_none(a, b, n):
    best, total = None, 0
    for i in range(n):
        window = a[i : i + 2]
        total = total + window
        if best is None or window.sum() > best.sum():
            best = window
    return best, total

def stores_through_a_choice(a, b, n):
    chosen = a if a[n] > b[n] else b
    chosen[1] = 7
    return (a * 2 if a[2] > 0.5 else b) + 1

def halved(v):
    if v.sum() > 4:
        return v / 2
    return v
def helper_may_return_its_argument(a, b, n):
    c = a if n else b
    c = halved(c)
    c += 1
    return c, sum(a * k for k in range(n))

def changes_shape(a, b, n):
    for part in (a, b[1:], a[:n]):
        a = np.concatenate((a, part))
    for t in range(n):
        b = b[1:] + b[:-1]
    return a, b

def thins_out(a, b, n):
    for t in range(n):
        kept = a > 0.1 * t
        a, b = a[kept] * 0.9, b[kept]
    if a.sum() > 1:
        b = b[b > 0.5]
    return a, b

def leaves_early(a, b, n):
    for t in range(5):
        a = a + b
        if t == 1:
            continue
        if a[0] > n:
            break
        a, b = b * 1, a
    else:
        return None
    return a

def masks_of_one_spelling(a, b, n):
    return [a[b > level].sum() for level in (0.2, 0.6)], np.array([a[b > v].sum() for v in a])
"""


@pytest.mark.parametrize("source", cases(SOURCES))
@pytest.mark.one_in(2)
def test_as_numpy(source):
    kernel, (a, b) = kernel_from(source), np.random.default_rng(0).random((2, 9))
    for n in (3, 0, 2):
        assert_as_numpy(kernel, a.copy(), b.copy(), n)


@pytest.mark.parametrize("head", ["if x[0, 0] > 0:", "for _ in range(int(x[0, 0])):"])
@pytest.mark.parametrize(
    ("first", "second", "use"),
    [("AB", "BA", "p.a"), ("(0, 1)", "[0, 1]", "x[p]"), ("[(0, 1)]", "[[0, 1]]", "x[p[0]]")],
)
def test_groups_of_equal_items_keep_their_kinds(head, first, second, use):
    source = f"""
    from collections import namedtuple
    AB, BA = namedtuple("AB", "a b")(1, 2), namedtuple("BA", "b a")(1, 2)
    def f(x):
        p = {first}
        {head}
            p = {second}
        return np.sum({use})
    """
    kernel = kernel_from(source)
    for sign in (1, -1):
        x = sign * np.arange(1.0, 5).reshape(2, 2)
        assert interpreted(kernel)(x) == kernel.__wrapped__(x)


@pytest.mark.parametrize("items", ["[0, 1], [1, 1]", "(0, 1), [1, 1]", "(0, 1), (1, 1)"])
def test_a_group_at_an_index_from_data_keeps_its_kind(items):
    kernel = kernel_from(f"def f(x, at): return np.sum(x[({items})[at[0]]])")
    for at in np.array([[0], [1]]):
        x = np.arange(1.0, 5).reshape(2, 2)
        assert interpreted(kernel)(x, at) == kernel.__wrapped__(x, at)


def test_buffers_that_take_turns_are_proved_written():
    kernel = kernel_from(cases(SOURCES)[1].values[0])
    kernel.check(np.ones(9), np.ones(9), 3)
    assert statuses(kernel, "init") == {"proved"}


def test_a_declared_kernel_swaps_too():
    source = """
    def smooth(steps: int, a: InOut[f64, n], b: InOut[f64, n]):
        for t in range(steps):
            b[1:] = a[1:] + a[:-1]
            a, b = b, a
    """
    kernel = kernel_from(source)
    for steps in (0, 3, 4):
        assert_as_numpy(kernel, steps, np.arange(5.0), np.zeros(5))
