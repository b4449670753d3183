"""The programs of examples/plain agree with NumPy, and fuse."""

import math
import os

import pytest

from examples.plain import finance, motion
from examples.plain.inputs import calls
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.ir import walk
from tests.plain.comparing import assert_as_numpy

SMALL = calls(lambda length: math.isqrt(min(length, 2000)) + 1)
FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"


def test_there_are_twenty_five():
    assert len(SMALL) == 25


@pytest.mark.parametrize("kernel", list(SMALL)[:: 1 if FULL else 2], ids=lambda k: k.__name__)
@pytest.mark.one_in(2)
def test_agrees_with_numpy(kernel):
    assert_as_numpy(kernel, *SMALL[kernel]())
    assert kernel.check().ok


@pytest.mark.parametrize(("kernel", "most_axes"), [(finance.black_scholes, 0), (motion.n_body, 1)])
def test_no_temporary_is_full_size(kernel, most_axes):
    kernel.check(*calls()[kernel]())
    snapshot = kernel._version()._snapshot
    body = compilation.scheduled(snapshot, contiguous_variant(snapshot), "avx2").function.body
    long_axes = [sum(bool(walk.variables(n)) for n in a.shape) for a in walk.declared_arrays(body)]
    assert max(long_axes) == most_axes
