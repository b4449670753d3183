"""Random programs agree with Python, also in executables that have the sanitizers."""

import os
import runpy
import subprocess
from pathlib import Path

import pytest

from sureloop.cli.main import main
from tests.objects.programs import compare, inputs, library_of
from tests.support.building import sanitized_program

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
SANITIZED = range(100, 112 if FULL else 102)
CALL = """{
  const int64_t picks[] = {%s};
  const auto found = lib::run%d({picks, {6, 9}});
  printf("%%ld\\n", found.ok() ? found.value : -1);
}"""


@pytest.mark.parametrize("seed", range(30 if FULL else 3))
def test_agrees_with_python(seed):
    assert compare(seed) == "alike"


def digests(names):
    for seed in SANITIZED:
        for picks in inputs(seed):
            try:
                yield names[f"run{seed}"].__wrapped__(picks)
            except (LookupError, ValueError):
                yield -1


def test_clean_under_the_sanitizers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lib.py").write_text(library_of(SANITIZED))
    assert main(["emit", "lib.py", "--out=.", "--runtime"]) == 0
    # A collection at every safepoint frees at once whatever the compiler left out of the roots.
    heap = Path("sureloop_runtime/include/sureloop/heap.h")
    assert (due := "bytes() > threshold_") in (text := heap.read_text())
    heap.write_text(text.replace(due, "threshold_ != INT64_MAX"))
    calls = "".join(
        CALL % (", ".join(map(str, picks.flat)), seed)
        for seed in SANITIZED
        for picks in inputs(seed)
    )
    Path("main.cc").write_text(f'#include <stdio.h>\n#include "lib.hpp"\nint main() {{{calls}}}')
    expected = "".join(f"{value}\n" for value in digests(runpy.run_path("lib.py")))
    for sanitizers in ("address,undefined", "thread"):  # the first also finds leaks
        sanitized_program(sanitizers)
        environment = os.environ | {"SURELOOP_THREADS": "4"}
        done = subprocess.run(["./main"], capture_output=True, text=True, env=environment)
        assert (done.returncode, done.stdout) == (0, expected), done.stderr
