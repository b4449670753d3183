"""The error bounds of docs/reference/maths.md, against NumPy's long double."""

import ctypes
from functools import cache

import numpy as np
import pytest
from numpy.typing import ArrayLike

from runtime_cc.numerics_tests.probes import Array, Build, assert_same_bits
from runtime_cc.numerics_tests.samples import FLOATS, SCALE, floats, pairs, spread_floats

pytestmark = pytest.mark.parametrize("dtype", FLOATS)

INLINE_BOUNDS = {"exp": 1.2, "exp2": 1.5, "expm1": 2.5, "tanh": 3.0, "erf": 2.0}
INLINE_BOUNDS |= {"log": 1.0, "log2": 1.0, "log10": 1.0, "log1p": 1.5}
INLINE_BOUNDS |= {"sin": 1.6, "cos": 1.6, "tan": 4.0, "asin": 2.5, "acos": 1.5, "atan": 2.0}
INLINE_BOUNDS |= {"atan2": 2.0, "hypot": 1.5, "pow": 1.5}
INLINE_BOUNDS |= {"sinh": 3.0, "cosh": 2.0, "asinh": 2.0, "acosh": 2.5, "atanh": 2.5}
INLINE_BOUNDS |= {"cbrt": 1.0, "erfc": 4.5}
BINARY = ["atan2", "hypot", "pow"]

both_forms = pytest.mark.parametrize("flag", ["", "<true>"])


def assert_within(bound: float, got: Array, exact: Array, *operands: Array) -> None:
    """NaN and infinity must match exactly, and so must the sign of a zero."""
    rounded, limits = exact.astype(got.dtype), np.finfo(got.dtype)
    special = ~np.isfinite(rounded) | ~np.isfinite(got) | (exact == 0)
    assert_same_bits(got[special], rounded[special], *(x[special] for x in operands))
    exponent = np.maximum(np.frexp(exact)[1] - 1, limits.minexp)
    ulps = np.where(special, 0, np.ldexp(abs(got - exact), limits.nmant - exponent))
    worst = ulps.argmax()
    assert ulps[worst] <= bound, f"{ulps[worst]:.2f} ulps at {[x[worst] for x in operands]}"


def arguments(dtype: str, count: int) -> Array:
    """Also sweeps the places where exp overflows, turns subnormal and reaches 0."""
    count *= SCALE
    limits = np.finfo(np.dtype(dtype))
    edges = np.log(np.array([limits.max, limits.smallest_normal, limits.smallest_subnormal]))
    sweeps = np.linspace(edges - 2, edges + 2, count // 30).ravel()
    neighbours = (edges + np.spacing(edges) * np.arange(-8, 9)[:, None]).ravel()
    subnormals = np.geomspace(limits.smallest_subnormal, limits.smallest_normal, 500)
    parts = [floats(dtype), spread_floats(dtype, count), sweeps, neighbours, subnormals]
    return np.concatenate(parts, dtype=dtype)


def near_quarter_turns(dtype: str) -> Array:
    """Where reducing an angle cancels most. The last is the worst f64 of all."""
    turns = np.concatenate([np.arange(3000), np.geomspace(3000, 2.0**30, 9000 * SCALE).round()])
    return np.append(turns * np.acos(np.longdouble(0)), 6381956970095103 * 2.0**797).astype(dtype)


def operand_pairs(dtype: str) -> tuple[Array, ...]:
    """Special values, like magnitudes, whole powers, and powers that span the whole range."""
    count, random = 20_000 * SCALE, np.random.default_rng(0)
    x, y = spread_floats(dtype, count), spread_floats(dtype, count, seed=1)
    base = np.append(abs(x), random.uniform(0.5, 2, count)).astype(dtype)
    reach = 1 - np.log(np.finfo(np.dtype(dtype)).smallest_subnormal)
    parts = [
        pairs(floats(dtype), floats(dtype)),
        (x, y),
        (x, x * random.uniform(-3, 3, len(x))),
        (x, np.rint(y)),
        (base, random.uniform(-reach, reach, len(base)) / np.log(base)),
    ]
    return tuple(np.concatenate(side, dtype=dtype) for side in zip(*parts, strict=True))


@cache
def cases(function: str, dtype: str) -> tuple[tuple[Array, ...], Array]:
    """Operands and true results."""
    operands: tuple[Array, ...] = (arguments(dtype, 90_000),)
    if function in BINARY:
        operands = operand_pairs(dtype)
    elif function in ("sin", "cos", "tan"):
        operands = (np.append(operands[0], near_quarter_turns(dtype)),)
    wide = [x.astype(np.longdouble) for x in operands]
    if function in ("erf", "erfc"):
        return operands, error_function(function, wide[0])
    exact = getattr(np, function)(*wide)
    if function == "pow":  # glibc's powl(-inf, -2**63) is infinite, where C says 0.
        exact = np.where(np.isinf(wide[0]), np.pow(*operands), exact)
    return operands, exact


def error_function(name: str, x: Array) -> Array:
    """NumPy has neither. ctypes would round a plain `c_longdouble` result, but not a subclass."""

    class Wide(ctypes.c_longdouble):
        pass

    function = ctypes.CFUNCTYPE(Wide, Wide)((f"{name}l", ctypes.CDLL("libm.so.6")))
    results = (bytes(function(value)) for value in (Wide * len(x)).from_buffer(x))
    return np.frombuffer(b"".join(results), np.longdouble)


@both_forms
@pytest.mark.parametrize("function", INLINE_BOUNDS)
def test_inline_error(build: Build, function: str, flag: str, dtype: str) -> None:
    operands, exact = cases(function, dtype)
    got = build.apply(function + flag, *operands)
    assert_within(INLINE_BOUNDS[function], got, exact, *operands)


@pytest.mark.parametrize("function", INLINE_BOUNDS)
def test_unfused_bits_do_not_depend_on_the_target(build: Build, function: str, dtype: str) -> None:
    operands, _ = cases(function, dtype)
    expected = Build("baseline").apply(function, *operands)
    assert_same_bits(build.apply(function, *operands), expected, *operands)


@both_forms
def test_ranges_end_at_one(build: Build, flag: str, dtype: str) -> None:
    for function in ("exp", "cos"):
        assert build.apply(function + flag, np.array([0.0, -0.0], dtype)).tolist() == [1, 1]
    for function in ("tanh", "erf"):
        got = build.apply(
            function + flag, np.append(np.linspace(0, 30, 9999), np.inf).astype(dtype)
        )
        assert got.max() == got[-1] == 1
    for function in ("sin", "cos"):
        assert abs(build.apply(function + flag, near_quarter_turns(dtype)[:-1])).max() == 1


@both_forms
def test_whole_results_are_exact(build: Build, flag: str, dtype: str) -> None:
    def check(function: str, expected: ArrayLike, *operands: ArrayLike) -> None:
        arrays = [np.array(x, dtype) for x in operands]
        assert_same_bits(build.apply(function + flag, *arrays), np.array(expected, dtype), *arrays)

    limits = np.finfo(np.dtype(dtype))
    exponents = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    check("exp2", np.ldexp(1.0, exponents), exponents)
    check("log2", exponents, np.ldexp(1.0, exponents))
    check("pow", np.ldexp(1.0, exponents), np.full(len(exponents), 2), exponents)
    check("log10", range(11), [10**k for k in range(11)])
    powers = [(b**k, b, k) for b in range(-999, 1000) for k in range(34)]
    check("pow", *zip(*(row for row in powers if abs(row[0]) < 2 << limits.nmant), strict=True))
    check("cbrt", range(-255, 256), [k**3 for k in range(-255, 256)])
    check("cosh", [1], [0])
    check("erfc", [2, 1, 0], [-np.inf, 0, np.inf])
    check("hypot", [5, 13, 29], [3, -5, 20], [4, 12, -21])


@both_forms
def test_axes_and_diagonals_are_correctly_rounded(build: Build, flag: str, dtype: str) -> None:
    ends = np.array([-1, -0.0, 0, 1], dtype)
    for function, operands in (("asin", [ends]), ("acos", [ends]), ("atan2", pairs(ends, ends))):
        exact = getattr(np, function)(*(x.astype(np.longdouble) for x in operands))
        assert_same_bits(build.apply(function + flag, *operands), exact.astype(dtype), *operands)
