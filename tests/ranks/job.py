"""What each rank runs: `job.py GRID PART...`."""

import math
import os
import sys
import tracemalloc

import numpy as np
import pytest
from mpi4py import MPI

import sureloop as sl
from examples.workloads import jacobi2d
from sureloop.api.ranks import halos as exchanges
from sureloop.api.ranks import messages, phase_runs, program
from tests.ranks import random_stencils
from tests.ranks.comparing import assert_same_bits, assert_same_values, in_one_process, on_ranks
from tests.ranks.stencils import CALLS, SUMS, sandpile

GRID = tuple(map(int, sys.argv[1].split("x")))
ranks = sl.Ranks(grid=GRID)


def call(name):
    kernel, *arguments = CALLS[name]
    for steps, overlap in (None, False), (1, True), (3, True), (100, False):
        split = ranks.compile(kernel, steps_per_exchange=steps, overlap=overlap)
        assert_same_bits(ranks, len(GRID), split, kernel, arguments)


def sums(name):
    kernel, *arguments = SUMS[name]
    one = sl.Ranks(MPI.COMM_SELF)
    alone = [getattr(v, "local", v) for v in on_ranks(one, 1, one.compile(kernel), arguments)]
    for ours, numpy in zip(alone, in_one_process(kernel.__wrapped__, arguments), strict=True):
        np.testing.assert_allclose(ours, numpy, 1e-5 if np.result_type(numpy) == "f4" else 1e-9)
    for split in (ranks.compile(kernel, overlap=overlap) for overlap in (None, True)):
        assert_same_values(on_ranks(ranks, len(GRID), split, arguments), alone)


@sl.kernel
def _total_and_top(u):
    return u.sum(), u.max()


def hard_sums():
    split, rng = ranks.compile(_total_and_top), np.random.default_rng(0)
    wide = rng.standard_normal(300_000) * 2.0 ** rng.integers(-20, 20, 300_000)
    for terms in (wide, wide * 2.0**990, wide * 2.0**-1050, [1e16, 1.0, -1e16], [5e-324] * 3):
        assert split(ranks.scatter(np.array(terms))) == (math.fsum(terms), max(terms))
    for terms, expected in [
        ([1e308, 1e308, -1e308], "1e+308 1e+308"),
        ([1e308, 1e308], "inf 1e+308"),
        ([-1e308, -1e308, math.inf], "inf inf"),
        ([-math.inf, 1, math.inf], "nan inf"),
        ([1, 2, math.nan], "nan nan"),
        ([-0.0, 0.0, -0.0], "0.0 0.0"),
        ([-1, -0.0], "-1.0 -0.0"),
    ]:
        assert "{} {}".format(*split(ranks.scatter(np.array(terms)))) == expected
    assert split(ranks.scatter(np.array([2**62, -(2**63), 2**62 + 1]))) == (1, 2**62 + 1)
    with pytest.raises(OverflowError, match="job.py"):
        split(ranks.scatter(np.array([2**62] * 2)))


def random():
    count = 60 if os.environ.get("SURELOOP_TEST_FULL") == "1" else 8
    first = 1000 * int("".join(map(str, GRID)))
    random_stencils.compare(ranks, len(GRID), range(first, first + count))


def gathering():
    whole = np.arange(35, dtype=np.int16).reshape(7, 5).T
    split = ranks.scatter(whole if ranks.rank == 1 else None, root=1)
    assert (split.local == whole[split.region]).all()
    gathered = split.gather()
    assert (gathered == whole).all() if ranks.rank == 0 else gathered is None


def long_messages():
    """As under MPI 3.1, but with counts that end at 100."""

    def limited(name):
        def method(self, cells, rank):
            assert cells.size <= 100
            return getattr(MPI.Intracomm, name)(self, cells, rank)

        return method

    methods = {name: limited(name) for name in ("Send", "Recv", "Isend", "Irecv")}
    narrow = sl.Ranks(type("Narrow", (MPI.Intracomm,), methods)(MPI.COMM_WORLD), grid=GRID)
    kernel, *arguments = CALLS["jacobi2d"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(messages, "MESSAGE_BYTES", 100)
        assert_same_bits(narrow, len(GRID), narrow.compile(kernel), kernel, arguments)
    with pytest.raises(AssertionError):
        messages.sending(narrow._place.comm, np.zeros(13), 0)


def halos():
    """Jacobi's two sweeps a step reach two rows, so four steps need eight."""
    rows = []

    def noting(comm, arrays, may_change):
        rows.append([halo.wanted[0][0].stop - 50 for _, halo in arrays])
        return exchanges.Exchange(comm, arrays, may_change)

    a, b = (ranks.zeros((50 * ranks.size, 8)) for _ in "ab")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(phase_runs, "Exchange", noting)
        ranks.compile(jacobi2d, steps_per_exchange=4)(9, a, b)
    assert list(map(sorted, rows)) == [[7, 8], [7, 8], [1, 2]]


def overlap():
    """Before a rank waits for its halo, it has done the rows that need none."""
    finish, seen = exchanges.Exchange.finish, []
    a, b = ranks.scatter(np.ones((50 * ranks.size, 8))), ranks.zeros((50 * ranks.size, 8))

    def noting(exchange):
        seen.append(b.local[25, 4])
        return finish(exchange)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exchanges.Exchange, "finish", noting)
        for overlaps in False, True:
            b.local[...] = 0
            ranks.compile(jacobi2d, overlap=overlaps)(1, a, b)
    assert seen == [0, 1]


def own_loops():
    """A rank's time loop has no limits but the kernel's, so it gets the same tiles."""
    grids = [ranks.zeros((90, 90)) for _ in "ab"]
    ranks.compile(jacobi2d)(1, *grids)
    splitting = dict.fromkeys("ab", grids[0]._layout.axes)
    code = program.program_of(jacobi2d._snapshot, ((0, None),) * 2, splitting).code
    ((own, _),) = code.values()
    assert not {"low", "high", "first"} & {size.name for size in own.sizes}


def apart():
    """No two ranks share a network namespace, and they know that they are on several machines."""
    spaces = MPI.COMM_WORLD.allgather(os.readlink("/proc/self/ns/net"))
    assert len(set(spaces)) == ranks.size and ranks._spans_machines


def memory():
    split, shape = ranks.compile(jacobi2d), (40_000, 16)
    split(1, ranks.zeros(shape), ranks.zeros(shape))
    tracemalloc.start()
    split(40, ranks.zeros(shape), ranks.zeros(shape))
    assert tracemalloc.get_traced_memory()[1] < 1.1 * 2 * 8 * np.prod(shape) / ranks.size


def errors():
    """Each is raised on every rank, and the job goes on."""
    kind, grains = (ranks.zeros(40, np.int32) for _ in "ab")
    split, rate = ranks.compile(sandpile), np.array([4], np.int32)
    is_last = ranks.rank == ranks.size - 1
    with pytest.raises(sl.ContractError, match=f"ranks 0 and {ranks.size - 1} differ in steps"):
        split(3 + is_last, kind, rate, grains)
    with pytest.raises(sl.ContractError, match="differ in rate"):
        split(3, kind, rate + is_last, grains)
    kind.local[-2] = is_last
    with pytest.raises(sl.ContractError, match="kind has values"):
        split(3, kind, rate, grains)
    kind.local[-2], grains.local[-2] = 0, 2**30 * is_last
    with pytest.raises(sl.GuardError, match="stencils.py"):
        split(3, kind, rate, grains)
    grains.local[len(grains.local) // 2] = 2**30 * is_last
    with pytest.raises(sl.GuardError, match="stencils.py"):
        ranks.compile(sandpile, overlap=True)(3, kind, rate, grains)


for part in sys.argv[2:]:
    call(part) if part in CALLS else sums(part) if part in SUMS else globals()[part]()
    print(f"passed {part}\n", end="", flush=True)
