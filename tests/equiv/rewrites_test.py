"""Real rewrites, each proved, and each with a planted bug that must be shown."""

import os
import re
from itertools import islice

import pytest

import sureloop as sl
from sureloop.api import compilation
from sureloop.api.equivalence import compare_kernels
from sureloop.equiv.proof import prove
from tests.support import module_from

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"

# A signature, a body, and its rewrite, in which «right|wrong» marks the bug.
EXACT = """
def fusion(x: In[f64, n], y: Out[f64, n], z: Out[f64, n]):
    for i in range(n):
        y[i] = 3 * x[i]
    for i in range(n):
        z[i] = y[i] + y[max(i - 1, 0)]
--
    for i in range(n):
        y[i] = x[i] * 3
        z[i] = y[max(i - «1|2», 0)] + y[i]

def loop_order(a: In[f64, n, nnz], b: In[f64, nnz, m], c: Out[f64, n, m]):
    for i in range(n):
        for j in range(m):
            acc = 0.0
            for p in range(nnz):
                acc += a[i, p] * b[p, j]
            c[i, j] = acc
--
    c[:] = 0
    for i in range(n):
        for p in «range(nnz)|range(nnz - 1, -1, -1)»:
            for j in range(m):
                c[i, j] += a[i, p] * b[p, j]

def tiling(a: In[f64, n, m], x: In[f64, m], y: InOut[f64, n]):
    for i in range(n):
        for j in range(m):
            y[i] += a[i, j] * x[j]
--
    for block in range(0, m, 32):
        for i in range(n):
            for j in range(block, min(block + «32|31», m)):
                y[i] += a[i, j] * x[j]

def unrolling(x: In[f64, n]) -> f64:
    total = 0.0
    for i in range(n):
        total += x[i]
    return total
--
    total = 0.0
    for q in range(n // 2):
        total += x[2 * q]
        total += x[2 * q + 1]
    if n % 2 == 1«| and n < 7»:
        total += x[n - 1]
    return total

def removed_temporary(x: In[f32, n + 2, m + 2], y: Out[f32, n, m]):
    rows = (x[:, :-2] + x[:, 1:-1] + x[:, 2:]) / 4
    y[:] = rows[:-2] + rows[1:-1] + rows[2:]
--
    for i in range(n):
        for j in range(m):
            up = (x[i, j] + x[i, j + 1] + x[i, j + 2]) * 0.25
            mid = (x[i + 1, j] + x[i + 1, j + 1] + x[i + 1, j + 2]) * 0.25
            down = (x[i + 2, j] + x[i + 2, j + 1] + x[i + 2, j + 2]) * 0.25
            y[i, j] = «up + mid + down|up + (mid + down)»

def popcount(x: In[u32, n], y: Out[u32, n]):
    for i in range(n):
        count = u32(0)
        for bit in range(32):
            count += (x[i] >> u32(bit)) & u32(1)
        y[i] = count
--
    for i in range(n):
        v = x[i] - ((x[i] >> 1) & 0x55555555)
        v = (v & 0x33333333) + ((v >> 2) & 0x33333333)
        v = (v + (v >> 4)) & 0x0F0F0F0F
        v += v >> 8
        y[i] = (v + (v >> 16)) & «0x3F|0x1F»

def average(a: In[u32, n], b: In[u32, n], y: Out[u32, n]):
    for i in range(n):
        y[i] = u32((u64(a[i]) + u64(b[i])) // 2)
--
    for i in range(n):
        y[i] = (a[i] & b[i]) + ((a[i] ^ b[i]) >> 1)«| + u32(a[i] * u32(2654435761) == 12345)»

def rolling_scalars(x: In[f64, n + 1], y: Out[f64, n]):
    for i in range(n):
        y[i] = np.exp(x[i + 1]) - np.exp(x[i])
--
    last = np.exp(x[0])
    for i in range(n):
        now = np.exp(x[i + 1])
        y[i] = now - last
        last = «now|y[i] + last»

def branch_to_select(x: InOut[f64, n]):
    for i in range(n):
        if x[i] < 0:
            x[i] = 0.0
--
    for i in range(n):
        x[i] = «max(x[i], 0.0)|max(0.0, x[i])»

def time_steps(steps: int, a: InOut[f64, n + 2]):
    for t in range(steps):
        a[1:-1] = 0.5 * (a[:-2] + a[2:])
--
    for t in range(steps):
        left = a[0]
        for i in range(1, n + 1):
            old = a[i]
            a[i] = (left + a[i + 1]) / 2
            left = «old|a[i]»

def two_passes(x: In[f64, n + 1]) -> f64:
    low, high = x[0], x[0]
    for i in range(n + 1):
        low = min(low, x[i])
    for i in range(n + 1):
        high = max(high, x[i])
    return high - low
--
    low, high = x[0], x[0]
    for i in range(«n + 1|n»):
        if x[i] < low:
            low = x[i]
        if x[i] > high:
            high = x[i]
    return high - low

def histogram(at: In[i64, n], w: In[f64, n], h: InOut[f64, m]):
    for i in range(n):
        h[at[i]] += w[i] * 2
--
    twice = w + w
    for i in range(n):
        k = «at[i]|at[i] if 0 <= at[i] < m else 0»
        h[k] = twice[i] + h[k]

def sparse(p: In[Offsets[nnz], n + 1], c: In[Index[n], nnz], x: In[f64, n], y: Out[f64, n]):
    for r in range(n):
        y[r] = 0
        for j in range(p[r], p[r + 1]):
            y[r] += x[r] * x[c[j]]
--
    for r in range(n):
        acc = 0.0
        for j in range(p[r]«| + 1», p[r + 1]):
            acc += x[c[j]] * x[r]
        y[r] = acc

def overflow(x: In[i32, n], y: Out[i32, n]):
    for i in range(n):
        y[i] = x[i] * 2
--
    for i in range(n):
        y[i] = «x[i] + x[i]|i32(u32(x[i]) * 2)»

def precondition(x: In[f64, n]) -> f64:
    assert n >= 2
    return x[1]
--
    assert n > «1|2»
    return x[1]

def newton(x: f64) -> f64:
    r = x
    while abs(r * r - x) > 0.001 * x and 0 < x < 100:
        r = (r + x / r) / 2
    return r
--
    guess = x
    while abs(guess * guess - x) > x * «0.001|0.1» and 0 < x < 100:
        guess = 0.5 * (x / guess + guess)
    return guess
"""

REAL = """
def horner(x: In[f64, n], y: Out[f64, n]):
    y[:] = 1 + 2 * x + 3 * x * x
--
    y[:] = 1 + x * (2 + x * «3|2»)

def two_sums(x: In[f64, 2 * n], s: f64) -> f64:
    total = 0.0
    for i in range(2 * n):
        total += s * x[i]
    return total
--
    even, odd = 0.0, 0.0
    for q in range(n):
        even += x[2 * q]
        odd += x[2 * q«+ 1|»]
    return (even + odd) * s

def norm_by_columns(x: In[f64, n, m]) -> f64:
    total = 0.0
    for i in range(n):
        for j in range(m):
            total += x[i, j] ** 2
    return np.sqrt(total)
--
    total = 0.0
    for j in range(m):
        for i in range(n - 1, «-1|0», -1):
            total += x[i, j] * x[i, j]
    return np.sqrt(total)

def reciprocal(x: In[f64, n], y: Out[f64, n]):
    y[:] = x / np.sum(x)
--
    total = «0.0|1.0»
    for i in range(n):
        total += x[i]
    y[:] = x * (1 / total)
"""


def rewrites(text, over_reals):
    return [
        pytest.param(case, over_reals, id=case[4 : case.index("(")])
        for case in text.strip().split("\n\n")
    ]


def pair(case, side):
    first, rewrite = case.split("\n--\n")
    second = first.partition("\n")[0] + "\n" + re.sub("«(.*?)\\|(.*?)»", f"\\{side}", rewrite)
    name = case[4 : case.index("(")]
    return [
        (label, sl.kernel(getattr(module_from(s), name)))
        for label, s in (("a", first), ("b", second))
    ]


CASES = rewrites(EXACT, False) + rewrites(REAL, True)


@pytest.mark.parametrize(("case", "over_reals"), [c for c in CASES if FULL or c.id != "popcount"])
@pytest.mark.one_in(2)
def test_a_rewrite_is_proved(case, over_reals):
    assert compare_kernels(pair(case, 1), over_reals).status == "proved"


@pytest.mark.parametrize(("case", "over_reals"), CASES if FULL else CASES[1::3])
def test_a_planted_bug_is_replayed(case, over_reals):
    verdict = compare_kernels(pair(case, 2), over_reals)
    assert verdict.status == "different" and "replayed in" in str(verdict)


@pytest.mark.parametrize(("case", "over_reals"), CASES if FULL else CASES[::3])
def test_the_prover_alone_does_not_accept_the_bug(case, over_reals):
    first, second = (
        compilation.checked(kernel._snapshot, ()).function for _, kernel in pair(case, 2)
    )
    assert not any(proof.holds for proof in islice(prove(first, second, over_reals), 1 + FULL))


@pytest.mark.parametrize(("case", "_"), rewrites(REAL, True)[:3])
def test_what_holds_only_over_the_reals_differs_in_bits(case, _):
    assert compare_kernels(pair(case, 1)).status == "different"
