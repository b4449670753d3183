"""A graph as it runs, with its memory."""

from typing import Any

import numpy as np

from sureloop._native import _untraced
from sureloop.api.graphs.signals import leaves, nested
from sureloop.api.graphs.tick import Slot, Tick, pool_name
from sureloop.capture.forms import array_like
from sureloop.errors import ContractError


class Run:
    def __init__(self, tick: Tick, is_reference: bool) -> None:
        self._tick, self._call = tick, tick.reference if is_reference else tick
        self._pools = {pool_name(type): np.zeros(n, type.dtype) for type, n in tick.pools.items()}

    @_untraced
    def step(self, /, **inputs: Any) -> dict[str, Any]:
        """One tick. An input that is left out keeps its value. Gives each output's latest value."""
        given = {name: array_like(name, v) for pair in inputs.items() for name, v in leaves(*pair)}
        for name, value in given.items():
            if name not in self._tick.inputs:
                raise ContractError(f"{name} is not one of the inputs {list(self._tick.inputs)}")
            port = self._tick.inputs[name].port
            dtype = port._type.dtype
            fits = np.can_cast(value.dtype, dtype, "same_kind" if dtype.kind in "fc" else "safe")
            if value.dtype.kind in "iu" and dtype.kind in "iu":
                fits = np.array_equal(value.astype(dtype), value)
            shape = port.shape
            if port.varies and value.ndim:
                shape = (min(len(value), shape[0]), *shape[1:])
            if value.shape != shape or not fits:
                raise ContractError(f"{name} is {port}, and cannot take {value!r}")
        for name, value in given.items():
            if length := self._tick.inputs[name].length:
                self._cells(length)[...] = len(value)
            self._cells(self._tick.inputs[name])[...] = value
        self._call(**self._pools)
        return nested({name: self._cells(s).copy()[()] for name, s in self._tick.outputs.items()})

    def _cells(self, slot: Slot) -> np.ndarray[Any, Any]:
        cells = self._pools[slot.pool][slot.start : slot.stop].reshape(slot.port.shape)
        return cells[: self._cells(slot.length)] if slot.length else cells
