"""Sums down long columns, which a grid starts and teams finish."""

import numpy as np
import pytest

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from tests.cuda.targets import on_cuda
from tests.support import kernel_from

SOURCE = """
@sl.kernel(numerics="fast")
def folds(a: In[f32, n, m], scale: In[f32, m], y: InOut[f32, m]):
    for j in range(1, m):
        total, top = y[j], f32(-99)
        {before}
        for i in range(2, n):
            total += a[i, j] * {factor}
            top = max(top, a[i, j])
        y[j] = total - top
"""


def has_grid(kernel):
    variant = contiguous_variant(kernel._snapshot)
    return "over_group_column" in compilation.just_in_time_source(
        kernel._snapshot, variant, "sm_90"
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("before", "factor", "is_split"), [("", "scale[j]", True), ("own = scale[j]", "own", False)]
)
def test_tall_columns_match_numpy(before, factor, is_split):
    kernel = kernel_from(SOURCE.format(before=before, factor=factor))
    assert has_grid(kernel) == is_split
    compiled, random = on_cuda(kernel), np.random.default_rng(0)
    for n, m in ((16386, 0), (16386, 2), (16403, 11), (16385, 6), (40, 11)):
        # Small whole numbers have one sum in any order.
        a, scale, y = (random.integers(-9, 9, shape).astype("f4") for shape in ((n, m), m, m))
        expected = y.copy()
        expected[1:] += ((a[2:] * scale).sum(0) - a[2:].max(0))[1:]
        compiled(a, scale, y)
        np.testing.assert_array_equal(y, expected)
