"""Random numbers. `_draw_NAME` is a generator's method, or with None for `g`, `np.random.NAME`."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from sureloop.language import routines
from sureloop.language.streams import DISTRIBUTIONS

OF_THE_MODULE_ONLY = ["default_rng", "rand", "randint", "randn", "random_sample", "seed"]
# `np.random` has older methods for most of these, which routine_random.h does not.
OF_GENERATORS_ONLY = [
    "f",
    "geometric",
    "integers",
    "pareto",
    "power",
    "rayleigh",
    "standard_cauchy",
]
OF_GENERATORS_ONLY += ["standard_t", "vonmises", "wald", "weibull"]
_KINDS: Any = SimpleNamespace(**{name: number for number, name in enumerate(DISTRIBUTIONS)})


def _is_negative(x: Any) -> Any:
    """NumPy takes NaN, but not -0."""
    return np.signbit(np.float64(x)) & np.equal(x, x)


def _cell(x: Any, shape: Any, at: Any) -> Any:
    return np.broadcast_to(x, shape)[at] if np.ndim(x) else np.asarray(x)[()]


def _drawn(g: Any, kind: Any, size: Any, type: Any, p: Any, q: Any, r: Any) -> Any:
    if np.ndim(p) + np.ndim(q) + np.ndim(r) == 0:
        made = np.empty(() if size is None else size, type)
        routines.draw(kind, g, np.asarray(p)[()], np.asarray(q)[()], np.asarray(r)[()], made)
        return made[()] if size is None else made
    made = np.empty((np.isnan(p) | np.isnan(q) | np.isnan(r)).shape if size is None else size, type)
    for at in np.ndindex(made.shape):
        own = _cell(p, made.shape, at), _cell(q, made.shape, at), _cell(r, made.shape, at)
        made[at] = _drawn(g, kind, None, type, *own)
    return made


def _in_python(value: Any, size: Any) -> Any:
    return value.item() if size is None and np.ndim(value) == 0 else value


def _real(x: Any) -> Any:
    return np.asarray(x, np.float64)


def _floats(g: Any, kind: Any, size: Any, p: Any = 0.0, q: Any = 0.0, r: Any = 0.0) -> Any:
    return _in_python(_drawn(g, kind, size, np.float64, _real(p), _real(q), _real(r)), size)


def _of_type(g: Any, double: Any, single: Any, size: Any, dtype: Any) -> Any:
    assert g is not None or dtype is None, "only a generator takes a dtype"
    if np.dtype(dtype) == np.float32:
        return _in_python(_drawn(g, single, size, np.float32, 0.0, 0.0, 0.0), size)
    assert np.dtype(dtype) == np.float64, "the dtype is float32 or float64"
    return _floats(g, double, size)


def _draw_random(g: Any, size: Any = None, dtype: Any = None) -> Any:
    return _of_type(g, _KINDS.standard_uniform, _KINDS.standard_uniform_f, size, dtype)


def _draw_standard_normal(g: Any, size: Any = None, dtype: Any = None) -> Any:
    return _of_type(g, _KINDS.standard_normal, _KINDS.standard_normal_f, size, dtype)


def _draw_random_sample(g: Any, size: Any = None) -> Any:
    return _draw_random(g, size)


def _draw_rand(g: Any, *shape: Any) -> Any:
    return _draw_random(g, shape if len(shape) else None)


def _draw_randn(g: Any, *shape: Any) -> Any:
    return _draw_standard_normal(g, shape if len(shape) else None)


def _draw_uniform(g: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    width = _real(high) - _real(low)
    assert np.all(np.isfinite(width)), "the range is finite"
    assert g is None or not np.any(_is_negative(width)), "the range does not run backwards"
    return _floats(g, _KINDS.uniform, size, low, width)


def _draw_standard_exponential(g: Any, size: Any = None) -> Any:
    return _floats(g, _KINDS.standard_exponential, size)


def _draw_standard_cauchy(g: Any, size: Any = None) -> Any:
    return _floats(g, _KINDS.standard_cauchy, size)


def _draw_exponential(g: Any, scale: Any = 1.0, size: Any = None) -> Any:
    assert not np.any(_is_negative(scale)), "the parameters are in range"
    return _floats(g, _KINDS.exponential, size, scale)


def _draw_rayleigh(g: Any, scale: Any = 1.0, size: Any = None) -> Any:
    assert not np.any(_is_negative(scale)), "the parameters are in range"
    return _floats(g, _KINDS.rayleigh, size, scale)


def _draw_standard_gamma(g: Any, shape: Any, size: Any = None) -> Any:
    assert not np.any(_is_negative(shape)), "the parameters are in range"
    return _floats(g, _KINDS.standard_gamma, size, shape)


def _draw_chisquare(g: Any, df: Any, size: Any = None) -> Any:
    assert not np.any(np.less_equal(df, 0)), "the parameters are in range"
    return _floats(g, _KINDS.chisquare, size, df)


def _draw_standard_t(g: Any, df: Any, size: Any = None) -> Any:
    assert not np.any(np.less_equal(df, 0)), "the parameters are in range"
    return _floats(g, _KINDS.standard_t, size, df)


def _draw_pareto(g: Any, a: Any, size: Any = None) -> Any:
    assert not np.any(np.less_equal(a, 0)), "the parameters are in range"
    return _floats(g, _KINDS.pareto, size, a)


def _draw_power(g: Any, a: Any, size: Any = None) -> Any:
    assert not np.any(np.less_equal(a, 0)), "the parameters are in range"
    return _floats(g, _KINDS.power, size, a)


def _draw_weibull(g: Any, a: Any, size: Any = None) -> Any:
    assert not np.any(_is_negative(a)), "the parameters are in range"
    return _floats(g, _KINDS.weibull, size, a)


def _draw_normal(g: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    assert not np.any(_is_negative(scale)), "the parameters are in range"
    return _floats(g, _KINDS.normal, size, loc, scale)


def _draw_laplace(g: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    assert not np.any(_is_negative(scale)), "the parameters are in range"
    return _floats(g, _KINDS.laplace, size, loc, scale)


def _draw_gumbel(g: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    assert not np.any(_is_negative(scale)), "the parameters are in range"
    return _floats(g, _KINDS.gumbel, size, loc, scale)


def _draw_logistic(g: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    assert not np.any(_is_negative(scale)), "the parameters are in range"
    return _floats(g, _KINDS.logistic, size, loc, scale)


def _draw_lognormal(g: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    assert not np.any(_is_negative(sigma)), "the parameters are in range"
    return _floats(g, _KINDS.lognormal, size, mean, sigma)


def _draw_gamma(g: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    assert not np.any(_is_negative(shape) | _is_negative(scale)), "the parameters are in range"
    return _floats(g, _KINDS.gamma, size, shape, scale)


def _draw_beta(g: Any, a: Any, b: Any, size: Any = None) -> Any:
    assert not np.any(np.less_equal(a, 0) | np.less_equal(b, 0)), "the parameters are in range"
    return _floats(g, _KINDS.beta, size, a, b)


def _draw_f(g: Any, dfnum: Any, dfden: Any, size: Any = None) -> Any:
    assert not np.any(np.less_equal(dfnum, 0) | np.less_equal(dfden, 0)), (
        "the parameters are in range"
    )
    return _floats(g, _KINDS.f, size, dfnum, dfden)


def _draw_wald(g: Any, mean: Any, scale: Any, size: Any = None) -> Any:
    assert not np.any(np.less_equal(mean, 0) | np.less_equal(scale, 0)), (
        "the parameters are in range"
    )
    return _floats(g, _KINDS.wald, size, mean, scale)


def _draw_vonmises(g: Any, mu: Any, kappa: Any, size: Any = None) -> Any:
    assert not np.any(_is_negative(kappa)), "the parameters are in range"
    return _floats(g, _KINDS.vonmises, size, mu, kappa)


def _draw_triangular(g: Any, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
    assert not np.any(np.greater(left, mode) | np.greater(mode, right) | np.equal(left, right)), (
        "the parameters are in range"
    )
    return _floats(g, _KINDS.triangular, size, left, mode, right)


def _draw_poisson(g: Any, lam: Any = 1.0, size: Any = None) -> Any:
    assert np.all((_real(lam) >= 0) & (_real(lam) < 9.2e18)), "the parameters are in range"
    return _in_python(_drawn(g, _KINDS.poisson, size, np.int64, _real(lam), 0.0, 0.0), size)


def _draw_geometric(g: Any, p: Any, size: Any = None) -> Any:
    assert np.all((_real(p) > 0) & (_real(p) <= 1)), "the parameters are in range"
    return _in_python(_drawn(g, _KINDS.geometric, size, np.int64, _real(p), 0.0, 0.0), size)


def _whole(n: Any) -> Any:
    assert np.asarray(n).dtype.kind in "biu" and np.all(np.less(n, 2**63)), "it has integers"
    return np.asarray(n).astype(np.int64)


def _draw_binomial(g: Any, n: Any, p: Any, size: Any = None) -> Any:
    assert np.all((_whole(n) >= 0) & (_real(p) >= 0) & (_real(p) <= 1)), (
        "the parameters are in range"
    )
    return _in_python(_drawn(g, _KINDS.binomial, size, np.int64, _whole(n), _real(p), 0.0), size)


def _draw_integers(
    g: Any, low: Any, high: Any = None, size: Any = None, *, endpoint: Any = False
) -> Any:
    first, last = _whole(0 if high is None else low), _whole(low if high is None else high)
    if size is not None:  # noqa: SIM102
        if np.prod(size) == 0:
            return np.zeros(size, np.int64)
    assert np.all(first <= last if endpoint else first < last), "the range is not empty"
    return _drawn(
        g, _KINDS.bounded_uint64_fill, size, np.int64, first, last - int(not endpoint), 0.0
    )


def _draw_randint(g: Any, low: Any, high: Any = None, size: Any = None) -> Any:
    return _in_python(_draw_integers(g, low, high, size), size)


def _exchange(x: Any, i: Any, j: Any) -> None:
    for at in np.ndindex(x.shape[1:]):
        x[(i, *at)], x[(j, *at)] = x[(j, *at)], x[(i, *at)]


def _draw_shuffle(g: Any, x: Any) -> None:
    assert isinstance(x, np.ndarray) and x.ndim > 0, "it is an array with an axis"
    for i in range(len(x) - 1, 0, -1):
        _exchange(x, i, int(_drawn(g, _KINDS.interval, None, np.int64, i, 0, 0.0)))


def _draw_permutation(g: Any, x: Any) -> Any:
    made = np.arange(int(_whole(x))) if np.ndim(x) == 0 else np.array(x)
    _draw_shuffle(g, made)
    return made


def _distinct(g: Any, count: Any, wanted: Any) -> Any:
    """A generator shuffles the end of a long range, and otherwise uses Floyd's method."""
    if g is None:
        return _draw_permutation(g, count)[:wanted]
    is_long = count > 10000 and wanted > count // 50
    pool, is_taken = np.arange(count if is_long else wanted), np.zeros(count, np.bool)
    for k in range(0 if is_long else wanted):
        last = count - wanted + k
        found = int(_draw_integers(g, last + 1))
        pool[k] = last if is_taken[found] else found
        is_taken[pool[k]] = True
    for i in range(len(pool) - 1, max(len(pool) - wanted, 1) - 1, -1):
        _exchange(pool, i, int(_draw_integers(g, i + 1)))
    return pool[len(pool) - wanted :]


def _draw_choice(g: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    assert np.ndim(a) <= 1, "the choices have one axis"
    count = len(a) if np.ndim(a) else int(_whole(a))
    assert count > 0, "there is a choice"
    if p is not None:
        assert replace, "only choices with replacement take probabilities"
        assert np.shape(p) == (count,) and np.all(_real(p) >= 0), "each choice has a probability"
        totals, slack = (
            np.cumsum(_real(p)),
            3.4e-4 if np.asarray(p).dtype == np.float32 else 1.49e-8,
        )
        assert abs(totals[-1] - 1) <= slack, "the probabilities sum to 1"
        places = np.searchsorted(totals / totals[-1], _draw_random(g, size), "right")
    elif replace:
        places = _draw_integers(g, count, None, size)
    else:
        wanted = 1 if size is None else int(np.prod(size))
        assert 0 <= wanted <= count, "there are choices enough"
        found = _distinct(g, count, wanted)
        places = found[0] if size is None else found.reshape(size).copy()
    return np.asarray(a)[places] if np.ndim(a) else _in_python(places, size)


def _draw_seed(g: Any, seed: Any) -> None:
    assert 0 <= _whole(seed) < 2**32, "the seed has 32 bits"
    routines.seed(int(seed), np.empty(0))


def _draw_default_rng(g: Any, seed: Any = None) -> Any:
    assert seed is None or _whole(seed) >= 0, "the seed is not negative"
    address: Any = np.empty((), np.uint64)
    routines.default_rng(-1 if seed is None else int(seed), address)
    return routines.generator_at(address[()])
