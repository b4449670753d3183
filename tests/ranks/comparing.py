"""Runs a call on split arrays, and compares it with one on whole arrays."""

import copy

import numpy as np

import sureloop as sl
from tests.ranks.stencils import Along, Whole


def assert_same_bits(ranks, dimensions, split_kernel, whole_kernel, arguments):
    def split(value):
        if isinstance(value, Along):
            return ranks.scatter(value.cells, axes=value.axes[:dimensions])
        if isinstance(value, Whole):
            return value.cells.copy()
        return ranks.scatter(value) if isinstance(value, np.ndarray) else value

    whole = [copy.deepcopy(getattr(value, "cells", value)) for value in arguments]
    blocks = list(map(split, arguments))
    found, expected = [split_kernel(*blocks), *blocks], [whole_kernel(*whole), *whole]
    for number, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        if isinstance(ours, sl.SplitArray):
            assert ours.shape == theirs.shape
            ours, theirs = ours.local, theirs[ours.region]
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype
        if theirs is not None:
            assert np.asarray(ours).tobytes() == np.asarray(theirs).tobytes(), f"value {number}"
