"""An array on a GPU, with as much of NumPy's interface as a version's attempt uses."""

import math
import mmap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Protocol, Self

import numpy as np

from sureloop.errors import ContractError

Cells = np.ndarray[Any, Any]
Shape = tuple[int, ...]


class Library(Protocol):
    """See build/device_arrays.py."""

    def allocate(self, like: Any, shape: Shape, dtype: str, zeroed: bool) -> Any: ...
    def writable(self, array: Any) -> Any: ...
    def copy(self, array: Any) -> Any: ...
    def to_host(self, array: Any) -> Cells: ...
    def keeps_sharing(self, steps: Cells) -> bool: ...
    def window(self, array: Any, start: Shape, shape: Shape, steps: Cells) -> Any: ...


@dataclass(frozen=True, eq=False)
class GpuArray:
    """`owner` is its library's array. One that `is_new` is an output that nobody has seen yet."""

    owner: Any
    library: Library
    dtype: np.dtype[Any]
    shape: Shape
    is_contiguous: bool
    is_new: bool = False

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def flags(self) -> SimpleNamespace:
        return SimpleNamespace(c_contiguous=self.is_contiguous)

    @property
    def passed(self) -> Any:
        return self.library.writable(self.owner) if self.is_new else self.owner

    def stand_in(self) -> Cells:
        if self.is_contiguous:
            return stand_in(self.shape, self.dtype)
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)

    def new(self, shape: Shape, dtype: np.dtype[Any], zeroed: bool = False) -> "GpuArray":
        made = self.library.allocate(self.owner, shape, dtype.name, zeroed)
        if made is None:
            problem = f"there is no known way to make a {type(self.owner).__name__} for a result"
            raise ContractError(f"{problem}; write into an argument instead")
        return GpuArray(made, self.library, dtype, shape, is_contiguous=True, is_new=True)

    def on_host(self) -> Cells:
        return self.library.to_host(self.owner)

    def copy(self) -> Self:
        return replace(self, owner=self.library.copy(self.owner))

    def __setitem__(self, place: Any, other: Self) -> None:
        self.owner[place] = other.owner

    def reshape(self, lengths: Sequence[int]) -> Self:
        shape = tuple(map(int, lengths))
        return replace(self, owner=self.owner.reshape(shape), shape=shape)

    def ravel(self) -> Self:
        return replace(self, owner=self.owner.ravel(), shape=(self.size,))

    def window(self, numbers: Cells, rank: int, is_shared: bool) -> Self:
        """A copy will do, unless the caller can also reach the cells in another way."""
        start, lengths, rest = np.split(numbers, [self.ndim, self.ndim + rank])
        steps, shape = rest[: rank * self.ndim].reshape(rank, self.ndim), tuple(lengths.tolist())
        if 0 in shape:
            return replace(self, owner=self.new(shape, self.dtype).owner, shape=shape)
        if is_shared and not self.library.keeps_sharing(steps[lengths > 1]):
            problem = f"the kernel has run, but no {type(self.owner).__name__} can be its result"
            raise ContractError(f"{problem}, which is a view of another array; return a copy")
        owner = self.library.window(self.owner, tuple(start.tolist()), shape, steps)
        return replace(self, owner=owner, shape=shape)

    def trimmed(self, numbers: Cells) -> Self:
        """The copy frees the spare room."""
        if (shape := tuple(numbers[: self.ndim].tolist())) == self.shape:
            return self
        return replace(self, owner=self.owner[tuple(map(slice, shape))], shape=shape).copy()


def stand_in(shape: Shape, dtype: np.dtype[Any]) -> Cells:
    """Contiguous zeros. They are read-only, and so take no memory however many they are."""
    pages = mmap.mmap(-1, math.prod(shape) * dtype.itemsize or 1, mmap.MAP_PRIVATE, mmap.PROT_READ)
    return np.ndarray(shape, dtype, pages)


def replacing(value: Any, change: Callable[[GpuArray], Any]) -> Any:
    """In tuples and lists too."""
    if isinstance(value, tuple | list) and gpu_arrays_in(value):
        make = getattr(type(value), "_make", type(value))
        return make(replacing(item, change) for item in value)
    return change(value) if isinstance(value, GpuArray) else value


def gpu_arrays_in(value: Any) -> list[GpuArray]:
    if isinstance(value, tuple | list):
        return [array for item in value for array in gpu_arrays_in(item)]
    return [value] if isinstance(value, GpuArray) else []
