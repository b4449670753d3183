"""A call of a function under `stencil`, as loops over the cells whose neighbours all exist.

smooth(a)   ->   out = zeros_like(a)
                 for i in range(1, n - 1): out[i] = (a[i - 1] + a[i + 1]) / 2
"""

import ast
from collections.abc import Callable

from sureloop.capture.groups import opaque
from sureloop.capture.numba import Stencil
from sureloop.frontend.building.tags import Relative
from sureloop.frontend.building.values import ARRAYS, NONE, Value
from sureloop.frontend.frame import Frame, Names
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


def call(
    frame: Frame,
    stencil: Stencil,
    read: Callable[[Names], Value],
    given: Names,
    out: Value,
    node: ast.AST,
) -> Value:
    given, tag = {name: frame.hold(value) for name, value in given.items()}, Relative([])
    first = next(iter(given.values()), NONE)
    if not isinstance(first, ir.View) or not (out == NONE or isinstance(out, ir.View)):
        raise frame.refuse(
            "bad-call", "a stencil's first argument and its out are arrays", node, "pass arrays"
        )

    def cell(centre: tuple[Expr, ...]) -> Expr:
        moving = {
            n for n, v in given.items() if isinstance(v, ARRAYS) and n not in stencil.absolute
        }
        names = {n: opaque(tag, (v, *centre)) if n in moving else v for n, v in given.items()}
        return frame.number(read(names), node)

    with frame.trying(), elementwise.body_over(frame, first.shape) as (axes, _):
        type = cell(axes).type.strong
    if not stencil.neighbourhood and any(None in offsets for offsets in tag.offsets):
        message = "this stencil has an index that is not a constant"
        raise frame.refuse("bad-call", message, node, "give it a neighborhood=")
    reach = stencil.neighbourhood or tuple(
        (min(own), max(own)) for own in zip(*tag.offsets, strict=True)
    )
    if len(reach) != len(first.shape):
        raise frame.refuse(
            "wrong-rank",
            "this stencil's neighbourhood has other axes than its array",
            node,
            "match them",
        )
    result = (
        out
        if isinstance(out, ir.View)
        else elementwise.scratch(frame, first.shape, type, node, "stencil")
    )
    if out == NONE or stencil.border is not None:
        elementwise.assign(frame, result, frame.thaw(stencil.border or 0, "cval"), node)
    lows = [max(-low, 0) for low, _ in reach]
    counts = [
        build.subtract(n, low + max(own[1], 0))
        for n, low, own in zip(first.shape, lows, reach, strict=True)
    ]
    for pair in zip(result.shape, first.shape, strict=True):
        elementwise.require_equal(frame, *pair, node, or_one=False)
    with elementwise.loops(frame, tuple(counts), node, operation=ir.Operation.SCAN) as at:
        centre = tuple(map(build.add, at, lows))
        arrays.store(frame, arrays.cell_at(result, centre, frame.at(node)), cell(centre), node)
    return result
