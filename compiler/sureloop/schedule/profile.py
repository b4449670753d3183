"""What one statement does, as far as its speed depends on it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.costs import cost_by_name, operation_cost
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.targets import SHUFFLED_STRIDE, Setting
from sureloop.ir.triggers import triggers
from sureloop.ir.varying import Varying
from sureloop.polyhedral.affine import if_it_passes, is_affine
from sureloop.polyhedral.region import Region, Statement

_HIDDEN_TRIPS = 8  # of a loop whose count depends on the data
_FLOAT_LATENCY, _LOAD_LATENCY = 3.5, 5


class Stride(Enum):
    NONE = "none"
    UNIT = "unit"
    FAR = "far"


@dataclass(frozen=True)
class Sums:
    """Operations for each instance, and those of them that vectors do one lane at a time."""

    operations: float
    lane_by_lane: float
    cells: dict[ir.Load, float]


class Profile:
    def __init__(self, statement: Statement, region: Region, setting: Setting) -> None:
        self.statement, self.region, self.setting = statement, region, setting
        self._varying: dict[ir.Var, Varying] = {}
        self._strides: dict[tuple[ir.Load, ir.Var], Stride] = {}
        self._widths: dict[ir.Var, tuple[int, int]] = {}

    def varying(self, index: ir.Var) -> Varying:
        if index not in self._varying:
            self._varying[index] = Varying(self.statement.body, [index])
        return self._varying[index]

    @cached_property
    def hides_loops(self) -> bool:
        return walk.contains_loop(self.statement.body)

    @cached_property
    def size(self) -> int:
        """A measure of the code that each copy of the statement adds."""
        inside = list(walk.all_expressions(self.statement.body))
        checks = sum(isinstance(e, ir.Op) and bool(e.guard and e.guard.raises) for e in inside)
        return 1 + 6 * checks + round(sum(min(operation_cost(expr), 20) for expr in inside))

    @cached_property
    def has_guards(self) -> bool:
        inside = walk.all_expressions(self.statement.body)
        return any(isinstance(e, ir.Op) and e.guard and e.guard.raises for e in inside)

    @cached_property
    def costly_width(self) -> int:
        """In bytes, of the widest function such as `exp`, or 0 if there is none."""
        inside = (e for e in walk.all_expressions(self.statement.body) if isinstance(e, ir.Op))
        return max((e.type.bytes for e in inside if (cost_by_name(e.name) or 0) >= 20), default=0)

    @cached_property
    def sums(self) -> Sums:
        operations, lane_by_lane, cells = 0.0, 0.0, dict[ir.Load, float]()
        shared = {access.cell for access in self.statement.accesses}
        for statement, weight in _weighted(self.statement.body, 1):
            operations += weight * (not isinstance(statement, ir.Store | ir.Let | ir.Local))
            own = walk.subexpressions(*walk.expressions(statement))
            for expr in (*own, *walk.targets(statement)):
                if expr in shared and isinstance(expr, ir.Load):
                    cells[expr] = max(cells.get(expr, 0), weight)
                elif isinstance(expr, ir.Op):
                    operations += weight * operation_cost(expr)
                    lane_by_lane += weight * operation_cost(expr) * _lacks_vector_form(expr)
        return Sums(operations, lane_by_lane, cells)

    def stride(self, cell: ir.Load, index: ir.Var) -> Stride:
        if (cell, index) not in self._strides:
            self._strides[cell, index] = self._stride(cell, index)
        return self._strides[cell, index]

    def _stride(self, cell: ir.Load, index: ir.Var) -> Stride:
        varies = self.varying(index)
        moving = [axis for axis, value in enumerate(cell.indices) if varies(value)]
        if not moving:
            return Stride.NONE
        if len(moving) > 1:
            return Stride.FAR
        terms = build.linear_terms(if_it_passes(cell.indices[moving[0]]))
        stretched = [term for term in terms if _is_stretched(term, index)]
        step = sum(terms.pop(term, 0) for term in (index, *stretched))
        is_near = step == -1 or 1 <= step <= (SHUFFLED_STRIDE if cell.type.bytes >= 4 else 1)
        if not is_near or varies(*terms):
            return Stride.FAR
        expanded = moving[0] < len(self.region.temporaries.get(cell.array, ()))
        return (
            Stride.UNIT
            if expanded or moving[0] == self.setting.unit_axis(cell.array)
            else Stride.FAR
        )

    def gathering(self, cell: ir.Load, lanes: int) -> float:
        """Operations to move a vector lane by lane. A wrapped or clamped index adds to them."""
        parts = (term for value in cell.indices for term in build.linear_terms(if_it_passes(value)))
        return (
            5
            if any(isinstance(part, ir.Op) and not walk.reads_memory(part) for part in parts)
            else 2.5
        ) * lanes - 2

    def is_search(self, index: ir.Var) -> bool:
        """Whether lowering is likely to skip most of the loop's iterations."""
        inside = walk.subexpressions(*triggers(self.statement.body, index) or ())
        moving = [e for e in inside if isinstance(e, ir.Load) and index in walk.variables(e)]
        return bool(moving) and all(self.setting.is_in_a_run(cell, index) for cell in moving)

    def may_turn(self, cell: ir.Load) -> bool:
        """Whether vectors across its rows can load or store it in squares."""
        own = [access for access in self.statement.accesses if access.cell.array is cell.array]
        one_way = not self.statement.writes(cell.array) or (len(own) == 1 and not own[0].reads)
        return one_way and self._is_straight

    @cached_property
    def _is_straight(self) -> bool:
        body = self.statement.body
        plain = all(isinstance(s, ir.Store | ir.Let | ir.Local) for s in walk.statements(body))
        return plain and not walk.has_guard(*walk.all_expressions(body))

    def widths(self, index: ir.Var) -> tuple[int, int]:
        """In bytes: the narrowest cell and the widest value that change along the index."""
        if index not in self._widths:
            varies, body = self.varying(index), list(walk.statements(self.statement.body))
            roots = [e for s in body for e in (*walk.expressions(s)[:1], *walk.targets(s))]
            values = [e for root in roots for e in _computed(root) if varies(e)]
            cells = [e.type.bytes for e in values if isinstance(e, ir.Load) and e.indices]
            widest = max((e.type.bytes for e in values), default=8)
            self._widths[index] = min(cells, default=8), widest
        return self._widths[index]

    def latency(self, arrays: Collection[ir.Array]) -> float:
        """Cycles from a read of one of the arrays to the statement's last result."""
        ready = dict.fromkeys(arrays, 0.0)
        longest = 0.0
        for store in walk.statements(self.statement.body):
            if isinstance(store, ir.Store) and (delay := _delay(store.value, ready)) is not None:
                longest = max(longest, delay)
                if store.target.array not in arrays:
                    ready[store.target.array] = delay
        return longest


def _weighted(block: Block, weight: float) -> Iterator[tuple[ir.Stmt, float]]:
    for statement in block:
        yield statement, weight
        trips = _HIDDEN_TRIPS if isinstance(statement, ir.For | ir.Forever) else 1
        for inner in walk.blocks(statement):
            yield from _weighted(inner, weight * trips)


def _is_stretched(term: Expr, index: ir.Var) -> bool:
    match term:
        case ir.Op("floordiv", (dividend, ir.Const())):
            return build.linear_terms(dividend).get(index) == 1 and is_affine(dividend)
    return False


def _lacks_vector_form(op: ir.Op) -> bool:
    if op.name in ("floordiv", "mod"):
        return op.type.is_integer and not isinstance(op.args[1], ir.Const)
    return op.name == "pow" and op.type.is_integer


def _computed(expr: Expr) -> Iterator[Expr]:
    """All but addresses and conditions that are affine, as these need no vector of their own."""
    if expr.type.is_bool and is_affine(expr):
        return
    yield expr
    for operand in walk.operands(expr):
        if not (isinstance(expr, ir.Load) and not walk.reads_memory(operand)):
            yield from _computed(operand)


def _delay(expr: Expr, ready: dict[ir.Array, float]) -> float | None:
    delays = [d for operand in walk.operands(expr) if (d := _delay(operand, ready)) is not None]
    if isinstance(expr, ir.Load):
        return max(delays) + _LOAD_LATENCY if delays else ready.get(expr.array)
    if not delays:
        return None
    cost = max(operation_cost(expr), 1)
    return max(delays) + (max(2 * cost, _FLOAT_LATENCY) if expr.type.is_float else min(cost, 2))
