"""Which cells of an array each rank owns, and how boxes of cells travel between ranks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from sureloop.api.ranks.messages import Cells, receiving, sending, wait_for

Box: TypeAlias = tuple[range, ...]


@dataclass(frozen=True)
class Place:
    """A rank's coordinates in a grid of ranks. `comm` is mpi4py's."""

    comm: Any
    grid: tuple[int, ...]
    at: tuple[int, ...]

    def is_root(self, root: int) -> bool:
        if root not in range(self.comm.size):
            raise ValueError(f"the root is a rank from 0 to {self.comm.size - 1}, not {root!r}")
        return bool(self.comm.rank == root)

    def rank_at(self, at: Sequence[int]) -> int:
        return int(np.ravel_multi_index(at, self.grid))


@dataclass(frozen=True)
class Layout:
    """For each dimension of the ranks, `axes` has the axis that it splits, if any."""

    shape: tuple[int, ...]
    axes: tuple[int | None, ...]
    grid: tuple[int, ...]

    def share(self, dimension: int, coordinate: int) -> range:
        axis, parts = self.axes[dimension], self.grid[dimension]
        assert axis is not None
        length = self.shape[axis]
        return range(length * coordinate // parts, length * (coordinate + 1) // parts)

    def box(self, along: Callable[[int], range]) -> Box:
        """Within the array, and with all of each axis that is not split."""
        box = list(map(range, self.shape))
        for dimension, axis in enumerate(self.axes):
            if axis is not None:
                box[axis] = overlap(along(dimension), box[axis])
        return tuple(box)

    def owned(self, at: Sequence[int]) -> Box:
        return self.box(lambda dimension: self.share(dimension, at[dimension]))

    def owner_of(self, cell: Sequence[int]) -> tuple[int, ...] | None:
        """The first rank that owns a cell, if it exists."""
        if not all(0 <= index < length for index, length in zip(cell, self.shape, strict=True)):
            return None
        return tuple(
            0 if axis is None else ((cell[axis] + 1) * parts - 1) // self.shape[axis]
            for axis, parts in zip(self.axes, self.grid, strict=True)
        )


def overlap(part: range, whole: range) -> range:
    start = min(max(part.start, whole.start), whole.stop)
    return range(start, max(start, min(part.stop, whole.stop)))


def slices(box: Box) -> tuple[slice, ...]:
    return tuple(slice(part.start, part.stop) for part in box)


@dataclass(frozen=True)
class Piece:
    """The cells of a box of an array."""

    cells: Cells
    box: Box

    def holds(self, box: Box) -> bool:
        pairs = zip(box, self.box, strict=True)
        return all(own.start <= part.start and part.stop <= own.stop for part, own in pairs)

    def __getitem__(self, box: Box) -> Cells:
        pairs = zip(box, self.box, strict=True)
        within: Any = (*(slice(p.start - own.start, p.stop - own.start) for p, own in pairs), ...)
        return np.asarray(self.cells[within])


Wanted: TypeAlias = Sequence[Sequence[range]]  # by a dimension, and a coordinate in it


def exchange(place: Place, arrays: Sequence[tuple[Piece, Layout, Wanted]]) -> None:
    """Gives each rank the cells that it wants, from their owners."""
    requests, arriving = [], []
    for piece, layout, wanted in arrays:
        owned = [
            [] if axis is None else [layout.share(d, at) for at in range(place.grid[d])]
            for d, axis in enumerate(layout.axes)
        ]
        for rank, box in _partners(place, layout, wanted, owned):
            arriving.append((piece[box], np.empty_like(piece[box], order="C")))
            requests += receiving(place.comm, arriving[-1][1], rank)
        for rank, box in _partners(place, layout, owned, wanted):
            requests += sending(place.comm, piece[box], rank)
    wait_for(requests)
    for cells, arrived in arriving:
        cells[...] = arrived


def _partners(
    place: Place, layout: Layout, ours: Wanted, theirs: Wanted
) -> Iterator[tuple[int, Box]]:
    """The other ranks whose cells meet ours, and where."""
    choices = []
    for dimension, (axis, own) in enumerate(zip(layout.axes, place.at, strict=True)):
        if axis is None:
            choices.append([(own, range(0))])
            continue
        met = (overlap(part, ours[dimension][own]) for part in theirs[dimension])
        choices.append([(coordinate, part) for coordinate, part in enumerate(met) if part])
    for choice in product(*choices):
        at, parts = zip(*choice, strict=True)
        box = layout.box(parts.__getitem__)
        if at != place.at and all(box):
            yield place.rank_at(at), box
