"""Inputs that tend to show a difference: small sizes, and values at the edges of their types."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from sureloop.language.samples import draw_arguments
from sureloop.language.signature import Signature
from sureloop.language.types import Type

KINDS = "plain", "ties", "edges", "one edge", "wide"
_FLOATS = 0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan


def sizes_of(signature: Signature, most: int) -> Iterator[dict[str, int]]:
    """Each choice of sizes whose largest is `most`."""
    for values in itertools.product(range(most + 1), repeat=len(signature.sizes)):
        if max(values, default=0) == most:
            yield dict(zip(signature.sizes, values, strict=True))


def drawn(
    signature: Signature,
    sizes: Mapping[str, int],
    kind: str,
    generator: np.random.Generator,
    constants: Collection[float] = (),
    counts: Collection[str] = (),
) -> dict[str, Any]:
    """Raises NoSample if there are none. Edges include `constants`, and `counts` stay small."""
    given = draw_arguments(signature, sizes, generator)
    for parameter in signature.parameters if kind != "plain" else ():
        if parameter.bound is not None or parameter.name in counts:
            continue
        cells = np.array(given[parameter.name], parameter.type.dtype)
        parts = cells.reshape(-1)
        type = parameter.type.stored if parameter.type.is_complex else parameter.type
        parts = parts.view(type.dtype)
        with np.errstate(all="ignore"):
            parts[:] = _changed(parts, type, kind, generator, constants)
        given[parameter.name] = cells if parameter.intent else parameter.type.constructor(cells[()])
    return given


def _changed(
    cells: Any, type: Type, kind: str, generator: np.random.Generator, constants: Collection[float]
) -> Any:
    count = len(cells)
    if kind == "ties":
        return generator.integers(-2 * (type.kind in "if"), 3, count) / (2 if type.is_float else 1)
    if kind == "wide" and type.is_float:
        return cells * 2.0 ** generator.integers(-30, 30, count)
    if kind == "wide":
        return generator.integers(type.lowest, type.highest, count, type.dtype, endpoint=True)
    edges = generator.choice(_edges(type, constants), count)
    return edges if kind == "edges" else np.where(generator.random(count) * count < 1, edges, cells)


def _edges(type: Type, constants: Collection[float]) -> Any:
    if type.is_float:
        limits = np.finfo(np.float32 if type.is_narrow else type.dtype)
        extremes = limits.max, -limits.max, limits.smallest_subnormal
        return np.array([*_FLOATS, *extremes, *constants]).astype(type.dtype)
    whole = [
        int(value)
        for value in (0, type.lowest, type.highest, *constants)
        if np.isfinite(float(value))
    ]
    near = {value + step for value in whole for step in (-1, 0, 1)}
    return np.array(sorted(v for v in near if type.lowest <= v <= type.highest), type.dtype)
