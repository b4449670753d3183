"""A function as a list of assignments, each of which runs on an affine set of instances.

A branch on data becomes a `select`. So does a loop whose end depends on data: it runs up to
`HORIZON`, which is as large as the run needs. A guard becomes a step that says if it fails.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.jumps import without_jumps
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.sequential import operand_conditions, sequential
from sureloop.language.types import BOOL
from sureloop.polyhedral.affine import between, if_it_passes, is_affine, points
from sureloop.polyhedral.sets import ALL, Points

HORIZON = ir.Var("horizon")
FAILS = "fails"  # whether the guard of its operand, an operation, would fail
CONTRACT, GUARD = "precondition", "guard"


@dataclass(eq=False)
class Step:
    """`time` orders all instances. A step with no target is a failure of some kind, or a result."""

    loops: tuple[ir.Var, ...]
    time: tuple[Expr, ...]
    domain: Points
    target: ir.Load | None
    value: Expr
    failure: str = ""

    def loads(self) -> list[ir.Load]:
        parts = walk.subexpressions(self.value, *(self.target.indices if self.target else ()))
        return list(dict.fromkeys(part for part in parts if isinstance(part, ir.Load)))


@dataclass
class Program:
    """A temporary's first indices are the loops around it, and `outer` counts them."""

    steps: list[Step] = field(default_factory=list)
    outer: dict[ir.Array, int] = field(default_factory=dict)
    assumed: Points = ALL  # its affine preconditions
    may_not_end: bool = False


@dataclass(frozen=True)
class _Place:
    values: Mapping[ir.Var, Expr]
    homes: Mapping[ir.Array, ir.Load]  # the array that stands for each, and its first indices
    loops: tuple[ir.Var, ...] = ()
    time: tuple[Expr, ...] = ()
    domain: Points = ALL
    tests: tuple[Expr, ...] = ()

    def resolved(self, expr: Expr) -> Expr:
        def resolve(part: Expr) -> Expr:
            if isinstance(part, ir.Load) and (home := self.homes.get(part.array)):
                return ir.Load(home.array, home.indices + part.indices)
            return self.values.get(part, part) if isinstance(part, ir.Var) else part

        return walk.rewrite(expr, resolve)


def flattened(function: ir.Function, like: ir.Function) -> Program:
    """In terms of the parameters of `like`, whose signature is the same."""

    def counted(loop: Stmt) -> Block:
        is_endless = isinstance(loop, ir.Forever)
        flattener.program.may_not_end |= is_endless
        trip = ir.Var("trip")
        return (ir.For(trip, build.ZERO, HORIZON, walk.blocks(loop)[0]) if is_endless else loop,)

    sizes, flattener = {size.name: size for size in like.sizes}, _Flattener()
    values = {size: sizes[size.name] for size in function.sizes}
    values |= zip(function.scalars, like.scalars, strict=True)
    homes = dict(zip(function.arrays, map(ir.Load, like.arrays), strict=True))
    body = walk.rewrite_statements(sequential(function.entry + function.body), counted)
    flattener.block(without_jumps(body), _Place(values, homes))
    return flattener.program


class _Flattener:
    def __init__(self) -> None:
        self.program = Program()

    def block(self, block: Block, place: _Place) -> None:
        for statement in block:
            self._statement(statement, place)

    def _statement(self, statement: Stmt, place: _Place) -> None:
        match statement:
            case ir.Store(target, value):
                value, cell = self._evaluated(value, place), self._evaluated(target, place)
                assert isinstance(cell, ir.Load)
                if place.tests:
                    value = ir.Op("select", (build.all_of(place.tests), value, cell), cell.type)
                self._add(place, cell, value)
            case ir.Check(condition, guard):
                self._check(self._evaluated(condition, place), guard, place)
            case ir.If(condition, then, otherwise):
                test = self._fixed(condition, place)
                for body, holds in ((then, True), (otherwise, False)):
                    if not is_affine(test):
                        own = test if holds else build.negate(test)
                        self.block(body, replace(place, tests=(*place.tests, own)))
                    elif domain := place.domain & points(test, holds):
                        self.block(body, replace(place, domain=domain))
            case ir.For():
                self._loop(statement, place)
            case ir.Let(var, value, body):
                values = {**place.values, var: self._fixed(value, place)}
                self.block(body, replace(place, values=values))
            case ir.Local(arrays, body):
                for length in walk.expressions(statement):
                    self._evaluated(length, place)
                homes = {**place.homes, **{array: self._fresh(array, place) for array in arrays}}
                self.block(body, replace(place, homes=homes))
            case _:
                raise AssertionError(f"{type(statement).__name__} outlived `sequential`")

    def _loop(self, loop: ir.For, place: _Place) -> None:
        index, tests = ir.Var(loop.index.name), place.tests
        start, stop = self._fixed(loop.start, place), self._fixed(loop.stop, place)
        if not is_affine(start):
            tests, start = (*tests, build.compare("le", start, index)), build.scale(HORIZON, -1)
        if not is_affine(stop):
            tests, stop = (*tests, build.compare("lt", index, stop)), HORIZON
        inner = _Place(
            {**place.values, loop.index: index},
            place.homes,
            (*place.loops, index),
            (*place.time, build.integer(len(self.program.steps)), index),
            place.domain & between(start, index, stop),
            tests,
        )
        self.block(loop.body, inner)

    def _check(self, test: Expr, guard: ir.Guard, place: _Place) -> None:
        if test == build.TRUE:
            return
        kind = CONTRACT if guard.kind == CONTRACT else GUARD
        if kind == CONTRACT and is_affine(test) and not place.loops and not place.tests:
            self.program.assumed -= place.domain & points(test, False)
        self._add(place, None, build.all_of((*place.tests, build.negate(test))), kind)

    def _evaluated(self, expr: Expr, place: _Place) -> Expr:
        """Its guards become steps. Once one has failed, no value matters."""

        def visit(part: Expr, tests: tuple[Expr, ...]) -> None:
            for operand, more in zip(walk.operands(part), operand_conditions(part), strict=True):
                visit(operand, (*tests, *map(if_it_passes, more)))
            if isinstance(part, ir.Op) and part.guard and part.guard.raises:
                bare = replace(part, args=tuple(map(if_it_passes, part.args)))
                self._add(place, None, build.all_of((*tests, ir.Op(FAILS, (bare,), BOOL))), GUARD)

        visit(expr := place.resolved(expr), place.tests)
        return if_it_passes(expr)

    def _fixed(self, expr: Expr, place: _Place) -> Expr:
        """An expression that keeps its present value."""
        if not walk.reads_memory(value := self._evaluated(expr, place)):
            return value
        self._add(place, held := self._fresh(ir.Array("held", value.type), place), value)
        return held

    def _fresh(self, array: ir.Array, place: _Place) -> ir.Load:
        own = ir.Array(array.name, array.type, place.loops + array.shape)
        self.program.outer[own] = len(place.loops)
        return ir.Load(own, place.loops)

    def _add(self, place: _Place, target: ir.Load | None, value: Expr, failure: str = "") -> None:
        time = *place.time, build.integer(len(self.program.steps))
        self.program.steps.append(Step(place.loops, time, place.domain, target, value, failure))
