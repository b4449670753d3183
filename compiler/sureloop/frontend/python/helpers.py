"""Calls of the user's own functions. A plain function is read in place, or else outlined."""

import ast
import inspect
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from sureloop.capture.groups import Opaque, opaque
from sureloop.capture.numba import NumbaHelper
from sureloop.capture.snapshot import Options, Snapshot, parameters_of
from sureloop.errors import Refusal
from sureloop.frontend.building import syntax
from sureloop.frontend.building.draft import Draft
from sureloop.frontend.building.tags import Generator
from sureloop.frontend.building.values import (
    ARRAYS,
    NONE,
    SCALARS,
    AlreadyReported,
    Broken,
    Static,
    Union,
    Unreached,
    Value,
)
from sureloop.frontend.finishing.scalars import forgetting
from sureloop.frontend.flow import joins, speculation
from sureloop.frontend.frame import RETURNED, Dialect, Frame, Names, shown_name
from sureloop.frontend.indexing import windows
from sureloop.frontend.indexing.elementwise import type_and_shape
from sureloop.frontend.inference.heap_typing import Finding
from sureloop.frontend.numbers import unions, variables
from sureloop.frontend.python import (
    closures,
    numba_calls,
    numba_types,
    outlining,
    outside,
    recursion,
    stencils,
    structs,
)
from sureloop.frontend.python.contracts import call_kernel
from sureloop.ir import nodes as ir

_ITSELF = "closure@"


def bad_call(frame: Frame, problem: str, node: ast.AST) -> Refusal:
    message = f"wrong arguments for {ast.unparse(getattr(node, 'func', node))}: {problem}"
    return frame.refuse("bad-call", message, node, "match the function's parameters")


def call_function(
    frame: Frame,
    callee: Snapshot,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.AST,
) -> Value:
    size_names = callee.signature.sizes if callee.signature else ()
    sizes = {name: keywords.pop(name) for name in size_names if name in keywords}
    if callee.numba and (stencil := callee.numba.stencil):
        out, unit = keywords.pop("out", NONE), frame.unit
        read = partial(_call, frame, callee, node=node, options=unit.options, numba=callee.numba)
        return stencils.call(
            frame, stencil, read, matched(frame, callee, positional, keywords, node), out, node
        )
    if callee.numba and callee.numba.outputs:
        positional = [*positional, *_outputs(callee.numba, len(positional), keywords)]
    arguments, options = matched(frame, callee, positional, keywords, node), frame.unit.options
    if callee.signature:
        arguments = structs.in_parts(frame, callee.signature, arguments, node)
        arguments = {name: frame.plain(value, node) for name, value in arguments.items()}
        for parameter in callee.signature.parameters:
            if isinstance(value := arguments.get(parameter.name), Union):
                type, at = parameter.type, frame.at(node)
                is_taken = type.takes_kind(value.merged.type.kind) and not type.is_bool
                arguments[parameter.name] = (
                    unions.converted(value, type, at) if is_taken else value.merged
                )
        results = call_kernel(frame, callee, arguments, sizes, node)
        return results if isinstance(results, tuple) or not callee.primal else (results,)
    if callee.numba and (frame.numba or callee.numba.decorator != "overload"):
        return call_numba(frame, callee, arguments, node)
    if callee.options:
        options = replace(callee.options, fast=callee.options.fast and options.fast)
    return _call(frame, callee, arguments, node, options)


def overload_for(
    frame: Frame,
    kernels: Opaque,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.AST,
) -> Value:
    """The one whose types are those of the most arguments. Arrays count before numbers."""

    def rating(kernel: Value) -> list[int]:
        assert (
            isinstance(kernel, Static)
            and isinstance(own := kernel.value, Snapshot)
            and own.signature
        )
        given = matched(
            frame,
            own,
            positional,
            {k: v for k, v in keywords.items() if k not in own.signature.sizes},
            node,
        )
        pairs = [(p, given.get(p.name)) for p in own.signature.parameters]
        same = [
            (p, v)
            for p, v in pairs
            if isinstance(v, (*ARRAYS, *SCALARS))
            and type_and_shape(frame, v, node)[0].strong == p.type.strong
        ]
        return [sum(bool(p.intent) for p, _ in same), len(same)]

    best: Value = max(kernels, key=rating)
    return best


def call_closure(
    frame: Frame,
    function: Opaque,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.AST,
) -> Value:
    tag, defaults = function.tag, dict(zip(function[0].fields, function[0], strict=True))
    arguments = defaults | matched(frame, tag.snapshot, positional, keywords, node, defaults)
    if syntax.is_generator(tag.snapshot.source.definition):
        given = {} if tag.definer else closures.captured(function)
        return _generator(frame, tag.snapshot, given | arguments, tag.dialect, tag.definer)

    def read(caller: Frame, given: Names) -> Value:
        own = given.pop(_ITSELF)
        assert isinstance(own, Opaque)
        return read_in_place(
            caller, tag.snapshot, given, node, frame.unit.options, tag.dialect, own
        )

    given = {**arguments, _ITSELF: function}
    if not tag.dialect.site and recursion.is_recursive(frame, tag.snapshot):
        return recursion.call(frame, tag.snapshot, given, read, node)
    return read(frame, given)


def _generator(
    frame: Frame, callee: Snapshot, given: Names, dialect: Dialect, definer: Frame | None = None
) -> Value:
    given.pop(closures.DEFAULTS, None)
    return opaque(
        Generator(callee, dialect, definer), [frame.hold(value) for value in given.values()], given
    )


def _outputs(helper: NumbaHelper, count: int, keywords: dict[str, Value]) -> list[Value]:
    """Those that a call of a generalised ufunc gives by keyword, or leaves out."""
    out = keywords.pop("out", NONE)
    if out == NONE:
        return [NONE] * min(len(helper.axes) - count, helper.outputs)
    return list(out) if isinstance(out, tuple) else [out]


def call_numba(frame: Frame, callee: Snapshot, arguments: dict[str, Value], node: ast.AST) -> Value:
    assert callee.numba
    names, options = parameters_of(callee.source.definition), frame.unit.options
    if callee.numba.is_own:
        options = replace(options, fast=callee.numba.is_fast or (options.fast and not frame.site))

    def read(values: list[Value]) -> Value:
        named = dict(zip(names, values, strict=True))
        return _call(frame, callee, named, node, options, callee.numba)

    given = [arguments[name] for name in names]
    return numba_calls.call(frame, callee.numba, callee.name, read, given, node)


def matched(
    frame: Frame,
    callee: Snapshot,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.AST,
    optional: Collection[str] = (),
) -> dict[str, Value]:
    signature = _signature(callee.source.definition.args, {*callee.defaults, *optional})
    if callee.primal and callee.signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        signature = inspect.Signature(
            [inspect.Parameter(p.name, kind) for p in callee.signature.parameters]
        )
    try:
        bind = signature.bind_partial if callee.signature else signature.bind
        given = bind(*positional, **keywords).arguments
    except TypeError as error:
        raise bad_call(frame, str(error), node) from None
    if any(isinstance(value, dict) for value in given.values()):
        raise bad_call(frame, "** parameters are not supported", node)
    combine, rest = frame.arithmetic(node).binary, callee.source.definition.args.vararg
    defaults = {n: outside.thaw(frame, v, n, combine) for n, v in callee.defaults.items()}
    return {**defaults, **({rest.arg: ()} if rest else {}), **given}


def _signature(given: ast.arguments, optional: Collection[str]) -> inspect.Signature:
    """Desugaring may have renamed a parameter, to what is no identifier."""
    of = inspect.Parameter
    kinds = (
        (given.posonlyargs, of.POSITIONAL_ONLY),
        (given.args, of.POSITIONAL_OR_KEYWORD),
        ([given.vararg], of.VAR_POSITIONAL),
        (given.kwonlyargs, of.KEYWORD_ONLY),
        ([given.kwarg], of.VAR_KEYWORD),
    )
    return inspect.Signature(
        [
            of(shown_name(each.arg), kind, default=None if each.arg in optional else of.empty)
            for listed, kind in kinds
            for each in filter(None, listed)
        ]
    )


def dialect_of(
    caller: Frame, callee: Snapshot, node: ast.AST, numba: NumbaHelper | None = None
) -> Dialect:
    module = callee.function.__module__ or ""
    if module.startswith("sureloop.") and ".prelude." in module:
        return Dialect(caller.at(node), None, ".library." in module, False)
    # Numba compiles what its functions call, or fails.
    numba = numba or (NumbaHelper() if caller.types_as_numba else None)
    is_hinted = callee.function.__annotations__ and not (caller.unit.binding or callee.options)
    return Dialect(None, numba, False, bool(numba) or not is_hinted)


def _call(
    frame: Frame,
    callee: Snapshot,
    arguments: dict[str, Value],
    node: ast.AST,
    options: Options,
    numba: NumbaHelper | None = None,
) -> Value:
    dialect, unit = dialect_of(frame, callee, node, numba), frame.unit
    if syntax.is_generator(callee.source.definition):
        return _generator(frame, callee, arguments, dialect)

    def read(caller: Frame, given: dict[str, Value]) -> Value:
        return read_in_place(caller, callee, given, node, options, dialect)

    if dialect.site:
        return read(frame, arguments)
    stores, older = len(unit.written), set(frame.builder.scope)
    is_entry = len(unit.frames) == 1 and node is frame.snapshot.source.definition
    if not is_entry and recursion.is_recursive(frame, callee):
        result = recursion.call(frame, callee, arguments, read, node)
    elif frame.site or unit.handlers or callee not in unit.outlined.helpers:
        result = read(frame, arguments)
    else:
        result = outlining.call(
            frame, callee, (options, bool(numba), bool(frame.numba)), arguments, read, node
        )
    if (
        not (frame.site or is_entry)
        and speculation.has_stored(frame, stores, older)
        and not frame.may_store([node])
    ):
        unit.typing.learn(Finding.STORES_UNSEEN)
    return result


def read_in_place(
    caller: Frame,
    callee: Snapshot,
    arguments: dict[str, Value],
    node: ast.AST,
    options: Options,
    dialect: Dialect,
    closure: Opaque | None = None,
) -> Value:
    unit = replace(caller.unit, options=options)
    frame, builder = type(caller)(unit, callee), caller.builder
    frame.dialect, frame.path = dialect, caller.place(node)
    if unit.recursive and not unit.frames:  # every call of it is the same one
        frame.path = caller.path
    frame.error_model = caller.error_model
    if dialect.numba and dialect.numba.is_own:
        frame.error_model = dialect.numba.error_model or caller.error_model or "python"
    definition = frame.snapshot.source.definition
    if closure:
        frame.names = {
            n: v for n, v in closures.captured(closure).items() if n not in frame.local_names
        }
        frame.unsure.update(frame.names)
        frame.local_names |= closure.tag.definer.local_names if closure.tag.definer else set()
    start: Draft = []
    builder.emit(start)
    own = {shown_name(name): name for name in parameters_of(definition)}
    for name, value in arguments.items():
        frame.assign(own.get(name, name), numba_types.as_local(frame, name, value, definition))
    depth = len(builder.scope)
    with builder.inner() as body:
        unit.frames.append(frame)
        try:
            frame.run(definition.body)
        finally:
            unit.frames.pop()
        if frame.reachable:
            frame.names.setdefault(RETURNED, NONE)
        ending, opened = frame.edge(), builder.scope[depth:]
    if frame.variables:
        start.append(forgetting(frame.variables.values()))
    frame.returns.edges = joins.reaching(body, frame.returns.edges)
    if frame.returns.edges:
        builder.nest(partial(ir.Labelled, frame.returns.label), body)
        joins.meet(frame, frame.returns.edges + ending, definition, {RETURNED})
    else:
        # With one way out, its temporaries may outlive it, and so be returned.
        builder.draft += body
        builder.scope += opened
    if (result := frame.names.get(RETURNED)) is None:
        raise Unreached
    if result == Broken():
        raise AlreadyReported
    if isinstance(result, Broken):
        message = f"what {callee.name} returns {result.reason}"
        raise caller.refuse("varying-name", message, node, result.fix)
    return windows.opened(caller, variables.read_at(result, caller.at(node)))
