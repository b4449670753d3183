"""Why a kernel cannot be split, in the user's words."""

from sureloop.api.ranks.flows import Flow
from sureloop.errors import Diagnostic, Position, Refusal
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.printer import show
from sureloop.polyhedral.accesses import cell_variables
from sureloop.polyhedral.affine import if_it_passes, is_affine
from sureloop.polyhedral.dependences import primed
from sureloop.polyhedral.sets import Points


class Obstacles:
    def __init__(self, function: ir.Function) -> None:
        self.function = function

    def refusal(
        self,
        message: str,
        at: Position | None,
        fix: str,
        witness: dict[str, int] | None = None,
        notes: tuple[str, ...] = (),
    ) -> Refusal:
        at = at or self.function.position
        return Refusal([Diagnostic("cannot-split", message, at, fix, witness or {}, notes)])

    def chain(self, flow: Flow) -> Refusal:
        index, array = flow.loop.index, flow.read.array
        axes = cell_variables(array)[: len(array.shape) - array.interleaved]
        sizes = self._sizes_in(flow.pairs)
        values = flow.pairs.smallest([*sizes, index, primed(index), *axes])
        cell = array.name + (f"[{', '.join(str(values[axis]) for axis in axes)}]" if axes else "")
        message = (
            f"{_text(flow.read)} reads what an earlier iteration wrote, so ranks would take turns"
        )
        first, second = (f"{index.name} = {values[var]}" for var in (index, primed(index)))
        if flow.loop.shown is not None or flow.loop.operation:
            first, second = "one iteration", "a later one"
        note = f"{first} writes {cell}{_line(flow.written)}, and {second} reads it"
        fix = "write to another array or in red-black order, or use np.sum for a sum"
        witness = {size.name: values[size] for size in sizes}
        return self.refusal(message, flow.read.position, fix, witness, (note,))

    def far(self, cell: ir.Load, anchor: ir.Load, axis: int, where: Points) -> Refusal:
        """`where` has instances in which the two are far apart."""
        message = (
            f"{_text(cell)} can be any distance from {_text(anchor)}, so no halo is wide enough"
        )
        fix = f"pass {cell.array.name} whole, split another axis, or assert a bound on the distance"
        index, place = if_it_passes(cell.indices[axis]), cell_variables(cell.array)[axis]
        if not is_affine(index) or not where:
            return self.refusal(message, cell.position, fix)
        named = dict.fromkeys([*self._sizes_in(where), *walk.variables(index, *anchor.indices)])
        shown = [var for var in named if where.mentions(var)]
        values = where.smallest([*shown, place])
        note = f"its index along axis {axis} is {values[place]}"
        witness = {var.name: values[var] for var in shown}
        return self.refusal(message, cell.position, fix, witness, (note,))

    def gathered(self, cell: ir.Load, source: ir.Load) -> Refusal:
        message = f"{_text(cell)} is on every rank, and depends on {_text(source)}, which is on one"
        fix = f"split {cell.array.name} too, or compute it outside the kernel"
        return self.refusal(message, cell.position or source.position, fix)

    def steering(self, cell: ir.Load) -> Refusal:
        message = f"what every rank does next depends on {_text(cell)}, which is on one"
        return self.refusal(message, cell.position, "decide it outside the kernel")

    def spreading(self, cell: ir.Load) -> Refusal:
        message = f"{_text(cell)} needs a wider halo at each iteration, where ranks cannot exchange"
        return self.refusal(message, cell.position, "split fewer axes")

    def _sizes_in(self, points: Points) -> list[ir.Var]:
        return [size for size in self.function.sizes if points.mentions(size)]


def _text(cell: ir.Load) -> str:
    return cell.position.text if cell.position else show(cell)


def _line(cell: ir.Load) -> str:
    return f" on line {cell.position.line}" if cell.position else ""
