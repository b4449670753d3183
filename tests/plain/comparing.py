"""Compares what a kernel with no annotations does with what NumPy does."""

import copy

import numpy as np

import sureloop as sl
from sureloop.api.inferring import Inferring
from tests.support import kernel_from


def leaves(value):
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def skeleton(value):
    if isinstance(value, tuple | list):
        return type(value), list(map(skeleton, value))
    return type(value), getattr(value, "dtype", None), np.shape(value)


def assert_alike(found, expected, message=""):
    """In types, shapes and values, and in which arrays share memory."""
    assert list(map(skeleton, found)) == list(map(skeleton, expected)), message
    ours, theirs = leaves(found), leaves(expected)
    for mine, wanted in zip(ours, theirs, strict=True):
        kind = np.asarray(wanted).dtype
        if kind.kind in "fc":
            tolerance = 2000 * np.finfo(kind).eps if kind.itemsize > 2 else 1e-2
            np.testing.assert_allclose(mine, wanted, tolerance, tolerance, err_msg=message)
        else:
            np.testing.assert_array_equal(mine, wanted, message)
    assert sharing(ours) == sharing(theirs), message


def sharing(values):
    arrays = [(k, value) for k, value in enumerate(values) if isinstance(value, np.ndarray)]
    return [(i, j) for i, a in arrays for j, b in arrays if i < j and np.shares_memory(a, b)]


def assert_as_numpy(kernel, *arguments, **keywords):
    """Takes a kernel or its source, and returns the kernel."""
    kernel = kernel if isinstance(kernel, sl.Kernel) else kernel_from(kernel)
    ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
    oracle = kernel.__wrapped__ if isinstance(kernel, Inferring) else kernel.reference
    with np.errstate(all="ignore"):
        expected = oracle(*theirs, **keywords)
    assert_alike((kernel(*ours, **keywords), ours), (expected, theirs))
    return kernel
