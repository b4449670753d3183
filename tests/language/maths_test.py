"""Elementary functions and short strides become vector code, and agree with NumPy."""

import math
import re

import numpy as np
import pytest

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from tests.support import assert_agrees, assert_same, draw, kernel_from

UNARY = ["sin", "cos", "tan", "arcsin", "arccos", "arctan"]
UNARY += ["exp2", "expm1", "log2", "log10", "log1p"]
CALLS = [f"np.{name}(x[i])" for name in UNARY]
CALLS += [f"np.{name}(x[i], y[i])" for name in ("arctan2", "hypot", "power")] + ["math.erf(x[i])"]


def source_of(kernel):
    snapshot = kernel._snapshot
    return compilation.just_in_time_source(snapshot, contiguous_variant(snapshot), "avx2")


@pytest.mark.parametrize(("type", "numerics"), [("f32", ""), ("f64", 'numerics="fast"')])
def test_functions_agree_wherever_a_cell_falls(type, numerics):
    loops = "".join(
        f"    for i in range(n):\n        out[{row}, i] = {call}\n"
        for row, call in enumerate(CALLS)
    )
    kernel = kernel_from(
        f"@sl.kernel({numerics})\n"
        f"def each(x: In[{type}, n], y: In[{type}, n], out: Out[{type}, {len(CALLS)}, n]):\n{loops}"
    )
    x, y, out = draw(kernel, n=203)
    x[::3] *= 10.0 ** np.linspace(-20, 30, len(x[::3]))
    x[5:10] = [0.0, -0.0, np.inf, -np.inf, np.nan]
    kernel(x, y, out)
    names = {"np": np, "math": math, "x": x.astype(float), "y": y.astype(float)}
    with np.errstate(all="ignore"):
        for call, row in zip(CALLS, out, strict=True):
            exact = np.array([eval(call, names, {"i": i}) for i in range(len(x))], x.dtype)
            limits = np.finfo(x.dtype)
            np.testing.assert_allclose(row, exact, 5 * limits.eps, limits.tiny, err_msg=call)

    moved = np.empty_like(out)
    kernel(np.roll(x, 37), np.roll(y, 37), moved)
    assert_same(moved, np.roll(out, 37, axis=1))


@pytest.mark.parametrize("call", CALLS)
def test_function_runs_on_vectors(call):
    kernel = kernel_from(f"""
        def one(x: In[f32, n], y: In[f32, n], out: Out[f32, n]):
            for i in range(n):
                out[i] = {call}
    """)
    assert re.search(r"sl::store\(", source_of(kernel))


@pytest.mark.parametrize(("type", "stride"), [("f64", 2), ("f32", 3), ("u8", 4)])
def test_short_stride_leaves_the_cells_between(type, stride):
    kernel = kernel_from(f"""
        def ends(a: In[{type}, {stride} * n], b: InOut[{type}, {stride} * n]):
            for i in range(n):
                first, last = a[{stride} * i], a[{stride} * i + {stride - 1}]
                b[{stride} * i + 1] = (first * last + first) * (first - last) * last + first * first
    """)
    assert "store_strided" in source_of(kernel)
    assert_agrees(kernel, *draw(kernel, n=203), interpreted=False)
