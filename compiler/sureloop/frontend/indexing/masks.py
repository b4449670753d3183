"""Boolean masks. One stands for the indices of its true cells, whose count only the run knows.

Those indices are listed only if something needs the list. A sum, or a store through the same mask,
visits all cells and tests each.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce

from sureloop.frontend.building.array_ir import Generate, Shape
from sureloop.frontend.building.conversions import make, truth, within
from sureloop.frontend.building.draft import Draft, Nested, Spare, finish
from sureloop.frontend.building.values import Elementwise, Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import I64, INT

_SPARSE = 100  # cells for each true one


@dataclass
class Selection:
    """`places` has the cell of the mask that each stand-in for a position in the list means."""

    mask: Elementwise
    count: ir.Var
    lists: list[ir.View]
    places: dict[Expr, Shape] = field(default_factory=dict)

    def indices(self, frame: Frame, node: ast.AST) -> tuple[Elementwise, ...]:
        def item(axis: int, at: Shape) -> Expr:
            if at[0] in self.places:
                return make("cast", (self.places[at[0]][axis],), I64)
            return arrays.cell_at(self.lists[axis], at, frame.at(node))

        axes = range(len(self.lists))
        return tuple(
            elementwise.lazy(frame, Generate((self.count,), I64, partial(item, a)), node)
            for a in axes
        )


def select(frame: Frame, mask: Value, node: ast.AST, spelling: ast.AST | None = None) -> Selection:
    """In one statement that stores nothing meanwhile, a mask that is spelt alike is the same."""
    known, builder = frame.unit.selections, frame.builder
    key = ast.dump(spelling) if spelling and not frame.may_store([frame.statement]) else object()
    if key in known and known[key].count in builder.scope:
        return known[key]  # type: ignore[no-any-return]
    cells = elementwise.formula(frame, mask, node)
    if cells.node.has_loop or cells.node.is_heavy:
        cells = elementwise.formula(frame, cells.keep("mask"), node)
    count, total = ir.Var("count"), ir.Load(ir.Array("count", INT))

    def step(at: Shape) -> None:
        holds = make("cast", (truth(cells.item(at)),), INT)
        builder.emit(ir.Store(total, build.wrapping("add", total, holds)))

    def note(lists: list[ir.View], at: Shape) -> None:
        guard = ir.Guard("bounds", f"{frame.at(node).text} keeps its count", frame.at(node))
        place = builder.pin(within(total, 0, count, guard), "place")
        for view, index in zip(lists, at, strict=True):
            builder.emit(
                ir.Store(arrays.cell_at(view, (place,), None), make("cast", (index,), I64))
            )

    with builder.inner() as counting:
        builder.emit(ir.Store(total, build.ZERO))
        with elementwise.loops(frame, cells.shape, node, "i", ir.Operation.REDUCE) as at:
            step(at)
        found = build.op("max", total, 0)
        # Clamping changes nothing, but gives a library a bound on its scratch memory.
        most = reduce(partial(build.wrapping, "mul"), cells.shape, build.ONE)
        builder.let(count, found if frame.unit.binding else build.op("min", found, most))
    with builder.inner(count) as listing:
        # A spare cell takes what follows the last true one, so that the loop has no branch.
        room = (build.add(count, 1),)
        lists = [elementwise.scratch(frame, room, I64, node, "where") for _ in cells.shape]
        for view in lists:
            elementwise.assign(frame, view, build.ZERO, node)
        builder.emit(ir.Store(total, build.ZERO))
        scanning = partial(elementwise.loops, frame, cells.shape, node, "i", ir.Operation.SCAN)
        with builder.inner() as dense, scanning() as at:
            note(lists, at)
            step(at)
        if frame.is_for_a_cpu and cells.shape and not isinstance(cells.shape[-1], ir.Const):
            # A branch that is seldom taken lets vectors pass over the stretches with no true cell.
            with builder.inner() as sparse, scanning() as at:
                holds = truth(cells.item(at))
                with builder.inner() as taken:
                    note(lists, at)
                    builder.emit(ir.Store(total, build.wrapping("add", total, build.ONE)))
                builder.nest(partial(ir.If, holds), taken)
            few = build.op("floordiv", reduce(partial(build.wrapping, "mul"), cells.shape), _SPARSE)
            builder.emit([Nested(partial(ir.If, build.compare("lt", count, few)), (sparse, dense))])
        else:
            builder.emit(dense)
    made = [view.cell.array for view in lists]
    builder.draft += Spare(counting, (count,)), Spare(listing, tuple(made))
    builder.scope += count, *made
    builder.facts.learn(build.compare("ge", count, 0))
    frame.unit.ceilings[count] = reduce(build.product, cells.shape)
    known[key] = selection = Selection(cells, count, lists)
    return selection


def selection_of(frame: Frame, length: Expr) -> Selection | None:
    return next((s for s in frame.unit.selections.values() if s.count is length), None)


def where_true(
    frame: Frame, shape: Shape, work: Callable[[Shape], None]
) -> tuple[tuple[ir.Var, ...], Shape, Draft] | None:
    """The work for each cell of the shape: axes, their lengths and a body that tests the mask.

    None if no axis is a mask's count, or if the work needs positions in the mask's list.
    """
    found = [(k, s) for k, length in enumerate(shape) if (s := selection_of(frame, length))]
    if len(found) != 1:
        return None
    (axis, selection), builder, stand_in = found[0], frame.builder, ir.Var("position")
    lengths = (*shape[:axis], *selection.mask.shape, *shape[axis + 1 :])
    with elementwise.body_over(frame, lengths) as (axes, body):
        end = axis + len(selection.mask.shape)
        selection.places[stand_in] = axes[axis:end]
        holds = truth(selection.mask.item(axes[axis:end]))
        with builder.inner() as inside:
            work((*axes[:axis], stand_in, *axes[end:]))
        builder.nest(partial(ir.If, holds), inside)
    return None if stand_in in walk.free_variables(finish(body, [])) else (axes, lengths, body)
