"""A function that calls itself is a function of the IR, made for the call that starts it.

    depth(parent, k - 1)   ->   call depth(len(parent), k - 1, parent, result)

An array is passed as a view. Every other value is passed in the words of its schema, which is the
join over all calls, and so is the result's. Those, and what the function writes, are its summary.
It starts empty, and grows with each reading of the kernel; see inference/heap_typing.py.
"""

import ast
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from sureloop.capture import schemas
from sureloop.capture.groups import Listed, like
from sureloop.capture.schemas import NOTHING, Schema
from sureloop.capture.signature import Parameter, Signature
from sureloop.capture.snapshot import Snapshot, key_of
from sureloop.errors import Diagnostic, Refusal
from sureloop.frontend.building.draft import Builder, Skipped, finish
from sureloop.frontend.building.tags import Closure, Generator, Maybe, Words, is_a, tag_of
from sureloop.frontend.building.values import (
    NONE,
    AlreadyReported,
    Static,
    Unreached,
    Value,
)
from sureloop.frontend.finishing.blocks import finished
from sureloop.frontend.finishing.storage import Storage
from sureloop.frontend.finishing.windows import with_heap_placed
from sureloop.frontend.flow import joins
from sureloop.frontend.flow.by_value import with_first_origins
from sureloop.frontend.flow.homes import standard
from sureloop.frontend.frame import Frame, Names, Recursive, Unit, shown_name
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.inference.aliasing import Aliasing, with_settled_aliasing
from sureloop.frontend.inference.assumptions import Specialiser
from sureloop.frontend.inference.heap_typing import OUTPUT, Finding, Part
from sureloop.frontend.objects import words
from sureloop.frontend.python import closures, contracts
from sureloop.ir import build, views, walk
from sureloop.ir import nodes as ir
from sureloop.language.annotations import Intent
from sureloop.language.sizes import Size
from sureloop.language.types import F64, INT, Type

Read = Callable[[Frame, Names], Value]  # the function's body, in place
_SIGNATURE_LIMIT = 24


@dataclass
class _Summary:
    parameters: list[Schema]
    result: Schema = NOTHING
    written: set[str] = field(default_factory=set)
    stores: set[Part | None] = field(default_factory=set)  # None is for a print
    lengths: dict[tuple[str, int], int | None] = field(
        default_factory=dict
    )  # where all calls agree


@dataclass
class _Arguments:
    """`arrays` has each view once, under its parameter's name."""

    arrays: dict[str, ir.View] = field(default_factory=dict)
    others: list[Value] = field(default_factory=list)


def is_recursive(frame: Frame, callee: Snapshot) -> bool:
    """It is found to be when it is called while it is being read."""
    at, unit = callee.source.position(callee.source.definition), frame.unit
    if unit.typing.knows(Finding.RECURSES, at):
        return True
    if any(
        each.snapshot.source.position(each.snapshot.source.definition) == at for each in unit.frames
    ):
        unit.typing.learn(Finding.RECURSES, at)
        raise AlreadyReported
    return False


def _mapped(value: Value, change: Callable[[Value], Value]) -> Value:
    if isinstance(value, tuple) and not tag_of(value, Words) and not is_a(value, Maybe):
        return like(value, [_mapped(item, change) for item in value])
    return value if isinstance(value, Static) and value != NONE else change(value)


def _structure(value: Value) -> Hashable:
    """What is the same in every reading."""
    if isinstance(value, Static):
        return repr(key_of(value.value))
    if not isinstance(value, tuple):
        return value
    tag = getattr(value, "tag", None)
    if isinstance(tag, Closure | Generator):
        tag = tag.snapshot.source.position(tag.snapshot.source.definition)
    return type(value), tag, getattr(value, "fields", ()), *map(_structure, value)


def _passable(frame: Frame, value: Value, node: ast.AST) -> Value:
    if isinstance(value, Listed) and value.origin:
        words.demand_heap(frame, value, node)
    if isinstance(value, tuple) and not tag_of(value, Words):
        return like(value, [_passable(frame, item, node) for item in value])
    if isinstance(value := frame.hold(value), ir.View):
        array, base = value.cell.array, frame.unit.storage.original(value.cell.array)
        if array.is_window:
            return words.storable(frame, value, node)
        if (
            views.has_strides(value)
            and array not in frame.unit.storage.doubtful
            and not base.layout
        ):
            return standard(value)
        frame.unit.read_only.add(
            (copy := elementwise.formula(frame, value, node).keep("temporary")).cell.array
        )
        return _passable(frame, copy, node)
    return words.storable(frame, value, node)


def _split(given: Names) -> tuple[_Arguments, Hashable]:
    found = _Arguments()

    def take(stem: str, value: Value) -> Value:
        if not isinstance(value, ir.View):
            found.others.append(value)
            return build.ZERO
        name = next((name for name, view in found.arrays.items() if view == value), None)
        name = name or stem + "_" * sum(own.rstrip("_") == stem.rstrip("_") for own in found.arrays)
        found.arrays[name] = value
        return Static(f"{name} {value.cell.type} {len(value.shape)}")

    return found, tuple(
        (name, _structure(_mapped(value, partial(take, shown_name(name)))))
        for name, value in given.items()
    )


def call(caller: Frame, callee: Snapshot, given: Names, read: Read, node: ast.AST) -> Value:
    unit, typing = caller.unit, caller.unit.typing
    root = unit.recursive.root if unit.recursive else caller.place(node)
    function = root, callee.source.position(callee.source.definition)
    outside = typing.summaries.setdefault(function, [])
    count = typing.rely_on(function, partial(len, outside))
    given = given | {f"global{k}@": caller.thaw(outside[k], "global") for k in range(count)}
    given = {name: _passable(caller, closures.sealed(value), node) for name, value in given.items()}
    while True:
        arguments, structure = _split(given)
        key, own = (
            (function, structure),
            [words.schema_of(caller, value) for value in arguments.others],
        )
        summary = typing.summaries.setdefault(key, _Summary(own))
        if not (escaping := _escaping(caller, key, arguments, summary)):
            break
        given = {
            name: _mapped(value, lambda v: words.storable(caller, v, node) if v in escaping else v)
            for name, value in given.items()
        }
    if (
        sum(isinstance(other, tuple) and other[0] == function for other in unit.callees)
        > _SIGNATURE_LIMIT
    ):
        message = f"{callee.name} calls itself with ever more kinds of argument"
        raise caller.refuse(
            "too-large", message, node, "pass a list in place of a tuple that grows"
        )
    summary.parameters = list(map(typing.classes.join, summary.parameters, own))
    for name, view in arguments.arrays.items():
        for axis, length in enumerate(map(caller.builder.facts.plain, view.shape)):
            known = (
                int(length.value) if isinstance(length, ir.Const) and length.value >= 0 else None
            )
            if summary.lengths.setdefault((name, axis), known) != known:
                summary.lengths[name, axis] = None
    typing.rely_on(key, partial(_state, caller, summary))
    if key not in unit.callees or _state(caller, summary) != unit.callees[key][1]:  # type: ignore[index]
        if key in unit.callees:
            raise AlreadyReported  # its summary has grown, so this reading will not count
        reader = _Reader(
            caller,
            callee,
            key,
            summary,
            given,
            arguments,
            Recursive(root, summary.written, outside, {}),
        )
        unit.callees[key] = reader.declaration, _state(caller, summary)
        definition = with_settled_aliasing(partial(reader.read, read))
        unit.callees[key] = definition, unit.callees[key][1]  # type: ignore[index]
        if _state(caller, summary) != unit.callees[key][1]:  # type: ignore[index]
            raise AlreadyReported
    return _emit(caller, unit.callees[key][0], summary, arguments, node)  # type: ignore[index]


def _state(frame: Frame, summary: _Summary) -> object:
    classes = frame.unit.typing.classes
    stores = {part and (classes.root(part[0]), part[1]) for part in summary.stores}
    return (
        *map(classes.resolved, (*summary.parameters, summary.result)),
        set(summary.written),
        stores,
        dict(summary.lengths),
    )


def _escaping(
    frame: Frame, key: Hashable, arguments: _Arguments, summary: _Summary
) -> list[ir.View]:
    """The arrays that the callee keeps, and those that overlap one that it writes."""
    owners = {name: frame.unit.owner(view.cell.array) for name, view in arguments.arrays.items()}
    frame.unit.typing.rely_on((key, "written"), lambda: set(summary.written))
    written = [owners[name] for name in summary.written]
    return [
        view
        for name, view in arguments.arrays.items()
        if frame.unit.typing.knows(Finding.ON_HEAP, (key, name))
        or (owners[name] in written and [*owners.values()].count(owners[name]) > 1)
    ]


def _columns(schema: Schema) -> Iterator[tuple[Type, bool]]:
    return ((F64 if sort == "f" else INT, sort == "r") for sort in schemas.columns(schema))


class _Reader:
    def __init__(
        self,
        caller: Frame,
        callee: Snapshot,
        key: Hashable,
        summary: _Summary,
        given: Names,
        arguments: _Arguments,
        recursive: Recursive,
    ) -> None:
        self.caller, self.callee, self.key, self.summary = caller, callee, key, summary
        self.given, self.arguments, self.recursive = given, arguments, recursive
        self.schemas, self.result = list(summary.parameters), summary.result
        at, parameters, self.arrays = callee.source.position(callee.source.definition), [], {}
        for name, view in arguments.arrays.items():
            intent = Intent.INOUT if name in summary.written else Intent.IN
            known = [summary.lengths[name, axis] for axis in range(len(view.shape))]
            axes = tuple(Size(f"{name}.length{k}") if n is None else n for k, n in enumerate(known))
            shape = tuple(ir.Var(n.name) if isinstance(n, Size) else build.integer(n) for n in axes)
            self.arrays[name] = ir.Array(name, view.cell.type, shape, intent, position=at)
            parameters.append(Parameter(name, view.cell.type, intent, axes))
        sizes = tuple(walk.variables(*(n for array in self.arrays.values() for n in array.shape)))
        columns = (column for schema in self.schemas for column in _columns(schema))
        scalars = tuple(
            ir.Var(f"argument{k}", type, is_reference=r) for k, (type, r) in enumerate(columns)
        )
        self.outputs = [
            ir.Array(f"result{k}", type, (), Intent.OUT, position=at, holds_references=is_reference)
            for k, (type, is_reference) in enumerate(_columns(self.result))
        ]
        parameters += (Parameter(array.name, array.type, Intent.OUT) for array in self.outputs)
        signature = Signature(
            (*(Parameter(v.name, v.type) for v in scalars), *parameters),
            None,
            tuple(s.name for s in sizes),
        )
        self.storage = Storage()
        stored = tuple(map(self.storage.array, (*self.arrays.values(), *self.outputs)))
        function = ir.Function(
            callee.name,
            signature,
            sizes,
            scalars,
            stored,
            (),
            (),
            at,
            fast=caller.unit.options.fast,
        )
        self.declaration = replace(
            function,
            is_lenient=True,
            is_outlined=True,
            recursion=ir.Recursion(),
            is_declaration=True,
        )

    def frame(self, aliasing: Aliasing) -> Frame:
        old, builder, declared = (
            self.caller.unit,
            Builder(self.caller.builder.derivative_order),
            self.declaration,
        )
        builder.scope += [*declared.sizes, *declared.scalars, *self.arrays.values(), *self.outputs]
        for size in declared.sizes:
            builder.facts.learn(build.compare("ge", size, 0))
        binding = old.binding and replace(
            old.binding, assumed=replace(old.binding.assumed, contiguous=())
        )
        unit = Unit(
            builder,
            old.options,
            {},
            old.kernel,
            Specialiser(builder),
            binding,
            aliasing,
            old.typing,
            old.classes,
            self.recursive,
            callees=old.callees,
        )
        unit.storage.stored |= self.storage.stored
        unit.storage.originals |= self.storage.originals
        unit.places.update({array: (self.key, name) for name, array in self.arrays.items()})
        frame = type(self.caller)(unit, self.callee)
        frame.path, frame.dialect = (self.key[0],), self.caller.dialect  # type: ignore[index]
        frame.error_model = self.caller.error_model
        return frame

    def read(self, read: Read, aliasing: Aliasing) -> ir.Function:
        frame, declared = self.frame(aliasing), self.declaration
        unit, node = frame.unit, frame.snapshot.source.definition
        scalars, schemas_left = iter(declared.scalars), iter(self.schemas)

        def received(value: Value) -> Value:
            if isinstance(value, ir.View):
                return build.whole(
                    next(self.arrays[n] for n, own in self.arguments.arrays.items() if own == value)
                )
            schema = next(schemas_left)
            return words.value_of(
                frame, schema, [next(scalars) for _ in schemas.columns(schema)], node
            )

        names = {name: _mapped(value, received) for name, value in self.given.items()}
        for k, frozen in enumerate(self.recursive.outside):
            if f"global{k}@" in names:
                self.recursive.given[id(frozen)] = names.pop(f"global{k}@")
        with suppress(Unreached):
            joins.for_each_option(
                frame, read(frame, names), partial(self.give, frame, node), node, ()
            )
        self.summary.stores |= {
            unit.typing.parts.get(array) for array in unit.written if array.field
        }
        aliasing.confirm(unit.may_move, may_return_arguments=False)
        problems: list[Diagnostic | Skipped] = []
        body = with_first_origins(frame, finish(frame.builder.draft, problems))
        if diagnostics := [problem for problem in problems if isinstance(problem, Diagnostic)]:
            raise Refusal(diagnostics)
        if problems:
            raise AlreadyReported
        body = finished(with_heap_placed(unit.storage.block(body), unit.storage))
        assert declared.recursion
        declared.recursion.definition = replace(declared, body=body, is_declaration=False)
        return declared.recursion.definition

    def give(self, frame: Frame, node: ast.AST, value: Value) -> None:
        value, classes = words.storable(frame, value, node), frame.unit.typing.classes
        self.summary.result = classes.join(self.summary.result, words.schema_of(frame, value))
        if classes.resolved(self.summary.result) == classes.resolved(self.result):
            pairs = zip(self.outputs, words.words_of(frame, self.result, value, node), strict=True)
            frame.builder.draft += (ir.Store(ir.Load(output), word) for output, word in pairs)


def _emit(
    caller: Frame, function: ir.Function, summary: _Summary, arguments: _Arguments, node: ast.AST
) -> Value:
    unit, builder, at = caller.unit, caller.builder, caller.at(node)
    for name, view in arguments.arrays.items():
        elementwise.fill_blank(caller, view.cell.array, node)  # the callee may read any cell
        if name in summary.written:
            arrays.require_writable(caller, view.cell.array, node)
        if view.cell.array.bound is not None and name in summary.written:
            raise caller.refuse(
                "read-only", f"{function.name} would write to indices", node, "pass a copy"
            )
    lengths = [
        length
        for view, array in zip(arguments.arrays.values(), function.arrays, strict=False)
        for length, declared in zip(view.shape, array.shape, strict=False)
        if isinstance(declared, ir.Var)
    ]
    sizes = [
        contracts.as_size(caller, n, function.name, size.name, node)
        for n, size in zip(lengths, function.sizes, strict=True)
    ]
    pairs = zip(summary.parameters, arguments.others, strict=True)
    given = [
        builder.pin(word, "argument")
        for pair in pairs
        for word in words.words_of(caller, *pair, node)
    ]
    results = [
        ir.Load(ir.Array(function.name, type), (), at) for type, _ in _columns(summary.result)
    ]
    stores = tuple(
        dict.fromkeys(
            r
            for part in sorted(summary.stores, key=repr)
            for r in (unit.typing.of_part(part) if part else [OUTPUT])
        )
    )
    unit.written.extend(stores)
    unit.selections.clear()  # it may change a mask
    passed = [
        unit.storage.view(replace(v, cell=replace(v.cell, position=at)))
        for v in arguments.arrays.values()
    ]
    outputs = (ir.View(cell, (), ()) for cell in results)
    builder.emit(ir.Call(function, (*sizes, *given), (*passed, *outputs), stores, position=at))
    return words.value_of(caller, summary.result, results, node)
