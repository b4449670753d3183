"""Turns the words of `sureloop run` into a kernel's arguments."""

import os
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sureloop.capture.signature import Parameter, Signature
from sureloop.cli.data_files import is_matrix_market, read_data
from sureloop.cli.status import UsageError
from sureloop.language.annotations import Intent
from sureloop.language.sizes import Size
from sureloop.language.types import INT


def split_name(word: str) -> tuple[str | None, str]:
    """`NAME=VALUE`, or only a value. Names are normalised as Python's are."""
    name, equals, value = word.partition("=")
    is_named = equals and name.isidentifier()
    return (unicodedata.normalize("NFKC", name), value) if is_named else (None, word)


class Inputs:
    """Named words are taken first. The others fill, in order, the inputs that are left."""

    def __init__(self, kernel: str, signature: Signature, words: Sequence[str]) -> None:
        self.values: dict[str, Any] = {}
        self.files: list[Path] = []
        self._inputs = [p for p in signature.parameters if p.intent is not Intent.OUT]
        self._known = {p.name: p for p in self._inputs}
        self._known |= {size: Parameter(size, INT) for size in signature.sizes}
        self._matrix_widths: list[tuple[str, int]] = []
        declared = ", ".join(f"{p.name}: {p.declared}" for p in signature.parameters)
        self._reminder = f"\n  {kernel}({declared})"

        for name, value in sorted(map(split_name, words), key=lambda pair: pair[0] is None):
            self._take(name, value)
        if missing := [p.name for p in self._unfilled() if p.default is None]:
            raise self._error(f"nothing is given for {', '.join(missing)}")
        for size, width in self._matrix_widths:
            if self.values.setdefault(size, width) != width:
                raise self._error(
                    f"a matrix has {width} columns, but {size} is {self.values[size]}"
                )

    def _error(self, message: str) -> UsageError:
        return UsageError(message + self._reminder)

    def _unfilled(self) -> list[Parameter]:
        return [parameter for parameter in self._inputs if parameter.name not in self.values]

    def _take(self, name: str | None, value: str) -> None:
        if name is not None and name not in self._known:
            raise self._error(f"{name} is not an input or a size; outputs are saved with --out")
        parameter = self._known[name] if name else next(iter(self._unfilled()), None)
        path, member = split_member(value)
        if parameter and not parameter.axes and (number := number_in(value)) is not None:
            return self._set(parameter, _scalar(parameter, number), value)
        if parameter and parameter.intent is None and not os.path.exists(path):
            raise self._error(f"{parameter.name} takes a number, not {value!r}")
        self.files.append(path)
        data = read_data(path)
        if member and not isinstance(data, dict):
            raise UsageError(f"{path} is one matrix or array, so it has no member {member}")
        if isinstance(data, dict) and not (name or member) and data.keys() & self._known:
            for key in data:
                if key in self._known and key not in self.values:
                    self._set(self._known[key], data[key], value)
            return None
        if parameter is None:
            raise self._error(f"{value} is one input too many")
        if isinstance(data, dict):
            data = member_of(data, member, parameter.name, path)
        if not isinstance(data, np.ndarray) and parameter.offsets:
            return self._set_sparse(parameter, data, value)
        if not isinstance(data, np.ndarray):
            data = data.toarray()
        if is_matrix_market(path) and len(parameter.axes) < 2 and 1 in data.shape:
            data = data.ravel() if parameter.axes else data.squeeze()
        return self._set(parameter, data, value)

    def _set_sparse(self, offsets: Parameter, matrix: Any, origin: str) -> None:
        """The columns and values go to the next arrays whose length is the offsets' bound."""
        self._set(offsets, matrix.indptr, origin)
        later = self._inputs[self._inputs.index(offsets) :] + self._inputs
        entries = [p for p in later if p.axes == (offsets.bound,) and p.name not in self.values]
        columns = next((p for p in entries if p.bound is not None), None)
        if columns:
            self._set(columns, matrix.indices, origin)
            if isinstance(columns.bound, Size):
                self._matrix_widths.append((columns.bound.name, matrix.shape[-1]))
        if values := next((p for p in entries if p.bound is None), None):
            self._set(values, matrix.data, origin)

    def _set(self, parameter: Parameter, data: Any, origin: str) -> None:
        if parameter.name in self.values:
            raise self._error(f"{parameter.name} is given twice")
        if isinstance(data, np.ndarray):
            data = _convert(data, parameter, origin) if parameter.intent else data[()]
        if not parameter.intent:
            _require_in_range(data, parameter)
        self.values[parameter.name] = data


def split_member(value: str) -> tuple[Path, str | None]:
    file, separator, member = value.rpartition(".npz:")
    return (Path(f"{file}.npz"), member) if separator else (Path(value), None)


def member_of(arrays: dict[str, Any], member: str | None, parameter: str, path: Path) -> Any:
    if member is None and len(arrays) == 1:
        (member,) = arrays
    if (wanted := member or parameter) not in arrays:
        fix = f"choose one of {', '.join(arrays)} with {parameter}={path}:NAME"
        raise UsageError(f"{path} has no array {wanted}" + f"; {fix}" * bool(arrays))
    return arrays[wanted]


def number_in(text: str) -> bool | int | float | complex | None:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    # Python would take the name `j` for a number.
    for kind in (int, float) if text.isalpha() else (int, float, complex):
        try:
            number = kind(text)
        except ValueError:
            continue
        if kind is not int and np.isinf(number) and "inf" not in text.lower():
            raise UsageError(f"{text} is too large for float64")
        return number
    return None


def _scalar(parameter: Parameter, number: bool | int | float | complex) -> Any:
    return np.array(number) if parameter.intent else number


def _cast(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return array.astype(dtype)


def _require_in_range(number: Any, parameter: Parameter) -> None:
    """A scalar rounds to its annotation as in any call, but a finite one stays finite."""
    is_inexact = isinstance(number, float | complex | np.inexact) and parameter.type.kind in "fc"
    if is_inexact and np.isfinite(number) > np.isfinite(
        _cast(np.array(number), parameter.type.dtype)
    ):
        raise UsageError(f"{parameter.name} is {parameter.declared}, which cannot hold {number}")


def _convert(array: NDArray[Any], parameter: Parameter, origin: str) -> NDArray[Any]:
    """No value may change, except that decimal text rounds to the nearest float."""
    type = parameter.type
    if array.dtype == type.dtype or (parameter.bound is not None and array.dtype == np.int32):
        return array
    mismatch = f"{origin} holds {array.dtype}, but {parameter.name} is {parameter.declared}"
    if array.dtype.kind not in ("biufc" if type.is_complex else "biuf"):
        raise UsageError(mismatch)
    converted = _cast(array, type.dtype)
    kept = _same(converted.real, array.real)
    if array.dtype.kind == "c":
        kept &= _same(converted.imag, array.imag)
    is_text = is_matrix_market(Path(origin)) or number_in(origin) is not None
    if is_text and array.dtype.kind in "fc":
        if type.kind in "fc":
            kept |= np.isfinite(converted)
        elif (doubtful := kept & (np.abs(array) >= 2**53)).any():
            problem = f"{array.flat[np.argmax(doubtful)]} may have been rounded as it was read"
            raise UsageError(f"{mismatch}, and {problem}; write the numbers as integers")
    if not kept.all():
        fix = "declare a type that can, or save values that you have rounded yourself"
        raise UsageError(f"{mismatch}, which cannot hold {array.flat[np.argmin(kept)]}; {fix}")
    return converted


def _same(first: NDArray[Any], second: NDArray[Any]) -> Any:
    """A long double holds every integer and float exactly, where NumPy's `==` would round."""
    first, second = (_cast(side, np.dtype(np.longdouble)) for side in (first, second))
    return (first == second) | (np.isnan(first) & np.isnan(second))
