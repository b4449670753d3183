"""`.ci/full` runs these in a venv that has PyTorch."""

import itertools

import numpy as np
import pytest
import torch

import sureloop as sl
from tests.gradients.calls import NAMES, WIDE, arguments_of
from tests.support import kernel_from

NUMBERS = itertools.count()
MIXED = """
def f(x: In[f64, n], count: InOut[i64, 1], u: InOut[f64, n], y: Out[f64, m], s: float = 2.0) -> f64:
    count[0] += 1
    u[:] = np.sin(u * x) * s
    for j in range(m):
        y[j] = np.sum(u) * j
    return np.sum(u * u)
"""


def operator(kernel):
    return sl.torch_operator(kernel, f"tests::operator_{next(NUMBERS)}")


def tensor(value):
    if not isinstance(value, np.ndarray):
        return np.asarray(value).item()
    return torch.tensor(value, requires_grad=value.dtype.kind in "fc")


def mixed_arguments():
    x, u = map(tensor, np.random.default_rng(0).random((2, 3)))
    return x, torch.tensor([4]), u, 1.5, 2


@pytest.mark.parametrize("name", NAMES)
def test_a_workload_passes_gradcheck(name):
    arguments = tuple(map(tensor, arguments_of(name).values()))
    assert torch.autograd.gradcheck(operator(getattr(WIDE, name)), arguments, fast_mode=True)


def test_results_are_new_tensors():
    x, count, u, s, m = mixed_arguments()
    before = u.clone()
    total, counted, stepped, y = operator(kernel_from(MIXED))(x, count, u, s, m)
    assert (count.item(), counted.item()) == (4, 5) and torch.equal(u, before)
    assert torch.allclose(stepped, torch.sin(u * x) * s)
    assert torch.allclose(total, stepped @ stepped) and torch.allclose(y[1], stepped.sum())


def test_second_derivatives_pass_too():
    whole = operator(kernel_from(MIXED))

    def run(*arguments):
        return [output for output in whole(*arguments) if output.is_floating_point()]

    assert torch.autograd.gradcheck(run, mixed_arguments())
    assert torch.autograd.gradgradcheck(run, mixed_arguments())


def test_complex_gradients_follow_pytorchs_convention():
    run = operator(
        kernel_from("""
        def f(z: In[c128, n], w: Out[c128, n], s: float = 2.0):
            w[:] = z * z * s + abs(z)
        """)
    )
    z = tensor(np.array([1 + 2j, 0.5 - 1j]))
    assert torch.autograd.gradcheck(lambda z: run(z.conj()), z)


def test_it_is_traced_with_symbolic_shapes():
    run = operator(WIDE.softmax)
    torch.library.opcheck(run, (tensor(np.random.default_rng(0).random((3, 5))),))


def test_a_wrong_shape_is_a_contract_error():
    with pytest.raises(sl.ContractError, match="b has shape"):
        operator(WIDE.matmul)(torch.zeros(2, 3).double(), torch.zeros(4, 2).double())
