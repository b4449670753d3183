"""Tensors that offer only DLPack."""

import ctypes
import re
import sys

import numpy as np
import pytest

from py_bindings.tests.kernels import DTYPES, bump, echo, spmv
from sureloop.errors import ContractError


class Tensor:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldConstant(Tensor):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class OldTensor(OldConstant):
    def __setitem__(self, index, value):
        self.array[index] = value


class DeviceTensor(Tensor):
    def __dlpack_device__(self):
        return (2, 0)


class CopyingTensor(Tensor):
    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options | {"copy": True})


class NegatedTensor(Tensor):
    def is_neg(self):
        return True


class BrokenTensor(Tensor):
    def __dlpack__(self, **options):
        return "a capsule"


@pytest.mark.parametrize("wrap", [Tensor, OldTensor])
def test_writes_reach_a_strided_tensor_and_it_is_released(wrap):
    base = np.zeros((3, 4))
    view = base[::-1, 1::2].T
    count = sys.getrefcount(view)
    _, before, _ = bump(wrap(view), 5)
    assert base.tolist() == [[0, 5, 0, 5]] * 3
    assert before.shape == (2, 3)
    with pytest.raises(ContractError, match="a is written, but overlaps before"):
        bump(wrap(view), 5, view)
    assert sys.getrefcount(view) == count


def test_a_negative_stride_may_come_as_cupy_exports_it():
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    class UnsignedTensor(OldTensor):
        def __dlpack__(self, stream=None):
            capsule = self.array.__dlpack__()
            strides = ctypes.POINTER(ctypes.c_int64).from_address(
                pointer_in(capsule, b"dltensor") + 32
            )
            assert strides[0] == -4
            strides[0] = self.array.strides[0] % 2**64 // self.array.itemsize
            return capsule

    base = np.arange(12.0).reshape(3, 4)
    _, before, _ = bump(UnsignedTensor(base[::-1, :2]), 5)
    assert before.tolist() == [[8, 9], [4, 5], [0, 1]]
    assert base[:, 0].tolist() == [5, 9, 13]


@pytest.mark.parametrize("dtype", [name for name in DTYPES if not re.match("bf|float8", name)])
def test_every_dtype_that_numpy_exports(dtype):
    _, copy = echo(dtype)(0, Tensor(np.ones((), dtype)))
    assert (copy.dtype, copy) == (dtype, 1)


_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
def _view(tensor, description):
    tensor.capsule = tensor.array.__dlpack__()
    ctypes.memmove(description, _pointer(tensor.capsule, b"dltensor"), 48)
    return 0


class ExchangedTensor(Tensor):
    """It offers the table of DLPack 1.3, with only the function that makes a view."""

    table = (ctypes.c_void_p * 7)(1 | 3 << 32, 0, 0, 0, 0, ctypes.cast(_view, ctypes.c_void_p))
    name = b"dlpack_exchange_api"
    __dlpack_c_exchange_api__ = _capsule(table, name, None)

    def __dlpack__(self, **options):
        raise BufferError("the slow way")


@pytest.mark.parametrize(("name", "value"), [("requires_grad", True), ("is_neg", lambda: True)])
def test_the_fast_way_is_taken_only_where_it_loses_nothing(name, value):
    x, matrix = ExchangedTensor(np.arange(4.0)[::-2]), (np.array([0, 1]), np.array([1]), np.ones(1))
    assert spmv(*matrix, x).tolist() == [1]
    with pytest.raises(ContractError, match="y cannot be shared through DLPack: the slow way"):
        spmv(*matrix, x, ExchangedTensor(np.zeros(1)))
    setattr(x, name, value)
    with pytest.raises(ContractError, match="x (requires a gradient|is a negated view)"):
        spmv(*matrix, x)


def test_a_read_only_tensor_is_read_and_its_indices_are_checked():
    x = Tensor(np.broadcast_to(3.0, 2))
    assert spmv(np.array([0, 1]), Tensor(np.array([1])), np.ones(1), x).tolist() == [3]
    with pytest.raises(ContractError, match=r"col\[0\] = 2 is outside range\(2\)"):
        spmv(np.array([0, 1]), Tensor(np.array([2])), np.ones(1), x)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (Tensor(np.zeros((1, 1), np.float32)), "a must have dtype float64, not float32"),
        (Tensor(np.zeros((1,) * 20)), "a must have 2 axes, not 20"),
        (Tensor(np.broadcast_to(0.0, (1, 1))), "a is written, but is read-only"),
        (OldTensor(np.broadcast_to(0.0, (1, 1))), "a cannot be shared through DLPack: "),
        (OldConstant(np.zeros((1, 1))), "a is written, but is read-only"),
        (DeviceTensor(np.zeros((1, 1))), "a is not in CPU memory: its DLPack device type is 2"),
        (CopyingTensor(np.zeros((1, 1))), "a can only be exported as a copy"),
        (NegatedTensor(np.zeros((1, 1))), "a is a negated view"),
        (BrokenTensor(np.zeros((1, 1))), "a.__dlpack__() did not return a DLPack capsule"),
    ],
)
def test_a_bad_tensor_is_named_and_not_written(tensor, message):
    with pytest.raises(ContractError, match=re.escape(message)):
        bump(tensor)
    assert not tensor.array.any()
