"""The keywords `where=` and `initial=`."""

import numpy as np
import pytest

from tests.plain.comparing import assert_alike
from tests.support import kernel_from
from tests.support.interpreting import interpreted

CALLS = """
np.sum(a, 0, where=a > 2), a.sum(initial=2.5), a.prod(1, where=a[0] > 1, initial=2, keepdims=True)
np.max(a, initial=3), a.min(1, where=a > 2, initial=9), np.amax(a[:0], 0, initial=-1)
np.any(a > 3, where=a < 5), np.all(a, 0, where=a > 0), a.mean(1, where=a != 1)
np.divide(1, a, out=np.zeros(a.shape), where=a != 0), np.add(a, 1, out=a, where=a[0] > 0)
"""


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
@pytest.mark.parametrize("calls", CALLS.strip().splitlines())
def test_as_numpy(calls, dtype):
    kernel = kernel_from(f"def f(a): return {calls}")
    ours, theirs = np.arange(6, dtype=dtype).reshape(2, 3), np.arange(6, dtype=dtype).reshape(2, 3)
    assert_alike((interpreted(kernel)(ours), ours), (kernel.__wrapped__(theirs), theirs))
