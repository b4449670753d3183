"""Writes Matrix Market files, and reads them strictly.

scipy.io.mmread takes `1,5` and `1.0D+03` for 1, fills a short symmetric array with zeros, and
crashes on an empty one. So NumPy parses the entries, and SciPy only assembles them.
"""

import bz2
import gzip
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sureloop.cli.status import UsageError

_FIELDS = {
    "real": "f8",
    "double": "f8",
    "integer": "i8",
    "unsigned-integer": "u8",
    "complex": "f8,f8",
    "pattern": "",
}
_NOUNS = {"i8": "INTEGER", "u8": "UNSIGNED", "f8": "REAL"}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")
_BANNER = "%%MatrixMarket matrix coordinate real general"
_FORTRAN_EXPONENTS = str.maketrans("Dd", "ee")
_PERCENTAGE = re.compile(r"[^%]*[^\s%]%|[^%]*%\s*$")  # which NumPy would take for a comment


class _Malformed(Exception):
    pass


class _Header(NamedTuple):
    is_sparse: bool
    field: str
    symmetry: str


def read_matrix(path: Path) -> Any:
    """A SciPy CSR array for the coordinate format, and a NumPy array for the array format."""
    opener: Any = {".gz": gzip.open, ".bz2": bz2.open}.get(path.suffix.lower(), open)
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            return _parse(file.read().split("\n"))
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    except _Malformed as error:
        raise UsageError(f"{path} is not a valid Matrix Market file: {error}") from None
    except MemoryError:
        raise UsageError(f"the matrix in {path} does not fit in memory") from None


def matrix_text(array: NDArray[Any]) -> str:
    """The array format, for at most two axes. Every number reads back as it was."""
    rows, columns = (*array.shape, 1, 1)[:2]
    values = array.T.ravel().tolist()
    if array.dtype.kind == "c":
        field, entries = "complex", [f"{z.real!r} {z.imag!r}" for z in values]
    elif array.dtype.kind == "f":
        field, entries = "real", list(map(repr, values))
    else:
        # SciPy's own field, which other readers lack, so it is used only where it must be.
        field = "unsigned-integer" if max(values, default=0) >= 2**63 else "integer"
        entries = [f"{value:d}" for value in values]
    banner = f"%%MatrixMarket matrix array {field} general"
    return "\n".join([banner, f"{rows} {columns}", *entries, ""])


def scipy_sparse() -> Any:
    try:
        import scipy.sparse
    except ImportError:
        raise UsageError("sparse matrices need SciPy; pip install scipy") from None
    return scipy.sparse


def _parse(lines: list[str]) -> Any:
    header = _header(next((line for line in lines if line.strip()), ""))
    numbers = [i for i, line in enumerate(lines) if line.lstrip()[:1] not in ("", "%")]
    if not numbers:
        raise _Malformed("the line with the matrix's size is missing")
    sizes = [int(size) for size in _table(lines, numbers[:1], ["i8"] * (2 + header.is_sparse))[0]]
    rows, columns = sizes[:2]
    if not all(0 <= size < 2**48 for size in sizes):
        raise _Malformed(f"line {numbers[0] + 1}: sizes must be from 0 to 2**48 - 1")
    if header.symmetry != "general" and rows != columns:
        raise _Malformed(f"it is marked {header.symmetry}, but its shape is {rows} x {columns}")
    gap = int(header.symmetry == "skew-symmetric")
    cells = rows * columns if header.symmetry == "general" else rows * (rows + 1 - 2 * gap) // 2
    numbers, promised = numbers[1:], sizes[2] if header.is_sparse else cells
    if len(numbers) != promised:
        raise _Malformed(f"its header promises {promised} entries, but it has {len(numbers)}")

    value_types = [name for name in _FIELDS[header.field].split(",") if name]
    table = _table(lines, numbers, ["i8", "i8"] * header.is_sparse + value_types)
    parts = [table[name] for name in table.dtype.names or ()]
    values = parts[-1] if value_types else np.ones(promised)
    for part in parts:
        for row in np.flatnonzero(np.isinf(part)):
            spelt = lines[numbers[row]].partition("%")[0].lower().count("inf")
            if spelt < sum(np.isinf(other[row]) for other in parts):
                raise _at_line(lines, numbers[row], "has a number that is too large for float64")
    if header.field == "complex":
        values = np.stack(parts[-2:], axis=1).view(complex).ravel()
    if header.is_sparse:
        i, j = parts[0] - 1, parts[1] - 1
        if (outside := (i < 0) | (i >= rows) | (j < 0) | (j >= columns)).any():
            problem = f"is outside a {rows} x {columns} matrix, whose indices start at 1"
            raise _at_line(lines, numbers[outside.argmax()], problem)
    elif header.symmetry == "general":
        return np.ascontiguousarray(values.reshape(columns, rows).T)
    else:
        j, i = np.triu_indices(rows, gap)
    return _assemble(header, (rows, columns), i, j, values)


def _header(banner: str) -> _Header:
    match banner.lower().split():
        case [
            "%%matrixmarket" | "%matrixmarket",
            "matrix",
            "coordinate" | "array" as layout,
            field,
            symmetry,
        ] if (
            field in _FIELDS and symmetry in _SYMMETRIES and (layout, field) != ("array", "pattern")
        ):
            return _Header(layout == "coordinate", field, symmetry)
    raise _Malformed(f"it must start like {_BANNER!r}, in UTF-8, but starts {banner[:60]!r}")


def _table(lines: list[str], numbers: list[int], types: list[str]) -> NDArray[Any]:
    """One record for each of these lines."""

    def parse(chosen: list[int]) -> NDArray[Any] | None:
        dtype = np.dtype([("", name) for name in types])
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")  # NumPy before 2.3 only warns of 1.5 as an integer.
                text = [lines[number] for number in chosen]
                if any("%" in line and _PERCENTAGE.match(line) for line in text):
                    return None
                if "f8" in types:
                    text = [line.translate(_FORTRAN_EXPONENTS) for line in text]
                return (
                    np.loadtxt(text, dtype, comments="%", ndmin=1) if text else np.empty(0, dtype)
                )
        except (ValueError, Warning):
            return None

    if (table := parse(numbers)) is not None:
        return table
    while len(numbers) > 1:
        half = len(numbers) // 2
        numbers = numbers[:half] if parse(numbers[:half]) is None else numbers[half:]
    wanted = " ".join(_NOUNS[name] for name in types)
    raise _at_line(lines, numbers[0], f"is not of the form {wanted}" + _hint(types))


def _hint(types: list[str]) -> str:
    return ", with reals written like -1.5e3" * ("f8" in types)


def _at_line(lines: list[str], number: int, problem: str) -> _Malformed:
    return _Malformed(f"line {number + 1}, {lines[number].strip()[:60]!r}, {problem}")


def _assemble(
    header: _Header, shape: tuple[int, int], i: NDArray[Any], j: NDArray[Any], values: NDArray[Any]
) -> Any:
    """Repeated entries add up, as they do in SciPy."""
    if header.symmetry != "general":
        if (i < j).any() and (i > j).any():
            fix = "keep one triangle, or mark it general"
            raise _Malformed(f"it is marked {header.symmetry}, but lists both triangles; {fix}")
        off = i != j
        if header.symmetry == "skew-symmetric" and values.dtype.kind in "iu":
            _require_fit(-values[off].astype(object), values.dtype, "a mirrored entry")
        mirrored = -values if header.symmetry == "skew-symmetric" else values
        mirrored = mirrored.conj() if header.symmetry == "hermitian" else mirrored
        i, j, values = np.r_[i, j[off]], np.r_[j, i[off]], np.r_[values, mirrored[off]]
    if header.is_sparse:
        # Exact sums are slow, and are needed only where all the entries together could overflow.
        if values.dtype.kind in "iu" and np.abs(values.astype(float)).sum() >= 2**62:
            totals = Counter[tuple[int, int]]()
            for row, column, value in zip(i.tolist(), j.tolist(), values.tolist(), strict=True):
                totals[row, column] += value
            _require_fit(totals.values(), values.dtype, "the sum of repeated entries")
        index = np.int32 if max(*shape, len(values)) < 2**31 else np.int64
        return scipy_sparse().csr_array((values, (i.astype(index), j.astype(index))), shape=shape)
    dense = np.zeros(shape, values.dtype)
    dense[i, j] = values
    return dense


def _require_fit(numbers: Iterable[int], dtype: np.dtype[Any], what: str) -> None:
    limits = np.iinfo(dtype)
    lowest, highest = int(limits.min), int(limits.max)
    for number in numbers:
        if not lowest <= number <= highest:
            raise _Malformed(f"{what}, {number}, does not fit in {dtype}")
