"""What explain says of launches: bank conflicts, registers and occupancy."""

import json

import pytest

from examples import cooperative, workloads
from sureloop.analysis.launches import resident_blocks
from sureloop.api import reports
from sureloop.build.toolchain import ToolchainError, nvcc_path
from sureloop.cli.main import main
from tests.cuda.cooperative_cases import legal
from tests.cuda.shapes_of_code import turned_in_tiles
from tests.cuda.targets import FULL, sampled
from tests.support import kernel_from

TURN = """
def turn(x: In[{type}, 32, 32], y: Out[{type}, 32, 32]):
    for b in blocks(1):
        s = shared((32, 32), {type}, {layout})
        for i, j in threads(32, 32):
            s[i, j] = x[i, j]
        barrier()
        for i, j in threads(32, 32):
            y[i, j] = s[{cell}]
"""


@pytest.fixture
def no_nvcc(monkeypatch):
    monkeypatch.setenv("CUDACXX", "absent-nvcc")


def launches(kernel, instruction_set="sm_90"):
    return reports.explain(kernel._snapshot, instruction_set, kernel._steps).launches


@pytest.mark.parametrize(
    ("type", "layout", "cell", "ways"),
    [
        ("f32", "", "j, i", 32),
        ("f32", "pad=1", "j, i", 1),
        ("f32", "pad=2", "j, i", 2),
        ("f32", "swizzle=1", "j, i", 1),
        ("f32", "swizzle=4", "j, i", 4),
        ("f32", "", "i, 0", 1),
        ("f64", "", "j, i", 16),
        ("f64", "pad=1", "j, i", 1),
        ("u8", "", "j, i", 8),
        ("u8", "", "x[i, j] % 32, i", None),
    ],
)
def test_bank_conflicts(type, layout, cell, ways, no_nvcc):
    (launch,) = launches(kernel_from(TURN.format(type=type, layout=layout, cell=cell)))
    found = [(each.line, each.does, each.ways) for each in launch.shared_accesses]
    assert found == [(5, "write", 1), (8, "read", ways)]


def test_swizzled_slices_reach_tensor_cores_with_no_conflict(no_nvcc):
    (launch,) = launches(cooperative.matmul)
    found = [(each.does, each.bytes, each.ways) for each in launch.shared_accesses]
    assert found == [("copy", 16, 1)] * 2 + [("read", 16, 1)] * 2
    assert (launch.shared_bytes, launch.resident_blocks) == (96 << 10, 2)


def test_a_scheduled_launch_is_explained_too(no_nvcc):
    (launch,) = launches(turned_in_tiles())
    assert launch.shared_bytes >= 4096
    assert {each.does for each in launch.shared_accesses if each.ways} == {"read", "write"}


def test_a_launch_with_guards_is_explained(no_nvcc):
    (launch,) = launches(legal("tickets"))
    assert {(each.array, each.does, each.ways) for each in launch.shared_accesses} >= {
        ("count", "write", 1),
        ("kept", "write", None),
    }


@pytest.mark.skipif(not FULL, reason="needs SURELOOP_TEST_FULL=1")
def test_the_tiles_of_an_automatic_contraction_are_counted(no_nvcc):
    found = [each for launch in launches(workloads.matmul) for each in launch.shared_accesses]
    assert found
    assert all(each.ways for each in found)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((80, 256, 0, 32), (8, "threads")),
        ((80, 256, 0, 33), (6, "registers")),
        ((80, 32, 0, 16), (32, "blocks")),
        ((80, 128, 41 << 10, None), (3, "shared memory")),
        ((90, 128, 41 << 10, None), (5, "shared memory")),
    ],
)
def test_occupancy(arguments, expected):
    assert resident_blocks(*arguments) == expected


def test_the_command_says_when_nvcc_is_missing(no_nvcc, capsys):
    words = ["explain", cooperative.__file__, "transpose", "--target", "cuda"]
    assert main(words) == 0
    printed = capsys.readouterr().out
    assert "registers: unknown without nvcc\n  occupancy: at most 100%" in printed
    assert printed.count("no bank conflict") == 2
    assert main([*words, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["launches"][0]["registers"] is None


BUILDS = [(n, gpu) for n in ("transpose", "row_sums", "histogram", "matmul") for gpu in (80, 90)]


@pytest.mark.parametrize(("name", "capability"), sampled(BUILDS, [("matmul", 90)]))
def test_nvcc_compiles_the_examples_with_no_spills(name, capability):
    try:
        nvcc_path()
    except ToolchainError:
        pytest.skip("needs nvcc")
    found = launches(getattr(cooperative, name), f"sm_{capability}")
    assert found
    assert all(0 < launch.registers < 256 and launch.spilled_bytes == 0 for launch in found)
