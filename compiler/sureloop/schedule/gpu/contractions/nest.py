"""Reads a nest as `for each cell: before; for each depth: step; after`."""

from dataclasses import replace

from sureloop.check.gpu.contractions import Nest
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import Group
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.affine import is_affine, points
from sureloop.polyhedral.sets import OutOfBudget, budget
from sureloop.schedule.gpu.contractions.scalars import inlined, opened
from sureloop.schedule.gpu.extents import Extents

_OPERATIONS = 1_000_000
_FACTOR_LIMIT = 1 << 12  # with extents under 2⁴⁸, a few such products cannot overflow


def span_of(group: Group, expr: Expr) -> tuple[Expr, Expr] | None:
    """Bounds from below and above, which mention no index."""
    parts = walk.subexpressions(expr)
    factors = (arg for e in parts if isinstance(e, ir.Op) and e.name == "mul" for arg in e.args)
    if not is_affine(expr) or any(abs(build.constant_of(f) or 0) > _FACTOR_LIMIT for f in factors):
        return None
    extents = Extents(ir.For(i, build.ZERO, e, ()) for i, e in group.extents.items())
    low, high = extents.least(expr), extents.most(expr)
    return (low, high) if low and high else None


def box_is_inside(nest: Nest, cell: ir.Load) -> list[Expr] | None:
    """Tests for the host, which say that the cell exists at every index, run or not."""
    tests = []
    for index, length in zip(cell.indices, cell.array.shape, strict=True):
        span = span_of(nest.grid | nest.depth, index)
        if not span or cell.array.domain or not is_affine(length):
            return None
        for room in (span[0], build.subtract(length, build.add(span[1], 1))):
            if (known := build.constant_of(room)) is None:
                tests.append(build.compare("ge", room, 0))
            elif known < 0:
                return None
    return tests


def read_nest(outermost: ir.For) -> Nest | None:
    grid = _Box(Group(), ir.Mode.GRID)
    # Inner scopes go first, so the second round finds what they take from outer ones.
    body = grid.enter(inlined(inlined((outermost,))))
    scalars: list[ir.Array] = []
    body = _with_bare_loops(grid.enter(opened(body, scalars)), scalars, grid)

    places = [n for n, statement in enumerate(body) if walk.contains_loop((statement,))]
    if len(places) != 1 or walk.escaping_labels(body):
        return None
    (place,) = places
    depth = _Box(grid.group, ir.Mode.SERIAL)
    step = depth.enter(body[place : place + 1])
    if not depth.group.extents or walk.contains_loop(step):
        return None
    nest = Nest(
        grid.group,
        depth.group,
        tuple(scalars),
        body[:place],
        step,
        body[place + 1 :],
        build.all_of(grid.conditions),
        requires=(*grid.requires, *depth.requires),
        shifts=grid.shifts | depth.shifts,
    )
    if not depth.conditions:
        return nest
    nest_with_reach = replace(nest, reach=depth.ranges[0])
    reached = build.all_of(depth.conditions)
    if len(depth.ranges) == 1 and _implies(nest_with_reach, reached):
        return nest_with_reach
    return replace(nest, step=(ir.If(reached, step),))


class _Box:
    """Perfectly nested loops, widened into a box from 0. They ran where the `conditions` hold."""

    def __init__(self, around: Group, mode: ir.Mode) -> None:
        self.around, self.mode, self.group = around, mode, Group()
        self.conditions: list[Expr] = []
        self.requires: list[Expr] = []
        self.shifts: dict[object, Expr] = {}
        self.ranges: list[tuple[Expr, Expr]] = []

    def enter(self, body: Block) -> Block:
        """Goes as far in as it can, and returns what is left."""
        known = self.around | self.group
        match body:
            case (ir.If(condition, then, ()),) if is_affine(condition):
                if self.mode is ir.Mode.GRID or walk.contains_loop(then):
                    (self.conditions if known.is_in(condition) else self.requires).append(condition)
                    return self.enter(then)
            case (ir.For(index, start, stop, inner, ir.Tag(self.mode), (), 1),):
                if (starts := span_of(known, start)) and (stops := span_of(known, stop)):
                    first, last = starts[0], stops[1]
                    self.group |= Group({index: build.subtract(last, first)})
                    self.ranges.append((build.subtract(start, first), build.subtract(stop, first)))
                    self.shifts[index] = first
                    low, high = self.ranges[-1]
                    self.conditions += [build.compare("le", low, index)] * known.is_in(start)
                    self.conditions += [build.compare("lt", index, high)] * known.is_in(stop)
                    return self.enter(
                        walk.substitute_block(inner, {index: build.add(index, first)})
                    )
        return body


def _with_bare_loops(block: Block, scalars: list[ir.Array], grid: _Box) -> Block:
    """Each statement that shares a branch with a loop gets a copy of the branch."""
    flat: list[Stmt] = []
    for statement in block:
        match statement:
            case ir.If(condition, then, ()) if is_affine(condition) and walk.contains_loop(then):
                inner = _with_bare_loops(opened(then, scalars), scalars, grid)
                if grid.group.is_in(condition):
                    inner = tuple(ir.If(condition, (s,)) for s in inner)
                else:
                    grid.requires.append(condition)
                flat += inner
            case _:
                flat.append(statement)
    return tuple(flat)


def _implies(nest: Nest, condition: Expr) -> bool:
    """Whether it holds at each step within a wanted cell's reach."""
    given = [nest.wanted, nest.reached, *nest.requires]
    for index, extent in (nest.grid | nest.depth).extents.items():
        given += build.compare("le", 0, index), build.compare("lt", index, extent)
    try:
        with budget(_OPERATIONS):
            return points(build.all_of(given)) <= points(condition)
    except OutOfBudget:
        return False
