"""For the tests that build generated code as a user would, without Bazel's rules."""

import shutil
import subprocess
from pathlib import Path

import pytest

from sureloop.build.toolchain import INCLUDE_FOLDER, RUNTIME_SOURCE_FOLDER, find_toolchain
from sureloop.cli.main import main

PREAMBLE = "import numpy as np\nimport sureloop as sl\nfrom sureloop import *\nn = sl.sizes('n')\n"


class Build:
    def __init__(self, program, runtime):
        self.program, self.runtime = program, runtime
        self.is_clang = "clang" in self.compile("--version").stdout

    def compile(self, *words):
        command = [self.program, "-std=c++20", f"-I{INCLUDE_FOLDER}", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True)

    def succeed(self, *words):
        done = self.compile(*words)
        assert done.returncode == 0, done.stderr

    def run(self, *words):
        """Links a program with the runtime, and returns the words that it prints."""
        self.succeed(*words, self.runtime, "-o", "main")
        return subprocess.run(["./main"], capture_output=True, text=True, check=True).stdout.split()


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    sources = sorted(RUNTIME_SOURCE_FOLDER.glob("*.cc"))
    (whole := folder / "whole.cc").write_text("".join(f'#include "{file}"\n' for file in sources))
    build = Build(find_toolchain("sse2").command[0], folder / "runtime.so")
    build.succeed("-shared", "-fPIC", "-pthread", whole, "-ldl", "-o", build.runtime)
    return build.runtime


@pytest.fixture(params=["c++", "clang++"])
def build(request, runtime, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = shutil.which("clang++") or ""
    if request.param == "c++":
        program = find_toolchain("sse2").command[0]
    return Build(program, runtime) if program else pytest.skip("needs Clang")


@pytest.fixture
def emit(tmp_path, monkeypatch):
    """Writes the kernels to FOLDER/k.py and emits them there. It returns the status."""
    monkeypatch.chdir(tmp_path)

    def emit(kernels, folder=".", *options):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "k.py").write_text(PREAMBLE + kernels)
        return main(["emit", f"{folder}/k.py", "--out", folder, *options])

    return emit
