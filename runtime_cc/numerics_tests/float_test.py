"""The float operations that have one right answer, against NumPy and Python."""

import platform
from fractions import Fraction

import numpy as np
import pytest

from runtime_cc.numerics_tests.probes import Build, assert_same_bits
from runtime_cc.numerics_tests.samples import FLOATS, SCALE, floats, pairs, spread_floats

pytestmark = pytest.mark.parametrize("dtype", FLOATS)

NUMPY_NAMES = {"floor_div": "floor_divide"}


@pytest.mark.parametrize("function", ["abs", "sqrt", "floor", "ceil", "trunc", "rint", "sign"])
def test_unary(build: Build, function: str, dtype: str) -> None:
    x = np.concatenate([floats(dtype), spread_floats(dtype, 30_000 * SCALE)])
    assert_same_bits(build.apply(function, x), getattr(np, function)(x), x)


@pytest.mark.parametrize("function", ["floor_div", "mod", "copysign", "fmod"])
def test_binary(build: Build, function: str, dtype: str) -> None:
    a, b = pairs(floats(dtype), floats(dtype))
    expected = getattr(np, NUMPY_NAMES.get(function, function))(a, b)
    assert_same_bits(build.apply(function, a, b), expected, a, b)


@pytest.mark.parametrize("function", ["floor_div", "mod", "fmod"])
def test_remainders_next_to_whole_multiples(build: Build, function: str, dtype: str) -> None:
    """In order of their quotients, so that whole vectors take the short way."""
    b = spread_floats(dtype, 30_000 * SCALE)
    b = b[np.isfinite(b) & (b != 0)]
    near = (b * np.geomspace(0.5, 2.0 ** (np.finfo(b.dtype).nmant + 3), len(b)).round()).astype(
        dtype
    )
    for a in (near, -np.nextafter(near, 0), np.nextafter(near, 2 * near), near * b.dtype.type(0.7)):
        expected = getattr(np, NUMPY_NAMES.get(function, function))(a, b)
        assert_same_bits(build.apply(function, a, b), expected, a, b)


@pytest.mark.parametrize("predicate", ["isnan", "isinf", "isfinite"])
def test_classification(build: Build, predicate: str, dtype: str) -> None:
    x = floats(dtype)
    assert_same_bits(build.holds(predicate, x), getattr(np, predicate)(x), x)


def test_min_and_max_are_pythons(build: Build, dtype: str) -> None:
    a, b = pairs(floats(dtype), floats(dtype))
    for builtin in (min, max):
        expected = np.array(list(map(builtin, a.tolist(), b.tolist())), dtype)
        assert_same_bits(build.apply(builtin.__name__, a, b), expected, a, b)


@pytest.mark.parametrize("function", ["minimum", "maximum"])
def test_minimum_and_maximum_propagate_nan(build: Build, function: str, dtype: str) -> None:
    a, b = pairs(floats(dtype), floats(dtype))
    # This compares values, since the sign of a zero that ties is unspecified.
    np.testing.assert_array_equal(build.apply(function, a, b), getattr(np, function)(a, b))


def test_fma_is_fused_where_the_target_can(build: Build, dtype: str) -> None:
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 500)).astype(dtype)
    product = a * b
    # A product's rounding error is a float, which only a fused operation recovers.
    errors = [
        float(Fraction(x) * Fraction(y) - Fraction(rounded))
        for x, y, rounded in zip(a.tolist(), b.tolist(), product.tolist(), strict=True)
    ]
    is_fused = build.name.startswith("avx") or platform.machine() == "aarch64"
    expected = np.array(errors, dtype) if is_fused else np.zeros_like(a)
    assert_same_bits(build.apply("fma", a, b, -product), expected, a, b)
