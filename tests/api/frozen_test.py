import copy
import pickle
import re
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from sureloop.api.frozen import freeze
from sureloop.errors import ContractError

DENSE = np.array([[1.0, 0, 2], [0, 3, 0]])


def parts(matrix):
    return matrix.data, matrix.indices, matrix.indptr


def assert_holds(frozen, dense):
    kind = getattr(sparse, f"{frozen.format}_array")
    np.testing.assert_array_equal(kind(parts(frozen), frozen.shape).toarray(), dense, strict=True)
    for part in parts(frozen):
        with pytest.raises(ValueError, match="WRITEABLE"):
            part.setflags(write=True)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array, sparse.csr_matrix])
@pytest.mark.parametrize("dense", [DENSE, DENSE * 1j, DENSE * 0, DENSE[:0], DENSE[:, :0]])
def test_nothing_done_to_the_original_reaches_the_copy(kind, dense):
    matrix = kind(dense)
    frozen = freeze(matrix)
    assert [part.dtype for part in parts(frozen)] == [part.dtype for part in parts(matrix)]
    for part in parts(matrix):
        part[:] = 10**9
    assert_holds(frozen, dense)


def test_a_sparse_vector_is_one_row():
    assert_holds(freeze(sparse.csr_array(DENSE[0])), DENSE[0])


@pytest.mark.parametrize(
    "clone", [freeze, copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
)
def test_a_clone_is_frozen_too(clone):
    assert_holds(clone(freeze(sparse.csr_array(DENSE))), DENSE)


def test_its_parts_cannot_be_replaced():
    with pytest.raises(AttributeError):
        freeze(sparse.csr_array(DENSE)).indices = np.array([9, 9, 9])


def test_an_index_array_alone():
    original = np.int32([3, 1, 2])
    frozen = freeze(original[::-1])
    original[:] = 0
    assert (frozen.dtype, frozen.tolist(), frozen.flags.writeable) == (np.int32, [2, 1, 3], False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"indptr": [0, 3]}, "indptr has length 2, not 3"),
        ({"format": "csc"}, "indptr has length 3, not 4"),
        ({"indptr": [1, 2, 3]}, "indptr[0] = 1 is not 0"),
        ({"indptr": [0, 3, 2]}, "indptr[2] = 2 is less than indptr[1] = 3"),
        ({"indptr": [0, 2, 4]}, "indptr[2] = 4 is more than the length of indices, 3"),
        ({"indices": [0, 3, 1]}, "indices[1] = 3 is outside range(3)"),
        ({"indices": [0, 2, -1]}, "indices[2] = -1 is outside range(3)"),
        ({"indices": [0.0, 2.0, 1.0]}, "indices must be int32 or int64 with one axis, not float64"),
        ({"data": [1.0]}, "indices has length 3, but data has length 1"),
        ({"data": [None] * 3}, "data must be numbers with one axis, not object"),
    ],
)
def test_a_malformed_matrix_is_explained(change, message):
    good = {"indptr": [0, 2, 3], "indices": [0, 2, 1], "data": [1.0, 2.0, 3.0]}
    with pytest.raises(ContractError, match=re.escape(message)):
        freeze(SimpleNamespace(**{"format": "csr", "shape": (2, 3), **good, **change}))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (sparse.coo_array(DENSE), "not coo_array; convert a sparse matrix with tocsr()"),
        ([0, 1], "expected a CSR or CSC matrix or an index array, not list"),
        (np.zeros((2, 2), int), "with one axis, not int64 with shape (2, 2)"),
        (np.zeros(2, np.uint32), "must be int32 or int64"),
        (np.ma.zeros(2, int), "is a masked array"),
    ],
)
def test_other_things_are_refused(value, message):
    with pytest.raises(ContractError, match=re.escape(message)):
        freeze(value)
