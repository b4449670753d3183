"""The cells of a slot, for the code that uses them. See slots.py."""

from dataclasses import replace
from functools import partial

from sureloop.frontend.building.draft import Opens
from sureloop.frontend.frame import Frame
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


def borrowed(frame: Frame, view: ir.View) -> ir.View:
    """The same view of the slot's cells, if it is of a template."""
    template, unit, builder = view.cell.array, frame.unit, frame.builder
    if template not in unit.slots:
        return view
    # Two arrays over the same cells would hide their dependences.
    loans = (array for array, own in unit.loans.items() if own is template)
    if not (cells := next((array for array in loans if array in builder.scope), None)):
        shape = tuple(
            builder.pin(build.op("max", n, 0), "length") if isinstance(n, ir.Load) else n
            for n in template.shape
        )
        for length in shape:
            builder.facts.learn(build.compare("ge", length, 0))
        unit.loans[cells := replace(template, shape=shape)] = template
        unit.strided.add(cells)  # NumPy's array may have had gaps, or another order
        builder.draft.append(Opens(partial(ir.Borrow, cells, unit.slots[template])))
        builder.scope.append(cells)
    return moved_to(view, cells)


def moved_to(view: ir.View, array: ir.Array) -> ir.View:
    """The same view of another array, whose lengths have the same values."""
    old = view.cell.array.shape
    pairs = zip(old, array.shape, strict=True)
    lengths: dict[Expr, Expr] = {a: b for a, b in pairs if not isinstance(a, ir.Const)}

    def renamed(expr: Expr) -> Expr:
        return walk.rewrite(expr, lambda part: lengths.get(part, part))

    shape = list(map(renamed, view.shape))
    for index, before, after in zip(view.cell.indices, old, array.shape, strict=True):
        if index in view.axes and view.shape[axis := view.axes.index(index)] == before:
            shape[axis] = after
    cell = ir.Load(array, tuple(map(renamed, view.cell.indices)), view.cell.position)
    return ir.View(cell, view.axes, tuple(shape))
