"""What DLPack does not say of a GPU array's library: its stream, and how it makes arrays.

A library is imported only once one of its arrays has been seen.
"""

import functools
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

import numpy as np

Shape = tuple[int, ...]
Cells = np.ndarray[Any, Any]


class ArrayLibrary:
    """Any library of the array API standard. Its streams are unknown, so calls wait for the GPU."""

    has_streams = False

    def stream(self, device: int) -> int:
        """Where the work is queued. 0 is CUDA's default stream."""
        return 0

    def allocate(self, like: Any, shape: Shape, dtype: str, zeroed: bool) -> Any:
        """A new array beside `like`, or None if the library offers no way to make one."""
        if not hasattr(like, "__array_namespace__"):
            return None
        names = like.__array_namespace__()
        make = names.zeros if zeroed else names.empty
        return make(shape, dtype=getattr(names, dtype), device=like.device)

    def copy(self, array: Any) -> Any:
        return array.__array_namespace__().asarray(array, copy=True)

    def current(self, device: int) -> AbstractContextManager[object]:
        """What must hold while an array on that GPU is exported."""
        return nullcontext()

    def adapted(self, array: Any) -> object:
        """For an array that has only `__cuda_array_interface__`."""
        from sureloop.build.array_interface import Interfaced

        return Interfaced(array)

    def writable(self, array: Any) -> Any:
        """For an array that `allocate` has just made."""
        return array

    def to_host(self, array: Any) -> Cells:
        return np.from_dlpack(array, device="cpu")

    def keeps_sharing(self, steps: Cells) -> bool:
        """Whether a write to such a window is a write to its array, as it is in NumPy."""
        return False

    def window(self, array: Any, start: Shape, shape: Shape, steps: Cells) -> Any:
        """Each of its axes has a row of `steps`, with one for each axis of the array.

        The standard has no strided views, so this is a copy.
        """
        names, places = array.__array_namespace__(), np.indices(shape)
        indices = (
            first + np.tensordot(own, places, 1) for first, own in zip(start, steps.T, strict=True)
        )
        found = array[tuple(names.asarray(each, device=array.device) for each in indices)]
        return names.broadcast_to(found, shape)


class _Torch(ArrayLibrary):
    has_streams = True

    def __init__(self) -> None:
        self._torch = import_module("torch")

    def stream(self, device: int) -> int:
        return int(self._torch.cuda.current_stream(device).cuda_stream)

    def allocate(self, like: Any, shape: Shape, dtype: str, zeroed: bool) -> Any:
        make = like.new_zeros if zeroed else like.new_empty
        return make(shape, dtype=getattr(self._torch, dtype))

    def copy(self, array: Any) -> Any:
        return array.clone()

    def current(self, device: int) -> Any:
        return self._torch.cuda.device(device)

    def keeps_sharing(self, steps: Cells) -> bool:
        return bool((steps >= 0).all())

    def to_host(self, array: Any) -> Cells:
        cells = array.reshape(-1).view(self._torch.uint8).cpu().numpy()
        return np.asarray(cells).view(str(array.dtype).removeprefix("torch.")).reshape(array.shape)

    def window(self, array: Any, start: Shape, shape: Shape, steps: Cells) -> Any:
        """PyTorch has no negative strides, so a view that goes backwards is a copy."""
        own = np.array(array.stride(), np.int64)
        strides = steps @ own
        back = [axis for axis, length in enumerate(shape) if strides[axis] < 0 and length > 1]
        offset = np.dot(start, own) + sum(strides[axis] * (shape[axis] - 1) for axis in back)
        view = array.as_strided(shape, abs(strides).tolist(), array.storage_offset() + int(offset))
        return view.flip(back) if back else view


class _CuPy(ArrayLibrary):
    has_streams = True

    def __init__(self) -> None:
        self._cupy = import_module("cupy")

    def stream(self, device: int) -> int:
        return int(self._cupy.cuda.get_current_stream(device).ptr)

    def allocate(self, like: Any, shape: Shape, dtype: str, zeroed: bool) -> Any:
        with like.device:
            return (self._cupy.zeros if zeroed else self._cupy.empty)(shape, dtype)

    def copy(self, array: Any) -> Any:
        with array.device:
            return array.copy()

    def to_host(self, array: Any) -> Cells:
        return np.asarray(array.get())

    def keeps_sharing(self, steps: Cells) -> bool:
        return True

    def window(self, array: Any, start: Shape, shape: Shape, steps: Cells) -> Any:
        corner = array[(*(slice(index, None) for index in start), ...)]
        strides = tuple((steps @ np.array(array.strides, np.int64)).tolist())
        return self._cupy.ndarray(shape, array.dtype, corner.data, strides)


class _Numba(ArrayLibrary):
    def __init__(self) -> None:
        self._cuda = import_module("numba.cuda")

    def allocate(self, like: Any, shape: Shape, dtype: str, zeroed: bool) -> Any:
        if zeroed:
            return self._cuda.to_device(np.zeros(shape, dtype))
        return self._cuda.device_array(shape, np.dtype(dtype))

    def copy(self, array: Any) -> Any:
        return self._cuda.to_device(self.to_host(array))

    def to_host(self, array: Any) -> Cells:
        return np.asarray(array.copy_to_host())

    def window(self, array: Any, start: Shape, shape: Shape, steps: Cells) -> Any:
        found = super().window(self.to_host(array), start, shape, steps)
        return self._cuda.to_device(np.array(found))


class _Jax(ArrayLibrary):
    def allocate(self, like: Any, shape: Shape, dtype: str, zeroed: bool) -> Any:
        array = super().allocate(like, shape, dtype, zeroed)
        # JAX may answer with a constant that it keeps, where it has nothing to broadcast.
        return array if shape else self.copy(array)

    def writable(self, array: Any) -> Any:
        return _Unseen(array)

    def keeps_sharing(self, steps: Cells) -> bool:
        """Nothing writes to its arrays."""
        return True

    def to_host(self, array: Any) -> Cells:
        return np.asarray(array)


class _Unseen:
    """An immutable library's new array, which may be filled before anyone else has it."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack_device__(self) -> object:
        return self._array.__dlpack_device__()

    def __dlpack__(self, stream: int | None = None) -> object:
        return self._array.__dlpack__(stream=stream)

    def __setitem__(self, place: object, value: object) -> None:
        """Having this is what shows that a capsule with no version may be written."""
        raise TypeError("only a kernel writes it")


_KNOWN = {"torch": _Torch, "cupy": _CuPy, "jax": _Jax, "jaxlib": _Jax, "numba": _Numba}


def library_of(array_type: type) -> ArrayLibrary:
    """The same object for all the types of one library."""
    packages = (base.__module__.partition(".")[0] for base in array_type.__mro__)
    return _instance(next((_KNOWN[name] for name in packages if name in _KNOWN), ArrayLibrary))


@functools.cache
def _instance(library: type[ArrayLibrary]) -> ArrayLibrary:
    return library()
