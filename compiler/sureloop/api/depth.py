"""Room for the passes to recurse: each temporary's scope lies inside that of the one before."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sureloop.build.forks import without_forks
from sureloop.capture.snapshot import Snapshot
from sureloop.frontend.limits import too_deep

_FRAMES = 4000
_lock = threading.Lock()


def _widen(frames: int) -> None:
    with _lock:
        sys.setrecursionlimit(sys.getrecursionlimit() + frames)


@contextmanager
def deeper() -> Iterator[None]:
    with without_forks():
        _widen(_FRAMES)
        try:
            yield
        finally:
            _widen(-_FRAMES)


@contextmanager
def within_depth(kernel: Snapshot) -> Iterator[None]:
    """Refuses the kernel if even that is not enough."""
    try:
        with deeper():
            yield
    except RecursionError:
        raise too_deep(kernel) from None
