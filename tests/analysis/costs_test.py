"""Derived costs agree with plain Python on numbers that count, and with closed forms."""

from collections import Counter

import numpy as np
import pytest

from sureloop.analysis.costs import costs_of
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from tests.support import cases, kernel_from


def costs(source, **sizes):
    snapshot = kernel_from(source)._snapshot
    return costs_of(compilation.checked(snapshot, contiguous_variant(snapshot)).function, sizes)


class Counting:
    """Stands for a float. It tallies its operations, and knows its chain's length."""

    def __init__(self, tally, depth=0):
        self.tally, self.depth = tally, depth

    def apply(self, kind, other):
        self.tally[kind] += 1
        return Counting(self.tally, max(self.depth, getattr(other, "depth", 0)))

    __add__ = __radd__ = __sub__ = __rsub__ = lambda self, other: self.apply("add", other)
    __mul__ = __rmul__ = lambda self, other: self.apply("mul", other)
    __truediv__ = __rtruediv__ = lambda self, other: self.apply("div", other)


class Cells(dict):
    def __init__(self, tally, levels):
        self.tally, self.levels = tally, levels

    def __missing__(self, place):
        return Counting(self.tally)

    def __setitem__(self, place, value):
        super().__setitem__(place, Counting(self.tally, getattr(value, "depth", 0) + 1))
        self.levels[self[place].depth] += 1


FOLLOWED = """
def product(a: In[f64, n, m], b: InOut[f64, n, n]):
    for i in range(n):
        for j in range(n):
            b[i, j] = 0.0
            for p in range(m):
                b[i, j] += a[i, p] * a[j, p]

def elimination(a: InOut[f64, n, n], b: InOut[f64, n, m]):
    for p in range(n):
        for i in range(p + 1, n):
            a[i, p] /= a[p, p]
            for j in range(p + 1, n):
                a[i, j] -= a[i, p] * a[p, j]

def trapezoid(a: InOut[f64, n, m], b: In[f64, n]):
    for p in range(min(n, m)):
        for i in range(p, n):
            for j in range(p + 1, m):
                a[i, j] -= a[i, p] * b[p]

def red_black(a: InOut[f64, n + 2, m + 2], b: In[f64, n]):
    for colour in range(2):
        for i in range(1, n + 1):
            for j in range(1 + (i + colour) % 2, m + 1, 2):
                a[i, j] = (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]) / 4

def blocked(a: InOut[f64, n], b: In[f64, m]):
    for first in range(0, n, 4):
        for i in range(first, min(first + 4, n)):
            if i % 3 != 1 and i > 0:
                a[i] = a[i - 1] * 2

def flat(a: InOut[f64, n * m], b: In[f64, m]):
    for i in range(1, n * m):
        a[i] += a[i - 1]

def doubling(a: InOut[f64, n], b: In[f64, m]):
    step = 1
    while step < n:
        for i in range(n - 1, step - 1, -1):
            a[i] += a[i - step]
        step *= 2

def leaving(a: InOut[f64, n], b: In[f64, m]):
    for i in range(1, n):
        if i * i > m:
            break
        a[i] = a[i - 1] / 3
"""


@pytest.mark.parametrize("source", cases(FOLLOWED))
@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (7, 10), (9, 4)])
def test_operations_and_depth_are_those_of_a_run(source, rows, columns):
    tally, levels = Counter(), Counter()
    function = kernel_from(source).__wrapped__
    plain = type(function)(function.__code__, {"n": rows, "m": columns})
    plain(Cells(tally, levels), Cells(tally, levels))
    found = costs(source, n=rows, m=columns)
    assert {kind: f.number for kind, f in found.ops.items() if f.number} == tally
    assert {figure.basis for figure in (*found.ops.values(), found.depth)} == {"exact"}
    if "while" not in source:  # whose counter's assignments are instances too
        assert found.depth.number == max(levels, default=0)
        assert found.widest == max(levels.values(), default=0)
        assert found.instances.number == levels.total()


SWEEP = """
def sweep(u: InOut[f64, n + 2, n + 2]):
    for i in range(1, n + 1):
        for j in range(1, n + 1):
            u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
"""


def named(name):
    return next(case.values[0] for case in cases(FOLLOWED) if case.id == name)


def test_a_sweep_is_as_deep_as_its_diagonals_and_two_colours_are_two_deep():
    assert costs(SWEEP, n=30).depth.number == 2 * (30 - 1) + 1
    assert costs(named("red_black"), n=30, m=31).depth.number == 2


def test_large_sizes_get_exact_counts_and_a_fitted_depth():
    n = 10**12
    found = costs(named("elimination"), n=n, m=1)
    assert found.ops["mul"].number == (n - 1) * n * (2 * n - 1) // 6
    assert (found.depth.number, found.depth.basis) == (2 * (n - 1), "fitted")


def test_with_no_sizes_there_are_formulas_and_no_numbers():
    found = costs(named("red_black"))
    assert (found.ops["add"].formula, found.ops["add"].number) == ("3·m·n", None)
    assert found.moved.formula == "16·m·n + 32·m + 32·n + 64"
    assert costs(named("flat")).ops["add"].formula == "m·n - 1"


def test_a_formula_says_where_it_holds():
    conditions = costs(named("trapezoid"), n=9, m=4).conditions
    assert all(eval(condition, {"n": 90, "m": 4}) for condition in conditions)
    assert not all(eval(condition, {"n": 4, "m": 9}) for condition in conditions)
    odd = "def f(x: InOut[f64, n]):\n    for i in range(0, n, 2):\n        x[i] *= 2"
    found = costs(odd, n=7)
    assert (found.ops["mul"].formula, found.conditions[0]) == ("n/2 + 1/2", "n % 2 == 1")


def test_a_whole_array_statement_is_one_step_and_complex_arithmetic_is_counted_in_parts():
    source = "def f(z: InOut[c128, n]):\n    z[1:-1] = z[:-2] * z[2:]"
    found = costs(source, n=12)
    assert (found.depth.number, found.instances.number, found.halo) == (1, 10, 1)
    assert {kind: figure.number for kind, figure in found.ops.items()} == {"add": 20, "mul": 40}


SPARSE = """
def f(rows: In[Offsets[nnz], n + 1], col: In[Index[m], nnz], x: In[f64, m], y: Out[f64, n]):
    for r in range(n):
        y[r] = 0.0
        for j in range(rows[r], rows[r + 1]):
            y[r] += x[col[j]]
"""


def test_sparse_rows_are_bounded_by_their_total():
    found = costs(SPARSE, n=5, m=5, nnz=11)
    assert (found.ops["add"].number, found.ops["add"].basis) == (11, "at most")
    assert (found.depth.basis, found.kind, found.halo) == ("unknown", "non-affine", None)


CHOSEN = """
def branch(x: InOut[f64, n], at: In[Index[n], n]):
    for i in range(1, n):
        if x[i] > 0:
            x[i] += x[i - 1]

def scatter(x: InOut[f64, n], at: In[Index[n], n]):
    for i in range(1, n):
        x[at[i]] += 1

def search(x: InOut[f64, n], at: In[Index[n], n]):
    for i in range(1, n):
        x[i] += x[i - 1]
        if x[i] > 9:
            break
"""


@pytest.mark.parametrize("source", cases(CHOSEN))
def test_what_the_data_choose_is_a_bound_and_says_so(source):
    found = costs(source, n=9)
    assert (found.depth.number, found.depth.basis, found.ops["add"].number) == (8, "at most", 8)
    assert found.ops["add"].basis == ("exact" if "scatter" in source else "at most")


def test_a_loop_that_the_data_end_has_a_name_for_its_length():
    source = """
        def f(x: InOut[f64, n]):
            for i in range(n):
                while x[i] > 1:
                    x[i] /= 2
    """
    found = costs(source, n=4)
    assert (found.ops["div"].formula, found.ops["div"].number) == ("n·trips(while)", None)
    assert "the data decide" in found.why_no_depth


@pytest.mark.parametrize(
    ("read", "kind", "halo"),
    [
        ("x[i, j]", "uniform", 0),
        ("x[i + 2, j + 1]", "uniform", 2),
        ("sum(x[i, j + t] for t in range(4))", "affine", 3),
        ("x[i, 0]", "affine", 0),
        ("x[n - 1 - i, j]", "affine", None),
        ("x[(i + 1) % n, j]", "non-affine", None),
        ("x[i * j % n, j]", "non-affine", None),
    ],
)
def test_the_class_and_halo_of_a_read(read, kind, halo):
    found = costs(f"""
        def f(x: In[f64, n + 3, n + 3], y: Out[f64, n, n]):
            for i in range(n):
                for j in range(n):
                    y[i, j] = {read}
    """)
    assert (found.kind, found.halo) == (kind, halo)


TWO_PASSES = """
def f(x: In[f64, n, n], y: InOut[f64, n, n]):
    t = np.zeros((n, n))
    for i in range(1, n - 1):
        for j in range(2, n):
            t[i, j] = x[i - 1, j] + x[i + 1, j - 2]
    for i in range(1, n):
        for j in range(n - 1):
            y[i, j] = t[i - 1, j] + t[i, j + 1]
"""


def test_a_halo_is_what_a_result_turns_out_to_need():
    plain, needed = kernel_from(TWO_PASSES).reference, []
    for place in np.ndindex(11, 11):
        x, y = np.zeros((11, 11)), np.zeros((11, 11))
        x[place] = 1
        plain(x, y)
        needed += [np.subtract(place, 5)] * bool(y[5, 5])
    (halo,) = costs(TWO_PASSES).halos
    assert halo.axes == list(zip(-np.min(needed, 0), np.max(needed, 0), strict=True))
