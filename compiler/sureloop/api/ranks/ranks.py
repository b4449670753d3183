"""`sl.Ranks`. Only a call imports the compiler, and only this class imports mpi4py."""

from collections.abc import Callable, Sequence
from math import prod
from operator import index
from typing import Any

import numpy as np

from sureloop.api.kernel import Kernel
from sureloop.api.ranks.agreement import require_alike, together
from sureloop.api.ranks.arrays import SplitArray
from sureloop.api.ranks.exits import watch
from sureloop.api.ranks.layout import Layout, Place, slices
from sureloop.api.ranks.messages import receiving, sending, wait_for
from sureloop.build.toolchain import CUDA_INSTRUCTION_SETS
from sureloop.capture.forms import array_like


class Ranks:
    """The processes of an MPI communicator, as a grid. Every rank must make the same calls.

    By default they are all of the job's, in one line.
    """

    def __init__(self, comm: Any = None, *, grid: Sequence[int] | None = None) -> None:
        try:
            from mpi4py import MPI
        except ModuleNotFoundError:
            raise ImportError("sl.Ranks needs mpi4py, from sureloop's `mpi` extra") from None
        comm = MPI.COMM_WORLD if comm is None else comm
        counts = (comm.size,) if grid is None else tuple(map(index, grid))
        if not counts or min(counts) < 1 or prod(counts) != comm.size:
            raise ValueError(f"the grid {counts} does not have the job's {comm.size} ranks")
        at = tuple(map(int, np.unravel_index(comm.rank, counts)))
        self._place = Place(comm.Dup(), counts, at)  # so that no message meets one of the user's
        watch(self._place.comm)
        require_alike(self._place.comm, "Ranks", {"the grid": counts})
        local = self._place.comm.Split_type(MPI.COMM_TYPE_SHARED)
        self._spans_machines = bool(local.size < comm.size)
        local.Free()

    @property
    def rank(self) -> int:
        return int(self._place.comm.rank)

    @property
    def size(self) -> int:
        return int(self._place.comm.size)

    def zeros(
        self, shape: int | Sequence[int], dtype: Any = float, *, axes: Sequence[int] | None = None
    ) -> SplitArray:
        """`axes` has the axis that each dimension of the grid splits; by default the first."""
        lengths = tuple(map(index, shape if isinstance(shape, Sequence) else [shape]))
        grid = self._place.grid
        split = tuple(range(len(grid)) if axes is None else map(index, axes))
        if min(lengths, default=0) < 0 or np.dtype(dtype).hasobject:
            raise ValueError(f"no array of numbers has shape {lengths} and dtype {np.dtype(dtype)}")
        if not len(grid) == len(split) == len(set(split) & set(range(len(lengths)))):
            raise ValueError(f"the grid {grid} cannot split the axes {split} of shape {lengths}")
        return SplitArray(self._place, Layout(lengths, split, grid), np.dtype(dtype))

    def scatter(
        self, whole: Any, root: int = 0, *, axes: Sequence[int] | None = None
    ) -> SplitArray:
        """Splits an array that one rank has. The others may pass None."""
        comm, form = self._place.comm, None
        with together(comm):
            if self._place.is_root(root):
                whole = array_like("the array to scatter", whole)
                form = whole.shape, whole.dtype
        form = comm.bcast(form, root)
        with together(comm):
            split = self.zeros(*form, axes=axes)
        block = np.empty_like(split.local, order="C")
        if comm.rank != root:
            wait_for(receiving(comm, block, root))
        for rank, at in enumerate(np.ndindex(self._place.grid) if comm.rank == root else ()):
            part = whole[slices(split._layout.owned(at))]
            if rank == root:
                block = part
            else:
                wait_for(sending(comm, part, rank))
        split.local[...] = block
        return split

    def compile(
        self, kernel: Kernel, *, steps_per_exchange: int | None = None, overlap: bool | None = None
    ) -> Callable[..., Any]:
        """A callable that takes split arrays in place of the kernel's. It is built on first use."""
        from sureloop.api.ranks.calls import Caller
        from sureloop.api.ranks.phase_runs import Pace
        from sureloop.api.ranks.unannotated import with_inferred_types

        if not isinstance(kernel, Kernel):
            raise TypeError(f"compile takes a kernel, not {kernel!r}")
        if kernel._steps or kernel._instruction_set in CUDA_INSTRUCTION_SETS:
            raise ValueError("ranks run a kernel on the CPU, under the automatic schedule")
        if steps_per_exchange is not None and index(steps_per_exchange) < 1:
            raise ValueError(f"steps_per_exchange is at least 1, not {steps_per_exchange}")
        overlaps = self._spans_machines if overlap is None else bool(overlap)
        caller = Caller(self._place, Pace(steps_per_exchange, overlaps), {})
        if not kernel._definition.is_declared:
            return with_inferred_types(kernel, caller)
        return lambda *positional, **keywords: caller.call(kernel._snapshot, positional, keywords)
