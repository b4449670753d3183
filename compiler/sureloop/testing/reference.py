"""Runs a kernel's body as plain Python, with its sizes bound to integers."""

from collections.abc import Collection, Mapping
from functools import partial
from traceback import walk_tb
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from sureloop.capture.arguments import bind_arguments
from sureloop.capture.class_names import class_named
from sureloop.capture.classes import ClassRef, Member
from sureloop.capture.groups import Listed, Opaque, Record
from sureloop.capture.numba import NumbaType
from sureloop.capture.snapshot import Forward, Snapshot, sizes_in
from sureloop.capture.structs import call_in_parts, call_with_structs
from sureloop.errors import ContractError
from sureloop.language.sizes import Formula, evaluate
from sureloop.testing.stand_ins import StandIn, stand_ins_for


class _FailedPrecondition(ContractError, AssertionError):
    """What a call raises, and what plain Python does."""


def run_reference(kernel: Snapshot, /, *positional: Any, **keywords: Any) -> Any:
    if kernel.primal and kernel.options:
        return kernel.options.derivatives[-1].reference(kernel, *positional, **keywords)
    if kernel.binding or not kernel.signature:
        with np.errstate(all="ignore"):
            return (kernel.dispatcher or _with_sizes(kernel, {}, ()))(*positional, **keywords)
    call = bind_arguments(kernel, positional, keywords)
    stand_ins = stand_ins_for(call)
    function, source = _with_sizes(kernel, call.sizes, stand_ins.values()), kernel.source
    if kernel.dispatcher and not sizes_in(tuple(kernel.outside.values())):
        function = kernel.dispatcher
    if kernel.options and kernel.options.equations:
        from sureloop.testing.solving import as_function

        function = as_function(kernel, function)
    named = call.arguments | {name: stand_in.value for name, stand_in in stand_ins.items()}

    def body(**given: Any) -> Any:
        return function(
            *[given.pop(each.arg) for each in source.definition.args.posonlyargs], **given
        )

    try:
        with np.errstate(all="ignore"):
            returned = call_with_structs(kernel.signature, body, named)
            for stand_in in stand_ins.values():
                stand_in.pack()
            return call.results(returned)
    except AssertionError as error:
        _, _, _, (_, line), *deeper = walk_tb(error.__traceback__)
        for statement in source.opening:
            if not deeper and statement.lineno <= line <= (statement.end_lineno or 0):
                text = source.position(statement).text
                raise _FailedPrecondition(f"{kernel.name}: {text} fails") from None
        raise


def _call(
    callee: Snapshot, stand_ins: Collection[StandIn], /, *positional: Any, **keywords: Any
) -> Any:
    """A callee's ragged or packed parameter takes the flat array behind a stand-in."""
    assert callee.signature
    if callee.signature.structs or callee.signature.grouping:
        return call_in_parts(
            callee.name, callee.signature, partial(run_reference, callee), positional, keywords
        )
    parameters, lent = callee.signature.parameters, list[StandIn]()
    flat = {key for n, p in enumerate(parameters) if p.is_flat for key in (n, p.name)}

    def passed(key: int | str, value: Any) -> Any:
        for stand_in in stand_ins:
            if key in flat and stand_in.is_given_as(value):
                stand_in.pack()
                lent.append(stand_in)
                return stand_in.flat
        return value

    first = [passed(*pair) for pair in enumerate(positional)]
    results = run_reference(callee, *first, **{k: passed(k, v) for k, v in keywords.items()})
    for stand_in in lent:
        stand_in.unpack()
    return results if isinstance(results, tuple) or not callee.primal else (results,)


def _with_sizes(
    snapshot: Snapshot, sizes: Mapping[str, int], stand_ins: Collection[StandIn]
) -> FunctionType:
    """A copy of the function that sees the snapshot's values, and integers for sizes."""

    def thaw(value: object) -> object:
        if isinstance(value, Snapshot) and value.signature:
            return partial(_call, value, stand_ins)
        if isinstance(value, Snapshot) and value.dispatcher and not value.sizes_named:
            return value.dispatcher
        if isinstance(value, Snapshot):
            return _with_sizes(value, sizes, stand_ins)
        if isinstance(value, Record):
            return tuple.__new__(class_named(value.tag), map(thaw, value))
        if isinstance(value, tuple):
            return (list if isinstance(value, Listed) else tuple)(map(thaw, value))
        if isinstance(value, Formula):
            return evaluate(value, sizes)
        return value

    def member(name: str) -> object:
        value = snapshot.outside[name]
        inner = [other for other in snapshot.outside if other.rpartition(".")[0] == name]
        if not inner or isinstance(value, np.ndarray | np.generic | np.ufunc | tuple):
            return thaw(value)
        holder = SimpleNamespace()
        vars(holder).update({other.rpartition(".")[2]: member(other) for other in inner})
        return holder

    function = snapshot.function
    code = function.__code__
    # An array stays itself, since it may be an argument too.
    roots = (n for n, v in snapshot.outside.items() if not ("." in n or type(v) is np.ndarray))
    kept = {n.partition(".")[0] for n, value in snapshot.outside.items() if _stays_itself(value)}
    names = {name: member(name) for name in roots if name not in kept}
    if snapshot.options and snapshot.options.foreign:  # only its sizes are replaced
        names = {n: v for n, v in names.items() if isinstance(snapshot.outside[n], Formula)}
    closure = zip(code.co_freevars, function.__closure__ or (), strict=True)
    cells = tuple(CellType(names[name]) if name in names else cell for name, cell in closure)
    given = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    pairs = zip(snapshot.defaults.items(), given, strict=False)
    thawed = {name: own if _stays_itself(value) else thaw(value) for (name, value), own in pairs}
    defaults = tuple(thawed.values())[: len(function.__defaults__ or ())]
    scope = {**function.__globals__, **names}
    copy = FunctionType(code, scope, None, defaults, cells)
    copy.__kwdefaults__ = thawed
    # A recursive call is of the copy too, and not of the compiled kernel.
    for name, value in snapshot.outside.items():
        if isinstance(value, Forward) and name in scope and not value.numba:
            scope[name] = partial(_recurse, value, sizes, stand_ins)
    return copy


def _recurse(
    callee: Forward,
    sizes: Mapping[str, int],
    stand_ins: Collection[StandIn],
    /,
    *given: Any,
    **named: Any,
) -> Any:
    if callee.snapshot.signature:
        return _call(callee.snapshot, stand_ins, *given, **named)
    return _with_sizes(callee.snapshot, sizes, stand_ins)(*given, **named)


def _stays_itself(value: object) -> bool:
    if isinstance(value, Opaque | ClassRef | Member | Forward | NumbaType):
        return True
    return isinstance(value, tuple) and any(map(_stays_itself, value))
