"""Takes a factorisation a panel of columns at a time, where it would take a launch for each column.

For each panel come the terms from the columns before it, then the block on the diagonal, and then
the rows below that. Each cell still takes its terms in their order.
"""

from collections.abc import Callable
from itertools import combinations

from sureloop.ir import build
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.sets import ALL, NONE
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.coordinates import cell_axes, narrowed_along
from sureloop.schedule.gpu.costs import Option, in_order
from sureloop.schedule.nest import Nest

_COLUMNS = 32


def in_panels(analyst: Analyst, nest: Nest, on_host: Callable[[Nest], Option]) -> Option | None:
    space = cell_axes(analyst, nest) if len(nest.axes) > 1 else None
    if not space or len(space) != 2 or any(axis.limit for axis in nest.common):
        return None
    rows, columns = space
    terms = {
        s: axis
        for s, own in nest.axes.items()
        for axis in own
        if axis.moves[s] not in (rows.moves.get(s), columns.moves.get(s))
    }
    if not terms or nest.where or not nest.runs_forward(panels := columns.tiles(_COLUMNS)):
        return None
    earlier, diagonal, below = {}, {}, {}
    for s in nest.axes:
        first = build.scale(panels.values[s], _COLUMNS)
        earlier[s] = relation("lt", terms[s].moves[s], first) if s in terms else NONE
        is_near = relation("lt", rows.values[s], build.add(first, _COLUMNS))
        diagonal[s], below[s] = is_near - earlier[s], ALL - is_near - earlier[s]
    panel, parts = narrowed_along(nest, columns, _COLUMNS), (earlier, diagonal, below)
    panel = Nest(panel.axes, nest.exactly_inside(panels).edges)
    if not all(panel.may_precede(*pair) for pair in combinations(parts, 2)):
        return None
    if panel.within(earlier).carried(rows):  # as in LU, where that would leave most of a GPU idle
        return None
    own = panel
    for axis in dict.fromkeys(
        a for s in terms for a in panel.axes[s] if a.moves[s] is terms[s].moves[s]
    ):
        own = own.narrowed(axis, _COLUMNS)[0]
    nests = (
        panel.within(earlier),
        narrowed_along(own, rows, _COLUMNS).within(diagonal),
        own.within(below),
    )
    inner = in_order([on_host(part) for part in nests if part.axes])
    return inner.repeated(panels.band(inner.plan), panels.trips)
