"""Sends and receives contiguous cells of any size, without waiting."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

Cells: TypeAlias = np.ndarray[Any, Any]

MESSAGE_BYTES = 1 << 30  # a count has 32 bits before MPI 4


def sending(comm: Any, cells: Cells, rank: int) -> list[Any]:
    """MPI's requests, which keep the cells alive."""
    return [comm.Isend(part, rank) for part in _parts(np.ascontiguousarray(cells))]


def receiving(comm: Any, cells: Cells, rank: int) -> list[Any]:
    assert cells.flags.c_contiguous
    return [comm.Irecv(part, rank) for part in _parts(cells)]


def wait_for(requests: Iterable[Any]) -> None:
    for request in requests:
        request.Wait()


def as_bytes(cells: Cells) -> Cells:
    return cells.reshape(-1).view(np.uint8)


def _parts(cells: Cells) -> list[Cells]:
    """Messages between two ranks arrive in the order in which they were sent."""
    whole = as_bytes(cells)
    return [whole[at : at + MESSAGE_BYTES] for at in range(0, len(whole), MESSAGE_BYTES)]
