import os
import pickle
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from solver import fast

assert sys.version_info[:2] != (3, 12), "this tests a Python other than the compiler's"
assert not any(map(find_spec, ["sureloop", "islpy", "z3"]))
os.environ.update(PATH="", SURELOOP_THREADS="3")

x = np.arange(2_000_002, dtype=np.float32) % 1024
threads = len(os.listdir("/proc/self/task"))
assert (fast.smooth(x) == 0.25 * x[:-2] + 0.5 * x[1:-1] + 0.25 * x[2:]).all()
assert len(os.listdir("/proc/self/task")) == threads + 2
assert fast.smooth(x[:6:2], gain=2).tolist() == [4]
assert fast.energy(np.ones((3, 4)).T) == 12

try:
    fast.spmv(np.array([0, 1]), np.array([5]), np.ones(1), np.ones(2))
except fast.ContractError as error:
    assert "col[0] = 5" in str(error)
else:
    raise AssertionError("a bad index was accepted")


class Modular(np.ndarray):
    def __add__(self, other):
        return np.add(self, other) % 7


try:
    fast.smooth(x[:6].view(Modular))
except fast.ContractError as error:
    assert "whose own __add__" in str(error)
else:
    raise AssertionError("an array with its own arithmetic was accepted")

assert fast.spmv.__doc__ == "A sparse matrix times a vector."
assert pickle.loads(pickle.dumps(fast.spmv)) is fast.spmv
assert "def energy(a: " in Path(fast.__file__).with_name("fast.pyi").read_text()
