"""Reads the arguments of a kernel with no signature, which runs wherever its arrays are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sureloop._native import _layout_on_gpu
from sureloop.build.device_arrays import library_of
from sureloop.capture.forms import plain_array
from sureloop.capture.gpu_arrays import GpuArray, gpu_arrays_in, replacing
from sureloop.errors import ContractError


def wherever_it_is(name: str, value: Any) -> np.ndarray[Any, Any] | GpuArray:
    if isinstance(value, np.ndarray) or not (found := _layout_on_gpu(name, value, library_of)):
        return plain_array(name, value)
    return GpuArray(value, library_of(type(value)), *found)


def is_on_gpu(named: Mapping[str, Any]) -> bool:
    return bool(gpu_arrays_in(list(named.values())))


def require_on_gpu(kernel: str, named: Mapping[str, Any]) -> None:
    if names := [name for name, value in named.items() if _has_host_array(value)]:
        given = ", ".join(names)
        raise ContractError(f"{kernel}: it runs on a GPU, but was given host memory for {given}")


def _has_host_array(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_has_host_array, value))
    return isinstance(value, np.ndarray)


def as_if_on_host(named: Mapping[str, Any]) -> dict[str, Any]:
    """Inference needs only the arrays' types and shapes."""
    return {name: replacing(value, GpuArray.stand_in) for name, value in named.items()}
