"""Finding Lean, and checking certificates against a small library."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sureloop.build import lean as driver
from sureloop.build.lean import PROOFS_FOLDER, Lean, LeanMissing, Verdict, find_lean
from tests.support.lean import lean_or_skip

ACCEPTED = Verdict(True, ())
VERSION = "Lean (version 4.33.1, commit abc, Release)"
MODULES = {
    "Base": "def two := 2",
    "Deep/Next": "/- import A /- b -/ -/\n-- import C\nimport Sureloop.Base\ndef four := two + two",
    "Other": "def five := 5",
    "Wishful": "axiom wish : False\ntheorem anything (p : Prop) : p := wish.elim",
    "Broken": "def six : Nat := true",
    "Circular": "import Sureloop.Circular",
}
CERTIFICATE = (
    "import Sureloop.Deep.Next import Sureloop.Other\ntheorem claim : four < five := by decide"
)


@pytest.fixture
def library(tmp_path, monkeypatch):
    folder = tmp_path / "proofs"
    (folder / "Sureloop" / "Deep").mkdir(parents=True)
    shutil.copyfile(PROOFS_FOLDER / "Audit.lean", folder / "Audit.lean")
    for name, text in MODULES.items():
        (folder / "Sureloop" / f"{name}.lean").write_text(text)
    monkeypatch.setattr(driver, "PROOFS_FOLDER", folder)
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SURELOOP_LEAN_PATH", raising=False)
    return folder


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def logging_lean(folder):
    """The real Lean, and a function that takes the files that it has compiled since last asked."""
    real, log = lean_or_skip(), folder / "log"
    program = script(folder / "logging", f'echo "$@" >>"{log}"; exec "{real.program}" "$@"')

    def compiled():
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return sorted(Path(line.split()[-1]).stem for line in lines if "--run" not in line)

    return Lean(program, real.version), compiled


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (None, "cannot find `lean` on PATH"),
        ("echo 'Lean (version 4.3.33, Release)'", "version 4.3.33"),
        ("echo 'Lean (version 4.330.0, Release)'", "version 4.330.0"),
        ("echo 'error: no default toolchain' >&2; exit 1", "no default toolchain"),
    ],
)
def test_a_missing_lean_says_why_and_how_to_get_one(body, message, tmp_path, monkeypatch):
    if body:
        script(tmp_path / "lean", body)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(LeanMissing, match=f"(?s){message}.*lean4=4.33.0.*elan"):
        find_lean()


def test_a_proxy_is_replaced_by_the_lean_that_it_chose(tmp_path, monkeypatch):
    chosen = script(tmp_path / "chosen/bin/lean", "")
    answers = f"[ $1 = --version ] && echo '{VERSION}' || echo '{tmp_path}/chosen'"
    script(tmp_path / "lean", answers)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_lean() == Lean(chosen, VERSION)


def test_only_what_is_imported_or_changed_is_built(library, tmp_path, capsys):
    lean, compiled = logging_lean(tmp_path)
    assert lean.check(CERTIFICATE) == ACCEPTED
    assert compiled() == ["Base", "Certificate", "Next", "Other"]
    assert capsys.readouterr().err == "sureloop: building 3 modules of the Lean library, once\n"

    assert Lean("/no/such/lean", lean.version).check(CERTIFICATE) == ACCEPTED
    assert capsys.readouterr().err == ""
    with pytest.raises(LeanMissing, match="cannot run"):
        Lean("/no/such/lean", VERSION).check(CERTIFICATE)

    (library / "Sureloop/Base.lean").write_text("def two := 3")
    assert "is false" in lean.check(CERTIFICATE).messages[0]
    assert compiled() == ["Base", "Certificate", "Next"]
    assert not lean.check(CERTIFICATE).accepted
    assert compiled() == ["Certificate"]


def test_processes_share_one_build_of_the_library(library, tmp_path):
    lean, compiled = logging_lean(tmp_path)
    program = f"""
import pathlib, sys
from sureloop.build import lean
lean.PROOFS_FOLDER = pathlib.Path({str(library)!r})
sys.exit(not lean.{lean!r}.check(sys.argv[1]).accepted)"""
    texts = [f"import Sureloop.Base\ntheorem {name} : two = 2 := rfl" for name in "ab"]
    children = [subprocess.Popen([sys.executable, "-c", program, text]) for text in texts]
    assert [child.wait() for child in children] == [0, 0]
    assert compiled() == ["Base", "Certificate", "Certificate"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("theorem claim : False := sorry", "claim depends on the axiom sorryAx"),
        ("example : False := sorry", "declaration uses `sorry`"),
        ("theorem claim : 1 < 2 := by native_decide", "claim depends on the axiom claim._native"),
        (
            "import Sureloop.Wishful\ntheorem claim : False := anything _",
            "claim depends on the axiom wish",
        ),
        ("#exit\ntheorem claim : False := trivial", "using 'exit'"),
        ("set_option debug.skipKernelTC true", "Certificate names debug.skipKernelTC"),
        ("theorem claim : n = n := rfl", "Unknown identifier `n`"),
        ("/- a -/ import Lean", "a certificate may import only Sureloop, not Lean"),
        ("import Sureloop.Absent", "Certificate imports Sureloop.Absent, which is not in"),
        ("import Sureloop.Circular", "Sureloop.Circular imports itself"),
        ("import Sureloop.Broken", "Sureloop.Broken does not build: Type mismatch"),
    ],
)
@pytest.mark.usefixtures("library")
def test_a_fault_is_rejected(text, message):
    verdict = lean_or_skip().check(text)
    assert not verdict.accepted
    assert verdict.messages[0].startswith(message)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("kill -KILL $$", "Lean was ended by signal 9 (Killed), perhaps because"),
        ("echo '{\"data'; echo Stack overflow >&2; exit 134", "status 134\nStack overflow"),
        ('case "$*" in *--run*) kill -TERM $$; esac', "the audit was ended by signal 15"),
    ],
)
@pytest.mark.usefixtures("library")
def test_a_crash_is_rejected_with_its_cause(body, message, tmp_path):
    verdict = Lean(script(tmp_path / "lean", body), VERSION).check("")
    assert not verdict.accepted
    assert message in verdict.messages[0]


@pytest.mark.usefixtures("library")
def test_a_deep_term_fits_the_stack():
    text = """
def count : Nat → Nat | 0 => 0 | n + 1 => count n + 1
set_option maxRecDepth 1000000
theorem claim : count 50000 = 50000 := by decide +kernel"""
    assert lean_or_skip().check(text) == ACCEPTED


def test_modules_that_bazel_built_are_used_as_they_are(tmp_path, monkeypatch):
    if "TEST_TARGET" not in os.environ:
        pytest.skip("it runs under Bazel")
    lean, compiled = logging_lean(tmp_path)
    text = "import Sureloop.Semantics\ndef zero : Sureloop.Index := .const 0"
    assert lean.check(text) == ACCEPTED
    assert compiled() == ["Certificate"]

    monkeypatch.setenv("SURELOOP_LEAN_PATH", str(tmp_path))
    assert "has no built Sureloop.Semantics" in lean.check(text).messages[0]
    (tmp_path / "Sureloop").mkdir()
    (tmp_path / "Sureloop/Semantics.olean").write_text("something else")
    assert not lean.check(text).accepted
