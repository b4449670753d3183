"""From a plan to a loop tree: works out the bounds, the conditions and the buffers."""

from dataclasses import dataclass, field, replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral import bounds, tree
from sureloop.polyhedral.accesses import Access, cell_variables
from sureloop.polyhedral.affine import between, relation
from sureloop.polyhedral.region import Region
from sureloop.polyhedral.sets import ALL, Points, intersection, union
from sureloop.schedule.buffers import Site, Storage
from sureloop.schedule.instances import instances, places, source_indices
from sureloop.schedule.owners import with_owners
from sureloop.schedule.plan import Band, Leaf, Plan, Sequence, Staged, Unbuildable, Versions, leaves

_NOTHING = tree.Steps(())


def scan(plan: Plan, region: Region, storage: Storage | None = None) -> tree.Node:
    scanner = _Scanner(region, storage or Storage(), region.surroundings.facts)
    try:
        return scanner.node(with_owners(plan, region))
    except bounds.Unbounded as error:
        raise Unbuildable(f"the {error} loop has no bound") from None


@dataclass(frozen=True)
class _Scanner:
    """`context` holds wherever the node runs. It is convex, so that it stays cheap."""

    region: Region
    storage: Storage
    context: Points
    around: tuple[Band, ...] = ()
    homes: dict[Access, ir.Array] = field(default_factory=dict)
    reached: dict[tuple[Plan, tuple[Band, ...]], Points] = field(default_factory=dict)

    def reach(self, plan: Plan, around: tuple[Band, ...]) -> Points:
        """The values of the bands' indices at which the plan has something to do."""
        if (plan, around) not in self.reached:
            match plan:
                case Leaf(statement):
                    found = instances(plan, around).for_some(statement.indices)
                case Sequence(steps):
                    found = union(self.reach(step, around) for step in steps)
                case Band(index, _, body):
                    found = self.reach(body, (*around, plan)).for_some([index]).relaxed()
                case Staged(body=body) | Versions(otherwise=body):
                    found = self.reach(body, around)
            self.reached[plan, around] = found
        return self.reached[plan, around]

    def roughly(self, plan: Plan, around: tuple[Band, ...]) -> Points:
        reach = self.reach(plan, around)
        if any(len(bands) == len(around) for _, bands in leaves(plan, around)):
            return reach
        return bounds.loosened(reach, [band.index for band in around])

    def node(self, plan: Plan) -> tree.Node:
        reach = self.roughly(plan, self.around)
        if not reach & self.context:
            return _NOTHING
        if isinstance(plan, Leaf):
            run = tree.Run(
                plan.statement,
                source_indices(plan.statement, self.around),
                tuple(places(plan.statement, self.around)),
            )
            return _when(reach.given(self.context), run)
        if isinstance(plan, Band):
            return self.loop(plan, reach)
        needed = reach.hull().given(self.context)
        inner = replace(self, context=self.context & needed)
        if isinstance(plan, Staged):
            return _when(needed, inner.stage(plan))
        if isinstance(plan, Versions):
            return _when(needed, inner.versions(plan))
        return _when(needed, tree.Steps(tuple(map(inner.node, plan.steps))))

    def versions(self, plan: Versions) -> tree.Node:
        statement = next(leaves(plan))[0].statement
        placed = (relation("eq", index, value) for index, value in places(statement, self.around))
        plain = (
            intersection(placed) if any(map(plan.condition.mentions, statement.indices)) else ALL
        )
        holds = (plan.condition & plain).for_some(statement.indices).given(self.context)
        fails = (ALL - holds).given(self.context)
        return tree.Steps(
            tuple(
                _when(case, replace(self, context=(self.context & case).hull()).node(version))
                for case, version in ((holds, plan.then), (fails, plan.otherwise))
                if case & self.context
            )
        )

    def loop(self, band: Band, reach: Points) -> tree.Node:
        index, around = band.index, (*self.around, band)
        if band.trips:
            start, stop = build.as_int(build.ZERO), build.integer(band.trips)
        else:
            start, stop = bounds.limits(self.roughly(band.body, around), index, self.context)
        inside = (self.context & between(start, index, stop)).hull()
        # That the loop has any iterations need not be tested.
        needed = ALL if band.trips else reach.hull().given(inside.for_some([index]).hull())
        exact = self.context & between(start, index, stop)
        inside = exact if exact.raw.n_basic_set() == 1 else inside
        body = replace(self, context=inside & needed, around=around).node(band.body)
        reductions = {
            self.homes.get(access, access.cell.array): access.combine or ""
            for access in band.reductions
        }
        return _when(needed, tree.Loop(index, start, stop, body, band.tag, (*reductions.items(),)))

    def stage(self, staged: Staged) -> tree.Node:
        array = staged.array
        if not staged.owner and not any(self.homes.get(a, array).shape for a in staged.accesses):
            return self.node(staged.body)
        site = Site(staged, self.around, self.context)
        layout = site.layout(self.region, self.storage)
        name = array.name if staged.owner else f"{array.name}_{'tile' if layout.shape else 'cell'}"
        local = replace(array, intent=None, contents=None, domain=None)
        buffer = replace(local, name=name, shape=layout.shape)
        homes = self.homes | dict.fromkeys(staged.accesses, buffer)
        body = replace(self, homes=homes).node(staged.body)
        stage = tree.Stage(array, staged.accesses, buffer, layout.slot, body)
        if staged.owner:
            return stage
        written = site.cells(writes_only=True)
        drain = self.copy(staged, written, layout.fixed) if written else None
        return replace(stage, fill=self.copy(staged, site.cells(), layout.fixed), drain=drain)

    def copy(self, staged: Staged, cells: Points, fixed: dict[int, Expr]) -> tree.Node:
        """The loops follow the array's own order, so that it is read in long runs."""
        axes = cell_variables(staged.array)
        indices = {n: ir.Var(f"c{n}") for n in range(len(axes)) if n not in fixed}
        cells = cells.for_some(axes[n] for n in fixed)
        cells = cells.rename({axes[n]: index for n, index in indices.items()})
        cell = [indices.get(n) or fixed[n] for n in range(len(axes))]
        needed = cells.for_some(indices.values()).hull().given(self.context)
        context, loops = self.context & needed, []
        for depth, (n, index) in enumerate(indices.items()):
            inner = [*indices.values()][depth + 1 :]
            start, stop = bounds.limits(cells.for_some(inner), index, context)
            context = (context & between(start, index, stop)).hull()
            loops.append(tree.Loop(index, start, stop, _NOTHING))
            if n == staged.innermost:
                loops[-1] = replace(loops[-1], tag=staged.copying)
        node = _when(cells.given(context), tree.Copy(tuple(cell)))
        for loop in reversed(loops):
            limits = [e for n in tree.nodes(node) if isinstance(n, tree.Loop) for e in _ends(n)]
            ragged = loop.index in walk.variables(*limits)
            node = replace(loop, body=node, tag=ir.Tag() if ragged else loop.tag)
        return _when(needed, node)


def _ends(loop: tree.Loop) -> tuple[Expr, Expr]:
    return loop.start, loop.stop


def _when(holds: Points, body: tree.Node) -> tree.Node:
    condition = build.all_of(bounds.conditions(holds))
    return body if condition == build.TRUE else tree.When(condition, body)
