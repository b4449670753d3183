"""Gets an array onto the heap, where a container or an object is to hold it.

It cannot be moved there, since other names may view it. So the place where it was made is marked,
and the next reading makes it on the heap. An argument's array is lent to the heap as it is.
"""

import ast

from sureloop.capture.groups import Opaque
from sureloop.frontend.building.values import AlreadyReported, Elementwise
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise, windows
from sureloop.frontend.inference.heap_typing import Finding
from sureloop.ir import nodes as ir
from sureloop.language.annotations import Intent


def descriptor(frame: Frame, value: ir.View | Elementwise, node: ast.AST) -> Opaque:
    unit = frame.unit
    if isinstance(value, Elementwise):
        return copied(frame, value, node)
    if value.cell.array.is_window:
        return windows.closed(frame, value, node)
    sources = [unit.owner(value.cell.array)]
    for array in sources:
        sources += unit.aliasing.sources.get(array, set()).difference(sources)
    sources += (unit.storage.unaliased(value.cell.array),)
    places = [unit.places[array] for array in sources if array in unit.places]
    if not all(unit.typing.knows(Finding.ON_HEAP, place) for place in places):
        for place in places:
            unit.typing.learn(Finding.ON_HEAP, place)
        raise AlreadyReported
    given = [array for array in sources if array.intent]
    if places or not given or any(array.intent is not Intent.IN for array in given):
        message = f"{frame.at(node).text} would keep {sources[0].name} in a list or an object"
        raise frame.refuse("unsupported", message, node, "keep a .copy() of it")
    made = copied(frame, value, node)
    unit.typing.learn(Finding.HOLDS_CONSTANT, unit.typing.classes.root(made.tag.schema.region))
    return made


def copied(frame: Frame, value: ir.View | Elementwise, node: ast.AST) -> Opaque:
    model = ir.Array("array", elementwise.type_of(value), value.shape)
    made = windows.allocated(frame, model, (frame.place(node), len(model.shape)), node)
    source = elementwise.formula(frame, value, node)
    with elementwise.loops(frame, value.shape, node) as at:
        frame.builder.emit(ir.Store(ir.Load(made.cell.array, at, frame.at(node)), source.item(at)))
    return windows.closed(frame, made, node)
