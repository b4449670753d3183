"""Carries out the steps that all ranks take together between phases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sureloop.api.ranks.axes import Axes
from sureloop.api.ranks.broadcasts import Broadcast
from sureloop.api.ranks.folds import folded
from sureloop.api.ranks.held import Held
from sureloop.api.ranks.indices import computed
from sureloop.api.ranks.layout import Place
from sureloop.api.ranks.phases import Collective
from sureloop.api.ranks.reductions import Fold
from sureloop.api.ranks.remote_reads import Fetch
from sureloop.api.ranks.routes import Route, follow, route_of
from sureloop.ir import nodes as ir
from sureloop.ir import operations, walk


@dataclass
class Collectives:
    """`values` and `arrays` are a run's own. A fetch keeps its route until its inputs change."""

    place: Place
    axes: Sequence[Axes]
    values: Mapping[ir.Var, Any]
    arrays: Mapping[ir.Array, Held]
    routes: dict[Fetch, tuple[object, Route]] = field(default_factory=dict)

    def take(self, step: Collective) -> None:
        if isinstance(step, Fold):
            self._fold(step)
        elif isinstance(step, Broadcast):
            self._broadcast(step)
        else:
            self._fetch(*step)

    def _fold(self, fold: Fold) -> None:
        total, terms = self.arrays[fold.total].piece.cells, self.arrays[fold.terms]
        cells, type = terms.owned(self.place), fold.total.type
        pairs = zip(terms.layout.axes, self.place.at, strict=True)
        if any(axis is None and coordinate for axis, coordinate in pairs):
            cells = cells[:0]  # another rank has the same
        operands = [total.item(), folded(self.place.comm, fold.combine, type, cells)]
        total[...] = operations.apply(fold.combine, operands, type, type, guarded=False)
        if fold.fits:
            self.arrays[fold.fits].piece.cells[...] = total.item() == sum(operands)

    def _broadcast(self, broadcast: Broadcast) -> None:
        source, place = self.arrays[broadcast.cell.array], self.place
        indices = [int(computed(index, self.values)) for index in broadcast.cell.indices]
        if (owner := source.layout.owner_of(indices)) is None:
            return  # the kernel does not reach the read
        box = tuple(range(index, index + 1) for index in indices)
        own = source.piece[box].item() if place.at == owner else None
        self.arrays[broadcast.target].piece.cells[...] = place.comm.bcast(own, place.rank_at(owner))

    def _fetch(self, fetch: Fetch, into: ir.Array) -> None:
        source, target, place = self.arrays[fetch.source], self.arrays[into], self.place
        picks = [slice(None) if i is None else int(computed(i, self.values)) for i in fetch.fixed]
        pairs = zip(picks, source.layout.shape, strict=True)
        if any(isinstance(index, int) and index not in range(length) for index, length in pairs):
            return  # the kernel does not reach the read
        used = walk.variables(fetch.start, fetch.stop, fetch.origin, fetch.place)
        key = source.layout, target.layout, [self.values.get(var) for var in used]
        if fetch not in self.routes or self.routes[fetch][0] != key:
            route = route_of(fetch, place, source.layout, target.layout, self.values)
            self.routes[fetch] = key, route
        axis = self.axes[fetch.dimension][into]
        blocks = source.owned(place)[tuple(picks)], target.owned(place)
        follow(place.comm, self.routes[fetch][1], *(np.moveaxis(b, axis, 0) for b in blocks))
