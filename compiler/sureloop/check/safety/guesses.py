"""Guesses a loop's invariants from its text. A wrong guess costs only time."""

from collections.abc import Iterator
from itertools import combinations, permutations

from sureloop.check.safety.terms import Cycle
from sureloop.ir import build, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.operations import CASTS, COMPARISONS, REQUIREMENTS
from sureloop.language.sizes import SIZE_LIMIT

GUESS_LIMIT = 240
_BOUND_LIMIT, _RELATED_LIMIT = 8, 4
_ARITHMETIC = ("add", "sub", "neg", "mul", "min", "max")


def guess_invariants(cycle: Cycle, starts: dict[ir.Array, ir.Var]) -> list[Expr]:
    """Conditions on scalars and variables. `starts` names each scalar's value before the loop."""
    return list(dict.fromkeys([*cycle.wanted, *_Guesser(cycle, starts).guesses()]))[:GUESS_LIMIT]


def _bare(expr: Expr) -> Expr:
    while isinstance(expr, ir.Op) and expr.name in (*CASTS, *REQUIREMENTS):
        expr = expr.args[0]
    return expr


def _both_ways(left: Expr, right: Expr) -> list[Expr]:
    return [build.compare(name, left, right) for name in ("le", "ge")]


class _Guesser:
    def __init__(self, cycle: Cycle, starts: dict[ir.Array, ir.Var]) -> None:
        self.cycle, self.starts, self.loop = cycle, starts, cycle.loop
        self.steady = cycle.owed[0].scalars.keys() - set(walk.written_arrays(self.loop.body))
        self.lets = {
            s.var: s.value for s in walk.statements(self.loop.body) if isinstance(s, ir.Let)
        }

    def fixed(self, expr: Expr) -> Expr | None:
        """The expression in unbounded integers, if the loop does not change it."""
        expr = _bare(expr)
        if not expr.type.is_integer:
            return None
        match expr:
            case ir.Const(value):
                return build.integer(int(value))
            case ir.Var() if expr in self.lets:
                return self.fixed(self.lets[expr])
            case ir.Var():
                return expr if expr in self.cycle.values else None
            case ir.Load(array):
                return ir.Load(array) if array in self.steady else None
        args = [found for arg in expr.args if (found := self.fixed(arg))]
        halves = expr.name == "floordiv" and build.constant_of(expr.args[1])
        whole = len(args) == len(expr.args) and (expr.name in _ARITHMETIC or halves)
        return build.op(expr.name, *args) if whole else None

    def guesses(self) -> Iterator[Expr]:
        cells = [ir.Load(array) for array in self.cycle.changed]
        moves = [build.op("sub", cell, self.starts[cell.array]) for cell in cells]
        bounds = list(dict.fromkeys(self.bounds()))[:_BOUND_LIMIT]
        for cell, move in zip(cells, moves, strict=True):
            yield from _both_ways(move, build.ZERO)
            yield from (build.compare("ge", cell, least) for least in (-1, 0, 1))
            yield build.compare("le", cell, 4 * SIZE_LIMIT)
            if isinstance(self.loop, ir.For) and (first := self.fixed(self.loop.start)):
                yield from (build.compare(name, cell, self.loop.index) for name in ("le", "lt"))
                trips = build.subtract(self.loop.index, first)
                for name, side in (("ge", 0), ("le", 1)):
                    if rate := self.growth(self.loop.body, cell.array, side):
                        yield build.compare(name, move, build.product(rate, trips))
        for cell in cells:
            for bound in bounds:
                yield from (build.compare(name, cell, bound) for name in ("lt", "le", "ge"))
        for one, other in permutations(cells[:_RELATED_LIMIT], 2):
            yield from (build.compare("le", one, build.add(other, gap)) for gap in (0, 1))
        for a, b in combinations(moves[:_RELATED_LIMIT], 2):
            yield from _both_ways(a, b) + _both_ways(a, build.op("neg", b))
            for total in (move for move in moves[:_RELATED_LIMIT] if move not in (a, b)):
                yield from _both_ways(total, build.op("add", a, b))

    def bounds(self) -> Iterator[Expr]:
        """What the loop compares things with, and the lengths of arrays."""
        found = list(self.cycle.lengths[:_BOUND_LIMIT])
        tested: list[Expr] = []
        for expr in walk.all_expressions(self.loop.body):
            if isinstance(expr, ir.Op) and expr.name in COMPARISONS:
                tested += expr.args
            elif isinstance(expr, ir.Op) and expr.name == "mod":
                tested.append(expr.args[1])
            elif isinstance(expr, ir.Load):
                tested += expr.array.shape
        tested += [self.loop.stop] if isinstance(self.loop, ir.For) else []
        return (b for expr in tested + found if (b := self.fixed(expr)) and b != build.ZERO)

    def growth(self, block: Block, array: ir.Array, side: int) -> Expr | None:
        """The least (side 0) or the most (side 1) that a block adds to a scalar."""
        total = build.ZERO
        for statement in block:
            parts = [self.growth(inner, array, side) for inner in walk.blocks(statement)]
            step = parts[0] if parts else build.ZERO
            if isinstance(statement, ir.Store) and statement.target.array is array:
                step = self.step(statement.value, array, side)
            elif None in parts or (isinstance(statement, ir.Forever) and step != build.ZERO):
                return None
            elif isinstance(statement, ir.If):
                step = _extreme([part for part in parts if part], side)
            elif isinstance(statement, ir.For) and step and step != build.ZERO:
                trips = self.trips(statement)
                step = trips and build.product(step, trips)
            if step is None:
                return None
            total = build.add(total, step)
        return _extreme([total, build.ZERO], side) if walk.escaping_labels(block) else total

    def step(self, value: Expr, array: ir.Array, side: int) -> Expr | None:
        value, cell = _bare(value), ir.Load(array)
        if not isinstance(value, ir.Op) or value.name not in ("add", "sub"):
            return None
        left, right = map(_bare, value.args)
        if cell != left and (cell != right or value.name == "sub"):
            return None
        amount, sign = right if cell == left else left, 1 if value.name == "add" else -1
        if found := self.fixed(amount):
            return build.scale(found, sign)
        ends = intervals.interval(amount, lambda var: intervals.range_of(var.type))
        return build.integer(sorted(sign * end for end in ends)[side])

    def trips(self, inner: ir.For) -> Expr | None:
        """If its bounds vary, perhaps the loop runs no further than the one around it."""
        stop = self.fixed(inner.stop)
        if stop is None and isinstance(self.loop, ir.For):
            stop = self.fixed(self.loop.stop)
        trips = stop and build.subtract(stop, self.fixed(inner.start) or build.ZERO)
        if trips is None or trips in self.cycle.lengths:
            return trips
        return trips if (build.constant_of(trips) or 0) > 0 else build.op("max", trips, 0)


def _extreme(amounts: list[Expr], side: int) -> Expr:
    numbers = [n for amount in amounts if (n := build.constant_of(amount)) is not None]
    if len(numbers) == len(amounts):
        return build.integer(max(numbers) if side else min(numbers))
    return amounts[0] if amounts[0] == amounts[1] else build.op(("min", "max")[side], *amounts)
