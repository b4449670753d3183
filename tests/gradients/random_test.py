"""Random programs, against complex steps through the same source in plain Python."""

import os

import numpy as np
import pytest

import sureloop as sl
from tests.support import kernel_from
from tests.support.float_programs import HEAD, Writer

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
TINY = 1e-30


@pytest.mark.parametrize("seed", range(90 if FULL else 8))
def test_a_random_programs_gradient_is_right(seed):
    source, generator = Writer(seed).source(), np.random.default_rng(seed)
    adjoint, scope = sl.vjp(kernel_from(source)), {"np": np, "n": 3}
    exec(source.replace(HEAD, "def f(s, at, x, a):"), scope)
    s, (x, a, seed_a) = generator.uniform(-1, 1), generator.uniform(-1, 1, (3, 4))
    at = generator.integers(4, size=4)

    def slope(move):
        moved = a + TINY * 1j * move[5:]
        result = scope["f"](s + TINY * 1j * move[0], at, x + TINY * 1j * move[1:5], moved)
        return (0.7 * result + seed_a @ moved).imag / TINY

    expected = list(map(slope, np.eye(9)))
    for run in [adjoint.reference] + [adjoint] * (seed % 12 == 4):
        found = np.hstack(run(s, at, x, a, seed_a, 0.7))
        assert np.allclose(found, expected, 1e-9, 1e-12), source
