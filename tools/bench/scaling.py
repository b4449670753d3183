"""Predicts the efficiency of 64 and 1,024 ranks, each with a block of one size.

    python -m tools.bench.scaling

One process follows the real plan as the middle rank of the grid. That measures its work, with what
it repeats of its neighbours', and counts its messages. A network's times are then added to those.
"""

import copy
import math
import os
import time
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import sureloop as sl
from sureloop.api.ranks.layout import Place

# Assumed, as of InfiniBand at 100 Gbit/s with one rank to a port.
_LATENCY_SECONDS, _BYTES_PER_SECOND = 2e-6, 12.5e9
_ROUNDS, _STEPS = 5, 48
_GRIDS = (8, 8), (32, 32)
_PROBLEMS = [
    ("examples.workloads", "jacobi2d", (2000, 2000)),
    ("examples.workloads", "jacobi2d", (500, 500)),
    ("examples.plain.fields", "poisson", (2000, 2000)),
    ("examples.plain.fields", "poisson", (500, 500)),
]


class _Done:
    def Wait(self) -> None:
        pass


@dataclass
class Tally:
    """A communicator whose other ranks always agree, and send ones."""

    size: int
    rank: int
    messages: int = field(default=0, init=False)
    sent_bytes: int = field(default=0, init=False)
    collectives: int = field(default=0, init=False)

    def Isend(self, cells: Any, rank: int) -> _Done:
        self.messages, self.sent_bytes = self.messages + 1, self.sent_bytes + cells.nbytes
        return _Done()

    def Irecv(self, cells: Any, rank: int) -> _Done:
        cells.view(np.float64)[...] = 1
        return _Done()

    def Iallreduce(self, *_: object) -> _Done:
        self.collectives += 1
        return _Done()

    def allreduce(self, value: Any, *_: object) -> Any:
        self.collectives += 2  # mpi4py reduces objects to one rank, and then broadcasts
        return value

    def allgather(self, value: Any) -> list[Any]:
        self.collectives += 2
        return [value]

    @property
    def network_seconds(self) -> float:
        """Nothing overlaps, and a collective takes a message for each level of a tree."""
        hops = self.messages + self.collectives * math.ceil(math.log2(self.size))
        return hops * _LATENCY_SECONDS + self.sent_bytes / _BYTES_PER_SECOND


def as_middle_rank(grid: tuple[int, ...]) -> tuple[sl.Ranks, Tally]:
    at = tuple(parts // 2 for parts in grid)
    comm = Tally(math.prod(grid), int(np.ravel_multi_index(at, grid)))
    ranks = sl.Ranks.__new__(sl.Ranks)
    ranks._place, ranks._spans_machines = Place(comm, grid, at), False
    return ranks, comm


def _arguments(name: str, grids: list[Any]) -> tuple[Any, ...]:
    return (grids[0], 0.0, _STEPS) if name == "poisson" else (_STEPS, *grids)


def _row(module: str, name: str, block: tuple[int, ...]) -> str:
    kernel = getattr(import_module(module), name)
    whole = list(np.random.default_rng(0).random((2, *block)))
    runs, tallies = [partial(kernel, *_arguments(name, whole))], []
    for grid in _GRIDS:
        ranks, tally = as_middle_rank(grid)
        split = [ranks.zeros(np.multiply(block, grid).tolist()) for _ in whole]
        for array, cells in zip(split, whole, strict=True):
            array.local[...] = cells
        runs.append(partial(ranks.compile(kernel), *_arguments(name, split)))
        runs[-1]()
        tallies.append(copy.copy(tally))
    alone, *own = np.min([list(map(_seconds, runs)) for _ in range(_ROUNDS)], axis=0)
    pairs = zip(own, tallies, strict=True)
    shares = " | ".join(f"{alone / (work + tally.network_seconds):.0%}" for work, tally in pairs)
    last = tallies[-1]
    counts = f"{last.messages} | {last.sent_bytes / 1e6:.1f} | {last.collectives}"
    return f"| {name}, {' × '.join(map(str, block))} | {1000 * alone:.0f} | {counts} | {shares} |"


def _seconds(run: Any) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main() -> None:
    os.environ["SURELOOP_THREADS"] = "1"
    print(
        f"| {_STEPS} steps on a block of | No ranks, ms | Messages | MB sent | Collectives", end=""
    )
    print(" | Predicted for 64 | For 1,024 |\n" + "|---" * 7 + "|")
    for problem in _PROBLEMS:
        print(_row(*problem), flush=True)


if __name__ == "__main__":
    main()
