"""Matches a call's arguments with a signature, in Python. Native calls keep the same contract."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from sureloop._native import _record_write, _require_plain_class
from sureloop.capture.forms import plain_array
from sureloop.capture.signature import Parameter, Signature
from sureloop.capture.snapshot import Snapshot
from sureloop.errors import ContractError
from sureloop.language.annotations import Intent
from sureloop.language.domains import mask_of
from sureloop.language.sizes import SIZE_LIMIT, degree, evaluate, size_names
from sureloop.language.types import INT, Type, type_named

Cells = np.ndarray[Any, Any]

_NOUNS = {"b": "a bool", "f": "a real number", "c": "a number"}


@dataclass(frozen=True)
class Call:
    """`allocated` has the outputs that the caller left off. They are in `arguments` too."""

    signature: Signature
    sizes: dict[str, int]
    arguments: dict[str, Any]
    allocated: list[Cells]

    def results(self, returned: Any) -> Any:
        """What the call gives back, when the body has returned this."""
        declared = self.signature.result
        results = ([declared.constructor(returned)] if declared else []) + self.allocated
        return tuple(results) if len(results) > 1 else results[0] if results else None


def bind_arguments(
    kernel: Snapshot, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> Call:
    """Checks all of the contract but the preconditions."""
    assert kernel.signature
    try:
        return _bind(
            kernel.signature, match_arguments(kernel.name, kernel.signature, positional, keywords)
        )
    except ContractError as error:
        raise ContractError(f"{kernel.name}: {error}") from None


def match_arguments(
    name: str, signature: Signature, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    names = [parameter.name for parameter in signature.parameters]
    if len(positional) > len(names):
        counts = f"{len(names)} positional arguments but {len(positional)} were given"
        raise TypeError(f"{name}() takes {counts}")
    given = dict(zip(names, positional, strict=False))
    for keyword in keywords:
        if keyword in given:
            raise TypeError(f"{name}() got multiple values for argument {keyword!r}")
        if keyword not in (*names, *signature.sizes):
            raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
    given |= keywords
    for parameter in signature.parameters:
        if parameter.intent is Intent.OUT:
            if given.get(parameter.name) is None:
                given.pop(parameter.name, None)
        elif parameter.default is not None:
            given.setdefault(parameter.name, parameter.default)
        elif parameter.name not in given:
            raise TypeError(f"{name}() missing required argument {parameter.name!r}")
    return given


def _bind(signature: Signature, given: dict[str, Any]) -> Call:
    sizes, arguments = bind_given(signature, given, {})
    allocated = {a.name: _allocate(a, sizes) for a in signature.arrays if a.name not in arguments}
    return Call(signature, sizes, arguments | allocated, list(allocated.values()))


def bind_given(
    signature: Signature, given: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]]
) -> tuple[dict[str, int], dict[str, Any]]:
    """The sizes and the arguments. `shapes` has those of the arrays that are given only in part."""
    sizes = {name: _scalar(name, INT, given[name]) for name in signature.sizes if name in given}
    arguments = {
        p.name: _array(p, given[p.name]) if p.intent else _scalar(p.name, p.type, given[p.name])
        for p in signature.parameters
        if p.name in given
    }
    passed = [(a, arguments[a.name]) for a in signature.arrays if a.name in arguments]
    bind_sizes(signature, [(a, shapes.get(a.name, cells.shape)) for a, cells in passed], sizes)
    for array, cells in passed:
        _check_indices(array, cells, sizes)
    for (one, cells), (other, other_cells) in combinations(passed, 2):
        is_written = (one.intent, other.intent) != (Intent.IN, Intent.IN)
        if is_written and np.shares_memory(cells, other_cells):
            raise ContractError(f"{one.name} and {other.name} overlap, and one of them is written")
    for array in signature.arrays:
        _check_packing(array, sizes)
    for array, cells in passed:
        if array.is_written:
            _record_write(cells)
    return sizes, arguments


def _scalar(name: str, to: Type, value: Any) -> Any:
    given = next(filter(None, map(type_named, type(value).__mro__)), None)
    kind = given.kind if given else "f" if isinstance(value, np.floating) else "none"
    if not to.takes_kind(kind):
        noun = _NOUNS.get(to.kind, "an integer")
        raise ContractError(f"{name} must be {noun}, not {type(value).__name__}")
    _require_plain_class(name, value)
    if to.is_bool and value not in (0, 1):
        raise ContractError(f"{name} = {value} does not fit in bool")
    try:
        with np.errstate(over="ignore"):
            return to.constructor(to.dtype.type(int(value) if to.is_integer else value))
    except OverflowError:
        raise ContractError(f"{name} does not fit in {to.dtype}") from None


def _array(array: Parameter, value: Any) -> Cells:
    cells = plain_array(array.name, value)
    dtypes = [array.type.dtype] if array.bound is None else [np.dtype("i4"), np.dtype("i8")]
    if cells.dtype not in dtypes or cells.ndim != len(array.axes):
        found = f"{cells.dtype} with shape {cells.shape}"
        raise ContractError(f"{array.name} is {found}, but is declared {array.declared}")
    if array.intent is not Intent.IN and not cells.flags.writeable:
        raise ContractError(f"{array.name} is read-only, but is declared {array.declared}")
    if not cells.flags.aligned:
        raise ContractError(f"{array.name} is misaligned")
    if array.intent is not Intent.IN and _overlaps_itself(cells):
        raise ContractError(f"{array.name} overlaps itself, and is written")
    return cells


def _overlaps_itself(cells: Cells) -> bool:
    """Two cells that coincide first differ on some axis, where one can be moved to index 0."""
    for axis in range(cells.ndim if cells.size else 0):
        rest = cells[(0,) * axis]
        if np.shares_memory(rest[:1], rest[1:]):
            return True
    return False


def bind_sizes(
    signature: Signature, passed: list[tuple[Parameter, tuple[int, ...]]], sizes: dict[str, int]
) -> None:
    """Add to `sizes` those that the shapes determine, and check every axis."""
    axes = [
        (array, shape, axis, length)
        for array, shape in passed
        for axis, length in zip(array.axes, shape, strict=True)
    ]
    sources = dict.fromkeys(sizes, "its keyword")
    for array, _, axis, length in axes * len(signature.sizes):
        unknown = [name for name in dict.fromkeys(size_names(axis)) if name not in sizes]
        if len(unknown) == 1 and degree(axis, unknown[0]) == 1:
            at_zero, at_one = (evaluate(axis, {**sizes, unknown[0]: v}) for v in (0, 1))
            if at_one != at_zero:
                sizes[unknown[0]] = max((length - at_zero) // (at_one - at_zero), 0)
                sources[unknown[0]] = array.name
    for name in signature.sizes:
        if name not in sizes:
            problem = f"the arguments' shapes do not determine the size {name}"
            raise ContractError(f"{problem}; pass it as {name}=...")
        if not 0 <= sizes[name] < SIZE_LIMIT:
            raise ContractError(f"the size {name} must be from 0 to 2**48 - 1, not {sizes[name]}")
    for array, shape, axis, length in axes:
        if evaluate(axis, sizes) != length:
            known = [f", with {n} = {sizes[n]} from {sources[n]}" for n in size_names(axis)]
            problem = f"{array.name} has shape {shape}, but is declared {array.declared}"
            raise ContractError(problem + "".join(dict.fromkeys(known)))


def _check_indices(array: Parameter, cells: Cells, sizes: Mapping[str, int]) -> None:
    if array.bound is None or array.intent is Intent.OUT or not cells.size:
        return
    bound = evaluate(array.bound, sizes)
    valid = int(cells.min()) >= 0 and int(cells.max()) < bound + array.offsets
    if not valid or (array.offsets and (cells[0] != 0 or (cells[1:] < cells[:-1]).any())):
        problem = f"{array.name} has values that {array.declared} does not allow"
        raise ContractError(f"{problem}, with {array.bound} = {bound}")


def _check_packing(array: Parameter, sizes: Mapping[str, int]) -> None:
    if array.domain and array.is_flat and not array.domain.dividers:
        length, count = evaluate(array.axes[0], sizes), mask_of(array.domain, sizes).sum()
        if length != count:
            raise ContractError(f"{array.name} has length {length}, but its domain {count} cells")


def shape_of(array: Parameter, sizes: Mapping[str, int]) -> tuple[int, ...]:
    shape = tuple(evaluate(axis, sizes) for axis in array.axes)
    if min(shape, default=0) < 0:
        raise ContractError(f"{array.name}: {array.declared} would have shape {shape}")
    return shape


def _allocate(array: Parameter, sizes: Mapping[str, int]) -> Cells:
    return (np.zeros if array.domain else np.empty)(shape_of(array, sizes), array.type.dtype)
