"""Large results go past the caches, and are all there when the call returns."""

import numpy as np
import pytest

from examples import workloads
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from tests.support import kernel_from


def text_of(kernel):
    return compilation.just_in_time_source(
        kernel._snapshot, contiguous_variant(kernel._snapshot), "avx2"
    )


def test_only_an_array_that_is_never_read_is_streamed():
    assert "sl::stream(out" in text_of(workloads.blur)
    assert "sl::finish_streams" in text_of(workloads.blur)
    assert "sl::stream(" not in text_of(workloads.softmax)


@pytest.mark.parametrize("dtype", ["f64", "i16"])
def test_a_later_store_wins_over_a_streamed_one(dtype):
    kernel = kernel_from(f"""
    @sl.kernel(overflow="wrap")
    def marked(x: In[{dtype}, n, m], y: Out[{dtype}, n, m]):
        for i in range(n):
            for j in range(m):
                y[i, j] = x[i, j] + x[i, j]
        for i in range(n):
            for j in range(m // 2):
                y[i, 2 * j] = 7
    """)
    assert "sl::stream(y" in text_of(kernel)
    x = (
        np.random.default_rng(0)
        .integers(100, size=(4099, 2053))
        .astype({"f64": "f8", "i16": "i2"}[dtype])
    )
    expected = x + x
    expected[:, :-1:2] = 7
    assert (kernel(x) == expected).all()
