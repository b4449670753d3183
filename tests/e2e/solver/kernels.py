from geometry.lengths import WEIGHTS, squared

import sureloop as sl
from sureloop import In, Index, Offsets, Out, f32, f64

n, m, nnz = sl.sizes("n m nnz")


@sl.kernel
def spmv(
    indptr: In[Offsets[nnz], n + 1],
    col: In[Index[m], nnz],
    val: In[f64, nnz],
    x: In[f64, m],
    y: Out[f64, n],
):
    """A sparse matrix times a vector."""
    for r in range(n):
        acc = 0.0
        for j in range(indptr[r], indptr[r + 1]):
            acc += val[j] * x[col[j]]
        y[r] = acc


@sl.kernel
def smooth(x: In[f32, n + 2], y: Out[f32, n], gain: f32 = 1.0):
    for i in range(n):
        y[i] = gain * (WEIGHTS[0] * x[i] + WEIGHTS[1] * x[i + 1] + WEIGHTS[2] * x[i + 2])


@sl.kernel
def energy(a: In[f64, n, m]) -> f64:
    total = 0.0
    for i in range(n):
        for j in range(m):
            total += squared(a[i, j])
    return total
