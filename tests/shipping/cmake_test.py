"""The guide's CMake project, and what a larger one needs."""

import re
from pathlib import Path

import pytest

from tests.shipping.commands import run, write_the_guides_files

MORE = """
sureloop_add_library(gains SOURCES control/gains.py IMPORT_PATHS lib SERIAL STRICT
                     NAMESPACE robot::arm INSTRUCTION_SET sse2)
add_executable(both both.cc)
target_link_libraries(both PRIVATE vectors gains)
"""
GAINS = """
import sureloop as sl
from constants import GAIN

@sl.kernel
def gained(x: float) -> float:
    return GAIN * x if x == x else -1.0
"""
BOTH = """
#include <cstdio>
#include <cstdlib>
#include "gains.hpp"
#include "vectors.hpp"

int main() {
  double x[] = {1}, y[] = {1};
  if (!vectors::axpy(1, x, y).ok()) return 1;
  std::printf("%g %g", robot::arm::gained(y[0]).value, robot::arm::gained(std::atof("nan")).value);
}
"""


def test_a_project_builds_under_its_own_flags_and_rebuilds_what_changed():
    write_the_guides_files()
    files = {"control/gains.py": GAINS, "lib/constants.py": "GAIN = 3\n", "both.cc": BOTH}
    files["CMakeLists.txt"] = Path("CMakeLists.txt").read_text() + MORE
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    flags = "-DCMAKE_CXX_FLAGS=-ffast-math -Wall -Wextra -Werror"
    run("cmake", "-B", "build", f"-Dsureloop_DIR={run('sureloop', '--cmake-dir').strip()}", flags)

    def generated():
        return sorted(re.findall(r"the kernels of (\w+)", run("cmake", "--build", "build", "-j2")))

    assert generated() == ["gains", "vectors"]
    assert (run("build/hello"), run("build/both"), generated()) == ("", "6 -1", [])
    Path("lib/constants.py").write_text("GAIN = 4\n")
    assert (generated(), run("build/both")) == (["gains"], "8 -1")
    Path("vectors.py").write_text(Path("vectors.py").read_text().replace("* x", "* x[n]"))
    with pytest.raises(AssertionError, match=r"error\[out-of-bounds\]"):
        generated()
