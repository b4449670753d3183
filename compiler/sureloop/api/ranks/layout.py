"""Which cells of an array each rank owns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from sureloop.api.ranks.messages import Cells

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

    def take(self, other: "Piece", box: Box) -> None:
        """Copies the cells of the box that both have."""
        both = tuple(map(overlap, map(overlap, box, self.box), other.box))
        if all(both):
            self[both][...] = other[both]


Wanted: TypeAlias = Sequence[Sequence[range]]  # by a dimension, and a coordinate in it
