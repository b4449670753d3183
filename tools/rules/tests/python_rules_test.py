import json
import os
import subprocess
import sys
from pathlib import Path

import numpy

from tools.rules.tests import build_mode_module


def test_tests_run_on_the_pinned_python():
    assert sys.version_info[:2] == (3, 12)
    assert "sureloop_python" in sys.executable


def test_the_kernel_cache_is_private_to_the_test():
    assert Path(os.environ["SURELOOP_CACHE"]).is_relative_to(os.environ["TEST_TMPDIR"])


def test_a_child_python_imports_the_same_packages_and_its_own_neighbours(tmp_path):
    (tmp_path / "neighbour.py").touch()
    (tmp_path / "child.py").write_text(
        "import hypothesis, islpy, ml_dtypes, neighbour, rich.markdown, scipy.io, z3\n"
        "from tools.rules.tests import build_mode_module\n"
        "assert z3.Solver().check() == z3.sat\n"
    )
    subprocess.run([sys.executable, tmp_path / "child.py"], cwd="/", check=True)


def test_the_pinned_compiler_works_in_the_sandbox(tmp_path):
    (tmp_path / "empty.cc").write_text("#include <span>\nint main() {}\n")
    subprocess.run(
        "${CXX:-c++} -std=c++20 empty.cc && ./a.out", shell=True, cwd=tmp_path, check=True
    )


def test_an_extensions_dependencies_are_optimised():
    assert build_mode_module.dependency_is_optimised() == ("EXPECT_UNOPTIMISED" not in os.environ)


def test_a_tool_needs_no_path_and_runs_in_the_users_folder(tmp_path):
    output = subprocess.check_output(
        ["tools/rules/tests/describe_python_tool", "two words"],
        env={
            "PATH": str(tmp_path),
            "RUNFILES_DIR": os.environ["RUNFILES_DIR"],
            "BUILD_WORKING_DIRECTORY": str(tmp_path),
        },
    )
    expected = [sys.version, numpy.__version__, str(tmp_path.resolve()), ["two words"]]
    assert json.loads(output) == expected
