"""Dicts and sets."""

import pytest

from tests.objects.comparing import assert_as_python
from tests.support import cases

PROGRAMS = """
def counted(labels):
    counts = {}
    for label in labels:
        counts[label] = counts.get(label, 0) + 1
    return counts, list(counts), [k * v for k, v in counts.items()], sum(counts.values())
calls = [(ints,), (ints[:0],), (x,)]

def missing(table, key):
    return table[key]
calls = [({1: 2.0}, 1), ({1: 2.0}, 3), ({(1, 2): 3}, (1, 3)), ({"a": 1}, "a"), ({"a": 1}, "b")]
calls += [({2.0: 1}, 2)]

def erased(n):
    table = {k: k * k for k in range(n)}
    for k in range(0, n, 3):
        del table[k]
    table[0] = table.pop(1) + table.pop(3, -5)
    last = table.popitem()
    table.update({100: 1, 2: 0})
    return table, last, len(table), 4 in table, 3 in table, list(table.values())
calls = [(50,)]

def grouped(labels, x):
    groups = {}
    for label, v in zip(labels, x):
        groups.setdefault(label, []).append(v)
    return groups
calls = [(ints, x)]

def changes_its_argument(table):
    for key in table:
        table[key] += 1
    table["new"] = 0
calls = [({"a": 1, "b": 2},), ({},)]

def resized_while_looped_over(n):
    table = {0: 0}
    for key in table:
        table[key + n] = 1
    return table
calls = [(0,), (1,)]

def grid_keys(n):
    cells = {}
    for i in range(n):
        cells[i % 3, i % 5] = np.full(2, i)
    cells[0, 0][1] = -1
    return cells, cells.get((9, 9)) is None
calls = [(20,)]

def equal_keys():
    table = {1: "int", 0.0: "zero"}
    table[1.0] = "float"
    table[-0.0] = "minus"
    table[True] = "bool"
    return table, table == {0: "minus", 1: "bool"}

def distinct(labels):
    seen = set()
    for label in labels:
        seen.add(label)
    seen.discard(3)
    return len(seen), sorted(seen), 4 in seen, sum(seen), max(seen), seen
calls = [(ints,)]

def algebra(a, b):
    one, other = set(a), {v + 1 for v in b}
    one |= {20}
    tests = one <= other, one == set(one), one.isdisjoint(other)
    return one | other, len(one & other), one - other, one ^ other, tests
calls = [(ints[:6], ints[6:12])]

def commuting(labels):
    marks, total, odd = np.zeros(10), 0, set()
    for v in set(labels):
        twice = 2 * v
        total += twice
        marks[v] = 1
        if v % 2:
            odd.add(v)
    return marks, total, odd, any(v > 3 for v in odd), sorted(v + 1 for v in odd)
calls = [(ints[:9],)]

WEIGHTS = {"a": 1.5, "b": 2.5}
CODES = {3: 10, 5: 20}
SMALL = frozenset({1, 2, 3})
def constants(labels):
    total = WEIGHTS["a"] + sum(WEIGHTS.values())
    for label in labels:
        total += CODES.get(label, 0) + (label in SMALL)
    return total + CODES[labels[0]]
calls = [(np.array([3, 5, 1]),), (np.array([4]),)]
"""


@pytest.mark.parametrize("source", cases(PROGRAMS))
@pytest.mark.one_in(2)
def test_computes_what_python_does(source):
    assert_as_python(source)
