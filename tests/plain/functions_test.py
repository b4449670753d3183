"""Each of NumPy's functions gives NumPy's types, shapes and values."""

import ast
import os
import re

import numpy as np
import pytest
import scipy.special

from tests.plain.comparing import assert_as_numpy
from tests.support import kernel_from

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
random = np.random.default_rng(1).random
VALUES = {
    "x": random(7) - 0.3,
    "y": random(7),
    "k": random(3),
    "a": random((4, 6)) - 0.3,
    "b": random((6, 5)),
    "s": random((4, 4)) + 2 * np.eye(4),
    "t": random((2, 4, 6)),
    "i": np.array([3, 0, -1, 3]),
    "c": np.array([1, 0, 2, 1, 1, 4, 0]),
    "z": random((4, 4)) + 1j * random((4, 4)) + np.eye(4),
    "f": random((3, 8)).astype(np.float32),
    "n": 2,
}

# Each paragraph has some statements, and what to return.
CASES = """
=> x[x > 0], x[x > 0].sum(), a[a > 0].mean(), a[a[:, 0] > 0], a[:, a[0] > 0].max(0)

m = x > 0; x[m] = y[m] * 2 + x[m]; x[~m] += 1
=> x

x[x > 0] = x[x > 0] ** (-1.5); a[a[:, 0] > 0] = a[0]; x[x > 1] = np.arange((x > 1).sum())
=> x

=> np.nonzero(a > 0), np.where(x > 0)[0], np.argwhere(a > 0.4), np.flatnonzero(a > 0.1),
   a[np.nonzero(a > 0.2)]

=> a[i], a[i, i], a[:, [0, 2]], a[i[:, None], i], np.take(a, i, 1), x.take(i)

np.add.at(x, i, 1.0); np.add.at(a, (i, i), x[:4]); x[i] += 1
=> x

=> np.einsum('ij,jk->ik', a, b), np.einsum('ii', s), np.einsum('bij,ij->b', t, a),
   np.einsum('...j,jk', t, b), np.einsum('ij,jk,k->i', a, b, b[0], optimize=True),
   np.einsum('ii->i', s) * 1

=> np.tensordot(t, b, 1), np.tensordot(t, a, axes=([1, 2], [0, 1])), np.inner(a, a),
   np.dot(a, np.stack([b, b])), np.kron(s, a), np.outer(a, x), np.vdot(z, z)

=> np.add.outer(x, k), np.maximum.accumulate(x), np.add.reduce(a), np.cumsum(a), a.cumsum(0),
   np.cumprod(a, 1), np.minimum.outer(a, k)

=> np.triu(a, 1), np.tril(s), np.eye(3, 4, k=1), np.tri(3), np.diag(x), np.diag(x, -1),
   np.diag(a) + 0, np.trace(s), a.diagonal(1) * 1

np.fill_diagonal(s, 0); np.fill_diagonal(a, k)
=> s

=> np.vstack((x, y)), np.hstack([x, k, 1.0]), np.column_stack((x, y)), np.dstack((a, a)),
   np.stack((a, a), -1), np.append(x, 3), np.concatenate((a, x), None)

=> np.pad(x, 2), np.pad(a, ((1, 2), (0, 3)), constant_values=5), np.pad(a, 1, mode='edge')

=> np.pad(a, n, 'wrap'), np.pad(k, 5, 'reflect'), np.pad(k, (4, 1), 'symmetric')

=> np.tile(x, 2), np.tile(a, (2, 1, 3)), np.repeat(x, n), a.repeat(2, axis=1), np.repeat(x, c),
   np.repeat(a, 2)

=> np.meshgrid(x, k), np.meshgrid(x, k, indexing='ij', sparse=True), np.mgrid[0:n, 1:4],
   np.ogrid[:n, :3], np.indices((n, 3))

=> np.linspace(0, 1, n + 3), np.linspace(x[0], 2, 5, endpoint=False), np.arange(0, 1, 0.1),
   np.arange(n, 9, 3), np.linspace(0, 9, 4, retstep=True)

=> np.expand_dims(x, 0) * 1, np.squeeze(a[:1]) + 0, np.moveaxis(t, 0, -1) * 1,
   np.broadcast_to(x, (3, 7)) + 0, win(x, 3).sum(1), win(a, (2, 2)).max((2, 3))

=> np.diff(x), np.diff(a, 2, axis=0), np.gradient(a), np.gradient(x, 0.5), np.trapezoid(y, x),
   np.polyval(k, x)

=> a.var(), a.std(0, ddof=1), f.var(1, keepdims=True), np.var(z), np.std(c), np.ptp(a, 1),
   np.average(a, 1, a[0] + 1), np.nanmean(a, 0), np.nanmax(a), np.nansum(f)

=> np.linalg.norm(a), np.linalg.norm(x, 1), np.linalg.norm(a, np.inf, 1), np.linalg.norm(x, 3),
   np.linalg.norm(a, 'fro'), np.linalg.norm(a, axis=0, keepdims=True), np.linalg.norm(x, 2)

=> np.isclose(x, y), np.allclose(x, x), np.array_equal(x, y), np.nan_to_num(x / c), np.sinc(x),
   np.round(x, 2), np.clip(x, 0, None), x.clip(max=0.2)

=> np.bincount(c), np.bincount(c, x, 8), np.histogram(x, 4),
   np.histogram(x, 3, (0, 1), weights=y), np.histogram(a, [0, 0.1, 0.5, 1])

=> np.searchsorted(np.cumsum(y), x * 3), np.interp(x * 3, np.cumsum(y), x),
   np.digitize(x, [0, 0.2]), np.interp(0.5, [0, 1], [2, 4])

=> np.convolve(x, k), np.convolve(x, x[:4], 'same'), np.convolve(k, x, 'valid'),
   np.correlate(x, k), np.correlate(x[:4], x, 'same'), np.correlate(k, x, 'full')

=> np.cov(a), np.corrcoef(a), np.cov(x), np.cross(k, k[::-1]), np.cross(a[:, :3], k)

=> np.linalg.solve(s, a), np.linalg.det(s), np.linalg.cholesky(s @ s.T)

=> np.linalg.inv(z), np.linalg.solve(s, x[:4])

=> a.reshape(2, 2, 6) + 0, a.reshape(-1) * 1, t.reshape(len(t), -1) @ np.ones(24),
   a.T.ravel() + 0, t.reshape(2, n, 2, 3, n).max((2, 4)), (a * 2).flatten(), x.reshape(-1, 1) * 1

v = a.ravel(); v[3] = 9
=> a.reshape(3, 8)

=> np.roll(a, 1), np.roll(a, (1, -2), (0, 1)), np.roll(x, n), np.roll(x, c[2]), np.flipud(a) * 1,
   np.split(a, 2, 1), np.split(x, [2, 5])

=> np.array([x[j] * 2 for j in range(len(x))]), np.array([[p * q for p in k] for q in x]),
   [x[j] for j in range(2)], np.array([a[a[:, 0] > q].sum(0) for q in k]), np.sum([p for p in x])

p, *r = a.shape + (1,)
=> np.zeros((*r, p)), np.ones([2] * n), a[slice(None), 0] * 1, isinstance(a, np.ndarray),
   a.dtype == np.float64, x[0].item(), np.size(a)

np.multiply(x, 2, x); np.sum(a, 0, out=a[0]); np.dot(s, s, out=s); np.copyto(y, x)
=> np.add(c, 1, dtype=np.float32), np.zeros_like(c, dtype=x.dtype)

=> np.heaviside(x, 0.5), np.logaddexp(x, y), np.signbit(x), sp.erf(f), sp.ndtr(x), sp.expit(x),
   np.reciprocal(x), np.float_power(c, 2), x + [1, 2, 3, 4, 5, 6, 7], np.sin([1, 2])

=> np.full(3, 2.7, dtype=int), np.full_like(c, x[0] * 9), np.ndarray((0, 2), np.int32),
   np.ascontiguousarray(a.T) @ s, np.asarray(3.0) * 1, np.array(k, np.float32), f.sum(),
   f.mean(0)

=> np.nanmin(a, 1), np.average(x), np.fliplr(a) * 1, np.atleast_3d(x) + 0, np.around(x),
   x.nonzero(), np.count_nonzero(c), np.amax(a), np.amin(a, 0), np.identity(n),
   np.swapaxes(t, 0, 2) + 0

=> np.full_like(a, 2, shape=(n, 2)), np.ones_like(c), np.copy(a), np.asanyarray(x) * 1, np.prod(k),
   np.astype(c, f32), np.real(z) * 1, np.imag(z) * 1, np.transpose(t, (1, 0, 2)) @ b,
   np.any(a > 0, 0)

=> np.ndim(a), np.shape(t), np.isscalar(n), np.iscomplexobj(z), np.issubdtype(c.dtype, np.integer),
   np.zeros(1, np.result_type(f, c)), np.zeros(1, np.dtype("float32")), np.fmod(x, 0.25),
   x.conj() * 1
""".strip().split("\n\n")


def kernel_for(case, **globals_):
    statements, _, results = case.partition("=> ")
    body = f"{statements}return ({results})"
    used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    names = [name for name in VALUES if name in used]
    source = f"def case({', '.join(names)}):\n" + re.sub("^", "    ", body, flags=re.M)
    return kernel_from(source, **globals_), [VALUES[name] for name in names]


@pytest.mark.parametrize("case", CASES[:: 1 if FULL else 2], ids=lambda case: case[:40])
@pytest.mark.one_in(2)
def test_as_numpy(case):
    window = np.lib.stride_tricks.sliding_window_view
    kernel, arguments = kernel_for(case, sp=scipy.special, win=window)
    assert_as_numpy(kernel, *arguments)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("np.polyfit(x, x, 1)", "numpy.polyfit"),
        ("np.fft.hfft(x)", "numpy.fft.hfft"),
        ("np.linalg.tensorinv(s)", "numpy.linalg.tensorinv"),
        ("np.ma.dot(x, x)", "numpy.ma"),
        ("np.random.zipf(3) + x", "numpy.random.zipf"),
        ("x.tobytes()", ".tobytes"),
        ("np.add.reduceat(x, i)", "numpy.add.reduceat"),
        ("np.pad(x, 1, 'median')", "the mode copies cells"),
    ],
)
def test_what_is_missing_is_refused_by_name_and_line(call, named):
    kernel, arguments = kernel_for(f"pass\n=> {call}")
    (refusal,) = kernel.check(*arguments).diagnostics()
    assert (refusal.code, refusal.position.line) == ("unsupported", 3) and named in refusal.message
