"""The cells of an array that has a domain, and where they are stored."""

from collections.abc import Sequence

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import INT


def is_ragged(array: ir.Array) -> bool:
    return bool(array.domain and array.domain.offsets)


def is_flat(array: ir.Array) -> bool:
    """Whether it is ragged or packed, so that the rest of its box is not in memory."""
    return bool(array.domain and array.domain.length is not None)


def merged_axes(array: ir.Array) -> int:
    """How many more axes it has than its storage."""
    return len(array.domain.axes) - 1 if array.domain and is_flat(array) else 0


def stored_shape(array: ir.Array) -> tuple[Expr, ...]:
    if array.domain and array.domain.length is not None:
        return array.domain.length, *array.shape[len(array.domain.axes) :]
    return array.shape


def contains(array: ir.Array, indices: Sequence[Expr]) -> Expr:
    """Whether a cell of the box exists, as far as inequalities say."""
    if not array.domain or array.domain.offsets:
        return build.TRUE
    along = dict(zip(array.domain.axes, indices, strict=False))
    return build.any_of(
        build.all_of(build.compare("ge", walk.substitute(row, along), 0) for row in piece)
        for piece in array.domain.pieces
    )


def _offset(offsets: ir.Array, row: Expr) -> Expr:
    return ir.Op("cast", (ir.Load(offsets, (row,)),), INT)


def ragged_place(array: ir.Array, indices: Sequence[Expr]) -> Expr:
    """The number of a row among all of its level, or of a cell among all cells."""
    assert array.domain
    place = indices[0]
    for offsets, index in zip(array.domain.offsets, indices[1:], strict=False):
        place = build.op("add", _offset(offsets, place), index)
    return place


def stored_indices(cell: ir.Load) -> tuple[Expr, ...]:
    """Of a ragged array's cell."""
    count = merged_axes(cell.array) + 1
    return ragged_place(cell.array, cell.indices[:count]), *cell.indices[count:]


def has_cell(cell: ir.Load) -> Expr:
    """Whether it is in its array's domain, and if that is ragged within each row."""
    array, indices = cell.array, cell.indices
    lengths = [
        length_at(array, indices[:axis])
        for axis in range(merged_axes(array) + 1)
        if is_ragged(array)
    ]
    inside = (
        build.all_of([build.compare("ge", index, 0), build.compare("lt", index, length)])
        for index, length in zip(indices, lengths, strict=False)
    )
    return build.all_of([contains(array, indices), *inside])


def length_at(array: ir.Array, indices: Sequence[Expr]) -> Expr:
    """The length of the axis that follows these indices, which must be in bounds."""
    if not array.domain or not 0 < len(indices) <= len(array.domain.offsets):
        return array.shape[len(indices)]
    offsets, row = array.domain.offsets[len(indices) - 1], ragged_place(array, indices)
    length = build.op("sub", _offset(offsets, build.op("add", row, 1)), _offset(offsets, row))
    # The provers do not know that offsets never decrease.
    return build.op("max", length, 0)


def for_each_cell(array: ir.Array, axes: Sequence[ir.Var], body: Block) -> Block:
    if (inside := contains(array, axes)) != build.TRUE:
        body = (ir.If(inside, body),)
    for number, axis in reversed(list(enumerate(axes))):
        length, name = length_at(array, axes[:number]), ir.Var("length")
        if walk.reads_memory(length):
            body = (ir.Let(name, length, (ir.For(axis, build.ZERO, name, body),)),)
        else:
            body = (ir.For(axis, build.ZERO, length, body),)
    return body
