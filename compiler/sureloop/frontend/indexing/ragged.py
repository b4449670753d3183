"""Subscripts of ragged arrays, and loops over them. An innermost row is an ordinary view."""

import ast

from sureloop.frontend.building.values import SCALARS, Ragged, Sequence, Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, slices
from sureloop.ir import build, domains
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


def subscript(frame: Frame, rows: Ragged, index: Value, node: ast.AST) -> Value:
    found, rest = descend(frame, rows, index, node)
    return (
        slices.subscript(frame, found, rest, node) if isinstance(found, ir.View) and rest else found
    )


def descend(
    frame: Frame, rows: Ragged, index: Value, node: ast.AST
) -> tuple[ir.Load | ir.View | Ragged, tuple[Value, ...]]:
    """Follow a subscript as far as a cell or a view. Also returns what is left of it."""
    given = list(index) if isinstance(index, tuple) else [index]
    array, indices, at = rows.array, rows.indices, frame.at(node)

    def checked(part: Value, length: Expr) -> Expr:
        return arrays.checked_index(frame, arrays.as_int(frame, part, node), length, at)

    if len(indices + tuple(given)) == len(array.shape) and all(type(v) in SCALARS for v in given):
        # With no statement of its own, nothing is left of the row's length once it is proved.
        for part in given:
            indices += (checked(part, domains.length_at(array, indices)),)
        return ir.Load(array, indices, at), ()
    found: Ragged | ir.View = rows
    while isinstance(found, Ragged) and given and isinstance(given[0], SCALARS):
        length = domains.length_at(array, found.indices)
        found = _row(frame, found, frame.builder.pin(checked(given.pop(0), length), "index"), node)
    if isinstance(found, Ragged) and (given or found is rows):
        message = f"{at.text} must choose one row of the ragged array {array.name}"
        raise frame.refuse("unsupported", message, node, "loop over its rows")
    return found, tuple(given)


def each_row(frame: Frame, rows: Ragged, node: ast.AST) -> Sequence:
    count = frame.builder.pin(domains.length_at(rows.array, rows.indices), "length")
    return Sequence(build.ZERO, count, lambda index: _row(frame, rows, index, node))


def _row(frame: Frame, rows: Ragged, index: Expr, node: ast.AST) -> Ragged | ir.View:
    array, indices = rows.array, (*rows.indices, index)
    assert array.domain
    if len(indices) < len(array.domain.offsets):
        return Ragged(array, indices)
    length = frame.builder.pin(domains.length_at(array, indices), "length")
    frame.builder.facts.learn(build.compare("ge", length, 0))
    shape = (length, *array.shape[len(indices) + 1 :])
    axes = tuple(ir.Var(f"i{axis}") for axis in range(len(shape)))
    return ir.View(ir.Load(array, indices + axes, frame.at(node)), axes, shape)
