"""Arrays in .npy, .npz and Matrix Market files. Pickles are never loaded."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sureloop.cli.matrix_market import matrix_text, read_matrix, scipy_sparse
from sureloop.cli.status import UsageError
from sureloop.language.types import type_named

_MAGIC = (b"\x93NUMPY", b"PK")
_MATRIX_MARKET_SUFFIXES = (".mtx", ".mm", ".mtx.gz", ".mtx.bz2")


def is_matrix_market(path: Path) -> bool:
    return path.name.lower().endswith(_MATRIX_MARKET_SUFFIXES)


def read_data(path: Path) -> Any:
    """An array, a CSR matrix, or a dict of arrays."""
    if is_matrix_market(path):
        return read_matrix(path)
    try:
        with path.open("rb") as file:
            if not file.read(6).startswith(_MAGIC):
                raise UsageError(f"{path} is not a .npy or .npz file, and is not named *.mtx")
            file.seek(0)
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                if file.read(1):
                    raise UsageError(f"{path} goes on after its first array; use a .npz file")
                return _native_order(loaded)
            if not {"format", "shape", "data"} <= loaded.keys():
                return {name: _native_order(np.asarray(v)) for name, v in loaded.items()}
        matrix = scipy_sparse().load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)  # SciPy's conversions trust the indices.
        return matrix.tocsr()
    except UsageError:
        raise
    except Exception as error:  # A damaged file fails in zipfile, zlib, tokenize or NumPy.
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


def _native_order(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def saved_dtype(array: NDArray[Any]) -> np.dtype[Any]:
    """No format names the floats of ml_dtypes, and float32 holds each of their values."""
    type = type_named(array.dtype)
    return np.dtype(np.float32) if type and type.format else array.dtype


def encode(path: Path, arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The content of a file of the format that the path's suffix names."""
    for name, array in arrays.items():
        if path.suffix == ".mtx" and not type_named(array.dtype):
            raise UsageError(f"{path} cannot hold {name}, which is not made of numbers")
    arrays = {name: array.astype(saved_dtype(array), copy=False) for name, array in arrays.items()}
    buffer = io.BytesIO()
    if path.suffix == ".npz":
        # np.savez would take an array named `file` for its own parameter.
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.save(member, array)
        return buffer.getvalue()
    (array,) = arrays.values()
    if path.suffix == ".npy":
        np.save(buffer, array)
        return buffer.getvalue()
    return matrix_text(array).encode()
