"""Arrays on the heap. A name holds a descriptor of one, and an expression opens a window on that.

    levels.append(np.zeros(n))   ->   buffer = cells(n); cells[buffer, 0:n] = 0
                                      item = (buffer, offset 0, length n, stride 1)

An array is made there if it escapes: if a container, an object or a recursive call's result ever
holds it. finishing/windows.py turns each window into a `Borrow`, or into cells of its region.
"""

import ast
from collections.abc import Hashable
from dataclasses import replace
from functools import reduce

from sureloop.capture import schemas
from sureloop.capture.groups import Opaque, Structured, Timed, like, opaque
from sureloop.frontend.building.tags import Words, is_a
from sureloop.frontend.building.values import Value
from sureloop.frontend.finishing.storage import Window
from sureloop.frontend.frame import Frame
from sureloop.frontend.inference.heap_typing import Finding
from sureloop.ir import build, views
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT


def declared(frame: Frame, array: ir.Array, node: ast.AST) -> ir.View:
    """A new array, which is local unless it has been found to escape."""
    frame.unit.places[array] = place = frame.place(node), array.name, len(array.shape)
    if frame.unit.typing.knows(Finding.ON_HEAP, place):
        return allocated(frame, array, place, node)
    frame.builder.declare(array)
    return build.whole(array)


def allocated(frame: Frame, model: ir.Array, place: Hashable, node: ast.AST) -> ir.View:
    typing, builder, type = frame.unit.typing, frame.builder, model.type
    region = typing.class_for(place, schemas.Entry("cells", schemas.NOTHING, str(type)))
    shape = tuple(builder.facts.greatest(builder.pin(n, "length"), build.ZERO) for n in model.shape)
    buffer, name = ir.Load(ir.Array("buffer", INT)), model.name
    builder.emit(ir.HeapOp("cells", shape, frame.at(node), buffer, (type.bytes,), texts=(name,)))
    schema = schemas.Cells(region, type, len(shape), True)
    words = buffer, build.ZERO, *shape, *_dense_strides(shape, 1 + type.is_complex)
    return _window(frame, opaque(Words(schema, typing.classes), words), name)


def _dense_strides(shape: tuple[Expr, ...], last: int) -> list[Expr]:
    return [reduce(build.product, shape[k + 1 :], build.integer(last)) for k in range(len(shape))]


def opened(frame: Frame, value: Value, name: str = "array") -> Value:
    """With a view for each descriptor, except for those inside an object."""
    if not isinstance(value, tuple):
        return value
    if is_a(value, schemas.Cells):
        return _window(frame, value, name)
    if isinstance(value, Opaque) and not is_a(value, Structured, Timed):
        return value
    return like(value, [opened(frame, item, name) for item in value])


def _window(frame: Frame, descriptor: Opaque, name: str) -> ir.View:
    unit, schema, held = frame.unit, descriptor.tag.schema, frame.hold(descriptor)
    assert isinstance(held, tuple)
    if held not in unit.windows:
        buffer, offset, *rest = map(frame.number, held, [frame.statement] * len(held))
        lengths, strides = rest[: schema.rank], rest[schema.rank :]
        if schema.is_dense and strides:
            strides[-1] = build.integer(1 + schema.type.is_complex)
        facts, at = frame.builder.facts, frame.at(frame.statement)
        # Only facts that hold wherever the descriptor does may simplify its lengths.
        with frame.builder.inner():
            facts.rows = []
            shape = tuple(n if facts.is_natural(n) else build.op("max", n, 0) for n in lengths)
        array = ir.Array(name, schema.type, shape, position=at, is_window=True)
        first = ir.Load(unit.typing.cells(schema.region, schema.type), (buffer, offset), at)
        unit.windows[held], unit.storage.windows[array] = array, Window(first, (*strides,), schema)
    return build.whole(unit.windows[held])


def closed(frame: Frame, view: ir.View, node: ast.AST) -> Opaque:
    """The descriptor of a view of a window."""
    storage, source = frame.unit.storage, frame.unit.reshapes.get(view)
    window = storage.windows[array := storage.unaliased(view.cell.array)]
    is_doubtful, unit = view.cell.array in storage.doubtful, 1 + view.cell.type.is_complex
    if source or (is_doubtful and view.cell.indices == view.axes):
        whole = replace(view, cell=replace(view.cell, array=array))
        return _reshaped(frame, closed(frame, source or whole, node), view.shape, node)
    if is_doubtful or not views.has_strides(view):
        message = (
            f"this view of {array.name} has no strides of its own, and its array is on the heap"
        )
        raise frame.refuse("unsupported", message, node, "take a .copy() of it")
    # The parts of a complex array have one more index.
    pairs = list(zip(view.cell.indices, (*window.strides, build.ONE), strict=False))
    buffer, offset = window.first.indices
    for index, stride in pairs:
        offset = build.add(offset, build.product(views.start_of(view, index), stride))
    strides = [build.ZERO] * len(view.axes)
    for index, stride in pairs:
        for axis, step in enumerate(views.steps_of(view, index) or ()):
            strides[axis] = build.add(strides[axis], build.product(step, stride))
    is_dense = not strides or strides[-1] == build.integer(unit)
    schema = schemas.Cells(window.schema.region, view.cell.type, len(strides), is_dense)
    return opaque(Words(schema, frame.unit.typing.classes), (buffer, offset, *view.shape, *strides))


def _reshaped(frame: Frame, source: Opaque, shape: tuple[Expr, ...], node: ast.AST) -> Opaque:
    """NumPy surely gives a view if the source is in one run."""
    schema, (buffer, offset, *rest), at = source.tag.schema, source, frame.at(node)
    lengths, unit = tuple(rest[: schema.rank]), 1 + schema.type.is_complex
    axes = zip(lengths, rest[schema.rank :], _dense_strides(lengths, unit), strict=True)
    tests = [
        build.any_of([build.compare("le", n, 1), build.compare("eq", a, b)])
        for n, a, b in axes
        if a != b
    ]
    claim = f"what {at.text} reshapes is contiguous"
    guard = ir.Guard("shape", claim, at, fault=f"what {at.text} reshapes may not be contiguous")
    frame.builder.emit(ir.Check(build.all_of(tests), guard))
    tag = replace(source.tag, schema=replace(schema, rank=len(shape), is_dense=True))
    return opaque(tag, (buffer, offset, *shape, *_dense_strides(shape, unit)))
