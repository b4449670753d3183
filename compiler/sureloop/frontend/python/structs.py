"""A declared kernel's structs and results, from and to the parameters that are their parts."""

import ast
from dataclasses import replace

from sureloop.capture.groups import OfClass, Opaque, Record, Structured, opaque
from sureloop.capture.signature import Returned, Signature
from sureloop.frontend.building.conversions import convert, within
from sureloop.frontend.building.tags import is_a
from sureloop.frontend.building.values import NONE, Slice, Value, describe
from sureloop.frontend.frame import Frame, Names
from sureloop.frontend.indexing import elementwise, slices
from sureloop.frontend.objects import instances, protocols
from sureloop.ir import build
from sureloop.ir import nodes as ir


def _grouped(frame: Frame, kind: str, fields: tuple[str, ...], parts: list[Value]) -> Value:
    if kind == "tuple":
        return tuple(parts)
    if "tuple" in frame.unit.classes[kind].traits:
        return Record(parts).having(tag=kind, fields=fields)
    return opaque(OfClass(kind), parts, fields)


def join_parts(frame: Frame, signature: Signature, names: Names) -> None:
    for struct in signature.structs:
        if all(part in names for part in struct.parts):
            parts = [names.pop(part) for part in struct.parts]
            names[struct.name] = (
                opaque(Structured(struct.dtype), parts, struct.fields)
                if struct.dtype
                else _grouped(frame, struct.kind, struct.fields, parts)
            )


def in_parts(frame: Frame, signature: Signature, arguments: Names, node: ast.AST) -> Names:
    found = dict(arguments)
    for struct in signature.structs:
        if (value := found.pop(struct.name, NONE)) == NONE:
            continue
        if struct.dtype and is_a(value, Structured) and value.tag.dtype == struct.dtype:
            found |= zip(struct.parts, value, strict=True)
        elif not struct.dtype and instances.class_name(value) == struct.kind:
            found |= {
                p: instances.attribute(frame, value, f, node)
                for p, f in zip(struct.parts, struct.fields, strict=True)
            }
        else:
            message = f"{struct.name} is declared otherwise, and was given {describe(value)}"
            raise frame.refuse("bad-call", message, node, "match the kernel's signature")
    return found


def results_of(frame: Frame, signature: Signature, made: Names, node: ast.AST) -> list[Value]:
    """`made` has the result and the outputs that a call left off, in order."""
    firsts = {struct.parts[0]: struct.name for struct in signature.structs}
    order, grouping = [firsts.get(name, name) for name in made], signature.grouping
    join_parts(frame, signature, made)
    if not grouping:
        return [made[name] for name in order if name in made]
    for name, type in grouping.numbers:
        made[name] = convert(frame.number(made[name], node), type, frame.at(node))
    for name, length in grouping.lengths:
        assert isinstance(view := made[name], ir.View)
        count = frame.builder.pin(
            convert(frame.number(made[length], node), build.ONE.type, frame.at(node))
        )
        made[name] = slices.subscript(frame, view, Slice(None, count, None), node)
    items = [made[name] for name in grouping.items]
    result = _grouped(frame, grouping.kind, grouping.fields, items) if grouping.kind else items[0]
    return grouping.beside(
        result, [made[name] for name in order if name in made and name not in signature.returned]
    )


def returned_items(
    frame: Frame, grouping: Returned | None, value: Value, node: ast.AST
) -> list[Value]:
    if grouping and grouping.fields and instances.class_name(value) == grouping.kind:
        return [instances.attribute(frame, value, name, node) for name in grouping.fields]
    is_several = isinstance(value, tuple) and not isinstance(value, Opaque)
    return (
        list(value)
        if isinstance(value, tuple) and is_several and not (grouping and not grouping.kind)
        else [value]
    )


def fill_start(
    frame: Frame, output: ir.Array, length: ir.Array, value: Value, node: ast.AST
) -> None:
    """The rest of the output gets zeros."""
    at, rows = (
        frame.at(node),
        elementwise.formula(frame, protocols.plain(frame, value, node, shows_dtype=False), node),
    )
    if len(rows.shape) != len(output.shape):
        message = f"this returns {len(rows.shape)} axes, and declares {len(output.shape)}"
        raise frame.refuse("bad-signature", message, node, "correct the annotation")
    guard = ir.Guard(
        "shape",
        "the result is no longer than it is declared",
        at,
        fault="the result can be longer than it is declared",
    )
    count = frame.builder.pin(within(rows.shape[0], 0, output.shape[0], guard), "length")
    elementwise.fill_with_zeros(frame, output, node)
    elementwise.assign(
        frame, replace(build.whole(output), shape=(count, *output.shape[1:])), rows, node
    )
    frame.builder.emit(ir.Store(ir.Load(length), convert(count, length.type, at)))
