"""Which whole-array statements share a loop, and which must not."""

import numpy as np
import pytest

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.frontend.translate import translate
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from tests.plain.comparing import assert_alike, assert_as_numpy
from tests.support import kernel_from
from tests.support.interpreting import interpreted


def temporaries(kernel):
    """The number of axes of each."""
    snapshot = kernel._version()._snapshot
    source = compilation.scheduled(snapshot, contiguous_variant(snapshot), "avx2").source
    return sorted(len(array.shape) for array in walk.declared_arrays(source) if array.shape)


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("t = a * b; u = t + 1; return t * u, u.sum()", []),
        ("t = np.exp(a - a.max(1, keepdims=True)); return t / t.sum(1, keepdims=True)", [1]),
        ("t = a + b; return t[1:, ::2] * 2", []),
        ("at = np.arange(len(a)); return np.where(at[:, None] > at, a, b)", []),
        ("m = a > b; a[m] = a[m] * b[m]; return a[~m].sum()", []),
        ("t = a + 1; a[:] = t.T", [2]),
        ("t = a + 1; a[0] = 0; return t[::-1] * a", [2]),
        ("t = a.copy(); a[1:] = t[:-1] + t[1:]", [2]),
        ("t = np.exp(a); return t / t.sum()", [2]),
        ("t = np.exp(a); a[:, 1:] = t[:, 1:] + t[:, :-1]", [1]),
        ("t = a * 2; return t @ b", [2]),
    ],
)
def test_what_is_left(body, left):
    a, b = np.random.default_rng(0).random((2, 37, 37))
    assert temporaries(assert_as_numpy(f"def f(a, b): {body}", a, b)) == left


def deepest_nest(block):
    loops = [s for s in walk.statements(block) if isinstance(s, ir.For)]
    return max((1 + deepest_nest(loop.body) for loop in loops), default=0)


@pytest.mark.parametrize(
    ("numerics", "product", "depth"),
    [
        ("exact", "a @ b @ v", 3),
        ("fast", "a @ b @ v", 2),
        ("fast", "b.T @ a.T @ a @ b @ v", 2),
        ("fast", "v @ (b.T @ a.T)", 2),
        ("fast", "v @ (b.T @ b) @ v", 2),
        ("fast", "np.exp(a @ b) @ v", 3),
        ("fast", "a @ b @ b.T", 3),
        ("fast", "a @ b @ np.ones((len(v), 3)) + 1", 3),
    ],
)
def test_a_chain_of_products_takes_its_cheapest_order_only_under_fast_numerics(
    numerics, product, depth
):
    source = f'@sl.kernel(numerics="{numerics}")\ndef f(a, b, v): return {product}'
    kernel, random = kernel_from(source), np.random.default_rng(0)
    arguments = random.random((9, 11)), random.random((11, 10)), random.random(10)
    assert_alike([interpreted(kernel)(*arguments)], [kernel.__wrapped__(*arguments)])
    kernel.check(*arguments)
    assert deepest_nest(translate(kernel._version()._snapshot).body) == depth
