"""Keeps the ranks in step, so that one rank's error never leaves the others waiting."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sureloop.api.ranks.exits import abort, census
from sureloop.errors import ContractError


@contextmanager
def together(comm: Any) -> Iterator[None]:
    """If the body raises on any rank, it raises on all. It must not itself wait for another.

    Each call that waits for other ranks starts with this, which finds those that have exited.
    """
    error = None
    try:
        yield
    except Exception as caught:
        error = caught
    counts = census(comm, error is not None)
    if counts.exiting:
        raise RuntimeError("another rank has exited, and every rank must make this call")
    if counts.failed:
        rank, first = next(pair for pair in enumerate(comm.allgather(error)) if pair[1])
        first.add_note(f"raised on rank {rank}")
        raise error or first


@contextmanager
def unlikely_to_fail(comm: Any) -> Iterator[None]:
    """For what has no guard, and so fails only as the machine does. An error ends the job."""
    try:
        yield
    except Exception as error:
        if comm.size > 1:
            traceback.print_exc()
            abort(f"stopped on {type(error).__name__}")
        raise


def require_alike(comm: Any, name: str, values: dict[str, object]) -> None:
    first, *others = comm.allgather(values)
    for rank, theirs in enumerate(others, 1):
        for what in first | theirs:
            if first.get(what) != theirs.get(what):
                raise ContractError(f"{name}: ranks 0 and {rank} differ in {what}")
