"""Races adjoints against PyTorch's backward pass. Both allocate their gradients."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import sureloop as sl
from tools.bench.race import SURELOOP, Problem, Result, race


@sl.kernel
def softmax_in_numpy(x: Any) -> Any:
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@sl.kernel
def matmul_in_numpy(a: Any, b: Any) -> Any:
    return a @ b


def _race(kernel: Any, forward: Callable[..., Any], shapes: list[Any], seconds: float) -> Result:
    import torch

    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    seed = torch.randn_like(output := forward(*inputs))
    ours = partial(sl.vjp(kernel), *(tensor.detach().numpy() for tensor in (*inputs, seed)))
    theirs = partial(torch.autograd.grad, output, inputs, seed, retain_graph=True)
    size = " and ".join("×".join(map(str, shape)) for shape in shapes)
    problem = Problem(size, (), (), tuple(map(np.asarray, theirs())))
    contestants = {SURELOOP: ours, "PyTorch": theirs}
    return Result(size, race(problem, contestants, exact=False, seconds=seconds))


def _product(a: Any, b: Any) -> Any:
    return a @ b


def _softmax(x: Any) -> Any:
    return x.softmax(1)


_LOOPS = import_module("examples.workloads")
RACES = {
    "matmul": partial(_race, _LOOPS.matmul, _product, [(1024, 1024)] * 2),
    "small_matmul": partial(_race, _LOOPS.matmul, _product, [(250, 780), (780, 130)]),
    "matmul_in_numpy": partial(_race, matmul_in_numpy, _product, [(1024, 1024)] * 2),
    "softmax": partial(_race, _LOOPS.softmax, _softmax, [(4096, 1024)]),
    "small_softmax": partial(_race, _LOOPS.softmax, _softmax, [(256, 1000)]),
    "softmax_in_numpy": partial(_race, softmax_in_numpy, _softmax, [(4096, 1024)]),
}
