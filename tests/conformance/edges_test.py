"""Inputs that random draws seldom reach, or that their tolerances would excuse."""

import itertools
import math

import numpy as np
import pytest

import sureloop as sl
from tests.plain.comparing import assert_alike, assert_as_numpy
from tests.support import kernel_from
from tests.support.interpreting import interpreted

INF, NAN = math.inf, math.nan
BYTES = np.array([1, 2, 200], np.uint8)


def both(body, *arguments):
    """The kernel's result and NumPy's. The parameters are x, y and z."""
    kernel = kernel_from(f"def case({', '.join('xyz'[: len(arguments)])}):\n    {body}")
    with np.errstate(all="ignore"):
        runs = interpreted(kernel), kernel.__wrapped__
        return [run(*(a.copy() if hasattr(a, "copy") else a for a in arguments)) for run in runs]


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ("return np.dot(x, 200), np.inner(x, 200), np.outer(x, 200).T, np.kron(x, 2)", [BYTES]),
        ("return np.add.outer(x, 255), np.clip(x, -3, 300)", [BYTES]),
        ("return np.greater(x, 0.5, dtype=bool), np.isnan(x, dtype=bool)", [np.array([0.2, NAN])]),
        ("return np.add(x, x, dtype=None) % 4", [np.array([2**53 + 1])]),
        ("return np.cumsum(x, out=y)[-1]", [np.full(300, 0.1, np.float32), np.zeros(300)]),
        ("return np.prod(x, 0, out=y)", [np.full((3, 2), 1e20, np.float32), np.zeros(2)]),
        ("return np.prod(x.T)", [np.tile([1e200, 1e-200], (2, 1))]),
        ("return np.split([1, 2], x)", [[]]),
        ("return x.sum(0, out=y)", [np.full((2, 2), 60000, np.float16), np.zeros(2)]),
        (
            "return np.convolve(x, y), np.correlate(y, x, 'same')",
            [np.ones(4), np.array([1, 1, NAN])],
        ),
        ("return np.linalg.det(np.diag(x))", [np.array([1e200, 1e200, 1e-200, 1e-200])]),
        ("return np.linalg.det(np.diag(x))", [np.array([1e-300, 1e-300, -1e300, 1e300])]),
        ("a = np.where(x[0] > 0, 1.0, 2.0); b = a; a += 1; return b", [np.ones(2)]),
        ("b = np.array(x, copy=1); b[0] = 9; return x", [np.ones(2)]),
        ("return np.concatenate((np.arange(np.int8(x)), y))", [np.uint8(3), np.zeros(2)]),
        ("return x < 2, x[0] < 2", [np.array([complex(1, NAN)])]),
        ("return x ** 0.5, x[0] ** 0.5", [np.array([-INF])]),
        ("return np.bincount(x, y, 2)", [np.zeros(0, int), np.zeros(0)]),
    ],
)
def test_as_numpy(body, arguments):
    found, expected = both(body, *arguments)
    assert_alike([found], [expected])


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        ("np.add(x, x, dtype=np.int64)", np.ones(2)),
        ("np.pad(x, (1, 2, 3))", np.ones(2)),
        ("np.average(x, weights=x[:1])", np.ones((2, 3))),
        ("np.sum(x, 0, out=x)", np.ones((2, 2))),
        ("np.reshape(x, 1, 2)", np.ones(2)),
        ("np.searchsorted(x, x)", np.array([3.0, 1, 2])),
        ("len(range(()))", 0),
        ("x - -1", BYTES[:0]),
        ("np.mgrid[:2, len(x) : 1]", np.ones(3)),
        ("np.float64(x, out=x)", np.ones(3)),
        ("x ** (1 / 3)", -8.0),
    ],
)
def test_what_has_no_real_answer_raises(call, argument):
    with pytest.raises((sl.CompileError, sl.ContractError, sl.GuardError)):
        interpreted(kernel_from(f"def case(x):\n    return {call}"))(argument)


def test_a_product_keeps_its_order():
    kernel = assert_as_numpy("def product(x):\n    return np.prod(x)", np.tile([1e200, 1e-200], 20))
    assert kernel(np.tile([2.0, 0.5], 3000)) == 1


@pytest.mark.parametrize("type", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", ["exp", "log", "sqrt", "reciprocal"])
def test_complex_functions_at_the_ends_of_the_range(name, type):
    limits = np.finfo(type)
    sizes = [
        0,
        limits.smallest_subnormal,
        1e-9,
        1,
        1 + 4 * limits.eps,
        1.5,
        np.log(limits.max) + 0.5,
    ]
    parts = [sign * float(size) for size in [*sizes, limits.max, INF] for sign in (1, -1)]
    z = np.array([complex(*pair) for pair in itertools.product([*parts, NAN], repeat=2)], type)
    found, expected = both(f"return np.{name}(x)", z)
    size = np.nan_to_num([abs(expected.real), abs(expected.imag)], posinf=0).max(0)
    for ours, theirs in ((found.real, expected.real), (found.imag, expected.imag)):
        with np.errstate(all="ignore"):
            is_near = abs(ours - theirs) <= 8 * limits.eps * size + limits.smallest_subnormal
        is_same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        assert list(z[~(is_near | is_same)]) == []
