"""The least time that a machine's arithmetic and memory allow."""

from dataclasses import dataclass

from sureloop.analysis.costs import Costs
from sureloop.ir.costs import cost_by_name
from sureloop.ir.targets import Machine

# Nominal figures. A core does two fused multiply-adds of whole vectors in a cycle.
_CYCLES, _CORE_BANDWIDTH, _SOCKET_BANDWIDTH = 3e9, 12e9, 100e9
_GPUS = {80: (19.5e12, 1.555e12), 90: (67e12, 3.35e12)}  # an A100 and an H100, in f32


@dataclass(frozen=True)
class Roofline:
    """`peak` is in additions a second, and `intensity` in additions for each byte."""

    peak: float
    bandwidth: float
    intensity: float
    seconds: float
    limit: str


def nominal_roofs(machine: Machine, cores: int, value_bytes: int) -> tuple[float, float]:
    value_bytes = max(value_bytes, 4)
    if machine.capability:
        peak, bandwidth = _GPUS[machine.capability]
        return peak * 4 / value_bytes, bandwidth
    peak = cores * _CYCLES * 4 * machine.vector_bytes / value_bytes
    return peak, min(cores * _CORE_BANDWIDTH, _SOCKET_BANDWIDTH)


def roofline(costs: Costs, peak: float, bandwidth: float) -> Roofline | None:
    """None unless every count is a number."""
    ops = {kind: figure.number for kind, figure in costs.ops.items() if figure.number is not None}
    if (moved := costs.moved.number) is None or len(ops) < len(costs.ops):
        return None
    additions = sum((cost_by_name(kind) or 1) * number for kind, number in ops.items())
    times = {"memory": moved / bandwidth, "arithmetic": additions / peak}
    limit = max(times, key=times.__getitem__)
    return Roofline(peak, bandwidth, additions / max(moved, 1), times[limit], limit)
