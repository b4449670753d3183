"""Loops that a contraction treats as one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import reduce

from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.build import with_values
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import F64


@dataclass(frozen=True)
class Group:
    """Indices that count from 0 to their extents. Positions number them in the loops' order."""

    extents: Mapping[ir.Var, Expr] = field(default_factory=dict)

    def __or__(self, inner: "Group") -> "Group":
        return Group({**self.extents, **inner.extents})

    def only(self, indices: Collection[ir.Var]) -> "Group":
        return Group({index: e for index, e in self.extents.items() if index in indices})

    def is_in(self, *roots: Expr) -> bool:
        return walk.mentions(self.extents, *roots)

    @property
    def size(self) -> Expr:
        return reduce(build.product, self.extents.values(), build.ONE)

    @property
    def position(self) -> Expr:
        total = build.ZERO
        for index, extent in self.extents.items():
            total = build.add(build.product(total, extent), index)
        return total

    def indices_at(self, position: Expr) -> dict[ir.Var, Expr]:
        indices = {}
        for number, (index, extent) in reversed(list(enumerate(self.extents.items()))):
            indices[index] = remainder(position, extent) if number else position
            position = quotient(position, extent)
        return indices

    def at(self, position: Expr, body: Block) -> Block:
        """A copy of the block, with each index that it uses bound."""
        used = {*walk.free_variables(body), *origins.variables_in(body)}
        values = {i: value for i, value in self.indices_at(position).items() if i in used}
        return walk.clone(with_values(values, body))

    def as_grid(self, body: Block, copies: int = 1) -> ir.For:
        """A thread takes `copies` iterations of the last loop."""
        for number, (index, extent) in enumerate(reversed(list(self.extents.items()))):
            tag = ir.Tag(ir.Mode.GRID, copies=1 if number else copies)
            body = (grid := ir.For(index, build.ZERO, extent, body, tag),)
        return grid

    def loops(self, body: Block, copies: int = 1) -> Block:
        """A grid with indices of its own."""
        return walk.clone((self.as_grid(body, copies),) if self.extents else body)

    def loops_in_order(self, body: Block) -> Block:
        return build.loops_over([*self.extents], [*self.extents.values()], body)

    def parts(self, cell: ir.Load) -> tuple[ir.Load, ir.Load]:
        """The cell with only the terms that have these indices, and with only the other terms."""
        sums = [build.linear_terms(index) for index in cell.indices]

        def part(own: bool) -> ir.Load:
            kept = [{t: c for t, c in terms.items() if self.is_in(t) == own} for terms in sums]
            return ir.Load(cell.array, tuple(map(build.from_terms, kept)))

        return part(True), part(False)


def count_of(*lengths: Expr) -> Expr:
    """Their product, as a float, which cannot overflow."""
    factors: list[Expr] = [ir.Op("cast", (length,), F64) for length in lengths]
    return reduce(lambda a, b: ir.Op("mul", (a, b), F64), factors or [ir.Const(1.0, F64)])


def quotient(dividend: Expr, divisor: Expr | int) -> Expr:
    """Neither is negative, here and below, which saves Python's corrections."""
    if not (power := _power_of_two(divisor)):
        return build.op("cuda_tiles::quotient", dividend, divisor)
    return dividend if power == 1 else build.op("div", dividend, power)


def remainder(dividend: Expr, divisor: Expr | int) -> Expr:
    if not (power := _power_of_two(divisor)):
        return build.op("cuda_tiles::remainder", dividend, divisor)
    return build.ZERO if power == 1 else build.op("and", dividend, power - 1)


def _power_of_two(number: Expr | int) -> int | None:
    value = build.constant_of(build.integer(number))
    return value if value and value > 0 and value.bit_count() == 1 else None


def location(cell: ir.Load) -> Expr:
    """Its address as a number. The cell is not read, and need not exist."""
    return build.op("cuda_tiles::location", build.op("address", cell))


def origin(cell: ir.Load) -> ir.Load:
    return ir.Load(cell.array, (build.ZERO,) * len(cell.indices))
