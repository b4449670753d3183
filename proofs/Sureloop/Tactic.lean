import Lean.Elab.Deriving.ToExpr
import Lean.Elab.Tactic.Basic
import Lean.Meta.Eval
import Sureloop.Certificate
import Sureloop.Search.Cases

/-! # `refute_all` finds a refutation of each obligation, and has the kernel check them -/
namespace Sureloop.Search
open Lean Elab Tactic Meta

-- The kernel would have to unfold the usual numerals at every use.
local instance : ToExpr Nat := ⟨mkRawNatLit, mkConst ``Nat⟩
local instance : ToExpr Int where
  toTypeExpr := mkConst ``Int
  toExpr
    | .ofNat n => .app (mkConst ``Int.ofNat) (mkRawNatLit n)
    | .negSucc n => .app (mkConst ``Int.negSucc) (mkRawNatLit n)

deriving instance ToExpr for Index
deriving instance ToExpr for Fact
deriving instance ToExpr for Path
deriving instance ToExpr for Combination
deriving instance ToExpr for Refutation

def Refutation.size : Refutation → Nat
  | .absurd => 1
  | .sum .. => 8
  | .cases a b | .split _ a b => size a + size b
  | .focus _ next | .recall _ next => size next

/-- The kernel also has to work out what each obligation says. -/
def cost (proof : Refutation) : Nat := Refutation.size proof + 20

/-- A few seconds' work for the kernel. -/
def batchSize := 4000

def describe (about : String) : Failure × Array Index → String
  | (.tooHard, _) => s!"undecided: whether {about}"
  | (.counterexample values, unknowns) =>
    let named := (unknowns.zip values).toList.filterMap fun
      | (.size number, value) => some s!"size {number} = {value}"
      | _ => none
    s!"not refuted: {about}" ++ if named.isEmpty then "" else s!", when {", ".intercalate named}"

/-- Adds the lemma that the cases of the condition are refuted by these proofs. -/
private def batchLemma (assumes cond : Lean.Expr) (proofs : Array Refutation) : MetaM Lean.Expr := do
  let proof := ShareCommon.shareCommon' (toExpr (proofs.foldr Refutation.cases .absurd))
  let value := mkApp4 (mkConst ``Refuted.of_check) assumes cond proof reflBoolTrue
  return mkConst (← mkAuxLemma [] (mkApp2 (mkConst ``Refuted) assumes cond) value)

private unsafe def evaluate (α : Type) (element list : Lean.Expr) : MetaM (List α) :=
  evalExpr (List α) (.app (mkConst ``List [0]) element) list

private def obligationType := mkConst ``Obligation
private def groupType := Lean.Expr.app (mkConst ``List [0]) obligationType

/-- A proof of `AllRefuted`. A long list goes in batches. -/
private def fill (assumes obligations : Lean.Expr) (proofs : Array Refutation) : MetaM Lean.Expr := do
  let mut (rest, batch, size, wrap) := (obligations, #[], 0, (id : Lean.Expr → Lean.Expr))
  for proof in proofs do
    if size ≥ 2 * batchSize then
      let count := toExpr batch.size
      let step := mkApp4 (mkConst ``AllRefuted.of_batch) assumes rest count
        (← batchLemma assumes (mkApp2 (mkConst ``anyOfFirst) count rest) batch)
      (wrap, rest) := (wrap ∘ step.app, mkApp3 (mkConst ``List.drop [0]) obligationType count rest)
      (batch, size) := (#[], 0)
    (batch, size) := (batch.push proof, size + cost proof)
  let last ← batchLemma assumes (.app (mkConst ``anyOf) rest) batch
  return wrap (mkApp3 (mkConst ``AllRefuted.of_all) assumes rest last)

elab "refute_all" : tactic => liftMetaFinishingTactic fun goal => do
  let_expr AllRefuted assumes all := ← instantiateMVars (← goal.getType)
    | throwError "the goal is not `AllRefuted`"
  let_expr List.flatten _ groups := all | throwError "the obligations are not in groups"
  let known ← unsafe evaluate Cond (mkConst ``Cond) assumes
  let found ← unsafe evaluate (List Obligation) groupType groups
  let searches := found.map (·.map fun each => (each.about, Task.spawn fun _ => refute known each.cond))
  let part (name : Name) (count : Nat) (list : Lean.Expr) :=
    mkApp3 (mkConst name [0]) groupType (toExpr count) list
  let flat := mkApp2 (mkConst ``List.flatten [0]) obligationType
  let mut (rest, proofs, count, wrap) := (groups, #[], 0, (id : Lean.Expr → Lean.Expr))
  for (group, number) in searches.zipIdx 1 do
    for (about, search) in group do
      match search.get with
      | .error failure => throwError describe about failure
      | .ok proof => proofs := proofs.push proof
    count := count + 1
    if (proofs.map cost).sum ≥ batchSize || number == found.length then
      let step := mkApp4 (mkConst ``AllRefuted.of_groups) assumes rest (toExpr count)
        (← fill assumes (flat (part ``List.take count rest)) proofs)
      (wrap, rest, proofs, count) := (wrap ∘ step.app, part ``List.drop count rest, #[], 0)
  goal.assign (wrap (mkApp3 (mkConst ``AllRefuted.of_isEmpty) assumes (flat rest) reflBoolTrue))

end Sureloop.Search
