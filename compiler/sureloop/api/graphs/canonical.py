"""A graph's nodes in an order that its wiring alone decides, and its text in that order."""

import ast
import copy
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sureloop.api.graphs.signals import Node, Signal
from sureloop.api.graphs.wiring import Boundary
from sureloop.capture.groups import Listed, Record
from sureloop.capture.snapshot import Snapshot, spell
from sureloop.errors import CompileError

SCHEMA = "sureloop.graph/1"


@dataclass(frozen=True)
class Wiring:
    """Each node comes after those that it reads in the same tick. None is unused but an input."""

    numbers: dict[Node, int]
    inputs: dict[str, Signal]
    outputs: dict[str, Signal]


def wiring_of(boundary: Boundary) -> Wiring:
    for edge in boundary.carried:
        if not edge.inputs:
            raise CompileError(f"the carried edge {edge.name} is never closed")
    if not boundary.outputs:
        raise CompileError("the graph has no output")
    inputs, outputs = (dict(sorted(side.items())) for side in (boundary.inputs, boundary.outputs))
    numbers: dict[Node, int] = {}
    roots = [signal._node for signal in (*inputs.values(), *outputs.values())]
    for root in roots:
        path = [root]
        while path:
            node = path[-1]
            sources = [signal._node for _, signal in sorted(node.inputs.items())]
            waiting = [each for each in sources if each not in numbers and node.kind != "carried"]
            if waiting:
                path.append(waiting[0])
            elif path.pop() not in numbers:
                numbers[node] = len(numbers)
                roots += sources * (node.kind == "carried")
    return Wiring(numbers, inputs, outputs)


def canonical_text(wiring: Wiring) -> str:
    return "".join(f"{line}\n" for line in _lines(wiring))


def _lines(wiring: Wiring) -> Iterator[str]:
    def spelt(signal: Signal) -> str:
        return f"#{wiring.numbers[signal._node]}.{signal._output}"

    yield SCHEMA
    yield from sorted({f"region {n.region.name} {n.region.hz} Hz" for n in wiring.numbers})
    for node, number in wiring.numbers.items():
        what = node.name if node.kind == "input" else ""
        what = _hash(_meaning(node.operator._snapshot)) if node.operator else what
        parts = [f"{name}={spelt(signal)}" for name, signal in node.inputs.items()]
        parts += [f"{name}={_constant(v)}" for name, v in (node.constants | node.states).items()]
        ports = ", ".join(f"{name}: {port}" for name, port in sorted(node.outputs.items()))
        head = f"#{number} {node.region.name} {node.kind} {what}".rstrip()
        yield f"{head}({', '.join(sorted(parts))}) -> {ports}"
    yield from (f"output {name} {spelt(signal)}" for name, signal in wiring.outputs.items())


def _constant(value: object) -> str:
    cells = np.asarray(value)
    return (
        _hash((cells.dtype.name, cells.shape, cells.tobytes()))
        if cells.ndim
        else repr(cells.item())
    )


def _meaning(value: object) -> object:
    """Of a function: not its name, place, comments or docstring."""
    if isinstance(value, Listed | Record):
        return type(value).__name__, getattr(value, "fields", ()), *map(_meaning, value)
    if isinstance(value, tuple):
        return [*map(_meaning, value)]
    if not isinstance(value, Snapshot):
        return spell(value)
    definition, options = copy.copy(value.source.definition), value.options
    definition.name, definition.decorator_list = "f", []
    definition.body = definition.body[ast.get_docstring(definition) is not None :]
    declared = (
        [parameter.declared for parameter in value.signature.parameters] if value.signature else []
    )
    modes = options and (options.fast, options.wrap, options.equations)
    outside = [(name, _meaning(v)) for name, v in (*value.outside.items(), *value.defaults.items())]
    rare = value.numba, options and options.derivatives, options and options.foreign
    return ast.unparse(definition), declared, modes, outside, *filter(None, rare)


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
