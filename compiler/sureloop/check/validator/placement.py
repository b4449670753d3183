"""Where each statement stands in a loop tree, and whether its stages keep every value."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property

from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral import tree
from sureloop.polyhedral.accesses import Access, cell_variables, cells_in, is_scalar
from sureloop.polyhedral.affine import between, equal, is_affine, points, relation
from sureloop.polyhedral.dependences import primed, primes
from sureloop.polyhedral.region import Region, Statement
from sureloop.polyhedral.sets import Points, union


class Invalid(Exception):
    """A loop tree does not compute what its region does."""


@dataclass(frozen=True, eq=False)
class Placed:
    """A leaf with the nodes around it. `instances` relates their indices to the statement's."""

    number: int
    statement: Statement
    around: tuple[tree.Node, ...]
    instances: Points
    hints: tuple[tuple[ir.Var, Expr], ...]

    @cached_property
    def loops(self) -> tuple[tree.Loop, ...]:
        return tuple(node for node in self.around if isinstance(node, tree.Loop))

    @cached_property
    def variables(self) -> tuple[ir.Var, ...]:
        return tuple(loop.index for loop in self.loops)

    def stages_of(self, access: Access) -> list[tree.Stage]:
        return [n for n in self.around if isinstance(n, tree.Stage) and access in n.accesses]

    def stages_inside(self, outer: tree.Node) -> list[tree.Stage]:
        return [n for n in self.around[self.around.index(outer) :] if isinstance(n, tree.Stage)]

    def storage(self, access: Access) -> ir.Array:
        stages = self.stages_of(access)
        return stages[-1].buffer if stages else access.cell.array

    def cells(self, access: Access, fixed: tuple[ir.Var, ...]) -> Points:
        """What the access touches, for each value of the fixed indices."""
        free = [var for var in self.variables if var not in fixed]
        return (self.instances & access.cells).for_some([*self.statement.indices, *free])


def _leaves(
    node: tree.Node, around: tuple[tree.Node, ...], where: Points
) -> Iterator[tuple["tree.Run | tree.Copy", tuple[tree.Node, ...], Points]]:
    """Not those that fill and drain the stages on the way."""
    if isinstance(node, tree.Run | tree.Copy):
        _require_affine(node.indices if isinstance(node, tree.Run) else node.cell)
        yield node, around, where
        return
    if isinstance(node, tree.Loop):
        _require_affine((node.start, node.stop))
        if any(isinstance(n, tree.Loop) and n.index is node.index for n in around):
            raise Invalid("two nested loops share an index")
        where &= between(node.start, node.index, node.stop)
    elif isinstance(node, tree.When):
        _require_affine((node.condition,))
        where &= points(node.condition)
    for child in node.steps if isinstance(node, tree.Steps) else (node.body,):
        yield from _leaves(child, (*around, node), where)


def _require_affine(exprs: tuple[Expr, ...]) -> None:
    if not is_affine(*exprs):
        raise Invalid("a bound, condition or index is not affine")


def place_runs(root: tree.Node, region: Region) -> list[Placed]:
    placed: list[Placed] = []
    for leaf, around, where in _leaves(root, (), region.surroundings.facts):
        if not isinstance(leaf, tree.Run):
            raise Invalid("it copies outside a fill or a drain")
        instances = where.pruned() & equal(leaf.statement.indices, leaf.indices)
        placed.append(Placed(len(placed), leaf.statement, around, instances, leaf.hints))
        if set(placed[-1].variables) & set(leaf.statement.indices):
            raise Invalid("a loop reuses an index of the source")
    return placed


def check_stages(
    region: Region, root: tree.Node, runs: list[Placed], repeated: Container[ir.Array]
) -> list[tree.Stage]:
    """Returns the windows: the stages whose cells share slots, which is left to be checked.

    The temporaries in `repeated` are computed anew in each copy of their storage.
    """
    stages: dict[tree.Stage, tuple[tree.Node, ...]] = {}
    for run in runs:
        for depth, node in enumerate(run.around):
            outside = run.around[:depth]
            if isinstance(node, tree.Stage) and stages.setdefault(node, outside) != outside:
                raise Invalid("a stage stands in two places")
        for access in run.statement.accesses:
            chain = run.stages_of(access)
            if access.cell.array in region.temporaries and (not chain or chain[0].fill):
                raise Invalid(f"{access.cell.array.name} has no storage")
            for outer, inner in zip(chain, chain[1:], strict=False):
                if not inner.accesses <= outer.accesses or not inner.fill:
                    raise Invalid(f"two stages of {outer.array.name} do not nest")
    if len({stage.buffer for stage in stages}) < len(stages):
        raise Invalid("two stages share a buffer")
    return [
        stage
        for stage, around in stages.items()
        if _StageCheck(region, stage, around, runs).run(stage.array in repeated)
    ]


class _StageCheck:
    def __init__(
        self, region: Region, stage: tree.Stage, around: tuple[tree.Node, ...], runs: list[Placed]
    ) -> None:
        self.region, self.stage = region, stage
        self.fixed = tuple(node.index for node in around if isinstance(node, tree.Loop))
        self.axes = cell_variables(stage.array)
        self.where = next(_leaves(_rebuilt(around), (), region.surroundings.facts))[2]
        uses = [(r, a) for r in runs for a in r.statement.accesses if a.cell.array is stage.array]
        self.served = [(r, a) for r, a in uses if stage in r.around and a in stage.accesses]
        self.others = [use for use in uses if use not in self.served]

    def fail(self, problem: str) -> Invalid:
        return Invalid(f"the buffer for {self.stage.array.name} {problem}")

    def run(self, repeated: bool) -> bool:
        stage = self.stage
        if any(access.cell.array is not stage.array for access in stage.accesses):
            raise self.fail("serves another array")
        cells = [(access, run.cells(access, self.fixed)) for run, access in self.served]
        touched = union(found for _, found in cells)
        written = union(found for access, found in cells if access.writes)
        self.check_slots(touched)
        if not stage.fill:
            self.check_ownership(touched, repeated)
            return self.shares_slots(touched)
        if self.shares_slots(touched):
            raise self.fail("gives two cells one slot")
        filled, drained = self.copied(stage.fill), self.copied(stage.drain or tree.Steps(()))
        if not (
            touched <= filled and filled <= touched and written <= drained and drained <= written
        ):
            raise self.fail("is not filled and drained with exactly the cells that it serves")
        # Writing back an unchanged cell could race in a loop that is only claimed to be parallel.
        if not is_scalar(stage.array) and any(a.writes and not a.certain for _, a in self.served):
            raise self.fail("would write back a cell that is written only sometimes")
        if stage.array not in self.region.temporaries and not (
            is_affine(*stage.array.shape) and filled <= cells_in(stage.array)
        ):
            raise self.fail("is filled from outside the array")
        if domains.is_ragged(stage.array):
            raise self.fail("cannot hold rows of their own lengths")
        if domains.is_flat(stage.array) and not (
            filled <= points(domains.contains(stage.array, self.axes))
        ):
            raise self.fail("is filled from outside the array's domain")
        for run, access in self.others:
            hidden = touched if access.writes else written
            if stage in run.around and run.cells(access, self.fixed) & hidden:
                raise self.fail("hides a cell from another access")
        return False

    def check_slots(self, touched: Points) -> None:
        stage, own = self.stage, len(self.region.temporaries.get(self.stage.array, ()))
        _require_affine(stage.slot)
        if stage.buffer.type != stage.array.type or len(stage.slot) != len(stage.buffer.shape):
            raise self.fail("has the wrong type or rank")
        declared = set(zip(self.axes[own:], stage.array.shape[own:], strict=True))
        for index, length in zip(stage.slot, stage.buffer.shape, strict=True):
            if (index, length) not in declared and not (
                is_affine(length) and touched <= between(build.ZERO, index, length)
            ):
                raise self.fail("is too small")
        for _, access in self.served:
            for axis, index in zip(self.axes, access.cell.indices, strict=True):
                if walk.has_guard(index) and axis not in stage.slot:
                    raise self.fail("would lose a guard")

    def shares_slots(self, touched: Points) -> bool:
        stage, other = self.stage, primes(self.axes)
        shared = equal(stage.slot, [walk.substitute(index, other) for index in stage.slot])
        both = touched & touched.rename(other) & shared
        return any(both & relation("lt", axis, primed(axis)) for axis in self.axes)

    def check_ownership(self, touched: Points, repeated: bool) -> None:
        if self.stage.array not in self.region.temporaries or self.stage.drain:
            raise self.fail("is not filled")
        again = touched & touched.rename(primes(self.fixed))
        if not repeated and any(again & relation("lt", var, primed(var)) for var in self.fixed):
            raise self.fail("forgets a cell between iterations")
        ever = touched.for_some(self.fixed)
        if any(ever & run.cells(access, ()) for run, access in self.others):
            raise self.fail("hides a cell from another access")

    def copied(self, node: tree.Node) -> Points:
        found = []
        for leaf, around, where in _leaves(node, (), self.where):
            loops = [n for n in around if isinstance(n, tree.Loop)]
            apart = (ir.Mode.THREADS, *ir.ON_GPU)
            plain = all(n.tag.mode not in apart and not n.reductions for n in loops)
            nested = any(isinstance(n, tree.Stage) for n in around)
            if not isinstance(leaf, tree.Copy) or nested or not plain:
                raise self.fail("is filled or drained by more than copies")
            found.append((where & equal(self.axes, leaf.cell)).for_some(n.index for n in loops))
        return union(found)


def _rebuilt(around: tuple[tree.Node, ...]) -> tree.Node:
    """Only the loops and conditions on the way, around one leaf."""
    node: tree.Node = tree.Copy(())
    for outer in reversed(around):
        if isinstance(outer, tree.Loop):
            node = tree.Loop(outer.index, outer.start, outer.stop, node)
        elif isinstance(outer, tree.When):
            node = tree.When(outer.condition, node)
    return node
