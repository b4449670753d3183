"""Costs as rows of a table, and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from sureloop.analysis.costs import Costs, Figure
from sureloop.analysis.halos import Halo
from sureloop.analysis.reads import CLASSES
from sureloop.analysis.roofline import Roofline

_UNITS = (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


def rows_of(costs: Costs, roof: Roofline | None) -> Iterator[tuple[str, str]]:
    yield from ((kind, _figure(figure)) for kind, figure in costs.ops.items())
    yield "instances", _figure(costs.instances)
    yield "bytes moved", _figure(costs.moved)
    yield "bytes touched", _figure(costs.touched)
    if costs.conditions:
        yield "formulas hold if", ", ".join(costs.conditions)
    yield "depth", f"unknown: {costs.why_no_depth}" if costs.why_no_depth else _figure(costs.depth)
    if costs.parallelism:
        widest = f", and {costs.widest:,} at the widest" if costs.widest else ""
        yield "parallelism", f"{costs.parallelism:,.1f} instances a step{widest}"
    yield "class", costs.kind
    for kind in CLASSES:
        if cells := dict.fromkeys(read.cell for read in costs.reads if read.kind == kind):
            yield f"{kind} reads", ", ".join(cells)
    wide = "; ".join(_halo(halo) for halo in costs.halos if halo.width != 0)
    yield "halo", f"{'no bound' if costs.halo is None else costs.halo}{f' ({wide})' * bool(wide)}"
    if roof:
        unit, scale = next((pair for pair in _UNITS if roof.seconds >= pair[1]), _UNITS[-1])
        roofs = f"{roof.peak / 1e9:,.0f} GFLOP/s and {roof.bandwidth / 1e9:,.0f} GB/s"
        yield "roofline", f"{roof.seconds / scale:.3g} {unit} at {roofs}, limited by {roof.limit}"


def to_dict(costs: Costs, roof: Roofline | None) -> dict[str, Any]:
    whole = {
        "instances": costs.instances,
        "bytes": costs.moved,
        "bytes_touched": costs.touched,
        "depth": costs.depth,
    }
    figures = costs.ops | whole
    return {
        "ops": {kind: figure.number for kind, figure in costs.ops.items()},
        **{name: figure.number for name, figure in whole.items()},
        "formulas": {name: figure.formula for name, figure in figures.items()},
        "bases": {name: figure.basis for name, figure in figures.items()},
        "conditions": costs.conditions,
        "parallelism": {"mean": costs.parallelism, "widest": costs.widest},
        "class": costs.kind,
        "reads": [{"read": r.cell, "line": r.line, "class": r.kind} for r in costs.reads],
        "halo": costs.halo,
        "halos": {halo.array: halo.axes for halo in costs.halos},
        "roofline": roof and asdict(roof),
    }


def _figure(figure: Figure) -> str:
    number = None if figure.number is None else f"{figure.number:,}"
    formula = None if figure.formula == str(figure.number) else figure.formula
    text = f"{number} ({formula})" if number and formula else number or formula
    return {"at most": f"at most {text}", "fitted": f"{text}, fitted"}.get(figure.basis, f"{text}")


def _halo(halo: Halo) -> str:
    sides = (f"-{axis[0]}..+{axis[1]}" if axis else "any" for axis in halo.axes)
    return f"{halo.array}: {', '.join(sides)}"
