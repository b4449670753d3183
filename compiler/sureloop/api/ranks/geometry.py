"""Where one run of a phase lies on a rank. It is the same at each step of a loop, so it is kept."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from sureloop.api.ranks.halos import Halo
from sureloop.api.ranks.layout import Layout, Place
from sureloop.api.ranks.phases import Phase
from sureloop.api.ranks.restriction import Reach
from sureloop.api.ranks.windows import Windowed
from sureloop.ir import nodes as ir
from sureloop.language.sizes import SIZE_LIMIT

END = SIZE_LIMIT - 1

Share = tuple[range, ...]  # with a range for each dimension of the ranks


class Geometry:
    def __init__(
        self,
        place: Place,
        phase: Phase,
        own: Windowed,
        layouts: Mapping[ir.Array, Layout],
        steps: int,
    ) -> None:
        self.place, self.phase, self.own, self.layouts = place, phase, own, layouts
        self.steps = steps
        shares = [self._shares(dimension) for dimension in range(len(place.grid))]
        self.share = tuple(along[at] for along, at in zip(shares, place.at, strict=True))
        self.halos = {}
        for array in own.read:
            wanted = tuple(
                tuple(_around(share, self._needs(array, d)) for share in along)
                for d, along in enumerate(shares)
            )
            self.halos[array] = Halo.of(place, layouts[array], wanted)

    def touched(self, share: Share) -> list[range]:
        slack = Reach(self.own.slack, self.own.slack)
        reaches = (cut.touched + cut.growth * (self.steps - 1) + slack for cut in self.phase.cuts)
        return list(map(_around, share, reaches))

    @cached_property
    def interior(self) -> Share | None:
        """The part of the share that needs no other rank's cells, if there is one."""
        parts = []
        for dimension, (share, at) in enumerate(zip(self.share, self.place.at, strict=True)):
            start, stop = share.start, share.stop
            for array in (a for a in self.own.read if a in self.phase.cuts[dimension].axes):
                owned, needs = (
                    self.layouts[array].share(dimension, at),
                    self._needs(array, dimension),
                )
                if at > 0:
                    start = max(start, owned.start + needs.before)
                if at < self.place.grid[dimension] - 1:
                    stop = min(stop, owned.stop - needs.after)
            parts.append(range(start, stop))
        return tuple(parts) if all(parts) else None

    def borders(self) -> Iterator[Share]:
        """Slabs that make up the rest of the share."""
        assert self.interior
        for dimension, (whole, inner) in enumerate(zip(self.share, self.interior, strict=True)):
            for side in filter(
                None, (range(whole.start, inner.start), range(inner.stop, whole.stop))
            ):
                yield *self.interior[:dimension], side, *self.share[dimension + 1 :]

    def _needs(self, array: ir.Array, dimension: int) -> Reach:
        cut = self.phase.cuts[dimension]
        return cut.needs.get(array, Reach()) + cut.growth * (self.steps - 1)

    def _shares(self, dimension: int) -> list[range]:
        """For each rank along a dimension, all that it owns of what the phase writes."""
        parts, own = self.place.grid[dimension], self.own
        split = [array for array in own.arrays if array in self.phase.cuts[dimension].axes]
        layouts = [self.layouts[a] for a in [a for a in split if a in own.written] or split]
        shares = [[layout.share(dimension, at) for layout in layouts] for at in range(parts)]
        starts = [min((share.start for share in own), default=0) for own in shares]
        stops = [max((share.stop for share in own), default=END) for own in shares[:-1]]
        return list(map(range, starts, [*stops, END]))


def _around(share: range, reach: Reach) -> range:
    return range(max(share.start - reach.before, 0), min(share.stop + reach.after, END))
