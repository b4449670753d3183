"""Operators from kernels with no signature. `.ci/full` runs these in a venv that has PyTorch."""

import itertools

import numpy as np
import pytest
import torch

import sureloop as sl
from sureloop.build.device_arrays import library_of
from tests.support import kernel_from

NUMBERS = itertools.count()
NORMALISE = """
def f(x, gain, shift=0.5, skip=1):
    centred = x[skip:] - x[skip:].mean(axis=-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + shift) * gain
"""
STEP = """
def f(u, v, damped):
    u += np.sin(u * v) * (0.5 if damped else 1.0)
    return u * v, (u * u).sum()
"""


def operator(source):
    return sl.torch_operator(kernel_from(source), f"tests::inferred_{next(NUMBERS)}")


def tensor(*shape):
    return torch.tensor(np.random.default_rng(shape).random(shape), requires_grad=True)


def normalised(x, gain, shift=0.5, skip=1):
    return torch.nn.functional.layer_norm(x[skip:], x.shape[-1:], gain, eps=shift)


def test_it_has_pytorchs_values_and_right_slopes():
    f, x, gain = operator(NORMALISE), tensor(4, 7), tensor(7)
    assert torch.allclose(f(x, gain), normalised(x, gain))
    assert torch.allclose(f(x, skip=2, gain=gain), normalised(x, gain, skip=2))
    assert f(x.float(), gain.float()).dtype == torch.float32
    assert torch.autograd.gradcheck(f, (x, gain))
    assert torch.autograd.gradcheck(f, (x.detach(), gain))


def test_what_it_writes_comes_back_last_as_a_new_tensor():
    f, u, v = operator(STEP), tensor(7), tensor(7) * 2
    before = u.clone()
    product, total, stepped = f(u, v, True)
    assert torch.equal(u, before) and torch.allclose(stepped, u + torch.sin(u * v) / 2)
    assert torch.allclose(product, stepped * v) and torch.allclose(total, stepped @ stepped)
    assert torch.autograd.gradcheck(f, (u, v, False))


def test_a_loss_is_a_tensor_with_no_axes():
    f = operator("def f(x): return np.log(np.exp(x).sum())")
    assert f(x := tensor(7)).shape == () and torch.autograd.gradcheck(f, (x,))


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile_takes_it_whole(dynamic):
    f = operator(NORMALISE)

    def loss(normalise, x, gain):
        return (normalise(x * 2, gain) ** 3).sum()

    compiled = torch.compile(loss, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for rows, columns in (4, 7), (9, 8), (1, 8):
        given = tensor(rows, columns), tensor(columns)
        found, expected = compiled(f, *given), loss(normalised, *given)
        assert torch.allclose(found, expected)
        slopes = (torch.autograd.grad(total, given) for total in (found, expected))
        assert all(map(torch.allclose, *slopes))


def test_a_shape_that_depends_on_the_data_is_refused():
    with pytest.raises(sl.CompileError, match="one whose shape its run decides"):
        operator("def f(x): return x[x > 0.5]")(tensor(7))


def test_forward_mode_is_refused():
    x = tensor(7).detach()
    with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        torch.func.jvp(operator("def f(x): return x * x"), (x,), (x,))


@pytest.mark.parametrize(
    ("start", "steps", "view"),
    [
        ((1, 2), [[0, 2], [1, 0]], lambda a: a[1:, 2::2].T),
        ((3, 6), [[-1, 0], [0, -3]], lambda a: a[::-1, ::-3]),
        ((0, 1), [[1, 1]], lambda a: a.diagonal(1)),
    ],
)
def test_a_view_of_a_tensor_has_numpys_cells(start, steps, view):
    base, library = tensor(5, 7).detach()[1:], library_of(torch.Tensor)
    expected = view(base.numpy())
    found = library.window(base, start, expected.shape, np.array(steps))
    assert (library.to_host(found.contiguous()) == expected).all()
