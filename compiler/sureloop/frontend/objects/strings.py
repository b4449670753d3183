"""Strings that are known when the kernel is compiled, on which Python itself computes.

"ward".upper()[0]   ->   "W"
"""

from __future__ import annotations

import ast

import numpy as np

from sureloop.capture.groups import Listed
from sureloop.frontend.building.values import NONE, Sequence, Slice, Static, Unreached, Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays
from sureloop.frontend.objects import fields, instances, lists
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

_OTHERS = "encode", "format", "format_map", "maketrans", "translate"
METHODS = [name for name in vars(str) if name[0] != "_" and name not in _OTHERS]


def is_known(value: Value) -> bool:
    return isinstance(value, Static) and isinstance(value.value, str)


def _known(frame: Frame, value: Value, node: ast.AST) -> object:
    if isinstance(value, Static) and isinstance(value.value, str | slice | None):
        return value.value
    if type(value) in (tuple, Listed) and isinstance(value, tuple):
        items = [_known(frame, item, node) for item in value]
        return items if isinstance(value, Listed) else tuple(items)
    return arrays.constant(frame, value, "an operand of a string", node)


def method(name: str, frame: Frame, node: ast.AST, owner: Static, /, *given: Value) -> Value:
    operands = [_known(frame, each, node) for each in given]
    try:
        result = getattr(owner.value, name)(*operands)
    except (TypeError, ValueError) as error:
        guard = frame.raising(type(error).__name__, f"{frame.at(node).text} has a result", node)
        frame.require(build.FALSE, guard)
        raise Unreached from None
    if isinstance(result, list):
        return lists.made_of(frame, map(Static, result), node)
    return frame.thaw(result, name)


def code_point(frame: Frame, node: ast.AST, character: Value, /) -> Value:
    if not is_known(character) or len(text := str(getattr(character, "value", ""))) != 1:
        raise fields.no_such(frame, "ord", character, node)
    return build.integer(ord(text))


def characters(frame: Frame, text: Static, node: ast.AST) -> Sequence:
    numbers = [frame.unit.typing.classes.text_number(each) for each in str(text.value)]
    table = arrays.table(frame, np.array([*numbers, 0]), "characters")
    assert isinstance(table, ir.View)

    def item(index: Expr) -> Value:
        if isinstance(index, ir.Const) and 0 <= index.value < len(numbers):
            return Static(str(text.value)[int(index.value)])
        number = arrays.as_int(frame, arrays.item_at(table, index, at=frame.at(node)), node)
        return frame.hold(instances.symbol(frame, "", number))

    return Sequence(build.ZERO, build.integer(len(numbers)), item)


def get_item(frame: Frame, text: Static, index: Value, node: ast.AST) -> Value:
    own = str(text.value)
    if isinstance(index, Slice):
        bounds = (_known(frame, b or NONE, node) for b in (index.start, index.stop, index.step))
        return method("__getitem__", frame, node, text, Static(slice(*bounds)))
    place = arrays.as_int(frame, index, node)
    if isinstance(place, ir.Const) and -len(own) <= place.value < len(own):
        return Static(own[int(place.value)])
    checked = arrays.checked_index(frame, place, build.integer(len(own)), frame.at(node), True)
    return characters(frame, text, node).item(frame.builder.pin(checked, "index"))
