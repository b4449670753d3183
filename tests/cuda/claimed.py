"""Arrays in host memory that claim to be on a GPU, which the emulator's code can take."""

import ctypes
from types import SimpleNamespace

import numpy as np

_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Claimed:
    """Of a library that sureloop does not know."""

    def __init__(self, cells, device=0, device_type=2):
        self.cells, self.device, self.device_type = np.asarray(cells), device, device_type
        self.shape, self.dtype, self.streams = self.cells.shape, self.cells.dtype, []

    def __dlpack_device__(self):
        return self.device_type, self.device

    def __dlpack__(self, stream=None, dl_device=None, **newer):
        if dl_device:
            return self.cells.copy().__dlpack__(**newer)
        if newer:
            raise TypeError("it is older than DLPack 1.0")
        self.streams.append(stream)
        capsule = self.cells.__dlpack__()
        place = (ctypes.c_int32 * 2).from_address(_pointer(capsule, b"dltensor") + 8)
        place[:] = self.__dlpack_device__()
        return capsule

    def __array_namespace__(self):
        def made(cells, device=self.device):
            return type(self)(cells, device)

        return SimpleNamespace(
            **{np.dtype(code).name: np.dtype(code) for code in "?bBhHiIlLefdFD"},
            empty=lambda shape, dtype, device: made(np.full(shape, 77, dtype), device),
            zeros=lambda shape, dtype, device: made(np.zeros(shape, dtype), device),
            asarray=lambda array, **_: made(_cells(array).copy()),
            broadcast_to=lambda array, shape: made(np.broadcast_to(array.cells, shape)),
        )

    def __getitem__(self, part):
        part = tuple(map(_cells, part)) if isinstance(part, tuple) else part
        return type(self)(self.cells[part], self.device)

    def __setitem__(self, part, value):
        self.cells[part] = _cells(value)

    def __ge__(self, other):
        return self.cells >= other.cells

    def reshape(self, shape):
        return type(self)(self.cells.reshape(shape), self.device)

    def ravel(self):
        return self.reshape(-1)

    def min(self):
        return self.cells.min()

    def max(self):
        return self.cells.max()


def _cells(value):
    return value.cells if isinstance(value, Claimed) else value
