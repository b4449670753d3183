"""Strings that hold numbers, and the messages that `print` and `raise` make of values.

    f"at {i}: {x[i]:.2f}"   ->   the parts "at ", i, ": " and x[i], each with its format

Nothing is formatted by compiled code. Python does that, from the words and a recipe.
"""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sureloop.capture import reports, schemas
from sureloop.capture.groups import OfClass, Opaque, Text, like, opaque
from sureloop.frontend.building.tags import Maybe, Words, is_a, tag_of
from sureloop.frontend.building.values import (
    ARRAYS,
    NONE,
    NUMBERS,
    SCALARS,
    Static,
    Value,
    describe,
)
from sureloop.frontend.frame import Frame
from sureloop.frontend.inference.heap_typing import OUTPUT, Finding
from sureloop.frontend.objects import escapes, words
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import F32, U64

_PLAIN = "", ""
_WORD_LIMIT = 8  # of an exception's arguments
_PRINTF = re.compile(r"[+ ]?0?\d{0,2}(d|(\.\d{1,2})?[feg])")
Piece = tuple[Value, tuple[str, str]]  # with its conversion and its format


def is_text(value: Value) -> bool:
    if is_a(value, schemas.Symbols):
        return not value.tag.schema.family
    return is_a(value, Text) or (isinstance(value, Static) and isinstance(value.value, str))


def joined(frame: Frame, pieces: Iterable[Piece], node: ast.AST) -> Value:
    flat: list[Piece] = []
    for value, how in pieces:
        is_spliced = is_a(value, Text) and how in (_PLAIN, ("s", ""))
        flat += zip(value, value.tag.formats, strict=True) if is_spliced else [(value, how)]  # type: ignore[arg-type, union-attr]
    parts = [value for value, _ in flat]
    if all(isinstance(v, Static) and is_text(v) and how == _PLAIN for v, how in flat):
        return Static("".join(str(part.value) for part in parts))  # type: ignore[union-attr]
    statement = frame.statement
    is_shown_now = isinstance(statement, ast.Raise | ast.Assert | ast.Expr) and not frame.may_store(
        [node]
    )
    if not is_shown_now and any(map(_may_change, parts)):
        message = f"{frame.at(node).text} shows an array, a list or an object, which may change"
        raise frame.refuse("unsupported", message, node, "write it in the print or raise itself")
    return opaque(Text(tuple(how for _, how in flat)), parts)


def _may_change(value: Value) -> bool:
    if isinstance(value, ARRAYS) or is_a(value, schemas.Pointer, schemas.Cells):
        return True
    return isinstance(value, tuple) and any(map(_may_change, value))


def read_formatted(frame: Frame, node: ast.JoinedStr) -> Value:
    fields = [part for part in node.values if isinstance(part, ast.FormattedValue)]
    values = dict(zip(fields, frame.values([field.value for field in fields]), strict=True))

    def piece(part: ast.expr) -> Piece:
        if not isinstance(part, ast.FormattedValue):
            return frame.value(part), _PLAIN
        spec = frame.value(part.format_spec) if part.format_spec else Static("")
        if not isinstance(spec, Static):
            message = "a format that is not a constant is not supported in a kernel"
            raise frame.refuse("unsupported", message, node, "write it out")
        return values[part], (chr(part.conversion) if part.conversion > 0 else "", str(spec.value))

    return joined(frame, map(piece, node.values), node)


def _shown(frame: Frame, value: Value, node: ast.AST) -> tuple[Value, schemas.Schema]:
    """Only its present value matters, so nothing need escape."""
    if isinstance(value, ARRAYS):
        value = escapes.copied(frame, value, node)
    if isinstance(value, Static) and isinstance(value.value, str | np.dtype):
        return value, schemas.Constant(str(value.value))
    if (
        isinstance(value, NUMBERS)
        or value == NONE
        or is_a(value, Maybe)
        or tag_of(value, Words) is not None
    ):
        return value, words.schema_of(frame, value)
    if not isinstance(value, tuple) or (
        isinstance(value, Opaque) and not is_a(value, Text, OfClass)
    ):
        message = f"{frame.at(node).text} shows {describe(value)}, which a kernel cannot"
        raise frame.refuse(
            "unsupported", message, node, "show numbers, arrays, containers or objects"
        )
    parts = [_shown(frame, item, node) for item in value]
    return like(value, [own for own, _ in parts]), words.grouped(value, tuple(s for _, s in parts))


def _recipe(frame: Frame, value: Value, node: ast.AST) -> tuple[str, list[Expr], bool]:
    """With its words, and whether Python must read the heap for it."""
    value, schema = _shown(frame, value, node)
    parts = list(schemas.within(schema))
    is_on_heap = any(isinstance(part, schemas.Pointer | schemas.Cells) for part in parts)
    has_texts = is_on_heap or schemas.Symbols("") in parts
    layout = layout_for(frame, [schema], node) if has_texts else schemas.Layout()
    return reports.recipe_of(schema, layout), words.words_of(frame, schema, value, node), is_on_heap


def layout_for(frame: Frame, roots: Sequence[schemas.Schema], node: ast.AST) -> schemas.Layout:
    """Of what Python is to read."""
    layout = frame.unit.typing.layout(roots)
    for root in (*roots, *(entry.item for _, entry in layout.entries)):
        for part in schemas.within(root):
            if isinstance(part, schemas.Constant) and isinstance(part.value, Static):
                message = f"a list or an object that Python gets back holds {describe(part.value)}"
                raise frame.refuse(
                    "unsupported", message, node, "pass that as an argument of its own"
                )
    return layout


def with_arguments(
    frame: Frame, guard: ir.Guard, arguments: list[Value], node: ast.AST
) -> tuple[ir.Guard, tuple[tuple[str, Expr], ...]]:
    """For an exception. Where its arguments cannot outlive the call, it has the guard's words."""
    with frame.trying():
        _, given, is_on_heap = _recipe(frame, tuple(arguments), node)
    if len(given) > _WORD_LIMIT or (is_on_heap and not frame.unit.binding):
        return guard, ()
    recipe, given, is_on_heap = _recipe(frame, tuple(arguments), node)
    frame.unit.typing.is_shown |= is_on_heap
    return replace(guard, recipe=recipe), tuple(("", word) for word in given)


def show(
    frame: Frame,
    node: ast.AST,
    *values: Value,
    sep: Value = NONE,
    end: Value = NONE,
    flush: Value = NONE,
) -> Value:
    between, last = Static(" ") if sep == NONE else sep, Static("\n") if end == NONE else end
    parts = [*[part for value in values for part in (between, value)][1:], last]
    pieces: list[Piece] = []
    for part in parts:
        pieces += (
            zip(part, part.tag.formats, strict=True) if is_a(part, Text) else [(part, ("s", ""))]
        )
    text = opaque(Text(tuple(how for _, how in pieces)), [value for value, _ in pieces])
    recipe, given, _ = _recipe(frame, text, node)
    template = [_template(*piece) for piece in pieces]
    if all(each is not None for each in template):
        numbers = (value for value, _ in pieces if isinstance(value, SCALARS))
        given = [own if own.type == F32 else word for own, word in zip(numbers, given, strict=True)]
    message, cell = (
        "" if None in template else "".join(map(str, template)),
        ir.Load(OUTPUT, (build.ZERO,) * 2),
    )
    frame.unit.typing.learn(Finding.HAS_EFFECTS)
    frame.unit.written.append(OUTPUT)
    frame.builder.emit(
        ir.HeapOp("print", (*given,), frame.at(node), writes=(cell,), texts=(message, recipe))
    )
    return NONE


def _template(value: Value, how: tuple[str, str]) -> str | None:
    """How the C runtime prints it, if it can. See runtime_cc's printing.cc."""
    conversion, spec = how
    if isinstance(value, Static) and conversion in ("", "s") and not spec:
        return str(value.value).replace("{", "{{")
    if (
        not isinstance(value, SCALARS)
        or value.type.is_complex
        or value.type.is_narrow
        or value.type.strong == U64
    ):
        return None
    if not spec and (conversion == "s" or not conversion and value.type != F32):
        return "{b}" if value.type.is_bool else "{}"
    is_whole = spec.endswith("d")
    if conversion or not _PRINTF.fullmatch(spec) or is_whole != value.type.is_integer:
        return None
    return f"{{%{spec[:-1]}{'lld' if is_whole else spec[-1]}}}"
