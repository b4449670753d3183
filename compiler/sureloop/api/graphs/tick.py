"""Writes one tick of a graph as a kernel, which is checked and compiled like any other.

Its arguments are the graph's whole memory: one flat array for each dtype, all zeros at the start.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np

from sureloop.api.generated import function_from
from sureloop.api.graphs.canonical import Wiring
from sureloop.api.graphs.operators import RESULT
from sureloop.api.graphs.signals import Node, Port, Signal
from sureloop.api.kernel import Kernel
from sureloop.capture.snapshot import Definition, Options
from sureloop.errors import CompileError
from sureloop.language.annotations import InOut
from sureloop.language.types import Type

_CYCLE_LIMIT = 1 << 48


@dataclass(frozen=True)
class Slot:
    port: Port
    start: int
    length: "Slot | None" = None  # if the port's varies

    @property
    def pool(self) -> str:
        return pool_name(self.port._type)

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.port.shape)

    @property
    def cells(self) -> str:
        return f"{self.pool}[{self.start}:{self.stop}]"

    @property
    def shaped(self) -> str:
        return self.cells + f".reshape({self.port.shape})" * (len(self.port.shape) != 1)

    @property
    def first(self) -> str:
        return f"{self.pool}[{self.start}]"

    def taking(self, source: "Slot") -> list[str]:
        lines = [f"{self.cells} = {source.cells}"]
        return lines + self.length.taking(source.length) if self.length and source.length else lines


def pool_name(type: Type) -> str:
    return f"{type.dtype.name}_cells"


class Tick(Kernel):
    """`inputs` are where the caller leaves values, and `outputs` where it finds them."""

    hz: Fraction
    pools: dict[Type, int]
    inputs: dict[str, Slot]
    outputs: dict[str, Slot]


def tick_rate(wiring: Wiring) -> Fraction:
    rates = [node.region.hz for node in wiring.numbers]
    return Fraction(
        math.lcm(*(r.numerator for r in rates)), math.gcd(*(r.denominator for r in rates))
    )


def tick_of(name: str, wiring: Wiring) -> Tick:
    writer = _Writer(wiring)
    body = writer.body()
    head = ", ".join(map(pool_name, writer.pools))
    function = function_from("graph", f"{name}({head})", body, writer.outside)
    function.__annotations__ = {pool_name(t): InOut[t.dtype, n] for t, n in writer.pools.items()}  # type: ignore[misc]
    tick = Tick(Definition(function, Options(), {}))
    tick.hz, tick.pools, tick.inputs = writer.hz, writer.pools, writer.given
    tick.outputs = {key: writer.slots[signal] for key, signal in wiring.outputs.items()}
    return tick


class _Writer:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring, self.hz = wiring, tick_rate(wiring)
        self.pools: dict[Type, int] = {}
        self.outside: dict[str, Any] = {"__name__": "graph", "np": np}
        self.clock, self.started = self.slot(Port(np.int64)), self.slot(Port(np.int64))
        self.given = {name: self.slot(signal.port) for name, signal in wiring.inputs.items()}
        self.slots = {
            Signal(node, name): self.slot(port)
            for node in wiring.numbers
            for name, port in sorted(node.outputs.items())
        }
        self.numbers = count()
        self.opening: list[str] = []
        self.closing: list[str] = []

    def slot(self, port: Port) -> Slot:
        length = self.slot(Port(np.int64)) if port.varies else None
        slot = Slot(port, self.pools.get(port._type, 0), length)
        self.pools[port._type] = slot.stop
        return slot

    def fresh(self, stem: str) -> str:
        return f"{stem}_{next(self.numbers)}"

    def named(self, stem: str, value: object) -> str:
        self.outside[name := f"{stem}_{len(self.outside)}"] = value
        return name

    def body(self) -> list[str]:
        cycle = math.lcm(*(int(self.hz / node.region.hz) for node in self.wiring.numbers))
        if cycle > _CYCLE_LIMIT:
            raise CompileError("the regions' rates take over 2**48 ticks to repeat; round them")
        steps = [line for node in self.wiring.numbers for line in self.lines(node)]
        opening = [*self.opening, f"{self.started.first} = 1"]
        return [
            *(f"if not {self.started.first}:", *(f"    {line}" for line in opening)),
            f"clock = {self.clock.first} % {cycle}",
            *steps,
            *self.closing,
            f"{self.clock.first} = clock + 1",
        ]

    def firing(self, node: Node, *lines: str) -> list[str]:
        if (period := self.hz / node.region.hz) == 1:
            return list(lines)
        return [f"if clock % {period} == 0:", *(f"    {line}" for line in lines)]

    def lines(self, node: Node) -> list[str]:
        if node.operator:
            return self.firing(node, *self.call(node, node.operator))
        own = self.slots[Signal(node)]
        source = self.given[node.name] if node.kind == "input" else self.slots[node.inputs["value"]]
        if node.kind == "carried":
            kept = self.slot(own.port)
            self.opening += [f"{kept.first} = 1"] * own.port.unit
            self.closing += self.firing(node, *kept.taking(source))
            return self.firing(node, *own.taking(kept))
        if node.kind == "accumulate":
            total = self.slot(own.port).cells
            adding = self.firing(node.inputs["value"]._node, f"{total} += {source.cells}")
            return adding + self.firing(node, f"{own.cells} = {total}", f"{total} = 0")
        if own.port.unit and node.kind != "hold":
            return self.firing(
                node,
                f"norm = np.sqrt(sum(part * part for part in {source.cells}))",
                "assert 0 < norm < np.inf",
                f"{own.cells} = {source.cells} / norm",
            )
        if node.kind == "input" and source.length:  # A caller in C may have left any number there.
            fits = f"assert 0 <= {source.length.first} <= {own.port.shape[0]}"
            return self.firing(node, fits, *own.taking(source))
        return self.firing(node, *own.taking(source))

    def call(self, node: Node, operator: Kernel) -> list[str]:
        signature = operator._snapshot.signature
        assert signature
        arrays = {array.name for array in signature.arrays}
        passed = {name: self.named("constant", v) for name, v in sorted(node.constants.items())}
        lines, counts = self.lengths(node)

        def cells(name: str, slot: Slot) -> str:
            return slot.shaped + (
                f"[:{counts[node.lengths[name]]}]" if name in node.lengths else ""
            )

        for name, signal in node.inputs.items():
            slot = self.slots[signal]
            passed[name] = cells(name, slot) if name in arrays else slot.first
        for name, first in sorted(node.states.items()):
            slot = self.slot(Port(first.dtype, *first.shape))
            passed[name] = slot.shaped
            if any(first.tobytes()):
                self.opening.append(f"{slot.cells} = {self.named('first', first.ravel())}")
        outputs = {name: self.slots[Signal(node, name)] for name in node.outputs}
        results = [outputs.pop(RESULT).first] if signature.result else []
        later = []
        for name, slot in outputs.items():
            if slot.length and name in node.lengths:
                later.append(f"{slot.length.first} = {counts[node.lengths[name]]}")
        for name in (name for name in signature.returned if name in outputs):
            if (slot := outputs.pop(name)).length and name not in node.lengths:
                results.append(kept := self.fresh("kept"))
                later += (
                    f"{slot.shaped}[: len({kept})] = {kept}",
                    f"{slot.length.first} = len({kept})",
                )
            else:
                results.append(f"{cells(name, slot)}[...]")
        passed |= {name: cells(name, slot) for name, slot in outputs.items()}
        words = [passed.pop(p.arg) for p in operator._snapshot.source.definition.args.posonlyargs]
        words += [f"{name}={text}" for name, text in sorted(passed.items())]
        call = f"{self.named('operator', operator)}({', '.join(words)})"
        return [*lines, f"{', '.join(results)} = {call}" if results else call, *later]

    def lengths(self, node: Node) -> tuple[list[str], dict[str, str]]:
        """Lines that read each size that varies, and the variables that then hold them."""
        lines, counts = list[str](), dict[str, str]()
        for name, signal in sorted(node.inputs.items()):
            if not (length := self.slots[signal].length):
                continue
            if (size := node.lengths[name]) in counts:
                lines.append(f"assert {length.first} == {counts[size]}")
            else:  # Clamping changes nothing, but lets the checker prove the slices.
                counts[size], most = self.fresh("length"), signal.port.shape[0]
                lines.append(f"{counts[size]} = min(max(int({length.first}), 0), {most})")
        return lines, counts
