"""Inputs that tend to show a difference: small sizes, and values at the edges of their types."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from sureloop.capture.signature import Signature
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.language.types import Type, type_named
from sureloop.testing.samples import draw_arguments

KINDS = "plain", "ties", "edges", "one edge", "wide"
_FOR_INTEGERS, _FOR_FLOATS = (*KINDS[1:], "natural"), ("ties", "one NaN")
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
        if parameter.bound is None and parameter.name not in counts:
            given[parameter.name] = _of_kind(given[parameter.name], kind, generator, constants)
    return given


def varied(
    value: Any, kind: str, generator: np.random.Generator, constants: Collection[float]
) -> Any:
    """An array or a number of that kind, if it suits the type. Floats stay of a modest size."""
    type = type_named(np.asarray(value).dtype)
    suited = _FOR_INTEGERS if type and type.kind in "biu" else _FOR_FLOATS
    return _of_kind(value, kind, generator, constants) if kind in suited else value


def constants_of(block: ir.Block) -> list[float]:
    found = (e for e in walk.all_expressions(block) if isinstance(e, ir.Const))
    return list({constant.spelling: constant.value for constant in found}.values())


def _of_kind(
    value: Any, kind: str, generator: np.random.Generator, constants: Collection[float]
) -> Any:
    cells = np.array(value)
    whole = type_named(cells.dtype)
    assert whole
    part = whole.stored if whole.is_complex else whole
    parts = cells.reshape(-1).view(part.dtype)
    with np.errstate(all="ignore"):
        parts[:] = _changed(parts, part, kind, generator, constants)
    return cells if isinstance(value, np.ndarray) else type(value)(cells[()])


def _changed(
    cells: Any, type: Type, kind: str, generator: np.random.Generator, constants: Collection[float]
) -> Any:
    count = len(cells)
    if kind == "natural":
        return generator.integers(0, 2, count)
    if kind == "one NaN":
        return np.where(np.arange(count) == generator.integers(count + 1), np.nan, cells)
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
