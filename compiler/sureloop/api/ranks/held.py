"""An array as one rank holds it during a run."""

from dataclasses import dataclass, field

import numpy as np

from sureloop.api.ranks.layout import Layout, Piece, Place, Wanted
from sureloop.api.ranks.messages import Cells


@dataclass
class Held:
    """`piece` is a wider copy of `home`, if a halo has outgrown that."""

    home: Piece
    layout: Layout
    piece: Piece = field(init=False)
    fresh: Wanted | None = None  # the cells that each rank last got

    def __post_init__(self) -> None:
        self.piece = self.home

    def owned(self, place: Place) -> Cells:
        return self.piece[self.layout.owned(place.at)]

    def widen(self, spans: list[range]) -> None:
        box = self.layout.box(spans.__getitem__)
        if not self.piece.holds(box):
            pairs = zip(box, self.piece.box, strict=True)
            wider = tuple(range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)
            old = self.piece
            self.piece = Piece(np.zeros(tuple(map(len, wider)), old.cells.dtype), wider)
            self.piece[old.box][...] = old.cells
