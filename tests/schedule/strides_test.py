"""Vectors whose cells repeat, or lie in short rows."""

import numpy as np
import pytest

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from tests.support import assert_agrees, draw, kernel_from


def source_of(kernel):
    variant = contiguous_variant(kernel._snapshot)
    return compilation.just_in_time_source(kernel._snapshot, variant, "avx512")


@pytest.mark.parametrize("type", ["u8", "f32", "f64"])
def test_an_index_that_advances_once_in_several_steps(type):
    kernel = kernel_from(f"""
    def stretched(x: In[{type}, 2, n + 9], y: Out[{type}, 3, n], z: Out[i64, n]):
        for j in range(n):
            y[0, j] = x[1, j // 2]
            y[1, j] = x[0, (j - 7) // 3 + 3]
            y[2, j] = x[1, (j + 5) // 100] if j % 12 < 7 else x[0, j % 5]
        for j in range(n):
            z[j] = (j - 20) // 7 - n
    """)
    assert "load_stretched" in source_of(kernel)
    for n in (0, 1, 15, 64, 333):
        assert_agrees(kernel, *draw(kernel, n=n), interpreted=False)


@pytest.mark.parametrize(("type", "length"), [("u8", 3), ("f32", 2), ("f32", 3), ("f64", 4)])
def test_short_rows_may_be_dense_or_not(type, length):
    kernel = kernel_from(f"""
    def mixed(x: In[{type}, n, {length}], y: Out[f32, n]):
        for i in range(n):
            y[i] = np.sqrt(abs(f32(x[i, 0]) - f32(x[i, {length - 1}])))
    """)
    assert f"x_stride0 == {length}" in source_of(kernel)
    cells = (
        np.random.default_rng(0)
        .integers(100, size=(150, length + 1))
        .astype(f"{type[0]}{int(type[1:]) // 8}")
    )
    for x in (cells[:, 1:], cells[::-1, 1:].copy(), cells[:, 1:].copy()[::-1]):
        np.testing.assert_array_equal(kernel(x), kernel.reference(x))
