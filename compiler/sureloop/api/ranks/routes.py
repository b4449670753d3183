"""Carries out a fetch: each rank asks the owners for slices once, and gets them at every run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureloop.api.ranks.indices import computed
from sureloop.api.ranks.layout import Layout, Place
from sureloop.api.ranks.messages import Cells, receiving, sending, wait_for
from sureloop.api.ranks.remote_reads import Fetch
from sureloop.ir import nodes as ir


@dataclass(frozen=True)
class Route:
    """By the other rank, the slices of this one's block that go there, and that come from there."""

    outgoing: dict[int, Cells]
    incoming: dict[int, Cells]


def route_of(
    fetch: Fetch, place: Place, source: Layout, target: Layout, values: Mapping[ir.Var, Any]
) -> Route:
    dimension, comm = fetch.dimension, place.comm
    share = target.share(dimension, place.at[dimension])
    start, stop = (int(computed(end, values)) for end in (fetch.start, fetch.stop))
    base, second = (int(computed(fetch.place, {**values, fetch.index: k})) for k in (0, 1))
    if stride := second - base:  # no more iterations than can reach the share
        low, high = sorted((end - base) // stride for end in (share.start, share.stop))
        start, stop = max(start, low), min(stop, high + 1)
    steps = np.arange(start, stop)
    places = base + stride * steps
    origins = np.broadcast_to(computed(fetch.origin, {**values, fetch.index: steps}), steps.shape)
    is_own = (share.start <= places) & (places < share.stop)
    incoming, asked, counts = {}, {}, np.zeros((2, comm.size), np.int64)
    for coordinate in range(place.grid[dimension]):
        theirs = source.share(dimension, coordinate)
        if (chosen := is_own & (theirs.start <= origins) & (origins < theirs.stop)).any():
            rank = place.rank_at((*place.at[:dimension], coordinate, *place.at[dimension + 1 :]))
            incoming[rank] = places[chosen] - share.start
            asked[rank] = origins[chosen].astype(np.int64) - theirs.start
            counts[0, rank] = len(asked[rank])
    comm.Alltoall(counts[0], counts[1])
    outgoing = {rank: np.empty(n, np.int64) for rank, n in enumerate(counts[1]) if n}
    _swap(comm, asked, outgoing)
    return Route(outgoing, incoming)


def follow(comm: Any, route: Route, source: Cells, target: Cells) -> None:
    """The blocks have the route's axis first."""
    sent = {rank: source[slices] for rank, slices in route.outgoing.items()}
    arrived = {
        rank: np.empty((len(slices), *target.shape[1:]), target.dtype)
        for rank, slices in route.incoming.items()
    }
    _swap(comm, sent, arrived)
    for rank, slices in route.incoming.items():
        target[slices] = arrived[rank]


def _swap(comm: Any, sent: dict[int, Cells], arriving: dict[int, Cells]) -> None:
    if comm.rank in sent:
        arriving[comm.rank] = sent[comm.rank]
    others = [rank for rank in arriving if rank != comm.rank]
    requests = [r for rank in others for r in receiving(comm, arriving[rank], rank)]
    others = [rank for rank in sent if rank != comm.rank]
    wait_for(requests + [r for rank in others for r in sending(comm, sent[rank], rank)])
