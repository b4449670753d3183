"""Where each lane reads its own row many times, the rows are first laid side by side."""

import math
from dataclasses import dataclass

from sureloop.check.validator.vectors import PRIVATE_CELL_LIMIT
from sureloop.ir import nodes as ir
from sureloop.polyhedral.accesses import Access
from sureloop.polyhedral.affine import is_affine, relation
from sureloop.polyhedral.region import Statement
from sureloop.polyhedral.sets import ALL, Points
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.costs import SHORT_TRIPS
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.plan import Plan, Staged, Versions
from sureloop.schedule.profile import Stride


@dataclass(frozen=True)
class LaneRows:
    """`fit` says when the rows are short enough."""

    accesses: dict[ir.Array, frozenset[Access]]
    fit: Points

    @property
    def cells(self) -> frozenset[ir.Load]:
        return frozenset(access.cell for own in self.accesses.values() for access in own)

    def around(self, axis: Axis, body: Plan, tag: ir.Tag, otherwise: Plan) -> Plan:
        for array, accesses in self.accesses.items():
            body = Staged(array, accesses, body)
        plan = axis.band(body, tag)
        return plan if self.fit is ALL else Versions(self.fit, plan, otherwise)


def _far_uses(analyst: Analyst, nest: Nest, axis: Axis) -> list[tuple[Statement, Access]]:
    return [
        (s, access)
        for s in nest.axes
        for access in s.accesses
        if analyst.profile(s).stride(access.cell, axis.moves[s]) is Stride.FAR
    ]


def has_far_cells(analyst: Analyst, inner: Nest, axis: Axis) -> bool:
    """Whether the loops inside a vector loop gather or scatter at each step."""
    return any(
        analyst.profile(s).stride(access.cell, other.moves[s]) is not Stride.NONE
        for s, access in _far_uses(analyst, inner, axis)
        for other in inner.axes[s]
    ) or (not any(inner.axes.values()) and bool(_far_uses(analyst, inner, axis)))


def only_moves_far_cells(analyst: Analyst, inner: Nest, axis: Axis) -> bool:
    """As a copy from one column to another does, which vectors would only make longer."""
    cells = [access for s in inner.axes for access in s.accesses if access.cell.indices]
    is_idle = not any(analyst.profile(s).sums.operations for s in inner.axes)
    return is_idle and len(_far_uses(analyst, inner, axis)) == len(cells)


def has_near_cells(analyst: Analyst, inner: Nest, axis: Axis) -> bool:
    """Whether the lanes lie side by side in some parameter."""
    return any(
        access.cell.array.intent
        and analyst.profile(s).stride(access.cell, axis.moves[s]) is Stride.UNIT
        for s in inner.axes
        for access in s.accesses
    )


def unrolled_gathers(analyst: Analyst, inner: Nest, axis: Axis) -> int:
    return sum(
        math.prod(a.trips for a in inner.axes[s] if a.is_constant and a.trips <= SHORT_TRIPS)
        for s, _ in _far_uses(analyst, inner, axis)
    )


def lane_rows(analyst: Analyst, inner: Nest, axis: Axis) -> LaneRows | None:
    uses, accesses, fit = _far_uses(analyst, inner, axis), {}, ALL
    for array in dict.fromkeys(access.cell.array for _, access in uses):
        own = [(s, access) for s, access in uses if access.cell.array is array]
        rows = {access.cell.indices[:-1] for _, access in own}
        plain = all(is_affine(*a.cell.indices) and (a.certain or not a.writes) for _, a in own)
        if len(array.shape) < 2 or len(rows) > 1 or not plain or not is_affine(*array.shape):
            continue
        reused, bounded = False, True
        for s, access in own:
            profile = analyst.profile(s)
            if profile.varying(axis.moves[s])(access.cell.indices[-1]):
                return None
            for other in inner.axes[s]:
                stride = profile.stride(access.cell, other.moves[s])
                if stride is Stride.FAR:
                    return None
                reused |= (
                    stride is Stride.NONE and other.trips > SHORT_TRIPS and len(inner.axes[s]) > 1
                )
                bounded &= stride is Stride.NONE or other.is_constant or other.limit is not None
        if reused:
            accesses[array] = frozenset(access for _, access in own)
            fit &= ALL if bounded else relation("le", array.shape[-1], PRIVATE_CELL_LIMIT)
    return LaneRows(accesses, fit) if accesses and fit else None
