"""Slices, broadcasting and reductions mean what NumPy means."""

import itertools
import random

import numpy as np
import pytest

import sureloop as sl
from sureloop.frontend.translate import translate
from sureloop.ir import walk
from tests.support import assert_agrees, cases, draw, kernel_from, marks
from tests.support.agreement import assert_same, run_interpreter
from tests.support.verdicts import open_facts

SIZES = [(0, 0), (1, 1), (0, 2), (3, 0), (2, 2), (2, 5), (37, 3)]

# These need no temporary array and no guard.
IN_PLACE = """
def stencil(b: In[f64, n, m], a: InOut[f64, n, m]):
    a[1:-1, 1:-1] = 0.25 * (b[:-2, 1:-1] + b[2:, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:])

def updates(steps: int, b: In[f32, n], a: InOut[f32, n]):
    for t in range(steps):
        a += b
        a[:] = a * 2
        a[::-1] -= np.abs(b) ** 0.5
        a[1:] /= 3

def broadcasts(x: In[f32, n], y: In[i16, m], out: Out[f32, n, m], t: Out[f64, m, 1, n]):
    out[...] = np.where(x[:, None] > 0, x[:, np.newaxis] * y, -1)
    t[:] = out.T[:, None] + np.arange(n)

def elimination(a: InOut[f64, n, n]):
    for k in range(n):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]

def rows_apart(a: InOut[f64, n, m]):
    for i in range(1, n):
        row = a[i]
        row += a[i - 1, ::-1]

def interleaved(a: InOut[f64, 2 * n], b: InOut[f64, 2 * n]):
    a[::2] = a[1::2]
    b[:n] = b[n:] + b[0:1].size

def doubled(v):
    return v + v
def through_a_function(b: In[f64, n + 2], a: InOut[f64, n + 2]):
    a[1:-1] = doubled(b[2:])

@sl.kernel
def add_into(x: In[f64, n], y: InOut[f64, n]):
    y += x
def views_to_a_kernel(a: InOut[f64, 2 * n], b: InOut[f64, m, m]):
    add_into(a[:n], a[n:][::-1])
    add_into(a[::2], a[1::2])
    for i in range(1, m):
        add_into(b[:, 0], b[:, i])

def gathers(at: In[Index[m], n], a: In[f64, m, m], y: Out[f64, n], z: Out[f64, m, n]):
    y[:] = a[at, at[::-1]]
    z[:] = a[:, at] + a[at].T

def masks(x: In[f64, n], y: Out[bool, n], z: Out[i32, n]):
    y[:] = (x > 0) & ~(x > 0.5) | np.isnan(x)
    z.fill(3)
    z[y.size // 2 :] = y[n // 2 :].astype(i32)
"""

WITH_TEMPORARIES = """
def shifts(a: InOut[i32, n], b: InOut[i32, n]):
    a[1:] = a[:-1]
    b[:-1] += b[1:]
    a[2:] = a[:-2]
    a[:] = a[::-1]
    b[:] = np.roll(b, 1) + 2 * np.roll(b, -1) + np.roll(a, 5) + np.flip(a)

def beside_an_empty_sum(a: InOut[f64, n], b: In[f64, n, 0]):
    a[:] = a[::-1] + b.sum(axis=1)

def transposes_itself(a: InOut[f64, n, n]):
    a += a.T
    a -= a[:1]
    a[:] = np.swapaxes(a, 0, -1) * a.transpose(1, 0)

def scalars_are_read_first(a: InOut[f64, n + 1]):
    a /= a[0]
    a[:] = a - a[-1]

def names_keep_values(x: InOut[f64, n], y: Out[f64, n]):
    twice, same, copy = x * 2, x[:], x.copy()
    x += 1
    y[:] = twice + same + copy + np.zeros_like(x) + np.full(n, 2) + np.ones_like(x, f32)

def bump(v):
    v += 1
    return 1.0
def read_before_a_call(x: InOut[f64, n], y: Out[f64, n]):
    y[:] = x * 2 + bump(x)
    y += x + bump(x)

def swaps_rows(a: InOut[f64, n + 2, m]):
    a[0], a[1] = a[1].copy(), a[0].copy()
    a[0], a[-1] = a[-1], a[0]

def names_given_new_arrays(steps: int, x0: In[f64, n], y: Out[f64, n]):
    x, v = x0.copy(), np.zeros(n)
    for t in range(steps + 5):
        v = v - 0.1 * x
        x = x[::-1] + 0.1 * v
        if t == 2:
            v = np.ones(n)
    old = x[::-1]
    x = x * 2
    y[:] = x + v + old

def a_name_used_again(a: InOut[f64, n, m], y: InOut[f64, m]):
    t = y * 2
    y += t
    for i in sl.parallel(n):
        t = a[i] + y
        a[i] = t * t

def masks_and_scatters(at: In[Index[n + 1], m], a: InOut[f64, n + 1], b: InOut[i32, n + 1, 2]):
    a[a < 0] = a[0]
    a[a[::-1] > 0.5] -= 1
    b[a > 0] = 7
    b[b != 0] //= 2
    a[at] += a[at[::-1]]
    b[at, 1] = np.arange(m)
    order = np.zeros(2, int)
    order[order] = 1
    b[0] += order

def joins(a: In[f32, n, m], k: In[i8, n, 2], y: Out[f64, n, m + 2], z: Out[f32, n, 2, m]):
    y[:] = np.concatenate([a.cumsum(axis=0), np.cumsum(k, 1)], axis=-1) + np.finfo(a.dtype).eps
    np.asarray(z)[:] = np.stack((a, -a), axis=1) + np.iinfo(u8).max

def scalar_functions(x: In[f32, n], k: In[u8, n], y: Out[f64, n, 5]):
    y[:, 0], y[:, 1] = np.radians(x) + np.rad2deg(x), np.fmax(np.sqrt(x), -1) + np.fmin(x, np.nan)
    y[:, 2] = np.round(x * 5) + np.sqrt(k)
    for i in range(n):
        y[i, 3:] = math.radians(x[i]) + math.degrees(i), round(math.log(8, 2) + math.hypot(1, 2, 2))

def small_vectors(p: In[f64, n, 3], q: Out[f64, n, 3]):
    for i in range(n):
        x, y, z = p[i]
        axis = np.array([y, -x, 1])
        q[i] = np.cross(axis, p[i]) + (1, 2, 3) + np.outer(axis, p[i])[1] + np.eye(3)[2]
        q[i, :2] += z, x
        if i in (0, 2) and q.shape[1:] == (3,):
            q[i] = q[i, [2, 0, 1]].clip(None, 2)
"""

REORDERED = """
def products(a: In[f64, n, m], b: In[f64, m, n], x: In[f64, m], c: Out[f64, n, n], y: Out[f64, n]):
    c[:] = a @ b + 1
    y[:] = a @ x + np.dot(x, b) + x.dot(x) + (c @ a) @ (x * 2)
    c @= c
    y[:] = c @ y

def batches(a: In[f32, 2, n, m], b: In[f32, m, n], c: Out[f32, 2, n, n]):
    c[:] = np.matmul(a, b) - np.trace(b @ a[0])

def totals(a: In[f64, n, m], y: Out[f64, n], z: Out[f64, m]) -> f64:
    y[:] = a.sum(axis=1) + np.linalg.norm(a, axis=-1)
    z[:] = np.prod(a, 0)
    return np.sum(a * a) + a.any() + np.all(a > -0.9) + np.count_nonzero(a > 0)

def softmax(a: In[f32, n, m + 1], y: Out[f32, n, m + 1]):
    e = np.exp(a - a.max(axis=1, keepdims=True))
    y[:] = e / e.sum(axis=1)[:, None]

def statistics(a: In[i16, n + 1, m + 1], y: Out[f64, m + 1], at: Out[i64, n + 1]) -> i64:
    y[:] = a.mean(axis=0) + a.std(axis=0) + np.var(a) + np.min(a, axis=(0,))
    at[:] = a.argmax(axis=1)
    return np.argmin(a) + a.sum() + a[0, np.argmax(a[0])]

def sparse_rows(ptr: In[Offsets[m], n + 1], v: In[f64, m], y: Out[f64, n]):
    for r in range(n):
        y[r] = v[ptr[r] : ptr[r + 1]].sum()
"""


def agree(kernel, tolerance=None):
    for seed, lengths in enumerate(SIZES):
        sizes = dict(zip(kernel._snapshot.signature.sizes, lengths, strict=False))
        if kernel.__name__ != "gathers" or sizes["m"] or not sizes["n"]:
            assert_agrees(kernel, *draw(kernel, seed, **sizes), tolerance=tolerance)


def temporaries(kernel):
    return [a.name for a in walk.declared_arrays(translate(kernel._snapshot).body) if a.shape]


@pytest.mark.parametrize("source", cases(IN_PLACE))
def test_in_place(source):
    kernel = kernel_from(source)
    assert not temporaries(kernel)
    assert not open_facts(kernel)
    agree(kernel)


@pytest.mark.parametrize("source", cases(WITH_TEMPORARIES))
def test_with_temporaries(source):
    agree(kernel_from(source))


@pytest.mark.parametrize("source", cases(REORDERED))
def test_reordered(source):
    agree(kernel_from(source), tolerance=1e-4 if "f32" in source else 1e-10)


MARKS_A_SLICE = """
def mark(a: int, b: int, c: int, y: Out[i64, n]) -> int:
    y[:] = -1
    part = y[{}]
    for i in range(len(part)):
        part[i] = i
    return len(part)
"""


def test_constant_bounds_wrap_and_clamp():
    bounds = ["", 0, 2, -1, -3, 2**62]
    for parts in itertools.product(bounds, bounds, ["", 2, -1, -3]):
        kernel = kernel_from(MARKS_A_SLICE.format(":".join(map(str, parts))))
        for n in range(6):
            found = run_interpreter(kernel, 0, 0, 0, n=n)
            assert_same(found, kernel.reference(0, 0, 0, n=n), f"{parts} of {n}")


@pytest.mark.parametrize("text", ["a:b:c", "a::c", "a:b", "a:b:-2"])
def test_computed_bounds_wrap_and_clamp(text):
    kernel = kernel_from(MARKS_A_SLICE.format(text))
    bounds = [-(2**63), -6, -2, -1, 0, 1, 4, 5, 2**63 - 1]
    for a, b, c, n in itertools.product(bounds, bounds, [-(2**63), -2, 1, 3, 2**63 - 1], [0, 5]):
        assert_same(kernel(a, b, c, n=n), kernel.reference(a, b, c, n=n), f"{a, b, c} of {n}")
    if "c" in text:
        with pytest.raises(sl.GuardError, match="step"):
            kernel(0, 1, 0, n=3)


def test_random_stores_to_overlapping_slices():
    """Whether a temporary is needed is decided once, for all sizes and iterations."""
    generator = random.Random(0)
    starts = ["0", "1", "2", "i", "i + 1", "n", "n + i", "2 * i"]

    def window(count):
        start, step = generator.choice(starts), generator.choice([1, 1, 2, 3])
        row, order = generator.choice(["0", "1", "i", "i + 1", "-1"]), generator.choice([1, 1, -1])
        cut = f"{start} : {start} + {step} * ({count}) : {step}"
        return generator.choice([f"a[{row}, {cut}]", f"a[{cut}, {row}]"]) + f"[::{order}]"

    spared = 0
    for _ in range(80):
        count = generator.choice(["2", "n", "i", "n - i"])
        line = f"{window(count)} {generator.choice(['=', '+='])} {window(count)} - {window(count)}"
        kernel = kernel_from(f"""
            def f(a: InOut[f64, 5 * n + 6, 5 * n + 6]):
                for i in range(n):
                    {line}
        """)
        spared += not temporaries(kernel)
        for n in (1, 2, 4):
            (found,), (expected,) = draw(kernel, n=n), draw(kernel, n=n)
            run_interpreter(kernel, found)
            kernel.reference(expected)
            assert_same(found, expected, line)
    assert 0 < spared < 80


def test_a_nan_wins_an_extreme():
    kernel = kernel_from("""
        def f(x: In[f64, n + 1], y: Out[f64, 4]):
            y[:] = x.min(), x.max(), x.argmin(), x.argmax()
    """)
    for x in ([1, np.nan, 3, np.nan], [np.inf] * 3, [-np.inf] * 2, [*range(70), np.nan, 99]):
        assert_agrees(kernel, np.array(x, float))


REFUSED = """
def other_lengths(x: In[f64, n], y: InOut[f64, m]):
    y += x  # error: shape-mismatch

def off_by_one(x: In[f64, n], y: InOut[f64, n]):
    y[1:] = x[:-2]  # error: shape-mismatch

def inner_lengths(a: In[f64, n, m], y: Out[f64, n]):
    y[:] = a @ a[:, 0:0].sum(axis=1)  # error: shape-mismatch

def edges_unwritten(x: In[f64, n], y: Out[f64, n]):  # error: uninitialised
    y[1:-1] = x[2:]

def beyond_a_slice(x: In[f64, n + 3]) -> f64:
    return x[:2][2]  # error: out-of-bounds

def beyond_a_new_axis(x: In[f64, n + 1]) -> f64:
    return x[None][1, 0]  # error: out-of-bounds

def floats_into_integers(x: InOut[i64, n]):
    x /= 2  # error: wrong-type

def slice_of_an_input(x: In[f64, n]):
    x[1:] += 1  # error: read-only

@sl.kernel
def copy(x: In[f64, n], y: Out[f64, n]):
    y[:] = x
def overlapping_slices(a: InOut[f64, n + 1]):
    copy(a[1:], a[:-1])  # error: overlapping-arguments

def chooses_for_each_item(y: In[f64, n], z: InOut[f64, n]):
    z[:] = np.array([(y if v > 0 else z[1:]).sum() for v in y])  # error: varying-name

def racing_slices(a: InOut[f64, n + 1]):
    for i in sl.parallel(n):
        a[i : i + 2] += 1  # error: race
"""


@pytest.mark.parametrize("source", cases(REFUSED))
def test_refused(source):
    diagnostics = kernel_from(source).check().diagnostics()
    assert {(d.position.line, "error", d.code) for d in diagnostics} == marks(source)


def test_a_temporary_whose_length_is_read_in_the_loop():
    source = """
    def marks(length: In[Index[9], n], y: Out[f64, n]):
        for i in range(n):
            ones = np.zeros(length[i] + 1)
            ones[length[i]] = 1
            y[i] = ones[0] + length[i]
    """
    agree(kernel_from(source))
