"""Stores through a mask, or through arrays of indices."""

import ast
from dataclasses import dataclass
from typing import TypeAlias

from sureloop.frontend.building.array_ir import Item, Shape
from sureloop.frontend.building.values import ARRAYS, Elementwise, Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise, masks, overlaps, slices
from sureloop.ir import nodes as ir


@dataclass(frozen=True)
class Gathered:
    """Its items are the cells themselves. Through one mask alone, none comes twice."""

    cells: Elementwise
    is_masked: bool


Place: TypeAlias = ir.Load | ir.View | Gathered


def place_of(frame: Frame, view: ir.View, index: Value, node: ast.AST) -> Place:
    parts = index if isinstance(index, tuple) else (index,)
    gathering = [part for part in parts if isinstance(part, (*ARRAYS, tuple))]

    def unchanging(part: Value) -> Value:
        is_listed = isinstance(part, ARRAYS) and not slices.is_mask(part)
        return elementwise.apart_from(frame, part, view, node) if is_listed else part  # type: ignore[arg-type]

    place = slices.subscript(frame, view, tuple(map(unchanging, parts)), node)
    if not isinstance(place, Elementwise):
        return place
    return Gathered(place, len(gathering) == 1 and slices.is_mask(gathering[0]))


def scatter(frame: Frame, place: Gathered, value: Value, node: ast.AST) -> None:
    """Where an index repeats, the last value stays."""
    cells, stored = place.cells, []
    if isinstance(value, tuple):
        value = elementwise.from_items(frame, value, cells.type, node)
    source = elementwise.formula(frame, value, node)

    def store(item: Item, at: Shape) -> None:
        number, cell = item(at), cells.item(at)
        assert isinstance(cell, ir.Load)
        stored.append(cell)
        arrays.store(frame, cell, number, node)

    if place.is_masked:
        item = elementwise.stretched(frame, source, cells.shape, node).item
        if found := masks.where_true(frame, cells.shape, lambda at: store(item, at)):
            axes, lengths, body = found
            if not overlaps.needs_copy(frame, ir.View(stored[0], axes, lengths), axes, body, node):
                elementwise.nest(frame, axes, lengths, body, node)
                return
    if source.shape:
        source = elementwise.formula(frame, source.keep("scattered"), node)
    kept = elementwise.stretched(frame, source, cells.shape, node).item
    with elementwise.loops(frame, cells.shape, node, "i", ir.Operation.SCATTER) as at:
        store(kept, at)
