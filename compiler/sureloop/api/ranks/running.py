"""Follows a plan on one rank: its control flow, its temporaries, and its phases in order."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sureloop.api.ranks.agreement import together, unlikely_to_fail
from sureloop.api.ranks.arrays import SplitArray
from sureloop.api.ranks.collectives import Collectives
from sureloop.api.ranks.held import Held
from sureloop.api.ranks.layout import Layout, Place
from sureloop.api.ranks.phase_runs import Pace, PhaseRuns
from sureloop.api.ranks.phases import Driven, Phase, Plan
from sureloop.api.ranks.program import Program
from sureloop.ir import nodes as ir
from sureloop.ir import operations
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent


class _Jump(Exception):
    def __init__(self, label: ir.Label) -> None:
        self.label = label


class Run:
    def __init__(
        self,
        program: Program,
        place: Place,
        values: Mapping[ir.Var, Any],
        arrays: Mapping[ir.Array, Held],
        pace: Pace,
    ) -> None:
        self.program, self.place = program, place
        self.values, self.arrays = dict(values), dict(arrays)
        self.spare: dict[ir.Array, Held] | None = None  # in a loop, the temporaries that ended
        self.collectives = Collectives(place, program.axes, self.values, self.arrays)
        self.phases = PhaseRuns(program, place, pace, self.values, self.arrays)

    def run(self) -> None:
        try:
            self._follow(self.program.plan)
        finally:
            for array in self.program.function.arrays:
                held = self.arrays[array]
                if held.piece is not held.home and array.intent is not Intent.IN:
                    owned = held.layout.owned(self.place.at)
                    held.home[owned][...] = held.piece[owned]

    def _follow(self, plan: Plan) -> None:
        for step in plan:
            if isinstance(step, Driven):
                self._drive(step)
            elif not isinstance(step, Phase):
                self.collectives.take(step)
            elif step.loop is None:
                self.phases.run(step, 0, 1)
            else:
                start, stop = self._value(step.loop.start), self._value(step.loop.stop)
                stride = self.phases.steps_at_once(step)
                for first in range(start, stop, stride):
                    self.phases.run(step, first, min(stride, stop - first))

    def _drive(self, step: Driven) -> None:
        match step.statement:
            case ir.For(index, start, stop):
                with self._reusing_temporaries():
                    for number in range(self._value(start), self._value(stop)):
                        self.values[index] = number
                        self._follow(step.plans[0])
            case ir.Forever():
                with self._reusing_temporaries():
                    while True:
                        self._follow(step.plans[0])
            case ir.If(condition):
                self._follow(step.plans[not self._value(condition)])
            case ir.Let(var, value):
                self.values[var] = self._value(value)
                self._follow(step.plans[0])
            case ir.Local(arrays):
                is_repeated = all(array in (self.spare or ()) for array in arrays)
                with (unlikely_to_fail if is_repeated else together)(self.place.comm):
                    self.arrays.update({array: self._temporary(array) for array in arrays})
                self._follow(step.plans[0])
                ended = {array: self.arrays.pop(array) for array in arrays}
                if self.spare is not None:
                    self.spare |= ended
            case ir.Labelled(label):
                try:
                    self._follow(step.plans[0])
                except _Jump as jump:
                    if jump.label is not label:
                        raise
            case ir.Exit(label):
                raise _Jump(label)
            case other:
                raise AssertionError(f"ranks cannot meet in a {type(other).__name__}")

    @contextmanager
    def _reusing_temporaries(self) -> Iterator[None]:
        """New memory would fault at each page in each iteration."""
        outer, self.spare = self.spare, {} if self.spare is None else self.spare
        try:
            yield
        finally:
            self.spare = outer

    def _value(self, expr: Expr) -> Any:
        match expr:
            case ir.Const(value):
                return value
            case ir.Var():
                return self.values[expr]
            case ir.Load(array):
                return self.arrays[array].piece.cells.item()
        values = [self._value(arg) for arg in expr.args]
        return operations.apply(expr.name, values, expr.args[0].type, expr.type, guarded=False)

    def _temporary(self, array: ir.Array) -> Held:
        axes = tuple(along.get(array) for along in self.program.axes)
        layout = Layout(tuple(map(self._value, array.shape)), axes, self.place.grid)
        if (old := (self.spare or {}).pop(array, None)) and old.layout == layout:
            return Held(old.piece, layout)
        return Held(SplitArray(self.place, layout, array.type.dtype)._piece, layout)
