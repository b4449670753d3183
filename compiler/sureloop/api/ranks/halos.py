"""Gives each rank the cells that it wants, from their owners."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from sureloop.api.ranks.layout import Box, Layout, Piece, Place, Wanted, overlap
from sureloop.api.ranks.messages import receiving, sending, wait_for

_POLL_SECONDS = 1e-4


@dataclass(frozen=True)
class Halo:
    """For one array on one rank: the boxes that come and go, each with the other rank."""

    wanted: Wanted
    incoming: tuple[tuple[int, Box], ...]
    outgoing: tuple[tuple[int, Box], ...]

    @staticmethod
    def of(place: Place, layout: Layout, wanted: Wanted) -> "Halo":
        owned = [
            [] if axis is None else [layout.share(d, at) for at in range(place.grid[d])]
            for d, axis in enumerate(layout.axes)
        ]
        ways = (wanted, owned), (owned, wanted)
        return Halo(wanted, *(tuple(_partners(place, layout, *way)) for way in ways))


class Exchange:
    """It starts at once. What it sends is a copy if the pieces may change before it ends."""

    def __init__(self, comm: Any, halos: Sequence[tuple[Piece, Halo]], may_change: bool) -> None:
        self.requests: list[Any] = []
        self.arriving: list[list[Piece]] = []
        for piece, halo in halos:
            self.arriving.append([])
            for rank, box in halo.incoming:
                self.arriving[-1].append(Piece(np.empty_like(piece[box], order="C"), box))
                self.requests += receiving(comm, self.arriving[-1][-1].cells, rank)
            for rank, box in halo.outgoing:
                self.requests += sending(
                    comm, piece[box].copy() if may_change else piece[box], rank
                )

    def finish(self) -> list[list[Piece]]:
        """What has come for each array."""
        wait_for(self.requests)
        return self.arriving

    @contextmanager
    def progressing(self) -> Iterator[None]:
        """Most of a long message moves only during MPI's calls, so a thread keeps making them."""
        from mpi4py import MPI

        def poll() -> None:
            while is_needed and not all(request.Test() for request in self.requests):
                time.sleep(_POLL_SECONDS)

        is_needed = MPI.Query_thread() >= MPI.THREAD_SERIALIZED
        (thread := threading.Thread(target=poll, daemon=True)).start()
        try:
            yield
        finally:
            is_needed = False
            thread.join()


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
