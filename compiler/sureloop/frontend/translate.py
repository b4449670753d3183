"""The frontend's entry: from a snapshot to an IR function."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sureloop.capture.binding import Returns
from sureloop.capture.classes import UserClass
from sureloop.capture.schemas import Layout
from sureloop.capture.snapshot import Options, Snapshot
from sureloop.errors import Diagnostic, InternalError, Refusal
from sureloop.frontend.building.draft import Builder, Skipped, finish
from sureloop.frontend.building.values import (
    NONE,
    AlreadyReported,
    Choice,
    Ragged,
    Sequence,
    Unreached,
    Value,
)
from sureloop.frontend.finishing import storage
from sureloop.frontend.finishing.blocks import finished, own_guards
from sureloop.frontend.finishing.domains import domain_of, guard_domains
from sureloop.frontend.finishing.windows import with_heap_placed
from sureloop.frontend.finishing.zeros import needless_fills, without
from sureloop.frontend.flow.array_choices import copy_chosen, guessed
from sureloop.frontend.flow.by_value import with_first_origins
from sureloop.frontend.flow.contexts import entered
from sureloop.frontend.flow.joins import for_each_option
from sureloop.frontend.frame import RETURNED, Frame, Names, Unit, shown_name
from sureloop.frontend.indexing import windows
from sureloop.frontend.inference.aliasing import Aliasing, with_settled_aliasing
from sureloop.frontend.inference.assumptions import Inquiry, Specialiser
from sureloop.frontend.inference.heap_typing import HeapTyping, Unending, with_settled_heap
from sureloop.frontend.limits import OutOfFuel, check_limits, outlined_in, too_deep, too_long
from sureloop.frontend.objects import protocols
from sureloop.frontend.python import outside, structs
from sureloop.frontend.python.bound_parameters import bind_parameters, check_preconditions
from sureloop.frontend.python.calls import call_value, read_call
from sureloop.frontend.python.contracts import axis_limits, require_indices
from sureloop.frontend.python.expressions import binary, read_condition, read_expression, truth_of
from sureloop.frontend.python.fast_paths import dispatching
from sureloop.frontend.python.foreign import require_plain_signature
from sureloop.frontend.python.helpers import call_numba
from sureloop.frontend.python.library_calls import call_prelude
from sureloop.frontend.python.results import Results
from sureloop.frontend.python.statements import bind, read_block
from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.extents import formula
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.wellformed import check_wellformed
from sureloop.language.annotations import Intent
from sureloop.language.types import I64, Type

Widths = tuple[Type, ...]


def translate(
    kernel: Snapshot,
    index_types: Widths | None = None,
    inquiry: Inquiry | None = None,
    met: dict[ir.Function, Snapshot] | None = None,
) -> ir.Function:
    """`index_types` says how each `Index` or `Offsets` array is stored. The default is i64.

    The function of an inquiry serves only inference. `met` gains each function, with its kernel.
    """
    assert kernel.signature
    assert kernel.options
    on_gpu = kernel.options.on_gpu
    done: dict[tuple[Snapshot, Options, Widths, int], ir.Function] = {}

    knots: dict[tuple[Snapshot, Options, Widths, int], ir.Recursion | None] = {}

    def read_function(
        snapshot: Snapshot, options: Options, widths: Widths, order: int, is_declaration: bool
    ) -> ir.Function:
        own = inquiry if snapshot is kernel else None
        options = replace(options, on_gpu=on_gpu)
        # Under an exact caller, a path that agrees only over the reals is not taken.
        if snapshot.fast_paths and snapshot.options and options.fast == snapshot.options.fast:
            snapshot = dispatching(snapshot)
        given = snapshot, options, widths, partial(once, order=order), own, order, is_declaration
        read = partial(_function, *given, (kernel.primal or kernel).classes)
        layout = snapshot.binding.layout if snapshot.binding else Layout()
        return with_settled_heap(
            lambda typing: with_settled_aliasing(partial(read, typing)), layout, own
        )

    def once(snapshot: Snapshot, options: Options, widths: Widths, order: int = 0) -> ir.Function:
        key = snapshot, options, widths, order
        if key in knots and key not in done:  # it is being read, and so calls itself
            knots[key] = knots[key] or ir.Recursion()
            return replace(
                read_function(snapshot, options, widths, order, True), recursion=knots[key]
            )
        if key not in done:
            knots[key] = None
            try:
                made = read_function(snapshot, options, widths, order, False)
            finally:
                knot = knots.pop(key)
            done[key] = replace(made, recursion=knot, is_outlined=True) if knot else made
            if knot:
                knot.definition = done[key]
            if met is not None:
                met[done[key]] = snapshot
        return done[key]

    defaults = tuple(I64 for array in kernel.signature.arrays if array.bound is not None)
    try:
        check_limits(kernel)
        return once(kernel, kernel.options, index_types or defaults)
    except RecursionError:
        raise too_deep(kernel) from None
    except Unending:
        message = f"the kinds of value in {kernel.name} grow without end"
        fix = "link objects of a class, in place of tuples that hold tuples"
        raise kernel.source.refusal("too-large", message, kernel.source.definition, fix) from None
    except OutOfFuel:
        raise too_long(kernel) from None


class _Reader(Frame):
    def hold(self, value: Value) -> Value:
        self.unit.fuel.burn()
        return super().hold(value)

    def value(self, node: ast.expr) -> Value:
        depth = len(self.builder.scope)
        if isinstance(value := self.options(node), Choice):
            return windows.opened(self, copy_chosen(self, value, self.builder.scope[:depth], node))
        return value

    def resolved(self, value: Value, node: ast.AST) -> Value:
        if not isinstance(value, Choice):
            return value
        return windows.opened(
            self, entered(self, guessed(self, value.options, value.selector, node))
        )

    def options(self, node: ast.expr) -> Value:
        self.unit.fuel.burn()
        value = read_call(self, node) if isinstance(node, ast.Call) else read_expression(self, node)
        if not isinstance(value, tuple):
            return value
        return windows.opened(
            self, value, shown_name(getattr(node, "id", getattr(node, "attr", "array")))
        )

    def call(
        self,
        function: Value,
        arguments: Iterable[Value],
        node: ast.AST,
        keywords: Names | None = None,
    ) -> Value:
        return call_value(self, function, list(arguments), dict(keywords or {}), node)

    def operate(self, name: str, left: Value, right: Value, node: ast.AST) -> Value:
        return binary(self, name, [left, right], node)

    def truth(self, value: Value, node: ast.AST) -> Expr:
        return truth_of(self, value, node)

    def thaw(self, frozen: object, name: str) -> Value:
        return outside.thaw(self, frozen, name, self.arithmetic(self.statement).binary)

    def plain(self, value: Value, node: ast.AST) -> Value:
        return protocols.plain(self, value, node)

    def sequence(self, value: Value, node: ast.AST) -> Sequence:
        return protocols.sequence(self, value, node)

    def closed(self, view: ir.View) -> Value:
        return windows.closed(self, view, self.statement)

    def condition(self, node: ast.expr) -> Expr:
        return read_condition(self, node)

    def bind(self, target: ast.expr, value: Value) -> None:
        bind(self, target, value)

    def call_prelude(self, name: str, arguments: Iterable[Value], node: ast.expr) -> Value:
        return call_prelude(self, name, list(arguments), {}, node)

    def run(self, block: list[ast.stmt]) -> None:
        read_block(self, block)


def _function(
    snapshot: Snapshot,
    options: Options,
    index_types: Widths,
    callees: Callable[..., ir.Function],
    inquiry: Inquiry | None,
    order: int,
    is_declaration: bool,
    classes: Mapping[str, UserClass],
    typing: HeapTyping,
    aliasing: Aliasing,
) -> ir.Function:
    """If it will be differentiated, `order` times, it has operations that only `adjoint` knows."""
    if snapshot.primal:
        from sureloop.autodiff.functions import adjoint_of

        *earlier, last = options.derivatives
        own = replace(options, derivatives=tuple(earlier))
        primal = callees(snapshot.primal, own, index_types, order=order + 1)
        adjoint = adjoint_of(primal, last, is_last=not order)
        adjoint = replace(adjoint, body=own_guards(adjoint.body))
        if not order:
            check_wellformed(adjoint)
        return adjoint
    if snapshot.options and snapshot.options.equations:
        from sureloop.frontend.recurrences.loops import as_loops

        snapshot = as_loops(snapshot)
    signature, definition = snapshot.signature, snapshot.source.definition
    assert signature
    binding, declared = snapshot.binding, signature
    if binding:
        # Each reading finds the outputs for itself.
        signature = replace(binding, assumed=replace(binding.assumed, returns=Returns())).signature
        if snapshot.sizes_named:
            message = (
                f"{snapshot.name} uses the size {snapshot.sizes_named[0]}, but has no signature"
            )
            raise snapshot.source.refusal("bad-signature", message, definition, "annotate it")
    sizes = {name: ir.Var(name) for name in signature.sizes}
    builder = Builder(order)
    typing.start_reading()
    unit = Unit(
        builder,
        options,
        sizes,
        callees,
        Specialiser(builder, inquiry),
        binding,
        aliasing,
        typing,
        classes,
    )
    frame = _Reader(replace(unit, outlined=outlined_in(snapshot)), snapshot)
    frame.unit.frames.append(frame)
    definition = frame.snapshot.source.definition
    at, widths = frame.at(definition), iter(index_types)

    scalars, arrays = [], []
    for parameter in signature.parameters:
        if parameter.intent is None:
            received, frame.names[parameter.name] = storage.parameter(
                parameter.name, parameter.type
            )
            scalars += received
            continue
        shape = tuple(formula(axis, sizes) for axis in parameter.shape)
        array = ir.Array(parameter.name, parameter.type, shape, parameter.intent, position=at)
        if parameter.bound is not None:
            bound = formula(parameter.bound, sizes)
            # Offsets that are written are only indices until the end, where their order is checked.
            bound = build.add(bound, 1) if parameter.offsets and parameter.is_written else bound
            array = replace(
                array,
                type=next(widths),
                bound=bound,
                offsets=parameter.offsets and not parameter.is_written,
            )
        arrays.append(array)
    named = {array.name: array for array in arrays}
    for number, parameter in enumerate(signature.arrays):
        if parameter.domain:
            domain = domain_of(parameter.domain, sizes, named)
            arrays[number] = replace(arrays[number], domain=domain)
        array = arrays[number]
        frame.names[array.name] = Ragged(array) if domains.is_ragged(array) else build.whole(array)
    if signature.result:
        frame.result = ir.Array("result", signature.result, (), Intent.OUT, position=at)
        arrays.append(frame.result)
    results = Results(frame, [array for array in arrays if array.name in signature.returned])
    if binding or signature.returned:
        frame.give = results.give
    for name in signature.returned:
        del frame.names[name]
    structs.join_parts(frame, signature, frame.names)
    if binding:
        results.records = bind_parameters(frame, binding, scalars, results.objects)
    builder.scope[:0] = [*sizes.values(), *scalars, *arrays]

    for length in (*sizes.values(), *(length for array in arrays for length in array.shape)):
        builder.facts.learn(build.compare("ge", length, 0))

    frame.numba = None if binding else snapshot.numba
    opening = (
        0 if binding and (snapshot.numba or binding.on_heap) else len(frame.snapshot.source.opening)
    )
    with builder.inner() as entry:
        if binding:
            check_preconditions(frame, binding)
        frame.run(definition.body[:opening])
        known = builder.facts.rows
    builder.facts.rows = known
    with builder.inner() as body:
        if binding and snapshot.numba:
            _read_as_called(frame, results)
        else:
            frame.run([] if options.foreign or is_declaration else definition.body[opening:])
        if binding and frame.reachable and RETURNED not in frame.names:  # or else one was refused
            results.give(NONE, definition)
    typing.confirm()
    aliasing.confirm(unit.may_move)
    returns, outputs = results.settle(body)
    arrays += outputs
    if inquiry and binding:
        declared = replace(binding, assumed=replace(binding.assumed, returns=returns)).signature
    builder.nest(partial(ir.Labelled, frame.returns.label), body)
    for parameter, array in zip(signature.arrays, arrays, strict=False):
        if parameter.offsets and parameter.is_written and array.bound and not is_declaration:
            claim = f"{parameter.name} is {parameter.declared}"
            require_indices(
                frame, build.whole(array), build.subtract(array.bound, 1), True, claim, definition
            )

    problems: list[Diagnostic | Skipped] = []
    blocks = [with_first_origins(frame, finish(part, problems)) for part in (entry, builder.draft)]
    blocks[1] = results.applied(blocks[1])
    if diagnostics := {str(p): p for p in problems if isinstance(p, Diagnostic)}:
        raise Refusal(list(diagnostics.values()))
    if problems and frame.unit.refused:
        raise Refusal(frame.unit.refused[-1:])
    if problems:
        raise InternalError(f"a statement of {snapshot.name} was left out, with no refusal")
    fills = needless_fills(blocks[1], outputs) if frame.is_for_a_cpu else {}
    # An earlier reading may have seen other loops, and the caller goes by that one.
    sparse = binding.assumed.returns.sparse if binding and not inquiry else [a.name for a in fills]
    fills = {array: fill for array, fill in fills.items() if array.name in sparse}
    returns = replace(returns, sparse=tuple(sparse))
    if inquiry and binding:
        inquiry.returns = returns
    if binding and binding.gives_zeros:
        given = {array: replace(array, intent=Intent.INOUT) for array in fills}
        blocks[1] = walk.replace_arrays(without(blocks[1], fills.values()), given)
        arrays = [given.get(array, array) for array in arrays]
    if binding and not inquiry and returns != binding.assumed.returns:
        raise InternalError(f"two readings of {snapshot.name} differ on what it returns")
    blocks = [with_heap_placed(unit.storage.block(block), unit.storage) for block in blocks]
    if returns.heap:
        blocks[1] = (ir.HeapOp("adopt", (ir.Load(results.objects, (build.ZERO,)),), at), *blocks[1])
    if any(array.domain for array in arrays):
        blocks = list(map(guard_domains, blocks))
    arrays = list(map(frame.unit.storage.array, arrays))
    if written := [array for array in walk.written_arrays(blocks[0]) if array.intent]:
        message = f"a precondition of {snapshot.name} writes to {written[0].name}"
        fix = "call the function in a statement of its own, and assert its result"
        raise frame.refuse("read-only", message, definition, fix)
    tests = {frame.at(s.test) for s in definition.body[:opening] if isinstance(s, ast.Assert)}

    def as_precondition(statement: ir.Stmt) -> Block:
        if isinstance(statement, ir.Check) and statement.guard.position in tests:
            involved = _arrays_involved(statement, arrays)
            claim = statement.guard.claim + (f" (of {', '.join(involved)})" if involved else "")
            guard = replace(statement.guard, kind="precondition", claim=claim)
            return (replace(statement, guard=guard),)
        return (statement,)

    blocks[0] = walk.rewrite_statements(blocks[0], as_precondition)
    if any(isinstance(s, ir.Call) for block in blocks for s in walk.statements(block)):
        blocks[0] = axis_limits(arrays, at) + blocks[0]
    checks, work = map(finished, blocks)
    function = ir.Function(
        snapshot.name,
        declared,
        (*sizes.values(), *results.rooms),
        tuple(scalars),
        tuple(arrays),
        checks,
        work,
        at,
        options.strict,
        options.fast,
        proofs=options.proofs,
        is_lenient=bool(binding and not binding.assumed.is_strict),
        foreign=options.foreign,
        objects=returns.heap.effects if returns.heap else (),
        promotions=() if _NAMES_F64.search(snapshot.source.text) else tuple(unit.promotions),
    )
    if is_declaration:
        return replace(function, body=(), is_declaration=True, is_outlined=True)
    if options.foreign:
        require_plain_signature(function)
    if not inquiry and not order:
        check_wellformed(function)
    return function


# A kernel that names the type has chosen it.
_NAMES_F64 = re.compile(r"\b(f64|float64|double)\b")


def _read_as_called(frame: Frame, results: Results) -> None:
    """A kernel that is Numba's function means what a call of that from Python does."""
    node = frame.snapshot.source.definition
    callee = replace(frame.snapshot, signature=None, binding=None)
    with suppress(Unreached, AlreadyReported):
        value = call_numba(frame, callee, frame.names, node)
        for_each_option(frame, value, lambda option: results.give(option, node), node, ())
    frame.reachable = False


def _arrays_involved(check: ir.Check, arrays: list[ir.Array]) -> list[str]:
    """The arguments that a precondition reads, or whose shapes give its sizes."""
    used = set(walk.variables(check.condition))
    read = {cell.array for cell in walk.cells((check,))}
    return [a.name for a in arrays if a in read or used.intersection(walk.variables(*a.shape))]
