"""`reshape`, `out=` and choices between arrays: views and copies are those that NumPy makes."""

import pytest

from tests.support import assert_agrees, cases, draw, kernel_from, refusal_codes
from tests.support.verdicts import assert_strides_do_not_matter

AGREE = """
def splits_an_axis(a: In[f64, n, m], flat: InOut[f64, n * m], b: Out[f64, m, n]):
    grid = flat[::-1].reshape(n, m)
    grid += a
    grid[1:] = grid[:-1]
    b[:] = np.reshape(a, (m, n)) + a.T.ravel().reshape((m, n))

def temporaries(a: In[c64, n, m], b: Out[c64, 2 * n * m]):
    work = np.zeros((n, 2, m), c64)
    flat = work.ravel()
    work[:, 0] = a
    flat[:] = flat[::-1] + flat
    copy = work.flatten()
    work[...] = 0
    b[:] = copy + flat

def fills_in_a_length(a: InOut[f32, n, 6], b: Out[f32, 2 * n, 3], s: In[f32]):
    b[:] = (a + 1).reshape(-1, 3) + s.reshape(1, 1)
    a[:] = a.T.copy().reshape(-1).reshape(n, 2, 3).reshape(n, 6)

def outputs(x: In[f32, n], a: InOut[f32, n, n], y: InOut[f64, n], up: Out[bool, n]):
    np.add(y[1:], y[:-1], out=y[1:])
    y[:] = y * 2 + np.multiply(x, 3, out=y) + np.sqrt(x * x, out=None)
    np.negative(1.0, out=a[:1])[:] *= x
    np.less(x, y, out=up)
    np.maximum(a, a.T, out=a)

def chooses(k: int, x: In[f64, n], z: In[f64, n], y: Out[f64, n]):
    either = x if k > 0 else z[::-1]
    new = x + z if k > 1 else np.ones(n) if k < 0 else y.size * either
    new[:1] = 7
    y[:] = either * new + (either if k else x)

def evaluates_one_side(at: In[i64, n], x: In[f64, n], y: Out[f64, n]):
    y[:] = x[at] if all(0 <= i < n for i in at) else -x
"""


@pytest.mark.parametrize("source", cases(AGREE))
def test_agrees(source):
    kernel = kernel_from(source)
    for seed, lengths in enumerate([(0, 0), (1, 1), (0, 2), (3, 0), (2, 5), (3, 3), (19, 3)]):
        sizes = dict(zip(kernel._snapshot.signature.sizes, lengths, strict=False))
        assert_agrees(kernel, *draw(kernel, seed, **sizes))


def test_strides_do_not_matter():
    kernel = kernel_from(cases(AGREE)[0].values[0])
    assert_strides_do_not_matter(kernel, draw(kernel, n=3, m=5))


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("x.reshape(m, 2)", "shape-mismatch"),
        ("x.reshape(-1, 2)", "shape-mismatch"),
        ("x.reshape(-2, -1)", "negative-shape"),
        ("x.reshape(-1, -1)", "wrong-rank"),
        ("a.reshape(4)[0] = 1; a.T.ravel()[0] = 1", "unsupported"),
        ("t = a[0].ravel(); a[0] = 1; t[0]", "unsupported"),
        ("t = np.zeros((n, 2)); t.T.ravel()[:] = 1; t.sum()", "unsupported"),
        ("t = a + 1; u = t.ravel(); t += 1; u.sum()", "unsupported"),
        ("np.broadcast_to(a, (4, 2))[0] = 1", "read-only"),
        ("x.ravel()[:] = 0", "read-only"),
        ("np.exp(x, out=x)", "read-only"),
        ("np.exp(x, out=a[0])", "shape-mismatch"),
        ("np.exp(x, out=np.empty(n, i64))", "wrong-type"),
        ("np.exp(x, out=x + 1)", "bad-call"),
        ("t = x if m else x + 1; t[:] = 0", "read-only"),
        ("(x if m else x + 1)[:] = 0", "read-only"),
        ("np.exp(a, out=a) + (a if m else a[::-1])[0]", "varying-name"),
        ("t = np.zeros(6); g(t.reshape(3, 2)[::-1], t[5:])", "overlapping-arguments"),
        ("t = np.zeros(7); g(t[1:].reshape(3, 2), t[6:])", "overlapping-arguments"),
    ],
)
def test_refused(statement, code):
    callee = "@sl.kernel\ndef g(p: InOut[f64, 3, 2], q: In[f64, 1]): pass\n"
    source = f"{callee}def f(x: In[f64, n], a: InOut[f64, 4, 1], z: In[f64, m]): {statement}"
    assert refusal_codes(kernel_from(source)) == [code]
