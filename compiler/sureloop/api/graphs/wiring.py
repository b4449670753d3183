"""A region, and the ways to make a signal in it. One exists before it is used, so only a carried
edge can close a cycle."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from sureloop.api.graphs.operators import wire
from sureloop.api.graphs.signals import Clock, Node, Port, Signal, checked_name, for_each, leaves
from sureloop.api.kernel import Kernel
from sureloop.errors import CompileError


@dataclass(eq=False)
class Boundary:
    """What a graph's regions share. Its keys are dotted names."""

    inputs: dict[str, Signal] = field(default_factory=dict)
    outputs: dict[str, Signal] = field(default_factory=dict)
    carried: list[Node] = field(default_factory=list)


class Region(Clock):
    """Operators that fire together. Wherever it takes a port or a signal, a dict is a record."""

    _boundary: Boundary

    def __init__(self, name: str, hz: Fraction, boundary: Boundary) -> None:
        self.name, self.hz, self._boundary = name, hz, boundary

    def input(self, name: str, port: Any) -> Any:
        """What the caller gives, as it stands when this region fires."""
        made = for_each(
            _free(name, self._boundary.inputs), port, lambda *p: self._source("input", *p)
        )
        self._boundary.inputs.update(leaves(name, made))
        return made

    def output(self, name: str, signal: Any) -> None:
        checked = for_each(_free(name, self._boundary.outputs), signal, self._own)
        self._boundary.outputs.update(leaves(name, checked))

    def add(self, operator: Kernel, /, **arguments: Any) -> Any:
        """Calls a kernel on each firing. Gives its output, or a record of them if it has several.

        An `InOut` is its state. A record wired to `imu` fills `imu_gyro` and the like.
        """
        if not isinstance(operator, Kernel):
            raise TypeError(f"an operator is a kernel or a recurrence, not {operator!r}")
        node = Node("operator", self, {}, name=operator.__wrapped__.__name__, operator=operator)
        given = {}
        for name, value in (leaf for pair in arguments.items() for leaf in leaves(*pair)):
            if (key := name.replace(".", "_")) in given:
                raise CompileError(f"{node.name}: {key} is wired twice")
            given[key] = self._own(name, value) if isinstance(value, Signal) else value
        wire(node, given)
        made = {name: Signal(node, name) for name in node.outputs}
        return made if len(made) > 1 else made.popitem()[1]

    def hold(self, signal: Any) -> Any:
        """Another region's latest value."""
        return for_each("hold", signal, lambda _, one: self._edge("hold", one, one.port))

    def accumulate(self, signal: Any) -> Any:
        """The sum of another region's values, since this one last fired."""

        def edge(_: str, one: Signal) -> Signal:
            if one.port._type.is_bool or one.port.varies:
                raise CompileError(f"{one} cannot be accumulated; hold it")
            return self._edge("accumulate", one, Port(one.port._type.dtype, *one.port.shape))

        return for_each("accumulate", signal, edge)

    def normalise(self, signal: Signal) -> Signal:
        """A vector over its norm, which has a unit type. A norm of 0 raises GuardError."""
        port = self._own("what is normalised", signal).port
        unit = Port(port._type.dtype, *port.axes, unit=True)
        return Signal(Node("normalise", self, {"value": unit}, {"value": signal}))

    def carried(self, name: str, port: Any) -> Any:
        """What `close` gave it in the firing before. At first zero, or (1, 0, ...) for a unit."""
        made = for_each(checked_name(name), port, lambda *p: self._source("carried", *p))
        self._boundary.carried += [signal._node for _, signal in leaves(name, made)]
        return made

    def close(self, edge: Any, signal: Any) -> None:
        edges, values = dict(leaves("", edge)), dict(leaves("", signal))
        if edges.keys() != values.keys():
            raise CompileError(f"mismatched ports: {signal} cannot close {edge}")
        for key, one in edges.items():
            node, port = (
                self._own("a carried edge", one)._node,
                self._own("its value", values[key]).port,
            )
            if node.kind != "carried":
                raise CompileError(f"{one} is not a carried edge, and only one closes a cycle")
            if node.inputs:
                raise CompileError(f"the carried edge {node.name} is closed twice")
            if one.port not in (port, Port(port._type.dtype, *port.axes)):
                raise CompileError(f"mismatched ports: {node.name} is {one.port}, not {port}")
        for key, one in edges.items():
            one._node.inputs["value"] = values[key]

    def _source(self, kind: str, name: str, port: object) -> Signal:
        if not isinstance(port, Port):
            raise TypeError(f"{name} needs an sl.Port or a dict of them, not {port!r}")
        return Signal(Node(kind, self, {"value": port}, name=name))

    def _own(self, name: str, signal: object) -> Signal:
        if not isinstance(signal, Signal):
            raise TypeError(f"{name} must be a signal, not {signal!r}")
        if signal._node.region is not self:
            raise CompileError(
                f"{name} is {signal}; hold or accumulate it to use it in {self.name}"
            )
        return signal

    def _edge(self, kind: str, signal: Signal, port: Port) -> Signal:
        source = signal._node.region
        if source is self or source._boundary is not self._boundary:
            raise CompileError(f"{self.name} can {kind} only another region of its own graph")
        return Signal(Node(kind, self, {"value": port}, {"value": signal}))


def _free(name: str, taken: dict[str, Signal]) -> str:
    if checked_name(name) in (other.partition(".")[0] for other in taken):
        raise CompileError(f"the graph has a {name} already")
    return name
