"""Lean for tests. Under Bazel it is the pinned one, given `pytest_test(lean = True)`."""

import functools
import os

import pytest

from sureloop.build.lean import Lean, LeanMissing, find_lean


@functools.cache
def lean_or_skip() -> Lean:
    try:
        return find_lean()
    except LeanMissing as missing:
        # Under Bazel a skip would hide a target that forgot to ask for Lean.
        if "TEST_TARGET" in os.environ:
            raise
        pytest.skip(str(missing))
