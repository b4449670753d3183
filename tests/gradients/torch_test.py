"""`.ci/full` runs these in a venv that has PyTorch."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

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


SQUARE = "def f(x: In[f64, n], y: Out[f64, n]):\n    y[:] = x * x"


def with_dual(run, x):
    with forward_ad.dual_level():
        return run(forward_ad.make_dual(x, x))


@pytest.mark.parametrize(
    "forward",
    [
        with_dual,
        lambda run, x: torch.func.jvp(run, (x,), (x,)),
        lambda run, x: torch.func.jacfwd(run)(x),
        lambda run, x: torch.func.jvp(torch.vmap(run), (x[None],), (x[None],)),
        lambda run, x: torch.func.jvp(
            lambda outer: torch.func.jvp(lambda inner: inner * run(outer), (x,), (x,)), (x,), (x,)
        ),
    ],
)
def test_a_tangent_is_never_dropped(forward):
    with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        forward(operator(kernel_from(SQUARE)), torch.ones(2).double())


def test_forward_mode_may_pass_by_an_operator():
    run, x = operator(kernel_from(SQUARE)), torch.tensor([2.0, 3.0]).double()
    assert torch.func.jvp(lambda w: w * run(x), (x,), (x,))[1].tolist() == [8, 27]


def test_gradients_may_be_batched():
    run, x = operator(kernel_from(SQUARE)), torch.tensor([2.0, 3.0]).double()
    assert torch.autograd.functional.jacobian(run, x, vectorize=True).tolist() == [[4, 0], [0, 6]]


@pytest.mark.parametrize("wanted", [(True, False), (False, True), (True, True)])
def test_any_inputs_may_have_gradients(wanted):
    sides = zip(torch.rand(2, 3, 3).double(), wanted, strict=True)
    arguments = [side.clone().requires_grad_(is_wanted) for side, is_wanted in sides]
    assert torch.autograd.gradcheck(operator(WIDE.matmul), arguments)


def test_a_gradient_of_a_narrow_float_is_refused():
    run = operator(kernel_from("def f(h: In[f16, n], y: Out[f32, n]):\n    y[:] = h"))
    with pytest.raises(ValueError, match="inputs of f32, f64 or complex"):
        run(torch.ones(2).half().requires_grad_()).sum().backward()


def test_a_name_may_be_registered_again():
    x = torch.tensor([3.0], dtype=torch.float64, requires_grad=True)
    for source, slope in (SQUARE, 6), (SQUARE + " * x", 27):
        run = sl.torch_operator(kernel_from(source), "tests::again")
        assert torch.autograd.grad(run(x).sum(), x)[0].item() == slope


TRAINING = """
import torch, sureloop as sl
from sureloop import In, Out, f64
n = sl.sizes("n")
@sl.kernel
def scaled(x: In[f64, n], w: In[f64, n], y: Out[f64, n], by: float):
    y[:] = x * x * w * by
op = sl.torch_operator(scaled, "tests::scaled")
x = torch.tensor([1.0, 2.0], dtype=torch.float64, requires_grad=True)
torch.compile(lambda x, w: op(x, w, 0.5), dynamic=True)(x, x.detach() * 3).sum().backward()
print(x.grad.tolist(), torch._dynamo.utils.counters["aot_autograd"]["autograd_cache_hit"])
"""


def test_a_backward_pass_runs_from_torch_compiles_cache(tmp_path):
    (script := tmp_path / "train.py").write_text(TRAINING)
    own = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    for hits in 0, 1:
        said = subprocess.check_output([sys.executable, script], env=os.environ | own, text=True)
        assert said == f"[3.0, 12.0] {hits}\n"
