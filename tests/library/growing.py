"""Kernels that make and drop arrays in loops, and can fail while they hold some."""

import numpy as np

import sureloop as sl
from sureloop import In, f64, i64

(n,) = sl.sizes("n")


@sl.kernel
def churn(lengths: In[i64, n], rounds: int) -> f64:
    """Fails at a negative length."""
    assert n > 0
    older = newer = np.ones(2)
    for step in range(rounds):
        more = np.ones(lengths[step % n])
        if len(more) > 3:
            older, newer = newer, np.concatenate((newer[:5], more))
        elif len(more):
            newer = np.ones(2) * older[0]
    return older.sum() + newer.sum()


@sl.kernel
def doubling(count: int) -> f64:
    kept = np.empty(1)
    for k in range(count):
        if k == len(kept):
            kept = np.concatenate((kept, np.empty(k)))
        kept[k] = k
    return kept[:count].sum()
