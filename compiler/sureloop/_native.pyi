"""The call path: reads arguments, checks the contract and runs a compiled kernel."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

# (name, role, dtype, rank, is_index), then optionally a scalar's default.
# role is "scalar", "in", "out", "inout", or "partial out" for an output that is allocated as zeros.
# dtype is NumPy's name, such as "float64", "bool" or "bfloat16"; Python's int and float are "int64"
# and "float64", and an index array's is ignored.
_Parameter: TypeAlias = tuple[str, str, str, int, bool] | tuple[str, str, str, int, bool, object]
# The parameters in order, and the names of the sizes that may be passed by keyword.
_Signature: TypeAlias = tuple[Sequence[_Parameter], Sequence[str]]
# For each array parameter: its index width (32, 64, or 0 for other elements), and the axis whose
# stride is 1, if any.
_Variant: TypeAlias = tuple[tuple[int, int | None], ...]

class _ArrayLibrary(Protocol):
    has_streams: bool

    def stream(self, device: int) -> int: ...
    def allocate(self, like: Any, shape: tuple[int, ...], dtype: str, zeroed: bool) -> Any: ...
    def current(self, device: int) -> AbstractContextManager[object]: ...
    def adapted(self, array: Any) -> object: ...

# (access, holder, key, test, expected, slot). language/watch.py describes the words. A value is
# kept in its slot, unless that is -1, and a later step names it by that number.
_Step: TypeAlias = tuple[str, object, object, str, object, int]

class Watch:
    """Tests whether what a kernel reads from outside is still what it was compiled for."""

    def __init__(
        self, steps: Sequence[_Step], hidden_count: int, on_overlap: Callable[[int], None]
    ) -> None:
        """The first slots hold the hidden arguments.

        `on_overlap` gets the number, among the tests of cells, of a table that a call would write.
        """

    def __call__(self, /, *arguments: Any) -> tuple[Any, ...] | None:
        """The hidden arguments, or None if a test fails.

        It takes the arguments that its steps read, and then the arrays that the call writes.
        """

class Matcher:
    """The tests by which a call fits a version of a kernel that has no signature."""

    def __init__(
        self,
        tests: Sequence[tuple[str, object, int]],
        gaps: Sequence[Sequence[tuple[str, int]]],
        short_axes: Sequence[tuple[int, int]],
        large_call: int,
        passed: Sequence[int],
        sizes: Sequence[tuple[str, int]],
        returned: int,
        /,
    ) -> None:
        """Each argument has a test: its kind, its dtype, type or value, and its rank.

        The lengths and the integers are numbered in order. A gap is a formula of those, in postfix,
        that must not be negative. A call of `large_call` cells must have none of `short_axes`
        within its limit. `passed` and `sizes` pick the arguments and keywords for the version, and
        `returned` is the argument that is its result, or -1.
        """

class Dispatcher:
    """A callable kernel. A subclass that defines `__call__` makes its every call slower."""

    def _route(
        self,
        versions: tuple[tuple[Matcher, Watch, Dispatcher, object], ...],
        otherwise: Callable[..., Any],
    ) -> None:
        """A call then goes to the first version that surely fits, or else to `otherwise`."""

    @overload
    def __init__(self, select: Callable[[int], tuple[Watch, Dispatcher]]) -> None:
        """Passes each call on, with the watch's hidden arguments, for as long as the watch holds.

        Then it calls `select` again, with how often the same call has done so already.
        """

    @overload
    def __init__(
        self,
        name: str,
        signature: _Signature | Callable[[], _Signature],
        load: Callable[..., str | os.PathLike[str] | int],
        library_of: Callable[[type], _ArrayLibrary] | None = None,
    ) -> None:
        """A callable `signature` is called on first use.

        `load` returns a shared object that defines `sureloop_kernel`, or such a kernel's address.
        It is called on the first use of each variant, after dtypes and ranks are checked. Threads
        that race to a first use may each call it.

        With `library_of`, the arrays must be on one CUDA device, and `load` is given its number
        after the variant, if there is an array.
        """

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

_Key: TypeAlias = Sequence[tuple[int, float]]

class Heap:
    """That of runtime_cc's heap.h, with its index. It trusts each reference that it is given.

    A key has the place and the value of each of its words.
    """

    address: int

    @staticmethod
    def at(address: int) -> Heap: ...
    def pinned(self, stride: int, references: int, lengths: bytes, are_containers: bool) -> bytes:
        """Makes an object or a container for each int64, and never collects them."""

    def index_items(self, container: int, model: _Key) -> None: ...
    def object(self, stride: int, references: int) -> int: ...
    def container(self, stride: int, references: int) -> int: ...
    def cells(self, size: int) -> int: ...
    def reserve(self, container: int, more: int) -> bool: ...
    def reserve_front(self, deque: int) -> bool: ...
    def find(self, container: int, key: _Key) -> int: ...
    def add(self, container: int, key: _Key) -> int: ...
    def erase(self, container: int, key: _Key) -> int: ...
    def clear(self, container: int) -> None: ...
    def compact(self, container: int) -> bool: ...

class FrozenTensor:
    """Indices on a device, which calls check without a scan. Nobody else may hold `tensor`."""

    def __init__(self, tensor: Any, least: int, most: int, never_decreases: bool) -> None: ...
    def __len__(self) -> int: ...

def _as_array(name: str, tensor: object) -> NDArray[Any]:
    """An array over a DLPack tensor's cells, after the checks that a call makes of a tensor.

    It is read-only if the tensor is immutable. A call that writes it tells the tensor's library.
    """

def _layout_on_gpu(
    name: str, tensor: object, library_of: Callable[[type], _ArrayLibrary]
) -> tuple[np.dtype[Any], tuple[int, ...], bool] | None:
    """Its dtype, its shape and whether it is C-contiguous, or None unless it is on a GPU."""

def _place_on_gpu(capsule: object, device: int) -> object:
    """Makes a versioned DLPack capsule say that its memory is on that GPU, and returns it."""

def _require_plain_class(name: str, value: object) -> None:
    """Refuses a subclass of ndarray, tuple, list or a number that computes in its own way."""

def _record_write(array: NDArray[Any]) -> None:
    """Tells the library of the tensor behind an array from `_as_array`, if any, of a write."""

_Function = TypeVar("_Function", bound=Callable[..., Any])

def _untraced(function: _Function, /) -> _Function:
    """The function or method, which torch.compile neither traces nor looks into."""

def host_instruction_set() -> Literal["sse2", "avx2", "avx512", "neon"]:
    """The best instruction set that this processor runs."""

def thread_count() -> int:
    """How many threads a parallel loop may use."""

def _set_thread_count(count: int) -> None:
    """Overrides SURELOOP_THREADS; 0 removes the override."""

def _freeze_indices(values: NDArray[Any]) -> NDArray[Any]:
    """An immutable copy of a 1-d int32 or int64 array, which calls check without a scan."""
