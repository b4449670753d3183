"""The lengths that library functions work out never wrap, whatever the kernel's own integers do."""

import numpy as np
import pytest

import sureloop as sl
from sureloop.ir.interpreter import OutOfSteps
from tests.support import module_from
from tests.support.interpreting import interpreted

# With k = 2**62, a length or a count of cells comes to a multiple of 2**64, or passes 2**63.
CALLS = [
    "np.concatenate((np.arange(k), np.arange(k), np.arange(k), np.arange(k)))[::2]",
    "np.hstack((np.arange(k), np.arange(k), np.arange(k), np.arange(k), x))[::2]",
    "np.append(np.arange(k), np.arange(k))[::2]",
    "np.concatenate((np.arange(2**62), np.arange(2**62), np.arange(2**62), np.arange(2**62)))",
    "np.tile(x, k)",
    "np.repeat(x, k)",
    "np.repeat(x, np.full(4, k))",
    "np.pad(x, k)",
    "np.diag(x, k + (k - 1))",
    "np.outer(np.arange(k), x).ravel()",
    "np.kron(np.arange(k), x)",
    "np.stack((np.arange(k),) * 4).ravel()",
    "x[:0].reshape(k, 4)",
    "x[:0].reshape(2**62, 4)",
    "x[:0].reshape(2**32, 2**32)",
    "np.broadcast_to(x, (k, 4)).size",
    "np.broadcast_to(x[0], (k + (k - 1),))[::5].shape",
    "np.size(np.diagonal(np.outer(x, x), -k - k))",
]


@pytest.mark.parametrize("call", CALLS)
def test_a_length_that_overflows_raises(call):
    function = module_from(f"def case(x, k):\n    y = {call}\n    return np.sum(y)").case
    # The interpreter runs out of steps where a kernel runs out of memory, for a huge operand.
    with pytest.raises((sl.CompileError, sl.ContractError, sl.GuardError, OutOfSteps)):
        interpreted(sl.kernel(overflow="wrap")(function), steps=10_000)(np.ones(4), 2**62)


def test_cells_too_many_to_count_are_not_allocated():
    function = module_from("def case(x, k):\n    return np.zeros((k, 4))[int(x[0]), 1]").case
    with pytest.raises((MemoryError, sl.ContractError, sl.GuardError)):
        sl.kernel(function)(np.ones(4), 2**62)
