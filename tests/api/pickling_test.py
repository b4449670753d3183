"""Kernels that are sent to another process, which cannot read the file that defined them."""

import copy
import pickle
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import sureloop as sl
from tests.support import kernel_from
from tests.support.scripts import printed

SENDER = """
import cloudpickle
from dataclasses import dataclass
from typing import TypeVar
from sureloop import In, Out, f32, f64
from sureloop.numba import njit, vectorize

PASSWORD = "not for a pickle"
n, T, TABLE = sl.sizes("n"), TypeVar("T", f32, f64), np.array([1.0, 2.0])

def helper(x):
    return x * TABLE

@dataclass
class Scale:
    by: float
    def of(self, x):
        return self.by * x

@sl.kernel
def plain(x):
    return Scale(2.0).of(helper(x))

@sl.kernel
def depth(k):
    return 0 if k == 0 else 1 + depth(k - 1)

@sl.kernel(numerics="fast")
def energy(x: "In[f64, n]") -> "f64":
    return (x * x).sum()

@sl.kernel
def generic(x: In[T, n]) -> Out[T, n]:
    return x + x

@sl.kernel
def outer(x):
    return plain(x) + 1

@njit
def widened(x):
    return x[0] + x[1]

@vectorize
def less(x):
    return x - 1

def factory(k):
    lock = __import__("threading").Lock()
    @sl.kernel
    def shifted(x):
        return x + k
    return shifted

sent = [plain, outer, energy, sl.grad(energy), sl.Schedule(energy), generic, widened, less]
sent += [factory(3), sl.kernel(helper), sl.kernel(lambda x: -x), sl.jacobian(energy)]
print([np.ravel(k(np.array([1.0, 2.0]))).tolist() for k in sent], depth(5))
with open("job", "wb") as file:
    cloudpickle.dump((sent, depth), file)
os.remove(__file__)
"""
RECEIVER = """
import pickle, cloudpickle
with open("job", "rb") as file:
    sent, depth = pickle.loads(cloudpickle.dumps(pickle.load(file)))
print([np.ravel(k(np.array([1.0, 2.0]))).tolist() for k in sent], depth(5))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_kind_of_kernel_runs_there_and_shares_the_compile():
    results = [
        [2, 8],
        [3, 9],
        [5],
        [2, 4],
        [5],
        [2, 4],
        [3],
        [0, 1],
        [4, 5],
        [1, 4],
        [-1, -2],
        [2, 4],
    ]
    expected = f"{[list(map(float, each)) for each in results]} 5"
    assert printed(SENDER, SURELOOP_CACHE="cache") == expected
    entries = set(Path("cache").iterdir())
    assert b"not for a pickle" not in Path("job").read_bytes()
    assert printed(RECEIVER, "worker.py", SURELOOP_CACHE="cache") == expected
    assert set(Path("cache").iterdir()) == entries
    assert printed(RECEIVER, "worker.py", SURELOOP_CACHE="empty") == expected


def test_pickle_names_a_scripts_kernel_so_a_worker_uses_its_own_globals():
    script = """
        import multiprocessing
        SHIFT = 0

        @sl.kernel
        def shifted(x):
            return x + SHIFT

        def prepare():
            global SHIFT
            SHIFT = 10

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1, prepare) as pool:
                print(pool.map(shifted, [1, 2]))
    """
    assert printed(script) == "[11, 12]"


def doubled(x):
    return 2 * x


def test_pickle_takes_a_kernel_of_a_function_that_it_can_name():
    kernel = sl.kernel(overflow="wrap")(doubled)
    assert pickle.loads(pickle.dumps(kernel))(2**62) == -(2**63)
    assert copy.copy(kernel) is copy.deepcopy(kernel) is kernel


def test_a_refused_kernel_is_refused_by_its_line_where_it_is_called():
    sent = pickle.loads(cloudpickle.dumps(kernel_from("def f(x):\n    return open(x)")))
    with pytest.raises(sl.CompileError, match=r"return open\(x\)"):
        sent(np.ones(2))
