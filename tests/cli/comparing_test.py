"""sureloop test."""

import numpy as np
import pytest

from sureloop.errors import GuardError
from sureloop.testing.comparison import compare
from tests.support import kernel_from

GATHER = """
@sl.kernel
def gather(at: In[Index[m], n], x: In[f32, m], y: Out[f32, n], *, by: f32) -> i64:
    for i in range(n):
        y[i] = by * x[at[i]]
    return n
"""
PICKY = """
@sl.kernel
def picky(x: InOut[f64, n], times: int):
    assert n == 77
    for step in range(times):
        x[step % n] += 1
"""


def test_a_sound_kernel_agrees(sureloop, write):
    result = sureloop("test", write(GATHER))
    assert result.status == 0 and result.out.startswith("gather: agrees with Python in ")


def test_a_kernel_that_no_input_reaches_is_undecided_until_its_sizes_are_fixed(sureloop, write):
    result = sureloop("test", write(PICKY))
    assert result.status == 3 and "no drawn input" in result.out
    assert sureloop("test", "k.py", "--size", "n=77", "times=200").status == 0
    assert sureloop("test", "k.py", "--size", "typo=1").status == 2


def one_ulp(at, x, y):
    y[-1:] = np.nextafter(y[-1:], np.float32(9))


def only_when_strided(at, x, y):
    y[:] += not y.flags.c_contiguous


def only_at_32_bits(at, x, y):
    y[:] += at.dtype == np.int32


def only_past_whole_vectors(at, x, y):
    y[64:] = 0


def an_input_is_written(at, x, y):
    x[:] = 0


def a_guard_that_the_ledger_lacks(at, x, y):
    raise GuardError("it fails")


@pytest.mark.parametrize(
    "fault",
    [
        *(one_ulp, only_when_strided, only_at_32_bits, only_past_whole_vectors),
        *(an_input_is_written, a_guard_that_the_ledger_lacks),
    ],
)
def test_a_fault_is_found(fault):
    kernel = kernel_from(GATHER)

    def faulty(at, x, y, by):
        result = kernel.reference(at, x, y, by=by)
        fault(at, x, y)
        return result

    assert compare(kernel._snapshot, kernel.check(), {"faulty": faulty}, {}, 0.5).differences


def test_fast_numerics_get_a_tolerance():
    kernel = kernel_from("""
    @sl.kernel(numerics="fast")
    def total(x: In[f64, n]) -> f64:
        return x.sum()
    """)
    near = {"near": lambda x: x.sum() + 1e-12}
    assert not compare(kernel._snapshot, kernel.check(), near, {}, None).differences
    assert compare(kernel._snapshot, kernel.check(), near, {}, 1e-15).differences
    assert compare(
        kernel._snapshot, kernel.check(), {"far": lambda x: x.sum() + 1e-6}, {}, None
    ).differences
