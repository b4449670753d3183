"""PyTorch's and JAX's own tensors. `.ci/full` runs these in a venv that has both."""

from pathlib import Path

import jax
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import sureloop as sl
from tests.arguments.callers import KERNELS, READERS, WRITERS, cells
from tests.support import kernel_from, module_from

readers = pytest.mark.parametrize("read", READERS.values(), ids=READERS)
writers = pytest.mark.parametrize("fill", WRITERS.values(), ids=WRITERS)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*prototype")
jax.config.update("jax_enable_x64", True)


def tensor():
    return torch.from_numpy(cells()).clone()


class Plain(torch.Tensor):
    pass


class Hooked(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return super().__torch_function__(function, types, args, kwargs)


def freed():
    whole = torch.ones(4).double()
    view = whole[2:]
    whole.untyped_storage().resize_(0)
    return view


TAKEN = {
    "tensor": tensor,
    "strided": lambda: torch.tensor([[0, 3], [0, 4]]).double()[:, 1],
    "parameter": lambda: torch.nn.Parameter(tensor(), requires_grad=False),
    "subclass": lambda: tensor().as_subclass(Plain),
    "jax": lambda: jax.numpy.asarray(cells()),
}
REFUSED = {
    "requires a gradient": lambda: tensor().requires_grad_(),
    "negated view": lambda: (tensor() * 1j).conj().imag,
    "conjugated view": lambda: (tensor() * 1j).conj(),
    "is a MaskedTensor": lambda: torch.masked.masked_tensor(tensor(), tensor() > 3),
    "whose own __torch_function__": lambda: tensor().as_subclass(Hooked),
    "no storage": lambda: torch._efficientzerotensor(2, dtype=torch.float64),
    "no storage of": freed,
    "no storage of its": lambda: torch._to_functional_tensor(tensor()),
    "cannot be shared": lambda: tensor().to("meta"),
    "cannot be shared through": lambda: tensor().to_sparse(),
}


@readers
@pytest.mark.parametrize("kind", TAKEN)
def test_a_tensor_is_read(read, kind):
    assert read(TAKEN[kind]()) == 9


@readers
@pytest.mark.parametrize("message", REFUSED)
def test_a_tensor_that_is_more_than_its_cells_is_refused(read, message):
    with pytest.raises(sl.ContractError, match=message):
        read(REFUSED[message]())


@readers
def test_no_transform_passes_by_a_kernel(read):
    with forward_ad.dual_level():
        assert read(tensor()) == 9
        with pytest.raises(sl.ContractError, match="forward-mode tangent"):
            read(forward_ad.make_dual(tensor(), tensor()))
    for transformed in (
        lambda: torch.vmap(read)(tensor()[None]),
        lambda: torch.func.jvp(read, (tensor(),), (tensor(),)),
        lambda: torch.func.functionalize(read)(tensor()),
        lambda: torch.jit.trace(lambda x: x * read(x), tensor()),
        lambda: make_fx(lambda x: x * read(x))(tensor()),
        lambda: make_fx(lambda x: x * read(x), pre_dispatch=True)(tensor()),
    ):
        with pytest.raises(sl.ContractError):
            transformed()


def test_an_operator_may_be_traced():
    square = kernel_from("def f(x: In[f64, n], y: Out[f64, n]):\n    y[:] = x * x")
    operator = sl.torch_operator(square, "tests::traced")
    assert torch.jit.trace(lambda x: operator(x), tensor())(tensor() + 1).tolist() == [16, 25]
    for early in (False, True):
        graph = make_fx(lambda x: operator(x), pre_dispatch=early)(tensor())
        assert graph(tensor() + 1).tolist() == [16, 25]


@writers
def test_autograd_notices_a_write_to_a_view_of_what_it_saved(fill):
    x = tensor()
    loss = (torch.ones(2, requires_grad=True) * x).sum()
    fill(x[1:], 1.0, 0)
    assert x.tolist() == [3, 1]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@writers
def test_a_write_does_not_reach_a_lazy_clone(fill):
    clone = torch._lazy_clone(x := tensor())
    fill(x, 1.0, 0)
    assert (x.tolist(), clone.tolist()) == ([1, 1], [3, 4])


@writers
def test_what_is_immutable_is_not_written(fill):
    with torch.inference_mode():
        fill(inferred := tensor(), 3.0, 0)
    for x in inferred, jax.numpy.full(2, 3.0):
        with pytest.raises(sl.ContractError, match="read-only"):
            fill(x, 1.0, 0)
        assert x.tolist() == [3, 3]


def test_a_kernel_with_no_signature_takes_any_shape_and_dtype():
    same = kernel_from("def f(x):\n    return x.copy()")
    for x in torch.ones(0, 3), torch.tensor(2.5), torch.tensor([1.5, -2]).bfloat16():
        assert same(x).astype(float).tolist() == x.tolist()
    assert KERNELS.in_tuple((torch.Size([2]), tensor())) == 9


def test_torch_compile_sees_none_of_sureloop():
    """It would run the compiler with its own emulation of NumPy."""
    fresh = module_from("""
        @sl.kernel
        def declared(x: In[f64, 2]) -> f64:
            return x[0] * x[1]

        @sl.kernel
        def undeclared(x):
            return x[0] * x[1]
    """)
    graph = sl.Graph()
    region = graph.region("all", hz=1)
    region.output("y", region.add(fresh.declared, x=region.input("x", sl.Port(sl.f64, 2))))
    step, gradients = graph.start().step, [sl.grad(fresh.declared), sl.grad(fresh.undeclared)]
    calls = [fresh.declared, fresh.undeclared, *gradients]
    calls += [*(call.reference for call in [fresh.declared, *gradients]), lambda x: step(x=x)["y"]]
    for call in calls:
        for convert in torch.clone, torch.Tensor.numpy:
            torch.compiler.reset()
            compiled = torch.compile(lambda x: call(convert(x + 1)), backend="eager")  # noqa: B023
            np.testing.assert_array_equal(compiled(tensor()), call(tensor() + 1))
            offered = (code() for code in torch._dynamo.convert_frame.input_codes.seen)
            files = {Path(code.co_filename) for code in offered if code}
            assert Path(__file__) in files
            assert not [file for file in files if file.is_relative_to(Path(sl.__file__).parent)]
