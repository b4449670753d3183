import Sureloop.Lowering.Prelude

/-!
# From expressions to scoped statements

As in `lower/guards.py`, a guard becomes a check before the statement, its operands get names, and a
lazy operation with work on either side becomes a branch that fills a fresh scalar.
-/
namespace Sureloop.Lowering

/-- A prelude, and the term that has the expression's value after it. -/
structure Lowered where
  steps : Prelude
  value : Term Nat

def Lowered.assign (lowered : Lowered) (slot : Nat) : Scoped :=
  lowered.steps.around (.assign slot lowered.value)

/-- Names a term, unless it has no operands. -/
def Term.share (depth : Nat) : Term Nat → Lowered
  | .var slot => ⟨[], .var slot⟩
  | .literal name => ⟨[], .literal name⟩
  | .bool value => ⟨[], .bool value⟩
  | term => ⟨[.bind term], .var depth⟩

/-- A guarded operation on two terms. -/
def lowerGuard (test name depth : Nat) (a b : Term Nat) : Lowered :=
  let x := a.share depth
  let y := b.share (x.steps.depth depth)
  ⟨x.steps ++ (y.steps ++ [.check (.binary test x.value y.value)]), .binary name x.value y.value⟩

/-- Folds `term` into the slot `total`. -/
def accumulate (name total : Nat) (start stop first : Term Nat) (term : Lowered) : Scoped :=
  .seq (.assign total first)
    (.loop start stop (term.steps.around (.assign total (.binary name (.var total) term.value))))

/-- `slots` has the slot of each loop's index, and `depth` slots are in scope. `forced` picks lazy
operations that become branches although they need not, as conditional reads do in a vector loop. -/
def Expr.lower (forced : Expr → Bool) (slots : List Nat) (depth : Nat) : Expr → Lowered
  | .index number => ⟨[], .lookup slots number⟩
  | .literal name => ⟨[], .literal name⟩
  | .bool value => ⟨[], .bool value⟩
  | .read array position =>
    let x := position.lower forced slots depth
    ⟨x.steps, .read array x.value⟩
  | .unary name a =>
    let x := a.lower forced slots depth
    ⟨x.steps, .unary name x.value⟩
  | .binary name a b =>
    let x := a.lower forced slots depth
    let y := b.lower forced slots (x.steps.depth depth)
    ⟨x.steps ++ y.steps, .binary name x.value y.value⟩
  | .guarded test name a b =>
    let x := a.lower forced slots depth
    let depth := x.steps.depth depth
    let y := b.lower forced slots depth
    let result := lowerGuard test name (y.steps.depth depth) x.value y.value
    ⟨x.steps ++ (y.steps ++ result.steps), result.value⟩
  | .select test a b =>
    let condition := test.lower forced slots depth
    let depth := condition.steps.depth depth
    let x := a.lower forced slots depth
    let y := b.lower forced slots depth
    if x.steps.isEmpty ∧ y.steps.isEmpty ∧ !forced (.select test a b) then
      ⟨condition.steps, .select condition.value x.value y.value⟩
    else
      let yes := (a.lower forced slots (depth + 1)).assign depth
      let no := (b.lower forced slots (depth + 1)).assign depth
      ⟨condition.steps ++ [.scalar (.branch condition.value yes no)], .var depth⟩
  | .fold name start stop first term =>
    let low := start.lower forced slots depth
    let depth := low.steps.depth depth
    let high := stop.lower forced slots depth
    let depth := high.steps.depth depth
    let x := first.lower forced slots depth
    let depth := x.steps.depth depth
    let body := term.lower forced (slots ++ [depth + 1]) (depth + 2)
    let fill := accumulate name depth low.value high.value x.value body
    ⟨low.steps ++ (high.steps ++ (x.steps ++ [.scalar fill])), .var depth⟩

/-- Stores an expression's value in the slot after those of the `count` loops around it. -/
def Expr.scoped (forced : Expr → Bool) (count : Nat) (expr : Expr) : Scoped :=
  (expr.lower forced (List.range count) (count + 1)).assign count

end Sureloop.Lowering
