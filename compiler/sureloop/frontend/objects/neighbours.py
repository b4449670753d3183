"""An array as Numba's `stencil` sees it, with indices that count from the cell being computed."""

import ast

from sureloop.capture.groups import Opaque
from sureloop.frontend.building.values import Slice, Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, slices
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


def get_item(frame: Frame, relative: Opaque, index: Value, node: ast.AST) -> Value:
    view, *centre = relative
    given = index if isinstance(index, tuple) else (index,)
    if len(given) != len(centre):
        message = f"{frame.at(node).text} needs an index for each of {len(centre)} axes"
        raise frame.refuse("wrong-rank", message, node, "give one for each")

    def shifted(offset: Value, middle: Expr, length: Expr) -> Expr:
        moved = frame.arithmetic(node).binary("add", middle, arrays.as_int(frame, offset, node))
        return frame.builder.pin(
            arrays.checked_index(frame, moved, length, frame.at(node), wraps=False)
        )

    def moved(offset: Value, middle: Expr, length: Expr) -> Value:
        if not isinstance(offset, Slice):
            return shifted(offset, middle, length)
        start, stop = (
            end and shifted(end, middle, build.add(length, 1))
            for end in (offset.start, offset.stop)
        )
        return Slice(start, stop, offset.step)

    relative.tag.offsets.append(
        tuple(part.value if isinstance(part, ir.Const) else None for part in given)
    )
    return slices.subscript(frame, view, tuple(map(moved, given, centre, view.shape)), node)
