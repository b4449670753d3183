"""Functions that ask what kind of thing a value is, which is known before the kernel runs."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sureloop.frontend.building.values import NONE, SCALARS, Slice, Static, Value
from sureloop.frontend.flow import tuples
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.inference.type_resolution import result_type
from sureloop.frontend.library import reductions
from sureloop.frontend.library.array_arguments import Table, bad_argument, dtype_of, formula_of
from sureloop.frontend.library.entries import OMITTED, Site
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.language.types import BOOL, F64, Type


def _isscalar(site: Site, element: Value) -> Value:
    return ir.Const(isinstance(element, SCALARS), BOOL)


def _shape(site: Site, a: Value) -> tuple[ir.Expr, ...]:
    return formula_of(site, elementwise.in_memory(a)).shape


def _ndim(site: Site, a: Value) -> Value:
    return build.integer(len(_shape(site, a)))


def _size(site: Site, a: Value, axis: Value = NONE) -> Value:
    shape = _shape(site, a)
    axes = reductions.axes_of(site.frame, axis, len(shape), site.node)
    return arrays.count_of(site.frame, tuple(shape[k] for k in axes), site.node)


def _type_of(site: Site, value: Value) -> Type:
    if isinstance(value, SCALARS):
        return value.type
    return (
        dtype_of(site, value) or F64 if isinstance(value, Static) else formula_of(site, value).type
    )


def _result_type(site: Site, first: Value, /, *others: Value) -> Value:
    return Static(result_type(_type_of(site, value) for value in (first, *others)).dtype)


def _promote_types(site: Site, type1: Value, type2: Value, /) -> Value:
    return _result_type(site, _dtype(site, type1), _dtype(site, type2))


def _dtype(site: Site, dtype: Value) -> Value:
    return Static((dtype_of(site, dtype) or F64).dtype)


def _iscomplexobj(site: Site, x: Value) -> Value:
    return ir.Const(_type_of(site, x).is_complex, BOOL)


def _issubdtype(site: Site, arg1: Value, arg2: Value) -> Value:
    if not isinstance(arg2, Static) or not isinstance(arg2.value, type | np.dtype):
        raise bad_argument(site, "it takes a dtype, and a class of NumPy's")
    return ir.Const(bool(np.issubdtype((dtype_of(site, arg1) or F64).dtype, arg2.value)), BOOL)


def _limits(describe_type: Callable[..., object], site: Site, dtype: Value, /) -> Value:
    type = dtype_of(site, dtype) or F64
    try:
        return Static(describe_type(type.dtype))
    except ValueError:
        message = f"{site.frame.at(site.node).text} does not describe {type}"
        fix = "use np.finfo for NumPy's floats, and np.iinfo for its integers"
        raise site.frame.refuse("wrong-type", message, site.node, fix) from None


def _tuple(site: Site, iterable: Value = (), /) -> Value:
    return tuple(map(site.frame.hold, tuples.items_of(site.frame, iterable, site.node)))


def _slice(site: Site, first: Value, stop: Value = OMITTED, step: Value = NONE, /) -> Value:
    frame, given = site.frame, (NONE, first, step) if stop is OMITTED else (first, stop, step)
    pinned = (
        None if v == NONE else frame.builder.pin(arrays.as_int(frame, v, site.node)) for v in given
    )
    return Slice(*pinned)


FUNCTIONS: Table = {
    "builtins.tuple": _tuple,
    "builtins.slice": _slice,
    "numpy.isscalar": _isscalar,
    "numpy.shape": _shape,
    "numpy.ndim": _ndim,
    "numpy.size": _size,
    "numpy.dtype": _dtype,
    "numpy.result_type": _result_type,
    "numpy.promote_types": _promote_types,
    "numpy.iscomplexobj": _iscomplexobj,
    "numpy.issubdtype": _issubdtype,
    "numpy.finfo": partial(_limits, np.finfo),
    "numpy.iinfo": partial(_limits, np.iinfo),
}
