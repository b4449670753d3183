"""Whether a kernel's results are NumPy's: in kind, dtype, shape, value and shared memory."""

import ml_dtypes
import numpy as np

from tests.conformance.inputs import matches
from tests.conformance.operands import EXTREME, MILD, SPECIAL
from tests.plain.comparing import leaves, sharing, skeleton
from tests.plain.scalar_programs import is_same

_ELEMENTARY = "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan sinh cosh tanh hypot erf erfc"
_ELEMENTARY += " asin acos atan atan2 asinh acosh atanh arcsin arccos arctan arctan2 arcsinh"
_ELEMENTARY += " arccosh arctanh pow power float_power angle phase ndtr expit sinc logaddexp"
_ELEMENTARY += " logaddexp2 logspace geomspace"
# NumPy leaves the order of their sums open. It decides what overflows, so they get no huge floats.
_SUMS = "sum mean var std nansum nanmean average trace trapezoid dot vdot inner matmul tensordot"
_SUMS += " einsum convolve correlate cov corrcoef histogram linalg.* add.reduce sum(items)"
_SUMS += " scipy.linalg.* fft.* nanvar nanstd nanprod roots"
# tests/routines holds these to their own bounds.
_SPECIAL = "gamma gammaln psi beta betaln xlogy logsumexp erfinv ndtri i0 j0 j1"
_SPECIAL += " gammainc gammaincc betainc"
_SUMS += " math.gamma math.lgamma" + "".join(f" scipy.special.{name}" for name in _SPECIAL.split())
_SUMS += " hamming hanning blackman bartlett"
_PRODUCTS = "multiply square prod prod(items) cumprod nanprod nancumprod outer kron"
_PRODUCTS += " cross polyval pow power float_power"
# Of zeros that tie, either may win.
_TIES = "minimum maximum fmin fmax min max amin amax nanmin nanmax clip ptp sort partition unique"
_TIES += " median nanmedian quantile percentile nanquantile nanpercentile"
_TIES += " union1d intersect1d setdiff1d"
_CHOICES = "min max min(items) max(items) sum(items) math.prod(items)"
_ULPS, _ULPS_OF_A_SUM = 8, 64


def _is_among(names, entry):
    """A ufunc's methods, and `math`'s function of the same name, count as it does."""
    return any(matches(names, name) for name in (entry.short, *entry.name.split(".")[1:]))


def is_sum(entry):
    return matches(_SUMS, entry.short) or "@" in entry.name


def hardest_for(entry, has_complex):
    """BLAS's builds differ on complex infinities, and fused products on which parts overflow."""
    if is_sum(entry):
        return MILD if has_complex else SPECIAL
    return (
        SPECIAL if has_complex and ("*" in entry.name or _is_among(_PRODUCTS, entry)) else EXTREME
    )


def difference(entry, found, expected):
    """Each is a result and then the arguments after the call. None if they agree."""
    if matches(_CHOICES, entry.name) and _is_an_equal_number(found[0], expected[0]):
        return None
    if entry.name == "scipy.linalg.cho_factor":
        found, expected = ((_defined_part(*own[0]), own[1]) for own in (found, expected))
    if skeleton(found) != skeleton(expected):
        return f"types or shapes: {skeleton(found[0])}, where NumPy has {skeleton(expected[0])}"
    ours, theirs = leaves(found), leaves(expected)
    arrays = [np.asarray(leaf) for leaf in theirs]
    inexact = [a.dtype for a in arrays if _is_inexact(a.dtype)]
    for mine, wanted in zip(map(np.asarray, ours), arrays, strict=True):
        if not _is_inexact(wanted.dtype):
            agrees = np.array_equal(mine, wanted)
        else:
            with np.errstate(all="ignore"):
                agrees = _is_close(entry, mine, wanted, inexact)
        if not agrees:
            return f"values: {mine.tolist()}, where NumPy has {wanted.tolist()}"
    if sharing(ours) != sharing(theirs):
        return f"shared memory: {sharing(ours)}, where NumPy has {sharing(theirs)}"
    return None


def _defined_part(factor, lower):
    """SciPy leaves the other triangle open, and its versions differ on the flag's type."""
    return np.tril(factor) if lower else np.triu(factor), bool(lower)


def _is_an_equal_number(found, expected):
    """Where Python's own number meets another type, a kernel may return it in that type."""
    return type(expected) in (bool, int, float) and is_same(found, expected)


def _is_inexact(dtype):
    return dtype.kind in "fc" or dtype.type.__module__ == "ml_dtypes"


def _is_close(entry, mine, wanted, dtypes):
    """`dtypes` has the floats that took part, of which the coarsest sets the tolerance."""
    eps = max(float(ml_dtypes.finfo(dtype).eps) for dtype in dtypes)
    least = max(float(ml_dtypes.finfo(dtype).smallest_subnormal) for dtype in dtypes)
    mine, wanted = (
        np.stack([z.real, z.imag]) for z in (mine.astype(complex), wanted.astype(complex))
    )
    sizes = np.where(np.isfinite(wanted), abs(wanted), 0)
    # NumPy may fuse the products of complex numbers, and errs relative to the larger part.
    is_complex = any(dtype.kind == "c" for dtype in dtypes)
    is_rounded = is_complex or "**" in entry.name or _is_among(_ELEMENTARY, entry)
    ulps = min(_ULPS * (1 + 3 * is_complex), 0.1 / eps) * is_rounded
    allowed = ulps * (eps * sizes.max(0) + least)
    if is_sum(entry):
        allowed = min(_ULPS_OF_A_SUM * eps, 0.03) * sizes.max(initial=4)
    is_same = (mine == wanted) | (np.isnan(mine) & np.isnan(wanted))
    if not (is_sum(entry) or _is_among(_TIES, entry) or is_complex):
        is_same &= (wanted != 0) | (np.signbit(mine) == np.signbit(wanted))
    return (is_same | ((mine != wanted) & (abs(mine - wanted) <= allowed))).all()
