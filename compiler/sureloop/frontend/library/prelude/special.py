"""Special functions. Each computes in double precision, on one number at a time."""

import math
from typing import Any

import numpy as np

_HALF_LOG_TAU = math.log(2 * math.pi) / 2


def _zeta_beyond_one(k: int) -> float:
    """By Euler and Maclaurin, from the thousandth term on."""
    tail = 1000.0 ** (1 - k) / (k - 1) + 1000.0**-k / 2 + k * 1000.0 ** (-k - 1) / 12
    tail -= k * (k + 1) * (k + 2) * 1000.0 ** (-k - 3) / 720
    return math.fsum([tail, *(float(n) ** -k for n in range(2, 1000))])


# Polynomials have their highest power first. This one is lgamma(2 + t) / t.
_NEAR_TWO = np.array(
    [(-1) ** k * _zeta_beyond_one(k) / k for k in range(28, 1, -1)] + [1 - np.euler_gamma]
)
_BERNOULLI = [-3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6]
_EVEN = np.arange(16, 0, -2)
_STIRLING, _DIGAMMA_TAIL = _BERNOULLI / (_EVEN * (_EVEN - 1)), _BERNOULLI / _EVEN


def _horner(coefficients: Any, x: Any) -> Any:
    total = np.float64(0)
    for k in range(len(coefficients)):
        total = total * x + coefficients[k]
    return total


def _each(function: Any, *given: Any) -> Any:
    """In double precision. The caller rounds to the type that SciPy would pick."""
    for x in given:
        assert not np.iscomplexobj(x) and np.asarray(x).itemsize > 2, (
            "it takes real numbers of 32 or 64 bits"
        )
    if max([np.ndim(x) for x in given]) == 0:
        return np.float64(function(*[np.float64(np.asarray(x)[()]) for x in given]))
    made = np.empty(np.shape(sum([np.isnan(x) for x in given])))
    for at in np.ndindex(made.shape):
        made[at] = function(*[np.float64(np.broadcast_to(x, made.shape)[at]) for x in given])
    return made


def _sin_pi(x: Any) -> Any:
    whole = np.rint(x)
    return np.sin(np.pi * (x - whole)) * (1 - 2 * abs(whole - 2 * np.rint(whole / 2)))


def _stirling_tail(x: Any) -> Any:
    return _horner(_STIRLING, 1 / (x * x)) / x


def _near_two(x: Any) -> Any:
    """For 0 < x < 12.5: gamma(x) is the factor times gamma(2 + t), where |t| <= 1/2."""
    whole, factor = np.rint(x), np.float64(1)
    for k in range(2, 12):
        factor *= x - whole + k if k < whole else 1.0
    return x - whole, factor


def _log_gamma(x: Any) -> Any:
    y = abs(x)
    if y < 12:
        t, factor = _near_two(y)
        value = t * _horner(_NEAR_TWO, t)
        value += np.log(factor) if y >= 1.5 else -np.log1p(t) - (np.log(y) if y <= 0.5 else 0.0)
    else:
        value = (y - 0.5) * (np.log(y) - 1) + (_HALF_LOG_TAU - 0.5) + _stirling_tail(y)
    if y == np.inf:
        return y
    if -1e-9 < x < 0:
        return value - 2 * np.euler_gamma * x
    return np.log(np.pi / abs(y * _sin_pi(y))) - value if x < 0 else value


def _gamma(x: Any) -> Any:
    y, other = abs(x), np.float64(1)
    if y < 30:
        # Up to 23 the product is exact at a whole number.
        for _ in range(18):
            if y >= 12:
                y -= 1
                other *= y
        t, factor = _near_two(y)
        value = np.exp(t * _horner(_NEAR_TWO, t)) * factor
        value /= 1.0 if y >= 1.5 else (1 + t) * (y if y <= 0.5 else 1.0)
    else:
        other = min(y, 200.0) ** (min(y, 200.0) / 2 - 0.25)  # the whole power would overflow first
        value = other / np.exp(min(y, 200.0)) * np.exp(_stirling_tail(y)) * math.sqrt(2 * math.pi)
    if x < 0:
        return np.nan if x == np.floor(x) else np.pi / _sin_pi(x) / (-x * value) / other
    return 1 / x if x == 0 else value * other


def math_lgamma(x: Any, /) -> Any:
    assert np.isscalar(x) or np.ndim(x) == 0, "it takes a number"
    return float(_log_gamma(np.float64(float(x))))


def math_gamma(x: Any, /) -> Any:
    assert np.isscalar(x) or np.ndim(x) == 0, "it takes a number"
    return float(_gamma(np.float64(float(x))))


def _gammaln(x: Any) -> Any:
    return x if x == -np.inf else _log_gamma(x)


def scipy_special_gammaln(x: Any, /) -> Any:
    return _each(_gammaln, x)


def scipy_special_gamma(x: Any, /) -> Any:
    return _each(_gamma, x)


def _digamma(x: Any) -> Any:
    y, total = 1 - x if x < 0 else x, np.float64(0)
    for _ in range(10):
        total, y = total - (1 / y if y < 10 else 0.0), y + (y < 10)
    total += np.log(y) - 0.5 / y - _horner(_DIGAMMA_TAIL, 1 / (y * y)) / (y * y)
    if x < 0:
        return np.nan if x == np.floor(x) else total - np.pi / np.tan(np.pi * (x - np.rint(x)))
    return total


def scipy_special_psi(x: Any, /) -> Any:
    return _each(_digamma, x)


def _log_beta(a: Any, b: Any) -> Any:
    """For large arguments, the terms that would cancel are taken together."""
    low, high = (a, b) if a < b else (b, a)
    assert not low <= 0, "the arguments are positive"
    if high < 12:
        return np.log(_gamma(high) / _gamma(low + high)) + _log_gamma(low)
    if high == np.inf:
        return -high if low < high else np.nan
    rest = _stirling_tail(high) - _stirling_tail(low + high) - (high - 0.5) * np.log1p(low / high)
    if low < 12:
        return rest + _log_gamma(low) + low - low * np.log(low + high)
    return rest + _stirling_tail(low) + _HALF_LOG_TAU - low * np.log1p(high / low) - np.log(low) / 2


def scipy_special_betaln(a: Any, b: Any, /) -> Any:
    return _each(_log_beta, a, b)


def _beta(a: Any, b: Any) -> Any:
    return np.exp(_log_beta(a, b))


def scipy_special_beta(a: Any, b: Any, /) -> Any:
    return _each(_beta, a, b)


def _xlogy(x: Any, y: Any) -> Any:
    return np.float64(0) if x == 0 and y == y else x * np.log(y)


def scipy_special_xlogy(x: Any, y: Any, /) -> Any:
    return _each(_xlogy, x, y)


def scipy_special_logsumexp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    assert a.dtype.kind != "c" and a.itemsize > 2, "it takes real numbers of 32 or 64 bits"
    assert a.size > 0 and a.ndim > 0, "the array is not empty"
    x = a if a.dtype.kind == "f" else a.astype(np.float64)
    most = x.max(axis, keepdims=True)
    shift = np.where(np.isfinite(most), most, 0)
    return np.log(np.exp(x - shift).sum(axis, keepdims=keepdims)) + shift.sum(
        axis, keepdims=keepdims
    )


def _numbers(text: str) -> Any:
    return np.array(text.split(), np.float64)


# With w = -log(1 - y * y), these interpolate at Chebyshev's nodes, and were fitted with 50 digits.
# The first is erfinv(y) / y in w - 3.125. The others are erfinv(y) / sqrt(w) in log(w) - 2.5 or 5.
_ERFINV_NEAR = _numbers("""
3.2407044593762247e-21 -1.1134837698279485e-21 -3.4996044354734205e-19 1.1500222520660082e-18
1.557432024622854e-17 -1.3016928016795902e-16 -4.0282154327598475e-17 6.596407712420766e-15
-4.001237735091949e-14 -8.118399443074301e-14 2.630483474056047e-12 -1.2976885526532079e-11
-5.414287198084717e-11 1.0512181539804126e-09 -4.11266082002324e-09 -2.9070382262927266e-08
4.234788173782339e-07 -1.3654691850603575e-06 -1.3882523394405316e-05 0.00018673420802464837
-0.000740702534154477 -0.00603367087142785 0.2401581824255883 1.6536545626831027
""")
_ERFINV_TAIL = _numbers("""
-1.1213659242743621e-07 -4.907107889831135e-08 6.441580454725077e-07 5.295393161599565e-08
-2.1306218631541026e-06 9.192307393572848e-07 4.996943102759895e-06 -5.980782516777686e-06
-6.598185612543424e-06 2.0401662989859783e-05 -9.073562889604542e-06 -3.4578424817943274e-05
8.238894717255061e-05 -7.396287467329748e-05 -0.00014620990954248897 0.0008881072698080414
-0.0015184926054688749 -0.004060650567675747 0.02725932932457726 0.9528431299804169
""")
_ERFINV_FAR = _numbers("""
1.1645009189838737e-15 1.2023474388041555e-15 -2.3591068763600693e-14 1.962452362633576e-14
1.6516417842470218e-13 -1.3721151184723795e-12 1.0473643828772929e-11 -5.715787307004054e-11
1.7237913805622236e-10 4.75174000183687e-10 -1.2006772606835174e-08 1.0833341960924816e-07
-6.587117940958291e-07 2.6001897814451956e-06 -2.347131575584584e-06 -5.660596137852121e-05
0.0005028565505975485 -0.0023420721590409377 0.006356256830900347 0.9919679531018365
""")


def _inverse_erf(y: Any, rest: Any) -> Any:
    """`rest` is 1 - |y|, to full precision."""
    w = -np.log(rest * (2 - rest) if rest < 0.5 else 1 - y * y)
    if w < 6.25:
        return y * _horner(_ERFINV_NEAR, w - 3.125)
    log = np.log(w)
    ratio = _horner(_ERFINV_TAIL, log - 2.5) if log < 3.2 else _horner(_ERFINV_FAR, log - 5)
    return np.copysign(w if rest == 0 else ratio * np.sqrt(w), y)


def _erfinv(y: Any) -> Any:
    return _inverse_erf(y, 1 - abs(y))


def scipy_special_erfinv(y: Any, /) -> Any:
    return _each(_erfinv, y)


def _ndtri(p: Any) -> Any:
    return math.sqrt(2) * _inverse_erf(2 * p - 1, 2 * min(p, 1 - p))


def scipy_special_ndtri(p: Any, /) -> Any:
    return _each(_ndtri, p)


def _i0(x: Any) -> Any:
    """By the power series, and from 25 on by the asymptotic one."""
    y, total = abs(x), np.float64(1)
    if y < 25:
        for k in range(44, 0, -1):
            total = 1 + total * (y * y) * (0.25 / (k * k))
        return total
    for k in range(20, 0, -1):
        total = 1 + total * ((2 * k - 1) ** 2 / (8 * k)) / y
    return np.exp(y) * (total / np.sqrt(2 * np.pi * y))


def scipy_special_i0(x: Any, /) -> Any:
    return _each(_i0, x)


def _bessel(x: Any, order: Any) -> Any:
    """For x >= 0: by the power series, by Miller's recurrence, or by Hankel's expansion."""
    if x < 1:
        total = np.float64(1)
        for k in range(10, 0, -1):
            total = 1 - total * (x * x) * (0.25 / (k * (k + order)))
        return total * x / 2 if order else total
    if x < 25:
        above, own, evens, step = np.float64(0), np.float64(1e-100), np.float64(0), 2 / x
        for k in range(64, 0, -2):
            evens += own
            above = k * step * own - above
            own = (k - 1) * step * above - own
        return (above if order else own) / (own + 2 * evens)
    even, odd, term, step = np.float64(1), np.float64(0), np.float64(1), 0.125 / x
    for k in range(1, 20, 2):
        term *= (4 * order - (2 * k - 1) ** 2) / k * step
        odd += term
        term *= ((2 * k + 1) ** 2 - 4 * order) / (k + 1) * step
        even += term
    plus, minus = np.sin(x) + np.cos(x), np.sin(x) - np.cos(x)
    return (even * minus + odd * plus if order else even * plus - odd * minus) / np.sqrt(np.pi * x)


def _j0(x: Any) -> Any:
    return _bessel(abs(x), 0)


def _j1(x: Any) -> Any:
    return -_bessel(-x, 1) if x < 0 else _bessel(x, 1)


def scipy_special_j0(x: Any, /) -> Any:
    return _each(_j0, x)


def scipy_special_j1(x: Any, /) -> Any:
    return _each(_j1, x)


_STEP_LIMIT, _TINY = 10**7, 1e-300


def _shortfall(t: Any) -> Any:
    """t - log(1 + t), whose terms cancel near 0."""
    if abs(t) > 0.25:
        return t - np.log1p(t)
    s, total = t / (2 + t), np.float64(0)
    for k in range(21, 1, -2):
        total = (total + 2 / k) * (s * s)
    return s * (t - total)


def _gamma_weight(a: Any, x: Any) -> Any:
    """x**a exp(-x) / gamma(a)"""
    if a < 12 or x < a / 2:
        return np.exp(a * np.log(x) - x - _log_gamma(a))
    return np.exp(-a * _shortfall((x - a) / a) - _stirling_tail(a)) * np.sqrt(a / (2 * np.pi))


def _lentz(state: Any, numerator: Any, denominator: Any) -> Any:
    """One more level of a continued fraction. The state ends with the fraction's value."""
    up, down = denominator + numerator / state[0], denominator + numerator * state[1]
    up, down = up if up != 0 else np.float64(_TINY), 1 / (down if down != 0 else _TINY)
    return up, down, state[2] * (up * down)


def _incomplete_gamma(a: Any, x: Any, is_upper: Any) -> Any:
    if not (a >= 0 and x >= 0) or (a == x and (a == 0 or a == np.inf)):
        return np.float64(np.nan)
    if a == 0 or x == 0 or a == np.inf or x == np.inf:
        return np.float64((x > a) != is_upper)
    k = 1
    if x < a + 1:
        term = total = 1 / a
        while term > total * 1e-17:
            assert k < _STEP_LIMIT, "the series converges"
            term *= x / (a + k)
            total, k = total + term, k + 1
        lower = min(total * _gamma_weight(a, x), 1.0)
        return 1 - lower if is_upper else lower
    state = x + 1 - a, np.float64(0), x + 1 - a
    while abs(state[0] * state[1] - 1) > 3e-16:
        assert k < _STEP_LIMIT, "the fraction converges"
        state, k = _lentz(state, k * (a - k), x + 1 - a + 2 * k), k + 1
    upper = _gamma_weight(a, x) / state[2]
    return upper if is_upper else 1 - upper


def _gammainc(a: Any, x: Any) -> Any:
    return _incomplete_gamma(a, x, False)


def _gammaincc(a: Any, x: Any) -> Any:
    return _incomplete_gamma(a, x, True)


def scipy_special_gammainc(a: Any, x: Any, /) -> Any:
    return _each(_gammainc, a, x)


def scipy_special_gammaincc(a: Any, x: Any, /) -> Any:
    return _each(_gammaincc, a, x)


def _betainc(a: Any, b: Any, x: Any) -> Any:
    if not (a >= 0 and b >= 0 and 0 <= x <= 1):
        return np.float64(np.nan)
    assert a > 0 and b > 0 and a + b < np.inf, "the arguments are positive and finite"
    weight = np.exp(a * np.log(x) + b * np.log1p(-x) - _log_beta(a, b))
    is_mirrored = x > (a + 1) / (a + b + 2)
    p, q, y = (b, a, 1 - x) if is_mirrored else (a, b, x)
    state, k = (np.float64(1), np.float64(0), np.float64(1)), 0
    while abs(state[0] * state[1] - 1) > 3e-16:
        assert k < _STEP_LIMIT, "the fraction converges"
        state = _lentz(state, -(p + k) / (p + 2 * k) * (p + q + k) / (p + 2 * k + 1) * y, 1.0)
        k += 1
        state = _lentz(state, k / (p + 2 * k) * (q - k) / (p + 2 * k - 1) * y, 1.0)
    return 1 - weight / p / state[2] if is_mirrored else weight / p / state[2]


def scipy_special_betainc(a: Any, b: Any, x: Any, /) -> Any:
    return _each(_betainc, a, b, x)
