"""Discrete Fourier transforms, with their shifts and frequencies."""

from typing import Any

import numpy as np

from sureloop.language import routines


def _fitted(a: Any, length: Any, axis: Any, type: Any) -> Any:
    """With the axis last, and cut or padded with zeros."""
    lines = np.moveaxis(a, axis, -1)
    if length is None:
        return lines.astype(type, copy=False)
    made, kept = np.zeros((*lines.shape[:-1], length), type), min(length, lines.shape[-1])
    made[..., :kept] = lines[..., :kept]
    return made


def _room(a: Any, length: Any, axis: Any, type: Any) -> Any:
    return np.empty([length if k == axis % a.ndim else a.shape[k] for k in range(a.ndim)], type)


def _scale(n: Any, norm: Any, is_inverse: Any) -> Any:
    assert norm in (None, "backward", "ortho", "forward"), "norm is backward, ortho or forward"
    assert n > 0, "there is a point"
    if norm == "ortho":
        return 1 / np.sqrt(n)
    return 1 / n if (norm == "forward") != is_inverse else 1.0


def _complex(a: Any) -> Any:
    return np.result_type(a, np.complex64) if a.dtype.kind in "fc" else np.complex128


def _transformed(given: Any, n: Any, axis: Any, norm: Any, is_inverse: Any) -> Any:
    a = np.asarray(given)
    lines = _fitted(a, n, axis, _complex(a))
    scale, made = (
        _scale(lines.shape[-1], norm, is_inverse),
        _room(a, lines.shape[-1], axis, _complex(a)),
    )
    routines.fft(is_inverse, scale, lines, np.moveaxis(made, axis, -1))
    return made


def fft_fft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _transformed(a, n, axis, norm, False)


def fft_ifft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _transformed(a, n, axis, norm, True)


def fft_rfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    a = np.asarray(a)
    lines = _fitted(a, n, axis, np.zeros(0, _complex(a)).real.dtype)
    scale, made = (
        _scale(lines.shape[-1], norm, False),
        _room(a, lines.shape[-1] // 2 + 1, axis, _complex(a)),
    )
    routines.rfft(scale, lines, np.moveaxis(made, axis, -1))
    return made


def fft_irfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    a = np.asarray(a)
    assert a.dtype != np.float16, "the floats have 32 or 64 bits"
    assert a.shape[axis] > 0, "the array is not empty"
    length = 2 * (a.shape[axis] - 1) if n is None else n
    scale = _scale(length, norm, True)
    lines = _fitted(a, None if n is None else n // 2 + 1, axis, _complex(a))
    made = _room(a, length, axis, lines.real.dtype)
    routines.irfft(scale, lines, np.moveaxis(made, axis, -1))
    return made


def _axes(a: Any, s: Any, axes: Any) -> Any:
    """Pairs of a length, or None, and an axis."""
    if s is None:
        return tuple([(None, axis) for axis in (range(np.ndim(a)) if axes is None else axes)])
    assert axes is None or len(s) == len(axes), "there is a length for each axis"
    own = tuple(range(-len(s), 0)) if axes is None else axes
    return tuple([(np.shape(a)[own[k]] if s[k] == -1 else s[k], own[k]) for k in range(len(s))])


def _along(a: Any, pairs: Any, norm: Any, is_inverse: Any) -> Any:
    if len(pairs) == 0:
        return a
    return _along(
        _transformed(a, pairs[-1][0], pairs[-1][1], norm, is_inverse), pairs[:-1], norm, is_inverse
    )


def fft_fftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    return _along(np.asarray(a), _axes(a, s, axes), norm, False)


def fft_ifftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    return _along(np.asarray(a), _axes(a, s, axes), norm, True)


def fft_rfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    pairs = _axes(a, s, axes)
    return _along(np.fft.rfft(a, pairs[-1][0], pairs[-1][1], norm), pairs[:-1], norm, False)


def fft_irfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    pairs = _axes(a, s, axes)
    return np.fft.irfft(_along(a, pairs[:-1][::-1], norm, True), pairs[-1][0], pairs[-1][1], norm)


def fft_fft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return np.fft.fftn(a, s, axes, norm)


def fft_ifft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return np.fft.ifftn(a, s, axes, norm)


def fft_rfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return np.fft.rfftn(a, s, axes, norm)


def fft_irfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return np.fft.irfftn(a, s, axes, norm)


def _shifted(given: Any, axes: Any, sign: Any) -> Any:
    x = np.asarray(given)
    assert x.ndim > 0, "the array has an axis"
    own: Any = (
        tuple(range(x.ndim)) if axes is None else (axes,) if np.isscalar(axes) else tuple(axes)
    )
    return np.roll(x, tuple([sign * (x.shape[axis] // 2) for axis in own]), own)


def fft_fftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, 1)


def fft_ifftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, -1)


def fft_fftfreq(n: Any, d: Any = 1.0) -> Any:
    assert n > 0, "there is a point"
    k = np.arange(int(n))
    return np.where(2 * k < n, k, k - int(n)) * (1.0 / (n * d))


def fft_rfftfreq(n: Any, d: Any = 1.0) -> Any:
    assert n > 0, "there is a point"
    return np.arange(int(n) // 2 + 1) * (1.0 / (n * d))
