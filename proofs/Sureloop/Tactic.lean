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

/-- About a second's work for the kernel. -/
def batchSize := 4000

def describe (about : String) : Failure × Array Index → String
  | (.tooHard, _) => s!"undecided: whether {about}"
  | (.counterexample values, unknowns) =>
    let named := (unknowns.zip values).toList.filterMap fun
      | (.size number, value) => some s!"size {number} = {value}"
      | _ => none
    s!"not refuted: {about}" ++ if named.isEmpty then "" else s!", when {", ".intercalate named}"

/-- Adds the lemma that the first obligations are refuted by these proofs. -/
private def batchLemma (assumes obligations : Lean.Expr) (proofs : Array Refutation) : MetaM Lean.Expr := do
  let cond := mkApp2 (mkConst ``anyOfFirst) (toExpr proofs.size) obligations
  let proof := ShareCommon.shareCommon' (toExpr (proofs.foldr Refutation.cases .absurd))
  let value := mkApp4 (mkConst ``Refuted.of_check) assumes cond proof reflBoolTrue
  return mkConst (← mkAuxLemma [] (mkApp2 (mkConst ``Refuted) assumes cond) value)

private unsafe def evaluate (α : Type) (element : Name) (list : Lean.Expr) : MetaM (List α) :=
  evalExpr (List α) (.app (mkConst ``List [0]) (mkConst element)) list

elab "refute_all" : tactic => liftMetaFinishingTactic fun goal => do
  let_expr AllRefuted assumes all := ← instantiateMVars (← goal.getType)
    | throwError "the goal is not `AllRefuted`"
  let known ← unsafe evaluate Cond ``Cond assumes
  let obligations ← unsafe evaluate Obligation ``Obligation all
  let searches := obligations.map fun each => Task.spawn fun _ => refute known each.cond
  let mut (goal, rest, batch, size) := (goal, all, #[], 0)
  for ((each, search), number) in (obligations.zip searches).zipIdx 1 do
    match search.get with
    | .error failure => throwError describe each.about failure
    | .ok proof => batch := batch.push proof; size := size + Refutation.size proof
    if size ≥ batchSize || number == obligations.length then
      let later := mkApp3 (mkConst ``List.drop [0]) (mkConst ``Obligation) (toExpr batch.size) rest
      let next ← mkFreshExprSyntheticOpaqueMVar (mkApp2 (mkConst ``AllRefuted) assumes later)
      goal.assign <| mkApp5 (mkConst ``AllRefuted.of_batch) assumes rest (toExpr batch.size)
        (← batchLemma assumes rest batch) next
      (goal, rest, batch, size) := (next.mvarId!, later, #[], 0)
  goal.assign (mkApp3 (mkConst ``AllRefuted.of_isEmpty) assumes rest reflBoolTrue)

end Sureloop.Search
