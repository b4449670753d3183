"""The examples give what Python gives, and at large sizes what the CPU gives."""

import functools

import numpy as np
import pytest

import sureloop as sl
from sureloop.ir.interpreter import Fault
from sureloop.testing.samples import NoSample
from tests.cuda.cases import KERNELS, arguments_for, assert_matches, sizes_for
from tests.cuda.targets import FULL, ON_GPU, on_cuda, sampled
from tests.fuzz.sanitized import outcome
from tests.support import run_interpreter

pytestmark = pytest.mark.gpu

USUAL = ["workloads.matmul", "workloads.softmax", "workloads.sor", "accepted.keep_large"]
LAYOUTS = ["workloads.matmul", "workloads.layernorm", "workloads.blur", "classics.transpose"]
LAYOUTS += ["workloads.spmv", "kernels.matmul_bf16", "kernels.dot", "kernels.prefix_sum"]


def check_small(kernel, run, sizes):
    try:
        arguments = arguments_for(kernel, sizes)
    except NoSample:
        return
    try:
        expected = outcome(functools.partial(run_interpreter, kernel), arguments)
        expected = outcome(kernel.reference, arguments)
    except ZeroDivisionError:
        pass  # Python raises where a kernel follows IEEE 754, so the interpreter's word stands.
    except Fault as fault:
        with pytest.raises(sl.ContractError if fault.kind == "precondition" else sl.GuardError):
            outcome(run, arguments)
        return
    assert_matches(kernel, outcome(run, arguments), expected, f"at {sizes}")


def check(kernel, run, oracle, sizes):
    arguments = arguments_for(kernel, sizes)
    found = outcome(run, arguments)
    assert_matches(kernel, found, outcome(oracle, arguments), f"at {sizes}")
    return arguments, found


def check_sizes(kernel, run):
    names = kernel._snapshot.signature.sizes
    choices = [dict.fromkeys(names, length) for length in (0, 1, 2)]
    choices += [dict.fromkeys(names, 3) | {one: length} for one in names for length in (0, 1)]
    for sizes in choices:
        check_small(kernel, run, sizes)
    check(kernel, run, kernel.reference, sizes_for(kernel, 4e4, 2e4))
    for is_round in (False, True) if ON_GPU else ():
        arguments, found = check(kernel, run, kernel, sizes_for(kernel, 2e7, 1.1e6, is_round))
        for again, first in zip(outcome(run, arguments), found, strict=True):
            assert first is None or np.asarray(again).tobytes() == np.asarray(first).tobytes()


@pytest.mark.parametrize("name", sampled(KERNELS, USUAL))
def test_sizes(name):
    check_sizes(KERNELS[name], on_cuda(KERNELS[name]))


@pytest.mark.skipif(not FULL, reason="needs SURELOOP_TEST_FULL=1")
@pytest.mark.parametrize("name", ["workloads.matmul", "kernels.matmul_bf16"])
def test_the_code_for_older_gpus(name):
    check_sizes(KERNELS[name], on_cuda(KERNELS[name], "sm_80"))


def laid_out(array, layout):
    """A view with the same cells, and the array that it is part of."""
    if layout == "gaps":
        base = np.full([2 * length + 1 for length in array.shape], 7, array.dtype, "F")
        view = base[(np.s_[1::2],) * array.ndim]
    else:
        base = np.full([length + 1 for length in array.shape], 7, array.dtype)
        view = base[(np.s_[1:],) * array.ndim]
    view[...] = array
    return view, base


@pytest.mark.parametrize("layout", ["gaps", "misaligned"])
@pytest.mark.parametrize("name", sampled(LAYOUTS, ["workloads.softmax"]))
def test_layouts(name, layout):
    kernel = KERNELS[name]
    arguments = arguments_for(kernel, sizes_for(kernel, 4e4, 2e4, is_round=True))
    views, bases = zip(*(laid_out(array, layout) for array in arguments), strict=True)
    found = [on_cuda(kernel)(*views), *views]
    assert_matches(kernel, found, outcome(kernel.reference, arguments), layout)
    for view, base in zip(views, bases, strict=True):
        view[...] = 7
        assert (base == 7).all(), "a cell outside the view was written"
