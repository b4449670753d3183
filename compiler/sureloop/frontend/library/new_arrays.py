"""NumPy's functions that make arrays."""

from dataclasses import replace
from functools import partial
from itertools import accumulate

from sureloop.frontend.building.values import (
    ARRAYS,
    NONE,
    SCALARS,
    Elementwise,
    Static,
    Value,
    views_in,
)
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.inference.type_resolution import result_type
from sureloop.frontend.library.array_arguments import (
    Table,
    bad_argument,
    dtype_of,
    formula_of,
    one_axis,
    require_fits,
    require_rank,
    text_of,
    view_of,
    with_item,
)
from sureloop.frontend.library.entries import Site, cast
from sureloop.frontend.library.reshaping import ravel
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.language.types import F64, FLOAT

_C, _F, _K = Static("C"), Static("F"), Static("K")


def _empty(site: Site, shape: Value, dtype: Value = NONE, order: Value = _C) -> ir.View:
    text_of(site, order, "C", "F")
    lengths = shape if isinstance(shape, tuple) else (shape,)
    exprs = [arrays.as_int(site.frame, length, site.node) for length in lengths]
    view = arrays.temporary(site.frame, exprs, dtype_of(site, dtype) or F64, site.node, site.name)
    return _in_order(site, view, order)


def _in_order(site: Site, view: ir.View, order: Value) -> ir.View:
    """An order shows only in whether a reshape gives a view."""
    if text_of(site, order, "C", "F", "K", "A") == "C":
        site.frame.unit.row_major.add(view.cell.array)
    return view


def _fill_in(site: Site, view: ir.View, value: Value) -> ir.View:
    """As `np.full` does, it casts as `astype` would."""
    source = formula_of(site, value)
    if source.shape or not isinstance(value, ir.Const):
        value = _converted(site, source, Static(view.cell.type.dtype))
    elementwise.assign(site.frame, view, value, site.node)
    return view


def _full(
    site: Site, shape: Value, fill_value: Value, dtype: Value = NONE, order: Value = _C
) -> Value:
    value = site.frame.hold(fill_value)
    type = dtype_of(site, dtype) or formula_of(site, value).type
    return _fill_in(site, _empty(site, shape, Static(type.dtype), order), value)


def _filled(
    value: float, site: Site, shape: Value, dtype: Value = NONE, order: Value = _C
) -> Value:
    return _full(site, shape, ir.Const(value, FLOAT), dtype, order)


def _empty_like(
    site: Site, a: Value, dtype: Value = NONE, order: Value = _K, *, shape: Value = NONE
) -> ir.View:
    model = formula_of(site, a)
    type = dtype_of(site, dtype) or model.type
    if shape != NONE:
        return _in_order(site, _empty(site, shape, Static(type.dtype), _F), order)
    return _in_order(
        site, elementwise.scratch(site.frame, model.shape, type, site.node, site.name), order
    )


def _blank(site: Site, shape: Value, dtype: Value = NONE, order: Value = _C) -> ir.View:
    return _left_unwritten(site, _empty(site, shape, dtype, order))


def _blank_like(
    site: Site, a: Value, dtype: Value = NONE, order: Value = _K, *, shape: Value = NONE
) -> ir.View:
    return _left_unwritten(site, _empty_like(site, a, dtype, order, shape=shape))


def _left_unwritten(site: Site, view: ir.View) -> ir.View:
    if view.cell.array.is_window:  # the checker cannot follow it
        elementwise.fill_with_zeros(site.frame, view.cell.array, site.node)
    elif not site.frame.site:  # the prelude fills its own
        site.frame.builder.emit(site.frame.unit.blanks.setdefault(view.cell.array, []))
    return view


def _full_like(
    site: Site,
    a: Value,
    fill_value: Value,
    dtype: Value = NONE,
    order: Value = _K,
    *,
    shape: Value = NONE,
) -> Value:
    return _fill_in(site, _empty_like(site, a, dtype, order, shape=shape), fill_value)


def _filled_like(
    value: float,
    site: Site,
    a: Value,
    dtype: Value = NONE,
    order: Value = _K,
    *,
    shape: Value = NONE,
) -> Value:
    return _full_like(site, a, ir.Const(value, FLOAT), dtype, order, shape=shape)


def new_array(site: Site, object: Value, dtype: Value = NONE, *, copy: Value = build.TRUE) -> Value:
    if copy == NONE or not arrays.constant(site.frame, copy, "copy", site.node):
        if copy != NONE and not _is_ready(site, object, dtype):
            raise bad_argument(site, "copy=False, but a copy is needed")
        return _asarray(site, object, dtype)
    if isinstance(object, ARRAYS) and object.shape:
        return formula_of(site, object) if dtype == NONE else _converted(site, object, dtype)
    if dtype != NONE and not isinstance(object, tuple):
        object = _converted(site, object, dtype)
    view = elementwise.from_items(site.frame, object, dtype_of(site, dtype), site.node, site.name)
    return _in_order(site, view, _C)


def _copy(default: Value, site: Site, a: Value, order: Value = NONE) -> Value:
    if isinstance(a, SCALARS) and default == _C:
        return a
    made = new_array(site, a)
    if not isinstance(made, Elementwise):
        return made
    keep, order = made.keep, default if order == NONE else order
    if order != _K:
        site.frame.unit.own_orders.add(made.node)
    return replace(made, keep=lambda name: _in_order(site, keep(name), order))


def _converted(site: Site, x: Value, dtype: Value) -> Value:
    compute = partial(cast, dtype_of(site, dtype) or F64, site.frame.arithmetic(site.node))
    return elementwise.apply(site.frame, compute, [x], site.node)


def _astype(site: Site, x: Value, dtype: Value, *, copy: Value = build.TRUE) -> Value:
    is_kept = isinstance(x, ir.View) and not arrays.constant(site.frame, copy, "copy", site.node)
    return _asarray(site, x, dtype) if is_kept else _converted(site, x, dtype)


def _is_ready(site: Site, a: Value, dtype: Value) -> bool:
    return isinstance(a, ARRAYS) and dtype_of(site, dtype) in (None, elementwise.type_of(a))


def _asarray(site: Site, a: Value, dtype: Value = NONE) -> Value:
    is_kept = isinstance(a, ir.View) and _is_ready(site, a, dtype)
    return a if is_kept else new_array(site, a, dtype)


def _ascontiguousarray(site: Site, a: Value, dtype: Value = NONE) -> Value:
    """Whether NumPy copies depends on the strides, as in a reshape."""
    array = site.prelude("atleast_1d", _asarray(site, a, dtype))
    if not isinstance(array, ir.View) or arrays.is_row_major(site.frame, array):
        if isinstance(array, Elementwise):
            site.frame.unit.own_orders.add(array.node)
        return array
    alias = site.frame.unit.storage.alias(array.cell.array)
    return replace(array, cell=replace(array.cell, array=alias))


def _copyto(site: Site, dst: Value, src: Value) -> Value:
    elementwise.require_same_kind(site.frame, dst, src, site.node)
    elementwise.assign(site.frame, view_of(site, dst), src, site.node)
    return NONE


def _fill(site: Site, a: Value, value: Value, /) -> Value:
    frame, view = site.frame, view_of(site, a)
    # NumPy converts it once, and so raises even if there is no cell.
    number = frame.arithmetic(site.node).convert(frame.number(value, site.node), view.cell.type)
    elementwise.assign(frame, view, number, site.node)
    return NONE


def _several(site: Site, values: Value) -> list[Elementwise]:
    if not isinstance(values, tuple) or not values:
        message = f"{site.frame.at(site.node).text} needs a tuple of arrays"
        raise site.frame.refuse("wrong-type", message, site.node, "write (a, b) or [a, b]")
    return [formula_of(site, value) for value in values]


def _stack(site: Site, arrays: Value, axis: Value = build.ZERO) -> Value:
    if isinstance(arrays, ARRAYS):
        return site.prelude("_restacked", arrays, axis)
    parts = _several(site, arrays)
    along = one_axis(site, axis, len(parts[0].shape) + 1)

    def widened(part: Elementwise) -> Value:
        shape = (*part.shape[:along], build.ONE, *part.shape[along:])
        return elementwise.derived(
            site.frame, part, shape, lambda at: at[:along] + at[along + 1 :], site.node
        )

    return _concatenate(site, tuple(map(widened, parts)), build.integer(along))


def _concatenate(site: Site, values: Value, /, axis: Value = build.ZERO) -> Value:
    frame, parts = site.frame, _several(site, values)
    joined = [frame.unit.storage.original(view.cell.array) for view in views_in(values)]
    if any(array in frame.unit.blanks and array not in frame.unit.written for array in joined):
        for array in joined:  # room is added to a buffer
            elementwise.fill_blank(frame, array, site.node)
    if axis == NONE:
        parts, axis = [formula_of(site, ravel(site, part)) for part in parts], build.ZERO
    model = parts[0].shape
    require_rank(site, (len(model),), *parts)
    along = one_axis(site, axis, len(model))
    *starts, total = accumulate(
        (part.shape[along] for part in parts), build.add, initial=build.ZERO
    )
    for length in (*starts, total):
        require_fits(site, length)
    type = result_type(part.type for part in parts)
    view = elementwise.scratch(frame, with_item(model, along, total), type, site.node, site.name)
    for part in parts:
        for pair in zip(with_item(model, along, part.shape[along]), part.shape, strict=True):
            elementwise.require_equal(frame, *pair, site.node, or_one=False)
    for start, part in zip(starts, parts, strict=True):
        with elementwise.loops(frame, part.shape, site.node) as at:
            place = with_item(at, along, build.add(at[along], start))
            cell = arrays.cell_at(view, place, frame.at(site.node))
            arrays.store(frame, cell, part.item(at), site.node)
    return view


METHODS: Table = {"copy": partial(_copy, _C), "astype": _astype, "fill": _fill}
FUNCTIONS: Table = {
    "array": new_array,
    "asarray": _asarray,
    "astype": _astype,
    "copy": partial(_copy, _K),
    "copyto": _copyto,
    "asanyarray": _asarray,
    "ascontiguousarray": _ascontiguousarray,
    "ndarray": _empty,
    "empty": _blank,
    "empty_like": _blank_like,
    "full": _full,
    "full_like": _full_like,
    "stack": _stack,
    "concatenate": _concatenate,
    "zeros": partial(_filled, 0.0),
    "zeros_like": partial(_filled_like, 0.0),
    "ones": partial(_filled, 1.0),
    "ones_like": partial(_filled_like, 1.0),
}
