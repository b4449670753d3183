"""What nvcc makes of the generated text. Only the C program needs a GPU."""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest
import scipy.linalg

import sureloop as sl
from sureloop.api import compilation
from sureloop.build import devices
from sureloop.build.toolchain import ToolchainError, find_nvcc, nvcc_path
from sureloop.build.variants import contiguous_variant
from sureloop.cli.main import main
from tests.cuda.cases import KERNELS
from tests.cuda.targets import needs_gpu, sampled
from tests.support import kernel_from

CHOSEN = (
    "workloads.",
    "accepted.",
    "kernels.matmul_bf16",
    "kernels.prefix_sum",
    "kernels.row_prefix_sums",
)
CASES = [(name, gpu) for name in KERNELS for gpu in (80, 90) if name.startswith(CHOSEN)]
USUAL = [("workloads.matmul", 90), ("accepted.lower_bound", 80)]


@pytest.fixture
def nvcc():
    try:
        return nvcc_path()
    except ToolchainError:
        pytest.skip("needs nvcc")


@pytest.mark.parametrize(("name", "capability"), sampled(CASES, USUAL))
def test_it_compiles_and_links_and_no_workload_spills(name, capability, nvcc, tmp_path):
    kernel = KERNELS[name]._snapshot
    source = compilation.just_in_time_source(kernel, contiguous_variant(kernel), f"sm_{capability}")
    toolchain = find_nvcc(capability)
    toolchain = toolchain._replace(command=(*toolchain.command, "--resource-usage"))
    printed = toolchain.compile(source, tmp_path / "k.so")
    assert ctypes.CDLL(str(tmp_path / "k.so")).sureloop_kernel
    spills = re.findall(r"(\d+) bytes spill", printed)
    assert spills and "warning" not in printed, printed
    assert name.startswith("accepted.") or set(spills) == {"0"}, printed


MULTIPLY_ADD = """
import sureloop as sl
n = sl.sizes("n")
@sl.kernel
def f(a: sl.f32, b: sl.f32, y: sl.InOut[sl.f32, n]) -> sl.f32:
    y[:] = y * a + b
    return a * a + b
"""
REFUSED_FLAGS = [
    ("--use_fast_math", ("fmad_false", "ftz_false", "prec_div_true", "prec_sqrt_true")),
    ("", ("fmad_false",)),
    ("-fmad=false -ftz=true", ("ftz_false",)),
    ("-fmad=false -G -prec-div=false", ("prec_div_true",)),
]


@pytest.fixture
def build_library(nvcc, tmp_path):
    (tmp_path / "k.py").write_text(MULTIPLY_ADD)
    words = ["emit", tmp_path / "k.py", "--target", "cuda", "--out", tmp_path, "--runtime"]
    assert main(list(map(str, words))) == 0
    command = [nvcc, "-std=c++20", "-O2", "-arch=sm_80", "-Isureloop_runtime/include", "k.cu"]
    return lambda *flags: subprocess.run(
        [*command, *flags], cwd=tmp_path, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("flags", "needs"),
    sampled(REFUSED_FLAGS, REFUSED_FLAGS[:1]),
)
def test_flags_that_would_change_the_bits_stop_the_build(build_library, flags, needs):
    done = build_library("-cubin", *flags.split())
    assert done.returncode and set(re.findall(r"kernels_need_(\w+)", done.stderr)) == set(needs)


def test_the_hosts_code_is_not_contracted(build_library, tmp_path):
    done = build_library("-c", "-fmad=false", "-Xcompiler=-march=x86-64-v3,-S", "-o", "k.s")
    assert done.returncode == 0, done.stderr
    assembly = (tmp_path / "k.s").read_text()
    assert "vmulss" in assembly and "vfmadd" not in assembly


@pytest.mark.gpu
@needs_gpu
def test_a_c_program(nvcc, tmp_path):
    folder = Path(__file__).parent
    (tmp_path / "k.py").write_text(
        "import sureloop as sl\nfrom tests.check.cases import accepted\n"
        "gather = sl.kernel(accepted.gather)\n"
    )
    words = ["emit", tmp_path / "k.py", "--target", "cuda", "--out", tmp_path, "--runtime"]
    assert main(list(map(str, words))) == 0
    runtime = sorted(tmp_path.glob("sureloop_runtime/src/*.cc"))
    flags = ["-std=c++20", "-arch=sm_80", "-fmad=false", "-I.", "-Isureloop_runtime/include"]
    sources = [folder / "c_caller.cc", "k.cu", *runtime]
    subprocess.run([nvcc, *flags, *sources, "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True)
    assert printed.stdout.splitlines() == [
        "0 7 5",
        "1 gather: it runs on a GPU, but was given host memory for table",
    ]


class Driver:
    """Stands in for libcuda, with one GPU or none."""

    def __init__(self, capability):
        self.parts = dict(zip((75, 76), divmod(capability or 0, 10), strict=True))
        self.cuInit = lambda flags: 0 if capability else 100
        self.cuCtxGetDevice = self.cuDeviceGet = lambda *_: 0

    def cuDeviceGetAttribute(self, value, attribute, device):
        value._obj.value = self.parts[attribute]
        return 0

    def cuGetErrorString(self, status, text):
        text._obj.value = b"no CUDA-capable device is detected"


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Its nvcc only notes how it was called, and makes an empty file."""
    script = tmp_path / "nvcc"
    script.write_text(
        f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n'
        'while [ "$1" != -o ]; do shift; done\n: > "$2"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path / "cache"))

    def set_up(capability, has_nvcc=True):
        devices._driver.cache_clear()
        monkeypatch.setattr(devices.ctypes, "CDLL", lambda name: Driver(capability))
        monkeypatch.setenv("CUDACXX", str(script) if has_nvcc else "absent-nvcc")
        return KERNELS["kernels.axpy"].compile(target="cuda")

    yield set_up
    devices._driver.cache_clear()


@pytest.mark.parametrize(
    ("capability", "has_nvcc", "message"),
    [
        (None, True, r"\Acannot find a GPU: no CUDA-capable device[^\n]*\Z"),
        (90, False, r"\Acannot find the CUDA compiler 'absent-nvcc'"),
        (None, False, "cannot find a GPU.*\ncannot find the CUDA compiler"),
        (75, True, "GPU 0 has compute capability 7.5, and sureloop needs 8.0"),
    ],
)
def test_the_error_says_what_is_missing(machine, capability, has_nvcc, message):
    with pytest.raises(sl.CompileError, match=message):
        machine(capability, has_nvcc)


def test_each_kind_of_gpu_is_compiled_for_once(machine, tmp_path):
    compiled = [machine(capability) for capability in (86, 90, 100, 86, 90)]
    assert [kernel._instruction_set for kernel in compiled[:3]] == ["sm_80", "sm_90", "sm_80"]
    calls = (tmp_path / "calls").read_text()
    assert re.findall(r"-fmad=false .*code=(\w+)", calls) == ["sm_86", "sm_90a", "sm_100"]


SMALL_MATRICES = """
def f(a: In[f64, n, 3, 3], s: In[f64, n, 15, 15], u: Out[f64, n, 3, 3], x: InOut[f64, n, 15]):
    for i in sl.parallel(n):
        u[i] = np.linalg.svd(a[i])[0]
        x[i] = scipy.linalg.cho_solve(scipy.linalg.cho_factor(s[i]), x[i])
"""


def test_small_matrices_need_no_library(nvcc, tmp_path):
    kernel = kernel_from(SMALL_MATRICES, scipy=scipy)._snapshot
    source = compilation.just_in_time_source(kernel, contiguous_variant(kernel), "sm_90")
    assert "routines" not in source
    find_nvcc(90).compile(source, tmp_path / "k.so")
    assert ctypes.CDLL(str(tmp_path / "k.so")).sureloop_kernel
