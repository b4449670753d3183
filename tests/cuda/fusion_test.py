"""Whole-array statements share launches on a GPU, and need no memory between them."""

import numpy as np
import pytest

from examples import workloads
from tests.cuda.counting import counted
from tests.cuda.targets import sampled
from tests.support import kernel_from

NORMALISE = """
def f(x, gain):
    centred = x - x.mean(axis=-1, keepdims=True)
    variance = (centred * centred).mean(axis=-1, keepdims=True)
    return centred / np.sqrt(variance + 1e-5) * gain
"""
SOFTMAX = """
def f(x):
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
"""
IN_PLACE = """
def f(x, y):
    grown = np.exp(x)
    y[:] = grown * grown.sum(axis=1, keepdims=True) + y
    x /= np.abs(y).max(axis=1, keepdims=True)
"""
SMOOTH = """
def f(x):
    across = x[:, 2:] + x[:, :-2]
    return across[2:] * across[:-2]
"""
ONE_LAUNCH = {
    "normalise": (NORMALISE, (9, 70), (70,)),
    "normalise a stack": (NORMALISE, (7, 6, 133), (133,)),
    "softmax": (SOFTMAX, (9, 1031)),
    "softmax of the longest row that is held": (SOFTMAX, (1, 8192)),
    "in place": (IN_PLACE, (9, 70), (9, 70)),
    "stencil": (SMOOTH, (19, 70)),
    "after a product": (
        "def f(x, w, b): return np.maximum(x @ w + b, 0)",
        *((40, 70), (70, 66), (66,)),
    ),
    "after a stack of products": ("def f(a, b): return np.tanh(a @ b / 9)", (6, 20, 9), (6, 9, 70)),
    "before a sum": ("def f(x): return np.abs(x).sum(axis=0) / len(x)", (90, 70)),
}


def arrays(*shapes):
    return [np.random.default_rng(shape).random(shape, np.float32) - 0.5 for shape in shapes]


@pytest.mark.parametrize("name", sampled(ONE_LAUNCH, ["normalise a stack", "after a product"]))
def test_one_launch_and_no_temporary(name):
    source, *shapes = ONE_LAUNCH[name]
    assert counted(kernel_from(source), *arrays(*shapes)) == (1, 0)


def test_a_row_too_long_for_registers_is_kept_in_memory():
    counts = counted(kernel_from(SOFTMAX), *arrays((1, 8193)))
    assert counts.launches == 1 and counts.allocated_bytes >= 4 * 8193


ATTENTION = """
def f(q, k, v):
    powers = np.exp((scores := q @ k.T) - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True) @ v
"""


@pytest.mark.parametrize("rows", sampled([9, 1100], []))
def test_attention_keeps_scores_for_only_a_strip_of_rows(rows):
    counts = counted(kernel_from(ATTENTION), *arrays((rows, 7), (70, 7), (70, 7)))
    assert counts.allocated_bytes < 3 * 4 * min(rows, 512) * 70


@pytest.mark.parametrize("order", sampled([31, 64, 100], [70]))
def test_cholesky_takes_three_launches_for_a_panel(order):
    (root,) = arrays((order, order))
    matrix = (root @ root.T + np.eye(order)).astype(float)
    assert counted(workloads.cholesky, matrix).launches <= 3 * -(-order // 32)


BORDERS = """
def f(p):
    p[1:-1, 1:-1] *= 2
    p[:, 0], p[:, -1] = p[:, 1], p[:, -2]
    p[0], p[-1] = p[1], 0
    p[0, 0] = p[-2, -1]
"""


def test_borders_share_a_launch_unless_they_are_long():
    kernel = kernel_from(BORDERS)
    assert counted(kernel, *arrays((70, 600))).launches == 2
    assert counted(kernel, *arrays((70, 8200))).launches > 2
