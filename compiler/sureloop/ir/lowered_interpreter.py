"""Runs the IR of any later stage of the CPU's pipeline, vector code included.

Threads run one after another, and must touch different cells. Lowering may read a cell that was
never written and ignore its value, so new memory holds junk and such a read is no fault. Signed
arithmetic that C++ leaves undefined is one.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sureloop.errors import InternalError
from sureloop.ir import lowered_operations
from sureloop.ir import nodes as ir
from sureloop.ir.foreign import routine_of
from sureloop.ir.interpreter import Cells, Fault, Machine, Place, Storage
from sureloop.ir.nodes import Expr, Stmt
from sureloop.language.types import Type


def interpret_lowered(
    function: ir.Function,
    sizes: Mapping[str, int],
    arguments: Mapping[str, Any],
    steps: float = math.inf,
) -> Any:
    """As `interpret`. The arguments must have the unit strides that the function was made for."""
    return _LoweredMachine(function, steps).enter(function, sizes, arguments)


def _junk(type: Type) -> Any:
    return True if type.is_bool else math.nan if type.is_float else type.highest - 5


class _LoweredMachine(Machine):
    independent = ir.Mode.CLAIMED, ir.Mode.THREADS

    def __init__(self, function: ir.Function, steps: float) -> None:
        super().__init__(steps)
        self.strides = function.strides
        self.firsts: dict[ir.Array, int] = {}  # where a callee's array starts in its caller's
        self.offsets: dict[Storage, dict[int, Place]] = {}

    def given(self, array: ir.Array, cells: Cells) -> Storage:
        store = Storage(cells.view(array.type.dtype), np.ones(cells.shape, bool))
        steps = [stride // cells.itemsize for stride in cells.strides]
        for var, (name, axis) in (self.strides or {}).items():
            if name == array.name:
                self.values[var] = steps[axis] // (1 + array.interleaved)
        # Only the offsets of its own cells are listed, so the gaps of a view are out of bounds.
        self.offsets[store] = {int(np.dot(at, steps)): at for at in np.ndindex(cells.shape)}
        return store

    def run_function(
        self, function: ir.Function, values: Sequence[Any], stores: Sequence[Storage]
    ) -> None:
        if self.strides is None:
            return super().run_function(function, values, stores)
        self.values.update(zip(function.sizes + function.scalars, values, strict=True))
        self.storage.update(zip(function.arrays, stores, strict=True))
        return self.run(function.body)

    def allocate(self, array: ir.Array, lengths: Sequence[Expr]) -> Storage:
        shape = [self.evaluate(length) for length in lengths]
        self.spend(math.prod(shape) // 64)
        type = array.type
        cells = np.empty(shape, object if type.lanes > 1 else type.dtype)
        cells.fill((_junk(type),) * type.lanes if type.lanes > 1 else _junk(type))
        return Storage(cells, np.ones(shape, bool))

    def execute(self, statement: Stmt) -> None:
        match statement:
            case ir.Store(square, ir.Op("transpose")):
                rows = self.storage[square.array].cells
                for number, column in enumerate(list(zip(*rows, strict=True))):
                    rows[number] = column
            case ir.Intrinsic() | ir.Launch() if not routine_of(statement):
                raise InternalError("the interpreter runs neither foreign code nor a GPU's")
            case _:
                super().execute(statement)

    def call(self, call: ir.Call) -> None:
        if self.strides is None:
            return super().call(call)
        callee = call.callee
        received = *callee.sizes, *callee.scalars, *(callee.strides or ())
        values, outer = list(map(self.evaluate, call.values)), self.firsts
        places = [self.start_of(view.cell) for view in call.views]
        self.firsts = dict(outer)
        with self.own_frame():
            self.values.update(zip(received, values, strict=True))
            for array, place in zip(callee.arrays, places, strict=True):
                self.storage[array], self.firsts[array] = place
            self.run(callee.body)
        self.firsts = outer
        return None

    def start_of(self, cell: ir.Load) -> tuple[Storage, int]:
        offset = sum(map(self.evaluate, cell.indices))
        return self.storage_of(cell.array), self.firsts.get(cell.array, 0) + offset

    def open_window(self, window: ir.Borrow) -> None:
        if self.strides is None:
            return super().open_window(window)
        self.storage[window.array], self.firsts[window.array] = self.start_of(window.slot)
        return None

    def locate(self, cell: ir.Load) -> tuple[Storage, Place]:
        if cell.array in self.firsts and not cell.indices:
            return self.at_offset(cell, 0)
        if self.strides is None or not cell.indices:
            return super().locate(cell)
        return self.at_offset(cell, self.evaluate(cell.indices[0]))

    def at_offset(self, cell: ir.Load, offset: int) -> tuple[Storage, Place]:
        store, offset = self.storage_of(cell.array), offset + self.firsts.get(cell.array, 0)
        if store in self.offsets:
            if offset in self.offsets[store]:
                return store, self.offsets[store][offset]
        elif 0 <= offset < store.cells.size:
            return store, tuple(map(int, np.unravel_index(offset, store.cells.shape)))
        raise Fault("bounds", cell.position)

    def lanes(self, cell: ir.Load, writes: bool) -> Iterator[tuple[Storage, Place] | None]:
        """Where each lane's cell is, unless the lane is off."""
        (index,), mask = cell.indices, (True,) * cell.type.lanes
        if isinstance(index, ir.Op) and index.name in lowered_operations.ADDRESSING:
            mask = self.evaluate(index.args[1]) if index.name == "masked" else mask
            index = index.args[0]
        for offset, is_on in zip(self.evaluate(index), mask, strict=True):
            if place := self.at_offset(cell, offset) if is_on else None:
                self.note(place, cell, writes)
            yield place

    def store(self, target: ir.Load, value: Any) -> None:
        if target.type.lanes == target.array.type.lanes:
            return super().store(target, value)
        for place, lane in zip(self.lanes(target, writes=True), value, strict=True):
            if place:
                place[0].cells[place[1]] = lane
        return None

    def evaluate(self, expr: Expr) -> Any:
        match expr:
            case ir.Load(array) if expr.type.lanes > array.type.lanes:
                zero = array.type.dtype.type(0).item()
                return tuple(p[0].cells.item(p[1]) if p else zero for p in self.lanes(expr, False))
            case ir.Op("select", args, type) if type.lanes > 1:
                return self.operate(expr, list(map(self.evaluate, args)))
            case ir.Op("cells_to_boundary", (ir.Load(indices=(index,)), count)):
                # As if each array began one cell past a boundary.
                return -(self.evaluate(index) + 1) % self.evaluate(count)
        return super().evaluate(expr)

    def operate(self, expr: ir.Op, values: list[Any]) -> Any:
        if expr.guard and expr.guard.raises:
            return super().operate(expr, values)
        type = expr.type
        is_plain = type.kind == "i" and type.bits >= 32 and type.lanes == 1 and not expr.guard
        may_overflow = is_plain and expr.name in ("add", "sub", "mul", "neg")
        if may_overflow and lowered_operations.fails(expr.name, values, type, type):
            raise Fault("overflow", expr.position)
        return lowered_operations.apply(expr, values)
