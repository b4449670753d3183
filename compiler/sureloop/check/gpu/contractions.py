"""Validates the reading of a grid as a contraction, which is what tiles compute.

    for each cell of a box:
      if wanted: before
      for each step of the depth:
        let each operand
        if wanted and reached: step
      if wanted: after

Those loops must do what the grid does. A tile also shares each operand among many cells, and reads
it early, so it must not depend on the other side, change, or rest on a guard.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sureloop.check.refinement.claims import (
    require_safe,
    require_same_tasks,
)
from sureloop.check.refinement.simulation import Hints
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import Group, count_of
from sureloop.ir.loops import in_range
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import F64
from sureloop.polyhedral.affine import is_affine
from sureloop.rewrites.proposals import require

# The host holds several summed axes to this many steps, so they can be told apart in 32 bits.
DIVIDED_DEPTH_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class Nest:
    """Only the `wanted` cells run. With a `reach`, each runs only that range of the depth."""

    grid: Group
    depth: Group
    scalars: tuple[ir.Array, ...]  # which each cell declares around all three blocks
    before: Block
    step: Block
    after: Block
    wanted: Expr = build.TRUE
    reach: tuple[Expr, Expr] | None = None
    requires: tuple[Expr, ...] = ()  # of the sizes; the host tests these
    shifts: Mapping[object, Expr] = field(default_factory=dict)  # this and the next are hints
    ghost: Block = ()

    @property
    def whole(self) -> Block:
        return *self.before, *self.step, *self.after

    @property
    def reached(self) -> Expr:
        if not self.reach:
            return build.TRUE
        (index,) = self.depth.extents
        return in_range(ir.For(index, *self.reach, ()))

    @property
    def starts_alike(self) -> bool:
        """Whether `before` only gives scalars values that are the same in every cell."""
        return all(isinstance(statement, ir.Store) for statement in self.before) and not (
            any(cell.array not in self.scalars for cell in walk.cells(self.before))
            or self.grid.is_in(*walk.free_variables(self.before))
            or walk.can_fail(self.before)
        )


@dataclass(frozen=True)
class Operand:
    """The step reads `var`, which stands for `value`."""

    var: ir.Var
    value: Expr
    side: int


@dataclass(frozen=True)
class Contraction:
    nest: Nest
    sides: tuple[Group, Group]
    operands: tuple[Operand, ...]

    @property
    def batch(self) -> Group:
        lanes = self.sides[0] | self.sides[1]
        return self.nest.grid.only(self.nest.grid.extents.keys() - lanes.extents.keys())

    @property
    def tests(self) -> list[Expr]:
        """The host launches tiles only if these hold. Then no position overflows, either."""
        nest, extents = self.nest, (self.nest.grid | self.nest.depth).extents.values()
        tests = [build.compare("gt", extent, 0) for extent in extents]
        tests.append(build.compare("lt", count_of(*extents), ir.Const(2.0**60, F64)))
        if len(nest.depth.extents) > 1:
            tests.append(build.compare("le", nest.depth.size, DIVIDED_DEPTH_LIMIT))
        # What two independent iterations both read, none writes.
        reads = {cell.array for o in self.operands for cell in walk.cells_in(o.value)}
        if reads.intersection(walk.written_arrays(nest.whole)):
            tests += [build.compare("ge", side.size, 2) for side in self.sides]
        return [*tests, *nest.requires]


def validate_contraction(source: ir.For, contraction: Contraction) -> None:
    """Raises Rejected."""
    nest, known = contraction.nest, contraction.tests
    _require_form(contraction)
    values = {operand.var: operand.value for operand in contraction.operands}
    taken = ir.If(build.all_of([nest.wanted, nest.reached]), nest.step)
    steps = nest.depth.loops_in_order(build.with_values(values, (taken,)))
    cell = ir.If(nest.wanted, nest.before), *steps, ir.If(nest.wanted, nest.after)
    grid = nest.grid.as_grid((ir.Local(nest.scalars, cell),))
    hints = Hints((ir.If(nest.wanted, nest.ghost),), shifts=nest.shifts)
    require_same_tasks(source, grid, known, hints)
    if walk.can_fail((*nest.before, *nest.step)):
        for var, value in values.items():
            require_safe((nest.grid | nest.depth).loops_in_order((ir.Let(var, value, ()),)), known)


def _require_form(contraction: Contraction) -> None:
    nest, (rows, columns) = contraction.nest, contraction.sides
    loops, private = nest.grid | nest.depth, {*nest.scalars, *walk.declared_arrays(nest.step)}
    sizes, tests = (*loops.extents.values(), *nest.requires), (nest.wanted, *(nest.reach or ()))
    is_box = is_affine(*sizes, *tests) and not loops.is_in(*sizes) and not nest.depth.is_in(*tests)
    require(is_box and not walk.escaping_labels(nest.whole), "a contraction is no box")
    are_sides = all(side == nest.grid.only(side.extents) for side in (rows, columns))
    require(are_sides and not rows.is_in(*columns.extents), "the sides are not parts of the grid")
    is_in_registers = all(c.array in private and not c.indices for c in walk.cells(nest.step))
    require(is_in_registers and not walk.contains_loop(nest.step), "a step touches memory")
    # Cells that are not wanted take their steps all the same.
    require(nest.wanted == build.TRUE or not walk.can_fail(nest.step), "a spare step may fail")
    for operand in contraction.operands:
        other, reads = contraction.sides[1 - operand.side], walk.cells_in(operand.value)
        is_shared = not other.is_in(operand.value) and private.isdisjoint(c.array for c in reads)
        require(is_shared, "an operand differs among the cells that share it")
