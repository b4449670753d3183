"""Runs a call on split arrays, and compares it with one on whole arrays."""

import copy

import numpy as np

import sureloop as sl
from tests.ranks.stencils import Along, Whole


def on_ranks(ranks, dimensions, kernel, arguments):
    """The results and then the arguments."""

    def split(value):
        if isinstance(value, Along):
            return ranks.scatter(value.cells, axes=value.axes[:dimensions])
        if isinstance(value, Whole):
            return value.cells.copy()
        return ranks.scatter(value) if isinstance(value, np.ndarray) else value

    return _called(kernel, list(map(split, arguments)))


def in_one_process(kernel, arguments):
    return _called(kernel, [copy.deepcopy(getattr(value, "cells", value)) for value in arguments])


def _called(kernel, arguments):
    results = kernel(*arguments)
    return [*(results if isinstance(results, tuple) else [results]), *arguments]


def assert_same_bits(ranks, dimensions, split_kernel, whole_kernel, arguments):
    found = on_ranks(ranks, dimensions, split_kernel, arguments)
    assert_same_values(found, in_one_process(whole_kernel, arguments))


def assert_same_values(found, expected):
    for number, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        if isinstance(ours, sl.SplitArray):
            assert ours.shape == theirs.shape
            ours, theirs = ours.local, theirs[ours.region]
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype
        if theirs is not None:
            assert np.asarray(ours).tobytes() == np.asarray(theirs).tobytes(), f"value {number}"
