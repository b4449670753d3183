"""Races adjoints against PyTorch's backward pass.

python -m tools.bench.gradients
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import torch

import sureloop as sl
from tools.bench.race import Problem, mismatch, race

_SECONDS = 3


@sl.kernel
def softmax_in_numpy(x: Any) -> Any:
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


_KERNELS = {**vars(import_module("examples.workloads")), "softmax_in_numpy": softmax_in_numpy}
_PROBLEMS: list[tuple[str, Callable[..., Any], list[tuple[int, ...]]]] = [
    ("matmul", torch.mm, [(1024, 1024), (1024, 1024)]),
    ("matmul", torch.mm, [(250, 780), (780, 130)]),
    ("softmax", partial(torch.softmax, dim=1), [(4096, 1024)]),
    ("softmax", partial(torch.softmax, dim=1), [(256, 1000)]),
    ("softmax_in_numpy", partial(torch.softmax, dim=1), [(4096, 1024)]),
]


def _row(name: str, forward: Callable[..., Any], shapes: list[tuple[int, ...]]) -> str:
    """Both allocate their gradients."""
    kernel = _KERNELS[name]
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    seed = torch.randn_like(output := forward(*inputs))
    ours = partial(sl.vjp(kernel), *(tensor.detach().numpy() for tensor in (*inputs, seed)))
    theirs = partial(torch.autograd.grad, output, inputs, seed, retain_graph=True)
    for found, expected in zip(ours(), theirs(), strict=True):
        if wrong := mismatch(found, np.asarray(expected), exact=False):
            raise SystemExit(f"{name} is wrong: {wrong}")
    runs = {"sureloop": lambda: ours() and None, "PyTorch": lambda: theirs() and None}
    outcomes = race(Problem("", (), (), ()), runs, exact=False, seconds=_SECONDS)
    own, peer = (1000 * min(outcome.times) for outcome in outcomes.values())
    size = " and ".join(" × ".join(map(str, shape)) for shape in shapes)
    return f"| {name}, {size} | {own:.2f} | {peer:.2f} | {peer / own:.2f}× |"


def main() -> int:
    torch.manual_seed(0)
    print("| Kernel | sureloop, ms | PyTorch, ms | Ratio |\n|---|---|---|---|")
    for problem in _PROBLEMS:
        print(_row(*problem), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
