"""Runs a phase on one rank, after an exchange of halos or beside it.

To overlap the two, the rank first runs its interior as if that were all of its share. That spoils
the cells around the interior, so the borders then run on copies that were taken before.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sureloop.api.ranks.agreement import together, unlikely_to_fail
from sureloop.api.ranks.arrays import margin
from sureloop.api.ranks.geometry import END, Geometry, Share
from sureloop.api.ranks.halos import Exchange
from sureloop.api.ranks.held import Held
from sureloop.api.ranks.layout import Piece, Place
from sureloop.api.ranks.phases import Phase
from sureloop.api.ranks.program import Program
from sureloop.ir import nodes as ir

# By default halos are at most this part of a share, since neighbours repeat the work in them. A
# border that runs apart repeats it twice more.
_HALO_SHARE, _OVERLAPPED_SHARE = 1 / 16, 1 / 48


@dataclass(frozen=True)
class Pace:
    """What `Ranks.compile` was told. Neither changes a result."""

    steps_per_exchange: int | None
    overlaps: bool


@dataclass
class PhaseRuns:
    """`values` and `arrays` are a run's own."""

    program: Program
    place: Place
    pace: Pace
    values: Mapping[ir.Var, Any]
    arrays: Mapping[ir.Array, Held]
    geometries: dict[Phase, Geometry] = field(default_factory=dict)

    def steps_at_once(self, phase: Phase) -> int:
        steps, part = END, _OVERLAPPED_SHARE if self.pace.overlaps else _HALO_SHARE
        own = self.program.code[phase][0]
        for dimension, cut in enumerate(phase.cuts):
            growth, parts = max(cut.growth.before, cut.growth.after), self.place.grid[dimension]
            written = own.written if growth and parts > 1 else ()
            for array in (array for array in written if array in cut.axes):
                layout = self.arrays[array].layout
                length = layout.shape[cut.axes[array]] / parts
                width = min(margin(layout, dimension) - growth - own.slack, int(length * part))
                steps = min(steps, max(1, width // growth))
        return self.pace.steps_per_exchange or steps

    def run(self, phase: Phase, first_step: int, steps: int) -> None:
        before, comm, arrays = self.geometries.get(phase), self.place.comm, self.arrays
        is_repeated = (geometry := self._geometry(phase, steps)) is before
        stale = {a: halo for a, halo in geometry.halos.items() if halo.wanted != arrays[a].fresh}
        waits = any(halo.incoming for halo in stale.values())
        interior = geometry.interior if self.pace.overlaps and waits else None
        with (unlikely_to_fail if is_repeated else together)(comm):
            spans = geometry.touched(geometry.share)
            for array in geometry.own.arrays:
                arrays[array].widen(spans)
            borders = {s: self._copies(geometry, s) for s in geometry.borders()} if interior else {}
        pairs = [(arrays[array].piece, halo) for array, halo in stale.items()]
        exchange = Exchange(comm, pairs, may_change=bool(interior))
        for array, halo in stale.items():
            arrays[array].fresh = halo.wanted
        for array in geometry.own.written:
            arrays[array].fresh = None
        with (unlikely_to_fail if is_repeated and not geometry.own.may_fail else together)(comm):
            try:
                if interior:
                    with exchange.progressing():
                        self._call(geometry, interior, first_step, {})
            finally:  # every rank has started its part, so this waits for none that has failed
                arrived = exchange.finish()
            for array, parts in zip(stale, arrived, strict=True):
                copies = [own[array] for own in borders.values() if array in own]
                for piece in copies or [arrays[array].piece]:
                    for part in parts:
                        piece.take(part, part.box)
            if not interior:
                self._call(geometry, geometry.share, first_step, {})
            for share, own in borders.items():
                self._call(geometry, share, first_step, own)
                for array, piece in own.items():
                    arrays[array].piece.take(piece, arrays[array].layout.box(share.__getitem__))

    def _geometry(self, phase: Phase, steps: int) -> Geometry:
        own, old = self.program.code[phase][0], self.geometries.get(phase)
        layouts = {array: self.arrays[array].layout for array in own.arrays}
        if not old or (old.steps, old.layouts) != (steps, layouts):
            self.geometries[phase] = Geometry(self.place, phase, own, layouts, steps)
        return self.geometries[phase]

    def _copies(self, geometry: Geometry, share: Share) -> dict[ir.Array, Piece]:
        spans, copies = geometry.touched(share), {}
        for array in geometry.own.written:
            box = (held := self.arrays[array]).layout.box(spans.__getitem__)
            copies[array] = Piece(held.piece[box].copy(), box)
        return copies

    def _call(
        self, geometry: Geometry, share: Share, first_step: int, copies: Mapping[ir.Array, Piece]
    ) -> None:
        (own, code), spans = self.program.code[geometry.phase], geometry.touched(share)
        values = {**self.values, own.first_step: first_step, own.steps: geometry.steps}
        for cut, part, ends, span in zip(
            geometry.phase.cuts, share, own.windows, spans, strict=True
        ):
            values |= {cut.low: part.start, cut.high: part.stop}
            values.update(zip(ends, (span.start, span.stop), strict=True))
        windows = [
            copies.get(array, held.piece)[held.layout.box(spans.__getitem__)]
            for array in own.arrays
            for held in [self.arrays[array]]
        ]
        names = own.function.signature.sizes
        sizes = {name: values[size] for name, size in zip(names, own.sizes, strict=False)}
        code(*(values[scalar] for scalar in own.scalars), *windows, **sizes)
