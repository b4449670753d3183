"""Loops that carry something between iterations. The remark after each says how it must run."""

import re

import numpy as np

from tests.support import cases, draw

SCANS = cases("""
@sl.kernel(numerics="fast")
def running_total(x: In[f32, n], y: Out[f32, n]):  # grid_scan
    total = 0.0
    for i in range(n):
        total += x[i]
        y[i] = total

def keep_large(x: In[f64, n], kept: InOut[f64, n]) -> i64:  # grid_scan
    count = 0
    for i in range(n):
        if x[i] > 0.5:
            kept[count] = x[i]
            count += 1
    return count

def rows(x: In[i32, n, m], y: Out[i64, n, m], last: Out[i64, n]):  # team_scan
    for r in range(n):
        total = i64(r)
        for j in range(m):
            y[r, j] = total
            total += x[r, j]
        last[r] = total

def first_least(x: In[f64, n], found: Out[f64, 2]):  # winners
    best, at = np.inf, -1
    for i in range(n):
        if x[i] < best:
            best, at = x[i], i
    found[0], found[1] = best, at

def offsets(x: In[i64, n], y: InOut[i64, n + 1]):  # grid_scan
    for i in range(n):
        y[i + 1] = y[i] + x[i]

def in_place_backwards(y: InOut[u8, n]):  # grid_scan
    for i in range(n - 2, -1, -1):
        y[i] += y[i + 1]

def drawdown(x: In[f32, n], y: Out[f32, n], bits: InOut[u32, n]) -> bool:  # grid_scan
    top, mixed, seen = f32(-2), u32(1), False
    for i in range(3, n):
        top = max(top, x[i])
        mixed *= bits[i] | u32(1)
        seen |= x[i] == 1
        y[i], bits[i] = top, mixed + u32(seen)
    y[:3] = top
    return seen

def partition(x: In[i32, n], odd: InOut[i32, n], even: InOut[i64, n, 2]) -> int:  # grid_scan
    a, b = 0, 0
    for i, v in enumerate(x):
        if v == 0:
            continue
        if v % 2:
            odd[a] = v
            a += 1
        else:
            b += 1
            even[b - 1, 0], even[b - 1, 1] = i, a
    return a - b

def distinct(x: In[i16, n], keep: In[bool, n], y: InOut[i16, n], seen: InOut[i32, 4]):  # grid_scan
    count = 0
    for i in range(1, n):
        if keep[i] and x[i] != x[i - 1]:
            y[count] = x[i]
            count += 1
            seen[x[i] % 4] += 1

def repeated(times: In[u8, n], y: InOut[i64, 3 * n]) -> int:  # grid_scan
    at = 0
    for i in range(n):
        for k in range(times[i] % 4):
            y[at] = i + k
            at += 1
    return at

def nonzero(x: In[f32, n, m], at: InOut[i64, n * m], rank: Out[i64, n, m]) -> int:  # grid_scan
    count = 0
    for i in range(n):
        for j in range(m):
            rank[i, j] = count
            if x[i, j] > 0:
                at[count] = i - j
                count += 1
    return count

def library(x: In[f32, n + 1], z: In[i32, n], y: Out[i64, n]) -> int:  # grid_scan
    y[:] = np.cumsum(z)
    return np.argmax(x)

def checked_sum(x: In[i64, n], skip: int) -> i64:  # grid_scan
    total = i64(7)
    for i in range(max(skip, 0), n):
        total -= x[i]
    return total

def last_positive(x: In[f64, n]) -> f64:  # atomic_maximum
    last = -5.0
    for i in range(n):
        if x[i] > 0:
            last = x[i] + i
    return last

def best_of_each_row(x: In[f32, n, m], at: Out[i64, n]):  # winner
    for r in range(n):
        best, where = f32(0), -1
        for j in range(m):
            size = abs(x[r, j])
            if j != r and size > best:
                best, where = size, j
        at[r] = where

def running_least(x: In[f64, n], y: Out[f64, n]) -> int:  # grid_scan
    best, at = np.inf, -1
    for i in range(n):
        if x[i] < best:
            best, at = x[i], i
        y[i] = best
    return at

def last_greatest(x: In[i8, n]) -> int:  # winners
    best, at = i8(-128), -7
    for i in range(2, n):
        if x[i] >= best:
            best, at = x[i], i
    return at

def first_zero(x: In[f32, n], top: InOut[f32, m], start: u8):  # winners
    best = top[0] if m else f32(0)
    for i in range(start, n):
        if min(x[i], f32(0)) > best:
            best = min(x[i], f32(0))
    top[:] = best

def nearest(x: In[f32, n, 9], y: In[f32, n], found: Out[f32, 3]):  # winners
    best, label, spread = f32(np.inf), f32(-1), f32(0)
    for i in range(n):
        d, widest = f32(0), f32(0)
        for k in range(9):
            d += x[i, k] * x[i, k]
            widest = max(widest, x[i, k])
        if y[i] < 0:
            continue
        if d < best:
            best, label, spread = d, y[i], widest
    found[0], found[1], found[2] = best, label, spread

def peak(x: In[f32, n, m], found: Out[i64, 2]):  # winners
    best, row, column = f32(-np.inf), -1, -1
    for i in range(n):
        for j in range(m):
            if x[i, j] > best:
                best, row, column = x[i, j], i, j
    found[0], found[1] = row, column

def records_of_two_terms(x: In[f32, n, 2]) -> int:  # winners
    top, at = f32(0), -1
    for i in range(n):
        least = min(x[i, 0], x[i, 1])
        for k in range(2):
            if x[i, k] - least > top:
                top, at = x[i, k] - least, i + k
    return at

def least_of_each_row(x: In[f32, n, m], at: Out[i64, n]):  # winner
    for r in range(n):
        at[r] = np.argmin(x[r]) if m else -1

def sparse_rows(starts: In[Offsets[nnz], n + 1], x: In[u32, nnz], y: InOut[u32, nnz]):  # team_scan
    for r in sl.parallel(n):
        total = u32(0)
        for j in range(starts[r], starts[r + 1]):
            total ^= x[j]
            y[j] = total

def rows_in_turn(x: InOut[u32, n, m]):  # team_scan
    for r in range(1, n):
        total = u32(0)
        for j in range(m):
            total += x[r - 1, m - 1 - j]
            x[r, j] += total

def shares_of_a_row(x: In[u32, n, m], y: Out[u32, n, m]):  # team_scan
    for r in range(n):
        total = u32(0)
        for j in range(m):
            total += x[r, j]
            y[r, j] = total
        for j in range(m):
            y[r, j] = total - y[r, j]
""")

SCATTERS = cases("""
def histogram(x: In[f64, n], counts: InOut[i64, m]):  # shared<int32_t>
    for i in range(n):
        slot = int(x[i] * m)
        if 0 <= slot < m:
            counts[slot] += 1

def image(x: In[u8, n, m], w: In[u8, n, m], sums: InOut[i32, 256]):  # shared<int32_t>
    for i in range(n):
        for j in range(m):
            sums[x[i, j]] -= w[i, j]

def extremes(at: In[Index[m], n], x: In[i8, n], low: InOut[i8, m], top: InOut[i8, m]):  # shared<
    for i in range(n):
        low[at[i]] = min(x[i], low[at[i]])
        if top[at[i]] < x[i]:
            top[at[i]] = x[i]

def float_tops(at: In[Index[m], n], x: In[f32, n], top: InOut[f32, m]):  # shared<float>
    for i in range(n):
        top[at[i]] = np.maximum(top[at[i]], x[i] + f32(3))

@sl.kernel(numerics="fast")
def tops_but_nan(at: In[Index[m], n], x: In[f32, n], top: InOut[f32, m]):  # shared<float>
    for i in range(n):
        top[at[i]] = max(top[at[i]], x[i] + f32(3))

def table(a: In[Index[m], n], x: In[u16, n], t: InOut[u16, 3, m], y: Out[u16, n]):  # shared<
    for i in range(n):
        t[x[i] % 3, a[i]] -= x[i]
        y[i] = x[i] * x[i]

def marks(at: In[Index[m], n], seen: InOut[bool, m]):  # atomic_store
    for i in range(n):
        seen[at[i]] = True

def each_row(x: In[u8, n, m], bits: InOut[u64, n, 5]):  # atomic_xor
    for r in range(n):
        for j in range(m):
            bits[r, x[r, j] % 5] ^= u64(j)
""")

# Each breaks one condition, and would give a wrong answer in parallel.
IN_ORDER = cases("""
def exact_float_sum(x: In[f32, n], y: Out[f32, n]):
    total = 0.0
    for i in range(n):
        total += x[i] / 3
        y[i] = total

def forgets_at_a_nan(x: In[f32, n], y: Out[f32, n]):
    top = f32(0)
    for i in range(n):
        top = max(x[i], top)
        y[i] = top

def last_zero_wins(x: In[f32, n], y: Out[f32, n]):
    top = f32(0)
    for i in range(n):
        if x[i] >= top:
            top = x[i]
        y[i] = top

def two_operations(x: In[u32, n], y: Out[u32, n]):
    total = u32(0)
    for i in range(n):
        total += x[i]
        total ^= u32(5)
        y[i] = total

def subtracts_itself(x: In[u32, n], y: Out[u32, n]):
    total = u32(0)
    for i in range(n):
        total = x[i] - total
        y[i] = total

def starts_again(x: In[u32, n], y: Out[u32, n]):
    total = u32(0)
    for i in range(n):
        total = total + x[i] if x[i] % 7 else u32(0)
        y[i] = total

def saturates(x: In[u32, n], y: Out[u32, n]):
    total = u32(0)
    for i in range(n):
        if total < 900:
            total += x[i]
        y[i] = total

def sum_of_sums(x: In[u32, n], y: Out[u32, n]):
    a, b = u32(0), u32(0)
    for i in range(n):
        a += x[i]
        b += a
        y[i] = b

def counts_records(x: In[f32, n]) -> int:
    top, count = f32(0), 0
    for i in range(n):
        if x[i] > top:
            top = x[i]
            count += 1
    return count

def runner_up(x: In[f32, n]) -> f32:
    top, before = f32(0), f32(0)
    for i in range(n):
        if x[i] > top:
            before = top
            top = x[i]
    return before

def marks_some_records(x: In[f32, n]) -> int:
    top, at = f32(0), -1
    for i in range(n):
        if x[i] > top:
            top = x[i]
            if i % 2:
                at = 2 * i
            else:
                at -= 1
    return at

def two_branches(x: In[f32, n, 2]) -> int:
    top, at = f32(0), -1
    for i in range(n):
        if x[i, 0] > top:
            top, at = x[i, 0], i
        if x[i, 1] > top:
            top, at = x[i, 1], -i
    return at

def keeps_another_value(x: In[f32, n], y: Out[f32, n]):
    top = f32(0)
    for i in range(n):
        v = x[i]
        if v > top:
            v = v / 2
            top = v
        y[i] = top

def term_from_its_own_store(x: InOut[u32, n]):
    total = u32(0)
    for i in range(n):
        x[i] = total
        total += x[i] + u32(1)

def reads_the_last_store(x: In[u32, n], y: InOut[u32, n]):
    total = u32(0)
    for i in range(2, n):
        total += x[i]
        y[i] = total + y[i - 2]

def leaves_early(x: In[u32, n], y: InOut[u32, n]):
    total = u32(0)
    for i in range(n):
        total += x[i]
        y[i] = total
        if x[i] == 3:
            break

def overwrites_its_slot(x: In[f32, n], y: InOut[f32, n]):
    count = 0
    for i in range(n):
        y[count] = x[i]
        if x[i] > 0:
            count += 1

def skips_the_step(x: In[f32, n], y: InOut[f32, n]):
    count = 0
    for i in range(n):
        y[count] = x[i]
        if x[i] > 0:
            continue
        count += 1

def steps_back(x: In[f32, n], y: InOut[f32, n]):
    count = 0
    for i in range(n):
        y[count] = x[i]
        count += 1
        if x[i] > 0:
            count -= 1

def wider_than_its_step(x: In[f32, n], y: InOut[f32, n + 1]):
    count = 0
    for i in range(n):
        if x[i] > 0:
            y[count] = x[i]
            count += 1
            y[count] = i

def wraps_round(x: In[f32, n], y: InOut[f32, 256]):
    count = u8(0)
    for i in range(n):
        if x[i] > 0:
            y[count] = x[i]
            count += u8(1)

def in_place(x: InOut[f32, n]):
    count = 0
    for i in range(n):
        if x[i] > 0:
            x[count] = x[i]
            count += 1

def two_last_values(x: In[f32, n]) -> int:
    last = 0
    for i in range(n):
        if x[i] > 0.5:
            last = i
        elif x[i] < 0:
            last = -i
    return last

def loops_up_to_the_total(x: In[i64, n], y: InOut[i64, n]):
    total = i64(0)
    for i in range(n):
        total += x[i]
        for k in range(total // 500):
            if x[i] > k:
                y[i] = k

def float_scatter(at: In[Index[m], n], x: In[f32, n], y: InOut[f32, m]):
    for i in range(n):
        y[at[i]] += x[i] / 3

@sl.kernel(numerics="fast")
def fast_float_scatter(at: In[Index[m], n], x: In[f32, n], y: InOut[f32, m]):
    for i in range(n):
        y[at[i]] += x[i]

def exact_float_top(at: In[Index[m], n], x: In[f32, n], y: InOut[f32, m]):
    for i in range(n):
        y[at[i]] = max(y[at[i]], x[i])

def steps_of_both_signs(at: In[Index[m], n], x: In[i32, n], y: InOut[i32, m]):
    for i in range(n):
        y[at[i]] += x[i]

def up_and_down(at: In[Index[m], n], y: InOut[i32, m]):
    for i in range(n):
        y[at[i]] += 1
        y[at[n - 1 - i]] -= 1

def reads_its_target(at: In[Index[m], n], y: InOut[u32, m], rank: Out[u32, n]):
    for i in range(n):
        rank[i] = y[at[i]]
        y[at[i]] += 1

def two_marks(at: In[Index[m], n], y: InOut[u32, m]):
    for i in range(n):
        y[at[i]] = 1
        y[at[n - 1 - i]] = 2
""")


def remark(source):
    return re.search(r"# (.*)", source)[1]


def arguments_at(kernel, n, m, with_nan=False):
    """Floats are eighths and zeros of both signs, so that a sum has one value in any order."""
    sizes = {
        name: {"n": n, "m": m, "nnz": n * m}[name] for name in kernel._snapshot.signature.sizes
    }
    arguments = draw(kernel, **sizes)
    for array in arguments:
        if isinstance(array, np.ndarray) and array.dtype.kind == "f":
            array[...] = np.round(array * 8) / 8
            array.flat[array.size // 2 : (array.size // 2 + 1) * with_nan] = np.nan
    return arguments
