"""NumPy's functions that compute on whole arrays, and the tables of all that take arrays."""

from functools import partial

from sureloop.frontend.building.conversions import make
from sureloop.frontend.building.values import ARRAYS, NONE, SCALARS, Slice, Static, Value
from sureloop.frontend.indexing import arrays, elementwise, masks, slices
from sureloop.frontend.library import (
    einsum,
    layouts,
    new_arrays,
    patterns,
    products,
    rearrangements,
    reductions,
    reshaping,
    ufuncs,
)
from sureloop.frontend.library.array_arguments import (
    Table,
    array_of,
    bad_argument,
    dtype_of,
    each,
    formula_of,
    one_axis,
    require_rank,
    view_of,
)
from sureloop.frontend.library.entries import Site
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import F64, INT, Type


def _reduce(
    name: str, site: Site, a: Value, axis: Value = NONE, *, keepdims: Value = build.FALSE
) -> Value:
    is_whole = name in ("any", "all") and (axis, keepdims) == (NONE, build.FALSE)
    may_be_long = (
        isinstance(a, ir.View) and len(a.shape) == 1 and not isinstance(a.shape[0], ir.Const)
    )
    if is_whole and may_be_long and site.frame.is_for_a_cpu and not site.frame.is_numpys:
        return site.prelude(f"_{name}", a)
    return _total(name, site, a, axis, keepdims=keepdims)


def _total(
    name: str,
    site: Site,
    a: Value,
    axis: Value = NONE,
    dtype: Value = NONE,
    *,
    keepdims: Value = build.FALSE,
) -> Value:
    keeps = bool(arrays.constant(site.frame, keepdims, "keepdims", site.node))
    return reductions.reduce_array(
        site.frame, name, a, axis, keeps, dtype_of(site, dtype), site.node
    )


def _norm(
    site: Site, x: Value, ord: Value = NONE, axis: Value = NONE, keepdims: Value = build.FALSE
) -> Value:
    source, calculus = array_of(site, x), site.frame.arithmetic(site.node)
    rank = len(reductions.axes_of(site.frame, axis, len(source.shape), site.node))
    if isinstance(ord, SCALARS):
        site.frame.needs_constant(ord)
    if ord not in (NONE, Static("fro") if rank == 2 else build.integer(2)):
        return site.prelude("_norm_of_order", source, ord, axis, keepdims)

    def square(value: Expr) -> Expr:
        value = calculus.convert(value, value.type if value.type.kind in "fc" else F64)
        parts = calculus.complex.parts(value) if value.type.is_complex else [value]
        squares = [calculus.binary("pow", part, build.integer(2)) for part in parts]
        return calculus.binary("add", *squares) if squares[1:] else squares[0]

    squares = elementwise.apply(site.frame, square, [source], site.node)
    return each(site, "sqrt", _total("sum", site, squares, axis, keepdims=keepdims))


def _count_nonzero(
    site: Site, a: Value, axis: Value = NONE, *, keepdims: Value = build.FALSE
) -> Value:
    return _total("sum", site, each(site, "not_equal", a, build.ZERO), axis, keepdims=keepdims)


def _matmul(site: Site, x1: Value, x2: Value, /) -> Value:
    return products.matmul(site.frame, x1, x2, site.node)


def _outer(site: Site, a: Value, b: Value) -> Value:
    lines = (reshaping.flat_unless(site, formula_of(site, v), NONE)[0] for v in (a, b))
    return ufuncs.outer("multiply", site, *lines)


def _conjugate(site: Site, a: Value, /) -> Value:
    is_real = isinstance(a, ARRAYS) and not elementwise.type_of(a).is_complex
    return a if is_real else each(site, "conjugate", a)


def _clip(
    site: Site,
    a: Value,
    a_min: Value = NONE,
    a_max: Value = NONE,
    *,
    min: Value = NONE,
    max: Value = NONE,
) -> Value:
    low, high = min if a_min == NONE else a_min, max if a_max == NONE else a_max
    a = formula_of(site, a)
    low, high = _reachable(site, a.type, "max", low), _reachable(site, a.type, "min", high)
    if NONE not in (low, high):
        return each(site, "clip", a, low, high)
    if low == high:
        return each(site, "positive", a)
    return each(site, "maximum", a, low) if high == NONE else each(site, "minimum", a, high)


def _reachable(site: Site, type: Type, name: str, bound: Value) -> Value:
    """A Python int beyond the end of an integer type clips nothing, and so need not fit in it."""
    if not isinstance(bound, SCALARS) or bound.type != INT or not type.is_integer:
        return bound
    end = type.lowest if name == "max" else type.highest
    return make(name, (bound, build.integer(end)), INT) if INT.lowest < end < INT.highest else bound


def _round(site: Site, a: Value, decimals: Value = build.ZERO) -> Value:
    return (
        each(site, "round", a) if decimals == build.ZERO else site.prelude("_round_to", a, decimals)
    )


def _nonzero(site: Site, a: Value) -> Value:
    if not (source := array_of(site, a)).shape:
        raise bad_argument(site, "the array has no axes")
    return masks.select(site.frame, source, site.node).indices(site.frame, site.node)


def _where(site: Site, condition: Value, x: Value = NONE, y: Value = NONE, /) -> Value:
    return _nonzero(site, condition) if x == y == NONE else each(site, "where", condition, x, y)


def _take(site: Site, a: Value, indices: Value, axis: Value = NONE) -> Value:
    source, axis = reshaping.flat_unless(site, view_of(site, a), axis)
    if slices.is_mask(chosen := array_of(site, indices) if isinstance(indices, tuple) else indices):
        raise bad_argument(site, "the indices are bools")
    whole = (Slice(None, None, None),) * one_axis(site, axis, len(source.shape))
    taken = slices.subscript(site.frame, view_of(site, source), (*whole, chosen), site.node)
    return formula_of(site, taken) if isinstance(taken, ir.View) else taken


def _bincount(
    site: Site, x: Value, /, weights: Value = NONE, minlength: Value = build.ZERO
) -> Value:
    values = view_of(site, x)
    if weights != NONE:
        require_rank(site, (1,), values, weights := view_of(site, weights))
        elementwise.require_equal(
            site.frame, values.shape[0], weights.shape[0], site.node, or_one=False
        )
        # With no values, NumPy gives integers even if there are weights.
        if site.frame.decide(build.compare("le", values.shape[0], 0), site.node):
            weights = NONE
    return site.prelude("_bincount", values, weights, minlength)


def _item(site: Site, a: Value, /) -> Value:
    source = formula_of(site, a)
    for length in source.shape:
        elementwise.require_equal(site.frame, length, build.ONE, site.node, or_one=False)
    number = source.item((build.ZERO,) * len(source.shape))
    return site.frame.arithmetic(site.node).convert(number, number.type.python)


_FOLDS = ("min", "max", "any", "all", "argmin", "argmax")

# Functions that are methods too.
_SHARED: Table = {
    "cumsum": partial(ufuncs.cumulative, "add"),
    "cumprod": partial(ufuncs.cumulative, "multiply"),
    "dot": einsum.dot,
    "clip": _clip,
    "round": _round,
    "nonzero": _nonzero,
    "take": _take,
    **{name: partial(_total, name) for name in ("sum", "prod", "mean")},
    **{name: partial(_reduce, name) for name in _FOLDS},
}
_OWN: Table = {
    "amin": _SHARED["min"],
    "amax": _SHARED["max"],
    "around": _round,
    "bincount": _bincount,
    "count_nonzero": _count_nonzero,
    "matmul": _matmul,
    "outer": _outer,
    "where": _where,
    "linalg.norm": _norm,
}
METHODS: Table = {
    "conj": _conjugate,
    "conjugate": _conjugate,
    "item": _item,
    **_SHARED,
    **layouts.METHODS,
    **new_arrays.METHODS,
    **patterns.METHODS,
    **rearrangements.METHODS,
    **reshaping.METHODS,
}
PRELUDE_METHODS = {name: name for name in ("var", "std", "trace", "searchsorted")}
PRELUDE_METHODS |= {name: name for name in ("argsort", "argpartition")} | {"compress": "_compress"}
PRELUDE_METHODS |= {name: f"_{name}_in_place" for name in ("sort", "partition")}
FUNCTIONS: Table = {
    f"numpy.{name}": function
    for module in (einsum, new_arrays, patterns, rearrangements, reshaping, ufuncs)
    for name, function in (_SHARED | _OWN | module.FUNCTIONS).items()
}
