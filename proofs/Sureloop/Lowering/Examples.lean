import Sureloop.Lowering.Correct

/-! # Lowering: the hypotheses can be met, and are needed -/
namespace Sureloop.Lowering.Examples

/-- Operation 0 adds, 1 divides, and 2 tests a divisor. Every array holds `[4, 0, 6]`. -/
def integers : World Int where
  ofInt := id
  toInt := id
  ofBool value := if value then 1 else 0
  isTrue := (· ≠ 0)
  literal name := name
  unary _ a := -a
  binary | 0, a, b => a + b | 1, a, b => a / b | _, _, b => b
  read _ position := if position < 0 then none else [4, 0, 6][position.toNat]?
  fresh := none

def element : Expr := .read 0 (.index 1)

def quotient : Expr := .guarded 2 1 (.literal 12) element

/-- The sum of `term` as index 1 runs up to index 0. -/
def sum (term : Expr) : Expr := .fold 0 (.literal 0) (.index 0) (.literal 0) term

/-- Runs the named statement from a store in which only index 0 is set. -/
def printed (spell : Nat → Nat) (expr : Expr) (index : Int) : Option (Option Int) :=
  ((expr.named (fun _ => false) spell 1).run integers (Variables.set (fun _ => none) 0 index)).map
    (· (spell 1))

example (expr : Expr) (index : Int) :
    printed id expr index = (expr.eval integers [index]).map some :=
  expr.run_named integers _ Function.injective_id [index] _ fun | 0, _ => rfl

/-- `x[j] and 12 // x[j]` skips the zero. -/
example : printed id (sum (element.both quotient)) 3 = some (some 5) := by decide

/-- `x[j] or 12 // x[j]` divides by it, and the guard fails. -/
example : printed id (sum (element.either quotient)) 3 = none := by decide

/-- A read out of bounds fails. -/
example : printed id (sum element) 4 = none := by decide

/-- If the total and the loop's index share a name, the result is wrong. -/
theorem distinct_names_needed :
    printed (min · 2) (sum element) 3 ≠ ((sum element).eval integers [3]).map some := by decide

/-- If an index is not set, the statement fails although the expression does not. -/
theorem indices_needed :
    (((sum element).named (fun _ => false) id 1).run integers fun _ => none).isNone ∧
      (sum element).eval integers [3] = some 10 := by decide

/-- A guard must stay inside its branch: before the statement, it fails a run that is sound. -/
theorem branch_needed :
    let test := element.lower (fun _ => false) [0, 1] 3
    let side := quotient.lower (fun _ => false) [0, 1] 3
    let hoisted : Lowered := ⟨side.steps, .select test.value side.value (.bool false)⟩
    (hoisted.assign 2).run integers [some 3, some 1, none] = none ∧
      (element.both quotient).eval integers [3, 1] = some 0 := by decide

end Sureloop.Lowering.Examples
