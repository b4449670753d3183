"""Calls of the user's own functions. A plain function is read in place, or else outlined."""

import ast
import inspect
from dataclasses import replace
from functools import partial

from sureloop.capture.numba import NumbaHelper
from sureloop.capture.snapshot import Options, Snapshot
from sureloop.errors import Position, Refusal
from sureloop.frontend.building.draft import Draft
from sureloop.frontend.building.values import NONE, AlreadyReported, Broken, Union, Unreached, Value
from sureloop.frontend.finishing.scalars import forgetting
from sureloop.frontend.flow import joins
from sureloop.frontend.frame import Frame
from sureloop.frontend.numbers import unions, variables
from sureloop.frontend.python import numba_calls, numba_types, outlining, outside
from sureloop.frontend.python.contracts import call_kernel
from sureloop.frontend.python.statements import RETURNED
from sureloop.ir import nodes as ir


def bad_call(frame: Frame, problem: str, node: ast.expr) -> Refusal:
    message = f"wrong arguments for {ast.unparse(getattr(node, 'func', node))}: {problem}"
    return frame.refuse("bad-call", message, node, "match the function's parameters")


def call_function(
    frame: Frame,
    callee: Snapshot,
    positional: list[Value],
    keywords: dict[str, Value],
    node: ast.Call,
) -> Value:
    size_names = callee.signature.sizes if callee.signature else ()
    sizes = {name: keywords.pop(name) for name in size_names if name in keywords}
    if callee.numba and callee.numba.outputs:
        positional = [*positional, *_outputs(callee.numba, len(positional), keywords)]
    arguments, options = matched(frame, callee, positional, keywords, node), frame.unit.options
    if callee.signature:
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


def _outputs(helper: NumbaHelper, count: int, keywords: dict[str, Value]) -> list[Value]:
    """Those that a call of a generalised ufunc gives by keyword, or leaves out."""
    out = keywords.pop("out", NONE)
    if out == NONE:
        return [NONE] * min(len(helper.axes) - count, helper.outputs)
    return list(out) if isinstance(out, tuple) else [out]


def call_numba(frame: Frame, callee: Snapshot, arguments: dict[str, Value], node: ast.AST) -> Value:
    assert callee.numba
    names = list(inspect.signature(callee.function, follow_wrapped=False).parameters)
    options = frame.unit.options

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
    node: ast.expr,
) -> dict[str, Value]:
    signature = inspect.signature(callee.function, follow_wrapped=False)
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


def _call(
    frame: Frame,
    callee: Snapshot,
    arguments: dict[str, Value],
    node: ast.AST,
    options: Options,
    numba: NumbaHelper | None = None,
) -> Value:
    def read(caller: Frame, given: dict[str, Value]) -> Value:
        return read_in_place(caller, callee, given, node, options, frame.site, numba)

    if frame.site or callee not in frame.unit.outlined.helpers:
        return read(frame, arguments)
    return outlining.call(
        frame, callee, (options, bool(numba), bool(frame.numba)), arguments, read, node
    )


def read_in_place(
    caller: Frame,
    callee: Snapshot,
    arguments: dict[str, Value],
    node: ast.AST,
    options: Options,
    site: Position | None,
    numba: NumbaHelper | None = None,
) -> Value:
    unit = replace(caller.unit, options=options)
    frame, builder = type(caller)(unit, callee), caller.builder
    frame.site, frame.numba = site, numba
    if caller.numba and not numba and not site:
        frame.numba = NumbaHelper()  # Numba compiles what its functions call, or fails
    start: Draft = []
    builder.emit(start)
    for name, value in arguments.items():
        frame.assign(name, numba_types.as_local(frame, name, value, callee.source.definition))
    depth = len(builder.scope)
    with builder.inner() as body:
        unit.frames.append(frame)
        try:
            frame.run(callee.source.definition.body)
        finally:
            unit.frames.pop()
        if frame.reachable:
            frame.names.setdefault(RETURNED, NONE)
        ending, opened = frame.edge(), builder.scope[depth:]
    if frame.variables:
        start.append(forgetting(frame.variables.values()))
    if frame.returns.edges:
        builder.nest(partial(ir.Labelled, frame.returns.label), body)
        joins.meet(frame, frame.returns.edges + ending, callee.source.definition, {RETURNED})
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
    return variables.read_at(result, caller.at(node))
