"""The action of sureloop_cc_library fails on a refuted fact. It needs Bazel's record of it."""

import json
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not Path("compiler/cli").exists(), reason="it runs under Bazel")


def repeat_action(name, folder):
    action = json.loads(Path(f"tests/library/{name}_action.json").read_text())
    (folder / "tests").symlink_to(Path("tests").absolute())
    tool, mode, *words = action["argv"]
    assert tool.endswith("/compiler/cli")
    (folder / "words").write_text("\n".join(words), "utf-8")  # as Bazel does without a worker
    command = [Path("compiler/cli").absolute(), mode, "@words"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return result, {(folder / output).exists() for output in action["outputs"]}


def test_a_refuted_fact_fails_the_action_and_leaves_no_output(tmp_path):
    result, written = repeat_action("refuted", tmp_path)
    assert (result.returncode, written) == (1, {False})
    assert result.stderr.startswith("tests/library/refuted.py:12:16: error[out-of-bounds]")
    assert "when n = 1, i = 0" in result.stderr


def test_the_same_action_succeeds_on_sound_kernels(tmp_path):
    result, written = repeat_action("awkward", tmp_path)
    assert (result.returncode, written) == (0, {True}), result.stderr
