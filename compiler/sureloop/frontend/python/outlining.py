"""Real calls: a helper is read once for each signature, as a function of its own.

    y = step(x[1:], 0.5)   ->  call step(n - 1, 0.5, x[1:], t); y = t

Whatever a signature cannot describe is read in place: overlapping arguments, or a result that is
a view. So is a helper that is small, or that a loop may want to vectorise or share among threads.
"""

import ast
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from sureloop.capture.signature import Parameter, Signature
from sureloop.capture.snapshot import Options, Snapshot
from sureloop.errors import Diagnostic, Refusal
from sureloop.frontend.building.draft import Builder, Skipped, finish
from sureloop.frontend.building.values import (
    ARRAYS,
    SCALARS,
    AlreadyReported,
    Unreached,
    Value,
    views_in,
)
from sureloop.frontend.finishing.blocks import finished
from sureloop.frontend.flow.contexts import outer
from sureloop.frontend.frame import Frame, Unit
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.inference.aliasing import Aliasing, with_settled_aliasing
from sureloop.frontend.inference.assumptions import Inquiry, Specialiser
from sureloop.frontend.python import contracts
from sureloop.frontend.python.call_signatures import Arguments, Unfit, mapped
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.extents import extent_of, formula
from sureloop.ir.nodes import Block
from sureloop.ir.printer import show
from sureloop.ir.wellformed import check_wellformed
from sureloop.language.annotations import Intent
from sureloop.language.sizes import Extent

Read = Callable[[Frame, dict[str, Value]], Value]  # the helper's body, in place

_SMALL = 60  # statements of the IR
_CONSTANT_SETS, _CALLEE_LIMIT = 2, 2000


@dataclass(frozen=True)
class _Callee:
    """`result` is in terms of `outputs`, and `asked` is what it would like to assume."""

    function: ir.Function
    result: Value
    outputs: tuple[ir.Array, ...]
    row_major: frozenset[ir.Array]
    asked: Inquiry | None


def call(
    caller: Frame,
    helper: Snapshot,
    how: Hashable,
    given: dict[str, Value],
    read: Read,
    node: ast.AST,
) -> Value:
    """`how` is all else that `read` depends on."""
    given = {name: caller.hold(value) for name, value in given.items()}
    if not caller.unit.claimed.isdisjoint(caller.builder.indices):
        return read(caller, given)
    with suppress(Unfit):
        for keeps_constants in (True,) if _is_early(caller, helper, given) else (False, True):
            arguments = Arguments(caller, given, keeps_constants)
            key = helper, how, *arguments.key
            if key not in caller.unit.callees and len(caller.unit.callees) < _CALLEE_LIMIT:
                caller.unit.callees[key] = None
                with suppress(Unfit, Refusal, AlreadyReported, Unreached):
                    attempt = partial(_read, caller, helper, arguments, read)
                    caller.unit.callees[key] = with_settled_aliasing(attempt)
            if isinstance(callee := caller.unit.callees.get(key), _Callee):
                return _emit(caller, callee, arguments, node)
    return read(caller, given)


def _is_early(caller: Frame, helper: Snapshot, given: dict[str, Value]) -> bool:
    """A constant makes better code, so the first few sets of them are worth a function each."""
    own = tuple(value if isinstance(value, ir.Const) else None for value in given.values())
    seen = caller.unit.constants.setdefault(helper, [])
    seen += [own] * (own not in seen and len(seen) < _CONSTANT_SETS)
    return own in seen


@dataclass
class _Outputs:
    frame: Frame
    arguments: Arguments
    returned: list[ir.View]
    arrays: list[ir.Array] = field(default_factory=list)
    stand_ins: dict[ir.Array, ir.Array] = field(default_factory=dict)

    def give(self, value: Value) -> Value:
        frame, node = self.frame, self.frame.snapshot.source.definition
        if isinstance(value, ir.Const):
            return value
        type, lengths = elementwise.type_and_shape(frame, value, node)
        shape = [outer(frame, length, self.arguments.sizes) for length in lengths]
        extents = [e for n in shape if n and (e := extent_of(n)) is not None]
        if type.stored != type or len(extents) < len(shape):
            raise Unfit
        sizes = tuple(formula(extent, frame.unit.sizes) for extent in extents)
        name = self.arguments.fresh("result")
        self.arrays.append(
            output := ir.Array(name, type, sizes, Intent.OUT, position=frame.at(node))
        )
        if isinstance(value, SCALARS):
            frame.builder.emit(ir.Store(ir.Load(output), value))
            return ir.Load(output)
        if isinstance(value, ir.View):
            self.stand_ins[self.own_array(value)] = output
        else:
            elementwise.assign(frame, replace(build.whole(output), shape=lengths), value, node)
        return build.whole(output)

    def own_array(self, view: ir.View) -> ir.Array:
        unit, array = self.frame.unit, view.cell.array
        sharers = [v for v in self.returned if unit.storage.original(v.cell.array) is array]
        marked = unit.loans, unit.moved, unit.strided, unit.read_only, unit.storage.stored
        if array.intent or len(sharers) != 1 or not arrays.is_whole(view) or not view.shape:
            raise Unfit
        if array.bound is not None or any(array in each for each in marked):
            raise Unfit
        return array


def _read(
    caller: Frame, helper: Snapshot, arguments: Arguments, read: Read, aliasing: Aliasing
) -> _Callee:
    frame, definition = _frame_for(caller, helper, arguments, aliasing), helper.source.definition
    unit, builder, at = frame.unit, frame.builder, frame.at(definition)
    entry = tuple(
        ir.Check(fact, ir.Guard("precondition", show(fact), at)) for fact in arguments.facts
    )
    for fact in (*(build.compare("ge", size, 0) for size in arguments.sizes), *arguments.facts):
        builder.facts.learn(fact)
    value = read(frame, arguments.names)
    value = value if isinstance(value, ARRAYS) else frame.hold(value)
    aliasing.results.append([unit.owner(view.cell.array) for view in views_in(value)])
    aliasing.confirm(unit.may_move, may_return_arguments=False)
    outputs = _Outputs(frame, arguments, views_in(value))
    result = mapped(value, outputs.give)
    problems: list[Diagnostic | Skipped] = []
    body = walk.replace_arrays(finish(builder.draft, problems), unit.storage.aliases)
    is_dynamic = any(
        isinstance(s, ir.HeapOp) or isinstance(s, ir.Call) and s.callee.recursion
        for s in walk.statements(body)
    )
    if problems or is_dynamic or _is_small(body) or _has_claim(body):
        raise Unfit
    written = set(map(unit.storage.original, walk.written_arrays(body)))
    inputs = {a: a if a in written else replace(a, intent=Intent.IN) for a in arguments.arrays}
    body = walk.replace_arrays(
        walk.without_locals(body, outputs.stand_ins), inputs | outputs.stand_ins
    )
    parameters = [*inputs.values(), *outputs.arrays]
    sizes = tuple(size.name for size in arguments.sizes)
    declared = [Parameter(a.name, a.type, a.intent, tuple(_extents(a))) for a in parameters]
    function = ir.Function(
        helper.name,
        Signature(
            (*(Parameter(v.name, v.type) for v in arguments.scalars), *declared), None, sizes
        ),
        tuple(arguments.sizes),
        tuple(arguments.scalars),
        tuple(parameters),
        contracts.axis_limits(parameters, at) + entry,
        finished(unit.storage.block(body)),
        at,
        fast=unit.options.fast,
        is_lenient=True,
        is_outlined=True,
    )
    if not unit.specialiser.inquiry and not builder.derivative_order:
        check_wellformed(function)
    row_major = frozenset(new for old, new in outputs.stand_ins.items() if old in unit.row_major)
    return _Callee(function, result, tuple(outputs.arrays), row_major, unit.specialiser.inquiry)


def _extents(array: ir.Array) -> Iterator[Extent]:
    for length in array.shape:
        assert (extent := extent_of(length)) is not None
        yield extent


def _frame_for(caller: Frame, helper: Snapshot, arguments: Arguments, aliasing: Aliasing) -> Frame:
    old, builder = caller.unit, Builder(caller.builder.derivative_order)
    builder.scope += [*arguments.sizes, *arguments.scalars, *arguments.arrays]
    asked, binding, sample = old.specialiser.inquiry, old.binding, arguments.sample()
    inquiry = asked and Inquiry({v.name: n for v, n in sample.items()}, asked.is_thrifty)
    if binding:
        assumed = replace(binding.assumed, contiguous=tuple(arguments.row_major))
        binding = replace(binding, assumed=assumed)
    sizes = {size.name: size for size in arguments.sizes}
    unit = Unit(
        builder,
        old.options,
        sizes,
        old.kernel,
        Specialiser(builder, inquiry, set(sample)),
        binding,
        aliasing,
        old.typing,
        old.classes,
    )
    unit = replace(unit, outlined=old.outlined, callees=old.callees, constants=old.constants)
    frame = type(caller)(unit, helper)
    frame.numba, frame.error_model = caller.numba, caller.error_model
    return frame


def _is_small(body: Block) -> bool:
    inside = list(walk.statements(body))
    return len(inside) < _SMALL and not any(
        isinstance(s, ir.Forever | ir.Call)
        or (isinstance(s, ir.For) and walk.variables(s.start, s.stop))
        for s in inside
    )


def _has_claim(body: Block) -> bool:
    """Whether a loop is free of races may depend on more than the signature says."""
    loops = (s for s in walk.statements(body) if isinstance(s, ir.For))
    return any(loop.role or loop.tag.mode is ir.Mode.CLAIMED for loop in loops)


def _emit(caller: Frame, callee: _Callee, arguments: Arguments, node: ast.AST) -> Value:
    function, unit, builder, at = callee.function, caller.unit, caller.builder, caller.at(node)
    passed = list(arguments.arrays.values())
    owners = [unit.storage.original(view.cell.array) for view in passed]
    written = [k for k in range(len(passed)) if function.arrays[k].intent is not Intent.IN]
    if any(owners.count(owners[k]) > 1 for k in written):
        raise Unfit
    if builder.indices and not unit.outlined.is_needed:
        moves = set(walk.variables(*(builder.facts.plain(v.cell) for v in passed)))
        has_effect = written or any(output.shape for output in callee.outputs)
        if not has_effect or not passed or not moves.isdisjoint(builder.indices):
            raise Unfit
    for k in written:
        arrays.require_writable(caller, passed[k].cell.array, node)
    _ask(caller, callee.asked, function, arguments)

    sizes = {
        size.name: contracts.as_size(caller, length, function.name, size.name, node)
        for size, length in zip(function.sizes, arguments.sizes.values(), strict=True)
    }
    scalars = [builder.pin(value, var.name) for var, value in arguments.scalars.items()]
    strict, made = caller.arithmetic(node).with_options(Options()), dict[ir.Array, ir.View]()
    for output in callee.outputs:
        if output.shape:
            shape = [formula(extent, sizes, strict.binary) for extent in _extents(output)]
            is_safe = all(n in sizes.values() or isinstance(n, ir.Const) for n in shape)
            lengths = shape if is_safe else [arrays.checked_length(caller, n, node) for n in shape]
            made[output] = elementwise.scratch(
                caller, tuple(lengths), output.type, node, function.name
            )
        else:
            builder.declare(cell := ir.Array(function.name, output.type, position=at))
            made[output] = build.whole(cell)
    unit.row_major.update(made[output].cell.array for output in callee.row_major)
    unit.selections.clear()  # it may change a mask
    placed = [replace(v, cell=replace(v.cell, position=at)) for v in (*passed, *made.values())]
    statement = ir.Call(
        function, (*sizes.values(), *scalars), tuple(map(unit.storage.view, placed))
    )
    builder.emit([*contracts.preconditions(statement, at), statement])

    def received(value: Value) -> Value:
        if isinstance(value, ir.View):
            return made[value.cell.array]
        return builder.hold(made[value.array].cell) if isinstance(value, ir.Load) else value

    return mapped(callee.result, received)


def _ask(caller: Frame, asked: Inquiry | None, function: ir.Function, arguments: Arguments) -> None:
    """Inference is to grant the caller what the callee would like."""
    if not asked or not (inquiry := caller.unit.specialiser.inquiry):
        return
    given = (*arguments.sizes.values(), *arguments.scalars.values())
    plain = caller.builder.facts.plain
    values = dict(zip(function.sizes + function.scalars, map(plain, given), strict=True))
    for zero in asked.zeros:
        caller.unit.specialiser.equate(walk.substitute(zero, values), build.ZERO)
    inquiry.gaps += (build.tidy(walk.substitute(gap, values)) for gap in asked.gaps)
