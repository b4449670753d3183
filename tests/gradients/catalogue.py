"""The inputs that test the derivative of each entry in the table of functions.

Elementwise functions get theirs from their arity. The others are listed as expressions, whose free
names are those of `ARRAYS`. A statement may come first, before a semicolon.
"""

import ast
import cmath
import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy.linalg
import scipy.special

from sureloop.frontend.library import entries, prelude
from sureloop.frontend.python import library_calls
from sureloop.frontend.python.generators import FOLDS

MODULES = {"np": np, "math": math, "cmath": cmath, "scipy": scipy}
_RANDOM = np.random.default_rng(5)
ARRAYS = {
    **dict(zip("xy", _RANDOM.uniform(0.1, 0.9, (2, 4)), strict=True)),
    **dict(zip("ab", _RANDOM.normal(size=(2, 3, 3)), strict=True)),
    **dict(zip("zw", _RANDOM.normal(size=(2, 3, 2)) @ [1, 1j], strict=True)),
    "c": _RANDOM.normal(size=(3, 3, 2)) @ [1, 1j],
    "stack": _RANDOM.normal(size=(2, 3, 3)),
    "zero": np.zeros(3),
    "one_zero": np.array([2, 0, -3, 0.5]),
    "two_zeros": np.array([2, 0, -3, 0.0]),
    "tied": np.array([-1, 2, -1, 0.5, 2]),
    "level": np.full(3, 1.5),
    "gaps": np.array([1, np.nan, 3, -2, 3]),
    "knots": np.array([0, 1, 2.5, 3]),
    "on_axes": np.array([2, 0, 1.5j, -0.5j]),
    "rank_2": np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1]]),
    "no_pivot": np.array([[0.0, 1, 2], [0, 3, 5], [0, -1, 4]]),
    "rank_1": np.outer([1.0, 2, 4], [0, 1, 3]),
    "exchange": np.eye(3)[[1, 2, 0]],
}

_REALS = [0.3, -0.7, 0, 1, 1.6, -2.2, 1e-9, 40, -800]
_OPERANDS = [0.3, -0.7, 0, 1, 2, 2.3]
_COMPLEX = [0.3 + 0.4j, -0.7 + 0.2j, 0j, 1 + 0j, 2 + 0j, 1.5j, -1.1j]

WRITTEN = """
x + y | x - y | x * y | x / y | x // y | x % y | x**y | -x | +x | a @ b | z * w | z / w | c @ z
one_zero**2 | one_zero**3 | one_zero**1 | one_zero**0 | x**-1 | x**0.5 | 2**one_zero
on_axes**2 | on_axes**3 | on_axes**1 | on_axes**9 | z**0.5 | z**-2 | z**1.5 | (2 + 0j) ** on_axes
x ** one_zero[0] | x ** one_zero[1] | x ** one_zero[3] | x ** tied[0] | x ** float(one_zero[3])
z ** on_axes[0] | z ** one_zero[3] | z ** tied[0] | np.power(x, one_zero[3]) | x[0] ** one_zero[3]
a.T | z.real | z.imag | x[::-1] | x[np.array([2, 2, 0])] | x[x > 0.5] | float(x[0]) | np.float64(x)
np.sum(a, 0) | a.sum() | np.mean(a, 1, keepdims=True) | z.mean() | np.cumsum(a, 0) | x.cumsum()
np.prod(one_zero) | two_zeros.prod() | np.prod(no_pivot, 1) | np.prod(on_axes)
np.cumprod(one_zero) | two_zeros.cumprod() | np.cumprod(no_pivot, 0) | math.prod(one_zero)
np.max(tied) | tied.max() | np.amax(a, 0) | np.min(tied) | a.min(1) | np.amin(tied) | np.ptp(tied)
np.max(np.exp(tied)) | np.max(np.stack([tied, -tied[::-1] * 3, tied]), 0) | np.ptp(level[:2])
max(tied) | min(tied) | max(tied[1], tied[4]) | min(tied[0], tied[2], 7.0) | max(zero[0], 0)
sum(x * y) | sum(p * q for p, q in zip(x, y)) | sum(k * p for k, p in enumerate(x))
sum(p * p for p in reversed(x)) | tuple([x[0], y[1]])[1] | list((x[0], y[1]))[0]
divmod(x[0] * 9, y[1])[1] | complex(x[0], y[1]) * z | math.log(x[0], y[1]) | math.log(x[0])
math.hypot(x[0], x[1], x[2]) | math.hypot(zero[0], zero[1]) | math.hypot(one_zero[1])
np.add.reduce(a) | np.multiply.reduce(no_pivot) | np.maximum.reduce(tied) | np.minimum.reduce(tied)
np.add.accumulate(a) | np.multiply.accumulate(one_zero) | np.maximum.accumulate(tied)
np.minimum.accumulate(np.stack([tied, tied]))
np.var(a, 0, ddof=1) | level.var() | np.var(z) | np.std(a, 1) | level.std() | np.std(level)
np.average(a, 1, b[0]) | np.average(x, weights=one_zero) | np.average(x) | np.cov(a) | np.cov(c)
np.corrcoef(a) | np.nansum(gaps) | np.nanmean(gaps) | np.nanmax(gaps) | np.nanmin(gaps)
np.nan_to_num(gaps) | np.nan_to_num(gaps, nan=x[0]) | np.bincount(np.array([0, 2, 2, 1]), x)
np.histogram(x, 2, (0, 1), weights=y)[0] | np.histogram(x, 3)[1]
np.histogram(x, knots / 3, density=True)[0]
np.linalg.norm(x) | np.linalg.norm(zero) | np.linalg.norm(one_zero) | np.linalg.norm(on_axes)
np.linalg.norm(a, 'fro') | np.linalg.norm(no_pivot, axis=0) | np.linalg.norm(one_zero, 1)
np.linalg.norm(one_zero, 3) | np.linalg.norm(zero, 3) | np.linalg.norm(tied, np.inf)
np.linalg.norm(x, knots[1]) | np.linalg.norm(a, knots[1], 0) | np.linalg.norm(x, one_zero[0])
np.linalg.norm(x, -np.inf) | np.linalg.norm(on_axes[1:2])
np.linalg.det(a) | np.linalg.det(rank_2) | np.linalg.det(no_pivot) | np.linalg.det(rank_1)
np.linalg.det(exchange) | np.linalg.det(c) | np.linalg.det(rank_2 * z[0])
np.linalg.det(zero[:1, None]) | np.linalg.det(no_pivot.T) | np.linalg.det(a * 0 + zero)
np.linalg.inv(a) | np.linalg.inv(exchange) | np.linalg.solve(a, b) | np.linalg.solve(exchange, zero)
np.linalg.solve(c, z) | np.linalg.cholesky(a + 5 * np.eye(3)) | np.linalg.cholesky(np.diag(level))
np.linalg.cholesky(c @ c.T.conj())
np.interp(x * 4 - 0.5, knots, y) | np.interp(one_zero + 1, knots, y) | np.interp(x[0], knots, y)
np.interp(tied * 2 + 0.2, knots, y, x[0], x[1]) | np.interp(knots, knots, y)
np.interp(tied - 1, knots[:1], y[:1])
np.sinc(x) | np.sinc(one_zero) | np.sinc(x * 1e-9) | np.sinc(zero[0]) | np.polyval(x, one_zero)
np.clip(tied, -1, 2) | np.clip(x, y, 0.8) | tied.clip(0.5) | np.clip(tied, None, tied[1])
np.where(x > y, x * y, x) | np.round(x, 1) + y | np.around(x) + y | x.round() + y
np.dot(a, b) | x.dot(y) | np.vdot(z, w) | np.inner(a, b) | np.outer(x, y) | np.matmul(a, b[0])
np.tensordot(a, b, 1) | np.einsum('ij,jk,k->i', a, b, zero) | np.einsum('ii', a) | np.kron(a, b)
np.cross(a, b) | np.trace(a, 1) | a.trace() | np.convolve(x, y[:2], 'same') | np.correlate(z, w)
np.diff(a, 2) | np.gradient(x, y[0]) | np.trapezoid(x, knots) | np.trapezoid(a, dx=y[0])
np.linspace(x[0], x[1], 4) | np.linspace(level[0], level[1], 4) | np.linspace(x[0], x[1], 1)
np.linspace(x[0], x[1], 3, False, True)[1] | np.arange(x[0], x[0] + 2.5, 1 + y[0] / 9)
np.array([x[0], y[1]]) | np.asarray(x) | np.asanyarray(x) | np.ascontiguousarray(a.T) | np.copy(x)
x.copy() | np.astype(x, np.complex128) | x.astype(float) | x[:1].item() | np.real(z) | np.imag(z)
z.conj() | z.conjugate() | np.full(2, x[0]) | np.full_like(x, y[0]) | np.broadcast_to(x, (2, 4))
np.append(x, y) | np.concatenate((a, b), 1) | np.stack((x, y)) | np.vstack((x, y))
np.hstack((x, y)) | np.dstack((x, y)) | np.column_stack((x, y)) | np.split(x, 2)[1]
np.atleast_1d(x[0]) | np.atleast_2d(x) | np.atleast_3d(x) | np.expand_dims(x, 0)
np.squeeze(x[None]) | x[None].squeeze() | np.ravel(a) | a.ravel() | a.T.flatten()
np.reshape(x, (2, 2)) | x.reshape(2, 2) | np.transpose(a) | a.transpose() | np.swapaxes(a, 0, 1)
a.swapaxes(0, 1) | np.moveaxis(a, 0, 1) | np.flip(a) | np.fliplr(a) | np.flipud(a) | np.roll(x, 1)
np.diag(x, 1) | np.diagonal(a, -1) | a.diagonal() | np.tril(a) | np.triu(a, 1) | np.tile(x, 2)
np.repeat(x, 2) | x.repeat(np.array([1, 0, 2, 1])) | np.take(x, np.array([1, 1]))
x.take(np.array([3])) | np.meshgrid(x, y)[1] | np.lib.stride_tricks.sliding_window_view(x, 2)
np.pad(x, 2, 'reflect') | np.pad(x, 1, 'edge') | np.pad(a, 1, constant_values=x[0])
np.sort(a, 0) | np.partition(x, 1) | t = x.copy(); t.sort(); t | t = x.copy(); t.partition(2); t
np.median(x) | np.nanmedian(gaps[:4]) | np.quantile(a, 0.3, 1) | np.percentile(x, [10, 80])
np.nanquantile(gaps[:4], 0.3) | np.nanpercentile(gaps[:4], 70)
np.take_along_axis(a, np.argsort(b), 1) | np.compress([1, 0, 1], a, 0) | a.compress([0, 1], 1)
np.select([x > 0.5, y > 0.5], [x, y]) | np.insert(x, 1, y[0]) | np.block([[a, b], [b, a]])
np.unwrap(x * 20) | np.nanvar(gaps) | np.nanstd(gaps) | np.nanprod(gaps) | np.nancumsum(gaps)
np.nancumprod(gaps) | np.fft.fftshift(x) | np.fft.ifftshift(a) | np.fft.fftfreq(3, x[0])
np.fft.rfftfreq(3, x[0]) | np.linalg.slogdet(a)[1] | np.linalg.matrix_power(a, 3)
np.linalg.norm(a, 1) | scipy.linalg.solve_triangular(a, b) | scipy.linalg.cho_solve((a, True), b)
np.triu(scipy.linalg.cho_factor(a + 5 * np.eye(3))[0]) | np.max(level[:2] * z[0])
scipy.linalg.lu_solve((a, np.array([1, 2, 2])), b)
math.gamma(x[0]) | math.lgamma(knots[1]) | scipy.special.gamma(a * 9) | scipy.special.gammaln(a * 9)
scipy.special.psi(a * 9) | scipy.special.beta(x * 20, y) | scipy.special.betaln(x * 30, y * 30)
scipy.special.xlogy(x, y) | scipy.special.logsumexp(a, 0) | scipy.special.erfinv(x - 0.2)
scipy.special.ndtri(x) | scipy.special.i0(a) | scipy.special.j0(a * 20) | scipy.special.j1(a * 9)
scipy.special.gammainc(x * 9, y * 9) | scipy.special.gammaincc(x, y * 9)
scipy.special.betainc(x * 9, y * 9, x) | np.array_split(x, 3)[0] | np.hsplit(a, 3)[1]
np.vsplit(a, [1])[1] | np.diagflat(x)
np.unique(x) | np.union1d(x, y) | np.setdiff1d(x, y) | np.delete(x, 1) | np.extract(x > 0.5, y)
t = a.copy(); np.fill_diagonal(t, x[:3]); t | t = x.copy(); np.copyto(t[1:], y[:3]); t
t = x.copy(); t[1:].fill(y[0]); t | t = x.copy(); np.exp(t, out=t); t
t = x.copy(); np.maximum.at(t, np.array([0, 0]), level[:2]); t
np.ediff1d(a) | np.logspace(x[0], x[1], 3) | np.vander(one_zero) | np.rot90(a)
np.resize(x, (2, 3)) | np.logaddexp2(x, y) | np.logaddexp2(level, zero + 1.5)
np.geomspace(x[0], x[1], 4) | np.dsplit(stack, 3)[1] | np.setxor1d(x, y) | np.trim_zeros(x)
np.max(c, 0) | np.minimum(z, w)
np.fft.fft(z) | np.fft.ifft(c, 4, 0) | np.fft.rfft(x) | np.fft.irfft(z)
np.fft.irfft(z, 5, 0, 'ortho') | np.linalg.slogdet(stack)[1]
np.fft.fft2(a) | np.fft.ifft2(c) | np.fft.rfft2(a) | np.fft.irfft2(c) | np.fft.fftn(stack)
np.fft.ifftn(z) | np.fft.rfftn(stack) | np.fft.irfftn(c) | scipy.linalg.lu_factor(a)[0]
t = z.copy(); for _ in range(3): t[:] = np.fft.fft(t * t); t
t = a.copy(); for k in range(3): t[k] = np.sort(t[k] * t[0]); t
t = x.copy(); while t.sum() < 40: t[:] = abs(np.fft.fft(t)).max() + np.sort(t); t
scipy.linalg.expm(a) | scipy.linalg.expm(stack * 3) | scipy.linalg.expm(0 * a + zero)
np.linalg.solve(stack, b) | np.linalg.inv(stack) | np.linalg.det(stack)
np.linalg.cholesky(stack @ stack.mT) | np.linalg.det(np.stack((rank_2, no_pivot)))
"""
# These have no second derivative. At a diagonal matrix their iterations take no step.
FIRST_ORDER = """
np.linalg.eigh(a)[1] | np.linalg.eigh(stack, 'U')[1] | np.linalg.eigvalsh(c) | np.linalg.eigh(a)[0]
t = np.linalg.eigh(np.diag(knots[:3]) + zero)[1]; t[0] * t[1] | np.linalg.svdvals(c[:2])
np.linalg.svd(stack)[0] | np.linalg.svd(a)[2] | np.linalg.svd(a[:2], False)[2] | np.linalg.cond(a)
np.linalg.svd(a[:, :2], False)[0] | np.linalg.norm(a, 'nuc') | np.linalg.norm(a, 2)
np.linalg.qr(stack)[0] | np.linalg.qr(c[:, :2])[0] | np.linalg.qr(a[:2], 'r') | np.linalg.qr(c)[1]
np.linalg.pinv(exchange) | np.linalg.pinv(a[:2]) | np.linalg.lstsq(a[:, :2], b)[0]
"""

# No float that they give depends on a float that they take.
WITHOUT_DERIVATIVE = """
np.all np.allclose np.any np.argmax np.argmin np.argwhere np.array_equal np.count_nonzero
np.digitize np.dtype np.empty np.empty_like np.eye np.finfo np.flatnonzero np.identity np.iinfo
np.indices np.isclose np.iscomplexobj np.isscalar np.issubdtype np.ndarray np.ndim np.nonzero
np.ones np.ones_like np.result_type np.searchsorted np.shape np.size np.tri np.zeros np.zeros_like
np.logical_and.reduce np.logical_or.reduce np.logical_and.accumulate np.logical_or.accumulate
.all .any .argmax .argmin .nonzero .searchsorted all any len range slice
np.promote_types .view np.argsort .argsort np.argpartition .argpartition np.lexsort np.isin np.ix_
np.nanargmax np.nanargmin np.tril_indices np.triu_indices np.unravel_index np.intersect1d
np.isposinf np.isneginf np.hanning np.hamming np.blackman np.bartlett math.gcd np.gcd np.lcm
np.linalg.matrix_rank np.broadcast_shapes
np.iscomplex np.isreal np.isrealobj np.tril_indices_from np.triu_indices_from
"""
REFUSED = ["math.fsum"]  # as interface_test.py shows
REFUSED += ["np.linalg.eig", "np.linalg.eigvals", "np.roots"]  # as tests/routines shows
# These take a float apart into its bits.
REFUSED += [f"{home}.{name}" for home in ("np", "math") for name in ("frexp", "ldexp", "nextafter")]


@dataclass(frozen=True)
class Case:
    """Unless it `is_total`, it has cells at which the function has no slope."""

    text: str
    arrays: dict
    is_total: bool = True
    has_second: bool = True

    def called(self):
        calls = (node.func for node in ast.walk(ast.parse(self.text)) if isinstance(node, ast.Call))
        for name in map(ast.unparse, calls):
            is_method = "." in name and name.partition(".")[0] not in MODULES
            yield "." + name.rpartition(".")[2] if is_method else name


def _spelt(name):
    return name.replace("numpy.", "np.").removeprefix("builtins.")


def table():
    """Atomics and cooperative regions are plain loops by the time that they are reversed."""
    names = {*entries.ELEMENTWISE, *library_calls.GENERAL, *prelude.FUNCTIONS, *FOLDS}
    names |= {f".{method}" for method in library_calls.METHODS}
    return {_spelt(name) for name in names if not name.startswith("sureloop.")}


def _value(name, *operands):
    """None where Python has no finite float."""
    try:
        with np.errstate(all="ignore"):
            value = np.asarray(eval(name, MODULES.copy())(*np.array(operands)))
    except (TypeError, ValueError, ArithmeticError):
        return None
    return value if value.dtype.kind in "fc" and np.isfinite(value) else None


def _arities():
    return {_spelt(name): count for name, (count, _) in entries.ELEMENTWISE.items()}


def without_derivative():
    """Elementwise functions are asked, since they give bools or integers or take no floats."""
    found = set(WITHOUT_DERIVATIVE.split())
    for name, count in _arities().items():
        if all(_value(name, *[number] * count) is None for number in _REALS):
            found |= {name, f"{name}.outer", f"{name}.at"}
    return found


def _elementwise(name, count):
    """Every combination of points, so the operands tie too."""
    names = "pqr"[:count]
    takes_complex = name.startswith(("np.", "cmath.")) or name in ("abs", "pow")
    reals = {1: _REALS, 2: _OPERANDS}.get(count, _OPERANDS[:3])
    for numbers in [[*map(float, reals)]] + [_COMPLEX] * takes_complex:
        points = [at for at in product(numbers, repeat=count) if _value(name, *at) is not None]
        if name == "np.clip":  # a tie of all three is not halved
            points = [at for at in points if len(set(at)) > 1]
        cells = ", ".join(f"{n}[i]" for n in names)
        whole = f"{name}({', '.join(names)})"
        each = f"t = np.zeros(len(p), complex)\nfor i in range(len(p)): t[i] = {name}({cells})\nt"
        if points:
            text = whole if name.startswith(("np.", "scipy.")) else each
            yield Case(text, dict(zip(names, np.array(points).T.copy(), strict=True)), False)


def _written(text, has_second=True):
    text = text.replace("; ", "\n")
    used = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    return Case(text, {n: array for n, array in ARRAYS.items() if n in used}, True, has_second)


def cases():
    found = [_written(text) for line in WRITTEN.strip().splitlines() for text in line.split(" | ")]
    found += (
        _written(t, False) for line in FIRST_ORDER.strip().splitlines() for t in line.split(" | ")
    )
    names, flat = table(), without_derivative()
    for name, count in _arities().items():
        found += _elementwise(name, count) if name not in flat else []
        if f"{name}.outer" in names - flat:
            found.append(_written(f"{name}.outer(x, y)"))
        if f"{name}.at" in names - flat:
            found.append(_written(f"t = x.copy(); {name}.at(t, np.array([1, 3, 1]), y[:3]); t"))
    return found
