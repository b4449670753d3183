"""The rules that DLPack does not carry, with stand-ins. libraries_test.py has the real tensors."""

import contextlib
import ctypes
import gc
import sys
import weakref
from types import SimpleNamespace

import pytest

import sureloop as sl
from tests.arguments.callers import READERS, WRITERS, cells

readers = pytest.mark.parametrize("read", READERS.values(), ids=READERS)
writers = pytest.mark.parametrize("fill", WRITERS.values(), ids=WRITERS)

_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Exporter:
    """Its capsule is of the old kind, which cannot say that it is read-only."""

    address = None

    def __init__(self, **members):
        self.cells = cells()
        vars(self).update(members)

    def __dlpack_device__(self):
        return 1, 0

    def export(self, stream=None):
        capsule = self.cells.__dlpack__()
        if self.address is not None:
            ctypes.c_void_p.from_address(_pointer(capsule, b"dltensor")).value = self.address
        return capsule


class Constant(Exporter):
    __dlpack__ = Exporter.export


class JaxArray(Exporter):
    __module__, __dlpack__ = "jaxlib._jax", Exporter.export

    def __setitem__(self, index, value):
        raise TypeError("JAX arrays are immutable")


class Tensor(Exporter):
    __module__, __dlpack__ = "torch", Exporter.export
    version, offset, tangent = 0, 0, None

    def __setitem__(self, index, value):
        self.cells[index] = value

    def __mul__(self, other):
        return self.cells * other

    def storage_offset(self):
        return self.offset

    def __torch_dispatch__(self):
        raise NotImplementedError


class Wrapper:
    def __getattr__(self, name):
        return getattr(cells(), name)


def yes():
    return True


@pytest.fixture(autouse=True)
def torch(monkeypatch):
    def increment_version(tensor):
        tensor.version += 1

    modules = {
        "torch": SimpleNamespace(Tensor=Tensor, _C=SimpleNamespace()),
        "torch.autograd.graph": SimpleNamespace(increment_version=increment_version),
        "torch.autograd.forward_ad": SimpleNamespace(unpack_dual=lambda tensor: tensor),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    return modules["torch"]


@readers
@pytest.mark.parametrize("kind", [Constant, JaxArray, Tensor, type("Plain", (Tensor,), {})])
def test_a_tensor_is_read_and_released(read, kind):
    tensor = kind()
    assert read(tensor) == 9 and not getattr(tensor, "version", 0)
    references = weakref.ref(tensor), weakref.ref(tensor.cells)
    del tensor
    if any(reference() is not None for reference in references):
        gc.collect()
    assert all(reference() is None for reference in references)


REFUSED = {
    "requires a gradient.*torch_operator": Tensor(requires_grad=True),
    "negated view.*copy it back": Tensor(is_neg=yes),
    "conjugated view.*copy it back": Tensor(is_conj=yes),
    "forward-mode tangent": Tensor(tangent=1),
    "has no storage": Tensor(address=0),
    "has no storage of": Tensor(address=24, offset=3),
    "whose own __mul__": type("Scaled", (Tensor,), {"__mul__": None})(),
    "whose own __torch_dispatch__": type(
        "Masked", (Tensor,), {"__torch_dispatch__": None, "__module__": "torch.masked"}
    )(),
    "a DLPack tensor, not Wrapper|is a Wrapper, which a kernel cannot take": Wrapper(),
}


@readers
@pytest.mark.parametrize("message", REFUSED)
def test_a_tensor_that_is_more_than_its_cells_is_refused(read, message):
    with pytest.raises(sl.ContractError, match=message):
        read(REFUSED[message])


@readers
def test_a_trace_would_miss_the_call(read, torch):
    torch._C._is_tracing = yes
    with pytest.raises(sl.ContractError, match="is being traced"):
        read(Tensor())


@writers
@pytest.mark.parametrize("tensor", [Constant(), JaxArray(), Tensor(is_inference=yes)])
def test_an_immutable_tensor_is_not_written(fill, tensor):
    with pytest.raises(sl.ContractError, match="x is.* read-only"):
        fill(tensor, 1.0, 0)
    assert tensor.cells.tolist() == [3, 4]


@writers
def test_an_inference_tensor_is_written_in_inference_mode(fill, torch):
    torch.is_inference_mode_enabled = yes
    fill(tensor := Tensor(is_inference=yes), 1.0, 0)
    assert tensor.cells.tolist() == [1, 1]


@writers
@pytest.mark.parametrize("by", [1.0, 100.0])
def test_a_write_advances_the_version_even_if_a_guard_then_fails(fill, by):
    tensor = Tensor()
    with contextlib.suppress(sl.GuardError, AssertionError):
        fill(tensor, by, 0)
    assert tensor.cells[0] == by and tensor.version == 1


@pytest.mark.parametrize("name", ["declared", "undeclared"])
def test_a_refused_call_leaves_the_version(name):
    with pytest.raises(sl.ContractError):
        WRITERS[name](tensor := Tensor(), 1.0, 13)
    assert (tensor.cells.tolist(), tensor.version) == ([3, 4], 0)
