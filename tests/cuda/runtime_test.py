"""The runtime's C++ tests, built by nvcc. They also hold a GPU's arithmetic to the host's."""

import subprocess
from pathlib import Path

import pytest

from sureloop.build import devices
from sureloop.build.toolchain import CUDA_INCLUDE_FOLDER, INCLUDE_FOLDER, ToolchainError, find_nvcc
from tests.cuda.targets import FULL, ON_GPU

ROOT = Path(__file__).absolute().parents[2]


@pytest.mark.gpu
@pytest.mark.skipif(not FULL, reason="slow to compile")
def test_the_device_suite_builds_and_passes_on_a_gpu(tmp_path):
    try:
        nvcc = find_nvcc(devices.capability() if ON_GPU else 80)
    except ToolchainError:
        pytest.skip("needs nvcc")
    folders = [f"-I{folder}" for folder in (ROOT, INCLUDE_FOLDER, CUDA_INCLUDE_FOLDER)]
    source = ROOT / "runtime_cuda/tests/device_suite.cu"
    subprocess.run([*nvcc.command, *folders, source, "-o", tmp_path / "suite"], check=True)
    if ON_GPU:
        run = subprocess.run([tmp_path / "suite"], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
