"""One call of a kernel on split arrays: the contract, which every rank checks, and then the run."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureloop.api.ranks.agreement import require_alike, together
from sureloop.api.ranks.arrays import SplitArray
from sureloop.api.ranks.held import Held
from sureloop.api.ranks.layout import Layout, Piece, Place
from sureloop.api.ranks.messages import as_bytes
from sureloop.api.ranks.phase_runs import Pace
from sureloop.api.ranks.program import Program, program_of
from sureloop.api.ranks.running import Run
from sureloop.capture.arguments import Call, bind_given, match_arguments, shape_of
from sureloop.capture.signature import Parameter
from sureloop.capture.snapshot import Snapshot
from sureloop.errors import ContractError
from sureloop.ir import nodes as ir
from sureloop.ir.interpreter import as_stored
from sureloop.language.annotations import Intent


@dataclass
class Caller:
    place: Place
    pace: Pace
    programs: dict[str, Program]

    def call(self, kernel: Snapshot, positional: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        comm = self.place.comm
        with together(comm):
            try:
                call = self._bind(kernel, positional, keywords)
            except ContractError as error:
                raise ContractError(f"{kernel.name}: {error}") from None
        terms = {name: _summary(call, name) for name in (*call.sizes, *call.arguments)}
        steps = {"steps_per_exchange": self.pace.steps_per_exchange, "overlap": self.pace.overlaps}
        require_alike(comm, kernel.name, {"the kernel": kernel.digest} | steps | terms)
        with together(comm):
            program = self._program(kernel, call)
        function, signature = program.function, call.signature
        values: dict[ir.Var, Any] = {size: call.sizes[size.name] for size in function.sizes}
        scalars = [
            number
            for p in signature.parameters
            if not p.intent
            for number in as_stored(np.array(call.arguments[p.name], p.type.dtype)).ravel().tolist()
        ]
        values.update(zip(function.scalars, scalars, strict=True))
        given = [call.arguments[array.name] for array in signature.arrays]
        given += [np.zeros((), signature.result.dtype)] if signature.result else []
        arrays = dict(zip(function.arrays, map(self._held, given), strict=True))
        Run(program, self.place, values, arrays, self.pace).run()
        return call.results(given[-1][()] if signature.result else None)

    def _bind(
        self, kernel: Snapshot, positional: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Call:
        signature = kernel.signature
        assert signature
        given = match_arguments(kernel.name, signature, positional, keywords)
        split = {name: value for name, value in given.items() if isinstance(value, SplitArray)}
        if not split:
            raise ContractError("no argument is split; make one with zeros or scatter")
        for array in signature.arrays:
            if array.domain or (array.offsets and array.name in split):
                raise ContractError(f"{array.name} is {array.declared}, which ranks cannot share")
        for name, value in split.items():
            if value._place is not self.place:
                raise ContractError(f"{name} was split by another sl.Ranks")
        blocks = {name: value.local for name, value in split.items()}
        shapes = {name: value.shape for name, value in split.items()}
        sizes, arguments = bind_given(signature, given | blocks, shapes)
        like = next(iter(split.values()))
        missing = [array for array in signature.arrays if array.name not in arguments]
        made = {a.name: output(like, shape_of(a, sizes), a.type.dtype) for a in missing}
        return Call(signature, sizes, arguments | split | made, list(made.values()))

    def _program(self, kernel: Snapshot, call: Call) -> Program:
        given = {array: call.arguments[array.name] for array in call.signature.arrays}
        variant = tuple((_index_bits(array, value), None) for array, value in given.items())
        splitting: Any = {
            array.name: value._layout.axes
            for array, value in given.items()
            if isinstance(value, SplitArray)
        }
        key = repr((kernel.digest, variant, splitting))
        if key not in self.programs:
            self.programs[key] = program_of(kernel, variant, splitting)
        return self.programs[key]

    def _held(self, value: Any) -> Held:
        is_split, grid = isinstance(value, SplitArray), self.place.grid
        piece = value._piece if is_split else Piece(value, tuple(map(range, value.shape)))
        layout = value._layout if is_split else Layout(value.shape, (None,) * len(grid), grid)
        cells = as_stored(piece.cells)
        parts = cells.shape[len(layout.shape) :]
        stored = Layout(layout.shape + parts, layout.axes, grid)
        return Held(Piece(cells, (*piece.box, *map(range, parts))), stored)


def output(like: SplitArray, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """It is split as an argument is, if it has those axes. It may lack the first few."""
    axes, grid = like._layout.axes, like._layout.grid
    lacking = like.shape[: max(0, len(like.shape) - len(shape))]
    if lacking + shape == like.shape != shape + like.shape[len(shape) :]:
        moved = tuple((axis or 0) - len(lacking) for axis in axes)
        axes = moved if min(moved) >= 0 else axes
    if any(axis is None or axis >= len(shape) for axis in axes):
        return np.empty(shape, dtype)
    return SplitArray(like._place, Layout(shape, axes, grid), dtype)


def _index_bits(array: Parameter, value: Any) -> int:
    return 0 if array.bound is None else int(8 * value.dtype.itemsize)


def _summary(call: Call, name: str) -> object:
    """What must be the same on every rank."""
    value: Any = call.arguments.get(name, call.sizes.get(name))
    if isinstance(value, SplitArray):
        return value._layout, value.dtype.name
    if any(a.name == name and a.intent is Intent.OUT for a in call.signature.arrays):
        return value.shape
    return hashlib.sha256(as_bytes(np.ascontiguousarray(value)).data).digest()
