"""`raise`, `try` and `print`."""

import pytest

from tests.objects.comparing import assert_as_python
from tests.support import cases

PROGRAMS = """
def own(x, window):
    if window < 1:
        raise ValueError("the window must be positive")
    return x[:window].sum()
calls = [(x, 0), (x, 3), (x, -1)]

class TooLarge(ArithmeticError):
    pass
def with_values(x):
    for i in range(len(x)):
        if x[i] > 0.9:
            raise TooLarge(f"x[{i}] = {x[i]:.3f} is too large", i)
calls = [(x,), (x / 2,)]

def asserted(x, k):
    assert k < len(x), f"{k} is past {len(x)}"
    return x[k] // int(x[0])
calls = [(x + 1, 50), (x + 1, 2), (x + 1, -50)]

def checked(v):
    if v < 0.2:
        raise KeyError(v)
    if v > 0.8:
        raise ValueError("high")
    return v
def caught(x):
    total, misses = 0.0, 0
    for v in x:
        try:
            total += checked(v)
            total += 1
        except LookupError:
            misses += 1
            continue
        except ValueError:
            total -= 1
        else:
            total *= 1.01
        finally:
            misses += 100
    return total, misses
calls = [(x,)]

def builtin_failures(a, b, x, table):
    out = []
    try:
        out.append(a / b)
    except ZeroDivisionError:
        out.append(-1.0)
    try:
        out.append(math.sqrt(a) + math.log(b))
    except ValueError:
        out.append(-2.0)
    try:
        out.append(x[int(a)] + table[int(b)])
    except (IndexError, KeyError):
        out.append(-3.0)
    return out
calls = [(a, b, x, {2: 1.0}) for a in (-4.0, 4.0, 400.0) for b in (0.0, 2.0)]

def singular(a):
    try:
        return np.linalg.solve(a, a[0])
    except np.linalg.LinAlgError:
        return np.zeros(len(a))
calls = [(np.eye(6),), (np.ones((6, 6)),)]

def raised_again(log, k):
    try:
        try:
            if k:
                raise ValueError(f"bad {k}")
        finally:
            log.append(1)
    except ValueError:
        log.append(2)
        if k > 1:
            raise
    return log
calls = [([], 0), ([], 1), ([], 2)]

def returns_through_finally(x):
    try:
        return x[0]
    finally:
        x[0] = -1
calls = [(x.copy(),)]

def prints(x, name):
    print("start", len(x), name, sep=", ")
    for i in range(3):
        print(f"{i:>3} {x[i]:.2f} {x[i] > 0.5} {name!r}", end=";")
    items = [1, 2.5]
    items.append(None)
    print(x[:3], items, (x[0], True), {1: "a"})
    print("%d and %.1f" % (3, x[1]), "{} b".format(2) + str(7))
    print()
    return x[x > 0.5]
calls = [(x, "run"), (x.astype("f4"), "other")]

def prints_then_fails(x):
    print("before")
    return x[100]
calls = [(x,)]
"""


@pytest.mark.parametrize("source", cases(PROGRAMS))
def test_computes_what_python_does(source):
    assert_as_python(source)
