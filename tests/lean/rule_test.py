"""The action of lean_library fails on what the audit forbids. It needs Bazel's record of it."""

import json
import subprocess
from pathlib import Path

import pytest

RECORD = Path("tests/lean/trial_action.json")
pytestmark = pytest.mark.skipif(not RECORD.exists(), reason="it runs under Bazel")

CLEAN = """\
import Lean.Elab.Tactic.Basic
partial def climb (n : Nat) : Nat := if n > 5 then n else climb (n + 1)
unsafe def disguise (n : Nat) : Int := unsafeCast n
elab "conclude" : tactic => do Lean.Elab.Tactic.evalTactic (← `(tactic| exact Classical.em _))
theorem claim (p : Prop) : p ∨ ¬p := by conclude
"""

UNCHECKED = """\
import Lean.Elab.Command
set_option debug.skipKernelTC true in
run_cmd Lean.Elab.Command.liftCoreM <| Lean.addDecl (.thmDecl
  { name := `claim, levelParams := [], type := .const ``False [], value := .const ``trivial [] })
"""

FAULTS = {
    "sorry": ("theorem claim : False := sorry", "claim depends on the axiom sorryAx"),
    "silenced admit": (
        "set_option warn.sorry false\nprivate theorem claim : False := by admit",
        "claim depends on the axiom sorryAx",
    ),
    "native_decide": (
        "theorem claim : 1 < 2 := by native_decide",
        "claim depends on the axiom claim._native.native_decide",
    ),
    "decide +native": (
        "theorem claim : 1 < 2 := by decide +native",
        "claim depends on the axiom claim._native.decide",
    ),
    "bv_decide": (
        "import Std.Tactic.BVDecide\ntheorem claim (x y : BitVec 4) : x &&& y ≤ x := by bv_decide",
        "claim depends on the axiom claim._native.bv_decide",
    ),
    "unused axiom": ("axiom wish : False", "wish is declared as an axiom"),
    "another of Lean's axioms": (
        "set_option linter.deprecated false\ntheorem claim : True := Lean.trustCompiler",
        "claim depends on the axiom Lean.trustCompiler",
    ),
    "kernel turned off": (UNCHECKED, "while replaying declaration 'claim'"),
    "hidden proofs": ("module\ntheorem claim : True := trivial", "cannot be audited"),
    "warning": ("def first (a b : Nat) := a", "has a warning"),
    "implicit variable": ("theorem claim : n = n := rfl", "Unknown identifier `n`"),
    "missing dependency": ("import Sample.Base", "neither in its target's deps"),
}


def repeat_action(text, folder):
    action = json.loads(RECORD.read_text())
    (folder / "external").symlink_to(Path.cwd().parent)
    for name in ("proofs", "tools"):
        (folder / name).symlink_to(Path(name).absolute())
    source, olean = folder / "tests/lean/sample/Sample/Trial.lean", folder / action["outputs"][0]
    for file in (source, olean):
        file.parent.mkdir(parents=True)
    source.write_text(text, encoding="utf-8")
    result = subprocess.run(action["argv"], cwd=folder, capture_output=True, encoding="utf-8")
    return result, olean


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.one_in(3)
def test_a_fault_fails_the_action_and_leaves_no_output(fault, tmp_path):
    text, message = FAULTS[fault]
    result, olean = repeat_action(text, tmp_path)
    assert message in result.stderr
    assert (result.returncode, list(olean.parent.iterdir())) == (1, [])


def test_meta_code_and_the_standard_axioms_pass(tmp_path):
    result, olean = repeat_action(CLEAN, tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert bytes(tmp_path) not in olean.read_bytes()
