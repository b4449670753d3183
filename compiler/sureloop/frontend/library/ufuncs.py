"""The methods of NumPy's ufuncs: `outer`, `reduce`, `accumulate` and `at`."""

from functools import partial

from sureloop.capture.groups import Listed
from sureloop.frontend.building.array_ir import Shape
from sureloop.frontend.building.conversions import literal
from sureloop.frontend.building.values import NONE, Value
from sureloop.frontend.indexing import arrays, elementwise, scatters
from sureloop.frontend.library import reductions
from sureloop.frontend.library.array_arguments import (
    Table,
    array_of,
    dtype_of,
    each,
    formula_of,
    one_axis,
    view_of,
)
from sureloop.frontend.library.entries import ELEMENTWISE, Site, cast
from sureloop.frontend.library.reshaping import flat_unless
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.language.types import COMPLEX, FLOAT

_FOLDS = {
    **{"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max"},
    **{"logical_and": "all", "logical_or": "any"},
}


def outer(name: str, site: Site, a: Value, b: Value, /) -> Value:
    left, right = formula_of(site, a), formula_of(site, b)
    shape, rank = left.shape + (build.ONE,) * len(right.shape), len(left.shape)
    column = elementwise.derived(site.frame, left, shape, lambda at: at[:rank], site.node)
    return each(site, name, column, right)


def _reduce(
    name: str,
    site: Site,
    array: Value,
    axis: Value = build.ZERO,
    dtype: Value = NONE,
    *,
    keepdims: Value = build.FALSE,
) -> Value:
    keeps = bool(arrays.constant(site.frame, keepdims, "keepdims", site.node))
    type = dtype_of(site, dtype)
    return reductions.reduce_array(site.frame, _FOLDS[name], array, axis, keeps, type, site.node)


def _accumulate(
    name: str, site: Site, array: Value, axis: Value = build.ZERO, dtype: Value = NONE
) -> Value:
    """In order, as NumPy does."""
    frame, source, fold = site.frame, formula_of(site, array_of(site, array)), _FOLDS[name]
    calculus, along = frame.arithmetic(site.node), one_axis(site, axis, len(source.shape))
    type = dtype_of(site, dtype) or reductions.result_type(fold, source.type).strong
    view = elementwise.scratch(frame, source.shape, type, site.node, site.name)
    combine = partial(ELEMENTWISE[f"numpy.{name}"][1], calculus)

    def step(before: ir.Load, at: Shape) -> ir.Expr:
        return calculus.convert(combine(before, cast(type, calculus, source.item(at))), type)

    if along < len(source.shape) - 1 or (fold == "prod" and type.is_complex):
        # Row by row, so that the last axis can be a vector. This also starts from the first item,
        # as it must where a complex 1 times infinity would give NaN.
        with elementwise.loops(frame, source.shape, site.node, "i", ir.Operation.SCAN) as at:
            cell, before = (
                arrays.cell_at(view, (*at[:along], index, *at[along + 1 :]), None)
                for index in (at[along], build.subtract(at[along], 1))
            )
            with frame.builder.inner() as first:
                frame.builder.emit(ir.Store(cell, cast(type, calculus, source.item(at))))
            with frame.builder.inner() as later:
                frame.builder.emit(ir.Store(cell, step(before, at)))
            frame.builder.nest(partial(ir.If, build.compare("eq", at[along], 0)), first, later)
        return view
    with elementwise.loops(frame, source.shape[:-1], site.node) as rows:
        total, start = ir.Load(ir.Array("total", type)), reductions.identity(calculus, fold, type)
        if fold == "sum" and type.kind in "fc":  # unlike 0.0, adding -0.0 changes no number
            zero = (
                literal(complex(-0.0, -0.0), COMPLEX) if type.is_complex else ir.Const(-0.0, FLOAT)
            )
            start = calculus.convert(zero, type)
        frame.builder.emit(ir.Store(total, start))
        with elementwise.loops(frame, source.shape[-1:], site.node, "k", ir.Operation.SCAN) as k:
            frame.builder.emit(ir.Store(total, step(total, rows + k)))
            frame.builder.emit(ir.Store(arrays.cell_at(view, rows + k, None), total))
    return view


def cumulative(name: str, site: Site, a: Value, axis: Value = NONE, dtype: Value = NONE) -> Value:
    return _accumulate(name, site, *flat_unless(site, a, axis), dtype)


def _at(name: str, site: Site, a: Value, indices: Value, b: Value, /) -> Value:
    """Unlike `a[indices] += b`, it updates a cell once for each time that its index comes."""
    frame, node, target = site.frame, site.node, view_of(site, a)
    place = scatters.place_of(
        frame, target, (indices,) if isinstance(indices, Listed) else indices, node
    )
    if isinstance(place, scatters.Gathered):
        cells = place.cells
    else:
        cells = formula_of(site, place if isinstance(place, ir.View) else ir.View(place, (), ()))
    source = formula_of(site, b)
    if source.shape and elementwise.reads(frame, source, target):
        source = formula_of(site, source.keep("operand"))
    item, calculus = (
        elementwise.stretched(frame, source, cells.shape, node).item,
        frame.arithmetic(node),
    )
    with elementwise.loops(frame, cells.shape, node, "i", ir.Operation.SCATTER) as at:
        cell = place if isinstance(place, ir.Load) else cells.item(at)
        assert isinstance(cell, ir.Load)
        new = ELEMENTWISE[f"numpy.{name}"][1](calculus, cell, item(at))
        arrays.store(frame, cell, cast(cell.type, calculus, new), node)
    return NONE


_BINARY = [
    name.removeprefix("numpy.")
    for name, (count, _) in ELEMENTWISE.items()
    if count == 2 and name.startswith("numpy.")
]
FUNCTIONS: Table = {
    **{f"{name}.outer": partial(outer, name) for name in _BINARY},
    **{f"{name}.at": partial(_at, name) for name in _BINARY},
    **{f"{name}.reduce": partial(_reduce, name) for name in _FOLDS},
    **{f"{name}.accumulate": partial(_accumulate, name) for name in _FOLDS},
}
