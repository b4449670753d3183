"""Presents an array that has only `__cuda_array_interface__` as a DLPack tensor."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from sureloop._native import _place_on_gpu
from sureloop.build import devices

_CUDA = 2  # as DLPack numbers it


class Interfaced:
    def __init__(self, array: Any) -> None:
        self._array, self._interface = array, array.__cuda_array_interface__

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, devices.holder_of(self._interface["data"][0])

    def __dlpack__(self, **_: object) -> object:
        interface = self._interface
        if interface.get("mask") is not None:
            raise BufferError("it has a mask, which a kernel would ignore")
        device = self.__dlpack_device__()[1]
        if (stream := interface.get("stream")) is not None:
            devices.wait_for(stream, device)
        # NumPy reads the description, and never the cells. Only an empty array has no address.
        address, is_read_only = interface["data"]
        layout = {key: interface.get(key) for key in ("shape", "typestr", "strides")}
        layout |= {"version": 3, "data": (address or 256, is_read_only)}
        if not address and 0 not in interface["shape"]:
            raise BufferError("it has no address")
        owner = SimpleNamespace(__array_interface__=layout, array=self._array)
        return _place_on_gpu(np.asarray(owner).__dlpack__(max_version=(1, 0)), device)
