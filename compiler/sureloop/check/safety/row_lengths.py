"""The cells of an array with a domain, as sets.

A ragged array's depend on its offsets. For the one cell that a point stands for, two variables at
each level hold where its row starts and stops.
"""

from functools import cache

from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.accesses import cell_variables, cells_in, span
from sureloop.polyhedral.affine import is_affine, points, relation
from sureloop.polyhedral.sets import ALL, Points


@cache
def _ends(level: int) -> tuple[ir.Var, ir.Var]:
    return ir.Var(f"start{level}"), ir.Var(f"stop{level}")


def existing_cells(array: ir.Array) -> Points:
    axes = cell_variables(array)
    cells = cells_in(array) & points(domains.contains(array, axes))
    for level in range(len(array.domain.offsets) if array.domain else 0):
        start, stop = _ends(level)
        cells &= span(axes[level + 1], build.ZERO, build.subtract(stop, start))
    return cells


def values_of(var: ir.Var, value: Expr, array: ir.Array | None) -> Points:
    """What is known of a var, whose value may read the offsets of the cell's own rows."""
    offsets = array.domain.offsets if array and array.domain else ()
    read: dict[ir.Load, ir.Var] = {}

    def name(expr: Expr) -> Expr:
        if isinstance(expr, ir.Load) and expr.array in offsets and is_affine(*expr.indices):
            return read.setdefault(expr, ir.Var("offset", expr.type))
        return expr

    if not is_affine(value := walk.rewrite(value, name)):
        return ALL
    known = relation("eq", var, value)
    if not array or not read:
        return known
    axes = cell_variables(array)
    for level, divider in enumerate(offsets):
        row = build.add(_ends(level - 1)[0], axes[level]) if level else axes[0]
        for cell, offset in read.items():
            for step, end in enumerate(_ends(level) if cell.array is divider else ()):
                elsewhere = relation("ne", cell.indices[0], build.add(row, step))
                known &= elsewhere | relation("eq", offset, end)
    return known.for_some(read.values())
