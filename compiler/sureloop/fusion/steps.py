"""What one statement of a block touches, and so which statements may change places."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt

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


def with_axes(array: ir.Array, axes: Sequence[int]) -> ir.Array:
    """Another array, that has only these of its axes, in this order."""
    shape = tuple(array.shape[axis] for axis in axes)
    return replace(array, shape=shape, former_axes=tuple(array.axes[axis] for axis in axes))


def is_operation(statement: Stmt) -> bool:
    return isinstance(statement, ir.For) and statement.operation is not None


def flattened(block: Block) -> tuple[list[Stmt], list[ir.Array]]:
    """The statements without the `Local`s around them, and the arrays that those declare."""
    flat: list[Stmt] = []
    declared: list[ir.Array] = []
    pending = list(block)[::-1]
    while pending:
        if isinstance(statement := pending.pop(), ir.Local):
            declared += statement.arrays
            pending += statement.body[::-1]
        else:
            flat.append(statement)
    return flat, declared


def declaring(steps: list[Step], declared: list[ir.Array]) -> Block:
    """Each array lasts from its first use until every array that starts meanwhile has ended."""
    users: dict[ir.Array, list[int]] = {array: [] for array in declared}
    for number, step in enumerate(steps):
        for array in users.keys() & step.cells.keys():
            users[array].append(number)
    spans = {array: (numbers[0], numbers[-1]) for array, numbers in users.items() if numbers}
    return _declaring([step.statement for step in steps], spans, 0)


def _declaring(flat: list[Stmt], spans: dict[ir.Array, tuple[int, int]], offset: int) -> Block:
    done: list[Stmt] = []
    while flat:
        opening, end = [array for array, (first, _) in spans.items() if first == offset], offset
        if opening:
            for first, last in sorted(spans.values()):
                end = max(end, last) if offset <= first <= end else end
            inner = {array: span for array, span in spans.items() if offset < span[0] <= end}
            done.append(
                ir.Local(tuple(opening), _declaring(flat[: end + 1 - offset], inner, offset))
            )
        else:
            done.append(flat[0])
        flat, offset = flat[end + 1 - offset :], end + 1
    return tuple(done)
