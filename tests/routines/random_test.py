"""A kernel draws NumPy's own numbers, and leaves each generator as NumPy would."""

import os
import threading

import numpy as np
import pytest

import sureloop as sl
from sureloop.cli.main import main
from sureloop.frontend.library import prelude
from sureloop.numba import njit, prange
from tests.plain.comparing import leaves, skeleton
from tests.support import kernel_from

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
# The calls of one line are one kernel, in which `x` is a vector of positive floats.
SHARED = """
random() | random((2, 3)) | uniform(-1, 3, 5) | standard_normal(3) | normal() | normal(x, 2)
standard_exponential(9) | exponential(2.0, 9) | lognormal(1, x[0], 9) | laplace() | gumbel(1, 2, 3)
standard_gamma(0.3, 200) | gamma(x * 9, 2) | gamma(1) | chisquare(3, 99) | logistic(x[:, None], x)
beta(0.5, 0.4, 200) | beta(2, 0.5, 99) | beta(1e-4, 1e-4, 9) | triangular(0, 1, 3, 5)
poisson() | poisson(x * 50) | binomial(9, x / 9) | binomial(500, 0.7, 99) | binomial(0, 0.5)
permutation(9) | permutation(x[:, None] * x) | shuffle(x) | choice(7) | choice(x, (2, 3))
choice(x, 9, p=x / x.sum()) | choice(50, 7, False) | choice(20000, 900, replace=False)
"""
OF_GENERATORS = """
integers(9) | integers(-5, 2**40, 9) | integers(3, 4, 2, endpoint=True) | integers([2, 9, 5])
f(2, 3, 9) | geometric(0.1, 9) | pareto(2) | power(2) | rayleigh() | random(3, np.float32)
standard_cauchy() | standard_t(3) | vonmises(1, 2) | wald(1, 2) | weibull(2, 3)
"""
OF_THE_MODULE = """
rand() | rand(2, 3) | randn(3) | seed(7) | randn() | random_sample(2) | randint(9)
randint(2, 77, 9) | default_rng(3).random(2)
"""


def lines(text):
    return [line.split(" | ") for line in text.strip().splitlines()]


def test_every_function_has_a_call():
    def names(text):
        return {call.partition("(")[0] for line in lines(text.strip() + SHARED) for call in line}

    assert names(OF_GENERATORS) == set(prelude.GENERATOR_METHODS)
    assert {f"numpy.random.{name}" for name in names(OF_THE_MODULE)} == prelude.LEGACY_DRAWS.keys()


def outcome(function):
    generator, x = np.random.default_rng(5), np.linspace(0.2, 3, 6)
    np.random.seed(5)
    np.random.normal()  # one is left waiting
    return function(generator, x), x, generator.random(3, np.float32), np.random.normal(size=3)


CASES = [("g", line) for line in lines(SHARED + OF_GENERATORS.strip())]
CASES += [("np.random", line) for line in lines(SHARED + OF_THE_MODULE.strip())]


@pytest.mark.parametrize(("owner", "calls"), CASES[:: 1 if FULL else 2], ids=lambda v: str(v)[:20])
@pytest.mark.one_in(2)
def test_the_streams_are_numpys(owner, calls):
    kernel = kernel_from(f"def f(g, x): return {', '.join(f'{owner}.{c}' for c in calls)}")
    found, expected = outcome(kernel), outcome(kernel.__wrapped__)
    assert skeleton(found) == skeleton(expected)
    for ours, theirs in zip(leaves(found), leaves(expected), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_global_generator_and_one_in_an_object():
    kernel = kernel_from(
        """
        def walk(k):
            return walk(k - 1) + np.random.normal() if k else 0.0
        def f(holder, n):
            return sum(RNG.normal() * holder.rng.random() for _ in range(n)) + walk(n)
        """,
        RNG=None,
    )

    class Holder:
        pass

    for seed in (1, 2):
        results = []
        for function in (kernel, kernel.__wrapped__):
            np.random.seed(seed)
            kernel.__wrapped__.__globals__["RNG"] = np.random.default_rng(seed)
            (holder := Holder()).rng = np.random.default_rng(9)
            results.append([function(holder, 5), function(holder, 6)])
        assert results[0] == results[1]


def test_a_result_of_unknown_length_draws_once():
    kernel = kernel_from("def f(g): return np.arange(g.integers(50, 99))")
    assert len(kernel(np.random.default_rng(1))) == np.random.default_rng(1).integers(50, 99)


def noise(out):
    for i in prange(len(out)):
        out[i] = np.random.random()


def test_a_loop_that_draws_stays_in_order():
    np.random.seed(0)
    njit(parallel=True)(noise)(out := np.zeros(100_000))
    np.testing.assert_array_equal(out, np.random.RandomState(0).random(100_000))
    claimed = kernel_from("def f(g, y):\n    for i in sl.parallel(len(y)): y[i] = g.random()")
    with pytest.raises(sl.CompileError, match="race"):
        claimed(np.random.default_rng(), out)


def test_a_failure_gives_the_state_back():
    kernel = kernel_from("def f(x): return np.random.normal() + np.random.normal(0, x[0])")
    np.random.seed(3)
    with pytest.raises(ValueError, match="in range"):
        kernel(-np.ones(1))
    assert np.random.normal() == np.random.RandomState(3).normal(size=2)[1]
    (other := threading.Thread(target=kernel, args=[np.ones(1)], daemon=True)).start()
    other.join(60)
    assert not other.is_alive()


def test_a_library_cannot_draw(tmp_path, capsys):
    head = "import numpy as np, sureloop as sl\n@sl.kernel\ndef f() -> float:\n"
    (path := tmp_path / "k.py").write_text(head + "    return np.random.rand()\n")
    assert main(["emit", str(path), "--out", str(tmp_path)]) == 1
    assert "k.py:4" in "".join(capsys.readouterr())


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_normal_numbers_are_numpys_in_every_layer_and_tail(bits):
    kernel = sl.kernel(lambda rng: rng.normal(0.3, 1.7, 10**6) + rng.standard_normal())
    ours, theirs = (np.random.Generator(bits(1)) for _ in range(2))
    np.testing.assert_array_equal(kernel(ours), kernel.__wrapped__(theirs))
    assert ours.random() == theirs.random()


def test_threads_that_share_generators_get_no_number_twice():
    kernel = sl.kernel(lambda a, b: np.r_[a.random(10**6), np.random.random(10**6), b.random(9)])
    first, second, drawn = np.random.default_rng(1), np.random.default_rng(2), []
    np.random.seed(3)
    kernel(first, second)
    jobs = [(kernel, first, second), (kernel, second, first), (kernel.__wrapped__, first, second)]
    threads = [
        threading.Thread(target=lambda f, *given: drawn.append(f(*given)), args=job) for job in jobs
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert len(np.unique(drawn)) == 3 * (2 * 10**6 + 9)
