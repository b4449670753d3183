"""A kernel writes no cell that its source leaves alone, not even with the cell's own value.

Another thread may be updating such a cell. Here it lies in a page that cannot be written.
"""

import ctypes
import mmap
import multiprocessing
import os
from itertools import product

import numpy as np
import pytest

import sureloop as sl
from sureloop._native import host_instruction_set
from sureloop.build.toolchain import X86_SETS
from tests.support import kernel_from

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
HOST = host_instruction_set()
SETS = X86_SETS[: X86_SETS.index(HOST) + 1] if HOST in X86_SETS else (HOST,)
WRITABLE, COUNT = 37, 150  # No vector ends where the page does.

LOOPS = {
    "branch": "if x[i] > 0:\n            y[i] = x[i]",
    "update": "if x[i] > 0:\n            y[i] += x[i]",
    "maximum": "if x[i] > y[i]:\n            y[i] = x[i]",
    "continue": "if x[i] <= 0:\n            continue\n        y[i] = x[i]",
    "elif": "if x[i] > 2:\n            y[i] = 1\n        elif x[i] > 0:\n            y[i] = 2",
    "inner loop": "for j in range(3):\n            if x[i] > j:\n                y[i] += x[i]",
    "while": "while y[i] < x[i]:\n            y[i] += T(1)",
    "bound": f"if i < min(n // 4, {WRITABLE}):\n            y[i] = x[i]",
    "stride": "if 2 * i < n and x[2 * i] > 0:\n            y[2 * i] = x[i]",
}
BODIES = {name: f"for i in range(n):\n        {body}" for name, body in LOOPS.items()}
BODIES |= {
    "tail": "for i in range(n // 4):\n        y[i] = x[i]",
    "strided tail": "for i in range(n // 12):\n        y[3 * i + 3] = x[i]",
    "mask": "y[x > 0] = 7",
    "masked update": "y[x > 0] += T(1)",
}
USUAL = [*(("update", "u8", each) for each in SETS), ("mask", "f64", HOST)]
CASES = list(product(BODIES, ("u8", "i16", "f32", "f64"), SETS)) if FULL else USUAL


def partly_writable(dtype):
    cells = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), dtype)
    second_page = ctypes.c_void_p(cells.ctypes.data + mmap.PAGESIZE)
    assert not ctypes.CDLL(None).mprotect(second_page, mmap.PAGESIZE, mmap.PROT_READ)
    return cells[len(cells) // 2 - WRITABLE :][:COUNT]


def survives(function, x, y):
    """The memory is shared, so the child's stores show here."""
    child = multiprocessing.get_context("fork").Process(target=function, args=(x, y))
    child.start()
    child.join()
    return child.exitcode == 0


def compiled(body, type, instruction_set):
    source = f"def f(x: In[T, n], y: InOut[T, n]):\n    {body}"
    kernel = kernel_from(source, T=getattr(sl, type))
    return kernel, kernel._retargeted(instruction_set)


@pytest.mark.parametrize(("name", "type", "instruction_set"), CASES)
def test_only_the_sources_cells_are_written(name, type, instruction_set):
    kernel, native = compiled(BODIES[name], type, instruction_set)
    x = np.zeros(COUNT, getattr(sl, type))
    x[:WRITABLE] = np.arange(1, WRITABLE + 1) % 4
    kernel.reference(x, expected := np.zeros_like(x))
    native(x, np.zeros_like(x))
    assert survives(native, x, y := partly_writable(x.dtype))
    assert y.any() and y.tolist() == expected.tolist()


def test_a_store_of_the_old_value_is_noticed():
    _, native = compiled("y[:] = np.where(x > 0, x, y)", "f32", HOST)
    x = np.float32(np.arange(COUNT) < WRITABLE)
    native(x, np.zeros_like(x))
    assert not survives(native, x, partly_writable(x.dtype))
