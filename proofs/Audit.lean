import Lean.Replay
import Lean.Util.FoldConsts

/-!
# The audit of a compiled module

`lean --run Audit.lean FILE.olean [--replay]` prints a line for each declaration that is an axiom,
or that depends on one other than Lean's three, and then fails. That covers `sorry`, which is
`sorryAx`, and `native_decide` and `bv_decide`, which declare an axiom for each use.

`--replay` also has the kernel check every declaration again, since an option or a tactic can add
one unchecked. That doubles the kernel's work.
-/
open Lean

def standardAxioms : List Name := [``propext, ``Classical.choice, ``Quot.sound]

/-- Adds all that `name` depends on to `clean`, or throws the first forbidden axiom among it. -/
partial def visit (find : Name → Option ConstantInfo) (clean : NameSet) (name : Name) :
    Except Name NameSet := do
  if clean.contains name then return clean
  let some info := find name | throw name
  -- The kernel lets only unsafe code use an unsafe axiom, and no theorem use unsafe code.
  if info.isAxiom && !info.isUnsafe && !standardAxioms.contains name then throw name
  info.getUsedConstantsAsSet.foldlM (visit find) (clean.insert name)

def faults (imported : Environment) (own : Std.HashMap Name ConstantInfo) : Array String := Id.run do
  let find name := own[name]? <|> imported.find? name
  let mut clean := {}
  let mut found := #[]
  for (name, info) in own do
    let shown := privateToUserName name
    if info.isAxiom then
      found := found.push s!"{shown} is declared as an axiom"
    else match visit find clean name with
      | .ok more => clean := more
      | .error culprit =>
        found := found.push s!"{shown} depends on the axiom {privateToUserName culprit}"
  return found.qsort (· < ·)

def main (arguments : List String) : IO UInt32 := do
  let (file, replay) ← match arguments with
    | [file] => pure (file, false)
    | [file, "--replay"] => pure (file, true)
    | _ => throw (.userError "usage: lean --run Audit.lean FILE.olean [--replay]")
  let (compiled, _) ← readModuleData file
  if compiled.isModule then
    IO.println "a file that starts with `module` keeps its proofs apart, so it cannot be audited"
    return 1
  let imported ← importModules compiled.imports {}
  let own := Std.HashMap.ofList (compiled.constants.toList.map fun info => (info.name, info))
  let found := faults imported own
  found.forM IO.println
  if !found.isEmpty then return 1
  if replay then discard (imported.replay own)
  return 0
