"""After an edit, a build redoes the work of the edited kernels alone, and gets the same files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from sureloop import pipeline

TWO = """
from helper import GAIN

@sl.kernel
def first(x: In[f64, n], y: Out[f64, n]):
    y[:] = x + 1

@sl.kernel
def second(k: In[i64, n]) -> i64:
    total = 0
    for i in range(n):
        total += GAIN // k[i]
    return total
"""


@pytest.fixture(autouse=True)
def files(folder, write, monkeypatch):
    monkeypatch.setenv("SURELOOP_CACHE", str(folder / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write(TWO)
    Path("helper.py").write_text("GAIN = 3\n")


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_text() for file in files}


def edit(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "redone"),
    [
        ("k.py", "x + 1", "x + 2", {"first"}),
        ("helper.py", "3", "4", {"second"}),
        ("k.py", "x + 1\n", "x + 1\n\n", {"second"}),  # whose guards name their lines
        ("k.py", "return total\n", "return total\n# A comment.\n", set()),
    ],
)
def test_only_what_changed_is_redone(sureloop, monkeypatch, file, old, new, redone):
    def emitted(out, *more):
        words = "--split", "--out", out, "--ledger", f"{out}/ledger.json"
        assert sureloop("emit", "k.py", *words, *more).status == 0
        return contents(out)

    before, seen = emitted("before", "--incremental"), set()
    edit(file, old, new)
    for stage in ("check", "schedule"):

        def watched(function, *rest, run=getattr(pipeline, stage)):  # noqa: B008
            seen.add(function.name)
            return run(function, *rest)

        monkeypatch.setattr(pipeline, stage, watched)
    after = emitted("after", "--incremental")
    assert seen == redone
    changed = {name for name in after if "/" in name and after[name] != before[name]}
    assert changed == {f"k.sse2/k_{name}.cc" for name in redone}
    assert after == emitted("afresh")


@pytest.mark.parametrize(
    "option", ["--strict", "--serial", "--namespace=arm", "--instruction-set=neon"]
)
def test_other_options_do_not_get_what_was_kept(sureloop, option):
    assert sureloop("emit", "k.py", "--out", "plain", "--incremental").status == 0
    kept = sureloop("emit", "k.py", "--out", "kept", "--incremental", option)
    assert kept == sureloop("emit", "k.py", "--out", "afresh", option)
    assert contents("kept") == contents("afresh") != contents("plain")


def test_a_worker_sees_each_edit_and_only_declared_inputs():
    command = sys.executable, "-P", "-m", "sureloop", "bazel", "--persistent_worker"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def answer(*inputs):
        words = ["emit", "./k.py", "--out", "bazel-out/bin"]
        request = {"arguments": words, "inputs": [{"path": each} for each in inputs]}
        print(json.dumps(request), file=worker.stdin, flush=True)
        return json.loads(worker.stdout.readline())

    with subprocess.Popen(command, **pipes) as worker:
        for gain in ("3571", "7919"):
            Path("helper.py").write_text(f"import os\nos.write(1, b'noise')\nGAIN = {gain}\n")
            given = answer("k.py", "helper.py")
            assert given == {"exitCode": 0, "output": "noise", "requestId": 0}
            assert gain in Path("bazel-out/bin/k.cc").read_text()
        refused = answer("k.py")
        assert refused["exitCode"] == 2 and "No module named 'helper'" in refused["output"]
        Path("helper.py").write_text("import os\nos.abort()\n")
        assert answer("k.py", "helper.py")["exitCode"] != 0
    assert worker.returncode == 0
