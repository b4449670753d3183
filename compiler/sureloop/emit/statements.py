"""Statements and functions in C++. The body of a threaded loop becomes a function of its own."""

import math
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from sureloop.emit import heap
from sureloop.emit.expressions import Expressions
from sureloop.emit.foreign import foreign_namespace
from sureloop.emit.spelling import Names, literal, string, type_name
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import SWAPS
from sureloop.ir.guard_errors import errors_of
from sureloop.ir.inline import definition_of
from sureloop.ir.nodes import Block, Stmt
from sureloop.language.types import I64
from sureloop.lower.cpu.non_temporal_stores import has_streams

_PARENT = "sl_parent"
_STACK_BYTE_LIMIT = 4096
_REPORTED_VALUE_LIMIT = 8
_UNROLLED_TRIP_LIMIT, _UNROLLED_NODE_LIMIT = 16, 600
_SCATTERS_UNROLLED, _SCATTER_STATEMENT_LIMIT = 4, 20


def indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def braces(head: str, body: Iterable[str], tail: str = "") -> list[str]:
    return [f"{head} {{".lstrip(), *indent(body), f"}}{tail}"]


def listed(head: str, items: Sequence[str], tail: str) -> list[str]:
    """`head(items)tail`, over as many lines as it needs."""
    lines = [f"{head}("]
    for number, item in enumerate(items):
        item += "," * (number + 1 < len(items))
        if number and len(lines[-1]) + len(item) > 92:
            lines.append(f"    {item}")
        else:
            lines[-1] += " " * bool(number) + item
    return [*lines[:-1], f"{lines[-1]}){tail}"]


class Statements:
    """`definitions` gathers what must stand before the function that is being printed."""

    table_storage, is_cuda = "constexpr", False

    def __init__(self, expressions: type[Expressions] = Expressions) -> None:
        self.names = Names()
        self.expressions = expressions(self.names)
        self.name, self.text = self.expressions.name, self.expressions.text
        self.definitions: list[list[str]] = []
        self.defined: set[ir.Function | ir.Array] = set()
        self.jumped_to: set[ir.Label] = set()
        self.streams = False
        self.body: Block = ()  # of the function that is being printed

    def function(
        self, name: str, first: list[str], inputs: Sequence[ir.Var | ir.Array], body: Block
    ) -> None:
        """`first` has the parameters that come before the inputs."""
        head = self.head(name, first, inputs, set(walk.written_arrays(body)), " {")
        state = heap.threads_state(body)
        is_first = not any(parameter.endswith(heap.HEAP) for parameter in first)
        start = heap.starting(state, _PARENT if first else "nullptr") if is_first else []
        outer, self.streams = (self.streams, self.body), has_streams(body)
        self.body = body
        lines = [*start, *heap.region_pointers(body, self.name), *self.function_body(body)]
        self.definitions.append([*head, *indent([*lines, "return SL_OK;"]), "}"])
        self.streams, self.body = outer

    def function_body(self, body: Block) -> list[str]:
        return [*self.block(body), *self.fence()]

    def head(
        self,
        name: str,
        first: list[str],
        inputs: Sequence[ir.Var | ir.Array],
        written: Collection[object],
        tail: str,
    ) -> list[str]:
        parameters = [self.parameter(thing, thing in written) for thing in inputs]
        return listed(
            f"sl_status {name}", ["[[maybe_unused]] sl::Context* ctx", *first, *parameters], tail
        )

    def fence(self) -> list[str]:
        """Before another thread may touch what this one has streamed."""
        return ["sl::finish_streams();"] * self.streams

    def parameter(self, thing: ir.Var | ir.Array, written: bool) -> str:
        type, name = type_name(thing.type), self.name(thing)
        if isinstance(thing, ir.Array) and (thing.shape or thing.intent):
            return f"{'const ' * (not written)}{type}* __restrict {name}"
        return f"{type}{'&' * written} {name}"

    def tables(self, block: Block) -> None:
        for array in (cell.array for cell in walk.cells(block)):
            if array.contents is not None and array not in self.defined:
                self.defined.add(array)
                self.table(array)

    def table(self, array: ir.Array) -> None:
        values = np.frombuffer(array.contents or bytes(8), array.type.dtype).tolist()
        rows = [values[at : at + 8] for at in range(0, len(values), 8)]
        lines = [", ".join(literal(value, array.type) for value in row) + "," for row in rows]
        head = f"{self.table_storage} {type_name(array.type)} {self.name(array)}[] ="
        self.definitions.append(braces(head, lines, ";"))

    def block(self, block: Block, jumps: dict[ir.Label, str] | None = None) -> list[str]:
        """`jumps` has the labels that `break` and `continue` reach from here."""
        return [line for statement in block for line in self.statement(statement, jumps or {})]

    def statement(self, statement: Stmt, jumps: dict[ir.Label, str]) -> list[str]:
        match statement:
            case ir.Store(target, ir.Op("transpose")):
                return [f"sl::transpose({self.name(target.array)});"]
            case ir.Store(target, value):
                return [f"{self.expressions.store(target, value)};"]
            case ir.Atomic():
                return [f"{self.atomic(statement)};"]
            case ir.Intrinsic(foreign=ir.Function() as function):
                return self.foreign_call(function, statement.args)
            case ir.Prefetch(ir.Load(array, (index,))):
                return [f"sl::prefetch({self.name(array)}, {self.text(index)});"]
            case ir.Check():
                return self.check(statement)
            case ir.If(condition, then, otherwise):
                lines = braces(f"if ({self.text(condition)})", self.block(then, jumps))
                rest = self.block(otherwise, jumps)
                if len(otherwise) == 1 and isinstance(otherwise[0], ir.If):
                    return [*lines[:-1], f"}} else {rest[0]}", *rest[1:]]
                return [*lines[:-1], *braces("} else", rest)] if rest else lines
            case ir.For(work=work) if work:
                return self.threads(statement, work)
            case ir.For() | ir.Forever():
                return self.loop(statement, {})
            case ir.Labelled(label, (ir.For(work=None) | ir.Forever() as loop,)):
                return self.labelled(label, self.loop(loop, {label: "break"}))
            case ir.Labelled(label, body):
                return self.labelled(label, braces("", self.block(body, jumps)))
            case ir.Exit(label):
                if label in jumps:
                    return [f"{jumps[label]};"]
                self.jumped_to.add(label)
                return [f"goto {self.name(label)};"]
            case ir.Let(var, value, body):
                line = f"const {type_name(var.type)} {self.name(var)} = {self.text(value)};"
                return [line, *self.block(body, jumps)]
            case ir.Call():
                return self.call(statement)
            case ir.Move():
                return self.move(statement)
            case ir.HeapOp():
                return heap.heap_operation(statement, self.expressions.typed)
            case ir.Borrow(array, slot, body) if array.is_window:
                line = f"{type_name(array.type)}* const {self.name(array)} = &{self.text(slot)};"
                return braces("", [f"[[maybe_unused]] {line}", *self.block(body, jumps)])
            case ir.Borrow(array, slot, body):
                # Not __restrict, since its cells may move on and be borrowed again in its scope.
                type, cells = type_name(array.type), self.name(array)
                line = f"{type}* const {cells} = {self.text(slot)}.data<{type}>();"
                return braces("", [f"[[maybe_unused]] {line}", *self.block(body, jumps)])
        assert isinstance(statement, ir.Local)
        lines = [line for array in statement.arrays for line in self.declaration(array)]
        lines += self.block(statement.body, jumps)
        is_trivial = all(fits_on_stack(array) and not array.is_slot for array in statement.arrays)
        return lines if is_trivial else braces("", lines)

    def call(self, call: ir.Call) -> list[str]:
        callee = definition_of(call.callee)
        inputs, state = (
            inputs_of(callee.body),
            heap.threads_state(callee.body, bool(callee.recursion)),
        )
        name, status = self.names.of(callee, callee.name), self.names.of(object(), "status")
        if callee not in self.defined:
            self.defined.add(callee)
            first, written = heap.declared(state), walk.written_arrays(callee.body)
            self.definitions += [self.head(name, first, inputs, written, ";")] * bool(
                callee.recursion
            )
            self.tables(callee.body)
            self.function(name, first, inputs, callee.body)
            self.definitions[-1].insert(0, "[[gnu::noinline]]")
        received = *callee.sizes, *callee.scalars, *(callee.strides or ()), *callee.arrays
        given = *call.values, *(build.op("address", view.cell) for view in call.views)
        values = dict(zip(received, given, strict=True))
        arguments = ["ctx", *state, *(self.text(values[thing]) for thing in inputs)]
        head, tail = f"if (sl_status {status} = {name}", f") return {status};"
        lines = [*self.fence(), *listed(head, arguments, tail)]
        if call.roots:
            kept = f"const int64_t sl_kept[] = {{{', '.join(map(self.text, call.roots))}}};"
            lines = braces(
                "", [kept, f"const sl::heap::Roots sl_roots({heap.HEAP}, sl_kept);", *lines]
            )
        if not callee.recursion:
            return lines
        room = sum(heap.frame_bytes(body, _stack_bytes) for body in (self.body, callee.body))
        message, at = "maximum recursion depth exceeded", call.position or callee.position
        site = heap.site("SL_GUARD_ERROR", at, message, "{}", string("RecursionError"))
        # A tail call would turn a recursion that has no end into a loop that has none.
        test = heap.failing(f"!sl::has_stack({heap.STACK}, {room})", site)
        return [*test, *lines, "sl::keep_looping();"]

    def move(self, move: ir.Move) -> list[str]:
        slot, array = self.text(move.slot), move.source and move.source.array
        if not array:
            return [f"{slot}.clear();"]
        if array.is_slot or not fits_on_stack(array):
            return [f"{slot}.take({self.name(array) if array.is_slot else self.memory(array)});"]
        status = self.names.of(object(), "status")
        call = f"{slot}.copy({string(array.name)}, {self.name(array)}, {cell_count(array)})"
        return [f"if (sl_status {status} = {call}) return {status};"]

    def memory(self, array: ir.Array) -> str:
        return self.names.of((array, "memory"), f"{array.name}_memory")

    def foreign_call(self, function: ir.Function, operands: Sequence[ir.Expr]) -> list[str]:
        space, status = self.names.of(function, "foreign"), self.names.of("called", "status")
        assert function.foreign
        if function.foreign.is_routine:  # its arrays have their own lengths
            called, operands = (
                function.foreign.symbol,
                operands[: len(operands) - len(function.sizes)],
            )
        else:
            called, own = f"{space}::call", foreign_namespace(space, function, self.is_cuda)
            self.definitions += [own] * (own not in self.definitions)
        arguments = ["queue" if self.is_cuda else "ctx", *map(self.text, operands)]
        call = listed(f"if (sl_status {status} = {called}", arguments, f") return {status};")
        return [*self.fence(), *call]

    def atomic(self, atomic: ir.Atomic) -> str:
        format = f"<sl::{atomic.narrow}_format>" * bool(atomic.narrow and atomic.name not in SWAPS)
        arguments = ", ".join(map(self.text, (atomic.cell, *atomic.operands)))
        name = "store" if atomic.name == "exchange" and not atomic.old else atomic.name
        call = f"sl::atomic_{name}{format}(&{arguments})"
        return f"{self.text(atomic.old)} = {call}" if atomic.old else call

    def labelled(self, label: ir.Label, lines: list[str]) -> list[str]:
        return [*lines, f"{self.name(label)}:;"] if label in self.jumped_to else lines

    def loop(self, loop: ir.For | ir.Forever, jumps: dict[ir.Label, str]) -> list[str]:
        return self.loop_around(loop, self.loop_body(loop, jumps))

    def loop_body(self, loop: ir.For | ir.Forever, jumps: dict[ir.Label, str]) -> list[str]:
        body = loop.body
        if len(body) != 1 or not isinstance(body[0], ir.Labelled):
            return self.block(body, jumps)
        label, inner = body[0].label, body[0].body
        lines = self.block(inner, {**jumps, label: "continue"})
        return self.labelled(label, braces("", lines)) if label in self.jumped_to else lines

    def loop_around(self, loop: ir.For | ir.Forever, lines: list[str]) -> list[str]:
        if isinstance(loop, ir.Forever):
            return braces("for (;;)", ["sl::keep_looping();", *lines])
        index, start = self.name(loop.index), self.text(loop.start)
        test = self.text(build.compare("lt", loop.index, loop.stop))
        head = f"for (int64_t {index} = {start}; {test}; {self.step(loop)})"
        return [*self.unrolling(loop), *braces(head, lines)]

    def step(self, loop: ir.For) -> str:
        index = self.name(loop.index)
        return f"++{index}" if loop.step == 1 else f"{index} += {loop.step}"

    def unrolling(self, loop: ir.For) -> list[str]:
        trips = unrolled_trips(loop) or _SCATTERS_UNROLLED * _is_a_short_scatter(loop)
        return [f"#pragma GCC unroll {trips}"] if trips else []

    def declaration(self, array: ir.Array) -> list[str]:
        type, name = type_name(array.type), self.name(array)
        if array.is_slot:
            return [f"sl::Slot {name}(ctx);"]
        if not array.shape:
            return [f"{type} {name}{{}};"]
        if fits_on_stack(array):
            zeroed = "{}" * (array.type.lanes > 1)  # a masked store reads the lanes that are off
            return [f"alignas(64) {type} {name}[{cell_count(array)}]{zeroed};"]
        memory, shape = self.memory(array), ", ".join(map(self.text, array.shape))
        return [
            f"sl::Scratch<{type}> {memory}(ctx, {string(array.name)}, {{{shape}}});",
            f"if (!{memory}) return {memory}.status();",
            f"{type}* __restrict const {name} = {memory}.data();",
        ]

    def fails(self, check: ir.Check) -> str:
        match check.condition:
            case ir.Op("both", (ir.Op("le", (build.ZERO, index)), ir.Op("le", (same, last)))):
                is_bound = check.guard.kind == "bounds" and index.type.strong == I64
                if is_bound and index == same and not self.is_cuda:
                    return f"!sl::is_index({self.text(index)}, {self.text(build.add(last, 1))})"
        return self.text(build.negate(check.condition))

    def check(self, check: ir.Check) -> list[str]:
        if check.condition == build.TRUE:
            return []
        guard, shown = check.guard, check.shown[:_REPORTED_VALUE_LIMIT]
        at_entry = guard.kind == "precondition"
        message = f"{'precondition' if at_entry else guard.kind + ' guard'} failed: {guard.claim}"
        fields = [
            "SL_CONTRACT_ERROR" if at_entry else "SL_GUARD_ERROR",
            string(Path(guard.position.file).name),
            str(guard.position.line),
            string(message),
            f"{{{', '.join(string(name) for name, _ in shown)}}}",
            string(" ".join(errors_of(guard))),
            *[string(guard.recipe)] * bool(guard.recipe),
        ]
        values = "".join(f", {self.text(value)}" for _, value in shown)
        report = self.report(f"{{{', '.join(fields)}}}", values)
        return braces(f"if ({self.fails(check)}) [[unlikely]]", report)

    def report(self, site: str, values: str) -> list[str]:
        return [f"static constexpr sl::Site site{site};", f"return sl::fail(ctx, site{values});"]

    def threads(self, loop: ir.For, work: ir.Expr) -> list[str]:
        begin, end = (ir.Var(f"{loop.index.name}_{side}") for side in ("begin", "end"))
        part = _with_scratch_outside(ir.For(loop.index, begin, end, loop.body))
        inputs = [thing for thing in inputs_of((part,)) if thing not in (begin, end)]
        name = self.names.of(object(), f"over_{loop.index.name}")
        has_heap = heap.HEAP in heap.threads_state((part,))
        self.function(
            name, [f"sl::heap::Heap* {_PARENT}"] * has_heap, [begin, end, *inputs], (part,)
        )

        written = set(walk.written_arrays(loop.body))
        # A copy of what lives on the stack would be slow to make, and would lose the writes.
        arrays = [a for a in inputs if isinstance(a, ir.Array) and fits_on_stack(a)]
        shared = [a for a in arrays if a.shape or a in written]
        captures = ", ".join(["=", *(f"&{self.name(a)}" for a in shared if not a.intent)])
        count = self.text(build.subtract(loop.stop, loop.start))
        offset = "" if loop.start == build.ZERO else f" + ({self.text(loop.start)})"
        arguments = [
            "ctx",
            *[heap.HEAP] * has_heap,
            f"begin{offset}",
            f"end{offset}",
            *map(self.name, inputs),
        ]
        task, status = (self.names.of(object(), word) for word in ("share", "status"))
        head = f"const auto {task} = [{captures}](int64_t begin, int64_t end)"
        amount = self.names.of(object(), "work")
        call = f"sl::parallel_for(ctx, {count}, {amount}, {task})"
        estimate = [f"const double {amount} = {self.text(work)};"]
        if loop.claim is ir.Claim.TASKS:
            call, estimate = f"sl::run_tasks(ctx, {count}, {task})", []
        return [
            *braces(head, listed(f"return {name}", arguments, ";"), ";"),
            *estimate,
            *self.fence(),
            f"if (sl_status {status} = {call}) return {status};",
        ]


def inputs_of(block: Block) -> list[ir.Var | ir.Array]:
    """What a block uses and does not declare. Constant tables and regions are global."""
    own = set(walk.declared_arrays(block))
    arrays = dict.fromkeys(cell.array for cell in walk.cells(block))
    return [
        *walk.free_variables(block),
        *(a for a in arrays if a not in own and a.contents is None and not a.field),
    ]


def cell_count(array: ir.Array) -> int:
    return math.prod(max(build.constant_of(length) or 0, 1) for length in array.shape)


def fits_on_stack(array: ir.Array) -> bool:
    constant = all(isinstance(length, ir.Const) for length in array.shape)
    return constant and cell_count(array) * array.type.bytes <= _STACK_BYTE_LIMIT


def _stack_bytes(array: ir.Array) -> int:
    return cell_count(array) * array.type.bytes * array.type.lanes * fits_on_stack(array)


def _weight(expr: ir.Expr) -> int:
    """A gather is code for each lane."""
    index = expr.indices[0] if isinstance(expr, ir.Load) and expr.indices else None
    index = index.args[0] if isinstance(index, ir.Op) and index.name == "masked" else index
    is_run = isinstance(index, ir.Op) and index.name == "ramp" and index.args[1] == build.ONE
    return 4 * index.type.lanes if index and index.type.lanes > 1 and not is_run else 1


def _with_scratch_outside(loop: ir.For) -> Stmt:
    """A thread's range is never empty, and its iterations can use the same memory in turn."""
    outside, body = list[ir.Array](), loop.body
    while len(body) == 1 and isinstance(body[0], ir.Local):
        outside, body = outside + list(body[0].arrays), body[0].body
    is_steady = not any(isinstance(part, ir.Move) for part in walk.statements(body))
    moved = tuple(
        array
        for array in outside
        if is_steady and not fits_on_stack(array) and not array.is_slot
        if loop.index not in walk.variables(*array.shape) and not walk.reads_memory(*array.shape)
    )
    return ir.Local(moved, walk.without_locals((loop,), moved)) if moved else loop


def _is_a_short_scatter(loop: ir.For) -> bool:
    """The loop's own counting is then much of its work, and vectors cannot share it."""
    inside = list(walk.statements(loop.body))
    stored = [cell for s in inside if isinstance(s, ir.Store) and (cell := s.target).indices]
    if loop.step > 1 or not stored or any(loop.index in walk.variables(cell) for cell in stored):
        return False
    is_straight = all(
        isinstance(s, ir.Store | ir.Check | ir.Let | ir.Local | ir.If) for s in inside
    )
    return is_straight and len(inside) <= _SCATTER_STATEMENT_LIMIT


def unrolled_trips(loop: ir.For) -> int:
    """Zero unless the loop is short and constant."""
    trips = build.constant_of(build.subtract(loop.stop, loop.start))
    trips = trips and -(-trips // loop.step)
    if trips is None or not 1 < trips <= _UNROLLED_TRIP_LIMIT:
        return 0
    nodes = sum(_weight(expr) for expr in walk.all_expressions(loop.body))
    # A loop as short as a filter's taps spends much of its time on its own ends.
    is_tiny = trips <= 3 and not walk.contains_loop(loop.body)
    return trips if trips * nodes <= _UNROLLED_NODE_LIMIT * (1 + 5 * is_tiny) else 0
