"""Each workload's arguments, its answer and its peers, on PyTorch's default device.

Answers for exact kernels keep the kernel's order of operations; the others are computed in f64.
Outputs start as NaN, so that a cell that is never written shows.
"""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.nn import functional

import sureloop as sl
from tools.device.workloads import WORKLOADS

Tensor = Any
f32, f64 = torch.float32, torch.float64


@dataclass(frozen=True)
class Problem:
    """`answers` pairs each output, or None for the result, with what one call must leave there.

    Each peer returns its own last answer, unless it works in place.
    """

    arguments: tuple[Any, ...]
    answers: list[tuple[Tensor | None, Tensor]]
    peers: dict[str, Callable[[], Any]] = field(default_factory=dict)
    tolerance: float = 0  # of the worst cell's error, as a share of the largest answer
    moved: int = 0  # the fewest bytes that must be read and written
    operations: float = 0
    reset: Callable[[], object] | None = None  # before each call of the kernel


def _random(*shape: int, dtype: Any = f32) -> Tensor:
    return torch.empty(shape, dtype=dtype).uniform_(-1, 1)


def _output(*shape: int, dtype: Any = f32) -> Tensor:
    return torch.full(shape, torch.nan, dtype=dtype)


def _mapping(
    inputs: list[Any], answer: Tensor, peer: Callable[[], Any] | None, **rest: Any
) -> Problem:
    output = _output(*answer.shape, dtype=inputs[-1].dtype)
    moved = sum(array.nbytes for array in (*inputs, output))
    peers = {"torch": peer} if peer else {}
    return Problem((*inputs, output), [(output, answer)], peers, moved=moved, **rest)


def axpy(n: int) -> Problem:
    x, y = _random(n), _random(n)

    def peer() -> None:
        y.add_(x, alpha=0.3)

    return Problem((0.3, x, y), [(y, y + 0.3 * x)], {"torch": peer}, moved=3 * x.nbytes)


def call(n: int) -> Problem:
    problem = axpy(n)
    return Problem(problem.arguments, problem.answers, problem.peers)


def call_allocating(n: int) -> Problem:
    x, y = _random(n), _random(n)
    return Problem((x, y), [(None, x + y)], {"torch": lambda: x + y})


def transpose(n: int, m: int) -> Problem:
    a = _random(n, m)
    return _mapping([a], a.T, a.T.contiguous)


def total(n: int) -> Problem:
    x = torch.rand(n)
    peers = {"torch": lambda: x.sum().item()}
    return Problem((x,), [(None, x.sum(dtype=f64))], peers, 1e-5, x.nbytes)


def dot(n: int) -> Problem:
    x, y = torch.rand(n), torch.rand(n)
    peers = {"torch": lambda: (x @ y).item()}
    return Problem((x, y), [(None, (x * y).sum(dtype=f64))], peers, 1e-5, 2 * x.nbytes)


def column_sums(n: int, m: int) -> Problem:
    a = _random(n, m)
    return _mapping([a], a.sum(0, dtype=f64), lambda: a.sum(0), tolerance=1e-4)


def row_sums(n: int, m: int) -> Problem:
    x = _random(n, m)
    return _mapping([x], x.sum(1, dtype=f64), lambda: x.sum(1), tolerance=1e-4)


def byte_counts(n: int) -> Problem:
    data, counts = torch.randint(256, (n,), dtype=torch.uint8), torch.ones(256, dtype=torch.int32)
    answers: list[tuple[Tensor, Tensor]] = [(counts, torch.bincount(data))]
    peers = {"torch": lambda: torch.bincount(data, minlength=256)}
    return Problem((data, counts.view(torch.uint32)), answers, peers, moved=data.nbytes)


def prefix_sum(n: int) -> Problem:
    x = _random(n)
    return _mapping([x], x.cumsum(0, dtype=f64), lambda: x.cumsum(0), tolerance=1e-4)


def row_prefix_sums(n: int, m: int) -> Problem:
    x = _random(n, m)
    return _mapping([x], x.cumsum(1, dtype=f64), lambda: x.cumsum(1), tolerance=1e-4)


def compaction(n: int) -> Problem:
    x, kept = _random(n), _output(n)
    answer = x[x > 0]
    answers = [(None, torch.tensor(len(answer))), (kept[: len(answer)], answer)]
    return Problem((x, kept), answers, {"torch": lambda: x[x > 0]}, moved=x.nbytes + answer.nbytes)


def argmin(n: int) -> Problem:
    x = _random(n)
    x[n // 3] = x[n // 2] = -1.5
    peers = {"torch": lambda: x.argmin().item()}
    return Problem((x,), [(None, torch.tensor(n // 3))], peers, moved=x.nbytes)


def histogram(n: int) -> Problem:
    x, counts = _random(n).clamp_(max=0.999), torch.full((256,), -1, dtype=torch.int32)
    answer = torch.bincount((x * 127).int() + 128, minlength=256)

    def peer() -> None:
        torch.histc(x, 256, -1, 1)  # the same work, with bins that are a little narrower

    return Problem((x, counts), [(counts, answer)], {"torch": peer}, moved=x.nbytes)


def blur(n: int, m: int) -> Problem:
    image = _random(n + 2, m + 2)

    def mean(cells: Tensor) -> Tensor:
        return functional.avg_pool2d(cells[None], 3, 1)[0]

    return _mapping([image], mean(image.double()), lambda: mean(image), tolerance=1e-6)


def jacobi2d(n: int, m: int, steps: int = 2) -> Problem:
    a, b = _random(n, m, dtype=f64), _random(n, m, dtype=f64)
    last_a, last_b = a.clone(), b.clone()
    for u, v in [(last_a, last_b), (last_b, last_a)] * steps:
        beside = u[1:-1, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        v[1:-1, 1:-1] = 0.2 * (beside + u[:-2, 1:-1] + u[2:, 1:-1])
    return Problem((steps, a, b), [(a, last_a), (b, last_b)], moved=4 * steps * a.nbytes)


def heat_step(n: int) -> Problem:
    u, v = _random(n, n, n, dtype=f64), _random(n, n, n, dtype=f64)
    around = sum(u.roll(shift, axis) for axis in range(3) for shift in (1, -1))
    answer = v.clone()
    answer[1:-1, 1:-1, 1:-1] = (0.25 * u + 0.125 * around)[1:-1, 1:-1, 1:-1]
    return Problem((u, v), [(v, answer)], moved=2 * u.nbytes)


def spmv(n: int) -> Problem:
    """Rows of 9 to 23 cells, in a band around the diagonal. The indices are validated once."""
    lengths = torch.randint(9, 24, (n,))
    indptr = functional.pad(lengths.cumsum(0), (1, 0))
    rows = torch.repeat_interleave(lengths)
    first = (rows - lengths[rows] // 2).clamp(0, n - 24)
    columns = (first + torch.arange(len(rows)) - indptr[rows]).int()
    indptr = indptr.int()
    values, x, y = _random(len(rows), dtype=f64), _random(n, dtype=f64), _output(n, dtype=f64)
    answer = torch.zeros_like(x).index_add_(0, rows, values * x[columns])
    matrix = torch.sparse_csr_tensor(indptr, columns, values, (n, n), check_invariants=False)
    moved = sum(array.nbytes for array in (indptr, columns, values, x, y))
    arguments = sl.freeze(indptr), sl.freeze(columns), values, x, y
    return Problem(arguments, [(y, answer)], {"cuSPARSE": lambda: matrix @ x}, 1e-13, moved)


def _with_triton(name: str, problem: Problem) -> Problem:
    if importlib.util.find_spec("triton"):
        from tools.device.triton_peers import by_rows

        problem.peers["triton"] = by_rows(name, *problem.arguments[:-1])
    return problem


def softmax(n: int, m: int) -> Problem:
    x = 10 * _random(n, m)
    problem = _mapping([x], x.double().softmax(1), lambda: x.softmax(1), tolerance=1e-5)
    return _with_triton("softmax", problem)


def layernorm(n: int, m: int) -> Problem:
    inputs = [_random(n, m), _random(m), _random(m)]

    def normalised(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        return functional.layer_norm(x, (m,), gain, bias)

    answer = normalised(*(array.double() for array in inputs))
    problem = _mapping(inputs, answer, lambda: normalised(*inputs), tolerance=1e-5)
    return _with_triton("layernorm", problem)


def normalisation(n: int, m: int) -> Problem:
    *inputs, _ = (problem := layernorm(n, m)).arguments
    return replace(problem, arguments=tuple(inputs), answers=[(None, problem.answers[0][1])])


def attention(heads: int, n: int, width: int) -> Problem:
    given = tuple(_random(heads, n, width) for _ in range(3))

    def fused(*arrays: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(*(array[None] for array in arrays))[0]

    answers = [(None, fused(*(array.double() for array in given)))]
    peers = {"torch": lambda: fused(*given)}
    return Problem(given, [*answers], peers, 1e-4, operations=4 * heads * n * n * width)


def matmul(n: int, k: int, m: int, dtype: Any = f32, tolerance: float = 2e-5) -> Problem:
    a, b, c = _random(n, k, dtype=dtype), _random(k, m, dtype=dtype), _output(n, m, dtype=dtype)
    peers = {"cuBLAS": lambda: a @ b}
    answers: list[tuple[Tensor, Tensor]] = [(c, a.double() @ b.double())]
    return Problem((a, b, c), answers, peers, tolerance, operations=2 * n * k * m)


def matmul_bf16(n: int, k: int, m: int) -> Problem:
    return matmul(n, k, m, torch.bfloat16, tolerance=5e-3)


def conv_relu(batch: int, channels: int, side: int) -> Problem:
    x = _random(batch, channels, side + 2, side + 2)
    inputs = [x, _random(channels, channels, 3, 3), _random(channels)]
    answer = functional.conv2d(*(array.double() for array in inputs)).relu()
    y = _output(*answer.shape)
    peers = {"cuDNN": lambda: functional.conv2d(*inputs).relu_()}
    return Problem((*inputs, y), [(y, answer)], peers, 2e-5, operations=18 * channels * y.numel())


def nbody(n: int) -> Problem:
    position, mass, force = _random(n, 3), _random(n) + 1.5, _output(n, 3)
    parts = []
    for here in position.double().split(1024):
        offset = position - here[:, None]
        pull = mass * (offset.square().sum(2) + 0.01) ** -1.5
        parts.append((offset * pull[..., None]).sum(1))
    answers: list[tuple[Tensor, Tensor]] = [(force, torch.cat(parts))]
    return Problem((position, mass, force), answers, {}, 1e-4, operations=18 * n * n)


def sor(n: int, m: int, steps: int = 4) -> Problem:
    f, u = _random(n, m, dtype=f64), _random(n, m, dtype=f64)
    answer = u.to("cpu", copy=True)
    WORKLOADS["sor"].kernel(steps, 1.5, f.cpu(), answer)
    return Problem((steps, 1.5, f, u), [(u, answer.to(u.device))], operations=8 * steps * n * m)


def cholesky(n: int) -> Problem:
    root = _random(n, n, dtype=f64)
    start = root @ root.T / n + torch.eye(n)
    a = start.clone()
    answers: list[tuple[Tensor, Tensor]] = [(a, torch.linalg.cholesky(start) + start.triu(1))]

    def peer() -> None:
        torch.linalg.cholesky_ex(start)

    peers: dict[str, Callable[[], Any]] = {"cuSOLVER": peer}
    return Problem((a,), answers, peers, 1e-12, operations=n**3 / 3, reset=lambda: a.copy_(start))
