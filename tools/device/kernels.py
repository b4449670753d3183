# mypy: ignore-errors
# A kernel's annotations hold sizes, which are values and not types.
"""More workloads for the GPU, in the plain style of examples/workloads.py."""

import numpy as np

import sureloop as sl
from sureloop import In, InOut, Out, bf16, f32, i32

n, m, k = sl.sizes("n m k")


@sl.kernel
def axpy(alpha: f32, x: In[f32, n], y: InOut[f32, n]):
    for i in range(n):
        y[i] += alpha * x[i]


@sl.kernel
def add(x: In[f32, n], y: In[f32, n], z: Out[f32, n]):
    for i in range(n):
        z[i] = x[i] + y[i]


@sl.kernel(numerics="fast")
def total(x: In[f32, n]) -> f32:
    acc = f32(0)
    for i in range(n):
        acc += x[i]
    return acc


@sl.kernel(numerics="fast")
def dot(x: In[f32, n], y: In[f32, n]) -> f32:
    return sum(x[i] * y[i] for i in range(n))


@sl.kernel(numerics="fast")
def column_sums(a: In[f32, n, m], sums: Out[f32, m]):
    for j in range(m):
        acc = f32(0)
        for i in range(n):
            acc += a[i, j]
        sums[j] = acc


@sl.kernel(numerics="fast")
def prefix_sum(x: In[f32, n], y: Out[f32, n]):
    acc = f32(0)
    for i in range(n):
        acc += x[i]
        y[i] = acc


@sl.kernel(numerics="fast")
def row_prefix_sums(x: In[f32, n, m], y: Out[f32, n, m]):
    for i in range(n):
        acc = f32(0)
        for j in range(m):
            acc += x[i, j]
            y[i, j] = acc


@sl.kernel
def compaction(x: In[f32, n], kept: InOut[f32, n]) -> int:
    count = 0
    for i in range(n):
        if x[i] > 0:
            kept[count] = x[i]
            count += 1
    return count


@sl.kernel
def argmin(x: In[f32, n]) -> int:
    best, at = f32(2), -1
    for i in range(n):
        if x[i] < best:
            best, at = x[i], i
    return at


@sl.kernel
def histogram(x: In[f32, n], counts: Out[i32, 256]):
    counts[:] = 0
    for i in range(n):
        if -1 <= x[i] < 1:
            counts[i32(x[i] * 127) + 128] += 1


@sl.kernel(numerics="fast")
def matmul_bf16(a: In[bf16, n, k], b: In[bf16, k, m], c: Out[bf16, n, m]):
    for i in range(n):
        for j in range(m):
            acc = f32(0)
            for p in range(k):
                acc += f32(a[i, p]) * f32(b[p, j])
            c[i, j] = acc


@sl.kernel
def normalisation(x, gain, bias):
    centred = x - x.mean(axis=-1, keepdims=True)
    variance = (centred * centred).mean(axis=-1, keepdims=True)
    return centred / np.sqrt(variance + 1e-5) * gain + bias


@sl.kernel(numerics="fast")
def attention(queries, keys, values):
    scores = queries @ keys.transpose(0, 2, 1) / queries.shape[-1] ** 0.5
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True) @ values
