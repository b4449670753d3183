"""Each kernel has the verdicts that its remarks say, and every other fact of it is proved."""

import os

import pytest

import sureloop as sl
from tests.support import cases, kernel_from, marks
from tests.support.verdicts import assert_witness_fails, open_facts, run_samples

BOUNDS = """
def shifted(x: In[f64, n + 1], y: Out[f64, n]):
    for i in range(n):
        y[i] = x[i + 1]

def spills_into_the_next_row(a: InOut[f64, 4, 2]):
    a[0, 2] = 1  # refuted: bounds

def last_of_something(x: In[f64, n]) -> f64:
    assert n > 0
    return x[-1]

def last_but_one(x: In[f64, n]) -> f64:
    assert n > 0
    return x[-2]  # refuted: bounds

def returns_first(x: In[f64, n]) -> f64:
    if n == 0:
        return 0
    return x[0]

def tests_first(x: In[f64, n], y: Out[bool, n]):
    for i in range(n):
        y[i] = i + 1 < n and x[i + 1] > 0

def tests_too_late(x: In[f64, n], y: Out[bool, n]):
    for i in range(n):
        y[i] = x[i + 1] > 0 and i + 1 < n  # refuted: bounds

def pairs(x: InOut[f64, n]):
    for i in range(0, n - 1, 2):
        x[i] = x[i + 1]

def pairs_of_an_odd_length(x: InOut[f64, n]):
    for i in range(0, n, 2):
        x[i] = x[i + 1]  # refuted: bounds

def backwards_from_the_length(x: InOut[f64, n]):
    for i in range(n, 0, -1):
        x[i] = 0  # refuted: bounds

def clamped(k: i32, x: In[f64, n + 1]) -> f64:
    return x[min(max(int(k), 0), n)]

def any_scalar(k: int, x: In[f64, n]) -> f64:
    return x[k]  # refuted: bounds

def byte_table(code: In[u8, n], table: In[f64, 256], y: Out[f64, n]):
    for i in range(n):
        y[i] = table[code[i] - 3]

def wrapped_index(code: In[u8, n], table: In[f64, 250], y: Out[f64, n]):
    for i in range(n):
        if code[i] < 100:
            y[i] = table[code[i] - 3]  # guarded: bounds
        else:
            y[i] = 0

def negative_data(at: In[i64, n], x: In[f64, 6], y: Out[f64, n]):
    for i in range(n):
        y[i] = x[at[i]]  # guarded: bounds

def tested_data(at: In[i64, n], x: InOut[f64, m]):
    for i in range(n):
        if 0 <= at[i] < m:
            x[at[i]] = 1

def changed_after_the_test(at: InOut[i64, n + 1], x: InOut[f64, 6]):
    for i in range(n + 1):
        if 0 <= at[i] < 6:
            at[0] = -1
            x[at[i]] = 1  # guarded: bounds

def changed_in_an_earlier_iteration(x: InOut[f64, 3]):
    k = 0
    for i in range(n):
        x[k] = 1  # guarded: bounds
        k = i + 1

def rows(start: In[Offsets[m], n + 1], x: InOut[f64, m]):
    for r in range(n):
        for j in range(start[r], start[r + 1]):
            x[j] = r

def an_offset_may_be_the_length(start: In[Offsets[m], n], x: InOut[f64, m]):
    for r in range(n):
        x[start[r]] = r  # guarded: bounds

def index_of_another_array(at: In[Index[m], n], x: InOut[f64, n]):
    for i in range(n):
        x[at[i]] = 0  # guarded: bounds

def equal_shapes(x: In[f64, n], y: InOut[f64, m]):
    assert x.shape == y.shape
    for i in range(n):
        y[i] = x[i]

def shorter_temporary(x: In[f64, n]):
    t = np.zeros(n - 1)  # refuted: shape
"""

INDEX_STORES = """
def reversal(order: Out[Index[n], n]):
    for i in range(n):
        order[i] = n - 1 - i

def sentinel(order: Out[Index[n], n]):
    for i in range(n):
        order[i] = -1  # refuted: range

def swaps(order: InOut[Index[m], n]):
    for i in range(1, n):
        order[i], order[0] = order[0], order[i]

def increments(order: InOut[Index[m], n]):
    for i in range(n):
        order[i] += 1  # guarded: range
"""

INITIALISATION = """
def both_branches(x: In[f64, n], y: Out[f64, n]):
    for i in range(n):
        if x[i] > 0:
            y[i] = 1
        else:
            y[i] = 2

def one_branch(x: In[f64, n], y: Out[f64, n]):  # guarded: init
    for i in range(n):
        if x[i] > 0:
            y[i] = 1

def skips_by_continue(y: Out[f64, n]):  # refuted: init
    for i in range(n):
        if i == 2:
            continue
        y[i] = 1

def stops_by_break(x: In[f64, n], y: Out[f64, n]):  # guarded: init
    for i in range(n):
        y[i] = 1
        if x[i] > 0:
            break

def returns_before_writing(k: int, y: Out[f64, n]):  # refuted: init
    if k > 3:
        return
    for i in range(n):
        y[i] = 1

def evens_then_odds(y: Out[f64, n]):
    for i in range(0, n, 2):
        y[i] = 1
    for i in range(1, n, 2):
        y[i] = y[i - 1]

def reads_ahead(y: Out[f64, n + 1]):
    y[n] = 0
    for i in range(n):
        y[i] = y[i + 1]  # refuted: init

def reads_behind(y: Out[f64, n + 1]):
    y[n] = 0
    for i in reversed(range(n)):
        y[i] = y[i + 1]

def one_triangle(y: Out[f64, n, n]):  # refuted: init
    for i in range(n):
        for j in range(i + 1):
            y[i, j] = 1

def both_triangles(y: Out[f64, n, n]):
    for i in range(n):
        for j in range(i + 1):
            y[i, j] = y[j, i] = 1

def scatters(at: In[Index[n], n], y: Out[f64, n]):  # guarded: init
    for i in range(n):
        y[at[i]] = i

def unwritten_index(x: In[f64, n], at: Out[Index[n], n], y: Out[f64, n]):  # guarded: init
    for i in range(n):
        if x[i] > 0:
            at[i] = i
        y[i] = x[at[i]]  # guarded: init

def sum_into_an_unwritten_cell(k: int, x: In[f64, n]):
    t = np.empty(n)
    for i in range(1, n):
        t[i] = 0
    t[max(u8(i64(k)), 0)] += sum(x[j] for j in range(n))  # guarded: init  # guarded: bounds

def temporary_of_an_earlier_iteration(y: Out[f64, n]):
    for i in range(n):
        t = np.empty(1)
        if i == 0:
            t[0] = 1
        y[i] = t[0]  # refuted: init

def variable_of_an_empty_loop(x: In[f64, n]) -> int:
    for i in range(n):
        pass
    return i  # refuted: init

def variable_of_a_loop_that_runs(x: In[f64, n]) -> int:
    assert n > 0
    for i in range(n):
        pass
    return i

def never_started(x: In[f64, n], y: Out[f64, n]):
    for i in range(n):
        total += x[i]  # refuted: init
        y[i] = x[i]

def found_perhaps(x: In[f64, n + 1]) -> int:
    for i in range(n + 1):
        if x[i] > 0:
            found = i
    return found  # guarded: init

def falls_off_the_end(k: int) -> int:  # refuted: init
    if k > 0:
        return 1

def unsigned_is_not_negative(k: u8, flag: bool) -> int:
    if flag and k >= 0:
        return 1
    if not flag:
        return 0

def largest(x: In[f64, n + 1]) -> f64:
    return max(x[i] for i in range(n + 1))  # guarded: assert  # holds

def positive_part(v):
    if v > 0:
        kept = v
    return kept  # guarded: init
def local_of_an_earlier_call(x: In[f64, n], y: Out[f64, n]):
    for i in range(n):
        y[i] = positive_part(x[i])
"""

ARITHMETIC = """
def narrow_product(x: In[i8, n], y: Out[i8, n]):
    for i in range(n):
        y[i] = x[i] * 40  # guarded: overflow

def widened_product(x: In[i8, n], y: Out[i64, n]):
    for i in range(n):
        y[i] = i64(x[i]) * 40

def negates_the_lowest(x: In[i8, n], y: Out[i8, n]):
    for i in range(n):
        y[i] = abs(x[i] << 7)  # guarded: overflow

def always_overflows() -> i8:
    return i8(100) + i8(100)  # refuted: overflow

def divides_by_data(x: In[i64, n], y: Out[i64, n]):
    for i in range(n):
        y[i] = 5 % x[i]  # guarded: division

def divides_by_tested_data(x: In[i64, n], y: Out[i64, n]):
    for i in range(n):
        y[i] = 5 % x[i] if x[i] != 0 else 0

def divides_by_zero(k: int) -> int:
    return k % 0  # refuted: division

def unused_quotient(k: int):
    unused = 1 % (k // 2)  # guarded: division

def step_of_zero(k: i8) -> int:
    return len(range(0, 5, k // 4))  # guarded: division

def narrowing_store(x: In[i64, n], y: Out[u8, n]):
    for i in range(n):
        y[i] = int(x[i])  # guarded: conversion

def clamped_store(x: In[i64, n], y: Out[u8, n]):
    for i in range(n):
        y[i] = min(max(x[i], 0), 255)

def nan_to_integer(x: In[f64, n], y: Out[i64, n]):
    for i in range(n):
        y[i] = np.sqrt(x[i])  # guarded: conversion

def literal_too_large(x: InOut[u8, 1]):
    x[0] += 300  # refuted: conversion

def shift_by_data(x: In[i64, n], y: Out[i64, n]):
    for i in range(n):
        y[i] = i64(1) << x[i]  # guarded: operand

def asserts_of_data(x: In[f64, n]):
    for i in range(n):
        assert x[i] > -0.5  # guarded: assert

def asserts_of_sizes(x: In[f64, n]):
    for i in range(n):
        assert i < 4  # refuted: assert

def precondition_of_data(x: In[f64, n]):
    assert all(v > -0.5 for v in x)
"""

JOINS = """
def sum_from_zero(x: In[f32, n]) -> f32:
    total = 0.0
    for i in range(n):
        total += x[i]
    return total

def sum_from_a_tenth(x: In[f32, 0]) -> f32:
    total = 0.1
    for v in x:
        total += v
    return total

def clamp_then_store(x: In[f32, n], y: Out[f32, n]):
    for i in range(n):
        y[i] = max(x[i], 0) * x[i]

def clamp_then_compute(x: In[u8, n], y: Out[i64, n]):
    for i in range(n):
        y[i] = (x[i] if x[i] > 9 else 1) + 1

def mean_in_doubles(x: In[f64, n + 1]) -> f64:
    return sum(x) / (n + 1)

def python_float_meets_f32(a: float, x: In[f64, 1], z: In[f32, 1]) -> bool:
    return (a if a > 0 else x[0]) * z[0] > 9
"""

RACES = """
def own_cell(x: InOut[f64, n]):
    for i in sl.parallel(n):
        t = np.empty(1)
        t[0] = v = x[i] * 2
        x[i] = t[0] + v

def shared_temporary(x: InOut[f64, n]):
    t = np.empty(1)
    for i in sl.parallel(n):
        t[0] = x[i]  # refuted: race
        x[i] = t[0]

def reads_the_next(x: InOut[f64, n + 1]):
    for i in sl.parallel(n):
        x[i] = x[i + 1]  # refuted: race

def reads_the_other_colour(x: InOut[f64, n + 1]):
    for i in sl.parallel(0, n, 2):
        x[i] = x[i + 1]

def inner_loop_carries(a: InOut[f64, n, m]):
    for i in sl.parallel(n):
        for j in sl.parallel(1, m):
            a[i, j] = a[i, j - 1]  # refuted: race

def outer_loop_carries(a: InOut[f64, n, m]):
    for i in range(1, n):
        for j in sl.parallel(1, m):
            a[i, j] = a[i - 1, j - 1]

def reduction(x: In[f64, n]) -> f64:
    total = f64(7)
    for i in sl.parallel(n):
        total += x[i]
    return total

def reduction_that_is_read(x: InOut[f64, n]):
    total = f64(0)
    for i in sl.parallel(n):
        total += x[i]  # refuted: race
        x[i] = total

def two_operations(x: In[f64, n]) -> f64:
    total = f64(0)
    for i in sl.parallel(n):
        total = total * 2 + x[i]  # refuted: race
    return total

def reduction_into_a_cell(x: In[f64, n], y: InOut[f64, 1]):
    for i in sl.parallel(n):
        y[0] += x[i]  # refuted: race

def last_value(x: In[f64, n]) -> f64:
    last = f64(0)
    for i in sl.parallel(n):
        last = x[i]  # refuted: race
    return last

def disjoint_rows(start: In[Offsets[m], n + 1], x: InOut[f64, m]):
    for r in sl.parallel(n):
        for j in range(start[r], start[r + 1]):
            x[j] = r

def claim_through_zip(x: InOut[f64, n + 1]):
    for i, v in zip(reversed(sl.parallel(n)), range(n)):
        x[i] = x[i + 1]  # refuted: race

def never_collides_but_not_affine(x: InOut[f64, n * n]):
    for i in sl.parallel(n):
        if i * i < len(x):
            x[i * i] = 1

def never_collides_but_beyond_the_solvers(x: InOut[f64, 1000]):
    for i in sl.parallel(10):
        x[i**3] = 1  # undecided: race
"""

CALLEE = """
@sl.kernel
def copy(x: In[f64, n], y: Out[f64, n]):
    assert n >= 1
    for i in range(n):
        y[i] = x[i]
"""

CALLS = """
def meets_the_contract(x: In[f64, n + 1], y: Out[f64, n + 1]):
    copy(x, y)

def breaks_the_precondition(x: In[f64, n], y: Out[f64, n]):
    copy(x, y)  # refuted: assert

def other_length(x: In[f64, n + 1], y: InOut[f64, m]):
    copy(x, y)  # refuted: assert

def same_array(x: InOut[f64, n + 1]):
    copy(x, x)  # refuted: alias

def different_rows(a: InOut[f64, n, m + 1]):
    for i in range(1, n):
        copy(a[i - 1], a[i])

def row_and_column(a: InOut[f64, n + 2, n + 2]):
    copy(a[0], a.T[1])  # refuted: alias

def rows_chosen_by_data(at: In[Index[2], 1], a: InOut[f64, 2, 3]):
    copy(a[at[0]], a[0])  # guarded: alias

def passes_what_is_unwritten(y: Out[f64, n + 1]):
    copy(np.empty(n + 1), y)  # refuted: init

@sl.kernel
def relay(x: In[f64, n + 1], y: Out[f64, n + 1]):
    copy(x, y)
def two_levels(x: In[f64, 2 * n + 3], y: Out[f64, 2 * n + 3]):
    relay(x, y)

def callee_races(x: In[f64, 3], y: InOut[f64, 3]):
    for i in sl.parallel(n):
        copy(x, y)  # refuted: race
"""

TABLES = [BOUNDS, INDEX_STORES, INITIALISATION, ARITHMETIC, JOINS, RACES]
CASES = [case for table in TABLES for case in cases(table)]
CASES += [pytest.param(CALLEE + case.values[0], id=case.id) for case in cases(CALLS)]


@pytest.mark.parametrize("source", CASES)
def test_verdicts(source):
    kernel, expected = kernel_from(source), marks(source)
    assert open_facts(kernel) == expected
    guarded = {kind for _, status, kind in expected if status == "guarded"}
    if kernel.check().ok:
        native = bool(guarded or os.environ.get("SURELOOP_TEST_FULL"))
        assert run_samples(kernel, native) == (set() if "# holds" in source else guarded)
        return
    with pytest.raises(sl.CompileError):
        kernel.compile()
    for fact in kernel.check().facts:
        if fact.status == "refuted" and fact.kind != "call":
            assert_witness_fails(kernel, fact)
