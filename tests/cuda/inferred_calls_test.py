"""A kernel with no signature runs where its arrays are. The emulator stands in for the GPU."""

import copy
from contextlib import contextmanager

import numpy as np
import pytest

import sureloop as sl
from sureloop.api import kernel as kernels
from sureloop.build import device_arrays, devices
from tests.cuda.claimed import Claimed
from tests.cuda.targets import sampled
from tests.plain.comparing import assert_alike, leaves
from tests.support import kernel_from

X = np.random.default_rng(0).random((6, 7), np.float32) - 0.5


@pytest.fixture(autouse=True)
def asked(monkeypatch):
    """The GPUs for which code was built. Their capability is one that no real GPU's code has."""
    numbers = []
    monkeypatch.setattr(devices, "capability", lambda device=None: numbers.append(device) or 999)
    emulator = kernels.find_emulator(kernels.host_instruction_set())
    monkeypatch.setattr(kernels, "find_nvcc", lambda capability: emulator)
    return numbers


def mapped(value, change, kind):
    if isinstance(value, tuple | list):
        return type(value)(mapped(item, change, kind) for item in value)
    return change(value) if isinstance(value, kind) else value


CALLS = {
    "new array": ("def f(x, a): return a * x + x.sum(axis=0)", X, 2.0),
    "in place": ("def f(x, n): x[:n] += 1", X, 3),
    "its own argument": ("def f(x):\n    x *= 2\n    return x", X),
    "number": ("def f(x): return x.max()", X),
    "several": ("def f(pair): return pair[0] + pair[1], pair[0].min(), len(pair)", (X, X)),
    "length from the data": ("def f(x): return x[x > 0]", X),
    "view": ("def f(x):\n    y = x + 1\n    return y[::-2, 1:].T, x[0, 0]", X),
    "two exits": ("def f(x):\n    if x[0, 0] > 0:\n        return x[0] * 2\n    return x + 1", X),
    "strided": ("def f(x): return x * x", X[::2, ::3]),
    "empty": ("def f(x): return x + 1", X[:0]),
    "integers": ("def f(x, n): return x % n", np.arange(-20, 30), 7),
}


@pytest.mark.parametrize("name", sampled(CALLS, ["several", "length from the data", "view"]))
def test_it_gives_that_librarys_arrays(name, asked):
    source, *arguments = CALLS[name]
    kernel = kernel_from(source)
    theirs, ours = copy.deepcopy(arguments), copy.deepcopy(arguments)
    if name == "strided":
        ours = arguments
    expected = kernel.__wrapped__(*theirs)
    found = kernel(*mapped(ours, lambda a: Claimed(a, 3), np.ndarray))
    assert not any(isinstance(leaf, np.ndarray) for leaf in leaves(found))
    assert all(leaf.device == 3 for leaf in leaves(found) if isinstance(leaf, Claimed))
    assert_alike((mapped(found, lambda a: a.cells, Claimed), ours), (expected, theirs))
    assert asked == [3] and kernel.check().ok


@pytest.mark.parametrize("result", ["x[::-1]", "y, y[1:]"])
def test_a_view_that_would_lose_its_sharing_is_refused(result):
    kernel = kernel_from(f"def f(x):\n    y = x + 1\n    return {result}")
    with pytest.raises(sl.ContractError, match="a view of another array; return a copy"):
        kernel(Claimed(X))


DOUBLE = "def f(x, y): return 2 * x + y"


def test_one_kernel_serves_both_machines_and_any_size(asked):
    kernel = kernel_from(DOUBLE)
    for x in X, X[:4], X:
        assert (kernel(Claimed(x), y=Claimed(x)).cells == kernel(x, x)).all()
    assert asked == [0]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (Claimed(X), X, "f: it runs on a GPU, but was given host memory for y$"),
        (Claimed(X), Claimed(X, 1), "x is on device 0, y is on device 1"),
        (Claimed(X, device_type=10), Claimed(X), "x is not in CPU memory"),
    ],
)
def test_arrays_in_several_places_are_refused(x, y, message):
    with pytest.raises(sl.ContractError, match=message):
        kernel_from(DOUBLE)(x, y)


def test_what_a_gpu_cannot_run_is_refused_by_line():
    kernel = kernel_from(
        "def f(x):\n    seen = {}\n    seen[int(x[0, 0])] = 1\n    return len(seen)"
    )
    with pytest.raises(sl.CompileError, match=r"(?s):\d+:.*cannot run on a GPU"):
        kernel(Claimed(X))


def test_a_gradient_runs_there_too():
    slope = sl.grad(kernel_from("def f(x, y): return (x * x * y).sum()"))
    by_x, by_y = slope(Claimed(X, 2), Claimed(X + 1, 2))
    assert by_x.device == by_y.device == 2
    assert_alike((by_x.cells, by_y.cells), (2 * X * (X + 1), X * X))


class Immutable(Claimed):
    __module__ = "jaxlib"


def test_an_immutable_library_gets_results_and_keeps_its_arguments():
    assert_alike([kernel_from(DOUBLE)(Immutable(X), Immutable(X)).cells], [3 * X])
    with pytest.raises(sl.ContractError, match="x is written, but is read-only"):
        kernel_from("def f(x): x += 1")(Immutable(X.copy()))


def test_an_array_is_exported_while_its_gpu_is_current(monkeypatch):
    current = [0]

    @contextmanager
    def made_current(library, device):
        current.append(device)
        yield
        current.pop()

    class Particular(Claimed):
        def __dlpack__(self, **options):
            if current[-1] != self.device:
                raise BufferError("it is not on the current GPU")
            return super().__dlpack__(**options)

    monkeypatch.setattr(device_arrays.ArrayLibrary, "current", made_current)
    assert kernel_from(DOUBLE)(Particular(X, 1), Particular(X, 1)).device == 1
    assert current == [0]


class Described:
    """It has `__cuda_array_interface__`, and no DLPack."""

    def __init__(self, cells, **entries):
        self.cells, self.entries = cells, entries

    @property
    def __cuda_array_interface__(self):
        return self.cells.__array_interface__ | self.entries


@pytest.fixture
def waits(monkeypatch):
    streams = []
    monkeypatch.setattr(devices, "holder_of", lambda address: 2)
    monkeypatch.setattr(devices, "wait_for", lambda *given: streams.append(given))
    return streams


ADD = "def f(x, y): y += x"
DECLARED = "def f(x: In[f32, n, m], y: InOut[f32, n, m]): y += x"


@pytest.mark.parametrize("source", [ADD, DECLARED])
def test_the_array_interface_is_read_after_its_stream(source, waits, asked):
    y = np.ones((6, 14), np.float32)
    kernel_from(source)._for_target("cuda", False)(Described(X, stream=7), Described(y[:, ::2]))
    assert (y[:, ::2] == X + 1).all() and (y[:, 1::2] == 1).all()
    assert set(waits) == {(7, 2)} and asked[-1] == 2


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"mask": object()}, "y cannot be shared through DLPack: it has a mask"),
        ({"data": (X.ctypes.data + 4096, True)}, "y is written, but is read-only"),
        ({"data": (0, False)}, "it has no address"),
    ],
)
def test_a_bad_array_interface_is_refused(entries, message, waits):
    with pytest.raises(sl.ContractError, match=message):
        kernel_from(ADD)(Described(X), Described(X.copy(), **entries))


def test_an_unknown_library_cannot_be_given_a_new_array(waits):
    with pytest.raises(sl.ContractError, match="no known way to make a Described"):
        kernel_from(DOUBLE)(Described(X), Described(X))
