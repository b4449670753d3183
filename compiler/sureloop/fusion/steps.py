"""What one statement of a block touches, and so which statements may change places."""

from collections.abc import Collection, Iterable
from functools import cached_property

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Stmt

_PLAIN = ir.Store | ir.If | ir.For | ir.Let | ir.Local


class Step:
    """`cells` and `written` leave out the arrays that it declares for itself."""

    def __init__(self, statement: Stmt) -> None:
        self.statement, block = statement, (statement,)
        private = set(walk.declared_arrays(block))
        self.written = set(walk.written_arrays(block)) - private
        self.cells: dict[ir.Array, list[ir.Load]] = {}
        for cell in walk.cells(block):
            if cell.array not in private:
                self.cells.setdefault(cell.array, []).append(cell)
        self.parts = list(walk.statements(block))

    @cached_property
    def inner(self) -> set[ir.Var]:
        """The vars that it binds, other than its own index."""
        loops = {part.index for part in self.parts[1:] if isinstance(part, ir.For)}
        return loops | {part.var for part in self.parts if isinstance(part, ir.Let)}

    @cached_property
    def is_fixed(self) -> bool:
        """Nothing moves past it: proofs may rest on a check, and a jump skips what follows."""
        return not all(isinstance(part, _PLAIN) for part in self.parts)

    def shared_with(self, other: "Step") -> set[ir.Array]:
        """The arrays that both touch, and one writes."""
        return (self.written & other.cells.keys()) | (other.written & self.cells.keys())

    def must_keep_order(self, other: "Step") -> bool:
        return self.is_fixed or other.is_fixed or bool(self.shared_with(other))


def own_axis(cells: Iterable[ir.Load], index: ir.Var, inner: Collection[ir.Var]) -> int | None:
    """An axis on which all the cells have one index, which no two iterations share."""
    for axis, indices in enumerate(zip(*(cell.indices for cell in cells), strict=True)):
        terms = build.linear_terms(indices[0])
        if all(build.linear_terms(other) == terms for other in indices) and terms.pop(index, 0):
            varies = any(var is index or var in inner for var in walk.variables(*terms))
            if not varies and not walk.reads_memory(*terms):
                return axis
    return None
