"""Kernels that are beyond isl alone. Beside each safe one is a faulty twin that keeps its guard."""

import subprocess
import sys

import numpy as np
import pytest

import sureloop as sl
from sureloop.check.checker import check_function
from sureloop.frontend.translate import translate
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.polyhedral.region import Surroundings, read_region
from tests.support import cases, kernel_from, marks
from tests.support.verdicts import assert_witness_fails, open_facts, run_samples

SAFE = """
def insertion_sort(x: InOut[f64, n]):
    for i in range(1, n):
        v, j = x[i], i - 1
        while j >= 0 and x[j] > v:
            x[j + 1] = x[j]
            j -= 1
        x[j + 1] = v

def merge(a: In[f64, n], b: In[f64, m], out: InOut[f64, n + m]):
    i = j = k = 0
    while i < n and j < m:
        if a[i] <= b[j]:
            out[k] = a[i]
            i += 1
        else:
            out[k] = b[j]
            j += 1
        k += 1
    while i < n:
        out[k] = a[i]
        i += 1
        k += 1

def partition(x: InOut[f64, n + 1]) -> int:
    store = 0
    for j in range(n):
        if x[j] < x[n]:
            x[store], x[j] = x[j], x[store]
            store += 1
    x[store], x[n] = x[n], x[store]
    return store

def heapify(x: InOut[f64, n]):
    for root in range(n // 2 - 1, -1, -1):
        while 2 * root + 1 < n:
            child = 2 * root + 1
            if child + 1 < n and x[child] < x[child + 1]:
                child += 1
            if x[root] >= x[child]:
                break
            x[root], x[child] = x[child], x[root]
            root = child

def count_positive(a: In[f64, n, m]) -> int:
    count = 0
    for i in range(n):
        for j in range(m):
            if a[i, j] > 0:
                count += 1
    return count

def byte_sum(a: In[u8, n]) -> int:
    total = 0
    for i in sl.parallel(n):
        total += int(a[i])
    return total

def flatten(a: In[f64, n, m, nnz], flat: InOut[f64, n * m * nnz]):
    for i in sl.parallel(n):
        for j in range(m):
            for k in range(nnz):
                flat[(i * m + j) * nnz + k] = a[i, j, k]

def delinearise(flat: In[f64, n * m], a: InOut[f64, n, m]):
    for k in sl.parallel(n * m):
        a[k // m, k % m] = flat[k]

def cursor(a: In[f64, n, m], flat: InOut[f64, n * m]):
    k = 0
    for i in range(n):
        for j in range(m):
            flat[k] = a[i, j]
            k += 1

def bit_reverse(x: InOut[f64, 16]):
    for i in range(16):
        r = 0
        for b in range(4):
            r |= ((i >> b) & 1) << (3 - b)
        if i < r:
            x[i], x[r] = x[r], x[i]

def butterflies(x: InOut[f64, n]):
    half = 1
    while 2 * half <= n:
        for start in range(0, n - 2 * half + 1, 2 * half):
            for k in range(half):
                x[start + k] += x[start + k + half]
        half *= 2

def largest(x: In[f64, n + 1]) -> f64:
    best = 0
    for i in range(n + 1):
        if x[i] > x[best]:
            best = i
    return x[best]

def ring(x: In[f64, n], r: InOut[f64, m + 1]):
    head = 0
    for i in range(n):
        r[head] = x[i]
        head = (head + 1) % (m + 1)

def rotate(x: In[f64, n], y: InOut[f64, n]):
    for i in sl.parallel(n):
        y[(i + 1) % n] = x[i]

def pack(a: In[f64, n, n], t: InOut[f64, n * (n + 1) // 2]):
    for i in range(n):
        for j in range(i + 1):
            t[i * (i + 1) // 2 + j] = a[i, j]
"""

# For each, a change that lets an index leave its axis.
FAULTS = {
    "insertion_sort": ("j >= 0", "j >= -1"),
    "merge": ("i = j = k = 0", "i = j = 0; k = 2"),
    "partition": ("store += 1", "store += 2"),
    "heapify": ("child + 1 < n", "child < n"),
    "flatten": ("(i * m + j)", "(i * m + j + 1)"),
    "delinearise": ("k % m", "k % (m + 1)"),
    "cursor": ("k = 0", "k = 1"),
    "bit_reverse": ("3 - b", "4 - b"),
    "butterflies": ("n - 2 * half + 1", "n - 2 * half + 2"),
    "largest": ("best = i", "best = i + 1"),
    "ring": ("% (m + 1)", "% (m + 2)"),
    "rotate": ("% n", "% (n + 1)"),
    "pack": ("range(i + 1)", "range(i + 2)"),
}

OTHERS = """
def swapped_strides(a: In[f64, n, m], flat: InOut[f64, n * m]):
    for i in range(n):
        for j in range(m):
            flat[i * n + j] = a[i, j]  # refuted: bounds  # guarded: overflow

def overlapping_rows(flat: InOut[f64, n * m + 1]):
    for i in sl.parallel(n):
        for j in range(m + 1):
            flat[i * m + j] = 1  # refuted: race

def narrow_counter(x: In[f64, n]) -> i8:
    count = i8(0)
    for i in range(n):
        count += 1  # guarded: overflow
    return count
"""


@pytest.mark.parametrize("source", cases(SAFE))
def test_no_guard_is_left(source):
    kernel = kernel_from(source)
    assert open_facts(kernel) == set()
    facts = kernel.check().facts
    assert all(f.checked_by == ("audit",) for f in facts if f.kind in ("bounds", "overflow"))
    assert "z3" in {fact.by for fact in facts}
    run_samples(kernel, native=kernel.__name__ in ("count_positive", "byte_sum"))


@pytest.mark.parametrize("source", [case for case in cases(SAFE) if case.id in FAULTS])
def test_a_planted_fault_is_not_proved(source):
    old, new = FAULTS[kernel_from(source).__name__]
    assert "bounds" in {kind for *_, kind in open_facts(kernel_from(source.replace(old, new)))}


@pytest.mark.parametrize("source", cases(OTHERS))
def test_verdicts(source):
    kernel = kernel_from(source)
    assert open_facts(kernel) == marks(source)
    for fact in kernel.check().facts:
        if fact.status == "refuted":
            assert_witness_fails(kernel, fact)


def test_z3_is_not_loaded_where_it_cannot_help():
    script = """
import sys
from tests.check.cases import accepted as k
assert all(kernel.check().ok for kernel in (k.dot, k.gather, k.histogram, k.untyped_lookup))
assert "z3" not in sys.modules
assert k.lower_bound.check().ok and "z3" in sys.modules
"""
    subprocess.run([sys.executable, "-c", f"import sys; sys.path = {sys.path}{script}"], check=True)


def test_an_access_stays_behind_the_guard_that_its_invariant_rests_on():
    kernel = kernel_from("""
        def f(x: InOut[f64, n], table: InOut[f64, 128]):
            wide, narrow = 0, i8(0)
            for i in range(n):
                table[wide] = x[i]
                wide += 1
                narrow += 1
    """)
    assert open_facts(kernel) == {(6, "guarded", "overflow")}
    checked = check_function(translate(kernel._snapshot)).function
    loop = next(s for s in walk.statements(checked.body) if isinstance(s, ir.For))
    assert len(read_region((loop,), Surroundings()).statements) == 1, "a schedule could split it"
    memory = np.zeros(1000)
    with pytest.raises(sl.GuardError):
        kernel(np.ones(900), memory[:128])
    assert not memory[128:].any()
