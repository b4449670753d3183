"""What shows how an array lies in memory: `.view`, `.flat`, `.strides` and `.flags`."""

from __future__ import annotations

from dataclasses import replace

from sureloop.capture.groups import Record
from sureloop.frontend.building.conversions import convert
from sureloop.frontend.building.values import Elementwise, Value
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.library.array_arguments import Table, dtype_of, view_of
from sureloop.frontend.library.entries import Site
from sureloop.frontend.library.reshaping import ravel
from sureloop.ir import build, views
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import F64, Type


def attribute(site: Site, array: ir.View | Elementwise, name: str) -> Value:
    frame, view = site.frame, view_of(site, array)
    if name == "nbytes":
        return build.scale(arrays.count_of(frame, view.shape, site.node), view.cell.type.bytes)
    if name == "flat":
        return _flat(site, view)
    strides = _strides(site, view)
    if name == "strides":
        return strides
    dense = _dense(view.shape, view.cell.type)
    flags = {}
    for order, wanted in (("c", dense), ("f", _dense(view.shape[::-1], view.cell.type)[::-1])):
        axes = zip(view.shape, strides, wanted, strict=True)
        is_run = build.all_of(
            build.any_of([build.compare("eq", n, 1), build.compare("eq", a, b)])
            for n, a, b in axes
            if a != b
        )
        flags[f"{order}_contiguous"] = (
            build.any_of([is_run, *(build.compare("eq", n, 0) for n in view.shape)])
            if is_run != build.TRUE
            else is_run
        )
    return Record(flags.values()).having(fields=tuple(flags), tag="flags")


def _flat(site: Site, view: ir.View) -> Value:
    """Unlike `ravel`, it is never a copy."""
    flat = ravel(site, view)
    assert isinstance(flat, ir.View)
    storage, array = site.frame.unit.storage, flat.cell.array
    is_kept = array is view.cell.array or array not in storage.aliases
    return flat if is_kept else replace(flat, cell=replace(flat.cell, array=view.cell.array))


def _dense(shape: tuple[Expr, ...], type: Type) -> list[Expr]:
    strides = [build.integer(type.bytes)]
    for length in shape[:0:-1]:
        strides.insert(0, build.product(build.op("max", length, 1), strides[0]))
    return strides[: len(shape)]


def _strides(site: Site, view: ir.View) -> tuple[Expr, ...]:
    """In bytes. They are known only of what views an array in row-major order."""
    frame, array = site.frame, view.cell.array
    if array.intent and (inquiry := frame.unit.specialiser.inquiry):
        inquiry.contiguous[array.name] = None
    if not arrays.is_row_major(frame, build.whole(array)) or not views.has_strides(view):
        message = f"{frame.at(site.node).text} needs a C-contiguous array, or a slice of one"
        raise frame.refuse("unsupported", message, site.node, "pass np.ascontiguousarray of it")
    strides = [build.ZERO] * len(view.axes)
    for index, stride in zip(view.cell.indices, _dense(array.shape, array.type), strict=True):
        for axis, step in enumerate(views.steps_of(view, index) or ()):
            strides[axis] = build.add(strides[axis], build.product(step, stride))
    return tuple(strides)


def _view(site: Site, a: Value, /, dtype: Value | None = None) -> Value:
    frame, at = site.frame, site.frame.at(site.node)
    old, _ = elementwise.type_and_shape(frame, a, site.node)
    if (new := old if dtype is None else dtype_of(site, dtype) or F64) == old:
        return a
    if old.bytes != new.bytes or not {old.kind, new.kind} <= set("iuf"):
        message = f"{at.text} is supported only between integers and floats of one size"
        raise frame.refuse("unsupported", message, site.node, "take the view outside the kernel")

    def bits(value: Expr) -> Expr:
        if old.is_float:
            name, kind = ("to_bits", "u") if old.is_narrow else ("float_bits", "i")
            value = ir.Op(name, (value,), Type(kind, old.bits))
        if not new.is_float:
            return convert(value, new, at, wraps=True)
        name, kind = ("from_bits", "u") if new.is_narrow else ("bits_float", "i")
        return ir.Op(name, (convert(value, Type(kind, new.bits), at, wraps=True),), new)

    made = elementwise.apply(frame, bits, [a], site.node)
    if not isinstance(a, ir.View) or not isinstance(made, Elementwise):
        return made

    def keep(name: str) -> ir.View:
        """The copy stands for the view for as long as neither changes."""
        copy = made.keep(name)
        frame.unit.read_only.add(copy.cell.array)
        frame.unit.reinterpreted[frame.unit.owner(a.cell.array)] = at
        frame.unit.bit_views[copy.cell.array] = owner
        return copy

    frame.unit.bit_views[keep] = owner = frame.unit.owner(a.cell.array)
    return replace(made, keep=keep)


METHODS: Table = {"view": _view}
