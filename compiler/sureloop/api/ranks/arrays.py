"""An array of which each rank holds a block."""

from typing import Any

import numpy as np

from sureloop.api.ranks.agreement import together
from sureloop.api.ranks.layout import Layout, Piece, Place, slices
from sureloop.api.ranks.messages import Cells, receiving, sending, wait_for

_WIDEST_MARGIN, _LEAST_MARGIN = 128, 8


def margin(layout: Layout, dimension: int) -> int:
    """Room for halos around a block. Rows before and after it cost no memory while unused."""
    if not (axis := layout.axes[dimension]):
        return _WIDEST_MARGIN
    share = layout.shape[axis] // layout.grid[dimension]
    return min(max(share // 16 // _LEAST_MARGIN, 1) * _LEAST_MARGIN, _WIDEST_MARGIN)


class SplitArray:
    """`local` is this rank's block, which is `[region]` of the whole array."""

    def __init__(self, place: Place, layout: Layout, dtype: np.dtype[Any]) -> None:
        self._place, self._layout, self._owned = place, layout, layout.owned(place.at)

        def with_margins(dimension: int) -> range:
            share, room = layout.share(dimension, place.at[dimension]), margin(layout, dimension)
            return range(share.start - room, share.stop + room)

        box = layout.box(with_margins)
        self._piece, self._dtype = Piece(np.zeros(tuple(map(len, box)), dtype), box), dtype

    def __repr__(self) -> str:
        return f"<sureloop split array of {self.dtype} with shape {self.shape}>"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def region(self) -> tuple[slice, ...]:
        return slices(self._owned)

    @property
    def local(self) -> Cells:
        return self._piece[self._owned]

    def gather(self, root: int = 0) -> Cells | None:
        """The whole array on one rank, and None on the others. Every rank must call it."""
        place = self._place
        with together(place.comm):
            whole = np.empty(self.shape, self.dtype) if place.is_root(root) else None
        if whole is None:
            wait_for(sending(place.comm, self.local, root))
            return None
        for rank, at in enumerate(np.ndindex(place.grid)):
            part, block = whole[slices(self._layout.owned(at))], self.local
            if rank != root:
                wait_for(receiving(place.comm, block := np.empty(part.shape, self.dtype), rank))
            part[...] = block
        return whole
