"""The extremes of complex numbers, which go by the real part and then the imaginary. NaN wins."""

from typing import Any

import numpy as np

from sureloop.frontend.library.prelude.joining import _common_type


def _stays(x: Any, y: Any, is_max: Any) -> Any:
    high, low = (x, y) if is_max else (y, x)
    is_beyond = (high.real > low.real) | ((high.real == low.real) & (high.imag >= low.imag))
    return np.isnan(x) | (is_beyond & ~np.isnan(y))


def _complex_extreme(is_max: Any, x1: Any, x2: Any, /) -> Any:
    type = _common_type((x1, x2))
    x, y = np.asarray(x1).astype(type), np.asarray(x2).astype(type)
    return np.where(_stays(x, y, is_max), x, y)[()]


def _complex_reduction(is_max: Any, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    axes: Any = (
        tuple(range(a.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    )
    shape = np.shape(np.max(a.real, axis, keepdims=keepdims))
    if a.ndim == 0:
        return a[()]
    first = a[
        tuple([slice(1) if k in [x % a.ndim for x in axes] else slice(None) for k in range(a.ndim)])
    ]
    made = first.copy()
    for at in np.ndindex(a.shape):
        own = tuple([0 if k in [x % a.ndim for x in axes] else at[k] for k in range(a.ndim)])
        if not _stays(made[own], a[at], is_max):
            made[own] = a[at]
    return made.reshape(shape).copy()[()]
