"""Follows a plan on one rank: exchanges halos, and runs each phase on its windows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sureloop.api.ranks.agreement import together
from sureloop.api.ranks.arrays import SplitArray, margin
from sureloop.api.ranks.collectives import Collectives
from sureloop.api.ranks.held import Held
from sureloop.api.ranks.layout import Layout, Piece, Place, Wanted, exchange
from sureloop.api.ranks.phases import Driven, Phase, Plan
from sureloop.api.ranks.program import Program
from sureloop.api.ranks.restriction import Reach
from sureloop.ir import nodes as ir
from sureloop.ir import operations
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
from sureloop.language.sizes import SIZE_LIMIT

# By default halos are at most this part of a share, since neighbours repeat the work in them.
_HALO_SHARE = 1 / 16
_END = SIZE_LIMIT - 1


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
        steps_per_exchange: int | None,
    ) -> None:
        self.program, self.place, self.steps_per_exchange = program, place, steps_per_exchange
        self.values, self.arrays = dict(values), dict(arrays)
        self.spare: dict[ir.Array, Held] | None = None  # in a loop, the temporaries that ended
        self.collectives = Collectives(place, program.axes, self.values, self.arrays)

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
                self._phase(step, 0, 1)
            else:
                start, stop = self._value(step.loop.start), self._value(step.loop.stop)
                stride = self.steps_per_exchange or self._default_steps(step)
                for first in range(start, stop, stride):
                    self._phase(step, first, min(stride, stop - first))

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
                with together(self.place.comm):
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

    def _shares(self, phase: Phase, dimension: int) -> list[range]:
        """For each rank along a dimension, all that it owns of what the phase writes."""
        parts, own = self.place.grid[dimension], self.program.code[phase][0]
        split = [array for array in own.arrays if array in phase.cuts[dimension].axes]
        layouts = [self.arrays[a].layout for a in [a for a in split if a in own.written] or split]
        shares = [[layout.share(dimension, at) for layout in layouts] for at in range(parts)]
        starts = [min((share.start for share in own), default=0) for own in shares]
        stops = [max((share.stop for share in own), default=_END) for own in shares[:-1]]
        return list(map(range, starts, [*stops, _END]))

    def _default_steps(self, phase: Phase) -> int:
        steps = _END
        for dimension, cut in enumerate(phase.cuts):
            growth, parts = max(cut.growth.before, cut.growth.after), self.place.grid[dimension]
            written = self.program.code[phase][0].written if growth and parts > 1 else ()
            for array in (array for array in written if array in cut.axes):
                axis, shape = cut.axes[array], self.arrays[array].layout.shape
                width = min(margin(axis) - growth, int(shape[axis] / parts * _HALO_SHARE))
                steps = min(steps, max(1, width // growth))
        return steps

    def _phase(self, phase: Phase, first_step: int, steps: int) -> None:
        own, code = self.program.code[phase]
        at, values = self.place.at, self.values | {own.first_step: first_step, own.steps: steps}
        shares = [self._shares(phase, dimension) for dimension in range(len(at))]

        def around(dimension: int, coordinate: int, reach: Reach) -> range:
            share = shares[dimension][coordinate]
            reach += phase.cuts[dimension].growth * (steps - 1)
            return range(max(share.start - reach.before, 0), min(share.stop + reach.after, _END))

        spans = [around(d, at[d], cut.touched) for d, cut in enumerate(phase.cuts)]
        for dimension, cut in enumerate(phase.cuts):
            share, span = shares[dimension][at[dimension]], spans[dimension]
            values |= {cut.low: share.start, cut.high: share.stop}
            values.update(zip(own.windows[dimension], (span.start, span.stop), strict=True))
        with together(self.place.comm):
            windows = [self.arrays[array].window(spans) for array in own.arrays]
        stale: list[tuple[Piece, Layout, Wanted]] = []
        for array in own.read:
            held = self.arrays[array]
            wanted = [
                [around(d, c, cut.needs.get(array, Reach())) for c in range(self.place.grid[d])]
                for d, cut in enumerate(phase.cuts)
            ]
            if wanted != held.fresh:
                stale.append((held.piece, held.layout, wanted))
                held.fresh = wanted
        exchange(self.place, stale)
        for array in own.written:
            self.arrays[array].fresh = None
        names = own.function.signature.sizes
        sizes = {name: values[size] for name, size in zip(names, own.sizes, strict=False)}
        with together(self.place.comm):
            code(*(values[scalar] for scalar in own.scalars), *windows, **sizes)
