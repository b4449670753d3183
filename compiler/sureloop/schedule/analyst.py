"""Facts that the search needs again and again: accumulators, recurrences and vector widths."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from sureloop.check.validator.vectors import PRIVATE_CELL_LIMIT, obstacle_to_vectors
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.targets import Setting
from sureloop.polyhedral.accesses import Access, cell_variables, is_scalar
from sureloop.polyhedral.affine import is_affine
from sureloop.polyhedral.dependences import primes
from sureloop.polyhedral.region import Region, Statement
from sureloop.schedule.nest import Axis, Edge, Nest
from sureloop.schedule.plan import Plan, Staged
from sureloop.schedule.profile import Profile


@dataclass
class Analyst:
    """Answers the search's questions about one region, and remembers the answers."""

    region: Region
    setting: Setting
    _profiles: dict[Statement, Profile] = field(default_factory=dict)
    _obstacles: dict[object, str | None] = field(default_factory=dict)
    _meetings: dict[object, bool] = field(default_factory=dict)

    def profile(self, statement: Statement) -> Profile:
        if statement not in self._profiles:
            self._profiles[statement] = Profile(statement, self.region, self.setting)
        return self._profiles[statement]

    def size(self, statements: Iterable[Statement]) -> int:
        return sum(self.profile(statement).size for statement in statements)

    def accumulators(self, nest: Nest) -> list[frozenset[Access]]:
        """The accesses to each cell that can stay in a register while the whole nest runs."""
        uses = [(s, access) for s in nest.axes for access in s.accesses]
        moving = {axis.moves[s] for s, axes in nest.axes.items() for axis in axes}
        found = []
        for cell in dict.fromkeys(access.cell for _, access in uses if access.writes):
            if not cell.indices or not is_affine(*cell.indices, *cell.array.shape):
                continue
            own = [(s, access) for s, access in uses if access.cell == cell]
            others = [(s, a) for s, a in uses if a.cell.array is cell.array and a.cell != cell]
            named = set(walk.variables(*cell.indices))
            hidden = any(not named <= set(walk.free_variables(s.body)) for s, _ in own)
            sure = is_scalar(cell.array) or all(a.certain or not a.writes for _, a in own)
            meetings = (self._meet(nest, *a, *b) for a in own for b in others)
            if sure and not hidden and moving.isdisjoint(named) and not any(meetings):
                found.append(frozenset(access for _, access in own))
        return found

    def _meet(self, nest: Nest, s: Statement, first: Access, t: Statement, second: Access) -> bool:
        inner = tuple(axis.moves[t] for axis in nest.axes[t])
        key = first, second, inner, nest.where.get(s), nest.where.get(t)
        if key not in self._meetings:
            other = (nest.domain(t) & second.cells).rename(primes(inner))
            same_cell = (first.cells & other).for_some(cell_variables(first.cell.array))
            self._meetings[key] = bool(same_cell & nest.domain(s))
        return self._meetings[key]

    def in_registers(self, nest: Nest, body: Plan) -> Plan:
        for accesses in self.accumulators(nest):
            body = Staged(next(iter(accesses)).cell.array, accesses, body)
        return body

    def reductions(self, nest: Nest, carried: list[Edge]) -> tuple[Access, ...] | None:
        """The accumulators whose partial results would free a loop of all that it carries."""
        if any(edge.is_ordered for edge in carried):
            return None
        updates = dict.fromkeys(a for edge in carried for a in edge.dependence.update or ())
        held = {a for accesses in self.accumulators(nest) for a in accesses} if updates else set()
        return tuple(updates) if all(a in held or not a.cell.indices for a in updates) else None

    def obstacle(self, nest: Nest, axis: Axis, reductions: tuple[Access, ...]) -> str | None:
        """Why the axis cannot be a vector loop around the rest of the nest."""
        if nest.is_ragged(axis):
            return "the bounds of a loop inside it differ between lanes"
        reduced = frozenset(access.cell.array for access in reductions)
        for statement in nest.axes:
            key = statement, axis.moves[statement], reduced
            if key not in self._obstacles:
                self._obstacles[key] = self._obstacle(*key)
            if self._obstacles[key]:
                return self._obstacles[key]
        return None

    def _obstacle(self, s: Statement, index: ir.Var, reduced: frozenset[ir.Array]) -> str | None:
        for cell in (access.cell for access in s.accesses):
            leading = self.region.temporaries.get(cell.array, ())
            if index in leading:
                lengths = [build.constant_of(n) for n in cell.array.shape[len(leading) :]]
                small = (
                    math.prod(math.inf if n is None else n for n in lengths) <= PRIVATE_CELL_LIMIT
                )
                if not small or self.profile(s).varying(index)(*cell.indices[len(leading) :]):
                    return f"each lane would need its own {cell.array.name} in memory"
        return obstacle_to_vectors(s.body, index, reduced)

    def vector_tag(self, statements: Iterable[Statement], axis: Axis, copies: int = 1) -> ir.Tag:
        machine = self.setting.machine
        widths = {s: self.profile(s).widths(axis.moves[s]) for s in statements}
        # A value that is wider than those of the innermost loop may take two registers.
        depth = max(len(s.loops) + self.profile(s).hides_loops for s in widths)
        widest = max(
            own if len(s.loops) + self.profile(s).hides_loops == depth else own // 2
            for s, (_, own) in widths.items()
        )
        # So may a wider sum of terms that are costly, such as an f64 total of f32 exponentials.
        widest = min(widest, max(self.profile(s).costly_width for s in widths) or widest)
        lanes = machine.vector_bytes // widest
        if axis.is_constant:
            lanes = min(lanes, max(1 << (axis.trips - 1).bit_length(), 2))
            copies = min(copies, -(-axis.trips // lanes))
        masked = machine.has_masks and all(narrowest >= 4 for narrowest, _ in widths.values())
        return ir.Tag(ir.Mode.VECTOR, lanes, copies, masked)

    def chains(self, nest: Nest, axis: Axis) -> dict[Statement, float]:
        """The statements whose results feed their own next iteration, and how soon."""
        chains = {}
        for group in nest.components() if nest.carried(axis) else ():
            if group.carried(axis):
                for statement in group.axes:
                    arrays = {
                        edge.dependence.array
                        for edge in group.edges
                        if edge.sink is statement and edge.source.writes(edge.dependence.array)
                        if not edge.dependence.overwrites
                    }
                    if latency := self.profile(statement).latency(arrays):
                        chains[statement] = latency
        return chains
