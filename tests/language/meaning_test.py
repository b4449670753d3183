"""Small kernels mean what Python means, in the interpreter and in native code."""

import numpy as np
import pytest

from tests.support import assert_agrees, cases, draw, kernel_from

SIZES = [(0, 0), (1, 1), (0, 2), (3, 0), (2, 5), (37, 3)]
SPECIAL = [np.nan, np.inf, -np.inf, -0.0, 0.0]

NUMBERS = """
def weak_scalars_give_way(a: float, k: int, x: In[f32, n], y: Out[f64, n]):
    for i in range(n):
        y[i] = (x[i] * 0.1 + a) / 3 - k * x[i] + i

def strong_scalars_widen(a: f64, k: i32, x: In[f32, n], y: Out[f64, n, 3]):
    for i in range(n):
        y[i, 0], y[i, 1], y[i, 2] = x[i] * a, x[i] * k, math.sqrt(abs(x[i])) * x[i]

def division_rounds_down(x: In[i32, n], k: int, y: Out[i64, n, 6]):
    for i in range(n):
        y[i, 0], y[i, 1] = x[i] // 4, x[i] % 4
        y[i, 2], y[i, 3] = divmod(k - i, -3)
        y[i, 4], y[i, 5] = divmod(i - 9, x[i]) if x[i] else (0, 0)

def floats_divide_as_numpy_does(x: In[f64, n], z: In[f64, n], y: Out[f64, n, 3]):
    for i in range(n):
        y[i, 0], y[i, 1], y[i, 2] = x[i] // z[i], x[i] % z[i], x[i] / z[i]

def unsigned_wraps(x: In[u8, n], y: Out[u64, n]):
    state = u64(14695981039346656037)
    for i in range(n):
        state = (state ^ (x[i] - 3)) * 1099511628211
        y[i] = state >> 7 | state << 57

@sl.kernel(overflow="wrap")
def signed_wraps_if_asked(x: In[i32, n], y: Out[i32, n]):
    for i in range(n):
        y[i] = x[i] * 2000000011 + 2147483647
        if y[i] + 2147483647 < y[i]:
            y[i] = -y[i]

def casts_wrap_and_truncate(x: In[i64, n], y: Out[i64, n, 4]):
    for i in range(n):
        y[i, 0], y[i, 1] = u8(x[i] * 99), i8(x[i] * 99)
        y[i, 2], y[i, 3] = x[i] / 2, round(x[i] / 2)

def mixed_signs_compare_by_value(x: In[i64, n], z: In[u64, n], y: Out[bool, n, 3]):
    for i in range(n):
        y[i, 0], y[i, 1], y[i, 2] = x[i] < z[i] - 3, z[i] > -1, -2 <= x[i] < z[i] != 4

def extremes_with_nan(x: In[f64, n], z: In[f64, n], y: Out[f64, n, 4]):
    for i in range(n):
        y[i, 0], y[i, 1] = min(x[i], z[i]), max(x[i], 0.5, z[i])
        y[i, 2], y[i, 3] = np.minimum(x[i], 0.25), np.clip(z[i], -0.5, 0.5)

def running_extremes_with_nan(x: In[f64, n], y: Out[f64, 3]):
    a, b, c = -np.inf, -np.inf, np.inf
    for i in range(n):
        a, b, c = max(a, x[i]), max(x[i], b), np.minimum(c, x[i] + 3)
    y[0], y[1], y[2] = a, b, c

def and_or_give_an_operand(x: In[f64, n], z: In[f64, n], y: Out[f64, n, 3]):
    for i in range(n):
        y[i, 0], y[i, 1], y[i, 2] = x[i] and z[i], x[i] or z[i], not x[i] >= z[i]

def bools_count(x: In[f64, n], flag: In[bool, n]) -> int:
    return sum(x[i] > 0 for i in range(n)) + sum(flag[i] + flag[i] for i in range(n)) + True

def a_variable_changes_type(x: In[f32, n], y: Out[f64, n]):
    for i in range(n):
        v = i
        v = v / 3
        v = v * x[i]
        y[i] = v

def sums_run_left_to_right(x: In[f32, n, m]) -> f32:
    return sum(x[i, j] * 1e6 for i in range(n) for j in range(m) if abs(x[i, j]) < 2)
"""

CONTROL = """
def stepped_ranges(k: int, y: InOut[i64, n]):
    for i in range(n - 1, -1, -3):
        y[i] += i
    for i in reversed(range(1, n, 4)):
        y[i] = y[i - 1] * 2
    for count, i in enumerate(range(k, -7, -2), 1):
        if n:
            y[0] += count * i

def steps_known_at_run_time(x: In[i64, n], y: Out[i64, n]):
    for i in range(n):
        y[i] = 0
        for j in range(2, 3 * x[i], x[i] or 1):
            y[i] = 2 * y[i] + j

def loop_variables_outlive_the_loop(y: Out[i64, 3]):
    i = j = k = -5
    for i in range(n):
        for j in range(i, m, 2):
            pass
    for k in range(n):
        if k == 2:
            break
    y[0], y[1], y[2] = i, j, k

def bounds_are_read_once(y: InOut[i64, n]) -> int:
    stop = n
    for i in range(stop):
        stop -= 1
        y[i] = i
        i += 7
    return stop

def negative_literals(a: InOut[f64, n + 2, m + 1]):
    a[-1, -1], a[-2, 0] = a[0, -1], a[-1][0]

def a_loop_reads_its_own_stores(x: InOut[f64, n + 1]):
    for i, v in enumerate(x):
        if i < n:
            x[i + 1] = v * 0.5 + x[i + 1]
        x[i] = 1.0
        x[i] += v

def tuples_are_read_before_they_are_stored(x: InOut[i64, n + 2]):
    i = 0
    i, x[i] = 1, 9
    x[0], x[1] = x[1], x[0]
    a = b = x[0] = x[0] + 1
    pair = (a, x[1])
    for t in range(3):
        pair = (pair[1], pair[0] + pair[1] + b)
    x[-1] = pair[0]

def else_after_a_loop(x: In[i64, n, m], y: Out[i64, n]):
    for i in range(n):
        for j in range(m):
            if x[i, j] < 0:
                continue
            if x[i, j] > 2:
                y[i] = j
                break
        else:
            y[i] = -1

def while_loops(x: In[i64, n], y: Out[i64, n]):
    for i in range(n):
        v, steps = abs(x[i]) + 1, 0
        while v != 1:
            v = v // 2 if v % 2 == 0 else 3 * v + 1
            steps += 1
            if steps > 6:
                break
        else:
            steps = -steps
        y[i] = steps

def early_return(x: In[i64, n, m]) -> int:
    for i, row in enumerate(x):
        for v in row:
            if v == 3:
                return i
    return -1

def a_value_from_the_last_iteration(x: In[f64, n], y: Out[f64, n]):
    for i in range(n):
        if i == 0:
            y[i] = 0
        else:
            y[i] = x[i] - previous
        previous = x[i]

def generators_keep_their_names(x: In[i64, n + 1], y: Out[i64, 5]):
    i = 40
    y[0] = max(x[i] for i in range(n + 1)) - min(x)
    y[1] = any(x[i] == x[j] + 9 for i in range(n) for j in range(i))
    y[2] = all(v > -5 for v in x)
    y[3] = sum(sum(i * j for j in range(i)) for i in range(n))
    y[4] = i

def zip_stops_at_the_shortest(x: In[f64, n], z: In[f64, m], y: InOut[f64, n]):
    for i, (a, b) in enumerate(zip(x, reversed(z))):
        y[i] = a - b

def views_and_temporaries(a: In[f64, n, m], y: Out[f64, m, n]):
    t = np.zeros_like(a)
    alias = t
    for i in range(n):
        row, fresh = alias[i], np.ones(m)
        for j in range(m):
            fresh[j] += a.T[j, i]
            row[j] += fresh[j]
    for j in range(y.shape[0]):
        for i in range(len(t)):
            y[j][i] = t[i, j]

def a_view_keeps_its_row(pick: InOut[Index[2], 1], a: InOut[f64, 2, n]):
    row = a[pick[0]]
    pick[0] = 1 - pick[0]
    for j in range(n):
        row[j] = a[pick[0], j]

WEIGHTS, STEPS = np.array([0.25, 0.5, 0.25], f32), ((0, 1), (2, -1))
def globals_are_constants(x: In[f32, n + 2], y: Out[f32, n]):
    for i in range(n):
        y[i] = sum(WEIGHTS[k] * x[i + k] for k in range(len(WEIGHTS)))
        for offset, sign in STEPS:
            y[i] += sign * x[i + offset]

from collections import namedtuple
GRID = namedtuple("Grid", "step count")(0.5, 2)
def spellings_of_constants(x: In[f64, n], z: In[f64, m], y: Out[f64, 4]):
    t = np.full(1, 0.1, "float32")
    y[0], y[1] = t[0] + GRID.step * GRID[1], float("-inf")
    y[2], y[3] = x.shape == z.shape, x.shape != (n, 1)

def narrow_scalars_in_bounds(k: i8, y: InOut[i64, n]):
    for i in range(max(int(k) // 2, 0), n):
        y[i] += 1

def no_axes(s: InOut[f64], x: In[f64, n]):
    for i in range(n):
        s[()] += x[i]

def reductions_in_parallel(x: In[i64, n], y: Out[i64, 2]):
    count, top = 7, i64(-9)
    for i in sl.parallel(n):
        if x[i] > 0:
            count += 1
        top = max(top, x[i])
    y[0], y[1] = count, top

def names_that_cxx_reserves(new: In[f64, n], ctx: f64, größe: Out[f64, n]):
    for auto in range(n):
        NULL = sl_ = new[auto] * ctx
        größe[auto] = NULL + sl_
"""

CALLS = """
def bump(x):
    x[0] += 1
    return x[0]
def operands_are_read_in_order(x: InOut[i64, 1], y: Out[i64, 4]):
    y[0] = x[0] - bump(x) * x[0]
    x[0] += bump(x)
    y[1] = x[0] if x[0] > 0 and bump(x) > 2 else bump(x) - x[0]
    y[2], y[3] = x[0], bump(x)

def copy_down(source, target):
    for i in range(1, len(source)):
        target[i] = source[i - 1]
def plain_functions_may_alias(x: InOut[f64, n]):
    copy_down(x, x)

def before(x, i):
    return x[i - 1]
def indices_wrap_without_annotations(x: In[f64, n], y: Out[f64, n]):
    for i in range(n):
        y[i] = before(x, i)

def split(v, scale=2, *, shift=1):
    if v < 0:
        return -v, shift
    v *= scale
    return v, 0
def parameters_are_copies(x: In[i64, n], y: Out[i64, n]):
    for i in range(n):
        v = x[i]
        a, b = split(v, shift=5)
        y[i] = a + b + v + split(i)[0]

@sl.kernel
def dot(x: In[f64, n], y: In[f64, n]) -> float:
    return sum(x[i] * y[i] for i in range(n))
@sl.kernel
def scaled(x: In[f64, n], y: Out[f64, n], by: f32 = 0.1):
    for i in range(n):
        y[i] = x[i] * by
def kernels_call_kernels(a: InOut[f64, n + 1, m], y: Out[f64, n]):
    for i in range(n):
        scaled(a[i], a[i + 1], by=0.3)
        y[i] = dot(a[i], a[i]) - dot(scaled(a[i]), a[0])

@sl.kernel
def first_positive(x: In[i64, n]) -> int:
    for i in range(n):
        if x[i] > 0:
            return i
    return n
def a_callee_returns_early(a: In[i64, n, m], y: Out[i64, m]):
    for j in range(m):
        y[j] = first_positive(a.T[j])
"""


@pytest.mark.parametrize("source", cases(NUMBERS) + cases(CONTROL) + cases(CALLS))
@pytest.mark.one_in(2)
def test_agrees_with_python(source):
    kernel = kernel_from(source)
    signature = kernel._snapshot.signature
    for seed, (n, m) in enumerate(SIZES + SIZES[-2:]):
        sizes = {"n": n, "m": m}
        arguments = draw(kernel, seed, **sizes)
        generator = np.random.default_rng(seed)
        for array in arguments if seed >= len(SIZES) else ():
            if isinstance(array, np.ndarray) and array.dtype.kind == "f":
                chosen = generator.random(array.shape) < 0.3
                array[chosen] = generator.choice(SPECIAL, chosen.sum())
        assert_agrees(kernel, *arguments, **{name: sizes[name] for name in signature.free_sizes})
