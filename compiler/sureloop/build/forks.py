"""Makes a fork wait until no other thread is in the compiler.

A child has only the thread that forked it. Any lock that another held, in isl, in Z3 or on a module
that it was importing, would be held there for ever.
"""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

# The compiler runs some of the user's Python, which may itself be waiting for the fork.
_PATIENCE_SECONDS = 120


class _Gate:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.inside: Counter[int] = Counter()  # by thread
        self.forks = 0

    def before_fork(self) -> None:
        self.changed.acquire()
        self.forks += 1
        own = {threading.get_ident()}
        self.changed.wait_for(lambda: self.inside.keys() <= own, _PATIENCE_SECONDS)

    def in_parent(self) -> None:
        self.forks -= 1
        self.changed.notify_all()
        self.changed.release()

    def in_child(self) -> None:
        own = threading.get_ident()
        self.changed, self.forks = threading.Condition(), 0
        self.inside = +Counter({own: self.inside[own]})


_gate = _Gate()
os.register_at_fork(
    before=_gate.before_fork, after_in_parent=_gate.in_parent, after_in_child=_gate.in_child
)


@contextmanager
def without_forks() -> Iterator[None]:
    """Any number of threads may be inside. One may be working for another, so none is kept out
    until all have left.
    """
    own = threading.get_ident()
    with _gate.changed:
        _gate.changed.wait_for(lambda: not _gate.forks or bool(_gate.inside))
        _gate.inside[own] += 1
    try:
        yield
    finally:
        with _gate.changed:
            _gate.inside -= Counter([own])
            _gate.changed.notify_all()
