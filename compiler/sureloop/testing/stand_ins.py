"""What a body that runs as plain Python sees in place of a ragged or packed array."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sureloop.capture.arguments import Call, Cells
from sureloop.capture.signature import Parameter
from sureloop.language.domains import mask_of


class Rows:
    """Some consecutive rows of a ragged array. The innermost are views of the flat array."""

    def __init__(self, cells: Cells, offsets: Sequence[Cells], rows: range) -> None:
        self._cells, self._offsets, self._rows = cells, offsets, rows
        self.dtype = cells.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Any]:
        return map(self._row, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        first, *rest = index if isinstance(index, tuple) else (index,)
        return self._row(first)[tuple(rest)] if rest else self._row(first)

    def __setitem__(self, index: Any, value: Any) -> None:
        first, *rest = index if isinstance(index, tuple) else (index,)
        self._row(first)[tuple(rest)] = value

    def _row(self, index: int) -> Any:
        (offsets, *inner), row = self._offsets, self._rows[index]
        start, stop = int(offsets[row]), int(offsets[row + 1])
        return Rows(self._cells, inner, range(start, stop)) if inner else self._cells[start:stop]


class StandIn:
    """A packed array is spread over its box, and so must be copied to and fro."""

    def __init__(self, array: Parameter, call: Call) -> None:
        domain, self.flat = array.domain, call.arguments[array.name]
        assert domain
        self.mask = None if domain.dividers else mask_of(domain, call.sizes)
        self.is_written = array.is_written
        self.value: Any
        if self.mask is None:
            offsets = [call.arguments[name] for name in domain.dividers]
            self.value = Rows(self.flat, offsets, range(len(offsets[0]) - 1))
        else:
            self.value = np.zeros(self.mask.shape + self.flat.shape[1:], self.flat.dtype)
        self.unpack()

    def unpack(self) -> None:
        if self.mask is not None:
            self.value[self.mask] = self.flat

    def pack(self) -> None:
        if self.mask is not None and self.is_written:
            self.flat[...] = self.value[self.mask]

    def is_given_as(self, value: object) -> bool:
        if self.mask is not None and isinstance(value, np.ndarray):
            return bool(value.__array_interface__ == self.value.__array_interface__)
        return value is self.value


def stand_ins_for(call: Call) -> Mapping[str, StandIn]:
    return {array.name: StandIn(array, call) for array in call.signature.arrays if array.is_flat}
