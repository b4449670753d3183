"""Arguments for a callee's ragged and packed parameters."""

from collections.abc import Mapping
from dataclasses import replace

from sureloop.capture.signature import Parameter
from sureloop.frontend.building.values import Ragged, Value
from sureloop.frontend.finishing.domains import domain_of, pieces_in
from sureloop.frontend.indexing import arrays
from sureloop.ir import build, domains
from sureloop.ir import nodes as ir
from sureloop.ir.extents import formula
from sureloop.ir.nodes import Expr


def handed_on(parameter: Parameter, value: Value) -> ir.Array | None:
    """The caller's own ragged or packed array, if the value is all of one of the same kind."""
    if not parameter.domain or not parameter.is_flat:
        return None
    if parameter.domain.dividers:
        return value.array if isinstance(value, Ragged) and not value.indices else None
    if not isinstance(value, ir.View):
        return None
    array = value.cell.array
    is_whole = (value.cell.indices, value.shape) == (value.axes, array.shape)
    return array if is_whole and domains.is_flat(array) and not domains.is_ragged(array) else None


def as_stored(array: ir.Array) -> ir.View:
    """Only its shape and its array mean anything."""
    return replace(build.whole(array), shape=domains.stored_shape(array))


def has_domain(
    array: ir.Array, parameter: Parameter, sizes: Mapping[str, Expr], views: Mapping[str, ir.View]
) -> bool:
    own, wanted = array.domain, parameter.domain
    assert own
    assert wanted
    if wanted.dividers:
        return own.offsets == tuple(views[name].cell.array for name in wanted.dividers)
    boxes = array.shape[: len(own.axes)], [formula(axis, sizes) for axis in wanted.shape]
    same_box = [list(map(build.linear_terms, box)) for box in boxes]
    return same_box[0] == same_box[1] and own.pieces == pieces_in(wanted, own.axes, sizes)


def as_indexed(
    view: ir.View, parameter: Parameter, sizes: Mapping[str, Expr], views: Mapping[str, ir.View]
) -> ir.View:
    """A plain flat array, with the axes that a ragged parameter gives it."""
    assert parameter.domain
    offsets = {name: views[name].cell.array for name in parameter.domain.dividers}
    domain = domain_of(parameter.domain, sizes, offsets)
    place = domains.ragged_place(replace(view.cell.array, domain=domain), domain.axes)
    cell = arrays.cell_at(view, (place, *view.axes[1:]), view.cell.position)
    shape = tuple(formula(axis, sizes) for axis in parameter.shape)
    return ir.View(cell, domain.axes + view.axes[1:], shape)
