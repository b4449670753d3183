"""NumPy's functions that give an array's cells in another order."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce

from sureloop.capture.signature import RANK_LIMIT
from sureloop.frontend.building.array_ir import Shape
from sureloop.frontend.building.conversions import make, select
from sureloop.frontend.building.values import NONE, SCALARS, Elementwise, Slice, Static, Value
from sureloop.frontend.indexing import arrays, elementwise, slices
from sureloop.frontend.library import reductions, reshaping
from sureloop.frontend.library.array_arguments import (
    Table,
    array_of,
    bad_argument,
    formula_of,
    lengths_of,
    one_axis,
    permuted,
    require_fits,
    require_rank,
    view_of,
    with_item,
)
from sureloop.frontend.library.entries import Site
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, I32

_NEAR = 64
_LONGEST = 2**60  # of a view with no memory behind it, so that a slice may add to its length
_WHOLE = Slice(None, None, None)


def _transpose(site: Site, a: Value, axes: Value = NONE, *more: Value) -> Value:
    view = view_of(site, a)
    order = reductions.axes_of(
        site.frame, (axes, *more) if more else axes, len(view.axes), site.node
    )
    require_rank(site, (len(order),), view)
    return permuted(view, order[::-1] if axes == NONE else order)


def _swapaxes(site: Site, a: Value, axis1: Value, axis2: Value) -> Value:
    view = view_of(site, a)
    order = list(range(len(view.axes)))
    i, j = (one_axis(site, axis, len(order)) for axis in (axis1, axis2))
    order[i], order[j] = j, i
    return permuted(view, order)


def _flip(site: Site, m: Value, axis: Value = NONE) -> Value:
    view = view_of(site, m)
    flipped = reductions.axes_of(site.frame, axis, len(view.axes), site.node)
    at = [
        build.subtract(build.subtract(view.shape[a], 1), index) if a in flipped else index
        for a, index in enumerate(view.axes)
    ]
    return ir.View(arrays.cell_at(view, tuple(at), None), view.axes, view.shape)


def _roll(site: Site, a: Value, shift: Value, axis: Value = NONE) -> Value:
    source = formula_of(site, array_of(site, a))
    if axis == NONE and len(source.shape) != 1:
        rolled = _roll(site, reshaping.ravel(site, source), shift, build.ZERO)
        return reshaping.FUNCTIONS["reshape"](site, rolled, source.shape)
    shifts, axes = (v if isinstance(v, tuple) else (v,) for v in (shift, axis))
    count = max(len(shifts), len(axes))
    if not {len(shifts), len(axes)} <= {1, count}:
        raise bad_argument(site, "it needs as many shifts as axes")
    for pair in zip(*(own * (count // (len(own) or 1)) for own in (shifts, axes)), strict=False):
        source = _rolled(site, source, *pair)
    return source


def _rolled(site: Site, source: Elementwise, shift: Value, axis: Value) -> Elementwise:
    frame = site.frame
    along = one_axis(site, axis, len(source.shape))
    length, by = source.shape[along], arrays.as_int(frame, shift, site.node)
    frame.unit.specialiser.prefer_constant(by)
    frame.unit.unrolled.update(walk.variables(frame.builder.facts.plain(by)))
    if (near := build.constant_of(by)) is None or abs(near) > _NEAR:
        frame.builder.let(moved := ir.Var("shift"), build.op("mod", by, build.op("max", length, 1)))
        near, by = None, moved

    def place(at: Shape) -> Shape:
        index = build.subtract(at[along], by)
        if near is None:
            index = select(build.compare("lt", index, 0), build.add(index, length), index)
        elif near:
            index = build.op("mod", index, length)  # the scheduler splits off the ends that wrap
        return with_item(at, along, index)

    return elementwise.derived(frame, source, source.shape, place, site.node)


def _moveaxis(site: Site, a: Value, source: Value, destination: Value) -> Value:
    view = view_of(site, a)
    moved, places = (
        reductions.axes_of(site.frame, v, len(view.axes), site.node) for v in (source, destination)
    )
    if len(moved) != len(places):
        raise bad_argument(site, "it needs as many sources as destinations")
    order = [axis for axis in range(len(view.axes)) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return permuted(view, order)


def _indexed(site: Site, a: Value, index: Iterable[Value]) -> Value:
    view, parts = view_of(site, a), (*index, Static(...))
    return slices.subscript(site.frame, view, parts, site.node)


def _expand_dims(site: Site, a: Value, axis: Value) -> Value:
    view = view_of(site, a)
    rank = len(view.axes) + (len(axis) if isinstance(axis, tuple) else 1)
    new = reductions.axes_of(site.frame, axis, rank, site.node)
    return _indexed(site, view, (NONE if k in new else _WHOLE for k in range(rank)))


def _squeeze(site: Site, a: Value, axis: Value = NONE) -> Value:
    frame, view = site.frame, view_of(site, a)
    if axis == NONE:
        dropped = [k for k, length in enumerate(view.shape) if _is_one(site, length)]
    else:
        dropped = reductions.axes_of(frame, axis, len(view.axes), site.node)
    for k in dropped:
        elementwise.require_equal(frame, view.shape[k], build.ONE, site.node, or_one=False)
    return _indexed(
        site, view, (build.ZERO if k in dropped else _WHOLE for k in range(len(view.axes)))
    )


def _is_one(site: Site, length: Expr) -> bool:
    test = make("eq", (length, build.ONE), BOOL)
    holds = bool(test.value) if isinstance(test, ir.Const) else site.frame.decide(test, site.node)
    if holds is None and (value := site.frame.unit.specialiser.sampled(length)) is not None:
        return value == 1
    if holds is None:
        raise bad_argument(site, "it is not known which axes have length 1")
    return holds


def _read_only(
    site: Site, source: ir.View, place: Shape, axes: list[ir.Var], shape: Shape
) -> ir.View:
    """NumPy allows no store through such a view."""
    cell = arrays.cell_at(source, place, site.frame.at(site.node))
    alias = site.frame.unit.storage.alias(cell.array, is_doubtful=False)
    return ir.View(replace(cell, array=alias), tuple(axes), shape)


def _broadcast_to(site: Site, array: Value, shape: Value) -> Value:
    source, lengths = (
        view_of(site, array),
        lengths_of(site, shape),
    )
    if len(source.shape) > len(lengths):
        raise bad_argument(site, "the array has more axes than the shape")
    for length in dict.fromkeys(
        [*lengths, reduce(partial(build.op, "mul"), lengths or [build.ONE])]
    ):
        require_fits(site, length, _LONGEST)
    axes = [ir.Var(f"i{k}") for k in range(len(lengths))]
    place = elementwise.stretching(site.frame, source.shape, lengths, site.node)[0](tuple(axes))
    return _read_only(site, source, place, axes, lengths)


def _windows(site: Site, x: Value, window_shape: Value, axis: Value = NONE) -> Value:
    frame, view, widths = site.frame, view_of(site, x), lengths_of(site, window_shape)
    along = reductions.axes_of(frame, axis, len(view.axes), site.node)
    if len(along) != len(widths):
        raise bad_argument(site, "it needs a width for each axis")
    place, shape, inner = list[Expr](view.axes), list(view.shape), [ir.Var("k") for _ in widths]
    for k, width, offset in zip(along, widths, inner, strict=True):
        at = frame.at(site.node)
        guard = ir.Guard(
            "shape",
            f"the windows of {at.text} fit",
            at,
            fault=f"a window of {at.text} can be too long",
        )
        frame.builder.emit(ir.Check(fits := build.compare("le", width, shape[k]), guard))
        frame.builder.facts.learn(fits)
        place[k], shape[k] = (
            build.add(place[k], offset),
            build.add(build.subtract(shape[k], width), 1),
        )
    return _read_only(site, view, tuple(place), [*view.axes, *inner], (*shape, *widths))


def _diagonal(site: Site, a: Value, offset: Value = build.ZERO) -> Value:
    view, facts = view_of(site, a), site.frame.builder.facts
    require_rank(site, tuple(range(2, RANK_LIMIT + 1)), view)
    k, index = arrays.constant(site.frame, offset, "the offset", site.node), ir.Var("i")
    if not I32.lowest < k <= I32.highest:
        raise bad_argument(site, "the offset does not fit in 32 bits")
    rows, columns = (
        build.subtract(view.shape[0], max(-k, 0)),
        build.subtract(view.shape[1], max(k, 0)),
    )
    count = facts.greatest(facts.least(rows, columns), build.ZERO)
    place = build.add(index, max(-k, 0)), build.add(index, max(k, 0)), *view.axes[2:]
    for start, length in zip((max(-k, 0), max(k, 0)), view.shape, strict=False):
        holds = build.any_of(
            [build.compare("le", count, 0), build.compare("le", build.add(count, start), length)]
        )
        site.frame.builder.emit(
            ir.Check(
                holds, ir.Guard("bounds", "the diagonal is in bounds", site.frame.at(site.node))
            )
        )
    return _read_only(site, view, place, [*view.axes[2:], index], (*view.shape[2:], count))


def _part(which: int, site: Site, val: Value) -> Value:
    return arrays.part_of(
        site.frame, val if isinstance(val, SCALARS) else view_of(site, val), which, site.node
    )


METHODS: Table = {
    "transpose": _transpose,
    "swapaxes": _swapaxes,
    "squeeze": _squeeze,
    "diagonal": _diagonal,
}
FUNCTIONS: Table = {
    "flip": _flip,
    "roll": _roll,
    "moveaxis": _moveaxis,
    "expand_dims": _expand_dims,
    "broadcast_to": _broadcast_to,
    "lib.stride_tricks.sliding_window_view": _windows,
    "real": partial(_part, 0),
    "imag": partial(_part, 1),
    **METHODS,
}
