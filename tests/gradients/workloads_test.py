import os

import pytest

from tests.gradients.calls import NAMES, WIDE, arguments_of
from tests.gradients.differences import assert_matches_differences

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"


@pytest.mark.parametrize("name", NAMES)
def test_a_gradient_matches_finite_differences(name):
    is_native = FULL or name in ("matmul", "softmax", "spmv")
    run = (lambda adjoint: adjoint) if is_native else (lambda adjoint: adjoint.reference)
    assert_matches_differences(getattr(WIDE, name), arguments_of(name), run)


@pytest.mark.parametrize("name", NAMES if FULL else ["softmax"])
def test_so_does_its_cuda_code(name):
    def emulated(adjoint):
        return adjoint._for_target("cuda", emulate=True)

    assert_matches_differences(getattr(WIDE, name), arguments_of(name), emulated)
