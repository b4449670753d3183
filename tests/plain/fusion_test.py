"""Which whole-array statements share a loop, and which must not."""

import numpy as np
import pytest

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.ir import walk
from tests.plain.comparing import assert_as_numpy


def temporaries(kernel):
    """The number of axes of each."""
    snapshot = kernel._version()._snapshot
    source = compilation.scheduled(snapshot, contiguous_variant(snapshot), "avx2").source
    return sorted(len(array.shape) for array in walk.declared_arrays(source) if array.shape)


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("t = a * b; u = t + 1; return t * u, u.sum()", []),
        ("t = np.exp(a - a.max(1, keepdims=True)); return t / t.sum(1, keepdims=True)", [1]),
        ("t = a + b; return t[1:, ::2] * 2", []),
        ("at = np.arange(len(a)); return np.where(at[:, None] > at, a, b)", []),
        ("m = a > b; a[m] = a[m] * b[m]; return a[~m].sum()", []),
        ("t = a + 1; a[:] = t.T", [2]),
        ("t = a + 1; a[0] = 0; return t[::-1] * a", [2]),
        ("t = a.copy(); a[1:] = t[:-1] + t[1:]", [2]),
        ("t = np.exp(a); return t / t.sum()", [2]),
        ("t = np.exp(a); a[:, 1:] = t[:, 1:] + t[:, :-1]", [1]),
        ("t = a * 2; return t @ b", [2]),
    ],
)
def test_what_is_left(body, left):
    a, b = np.random.default_rng(0).random((2, 37, 37))
    assert temporaries(assert_as_numpy(f"def f(a, b): {body}", a, b)) == left
