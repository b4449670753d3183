"""The programs of examples/plain run on a GPU with only the decorator."""

import math
import re

import pytest

from examples.plain.inputs import calls
from sureloop.api import compilation
from sureloop.build.toolchain import ToolchainError, find_nvcc
from sureloop.build.variants import contiguous_variant
from tests.cuda.targets import sampled
from tests.plain.comparing import assert_as_numpy

SMALL = calls(lambda length: math.isqrt(min(length, 600)) + 1)
NAMED = {kernel.__name__: kernel for kernel in SMALL}


@pytest.mark.parametrize("name", sampled(NAMED, ["poisson", "life"]))
def test_it_agrees_with_numpy(name):
    assert_as_numpy(NAMED[name].compile(target="cuda", emulate=True), *SMALL[NAMED[name]]())


@pytest.mark.parametrize("name", sampled(NAMED, ["antenna"]))
def test_nvcc_compiles_it_with_no_spills(name, tmp_path):
    try:
        nvcc = find_nvcc(90)
    except ToolchainError:
        pytest.skip("needs nvcc")
    kernel = NAMED[name].compile(target="cuda", emulate=True)
    named = kernel._plain(kernel._in_order(*calls()[NAMED[name]]()))
    snapshot = kernel._version_for(named)._snapshot
    source = compilation.just_in_time_source(snapshot, contiguous_variant(snapshot), "sm_90")
    nvcc = nvcc._replace(command=(*nvcc.command, "--resource-usage"), link_flags=("-cubin",))
    printed = nvcc.compile(source, tmp_path / "k.cubin")
    assert set(re.findall(r"(\d+) bytes spill", printed)) == {"0"}, printed
    assert "warning" not in printed, printed
