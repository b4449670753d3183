"""Random arguments that meet a signature."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sureloop.capture.signature import Parameter, Signature
from sureloop.language.sizes import evaluate
from sureloop.language.types import Type

# Small, so that sums do not overflow and loops over a scalar end soon.
_INTEGER_LIMIT = 5


class NoSample(ValueError):
    """No arguments have these sizes."""


def draw_arguments(
    signature: Signature,
    sizes: Mapping[str, int],
    generator: np.random.Generator,
    index_dtype: type[np.signedinteger[Any]] = np.int64,
) -> dict[str, Any]:
    """A value for each parameter, outputs included. Preconditions are not considered."""
    return {
        parameter.name: _array(parameter, sizes, generator, index_dtype)
        if parameter.intent
        else parameter.type.constructor(_numbers(parameter.type, [], generator))
        for parameter in signature.parameters
    }


def _array(
    array: Parameter,
    sizes: Mapping[str, int],
    generator: np.random.Generator,
    index_dtype: type[np.signedinteger[Any]],
) -> np.ndarray[Any, Any]:
    shape = [evaluate(axis, sizes) for axis in array.axes]
    impossible = NoSample(f"no {array.name}: {array.declared} exists with {dict(sizes)}")
    if min(shape, default=0) < 0:
        raise impossible
    if array.bound is None:
        return _numbers(array.type, shape, generator)
    if 0 in shape:
        return np.empty(shape, index_dtype)
    limit = min(evaluate(array.bound, sizes) + array.offsets, np.iinfo(index_dtype).max)
    if limit <= 0:
        raise impossible
    cells = np.asarray(generator.integers(0, limit, shape), index_dtype)
    if array.offsets:
        cells.sort()
        cells[0] = 0
    return cells


def _numbers(type: Type, shape: list[int], generator: np.random.Generator) -> np.ndarray[Any, Any]:
    if type.is_complex:
        real, imag = generator.uniform(-1, 1, [2, *shape])
        return np.asarray(real + 1j * imag, type.dtype)
    if type.is_float:
        return np.asarray(generator.uniform(-1, 1, shape), type.dtype)
    low, high = max(type.lowest, -_INTEGER_LIMIT), min(type.highest, _INTEGER_LIMIT)
    return np.asarray(generator.integers(low, high + 1, shape), type.dtype)
