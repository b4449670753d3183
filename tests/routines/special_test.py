"""The special functions keep within the bounds of docs/reference/library.md.

SciPy's own error is most of the distance for `betaln`, and near the zeros of `gammaln`.
"""

import math

import numpy as np
import pytest
import scipy.special

from tests.support import kernel_from

RNG = np.random.default_rng(0)
SMALL, WIDE = RNG.uniform(0, 3, 4000), 10 ** RNG.uniform(-300, 300, 4000)
UNIT = np.r_[RNG.random(4000), WIDE[WIDE < 1], 1 - 10 ** -RNG.uniform(0, 16, 999)]
EDGES = np.r_[0.0, -0.0, 1, -1, 2, -2, 172, -200.5, np.inf, -np.inf, np.nan, 5e-324]
# Each call, with its points, its bound in ulps, and the size below which the error is absolute.
CASES = [
    ("gamma(x)", np.r_[SMALL, SMALL * 57, -SMALL * 55], 16, 0),
    ("gammaln(x)", np.r_[SMALL, SMALL * 9, WIDE], 8, 1),
    ("gammaln(-x)", np.r_[SMALL, SMALL * 9], 16, 10),
    ("psi(x)", np.r_[SMALL, SMALL * 9, WIDE, -0.2 - SMALL / 5 - np.arange(4000) % 9], 16, 3),
    ("betaln(abs(x) + 1e-3, 7 * x * x + 1)", SMALL * 2, 256, 10),
    ("gammainc(3.5, x)", SMALL * 9, 64, 0.01),
    ("gammaincc(x, x + 1)", np.r_[SMALL, SMALL * 300], 256, 1),
    ("betainc(2.5, 7, x)", SMALL / 3, 64, 0.01),
    ("erfinv(x)", np.r_[UNIT, -UNIT], 8, 0),
    ("ndtri(x)", UNIT, 8, 0),
    ("i0(x)", np.r_[SMALL, -SMALL * 20, SMALL * 230], 16, 0),
    ("j0(x)", np.r_[SMALL, -SMALL * 20], 8, 1),
    ("j1(x)", np.r_[SMALL, -SMALL * 20], 8, 1),
]


@pytest.mark.parametrize(
    ("call", "points", "ulps", "floor"), CASES, ids=[case[0] for case in CASES]
)
def test_within_its_bound(call, points, ulps, floor):
    kernel = kernel_from(f"def f(x): return scipy.special.{call}", scipy=scipy)
    found, expected = kernel(points), kernel.__wrapped__(points)
    is_finite = np.isfinite(expected)
    errors = abs(found - expected)[is_finite] / np.spacing(
        np.maximum(abs(expected[is_finite]), floor)
    )
    assert errors.max() <= ulps, points[is_finite][errors.argmax()]
    edges = EDGES[: 8 if "betaln" in call else -1 if "gammaln" in call else None]
    np.testing.assert_allclose(kernel(edges), kernel.__wrapped__(edges), 1e-12, 1e-310)


def test_factorials_are_exact():
    kernel = kernel_from("def f(k): return math.gamma(k + 1), math.lgamma(k + 1)")
    assert [kernel(k)[0] for k in range(23)] == [math.factorial(k) for k in range(23)]
    assert kernel(0)[1] == kernel(1)[1] == 0
