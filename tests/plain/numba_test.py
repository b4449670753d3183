"""Code that was written for Numba. Where Numba is installed, it confirms each expected value."""

import copy
import itertools
import os

import numpy as np
import pytest

import sureloop as sl
from tests.plain.comparing import assert_alike
from tests.plain.numba_stand_in import IS_REAL, numba
from tests.support import kernel_from, module_from, statuses
from tests.support.interpreting import interpreted

BYTES, SINGLES = np.uint8([200, 100]), np.float32([2**24, 1, 1])
HELPERS = """
@numba.njit
def add(a, b):
    return a + b
@numba.njit
def total(x):
    acc = 0.0
    for v in x:
        acc += v
    return acc
@numba.njit
def relu(v):
    return max(v, 0) - 250
@numba.njit
def scaled(x):
    return x * 0.5, x * 2, np.sqrt(x), np.where(x > 1, x, 0)
@numba.njit("int32(int64)")
def low_bits(state):
    return state * 65537
@numba.njit(["int64(int64)", "float32(float32)"])
def thrice(v):
    return v * 3
@numba.njit(locals={"h": numba.uint8})
def checksum(x):
    h = 0
    for v in x:
        h = h * 31 + v
    return h
@numba.njit
def bump(x):
    x[0] += 100
    x[1:] = 301
@numba.njit("uint64(uint64)")
def mix(state):
    state = state * np.uint64(0xBF58476D1CE4E5B9)
    return state ^ (state >> np.uint64(31))
@numba.njit
def congruential(seed):
    for _ in range(3):
        seed = (seed * 6364136223846793005 + 1442695040888963407) >> 1
    return seed
@numba.vectorize(["float32(float32, float32)", "float64(float64, float64)"])
def gap(a, b):
    return a - b if a > b else 0.1
@numba.vectorize()
def plus(a, b):
    return a + b
@numba.guvectorize(["void(float64[:], float64, float64[:])"], "(n),()->()")
def shifted_sum(row, shift, out):
    out[0] = row.sum() + shift
"""
CALLS = [
    ("add(x[0], x[1])", BYTES, 300),
    ("add(x[1], -x[0].astype(np.int16))", BYTES, -100),
    ("add(x[1], 0.1) * x[1]", SINGLES, np.float32(1.1)),
    ("total(x)", SINGLES, 2.0**24 + 2),
    ("relu(x[0])", BYTES, -50),
    ("relu(max(x[1], 150))", BYTES, -100),
    ("[a.dtype == np.float64 for a in scaled(x)]", SINGLES, [True, False, False, True]),
    ("scaled(x)[1:3]", BYTES, (np.int64([400, 200]), np.sqrt(np.float32([200, 100])))),
    ("low_bits(x[0] + 40000)", np.int64([1]), 40001 * 65537 - 2**32),
    ("thrice(x[0]), thrice(np.float32(0.1))", np.int32([2**30]), (3 * 2**30, 0.30000001192092896)),
    ("checksum(x)", BYTES, (200 * 31 + 100) % 256),
    ("(bump(x), x)[1].copy()", BYTES, np.uint8([44, 45])),
    ("mix(mix(x[0])) >> 60, mix(x[0]) / 2**64", np.int64([1]), (12, 0.7474407806024189)),
    ("congruential(len(x))", BYTES, 1964121273679311570),
    ("gap(x, 2.0)", SINGLES, np.float32([2**24 - 2, 0.1, 0.1])),
    ("gap(x[0], 1), gap(1.0, 2)", np.int32([3]), (np.float64(2), np.float64(0.1))),
    ("plus(x, x[0])", BYTES, np.uint64([400, 300])),
    ("shifted_sum(x, 1)", SINGLES, np.float64(2**24 + 3)),
    ("shifted_sum(np.outer(x, x), x)", np.float64([1, 2]), np.float64([4, 8])),
]


@pytest.mark.parametrize(("call", "x", "expected"), CALLS, ids=[call[0] for call in CALLS])
def test_a_helper_computes_with_numbas_types(call, x, expected):
    kernel = kernel_from(f"{HELPERS}def f(x): return {call}", numba=numba)
    if IS_REAL:
        assert_alike([kernel.__wrapped__(x.copy())], [expected])
    found = interpreted(kernel)(x.copy())
    assert_alike([found], [expected])
    np.testing.assert_equal(found, expected)


@pytest.mark.parametrize(
    ("call", "said"),
    [("thrice(x)", "no one signature"), ("raw(x[0])", "@intrinsic"), ("gap(1j, x)", "signature")],
)
def test_what_numba_would_not_run_as_written_is_refused(call, said):
    source = f"{HELPERS}raw = numba.extending.intrinsic(lambda c, v: None)\ndef f(x): return {call}"
    with pytest.raises(sl.CompileError, match=said):
        kernel_from(source, numba=numba)(SINGLES)


@pytest.mark.skipif(not IS_REAL, reason="only Numba has a registry of overloads")
def test_an_overload_is_refused_only_where_numba_would_use_it():
    names = module_from(
        """
        def one(v): return 1
        numba.extending.overload(one)(lambda v: lambda v: 2)
        @numba.extending.register_jitable
        def double(v): return v + v
        @numba.njit
        def inside(v): return one(v)
        @numba.njit
        def wide(v): return double(v)
        def plain(x): return one(x[0]), double(x[1]), wide(x[0])
        def compiled(x): return inside(x[0])
        """,
        numba=numba,
    )
    assert sl.kernel(names.plain)(BYTES) == (1, 200, 400)
    with pytest.raises(sl.CompileError, match="one has a Numba @overload"):
        sl.kernel(names.compiled)(BYTES)


EXPRESSIONS = """
    a + b; a - b; a * b; a / b; a // b; a % b; a ** 2; a & b; a << 3; a >> 1; -a; ~a; abs(a); a < b
    a * 0.1; a - 7; min(a, b); a if a > b else b; int(a) * 100; float(a) / 3; math.sqrt(abs(a))
    math.floor(a); np.sqrt(abs(a)); np.maximum(a, b); np.uint8(a > b) - b; divmod(a, b)[0]
    round(a)
    x + y; x * b; x / y; x + 1; x * 0.1; x > 0.1; -x; np.where(x > 2, x, b); x.sum(); sum(x)
    x.var()
    np.minimum(x, 2); np.clip(x, 1, 4); x.mean(); np.cumsum(x); np.array([a, b]); x ** 2; np.abs(x)
"""


@pytest.mark.skipif(not IS_REAL, reason="Numba is the oracle")
@pytest.mark.parametrize(
    "text", [e for line in EXPRESSIONS.split("\n    ")[1:] for e in line.strip().split("; ")]
)
def test_types_and_values_are_numbas(text):
    source = (
        f"@numba.njit\ndef g(a, b, x, y): return {text}\ndef f(x, y): return g(x[0], y[1], x, y)"
    )
    kernel = kernel_from(source, numba=numba)
    pairs = list(itertools.product(["u1", "i2", "i4", "u8", "i8", "f4", "f8"], repeat=2))
    for first, second in pairs[:: 1 if os.environ.get("SURELOOP_TEST_FULL") == "1" else 5]:
        arguments = np.array([101, 3.5]).astype(first), np.array([2.5, 120]).astype(second)
        try:
            expected = kernel.__wrapped__(*copy.deepcopy(arguments))
        except numba.TypingError:
            continue
        found = interpreted(kernel)(*arguments)
        assert_alike([found], [expected], f"{first}, {second}")
        if isinstance(expected, float):
            assert found == pytest.approx(expected, rel=1e-6 if "var" in text else 1e-12)


def test_helpers_prange_and_types():
    source = """
    @numba.njit
    def square(v):
        return v * v
    @numba.njit(parallel=True)
    def norms(a):
        out = np.empty(len(a), numba.float32)
        for i in numba.prange(len(a)):
            out[i] = square(a[i]).sum()
        return out
    """
    kernel = kernel_from(source, numba=numba)
    for run in (kernel, kernel.reference)[: 1 + IS_REAL]:
        np.testing.assert_array_equal(run(np.ones((2, 3))), np.float32([3, 3]), strict=True)
    assert statuses(kernel, "race") == {"proved"}


def test_a_kernel_that_is_numbas_function_has_its_types():
    kernel = kernel_from("@numba.njit\ndef f(x): return x[0] + x[1]", numba=numba)
    assert_alike([interpreted(kernel)(BYTES)], [300])


def test_a_race_in_prange_is_refused():
    source = "def shift(x):\n    for i in prange(1, len(x)): x[i] = x[i - 1]"
    ledger = kernel_from(source, prange=numba.prange).check(np.ones(4))
    assert [diagnostic.code for diagnostic in ledger.diagnostics()] == ["race"]
