"""Tiled contractions give Python's results, and what tiles would get wrong is declined."""

import re
from dataclasses import replace

import numpy as np
import pytest

import sureloop as sl
from sureloop.build.toolchain import CUDA_INCLUDE_FOLDER
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.lower.gpu.contractions import tiling
from tests.cuda.contraction_cases import (
    DECLINED,
    NOT_ON_TENSOR_CORES,
    ON_TENSOR_CORES,
    TILED,
    arguments_at,
    read,
    source_of,
)
from tests.cuda.sanitizers import cuda_text, sanitizer_report
from tests.cuda.targets import FULL, on_cuda, sampled
from tests.fuzz.sanitized import outcome
from tests.support import assert_same

gpu = pytest.mark.gpu

PRODUCT, BF16_PRODUCT = source_of(TILED, "product"), source_of(ON_TENSOR_CORES, "bf16_product")
LARGEST, MIDDLE, SMALLEST = slice(1), slice(1, 2), slice(-1, None)


@pytest.fixture
def only_tiles(monkeypatch, tmp_path):
    """Leaves some of the shapes, so that small sizes get them, and fails a call that gets none."""
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path))
    lower = tiling.lower_contraction

    def without_fallback(loop, *rest):
        stop = ir.Check(build.FALSE, ir.Guard("assert", "it gets tiles", build.WRAPS.position))
        found = lower(loop, *rest)
        return found and (replace(found[0], otherwise=(stop,)),)

    def keep(shapes=slice(None)):
        for name in "register_shapes", "tensor_shapes":
            every = getattr(tiling, name)
            monkeypatch.setattr(tiling, name, lambda x, every=every: every(x)[shapes])

    monkeypatch.setattr(tiling, "lower_contraction", without_fallback)
    return keep


def check(kernel, run, *sizes, **how):
    arguments = arguments_at(kernel, *sizes, **how)
    assert_same(outcome(run, arguments), outcome(kernel.reference, arguments), f"at {sizes}")


@pytest.mark.parametrize("source", sampled(TILED, TILED[4::2]))
def test_it_gets_tiles(source, only_tiles):
    only_tiles(SMALLEST)
    text = cuda_text(read(source))
    assert "tiles_of" in text and "tensor::" not in text


@pytest.mark.parametrize("source", DECLINED)
def test_it_is_declined(source):
    assert "tiles_of" not in cuda_text(read(source))


@pytest.mark.parametrize("source", NOT_ON_TENSOR_CORES)
def test_tensor_cores_decline_it(source, only_tiles):
    only_tiles(SMALLEST)
    text = cuda_text(read(source, fast=True))
    assert "tiles_of" in text and "tensor::" not in text


def test_a_matrix_product_keeps_off_tensor_cores_under_exact_numerics():
    source = "def f(a: In[f16, n, k], b: In[f16, k, m], c: Out[f16, n, m]):\n    c[:] = a @ b"
    assert ["tensor::" in cuda_text(read(source, fast)) for fast in (False, True)] == [False, True]


@gpu
@pytest.mark.parametrize("source", sampled(TILED, TILED[1:3]))
def test_it_gives_pythons_bits(source, only_tiles):
    only_tiles(SMALLEST if "lower" in source else LARGEST)
    check(kernel := read(source), on_cuda(kernel), 17, 70, 5 if "3, 3]" in source else 43)


def in_order(a, b):
    total = np.zeros((len(a), b.shape[1]), a.dtype)
    for column, row in zip(a.T, b, strict=True):
        total += column[:, None] * row
    return total


@gpu
@pytest.mark.parametrize("shapes", sampled([LARGEST, MIDDLE, SMALLEST], [LARGEST]), ids=str)
def test_each_shape_covers_any_size(shapes, only_tiles):
    only_tiles(shapes)
    run = on_cuda(kernel := read(PRODUCT))
    for sizes in (128, 128, 8), (129, 257, 41), (1, 600, 7), (1160, 130, 4), (2, 3, 1100):
        a, b, _ = arguments_at(kernel, *sizes)
        assert_same(run(a, b), in_order(a, b), f"at {sizes}")


@gpu
@pytest.mark.skipif(not FULL, reason="each layout is a build")
def test_any_strides(only_tiles):
    only_tiles(SMALLEST)
    run = on_cuda(kernel := read(PRODUCT))
    a, b, c = arguments_at(kernel, 70, 90, 38)
    for views in (
        (a.T.copy().T, b.T.copy().T, c.T.copy().T),
        (a[::-2, ::2], b[::2, ::3], c[::2, ::3]),
    ):
        run(*views)
        assert_same(views[2], in_order(*views[:2]))


@gpu
def test_the_host_chooses_for_each_size():
    """Too little for tiles, a few tiles, and few enough that the sums are split."""
    kernel = read(source_of(TILED, "scaled_in_place").replace("f64", "f32"), fast=True)
    run = on_cuda(kernel)
    assert "splits" in cuda_text(kernel) and "splits" not in cuda_text(read(PRODUCT))
    for sizes in (0, 5, 5), (70, 80, 0), (3, 4, 5), (70, 80, 30), (5, 9, 1301):
        _, _, a, b, c = arguments_at(kernel, *sizes, whole=True)
        expected = 3 * c + 2 * a.T @ b.T
        run(2, 3, a, b, c)
        np.testing.assert_array_equal(c, expected)


@gpu
@pytest.mark.skipif(not FULL, reason="a build of its own")
def test_an_operand_that_would_be_read_out_of_bounds_gets_no_tiles(only_tiles):
    only_tiles(SMALLEST)
    kernel = read(
        """
def f(a: In[f32, n, k], b: In[f32, h, m], c: Out[f32, n, m]):
    for i in range(n):
        for j in range(m):
            acc = f32(0)
            for p in range(k):
                if a[i, p] > 0 and p < h:
                    acc += b[p, j]
            c[i, j] = acc""".strip()
    )
    check(kernel, run := on_cuda(kernel), 20, 30, 10, 10)
    with pytest.raises(sl.GuardError, match="it gets tiles"):
        check(kernel, run, 20, 30, 10, 9)


@gpu
def test_a_guard_fails_in_any_phase_and_only_in_a_real_cell(only_tiles):
    only_tiles(LARGEST)
    kernel = read(
        """
def f(a: In[i32, n, k], b: In[i32, k, m], c: InOut[i32, n, m]):
    for i in range(n):
        for j in range(m):
            acc = c[i, j] + 1
            for p in range(k):
                acc += (a[i, p] - 1) * b[p, j]
            c[i, j] = acc * 2""".strip()
    )
    run, most = on_cuda(kernel), 2**31 - 1
    for array, value, line in (2, most, 4), (0, -most - 1, 6), (1, most, 6), (2, 2**30 + 999, 7):
        arguments = arguments_at(kernel, 33, 35, 9)
        arguments[array][-1, -1] = value
        with pytest.raises(sl.GuardError, match=f":{line}: overflow"):
            run(*arguments)
    check(kernel, run, 33, 35, 9)


def tensor_cases():
    yield from ((case.values[0], "sm_90", LARGEST) for case in ON_TENSOR_CORES[:2])
    yield from ((case.values[0], "sm_80", SMALLEST) for case in ON_TENSOR_CORES[:2])
    yield from ((case.values[0], "sm_90", SMALLEST) for case in ON_TENSOR_CORES)
    yield BF16_PRODUCT, "sm_90", MIDDLE
    yield BF16_PRODUCT, "sm_80", LARGEST


TENSOR_CASES = [
    pytest.param(*case, id=f"{case[0][4 : case[0].index('(')]}-{case[1]}-{case[2].start}")
    for case in tensor_cases()
]


@gpu
@pytest.mark.parametrize(("source", "machine", "shapes"), sampled(TENSOR_CASES, TENSOR_CASES[:3:2]))
def test_tensor_cores_sum_whole_numbers_exactly(source, machine, shapes, only_tiles):
    only_tiles(shapes)
    kernel = read(source, fast=True)
    run, oracle = on_cuda(kernel, None if machine == "sm_90" else machine), read(source)
    assert "tensor::" in cuda_text(kernel)
    # Rows that start on 16 bytes are read in place, and others from a copy.
    for sizes in (136, 264, 72), (67, 21, 333), (8, 16, 1096):
        arguments = arguments_at(kernel, *sizes, whole=True)
        found, expected = outcome(run, arguments), outcome(oracle, arguments)
        np.testing.assert_array_equal(found[-1], expected[-1], f"at {sizes}")


@gpu
@pytest.mark.parametrize("format", sampled(["bf16", "f16"], ["f16"]))
@pytest.mark.parametrize("machine", sampled([None, "sm_80"], [None]))
def test_the_contract_of_tensor_cores(format, machine, only_tiles):
    import ml_dtypes

    only_tiles(SMALLEST)
    kernel = read(BF16_PRODUCT.replace("bf16", format), fast=True)
    run, limits = on_cuda(kernel, machine), ml_dtypes.finfo(getattr(sl, format))
    generator, least = np.random.default_rng(0), float(limits.smallest_normal)

    def product(a, b):
        return run(a.astype(limits.dtype), b.astype(limits.dtype))

    for depth, low in (40, -1), (1000, 0), (4099, 0):
        a, b = (
            (generator.uniform(low, 1, shape) * 2.0 ** generator.integers(-6, 6, shape)).astype(
                limits.dtype
            )
            for shape in ((16, depth), (depth, 24))
        )
        found, a64, b64 = product(a, b), a.astype(float), b.astype(float)
        scale = np.maximum(abs(a64), least) @ np.maximum(abs(b64), least)
        assert (abs(found - a64 @ b64) <= (depth + 16) * 2.0**-23 * scale).all()
        # The same bits again, and from a view that is read through a copy.
        shifted = np.concatenate([a[:, :1], a], axis=1)[:, 1:]
        assert_same([product(a, b), run(shifted, b)], [found, found])

    a, b = np.zeros((16, 24)), np.zeros((24, 16))
    a[0, 0] = b[0, 0] = 1 + float(limits.eps)
    a[1, 1], b[1, 1] = float(limits.smallest_subnormal), 2.0**14
    a[2, 2] = b[2, 2] = float(limits.max)
    a[3, 3], b[3, 3] = float(limits.smallest_subnormal), 1
    with np.errstate(all="ignore"):
        assert_same(product(a, b), in_order(a, b).astype(np.float32))
        a, b = np.ones((16, 24)), np.ones((24, 16))
        a[0, 23], a[1, 0], a[2, [3, 20]], b[0, 5] = np.nan, np.inf, (np.inf, -np.inf), 0
        assert_same(product(a, b), in_order(a, b).astype(np.float32))


def test_a_factor_that_its_loop_changes_is_read_once():
    kernel = read(
        """
def f(b: In[f64, k, k], c: InOut[f64, n, k]):
    for i in range(n):
        for p in range(k):
            s = c[i, p]
            for j in range(k):
                c[i, j] += s * b[p, j]""".strip()
    )
    check(kernel, on_cuda(kernel), 5, 0, 6)


def report(kernel, sanitizer, change=lambda text: text):
    calls = [arguments_at(kernel, *sizes) for sizes in ((9, 40, 328), (35, 33, 21))]
    return sanitizer_report(kernel, change(cuda_text(kernel)), calls, sanitizer)


@pytest.mark.parametrize("sanitizer", sampled(["thread", "address"], ["thread"]))
@pytest.mark.parametrize(
    "name", sampled(["scaled_in_place", "lower_times_lower"], ["scaled_in_place"])
)
def test_the_sanitizers_find_nothing(name, sanitizer, only_tiles):
    only_tiles(SMALLEST)
    assert report(read(source_of(TILED, name)), sanitizer) == ""


@pytest.mark.skipif(not FULL, reason="a build of its own")
@pytest.mark.parametrize("sanitizer", ["thread", "address"])
@pytest.mark.parametrize("engine", ["Warpgroups", "Warps"])
def test_the_sanitizers_find_nothing_on_tensor_cores(engine, sanitizer, only_tiles):
    only_tiles(MIDDLE)
    kernel = read(BF16_PRODUCT, fast=True)
    assert report(kernel, sanitizer, lambda text: text.replace("Warpgroups", engine)) == ""


@pytest.mark.skipif(not FULL, reason="a build of its own")
def test_the_barriers_are_needed(only_tiles):
    only_tiles(SMALLEST)
    wait = "sl::cuda::wait_copies<2>();"

    def without_barriers(text):
        return re.sub(rf"{re.escape(wait)}\s*sl::cuda::barrier\(\);", wait, text)

    assert "data race" in report(read(PRODUCT), "thread", without_barriers)


@pytest.mark.skipif(not FULL, reason="a build of its own")
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("sums_.template wait<kBusy>();", "", "under way|changed under"),
        ("sums_.template wait<0>();", "", "a sum is read while"),
        ("sums_.publish_writes();", "", "no fence after a write"),
        ("wait_copies<kAhead - 1>", "wait_copies<kAhead>", "changed under|data race"),
    ],
)
def test_the_emulator_sees_a_missing_wait(right, wrong, message, only_tiles):
    only_tiles(SMALLEST)
    header = (CUDA_INCLUDE_FOLDER / "sureloop/cuda/tensor_cores.h").read_text()
    assert right in header
    changed = header.replace(right, wrong).replace("#pragma once", "")
    include = '#include "sureloop/cuda/tensor_cores.h"'
    try:
        found = report(
            read(BF16_PRODUCT, fast=True), "thread", lambda t: t.replace(include, changed)
        )
    except AssertionError as fault:
        found = str(fault)
    assert re.search(message, found), found
