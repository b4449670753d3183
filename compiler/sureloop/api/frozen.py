"""Index arrays and sparse matrices that are validated once, and cannot change afterwards."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, overload

import numpy as np
from numpy.typing import NDArray

from sureloop._native import FrozenTensor, _freeze_indices
from sureloop.capture.forms import array_like
from sureloop.errors import ContractError

_CUDA_MEMORY = (2, 13)  # DLPack's device types


class CompressedMatrix(Protocol):
    """A SciPy CSR or CSC matrix or array."""

    @property
    def format(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def indptr(self) -> NDArray[Any]: ...
    @property
    def indices(self) -> NDArray[Any]: ...
    @property
    def data(self) -> NDArray[Any]: ...


class DeviceArray(Protocol):
    def __dlpack_device__(self) -> tuple[int, int]: ...


@dataclass(frozen=True, eq=False, slots=True)
class FrozenMatrix:
    """A private, read-only copy of a well-formed sparse matrix."""

    format: str
    shape: tuple[int, ...]
    indptr: NDArray[Any]
    indices: NDArray[Any]
    data: NDArray[Any]

    def __reduce__(self) -> tuple[Callable[..., "FrozenMatrix"], tuple[object, ...]]:
        # Arrays come out of a pickle or a deep copy writable, so they are frozen again.
        return _freeze_matrix, (self.format, self.shape, self.indptr, self.indices, self.data)


@overload
def freeze(value: NDArray[Any]) -> NDArray[Any]: ...  # type: ignore[overload-overlap]
@overload
def freeze(value: DeviceArray) -> FrozenTensor: ...
@overload
def freeze(value: CompressedMatrix) -> FrozenMatrix: ...
def freeze(value: Any) -> Any:
    """An immutable copy of a CSR or CSC matrix, or of a 1-d int32 or int64 array, even on a GPU.

    A kernel checks a frozen array against `Index` or `Offsets` in constant time.
    """
    if isinstance(value, np.ndarray):
        return _freeze_array("the array", value)
    if _is_on_gpu(value):
        return _freeze_on_gpu(value)
    if _is_on_gpu(getattr(value, "indices", None)):
        raise ContractError("freeze: of a matrix on a GPU, freeze indptr and indices one by one")
    if getattr(value, "format", None) not in ("csr", "csc"):
        raise ContractError(
            "freeze: expected a CSR or CSC matrix or an index array, "
            f"not {type(value).__name__}; convert a sparse matrix with tocsr()"
        )
    return _freeze_matrix(value.format, value.shape, value.indptr, value.indices, value.data)


def _is_on_gpu(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _CUDA_MEMORY


def _freeze_on_gpu(values: Any) -> FrozenTensor:
    from sureloop.build.device_arrays import library_of

    if len(values.shape) != 1 or str(values.dtype).rpartition(".")[2] not in ("int32", "int64"):
        raise _not_indices("the array", values)
    copy = library_of(type(values)).copy(values)
    if copy.shape[0] == 0:
        return FrozenTensor(copy, 0, 0, True)
    # Reading these waits for the copy, so that any stream may use it afterwards.
    return FrozenTensor(copy, int(copy.min()), int(copy.max()), bool((copy[1:] >= copy[:-1]).all()))


def _not_indices(name: str, values: Any) -> ContractError:
    return ContractError(
        f"freeze: {name} must be int32 or int64 with one axis, "
        f"not {values.dtype} with shape {tuple(values.shape)}"
    )


def _cells(name: str, values: Any) -> NDArray[Any]:
    try:
        return array_like(name, values)
    except ContractError as error:
        raise ContractError(f"freeze: {error}") from None


def _freeze_array(name: str, values: NDArray[Any]) -> NDArray[Any]:
    values = _cells(name, values)
    if values.ndim != 1 or values.dtype.kind != "i" or values.itemsize not in (4, 8):
        raise _not_indices(name, values)
    return _freeze_indices(values)


def _freeze_matrix(
    layout: str,
    shape: tuple[int, ...],
    indptr: NDArray[Any],
    indices: NDArray[Any],
    data: NDArray[Any],
) -> FrozenMatrix:
    data = _cells("data", data)
    if data.ndim != 1 or data.dtype.hasobject:
        raise ContractError(
            f"freeze: data must be numbers with one axis, not {data.dtype} with shape {data.shape}"
        )
    # The copies are what is validated, since the originals could change meanwhile.
    matrix = FrozenMatrix(
        layout,
        tuple(map(int, shape)),
        _freeze_array("indptr", indptr),
        _freeze_array("indices", indices),
        np.frombuffer(data.tobytes(), data.dtype),
    )
    if fault := _first_fault(matrix):
        raise ContractError(f"freeze: the {layout} matrix of shape {shape} is malformed: {fault}")
    return matrix


def _first_fault(matrix: FrozenMatrix) -> str | None:
    indptr, indices = matrix.indptr, matrix.indices
    rows, columns = (1, *matrix.shape)[-2:]  # SciPy stores a 1-d array as one row.
    major, minor = (rows, columns) if matrix.format == "csr" else (columns, rows)
    if len(indptr) != major + 1:
        return f"indptr has length {len(indptr)}, not {major + 1}"
    if len(indices) != len(matrix.data):
        return f"indices has length {len(indices)}, but data has length {len(matrix.data)}"
    if indptr[0] != 0:
        return f"indptr[0] = {indptr[0]} is not 0"
    if (falls := indptr[1:] < indptr[:-1]).any():
        i = int(falls.argmax())
        return f"indptr[{i + 1}] = {indptr[i + 1]} is less than indptr[{i}] = {indptr[i]}"
    if int(indptr[-1]) > len(indices):
        return f"indptr[{major}] = {indptr[-1]} is more than the length of indices, {len(indices)}"
    if (outside := (indices < 0) | (indices >= minor)).any():
        i = int(outside.argmax())
        return f"indices[{i}] = {indices[i]} is outside range({minor})"
    return None
