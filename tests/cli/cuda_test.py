import json
import subprocess
from pathlib import Path

import pytest

from sureloop._native import host_instruction_set
from sureloop.build.toolchain import find_emulator

RAMP = """
@sl.kernel
def ramp(step: f64, y: Out[f64, n]):
    for i in range(n):
        y[i] = step * i
"""


def test_the_copied_runtime_has_what_the_cuda_source_includes(sureloop, write):
    assert sureloop("emit", write(RAMP), "--target", "cuda", "--out", ".", "--runtime").status == 0
    assert "sl_status k_ramp(" in Path("k.h").read_text() and not Path("k.cc").exists()
    assert "__global__" in Path("k.cu").read_text()
    flags = ["-fsyntax-only", "-Isureloop_runtime/include"]
    subprocess.run([*find_emulator(host_instruction_set()).command, *flags, "k.cu"], check=True)


@pytest.mark.parametrize(("words", "chosen"), [([], "sm_90"), (["--architecture=sm_80"], "sm_80")])
def test_explain(sureloop, write, words, chosen):
    result = sureloop("explain", write(RAMP), "ramp", "--target", "cuda", "--json", *words)
    found = json.loads(result.out)
    assert found["instruction_set"] == chosen and " grid " in found["schedule"][0]


def test_run_in_the_emulator(sureloop, write, folder, monkeypatch):
    monkeypatch.setenv("SURELOOP_CACHE", str(folder / "cache"))
    result = sureloop("run", write(RAMP), "ramp", 2, "n=3", "--target", "cuda", "--emulate")
    assert result.out.endswith("[0. 2. 4.]\n")
    assert [source.name for source in folder.glob("cache/*/kernel.c*")] == ["kernel.cu"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("emit k.py --out . --architecture sm_90", "cpp has no sm_90"),
        ("explain k.py ramp --target cuda --architecture avx2", "choose from sm_80, sm_90"),
        ("run k.py ramp 2 n=3 --target cuda", "go together"),
        ("run k.py ramp 2 n=3 --emulate", "go together"),
    ],
)
def test_options_that_do_not_go_together(sureloop, write, words, message):
    write(RAMP)
    result = sureloop(*words.split())
    assert result.status == 2 and message in result.err
