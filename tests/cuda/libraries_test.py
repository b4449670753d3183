"""PyTorch, CuPy and JAX on a real GPU."""

import functools
import subprocess
import sys

import numpy as np
import pytest

import sureloop as sl
from examples.classics import transpose
from tests.check.cases.accepted import gather
from tests.cuda.targets import needs_gpu, on_cuda
from tests.support import assert_same, kernel_from
from tools.device.kernels import add, axpy

pytestmark = [pytest.mark.gpu, needs_gpu]

CYCLES_TO_SLEEP = 400_000_000
GRID = np.arange(35 * 67, dtype=np.float32).reshape(35, 67)


@functools.cache
def cuda(kernel):
    return kernel.compile(target="cuda")


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture(params=["torch", "cupy", "jax.numpy"])
def to_gpu(request):
    library = pytest.importorskip(request.param)
    options = {"device": "cuda"} if request.param == "torch" else {}
    return functools.partial(library.asarray, **options)


def test_outputs_are_of_the_same_library(to_gpu):
    a = to_gpu(GRID)
    first, second = cuda(transpose)(a), cuda(transpose)(to_gpu(-GRID))
    assert type(first) is type(a) and first.device == a.device
    assert (first.tolist(), second.tolist()) == (GRID.T.tolist(), (-GRID.T).tolist())
    assert cuda(transpose)(to_gpu(GRID[:0])).shape == (67, 0)


def test_frozen_indices_are_checked_at_each_size(to_gpu):
    index, table = sl.freeze(to_gpu(np.int32([2, 0, 2]))), to_gpu(GRID[1, :3])
    assert cuda(gather)(index, table).tolist() == [69, 67, 69]
    with pytest.raises(sl.ContractError, match=r"index\[0\] = 2 is outside range\(2\)"):
        cuda(gather)(index, table[:2])


def test_each_side_refuses_the_others_memory(to_gpu):
    with pytest.raises(sl.ContractError, match="a is not in CPU memory"):
        transpose(to_gpu(GRID))
    with pytest.raises(sl.ContractError, match="host memory for y$"):
        cuda(add)(to_gpu(GRID[0]), GRID[0])


def test_a_jax_array_is_never_written():
    x = pytest.importorskip("jax.numpy").ones(3)
    with pytest.raises(sl.ContractError, match="y is written, but is read-only"):
        cuda(axpy)(1, x + 1, x)


def test_a_reversed_view_is_written_in_place(cupy):
    y = cupy.zeros(6, np.float32)
    cuda(axpy)(2, cupy.arange(3, dtype=np.float32), y[::-2])
    assert y.tolist() == [0, 4, 0, 2, 0, 0]


@pytest.mark.parametrize("name", ["f16", "bf16", "f8_e4m3fn", "f8_e5m2", "c64", "u16"])
def test_element_types(name):
    source = "def turn(x: In[T, n], y: Out[T, n]):\n    y[:] = x[::-1]"
    x = np.arange(7).astype(getattr(sl, name))
    assert_same(on_cuda(kernel_from(source, T=getattr(sl, name)))(x), x[::-1])


def test_what_dlpack_would_lose_is_refused(torch):
    z = torch.ones(3, dtype=torch.complex64, device="cuda")
    for x, message in [
        (z.real.clone().requires_grad_(), "x requires a gradient"),
        (z.conj().imag, "x is a negated view"),
        (z.real.to_sparse(), "x cannot be shared"),
        (torch.ones(3).pin_memory(), "host memory for x$"),
    ]:
        with pytest.raises(sl.ContractError, match=message):
            cuda(add)(x, z.real)
    total = kernel_from("def first(z: In[c64, 3]) -> c64:\n    return z[0]")
    with pytest.raises(sl.ContractError, match="conjugate"):
        cuda(total)(z.conj())


@pytest.mark.parametrize("libraries", ["torch", "cupy", "both"])
def test_work_follows_the_current_stream(torch, libraries, request):
    x, y = torch.zeros(2, 1000, device="cuda")
    arguments, stream = [x, y], torch.cuda.Stream()
    current = torch.cuda.stream(stream)
    if libraries != "torch":
        cupy = request.getfixturevalue("cupy")
        arguments = [cupy.from_dlpack(x), cupy.from_dlpack(y) if libraries == "cupy" else y]
        if libraries == "cupy":
            current = cupy.cuda.ExternalStream(stream.cuda_stream)
    cuda(axpy)(1, *arguments)
    x.fill_(0)  # Loading code at its first use may wait for the whole GPU.
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(CYCLES_TO_SLEEP)
        x.fill_(3)
    with current:
        cuda(axpy)(2, *arguments)
    assert stream.query() == (libraries == "both"), "only a mix of libraries waits"
    stream.synchronize()
    assert y.tolist() == [6] * 1000


def test_a_call_can_be_captured_in_a_graph(torch):
    x, y = torch.ones(2, 1000, device="cuda")
    cuda(axpy)(1, x, y)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        cuda(axpy)(1, x, y)
    graph.replay()
    graph.replay()
    assert y.tolist() == [4] * 1000


def test_more_than_2_to_the_31_cells(torch):
    bump = kernel_from(
        "def bump(x: InOut[u8, n]):\n    for i in range(n):\n        x[i] += u8(i % 3)"
    )
    x = torch.ones((1 << 31) + 4, dtype=torch.uint8, device="cuda")
    cuda(bump)(x)
    assert all((x[start::3] == start + 1).all() for start in range(3))


def test_arrays_on_a_gpu_that_is_not_current(torch):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    x = torch.ones(3, device="cuda:1")
    assert cuda(add)(x, x).tolist() == [2, 2, 2] and torch.cuda.current_device() == 0
    with pytest.raises(sl.ContractError, match="x is on device 1, y is on device 0"):
        cuda(add)(x, x.to("cuda:0"))


def test_a_warm_start_runs_no_compiler():
    cuda(add)
    program = """
import sys
from tools.device.kernels import add
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and sys.exit("it ran a program"))
add.compile(target="cuda")
assert "islpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
