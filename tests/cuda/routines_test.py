"""Sorting, Fourier transforms and stacks of small matrices, in a GPU's code."""

import numpy as np
import pytest

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from tests.cuda.targets import sampled
from tests.plain.comparing import assert_as_numpy
from tests.support import kernel_from

LENGTHS = 9, 7, 8, 16, 37, 64, 65, 210, 517


def keys(*shape):
    """With ties, NaN and both infinities."""
    values = [*range(-20, 20), np.nan, np.inf, -np.inf]
    return np.random.default_rng(shape).choice(values, shape)


def reals(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def waves(*shape):
    return reals(*shape) + 1j * reals(1, *shape)[0]


def positive(count):
    return (a := reals(count, 3, 3)) @ a.mT + np.eye(3)


CASES = {
    "sort": ("np.sort(x)", keys),
    "sort columns": ("np.sort(x, axis=0)", lambda n: keys(n, 6).astype(np.float32)),
    "argsort": ("np.argsort(x, kind='stable')", lambda n: keys(6, n)),
    "integers": ("np.sort(x)", lambda n: (50 * reals(n)).astype(np.int8)),
    "median": ("np.median(x)", reals),
    "unique": ("np.unique(x, return_counts=True)", keys),
    "fft": ("np.fft.fft(x)", waves),
    "ifft": ("np.fft.ifft(x, norm='ortho')", lambda n: waves(6, n).astype(np.complex64)),
    "rfft": ("np.fft.rfft(x)", reals),
    "irfft": ("np.fft.irfft(x, len(x) + 1)", waves),
    "inv": ("np.linalg.inv(x)", positive),
    "cholesky": ("np.linalg.cholesky(x)", positive),
    "eigvalsh": ("np.linalg.eigvalsh(x)", positive),
}


@pytest.mark.parametrize("name", sampled(CASES, ["argsort"]))
def test_it_agrees_with_numpy_and_has_a_grid(name):
    expression, make = CASES[name]
    kernel = kernel_from(f"def f(x): return {expression}").compile(target="cuda", emulate=True)
    for length in (*LENGTHS, *[1, 2, 0] * ("sort" in expression), *[1, 2] * (name == "fft")):
        assert_as_numpy(kernel, make(length))
    snapshot = kernel._version_for({"x": make(517)})._snapshot
    body = compilation.scheduled(snapshot, contiguous_variant(snapshot), "sm_90").function.body
    passes = [s.body for s in walk.statements(body) if isinstance(s, ir.Forever)]
    on_host = [b for b in passes if any(c.array.shape for c in walk.cells(b)) and "fft" in name]
    assert all(map(has_a_grid, [body, *on_host]))


def has_a_grid(block):
    return any(isinstance(s, ir.For) and s.tag.mode in ir.ON_GPU for s in walk.statements(block))
