"""Matches what is wired to an operator with its kernel's signature."""

from dataclasses import replace
from typing import Any

import numpy as np

from sureloop.api.graphs.signals import Node, Port, Signal
from sureloop.capture.arguments import bind_arguments
from sureloop.capture.forms import is_array, plain_array
from sureloop.capture.signature import Parameter
from sureloop.errors import CompileError, ContractError
from sureloop.language.annotations import Intent, UpTo
from sureloop.language.sizes import Size, size_names

RESULT = "return"


def wire(node: Node, given: dict[str, Any]) -> None:
    """Fills in an operator's node. The call's own contract finds its sizes and any mismatch."""
    assert node.operator
    snapshot = node.operator._declared("a graph")._snapshot
    assert snapshot.signature
    named, samples = {p.name: p for p in snapshot.signature.parameters}, dict(given)
    for name, value in given.items():
        intent = named[name].intent if name in named else None
        if intent is Intent.OUT or (intent is Intent.INOUT and isinstance(value, Signal)):
            what = "an output" if intent is Intent.OUT else "state"
            raise CompileError(f"{node.name}: {name} is {what}, and nothing can be wired to it")
        if isinstance(value, Signal):
            node.inputs[name], port = value, value.port
            samples[name] = np.zeros(port.shape, port._type.dtype)
            if name in named and not intent:
                if port.shape or port._type != named[name].type.strong:
                    raise CompileError(f"{node.name}: {name} is {named[name].declared}, not {port}")
                samples[name] = samples[name][()]
            elif name in snapshot.signature.sizes:
                raise CompileError(f"{node.name}: {name} is a size, and cannot be a signal")
        elif is_array(value):
            try:
                samples[name] = plain_array(name, value).copy()
            except ContractError as error:
                raise CompileError(f"{node.name}: {error}") from None
    # A state with no first value is found as an output would be.
    parameters = tuple(
        replace(p, intent=Intent.OUT) if p.intent is Intent.INOUT and p.name not in given else p
        for p in named.values()
    )
    signature = replace(snapshot.signature, parameters=parameters)
    try:
        call = bind_arguments(replace(snapshot, signature=signature), (), samples)
    except (ContractError, TypeError) as error:
        raise CompileError(f"mismatched ports: {error}") from None
    if signature.result:
        node.outputs[RESULT] = Port(signature.result.dtype)
    filled = dict(signature.grouping.lengths) if signature.grouping else {}
    node.lengths = _varying_lengths(node, named, filled)
    for name, value in call.arguments.items():
        if name in filled.values():
            continue
        if name in node.lengths | filled and named[name].intent is Intent.OUT:
            node.outputs[name] = Port(value.dtype, UpTo(len(value)), *value.shape[1:])
        elif named[name].intent is Intent.OUT:
            node.outputs[name] = Port(value.dtype, *value.shape)
        elif named[name].intent is Intent.INOUT:
            node.states[name] = value if name in given else np.zeros_like(value)
        elif name not in node.inputs:
            node.constants[name] = value
    node.constants |= {size: call.sizes[size] for size in signature.free_sizes}
    if not node.outputs:
        raise CompileError(f"{node.name} has no output, so nothing could see what it does")


def _varying_lengths(
    node: Node, named: dict[str, Parameter], filled: dict[str, str]
) -> dict[str, str]:
    """`filled` has the results whose lengths the operator sets itself."""
    wired = {name for name, signal in node.inputs.items() if signal.port.varies}
    firsts = {name: named[name].axes[0] for name in wired}
    sizes = {first.name for first in firsts.values() if isinstance(first, Size)}
    lengths = {}
    for name, parameter in named.items():
        uses = [sizes.intersection(size_names(axis)) for axis in parameter.axes]
        if name not in wired and not any(uses[name in filled :]):
            continue
        first, may_vary = parameter.axes[0], name in wired or parameter.intent is Intent.OUT
        if not may_vary or not isinstance(first, Size) or any(uses[1:]) or parameter.domain:
            rule = "a length that varies is the first axis of such ports and outputs, by itself"
            raise CompileError(f"{node.name}: {name} is {parameter.declared}, but {rule}")
        lengths[name] = first.name
    return lengths
