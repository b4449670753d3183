"""Caches each kernel's ledger and code, so that a rebuild redoes only what was edited."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from sureloop.api.kernel import Kernel
from sureloop.build import cache
from sureloop.check.ledger import Ledger

_T = TypeVar("_T")
_FILE = "result.pickle"


@dataclass(frozen=True)
class Results:
    """For the kernels of these files. A snapshot's digest has their names, but not their paths."""

    files: Sequence[Path]

    def ledger(self, kernel: Kernel, check: Callable[[], Ledger]) -> Ledger:
        """One that fails is not kept: a solver that ran out of time may decide the next time."""
        key = self._key(kernel, "ledger")
        if found := cache.lookup(key):
            kept: Ledger = pickle.loads((found / _FILE).read_bytes())
            return kept
        ledger = check()
        return _fetched(key, lambda: ledger) if ledger.ok else ledger

    def of(self, kernel: Kernel, options: object, make: Callable[[], _T]) -> _T:
        """`options` has all else that the result depends on."""
        return _fetched(self._key(kernel, options), make)

    def _key(self, kernel: Kernel, options: object) -> str:
        return repr((kernel._snapshot.digest, kernel._steps, options, self._surroundings))

    @cached_property
    def _surroundings(self) -> object:
        from importlib.metadata import version  # which is slow to import

        libraries = [version(name) for name in ("islpy", "numpy", "z3-solver")]
        return cache.installation_digest(), libraries, Path.cwd(), self.files


def _fetched(key: str, make: Callable[[], _T]) -> _T:
    folder = cache.fetch(key, lambda fresh: (fresh / _FILE).write_bytes(pickle.dumps(make())))
    result: _T = pickle.loads((folder / _FILE).read_bytes())
    return result
