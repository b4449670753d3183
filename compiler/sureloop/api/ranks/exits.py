"""Ends the job when a rank stops while others need it. MPI alone would leave them waiting.

An exception that nothing catches aborts the job. A rank that exits in any other way joins one last
`census` of each of its communicators, and aborts unless all the others are exiting too.
"""

import atexit
import sys
import time
from functools import cache
from typing import Any, NamedTuple

import numpy as np

# On an abort, the launcher drops the output that it has not passed on, and MPI cannot wait for it.
_SECONDS_FOR_OUTPUT = 1

_communicators: list[Any] = []


class Census(NamedTuple):
    """How many ranks have an error, and how many are exiting."""

    failed: int
    exiting: int


def census(comm: Any, has_failed: bool) -> Census:
    counts = np.array([has_failed, False], np.int64)
    _summing(comm, counts).Wait()
    return Census(*counts.tolist())


def watch(comm: Any) -> None:
    if comm.size > 1:
        _install_hooks()
        _communicators.append(comm)


def _summing(comm: Any, counts: np.ndarray[Any, Any]) -> Any:
    """Never MPI's blocking sum, which would not match the one that an exiting rank starts."""
    from mpi4py import MPI

    return comm.Iallreduce(MPI.IN_PLACE, counts)


@cache
def _install_hooks() -> None:
    from mpi4py import MPI

    report = sys.excepthook

    def on_exception(*details: Any) -> None:
        try:
            report(*details)
        finally:
            if not MPI.Is_finalized():
                abort(f"stopped on {details[0].__name__}")

    sys.excepthook = on_exception
    atexit.register(_leave)
    # `MPI.Finalize()` deletes this attribute before it does anything else.
    MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: _leave()), None)
    if runner := sys.modules.get("mpi4py.run"):
        # `python -m mpi4py` aborts on `sys.exit(1)`, but only after `_leave`, which must not wait.
        set_abort_status = runner.set_abort_status

        def on_status(status: object) -> None:
            set_abort_status(status)
            if getattr(status, "code", status):
                _communicators.clear()

        vars(runner)["set_abort_status"] = on_status


def _leave() -> None:
    from mpi4py import MPI

    counts = [(comm, np.array([False, True], np.int64)) for comm in _communicators]
    _communicators.clear()
    requests = [_summing(comm, own) for comm, own in counts]
    for _ in requests:
        comm, own = counts[MPI.Request.Waitany(requests)]
        if Census(*own).exiting < comm.size:
            abort("exited while another was in a call that needs it")


def abort(event: str) -> None:
    from mpi4py import MPI

    sys.stdout.flush()
    message = f"sureloop: rank {MPI.COMM_WORLD.rank} {event}, so the job ends\n"
    print(message, end="", file=sys.stderr, flush=True)
    time.sleep(_SECONDS_FOR_OUTPUT)
    MPI.COMM_WORLD.Abort(1)
