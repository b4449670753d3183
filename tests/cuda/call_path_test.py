"""The way that a GPU's arrays take, with the emulator's code and arrays that only claim a GPU."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest

import sureloop as sl
from sureloop._native import Dispatcher
from sureloop.build.device_arrays import ArrayLibrary, library_of
from sureloop.build.variants import contiguous_variant
from tests.check.cases.accepted import gather
from tests.cuda.claimed import Claimed


class OnStream(Claimed):
    pass


class Immutable(Claimed):
    __module__ = "jaxlib"


class WithUnits(Claimed):
    __module__ = "units"

    def __getitem__(self, part):
        return 1000 * self.cells[part]


class Misshapen(Claimed):
    def __array_namespace__(self):
        return SimpleNamespace(float32=None, empty=lambda *_, **__: Claimed(np.float32([0])))


class Streaming(ArrayLibrary):
    has_streams = True

    def stream(self, device):
        return 1000 + device


LIBRARIES = {OnStream: Streaming()}
INDEX, TABLE = np.int64([2, 0]), np.float32([5, 6, 7])


@functools.cache
def library():
    return gather._for_target("cuda", emulate=True)._library(contiguous_variant(gather._snapshot))


@pytest.fixture
def loads():
    return []


@pytest.fixture
def call(loads):
    def load(variant, device):
        loads.append(device)
        return library()

    return Dispatcher(
        "gather", gather._call_signature, load, lambda t: LIBRARIES.get(t) or library_of(t)
    )


def test_outputs_are_made_beside_the_first_array_and_each_gpu_gets_its_code(call, loads):
    for device in (3, 3, 1):
        out = call(OnStream(INDEX, device), Claimed(TABLE, device))
        assert (type(out), out.device, out.cells.tolist()) == (OnStream, device, [7, 5])
    assert loads == [3, 1]


@pytest.mark.parametrize(
    ("first", "second", "streams"),
    [
        (OnStream, OnStream, [-1, -1]),
        (OnStream, Claimed, [-1, 1002]),
        (Claimed, OnStream, [1, 1]),
        (Claimed, Claimed, [1, 1]),
    ],
)
def test_other_libraries_are_told_the_stream(call, first, second, streams):
    index, table = first(INDEX, 2), second(TABLE, 2)
    call(index, table)
    assert index.streams + table.streams == streams


@pytest.mark.parametrize(
    ("index", "table", "message"),
    [
        (INDEX, TABLE, "runs on a GPU, but was given host memory for index, table$"),
        (Claimed(INDEX), Claimed(TABLE, 0, device_type=3), "host memory for table$"),
        (Claimed(INDEX, 1), Claimed(TABLE), "index is on device 1, table is on device 0, out is"),
        (Claimed(INDEX, 0, device_type=10), Claimed(TABLE), "index is not in CUDA memory"),
        ([2, 0], Claimed(TABLE), "index must be a DLPack tensor on a GPU, not list"),
        (Claimed(INDEX), WithUnits(TABLE), "table is a WithUnits, whose own __getitem__"),
        (Claimed(INDEX), Claimed(INDEX), "table must have dtype float32, not int64"),
        (Claimed(INDEX + 1), Claimed(TABLE), r"index\[0\] = 3 is outside range\(3\)"),
    ],
)
def test_a_bad_array_is_named_and_nothing_is_written(call, index, table, message):
    out = Claimed(np.zeros(2, np.float32))
    with pytest.raises(sl.ContractError, match=message):
        call(index, table, out)
    assert not out.cells.any()


def test_an_immutable_array_is_not_written(call):
    with pytest.raises(sl.ContractError, match="out is written, but is read-only"):
        call(Immutable(INDEX), Claimed(TABLE), Immutable(np.zeros(2, np.float32)))


def test_an_immutable_library_still_gets_new_outputs(call):
    assert call(Immutable(INDEX), Claimed(TABLE)).cells.tolist() == [7, 5]


def test_an_output_that_its_library_makes_wrongly_is_not_written(call):
    with pytest.raises(sl.ContractError, match=r"out must be passed.*shape \(2,\)"):
        call(Misshapen(INDEX), Claimed(TABLE))


def test_frozen_indices_are_a_copy_that_is_still_checked(call):
    original = Claimed(INDEX.copy())
    frozen = sl.freeze(original)
    original.cells[:] = 10**9
    assert call(frozen, Claimed(TABLE)).cells.tolist() == [7, 5]
    with pytest.raises(sl.ContractError, match=r"index\[0\] = 2 is outside range\(2\)"):
        call(frozen, Claimed(TABLE[:2]))
    with pytest.raises(sl.ContractError, match="out is written, but is read-only"):
        call(frozen, Claimed(TABLE), frozen)
    with pytest.raises(sl.ContractError, match="index is not in CPU memory"):
        gather(frozen, TABLE)
    with pytest.raises(sl.ContractError, match="must be int32 or int64"):
        sl.freeze(Claimed(TABLE))
