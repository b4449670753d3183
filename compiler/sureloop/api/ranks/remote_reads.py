"""Fetches what no halo reaches, into an array that is split as the cells that need it are.

    for i in 0..m:                     local fetched[m]:
      coarse[i] = fine[2 * i]    ->      fetch fetched[i] = fine[2 * i], for i in 0..m
                                         for i in 0..m:
                                           coarse[i] = fetched[i]

The index must follow from the loop's own, and the loop must not have written the cell by then.
"""

from dataclasses import dataclass, replace

from sureloop.api.ranks.axes import loops_in
from sureloop.api.ranks.flows import carried_flows
from sureloop.api.ranks.indices import bound_in, is_computable
from sureloop.api.ranks.obstacles import Obstacles
from sureloop.api.ranks.periodic import peel_borders
from sureloop.api.ranks.restriction import Restrictor
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.sets import ALL

_ONCE = ir.For(ir.Var("once"), build.ZERO, build.ONE, ())


@dataclass(frozen=True)
class Fetch:
    """For each value of `index`, a slice of `source` at `origin` goes to `place` of the target.

    Both are along the axis that `dimension` splits. The target lacks each axis that is `fixed`.
    """

    source: ir.Array
    fixed: tuple[Expr | None, ...]
    dimension: int
    index: ir.Var
    start: Expr
    stop: Expr
    origin: Expr
    place: Expr
    length: Expr  # of the target, along that axis


# With their targets, by the store that stands for each in the code. It is never run.
Fetches = dict[Stmt, tuple[Fetch, ir.Array]]


def fetch_remote_reads(
    body: Block, axes: list[dict[ir.Array, int]], obstacles: Obstacles
) -> tuple[Block, Fetches]:
    """It adds the new arrays to `axes`."""
    fetches = Fetches()
    for dimension in range(len(axes)):
        fetcher = _Fetcher(axes, dimension, obstacles, fetches)
        body = fetcher.block(body)
    return body, fetches


class _Fetcher:
    def __init__(
        self,
        axes: list[dict[ir.Array, int]],
        dimension: int,
        obstacles: Obstacles,
        fetches: Fetches,
    ) -> None:
        self.axes, self.dimension, self.fetches = axes, dimension, fetches
        self.restrictors = [Restrictor(along, obstacles) for along in axes]
        self.own = self.restrictors[dimension]

    def block(self, block: Block) -> Block:
        return tuple(new for old in block for new in self._statement(old))

    def _statement(self, statement: Stmt) -> Block:
        """A fetch goes before the outermost loop that it can."""
        if isinstance(statement, ir.Store):
            return (statement,) if statement in self.fetches else self._fetching((statement,))
        if not isinstance(statement, ir.For):
            return (walk.map_blocks(statement, self.block),)
        if any(restrictor.anchor_of(statement) for restrictor in self.restrictors):
            return self._fetching(peel_borders((statement,), self.own))
        peeled = peel_borders((statement,), self.own)
        if not any(s in self.fetches for s in walk.statements(peeled) if isinstance(s, ir.Store)):
            return self._fetching(peeled, statement)
        return (walk.map_blocks(statement, self.block),)

    def _fetching(self, nest: Block, outer_loop: ir.For | None = None) -> Block:
        """Unless all its reads can be fetched at once, an `outer_loop` fetches in its body."""
        targets: dict[Fetch, ir.Array] = {}
        inner, private, is_complete = bound_in(nest), walk.declared_arrays(nest), True

        def read(cell: Expr, loop: ir.For, anchor: ir.Load) -> Expr:
            nonlocal is_complete
            if not isinstance(cell, ir.Load) or not self._is_remote(cell, anchor):
                return cell
            fetch = self._fetch_of(cell, loop, anchor, inner)
            if not fetch or cell.array in private or _may_see_a_store(nest, cell):
                is_complete = False
                return cell
            if fetch not in targets:
                targets[fetch] = self._target_of(fetch)
            indices = list(cell.indices)
            indices[self.own.axes[cell.array]] = fetch.place
            kept = (i for i, fixed in zip(indices, fetch.fixed, strict=True) if fixed is None)
            return ir.Load(targets[fetch], tuple(kept), cell.position)

        def visit(statement: Stmt, loop: ir.For, anchor: ir.Load | None) -> Stmt:
            if not anchor and isinstance(statement, ir.For):
                anchor = self.own.anchor_of(statement)
                loop = statement if anchor else loop
            if isinstance(statement, ir.Store):
                if own := anchor or (statement.target.array in self.own.axes and statement.target):
                    value = walk.rewrite(statement.value, lambda e: read(e, loop, own))
                    return replace(statement, value=value)
            elif anchor and isinstance(statement, ir.If):
                test = walk.rewrite(statement.condition, lambda e: read(e, loop, anchor))
                statement = replace(statement, condition=test)
            return walk.map_blocks(statement, lambda b: tuple(visit(s, loop, anchor) for s in b))

        new = tuple(visit(statement, _ONCE, None) for statement in nest)
        if outer_loop and not is_complete:
            return (walk.map_blocks(outer_loop, self.block),)
        if not targets:
            return new
        stores = {ir.Store(_first(a), _first(f.source)): (f, a) for f, a in targets.items()}
        self.fetches.update(stores.items())
        return (ir.Local(tuple(targets.values()), (*stores, *new)),)

    def _is_remote(self, cell: ir.Load, anchor: ir.Load) -> bool:
        axes = self.own.axes
        if cell.array not in axes:
            return False
        gap = build.subtract(cell.indices[axes[cell.array]], anchor.indices[axes[anchor.array]])
        return build.constant_of(gap) is None

    def _fetch_of(
        self, cell: ir.Load, loop: ir.For, anchor: ir.Load, inner: set[ir.Var]
    ) -> Fetch | None:
        axis, anchor_axis = self.own.axes[cell.array], self.own.axes[anchor.array]
        origin, length = cell.indices[axis], anchor.array.shape[anchor_axis]
        place = anchor.indices[anchor_axis]
        stride = build.linear_terms(place).get(loop.index, 0)
        rest = build.subtract(place, build.scale(loop.index, stride))
        if not (stride or loop is _ONCE) or not is_computable(origin, inner - {loop.index}):
            return None
        if not all(is_computable(part, inner) for part in (rest, length, loop.start, loop.stop)):
            return None
        split = {along.get(cell.array) for along in self.axes}
        fixed = tuple(
            index if number not in split and is_computable(index, inner) else None
            for number, index in enumerate(cell.indices)
        )
        ends = loop.index, loop.start, loop.stop
        return Fetch(cell.array, fixed, self.dimension, *ends, origin, place, length)

    def _target_of(self, fetch: Fetch) -> ir.Array:
        source, shape = fetch.source, list(fetch.source.shape)
        shape[self.own.axes[source]] = fetch.length
        kept = [axis for axis, index in enumerate(fetch.fixed) if index is None]
        target = ir.Array("fetched", source.type, tuple(shape[axis] for axis in kept))
        for along in self.axes:
            if source in along:
                along[target] = kept.index(along[source])
        return target


def _first(array: ir.Array) -> ir.Load:
    return ir.Load(array, (build.ZERO,) * len(array.shape))


def _may_see_a_store(nest: Block, cell: ir.Load) -> bool:
    if cell.array not in walk.written_arrays(nest):
        return False
    written: list[ir.Load] = []
    for statement in walk.statements(nest):
        is_read = cell in walk.subexpressions(*walk.expressions(statement))
        if isinstance(statement, ir.Forever) or (
            is_read and any(_may_be(w, cell) for w in written)
        ):
            return True
        written += walk.targets(statement)
    return any(flow.read == cell for loop in loops_in(nest) for flow in carried_flows(loop, ALL))


def _may_be(one: ir.Load, other: ir.Load) -> bool:
    """In one iteration of the loops around both."""
    if one.array is not other.array:
        return False
    gaps = list(map(build.subtract, one.indices, other.indices))
    return not any(build.constant_of(gap) for gap in gaps) or walk.reads_memory(*one.indices)
