"""Counts what emulated kernels ask of the GPU."""

import copy
import ctypes
from typing import NamedTuple
from unittest.mock import patch

from sureloop.api import kernel as kernels
from tests.plain.comparing import assert_as_numpy


class Counts(NamedTuple):
    launches: int
    allocated_bytes: int


def counted(kernel, *arguments):
    """For one call, which must also agree with NumPy."""
    build, paths = kernels.library, []

    def noted(*given):
        paths.append(build(*given))
        return paths[-1]

    with patch.object(kernels, "library", noted):
        assert_as_numpy(emulated := kernel.compile(target="cuda", emulate=True), *arguments)
    (path,) = set(paths)
    totals = (ctypes.c_int64 * 2).in_dll(ctypes.CDLL(str(path)), "sureloop_emulator_counts")
    totals[:] = 0, 0
    emulated(*copy.deepcopy(arguments))
    return Counts(*totals)
