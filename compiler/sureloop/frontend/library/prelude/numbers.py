"""Functions of numbers, and differences along an axis. Each follows NumPy's order of operations."""

from typing import Any

import numpy as np


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    y = np.multiply(b, 1.0) if np.ndim(b) else b * 1.0
    is_near = np.less_equal(np.abs(np.subtract(a, y)), atol + rtol * abs(y)) & np.isfinite(y)
    if equal_nan:
        return is_near | np.equal(a, y) | (np.isnan(a) & np.isnan(y))
    return is_near | np.equal(a, y)


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return bool(np.all(np.isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a1: Any, a2: Any) -> Any:
    if np.shape(a1) != np.shape(a2):
        return False
    return bool(np.all(np.equal(a1, a2)))


def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = np.asarray(x)
    assert x.dtype.kind != "c", "the numbers are real"
    if x.dtype.kind != "f":
        return x.copy()
    most = np.finfo(x.dtype).max
    high, low = most if posinf is None else posinf, -most if neginf is None else neginf
    kind = x.dtype.type
    finite = np.where(x == np.inf, kind(high), np.where(x == -np.inf, kind(low), x))
    return np.where(np.isnan(x), kind(nan), finite)


def sinc(x: Any) -> Any:
    angle = np.multiply(np.pi, x)
    nonzero = np.where(angle == 0, 1e-20, angle)
    return np.where(angle == 0, 1, np.sin(nonzero) / nonzero)


def _round_to(a: Any, decimals: Any) -> Any:
    a = np.asarray(a)
    assert a.dtype.kind in "iuf", "the numbers are integers or floats"
    scale = 1.0
    for _ in range(abs(decimals)):
        scale *= 10.0
    if decimals < 0:
        return (np.rint(np.divide(a, scale)) * scale).astype(a.dtype)
    if a.dtype.kind != "f":
        return a.copy()
    return np.rint(np.multiply(a, scale)) / scale


def polyval(p: Any, x: Any) -> Any:
    p, x = np.asarray(p), np.asarray(x)
    assert p.ndim == 1, "the coefficients have one axis"
    y = np.zeros(x.shape, np.result_type(p, x))
    assert (y.dtype == x.dtype and x.ndim > 0) or len(p) > 0, "there is a coefficient"
    for coefficient in p:
        y[...] = y * x + coefficient
    return y if x.ndim else y[()]


def cross(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    assert a.shape[-1] == 3 and b.shape[-1] == 3, "the vectors have 3 cells"
    turns = (1, 2), (2, 0), (0, 1)
    return np.stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in turns], -1)


def kron(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    if a.ndim == b.ndim == 1:
        return np.outer(a, b).flatten()
    a, b = np.atleast_2d(a), np.atleast_2d(b)
    assert a.ndim == b.ndim == 2, "the arrays have at most two axes"
    return (a[:, None, :, None] * b[:, None, :]).reshape(len(a) * len(b), a.shape[1] * b.shape[1])


def _last(a: Any, axis: Any) -> Any:
    return np.moveaxis(np.asarray(a), axis, -1)


def _step(a: Any, axis: Any) -> Any:
    whole = (slice(None),) * (axis % a.ndim)
    later, earlier = a[(*whole, slice(1, None))], a[(*whole, slice(None, -1))]
    return later != earlier if a.dtype.kind == "b" else later - earlier


def diff(a: Any, n: Any = 1, axis: Any = -1) -> Any:
    a = np.asarray(a)
    assert -a.ndim <= axis < a.ndim, "the axis exists"
    assert n >= 0, "the order is not negative"
    if n == 1:
        return _step(a, axis)
    for along in (axis,) * n:
        a = _step(a, along)
    return a


def _slope(f: Any, spacing: Any, axis: Any) -> Any:
    assert np.ndim(spacing) == 0, "each spacing is a number"
    assert f.shape[axis] >= 2, "each axis has two cells"
    made = np.empty(f.shape, f.dtype)
    slope, line = _last(made, axis), _last(f, axis)
    slope[..., 1:-1] = (line[..., 2:] - line[..., :-2]) / (2.0 * spacing)
    slope[..., 0] = (line[..., 1] - line[..., 0]) / spacing
    slope[..., -1] = (line[..., -1] - line[..., -2]) / spacing
    return made


def gradient(f: Any, *varargs: Any, axis: Any = None) -> Any:
    f = np.asarray(f)
    values = f if f.dtype.kind in "fc" else f.astype(np.float64)
    axes = tuple(range(f.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    assert len(varargs) in (0, 1, len(axes)), "there is one spacing, or one for each axis"
    spacings = varargs if len(varargs) > 1 else (varargs if varargs else (1.0,)) * len(axes)
    slopes = tuple([_slope(values, spacings[k], axes[k]) for k in range(len(axes))])
    return slopes[0] if len(axes) == 1 else slopes


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    line = _last(y, axis)
    width = dx if x is None else np.diff(x if np.ndim(x) == 1 else _last(x, axis))
    return np.sum(width * (line[..., 1:] + line[..., :-1]) / 2.0, -1)


def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi) -> Any:
    given = np.asarray(p)
    assert given.dtype.kind in "iuf" and np.result_type(given, period).kind == "f", "it has floats"
    steps, half = np.diff(given, axis=axis), period / 2
    wrapped = np.mod(steps + half, period) - half
    jumps = np.where((wrapped == -half) & (steps > 0), half, wrapped) - steps
    kept = np.where(abs(steps) < (half if discont is None else discont), 0, jumps)
    made = given.astype(np.result_type(given, period))
    np.moveaxis(made, axis, -1)[..., 1:] += np.moveaxis(np.cumsum(kept, axis), axis, -1)
    return made


def isposinf(x: Any) -> Any:
    assert not np.iscomplexobj(x), "the numbers are real"
    return np.equal(x, np.inf)


def isneginf(x: Any) -> Any:
    assert not np.iscomplexobj(x), "the numbers are real"
    return np.equal(x, -np.inf)


def _window(length: Any) -> Any:
    """From -1 to 1."""
    return np.arange(1 - int(length), int(length), 2) / max(length - 1.0, 1.0)


def hanning(M: Any) -> Any:
    return 0.5 + 0.5 * np.cos(np.pi * _window(M))


def hamming(M: Any) -> Any:
    return 0.54 + 0.46 * np.cos(np.pi * _window(M))


def blackman(M: Any) -> Any:
    return 0.42 + 0.5 * np.cos(np.pi * _window(M)) + 0.08 * np.cos(2 * np.pi * _window(M))


def bartlett(M: Any) -> Any:
    return 1 - abs(_window(M))


def math_gcd(a: Any, b: Any, /) -> Any:
    assert np.result_type(a).kind in "iu" and np.result_type(b).kind in "iu", "it takes integers"
    x, y = abs(int(a)), abs(int(b))
    while y:
        x, y = y, x % y
    return x


def ediff1d(ary: Any) -> Any:
    line = np.ravel(ary)
    return line[1:] - line[:-1]


def iscomplex(x: Any) -> Any:
    x = np.asarray(x)
    return x.imag != 0 if x.dtype.kind == "c" else np.zeros(x.shape, np.bool)[()]


def isrealobj(x: Any) -> Any:
    return not np.iscomplexobj(x)


def logspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0) -> Any:
    assert np.ndim(base) == 0, "the base is a number"
    return np.power(base, np.linspace(start, stop, num, endpoint))


def vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = np.asarray(x)
    assert x.ndim == 1, "the array has one axis"
    count = len(x) if N is None else int(N)
    made = np.ones((len(x), count), np.promote_types(x.dtype, np.int64))
    for k in range(1, count):
        own, before = (k, k - 1) if increasing else (count - 1 - k, count - k)
        made[:, own] = x if k == 1 else made[:, before] * x
    return made


def _divisor(a: Any, b: Any) -> Any:
    x, y = abs(a), abs(b)
    while y:
        x, y = y, x % y
    return x


def _multiple(a: Any, b: Any) -> Any:
    divisor = _divisor(a, b)
    return abs(a) // divisor * abs(b) if divisor else divisor


def _of_integers(function: Any, x1: Any, x2: Any) -> Any:
    model = np.asarray(np.bitwise_and(x1, x2))
    assert model.dtype.kind in "iu", "it takes integers"
    made, type = np.empty(model.shape, model.dtype), model.dtype.type
    for at in np.ndindex(made.shape):
        made[at] = function(*[type(np.broadcast_to(x, made.shape)[at]) for x in (x1, x2)])
    return made[()]


def gcd(x1: Any, x2: Any, /) -> Any:
    return _of_integers(_divisor, x1, x2)


def lcm(x1: Any, x2: Any, /) -> Any:
    return _of_integers(_multiple, x1, x2)


def isreal(x: Any) -> Any:
    if np.isscalar(x) and not isinstance(x, np.generic):
        return not iscomplex(x)
    return np.logical_not(iscomplex(x))


def logaddexp2(x1: Any, x2: Any, /) -> Any:
    type = np.asarray(np.hypot(x1, x2)).dtype
    x, y = [np.asarray(each).astype(type).astype(np.float64) for each in (x1, x2)]
    high, low = np.where(x >= y, x, y), np.where(x >= y, y, x)
    gap = np.where(np.isinf(x) & (x == y), 0, low - high)
    return (high + np.log1p(np.exp2(gap)) * np.log2(np.e)).astype(type)[()]


def geomspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    assert not np.iscomplexobj(start) and not np.iscomplexobj(stop), "the numbers are real"
    first, last = np.float64(start), np.float64(stop)
    assert first != 0 and last != 0, "neither end is 0"
    sign = np.sign(first)
    made = np.logspace(np.log10(first * sign), np.log10(last * sign), num, endpoint) * sign
    if endpoint:
        made[-1:] = last
    made[:1] = first
    return made
