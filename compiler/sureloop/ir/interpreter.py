"""Runs the IR slowly, and checks what compiled code takes on trust.

It stops at a failed guard, an index out of bounds, a read of an unwritten cell, a bad value in an
`Index` array, and two conflicting iterations of a loop that is claimed to be independent.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sureloop.capture.heap_memory import memory, strided
from sureloop.errors import Position
from sureloop.ir import build, domains, heap, operations
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import updated
from sureloop.ir.foreign import foreign_call, routine_of
from sureloop.ir.heap_interpreter import HeapMachine
from sureloop.ir.inline import definition_of
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.routine_interpreter import run_routine
from sureloop.ir.updates import reduced_scalars
from sureloop.language.annotations import Intent
from sureloop.language.types import type_named

Cells = np.ndarray[Any, Any]
Place = tuple[int, ...]
Observer = Callable[[ir.Op, list[Any], Any], Any]

_FIRST_PAGE = 512  # only a null reference leads there
_DEPTH_LIMIT = 40  # of recursive calls, each of which takes many of Python's frames


class Fault(Exception):
    """`guard` is the guard that caught it, if one did."""

    def __init__(self, kind: str, position: Position | None, guard: ir.Guard | None = None) -> None:
        super().__init__(f"{kind} fault on line {position.line if position else '?'}")
        self.kind, self.position, self.guard = kind, position, guard


class OutOfSteps(Exception):
    """The run took more statements than it was allowed."""


def interpret(
    function: ir.Function,
    sizes: Mapping[str, int],
    arguments: Mapping[str, Any],
    steps: float = float("inf"),
    observer: Observer | None = None,
) -> Any:
    """Run a function on NumPy arrays, in place, and return its result. A scalar left off is 1.

    The observer gets each operation with its operands and its value, and gives the value to use.
    """
    return Machine(steps, observer).enter(function, sizes, arguments)


def as_stored(cells: Cells) -> Cells:
    """The same memory, as the IR sees it."""
    type = type_named(cells.dtype)
    assert type
    return (cells[..., None] if type.is_complex else cells).view(type.stored.dtype)


@dataclass(eq=False)
class Storage:
    """With a domain, `places` says where each of its cells is. A call's copies fill their box."""

    cells: Cells
    written: Cells
    places: dict[Place, Place] | None = None
    owned: "Storage | None" = None  # by a slot


def _each_cell(store: Storage) -> list[Place]:
    firsts = [()] if store.places is None else store.places.values()
    return [
        first + rest for first in firsts for rest in np.ndindex(store.cells.shape[len(first) :])
    ]


@dataclass
class Claim:
    """The cells that the iterations of one `sl.parallel` loop have touched so far."""

    exempt: set[Storage]
    iteration: int = 0
    readers: dict[object, int] = field(default_factory=dict)
    writers: dict[object, int] = field(default_factory=dict)
    updaters: dict[object, int] = field(default_factory=dict)


class _Jump(Exception):
    def __init__(self, label: ir.Label) -> None:
        self.label = label


class Machine:
    independent: tuple[ir.Mode, ...] = (ir.Mode.CLAIMED,)

    def __init__(self, steps: float, observer: Observer | None = None) -> None:
        self.steps, self.observer = steps, observer
        self.values: dict[ir.Var, Any] = {}
        self.storage: dict[ir.Array, Storage] = {}
        self.claims: list[Claim] = []
        self.heap, self.depth = HeapMachine(), 0
        self.regions: dict[ir.Array, Storage] = {}

    def enter(
        self, function: ir.Function, sizes: Mapping[str, int], arguments: Mapping[str, Any]
    ) -> Any:
        signature, values = function.signature, [sizes[size.name] for size in function.sizes]
        for scalar in (parameter for parameter in signature.parameters if not parameter.intent):
            value = np.array(arguments.get(scalar.name, 1), scalar.type.dtype)
            values += as_stored(value).ravel().tolist()
        given = [arguments[array.name] for array in signature.arrays]
        if signature.result:
            given.append(np.zeros((), signature.result.dtype))
        pairs = zip(function.arrays, map(as_stored, given), strict=True)
        self.run_function(function, values, [self.given(*pair) for pair in pairs])
        return given[-1][()] if signature.result else None

    def given(self, array: ir.Array, cells: Cells) -> Storage:
        return Storage(cells, np.full(cells.shape, array.intent is not Intent.OUT))

    def run_function(
        self, function: ir.Function, values: Sequence[Any], stores: Sequence[Storage]
    ) -> None:
        self.values.update(zip(function.sizes + function.scalars, values, strict=True))
        self.storage.update(zip(function.arrays, stores, strict=True))
        for array, store in zip(function.arrays, stores, strict=True):
            if array.domain and store.places is None:
                store.places = self.places(array, domains.is_flat(array))
                is_packed = domains.is_flat(array) and not domains.is_ragged(array)
                if is_packed and len(store.places) != len(store.cells):
                    raise Fault("precondition", function.position)
        self.run((foreign_call(function),) if function.foreign else function.entry + function.body)
        for store in stores:
            places = [()] if store.places is None else store.places.values()
            if not all(store.written[place].all() for place in places):
                raise Fault("init", function.position)

    def places(self, array: ir.Array, flat: bool) -> dict[Place, Place]:
        """Lists a domain's cells in order, and so shares no formula with compiled code."""
        assert array.domain
        box = [self.evaluate(length) for length in array.shape[: len(array.domain.axes)]]
        found: list[Place] = []
        if array.domain.offsets:
            found = [(row,) for row in range(box[0])]
            for offsets in array.domain.offsets:
                lengths = np.diff(self.storage[offsets].cells)
                found = [(*at, j) for at, n in zip(found, lengths, strict=False) for j in range(n)]
        else:
            self.spend(int(np.prod(box, dtype=object)))
            inside = domains.contains(array, array.domain.axes)
            for at in np.ndindex(*box):
                self.values.update(zip(array.domain.axes, at, strict=True))
                found += [at] * bool(self.evaluate(inside))
        return {at: (number,) if flat else at for number, at in enumerate(found)}

    def run(self, block: Block) -> None:
        self.spend(1 + len(block))
        for statement in block:
            self.execute(statement)

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise OutOfSteps

    def execute(self, statement: Stmt) -> None:
        match statement:
            case ir.Store(target, value):
                self.store(target, self.evaluate(value))
            case ir.Atomic():
                self.update(statement)
            case ir.Intrinsic() if routine_of(statement):
                run_routine(statement, self.evaluate, self.store)
            case ir.Check(condition, guard):
                if not self.evaluate(condition):
                    raise Fault(guard.kind, guard.position, guard)
            case ir.If(condition, then, otherwise):
                self.run(then if self.evaluate(condition) else otherwise)
            case ir.For():
                self.loop(statement)
            case ir.Forever(body):
                while True:
                    self.run(body)
            case ir.Labelled(label, body):
                try:
                    self.run(body)
                except _Jump as jump:
                    if jump.label is not label:
                        raise
            case ir.Exit(label):
                raise _Jump(label)
            case ir.Let(var, value, body):
                self.values[var] = self.evaluate(value)
                self.run(body)
            case ir.Local(arrays, body):
                for array in arrays:
                    self.storage[array] = self.allocate(array, array.shape)
                self.run(body)
            case ir.Call(callee):
                self.recurse(statement) if callee.recursion else self.call(statement)
            case ir.HeapOp():
                self.use_heap(statement)
            case ir.Borrow(array, _, body) if array.is_window:
                self.open_window(statement)
                self.run(body)
            case ir.Move():
                self.move(statement)
            case ir.Borrow(array, slot, body):
                self.evaluate(slot)
                held, shape = self.storage[slot.array].owned, map(self.evaluate, array.shape)
                if not held or (held.cells.shape, held.cells.dtype) != (
                    (*shape,),
                    array.type.dtype,
                ):
                    raise Fault("shape", array.position)
                self.storage[array] = held
                self.run(body)

    def use_heap(self, operation: ir.HeapOp) -> None:
        values = list(map(self.evaluate, operation.operands))
        for cell in (*operation.reads, *operation.writes):
            self.touch(cell, writes=cell in operation.writes)
        if operation.name in ("cells", "reserve"):
            self.spend(int(np.prod(values[operation.name == "reserve" :], dtype=object)) // 64)
        result = self.heap.run(operation, values)
        if operation.result:
            self.store(operation.result, result)

    def open_window(self, window: ir.Borrow) -> None:
        array, (_, (start,)) = window.array, self.locate(window.slot)
        shape, size = list(map(self.evaluate, array.shape)), array.type.bytes
        steps = [size * self.evaluate(stride) for stride in window.strides]
        self.spend(int(np.prod(shape, dtype=object)) // 64)
        cells = strided(array.type.dtype, size * start, shape, steps)
        self.storage[array] = Storage(cells, np.ones(shape, bool))

    def recurse(self, call: ir.Call) -> None:
        if self.depth == _DEPTH_LIMIT:
            raise OutOfSteps
        self.depth += 1
        try:
            self.call(replace(call, callee=definition_of(call.callee)))
        finally:
            self.depth -= 1

    @contextmanager
    def own_frame(self) -> Iterator[None]:
        """A callee may be its caller, with the same vars and arrays."""
        outer = self.values, self.storage
        self.values, self.storage = dict(self.values), dict(self.storage)
        try:
            yield
        finally:
            self.values, self.storage = outer

    def move(self, move: ir.Move) -> None:
        """Whatever still views the cells that it frees, or those that it takes, is left none."""
        slot, taken = self.storage[move.slot.array], None
        if move.source:
            source = self.storage[move.source.array]
            if not source.written.all():
                raise Fault("init", move.position)
            if giver := source.owned if move.source.array.is_slot else source:
                taken, source.owned = Storage(giver.cells, giver.written), None
                giver.cells = giver.cells[:0]
        if slot.owned:
            slot.owned.cells = slot.owned.cells[:0]
        self.store(move.slot, 0)
        slot.owned = taken

    def allocate(self, array: ir.Array, lengths: Sequence[Expr]) -> Storage:
        shape = [self.evaluate(length) for length in lengths]
        self.spend(int(np.prod(shape, dtype=object)) // 64)
        return Storage(np.zeros(shape, array.type.dtype), np.zeros(shape, bool))

    def loop(self, loop: ir.For) -> None:
        indices = range(self.evaluate(loop.start), self.evaluate(loop.stop), loop.step)
        claim, depth = Claim(set()), len(self.claims)
        if loop.tag.mode in self.independent:
            claim.exempt = {self.storage[a] for a in reduced_scalars(loop) if a in self.storage}
            self.claims.append(claim)
        try:
            for claim.iteration in indices:
                self.values[loop.index] = claim.iteration
                self.run(loop.body)
        finally:
            del self.claims[depth:]

    def call(self, call: ir.Call) -> None:
        """Copy the arguments in and out: by contract a callee may touch every cell of them."""
        callee, values = call.callee, [self.evaluate(value) for value in call.values]
        if not callee.recursion:  # a domain may need them
            self.values.update(zip(callee.sizes, values, strict=False))
        # Offsets come before the arrays that they divide.
        passed = sorted(
            zip(callee.arrays, call.views, strict=True), key=lambda p: bool(p[0].domain)
        )
        stores = [self.allocate(array, view.shape) for array, view in passed]
        owners: dict[object, tuple[int, bool]] = {}
        for number, ((array, view), store) in enumerate(zip(passed, stores, strict=True)):
            if not callee.recursion:
                self.storage[array] = store
            store.written |= callee.is_outlined and bool(array.shape)
            store.places = self.places(array, flat=False) if array.domain else None
            for at in _each_cell(store):
                self.values.update(zip(view.axes, at, strict=True))
                writes = array.intent is not Intent.IN
                other, other_writes = owners.setdefault(self.locate(view.cell), (number, writes))
                if other != number and (writes or other_writes):
                    raise Fault("alias", view.cell.position)
                if array.intent is not Intent.OUT:
                    store.cells[at], store.written[at] = self.evaluate(view.cell), True
        own = dict(zip((array for array, _ in passed), stores, strict=True))
        with self.own_frame():
            self.run_function(callee, values, [own[array] for array in callee.arrays])
        for (array, view), store in zip(passed, stores, strict=True):
            for at in _each_cell(store) if array.intent is not Intent.IN else ():
                self.values.update(zip(view.axes, at, strict=True))
                self.store(view.cell, store.cells[at])

    def update(self, atomic: ir.Atomic) -> None:
        cell = atomic.cell
        old, *operands = (ir.Var("value", cell.type) for _ in range(1 + len(atomic.operands)))
        self.values.update(zip(operands, map(self.evaluate, atomic.operands), strict=True))
        store, at = self.touch(cell, writes=True, atomically=True)
        if not store.written[at]:
            raise Fault("init", cell.position)
        self.values[old] = store.cells.item(at)
        store.cells[at] = self.evaluate(updated(atomic, old, tuple(operands)))
        if atomic.old:
            self.store(atomic.old, self.values[old])

    def store(self, target: ir.Load, value: Any) -> None:
        store, at = self.touch(target, writes=True)
        bound = target.array.bound
        if bound is not None and not 0 <= value < self.evaluate(bound):
            raise Fault("range", target.position)
        store.cells[at], store.written[at] = value, True

    def storage_of(self, array: ir.Array) -> Storage:
        if array.field:
            if array not in self.regions:
                cells = memory(array.type.dtype)
                written = np.lib.stride_tricks.as_strided(np.ones(1, bool), cells.shape, [0])
                self.regions[array] = Storage(cells, written)
            return self.regions[array]
        if array.contents is not None and array not in self.storage:
            shape = [self.evaluate(length) for length in array.shape]
            table = np.frombuffer(array.contents, array.type.dtype).reshape(shape)
            self.storage[array] = Storage(table, np.ones(shape, bool))
        return self.storage[array]

    def locate(self, cell: ir.Load) -> tuple[Storage, tuple[int, ...]]:
        array = cell.array
        store, at = self.storage_of(array), tuple(self.evaluate(index) for index in cell.indices)
        if array.field:
            at = (self.evaluate(heap.address(array, *map(build.integer, at))),)
            if at[0] < _FIRST_PAGE:
                raise Fault("bounds", cell.position)
        if array.domain and store.places is not None:
            rank = len(array.domain.axes)
            if at[:rank] not in store.places:
                raise Fault("bounds", cell.position)
            at = store.places[at[:rank]] + at[rank:]
        if not all(0 <= i < length for i, length in zip(at, store.cells.shape, strict=True)):
            raise Fault("bounds", cell.position)
        return store, at

    def touch(self, cell: ir.Load, writes: bool, atomically: bool = False) -> tuple[Storage, Place]:
        place = self.locate(cell)
        self.note(place, cell, writes, atomically)
        return place

    def note(
        self, place: tuple[Storage, Place], cell: ir.Load, writes: bool, atomically: bool = False
    ) -> None:
        for claim in self.claims:
            if place[0] in claim.exempt:
                continue
            now = claim.iteration
            rivals = [
                claim.writers,
                *[claim.readers] * writes,
                *[claim.updaters] * (not atomically),
            ]
            if any(first.get(place, now) != now for first in rivals):
                raise Fault("race", cell.position)
            own = claim.updaters if atomically else claim.writers if writes else claim.readers
            own.setdefault(place, now)

    def evaluate(self, expr: Expr) -> Any:
        match expr:
            case ir.Const(value):
                return value
            case ir.Var():
                return self.values[expr]
            case ir.Load():
                store, at = self.touch(expr, writes=False)
                if not store.written[at]:
                    raise Fault("init", expr.position)
                return store.cells.item(at)
            case ir.Op("select", (condition, chosen, other)):
                return self.evaluate(chosen if self.evaluate(condition) else other)
            case ir.Op("both", (left, right)):
                return self.evaluate(left) and self.evaluate(right)
            case ir.Op("either", (left, right)):
                return self.evaluate(left) or self.evaluate(right)
        return self.operate(expr, [self.evaluate(arg) for arg in expr.args])

    def operate(self, expr: ir.Op, values: list[Any]) -> Any:
        guard = expr.guard
        raises = bool(guard and guard.raises)
        try:
            value = operations.apply(expr.name, values, expr.args[0].type, expr.type, raises)
        except operations.Failure:
            assert guard
            raise Fault(guard.kind, guard.position, guard) from None
        return self.observer(expr, values, value) if self.observer else value
