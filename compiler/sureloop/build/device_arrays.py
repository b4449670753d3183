"""What DLPack does not say of a GPU array's library: its stream, and how it makes arrays.

A library is imported only once one of its arrays has been seen.
"""

import functools
from importlib import import_module
from typing import Any


class ArrayLibrary:
    """Any library of the array API standard. Its streams are unknown, so calls wait for the GPU."""

    has_streams = False

    def stream(self, device: int) -> int:
        """Where the work is queued. 0 is CUDA's default stream."""
        return 0

    def allocate(self, like: Any, shape: tuple[int, ...], dtype: str, zeroed: bool) -> Any:
        """A new array beside `like`, or None if the library offers no way to make one."""
        if not hasattr(like, "__array_namespace__"):
            return None
        names = like.__array_namespace__()
        make = names.zeros if zeroed else names.empty
        return make(shape, dtype=getattr(names, dtype), device=like.device)

    def copy(self, array: Any) -> Any:
        return array.__array_namespace__().asarray(array, copy=True)


class _Torch(ArrayLibrary):
    has_streams = True

    def __init__(self) -> None:
        self._torch = import_module("torch")

    def stream(self, device: int) -> int:
        return int(self._torch.cuda.current_stream(device).cuda_stream)

    def allocate(self, like: Any, shape: tuple[int, ...], dtype: str, zeroed: bool) -> Any:
        make = like.new_zeros if zeroed else like.new_empty
        return make(shape, dtype=getattr(self._torch, dtype))

    def copy(self, array: Any) -> Any:
        return array.clone()


class _CuPy(ArrayLibrary):
    has_streams = True

    def __init__(self) -> None:
        self._cupy = import_module("cupy")

    def stream(self, device: int) -> int:
        return int(self._cupy.cuda.get_current_stream(device).ptr)

    def allocate(self, like: Any, shape: tuple[int, ...], dtype: str, zeroed: bool) -> Any:
        with like.device:
            return (self._cupy.zeros if zeroed else self._cupy.empty)(shape, dtype)

    def copy(self, array: Any) -> Any:
        with array.device:
            return array.copy()


class _Jax(ArrayLibrary):
    def allocate(self, like: Any, shape: tuple[int, ...], dtype: str, zeroed: bool) -> Any:
        array = super().allocate(like, shape, dtype, zeroed)
        # JAX may answer with a constant that it keeps, where it has nothing to broadcast.
        return array if shape else self.copy(array)


_KNOWN = {"torch": _Torch, "cupy": _CuPy, "jax": _Jax, "jaxlib": _Jax}


def library_of(array_type: type) -> ArrayLibrary:
    """The same object for all the types of one library."""
    packages = (base.__module__.partition(".")[0] for base in array_type.__mro__)
    return _instance(next((_KNOWN[name] for name in packages if name in _KNOWN), ArrayLibrary))


@functools.cache
def _instance(library: type[ArrayLibrary]) -> ArrayLibrary:
    return library()
