"""Takes a chain of nests a strip of rows at a time, if it hands on a cell for each pair of rows.

    s = q @ k.T         ->  for each strip of 512 rows of q:
    y = softmax(s) @ v        s = q[strip] @ k.T
                              y[strip] = softmax(s) @ v

Memory then grows with the number of rows, and not with its square. The products keep their tiles.
"""

from collections.abc import Callable
from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.coordinates import narrowed_along
from sureloop.schedule.gpu.costs import Option
from sureloop.schedule.nest import Axis, Nest

_ROWS = 512


def in_strips(analyst: Analyst, nest: Nest, on_host: Callable[[Nest], Option]) -> Option | None:
    """The nest ends in a product, so a strip has enough work for its launches."""
    last = nest.steps()[-1]
    for depth in reversed(range(min(map(len, nest.axes.values())))):
        axes = {s: own[depth] for s, own in nest.axes.items()}
        moves = {s: axis.moves[s] for s, axis in axes.items()}
        lengths = {loop.stop for s in moves for loop in s.loops if loop.index is moves[s]}
        if len(lengths) > 1 or not (pairs := _of_pairs(analyst, nest, *lengths)):
            continue
        rows = Axis(ir.Var("strip"), moves, moves, max(axis.trips for axis in axes.values()))
        if not nest.carried(rows) and max(map(len, last.axes.values())) > depth + 2:
            strips, inner = rows.tiles(_ROWS), on_host(narrowed_along(nest, rows, _ROWS))
            return inner.repeated(replace(strips.band(inner.plan), windows=pairs), strips.trips)
    return None


def _of_pairs(analyst: Analyst, nest: Nest, length: ir.Expr) -> frozenset[ir.Array]:
    """The temporaries whose last two axes are that one, and another that only counts rows."""
    arrays = {access.cell.array for s in nest.axes for access in s.accesses}
    own = arrays & analyst.region.temporaries.keys()
    widths = set(walk.variables(*(array.shape[-1] for array in arrays - own if array.shape)))
    return frozenset(
        array
        for array in own
        if len(array.shape) > 1 and not analyst.region.temporaries[array]
        if array.shape[-2] == length and all(map(walk.variables, array.shape[-2:]))
        if widths.isdisjoint(walk.variables(*array.shape[-2:]))
    )
