"""A stencil's neighbours come from shifted vectors only where that reads the same values."""

import pytest

from sureloop import _native
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from tests.support import assert_agrees, cases, draw, kernel_from

SLIDING = """
def both_sides(x: In[f64, n], y: InOut[f64, n]):
    for i in range(7, n - 7):
        y[i] = x[i - 7] - 2 * x[i - 1] + 3 * x[i] - 5 * x[i + 2] + 7 * x[i + 7]

def wider_than_a_vector(x: In[i32, n], y: InOut[i32, n]):
    for i in range(20, n - 20):
        y[i] = x[i - 20] ^ (x[i - 16] | x[i - 1]) ^ (x[i + 3] & x[i + 20])

def three_rows(x: In[f32, 3, n], y: InOut[f32, n]):
    for i in range(1, n - 1):
        y[i] = x[0, i - 1] * x[0, i + 1] + x[1, i] - x[1, i + 1] + x[2, i - 1] / x[2, i]
"""

NOT_SLIDING = """
def in_place(x: InOut[f64, n]):
    for i in range(n - 2):
        x[i] = x[i + 1] + x[i + 2]

def may_fail(x: In[i64, n + 1], y: Out[i64, n]):
    for i in range(n):
        y[i] = x[i] + x[i + 1]
"""


def slides(kernel):
    variant = contiguous_variant(kernel._snapshot)
    return "shift_in" in compilation.just_in_time_source(kernel._snapshot, variant, "avx512")


@pytest.mark.parametrize("source", cases(SLIDING))
def test_it_slides(source):
    assert slides(kernel_from(source))


@pytest.mark.parametrize("source", cases(NOT_SLIDING))
def test_it_does_not_slide(source):
    assert not slides(kernel_from(source))


@pytest.mark.skipif(_native.host_instruction_set() != "avx512", reason="needs AVX-512")
@pytest.mark.parametrize("source", cases(SLIDING))
def test_it_matches_python(source):
    kernel = kernel_from(source)
    for n in (*range(0, 90, 7), 301):
        assert_agrees(kernel, *draw(kernel, n=n), interpreted=False)
